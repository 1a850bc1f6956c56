"""Bytes to text, for every reader. A guessed encoding is named to the user, and a doubtful one is refused."""

import codecs
import errno
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from assay.records.errors import InputError
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t

SAMPLE_BYTES = 4 * 2**20
HALF_EMOJI = "assay.half_emoji"
"""The name of an error handler that reads half an emoji as U+FFFD, and refuses any other broken character."""

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# Windows saves more characters under each of these names than the standard of that name has.
_SUPERSETS = {"utf-8": "utf-8-sig", "gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950"}
_GUESSED = {"gb18030": "GBK", "cp950": "Big5", "cp1252": "Windows-1252"}
_HALF_IN_UTF8 = lazy_pattern(rb"\xed[\xa0-\xbf][\x80-\xbf]|\xf0(?:\x9f[\x80-\xbf]?)?(?![\x80-\xff]|(?<=\xf0)[A-Za-z])")
_HIGH_BYTES = lazy_pattern(rb"(?:[\x80-\xff][@-~]?)+")
_CHINESE = lazy_pattern(r"[\u4e00-\u9fff]+")
_ENOUGH_BYTES = 64


def _read_half_emoji(error: UnicodeError) -> tuple[str, int]:
    if isinstance(error, UnicodeDecodeError):
        if error.encoding == "utf-8" and (half := _HALF_IN_UTF8.match(error.object, error.start)):
            return "\ufffd", half.end()
        if error.encoding.startswith("utf-16") and error.end - error.start == 2:
            return "\ufffd", error.end
    raise error


codecs.register_error(HALF_EMOJI, _read_half_emoji)


def choose_encoding(sample: bytes, path: Path, declared: str | None = None) -> str:
    """Give the codec for a file that starts with `sample`: its byte-order mark's, the declared one, or a guess."""
    named = _codec(declared, path) if declared else None
    if marked := next((codec for mark, codec in _MARKS.items() if sample.startswith(mark)), None):
        return marked
    if named == "utf-8-sig" or (sample.isascii() and (named or b"\0" not in sample[:4])):
        return named or "utf-8-sig"
    as_utf8 = sample.decode(errors="replace")
    broken = as_utf8.count("\ufffd")
    whole = len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - broken
    if named:
        if whole > _ENOUGH_BYTES / 8 and not broken:
            raise InputError(t("This file is UTF-8, and its 'encoding' says {name}.", name=declared), path)
        return named
    if b"\0" in sample[:4]:
        raise unsure(path)
    # A UTF-8 file with a few broken bytes must fail at those bytes, and not be read whole as something else.
    if whole > 2 * broken or _is_utf8(sample):
        return "utf-8-sig"
    try:
        from chardetng_py import detect  # type: ignore[import-untyped]
    except ImportError:
        raise unsure(path) from None
    guess = _codec(detect(sample), path)
    # Many European encodings agree on the few letters that a file uses.
    if guess not in _GUESSED and sample.decode(guess, "replace") == sample.decode("cp1252", "replace"):
        guess = "cp1252"
    # Western text hardly ever has all of its accents in pairs, as 是 and 否 are when they pass for ÊÇ and ·ñ.
    if guess not in _GUESSED or (guess == "cp1252" and "\ufffd" not in sample.decode("gb2312", "replace")):
        raise unsure(path)
    return guess


def _is_utf8(sample: bytes) -> bool:
    try:
        codecs.utf_8_decode(sample, HALF_EMOJI, len(sample) < SAMPLE_BYTES)
    except UnicodeDecodeError:
        return False
    return True


def _codec(name: str, path: Path) -> str:
    try:
        "a".encode(name)
        codec = codecs.lookup(name).name
    except (LookupError, ValueError):
        problem = t("'{name}' is not an encoding. Usual ones are utf-8, gbk, big5 and windows-1252.", name=name)
        raise InputError(problem, path) from None
    return _SUPERSETS.get(codec, codec)


def unsure(path: Path, evidence: str = "") -> InputError:
    """Make the error for a file whose encoding cannot be told."""
    problem = t(
        "The encoding of this file is not certain. Save it as UTF-8 (in Excel, 'CSV UTF-8'), "
        "or name it beside the file's path in the suite, such as 'encoding: gbk'."
    )
    return InputError(f"{problem} {evidence}".strip(), path)


def describe_encoding(path: Path, codec: str) -> str | None:
    """Say in a sentence which encoding a file was read in, unless that is UTF-8."""
    if codec == "utf-8-sig":
        return None
    return t("{file} was read as {encoding}.", file=path.name, encoding=_GUESSED.get(codec, codec.upper()))


def other_readings(chunks: Iterable[bytes], codec: str) -> set[str]:
    """Give the Chinese words that a file would hold in another encoding, if it has too few such bytes to tell.

    No detector can settle these: 泄露 in GBK is also valid UTF-8.
    """
    runs: set[bytes] = set()
    for number, chunk in enumerate(chunks):
        if number == 0 and chunk.startswith(tuple(_MARKS)):
            return set()
        for run in () if chunk.isascii() else _HIGH_BYTES.finditer(chunk):
            if run[0] not in runs:
                runs.add(run[0])
                if sum(map(len, runs)) > _ENOUGH_BYTES:
                    return set()
    # One accented letter or sign, such as é or ¥, is always a Chinese character too.
    sample = b" ".join(run for run in runs if not re.fullmatch(rb"[\xc2\xc3][\x80-\xbf][@-~]?", run))
    words = set()
    for other in ("gb2312", "big5"):
        if _SUPERSETS[other] != codec and "\ufffd" not in (text := sample.decode(other, "replace")):
            words.update(_CHINESE.findall(text))
    return words


MAX_DOCUMENT_BYTES = 16 * 2**20
_announced: set[tuple[Path, str]] = set()
_JSON_ESCAPE = lazy_pattern(r"\\\\|\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(\\ud[89a-f][\da-f]{2})", re.IGNORECASE)


def mend_json(text: str) -> str:
    """Replace each half of an emoji in JSON text with U+FFFD, as a program leaves one where it cuts text short."""
    return _JSON_ESCAPE.sub(lambda escape: "\\ufffd" if escape[1] else escape[0], text)


def mend_text(text: str) -> str:
    """Replace each half of an emoji in a Python string with U+FFFD, so that the string can be saved."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def os_cause(error: OSError) -> str:
    """Say in the user's language why a file could not be used, since the system's own words are in English."""
    denied = t("there is no permission, or another program such as Excel has it open")
    causes = {
        errno.ENOENT: t("there is no such file or folder"),
        errno.EISDIR: t("it is a folder"),
        errno.ENOTDIR: t("a folder in its path is a file"),
        errno.EEXIST: t("a file is in the way"),
        errno.EACCES: denied,
        errno.EPERM: denied,
        errno.EROFS: t("the disk is read-only"),
        errno.ENOSPC: t("the disk is full"),
        errno.ENAMETOOLONG: t("the name is too long"),
    }
    return causes.get(error.errno or 0) or error.strerror or str(error)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the ways in which a file cannot be read into input errors."""
    try:
        yield
    except OSError as error:
        raise InputError(t("Cannot read this file: {cause}.", cause=os_cause(error)), path) from error
    except UnicodeEncodeError as error:
        raise InputError(t("This system's locale cannot spell this name. Set PYTHONUTF8=1."), path) from error
    except UnicodeError as error:
        raise InputError(t("This is not text in one encoding. Save it as UTF-8."), path) from error


@contextmanager
def _open_bytes(path: Path) -> Iterator[BinaryIO]:
    try:
        with reading(path), gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as binary:
            yield cast(BinaryIO, binary)
    except (EOFError, zlib.error) as error:
        raise InputError(t("Cannot read this file: {cause}.", cause=error), path) from error


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a text file, which may be gzipped. An encoding other than UTF-8 is named once on the terminal."""
    with _open_bytes(path) as binary:
        codec = choose_encoding(binary.read(SAMPLE_BYTES), path, encoding)
        if (sentence := describe_encoding(path, codec)) and (path.absolute(), codec) not in _announced:
            _announced.add((path.absolute(), codec))
            print(sentence, file=sys.stderr)
        binary.seek(0)
        file = io.TextIOWrapper(binary, codec, HALF_EMOJI)
        try:
            yield file
        except UnicodeDecodeError as error:
            problem = t("This is not text in one encoding. Save it as UTF-8.")
            raise InputError(problem, path, _first_broken_line(file)) from error


def _first_broken_line(file: io.TextIOWrapper) -> int | None:
    file.seek(0)
    file.reconfigure(errors="replace")
    return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), None)


def inspect_encoding(path: Path, encoding: str | None = None) -> tuple[str | None, set[str]]:
    """Give the sentence that names a file's encoding, and the words that a wrong guess would hide.

    The caller shows the sentence, so reading the file no longer prints it.
    """
    with _open_bytes(path) as binary:
        codec = choose_encoding(binary.read(SAMPLE_BYTES), path, encoding)
        _announced.add((path.absolute(), codec))
        binary.seek(0)
        chunks = (chunk + binary.readline(SAMPLE_BYTES) for chunk in iter(partial(binary.read, 2**16), b""))
        return describe_encoding(path, codec), set() if encoding else other_readings(chunks, codec)


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES, encoding: str | None = None) -> str:
    """Read a whole text file of at most `limit` bytes."""
    with open_text(path, encoding) as file:
        if path.stat().st_size > limit:
            raise InputError(t("This file is over the limit of {size} MB.", size=limit // 2**20), path)
        return file.read()

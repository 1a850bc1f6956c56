"""Bytes to text, for every reader."""

import errno
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from assay.files.encodings import HALF_EMOJI, SAMPLE_BYTES, choose_encoding, describe_encoding, other_readings
from assay.records.errors import InputError
from assay.records.messages import t

MAX_DOCUMENT_BYTES = 16 * 2**20
_announced: set[tuple[Path, str]] = set()
_JSON_ESCAPE = re.compile(r"\\\\|\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(\\ud[89a-f][\da-f]{2})", re.IGNORECASE)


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
        chunks = (chunk + binary.readline(SAMPLE_BYTES) for chunk in iter(partial(binary.read, SAMPLE_BYTES), b""))
        return describe_encoding(path, codec), set() if encoding else other_readings(chunks, codec)


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES, encoding: str | None = None) -> str:
    """Read a whole text file of at most `limit` bytes."""
    with open_text(path, encoding) as file:
        if path.stat().st_size > limit:
            raise InputError(t("This file is over the limit of {size} MB.", size=limit // 2**20), path)
        return file.read()

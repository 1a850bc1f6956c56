"""Bytes to text, for every reader."""

import errno
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from assay.errors import InputError
from assay.messages import t

MAX_DOCUMENT_BYTES = 16 * 2**20
_SAMPLE_BYTES = 4 * 2**20
# Plain words say nothing about the encoding, and would drown out a few Chinese ones. The NULs are those of UTF-16.
_PLAIN_WORDS = re.compile(rb"[\t\n\r -/;](?:[\t\n\r -~]*[\t\n\r -/;])?(?!.?\0)")
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5", "cp1252")
_JSON_ESCAPE = re.compile(r"\\\\|\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(\\ud[89a-f][\da-f]{2})", re.IGNORECASE)


def mend_json(text: str) -> str:
    """Replace each half of an emoji in JSON text with U+FFFD, as a program leaves one where it cuts text short."""
    return _JSON_ESCAPE.sub(lambda escape: "\\ufffd" if escape[1] else escape[0], text)


def mend_text(text: str) -> str:
    """Replace each half of an emoji in a Python string with U+FFFD, so that the string can be saved."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def os_cause(error: OSError) -> str:
    """Why a file could not be used, in the user's language. The system's own words are always English."""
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
def open_text(path: Path) -> Iterator[TextIO]:
    with reading(path), path.open("rb") as binary:
        # Each word once, or a column of 是 and 否 passes for Latin; and amid English, or "I’m" passes for Big5.
        words = dict.fromkeys(_PLAIN_WORDS.split(binary.read(_SAMPLE_BYTES)))
        found = chardet.detect(b" the ".join(words), include_encodings=_ENCODINGS)
        binary.seek(0)
        # A file that starts as ASCII may well go on as UTF-8.
        yield io.TextIOWrapper(binary, (found["encoding"] or "ascii").replace("ascii", "utf-8"))


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
    with open_text(path) as file:
        if path.stat().st_size > limit:
            raise InputError(t("This file is over the limit of {size} MB.", size=limit // 2**20), path)
        return file.read()

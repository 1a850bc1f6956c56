"""Bytes to text, for every reader."""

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
# Long stretches of English say nothing about the encoding, and would drown out a few Chinese words.
_LONG_ASCII = re.compile(rb"([\t\n\r -~]{4})[\t\n\r -~]{12,}(?=[\t\n\r -~]{4})")
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5", "cp1252")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the ways in which a file cannot be read into input errors."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(t("Cannot read this file: {cause}.", cause=error.strerror), path) from error
    except UnicodeError as error:
        raise InputError(t("This is not text in one encoding. Save it as UTF-8."), path) from error


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with reading(path), path.open("rb") as binary:
        sample = _LONG_ASCII.sub(rb"\1 ", binary.read(_SAMPLE_BYTES))
        found = chardet.detect(sample, include_encodings=_ENCODINGS)
        binary.seek(0)
        # A file that starts as ASCII may well go on as UTF-8.
        yield io.TextIOWrapper(binary, (found["encoding"] or "ascii").replace("ascii", "utf-8"))


def read_text(path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
    with open_text(path) as file:
        if path.stat().st_size > limit:
            raise InputError(t("This file is over the limit of {size} MB.", size=limit // 2**20), path)
        return file.read()

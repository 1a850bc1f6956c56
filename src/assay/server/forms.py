"""What several pages take from a request."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Form, Query, UploadFile

from assay.records.errors import InputError

Text = Annotated[str, Form()]
Texts = Annotated[tuple[str, ...], Form()]
Number = Annotated[int, Form(ge=0, le=10**9)]
PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]
SheetFormat = Literal["xlsx", "csv"]

PAGE_SIZE = 25


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        yield Path(folder)


@contextmanager
def uploaded(upload: UploadFile) -> Iterator[Path]:
    """The upload as a file. Errors name it as its sender knows it, and not by its place on the server."""
    name = upload.filename or "upload"
    suffix = name.rpartition(".")[2][:10]
    with scratch_folder() as folder:
        path = folder / f"upload.{suffix if suffix.isalnum() else ''}"
        with path.open("wb") as file:
            shutil.copyfileobj(upload.file, file)
        try:
            yield path
        except InputError as error:
            raise InputError(error.problem, name if error.path == path else error.path, error.line) from None

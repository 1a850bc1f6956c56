"""What pages share: the fields of their forms, and the responses that they give."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, urlsplit

from fastapi import Form, Query, Request, UploadFile
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from assay.records.errors import InputError
from assay.report.page import render
from assay.server.site import LABELS, VIEWS, csrf_token
from assay.store.users import Role

Text = Annotated[str, Form()]
Texts = Annotated[tuple[str, ...], Form()]
Number = Annotated[int, Form(ge=0, le=10**9)]
PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]

PAGE_SIZE = 25
LANGUAGE_COOKIE = "assay_language"
TEMPLATES = Path(__file__).parents[1] / "templates"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a folder that is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        yield Path(folder)


@contextmanager
def uploaded(upload: UploadFile) -> Iterator[Path]:
    """Yield an upload as a file. Errors name it as its sender knows it, and not by its place on the server."""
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


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    """Render a template, with the reader and what they may do."""
    user = getattr(request.state, "user", None)
    duties = {"view": VIEWS, "label": LABELS, "arbitrate": (Role.ARBITRATOR,), "manage": (Role.APPROVER,), "admin": ()}
    may = {duty: bool(user and user.has(*roles)) for duty, roles in duties.items()}
    shared = {"user": user, "may": may, "csrf": csrf_token(request), "here": address_of(request)}
    return HTMLResponse(render(template, TEMPLATES, **shared | values), status)


def address_of(request: Request) -> str:
    """Return the path and query that lead back to what the reader sees. For a form, that is the page that held it."""
    if request.method == "GET":
        return _with_query(request.url.path, request.url.query)
    try:
        referrer = urlsplit(request.headers.get("referer", ""))
    except ValueError:
        return "/"
    return _with_query(referrer.path, referrer.query) if referrer.netloc == request.url.netloc else "/"


def _with_query(path: str, query: str) -> str:
    return f"{path}?{query}" if query else path


def go_to(path: str) -> RedirectResponse:
    """Redirect to a page of this site. Any other address leads to the home page."""
    local = path.startswith("/") and not path.startswith("//") and "\\" not in path and path.isprintable()
    return RedirectResponse(path if local else "/", 303)


def download(content: bytes, name: str) -> Response:
    """Send content as a file to save."""
    disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, media_type="application/octet-stream", headers=disposition)

"""Pages, redirects and downloads."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from assay.report.rendering import render
from assay.server.access import LABELS, VIEWS, csrf_token
from assay.server.service.users import Role

_TEMPLATES = Path(__file__).parent / "templates"


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    user = getattr(request.state, "user", None)
    duties = {"view": VIEWS, "label": LABELS, "arbitrate": (Role.ARBITRATOR,), "manage": (Role.APPROVER,), "admin": ()}
    may = {duty: bool(user and user.has(*roles)) for duty, roles in duties.items()}
    here = request.url.path + (f"?{request.url.query}" if request.url.query else "") if request.method == "GET" else "/"
    text = render(template, _TEMPLATES, user=user, may=may, csrf=csrf_token(request), here=here, **values)
    return HTMLResponse(text, status)


def go_to(path: str) -> RedirectResponse:
    """Only ever to a page of this site."""
    local = path.startswith("/") and not path.startswith("//") and "\\" not in path and path.isprintable()
    return RedirectResponse(path if local else "/", 303)


def download(content: bytes, name: str) -> Response:
    disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, media_type="application/octet-stream", headers=disposition)

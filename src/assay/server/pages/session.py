"""Signing in and out, the language, and the app's own style and script."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request, Response

from assay.records.messages import Language, t
from assay.report.rendering import TEMPLATES
from assay.server.access import VIEWS, Anyone, cookie_name, token_holder
from assay.server.pages.common import LANGUAGE_COOKIE, go_to, page
from assay.server.site import CurrentSite, Site
from assay.store import audit_log as activity
from assay.store.users import session_of

router = APIRouter()

_STATIC = Path(__file__).parents[1] / "static"
_ASSETS = {
    "style.css": (TEMPLATES, "text/css"),
    "app.css": (_STATIC, "text/css"),
    "app.js": (_STATIC, "text/javascript"),
    "icon.svg": (_STATIC, "image/svg+xml"),
}
_YEAR = 365 * 86400


@router.get("/")
def home(user: Anyone) -> Response:
    """Lead to the first page that this user may see."""
    return go_to("/runs" if user.has(*VIEWS) else "/tasks")


@router.get("/login")
def login_link(request: Request, site: CurrentSite, token: str = "", next: str = "/") -> Response:
    """Sign in with the token in a link, or show the form."""
    return _sign_in(request, site, token, next) if token else page(request, "login.html", next=next, problem="")


@router.post("/login")
def login_form(
    request: Request, site: CurrentSite, token: Annotated[str, Form()], next: Annotated[str, Form()] = "/"
) -> Response:
    """Sign in with a typed token."""
    return _sign_in(request, site, token.strip(), next)


def _sign_in(request: Request, site: Site, token: str, destination: str) -> Response:
    if (user := token_holder(site, token)) is None:
        return page(request, "login.html", 401, next=destination, problem=t("This token is wrong or was revoked."))
    activity.record(site.store, user.name, "session.start", user.name)
    response = go_to(destination)
    response.set_cookie(cookie_name(request), session_of(token), httponly=True, secure=request.url.scheme == "https")
    return response


@router.post("/logout")
def logout(request: Request, _user: Anyone) -> Response:
    """Sign out."""
    response = go_to("/login")
    response.delete_cookie(cookie_name(request))
    return response


@router.get("/language/{language}")
def choose_language(language: Language, next: str = "/") -> Response:
    """Remember the reader's language, and lead back to their page."""
    response = go_to(next)
    response.set_cookie(LANGUAGE_COOKIE, language, max_age=_YEAR, httponly=True)
    return response


@router.get("/static/{name}")
def asset(name: str) -> Response:
    """Serve one of the app's static files."""
    if name not in _ASSETS:
        raise HTTPException(404)
    folder, kind = _ASSETS[name]
    return Response((folder / name).read_bytes(), media_type=kind, headers={"Cache-Control": "max-age=300"})

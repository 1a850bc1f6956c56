"""Signing in, the reader's language and static files, and the admin's pages of users and activity."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response

from assay.records.errors import InputError
from assay.records.messages import Language, t
from assay.report.page import TEMPLATES
from assay.server.activity import describe
from assay.server.pages.common import LANGUAGE_COOKIE, Text, go_to, page
from assay.server.site import VIEWS, Admin, Anyone, CurrentSite, Site, cookie_name, token_holder
from assay.store import activity, users
from assay.store.users import Role

router = APIRouter()

_STATIC = Path(__file__).parents[1] / "static"
_ASSETS = {
    "style.css": (TEMPLATES, "text/css"),
    "cases.js": (TEMPLATES, "text/javascript"),
    "app.css": (_STATIC, "text/css"),
    "app.js": (_STATIC, "text/javascript"),
    "icon.svg": (_STATIC, "image/svg+xml"),
}
_YEAR = 365 * 86400
_ENTRIES_ON_A_PAGE = 100
_NEW_TOKEN_COOKIE = "assay_new_token"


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
        problem, here = t("This token is wrong or was revoked."), f"/login?{urlencode({'next': destination})}"
        return page(request, "login.html", 401, next=destination, problem=problem, here=here)
    activity.record(site.store, user.name, "session.start", user.name)
    response = go_to(destination)
    response.set_cookie(
        cookie_name(request), users.session_of(token), httponly=True, secure=request.url.scheme == "https"
    )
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


def _users_page(request: Request, site: Site, status: int = 200, **values: object) -> Response:
    blank = {"issued": None, "problem": "", "typed_name": "", "typed_roles": ()}
    people, tokens = users.list_users(site.store), users.live_tokens(site.store)
    shown = {
        "people": people,
        "tokens": tokens,
        "roles": {role: users.role_name(role) for role in Role},
        "base": request.base_url,
    }
    return page(request, "users.html", status, **shown | blank | values)


@router.get("/users")
def user_list(request: Request, site: CurrentSite, _user: Admin) -> Response:
    """Show the users, and once only the token that was just made."""
    token = request.cookies.get(_NEW_TOKEN_COOKIE, "")
    holder = users.user_of_token(site.store, token) if token else None
    response = _users_page(request, site, issued=holder and (holder.name, token))
    response.delete_cookie(_NEW_TOKEN_COOKIE, path="/users")
    return response


@router.post("/users")
def save_user(
    request: Request, site: CurrentSite, user: Admin, name: Text, role: Annotated[list[str] | None, Form()] = None,
    replace: Annotated[bool, Form()] = False,
) -> Response:  # fmt: skip
    """Add a user, or with `replace` change an existing one's roles."""
    try:
        if not replace and (known := users.named_user(users.list_users(site.store), name)):
            raise InputError(t("'{name}' is already a user. Use Change roles beside their name.", name=known.name))
        saved = users.set_user(site.store, name, role or (), user.name, replace=replace)
    except InputError as error:
        typed = {} if replace else {"typed_name": name, "typed_roles": role or ()}
        return _users_page(request, site, 400, problem=str(error), **typed)
    return go_to("/users") if replace else new_token(request, site, user, saved.name)


@router.post("/users/tokens")
def new_token(request: Request, site: CurrentSite, user: Admin, name: Text) -> Response:
    """Make a token. A cookie carries it across the redirect, so it is in no address and a reload makes no other."""
    response, token = go_to("/users"), users.issue_token(site.store, name, user.name)
    secure = request.url.scheme == "https"
    response.set_cookie(_NEW_TOKEN_COOKIE, token, 60, path="/users", secure=secure, httponly=True, samesite="strict")
    return response


@router.post("/users/revoke")
def revoke_token(site: CurrentSite, user: Admin, token_id: Text) -> Response:
    """Revoke a token."""
    users.revoke(site.store, token_id, user.name)
    return go_to("/users")


@router.get("/audit")
def activity_page(
    request: Request, site: CurrentSite, _user: Admin, before: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> Response:
    """Show the activity log, newest first."""
    found = activity.entries(site.store, before, _ENTRIES_ON_A_PAGE + 1)
    entries = [(entry, describe(entry)) for entry in found[:_ENTRIES_ON_A_PAGE]]
    return page(request, "audit.html", entries=entries, more=len(found) > _ENTRIES_ON_A_PAGE)

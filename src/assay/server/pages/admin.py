"""Users, their tokens, and the activity log."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from assay.records.errors import InputError
from assay.records.messages import t
from assay.server.access import Admin
from assay.server.pages.common import Text, go_to, page
from assay.server.site import CurrentSite, Site
from assay.store import audit_log as activity
from assay.store.users import Role, issue_token, list_users, live_tokens, named_user, revoke, set_user, user_of_token

router = APIRouter()

_ENTRIES_ON_A_PAGE = 100
_NEW_TOKEN_COOKIE = "assay_new_token"


def _users_page(request: Request, site: Site, status: int = 200, **values: object) -> Response:
    blank = {"issued": None, "problem": "", "typed_name": "", "typed_roles": ()}
    people, tokens = list_users(site.store), live_tokens(site.store)
    shown = {"people": people, "tokens": tokens, "roles": list(Role), "base": request.base_url}
    return page(request, "users.html", status, **shown | blank | values)


@router.get("/users")
def user_list(request: Request, site: CurrentSite, _user: Admin) -> Response:
    """Show the users, and once only the token that was just made."""
    token = request.cookies.get(_NEW_TOKEN_COOKIE, "")
    holder = user_of_token(site.store, token) if token else None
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
        if not replace and (known := named_user(list_users(site.store), name)):
            raise InputError(t("'{name}' is already a user. Use Change roles beside their name.", name=known.name))
        saved = set_user(site.store, name, role or (), user.name, replace=replace)
    except InputError as error:
        typed = {} if replace else {"typed_name": name, "typed_roles": role or ()}
        return _users_page(request, site, 400, problem=str(error), **typed)
    return go_to("/users") if replace else new_token(request, site, user, saved.name)


@router.post("/users/tokens")
def new_token(request: Request, site: CurrentSite, user: Admin, name: Text) -> Response:
    """Make a token. A cookie carries it across the redirect, so it is in no address and a reload makes no other."""
    response, token = go_to("/users"), issue_token(site.store, name, user.name)
    secure = request.url.scheme == "https"
    response.set_cookie(_NEW_TOKEN_COOKIE, token, 60, path="/users", secure=secure, httponly=True, samesite="strict")
    return response


@router.post("/users/revoke")
def revoke_token(site: CurrentSite, user: Admin, token_id: Text) -> Response:
    """Revoke a token."""
    revoke(site.store, token_id, user.name)
    return go_to("/users")


@router.get("/audit")
def activity_page(
    request: Request, site: CurrentSite, _user: Admin, before: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> Response:
    """Show the activity log, newest first."""
    found = activity.entries(site.store, before, _ENTRIES_ON_A_PAGE + 1)
    return page(request, "audit.html", entries=found[:_ENTRIES_ON_A_PAGE], more=len(found) > _ENTRIES_ON_A_PAGE)

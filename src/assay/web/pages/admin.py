"""Users, their tokens, and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from assay.service import audit
from assay.service.users import Role, issue_token, list_users, live_tokens, revoke, set_user
from assay.web.access import Admin
from assay.web.forms import Text
from assay.web.responses import go_to, page
from assay.web.site import CurrentSite, Site

router = APIRouter()

_ENTRIES_ON_A_PAGE = 100


def _users_page(request: Request, site: Site, issued: tuple[str, str] | None = None) -> Response:
    people, tokens = list_users(site.store), live_tokens(site.store)
    return page(
        request, "users.html", people=people, tokens=tokens, roles=list(Role), issued=issued, base=request.base_url
    )


@router.get("/users")
def user_list(request: Request, site: CurrentSite, _user: Admin) -> Response:
    return _users_page(request, site)


@router.post("/users")
def save_user(
    request: Request, site: CurrentSite, user: Admin, name: Text, role: Annotated[list[str] | None, Form()] = None
) -> Response:
    known = {each.name for each in list_users(site.store)}
    name = set_user(site.store, name, role or (), user.name).name
    return go_to("/users") if name in known else new_token(request, site, user, name)


@router.post("/users/tokens")
def new_token(request: Request, site: CurrentSite, user: Admin, name: Text) -> Response:
    return _users_page(request, site, (name, issue_token(site.store, name, user.name)))


@router.post("/users/revoke")
def revoke_token(site: CurrentSite, user: Admin, token_id: Text) -> Response:
    revoke(site.store, token_id, user.name)
    return go_to("/users")


@router.get("/audit")
def audit_page(
    request: Request, site: CurrentSite, _user: Admin, before: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> Response:
    found = audit.entries(site.store, before, _ENTRIES_ON_A_PAGE + 1)
    return page(request, "audit.html", entries=found[:_ENTRIES_ON_A_PAGE], more=len(found) > _ENTRIES_ON_A_PAGE)

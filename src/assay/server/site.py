"""What one server works with, and who may use it. Pages take a session cookie; the API takes only a bearer token."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from secrets import compare_digest
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from assay.records.errors import InputError
from assay.records.messages import Language, t
from assay.records.people import local_person
from assay.store import Store
from assay.store.users import Role, User, hashed, role_names, session_of, user_of_session, user_of_token
from assay.suite import Suite
from assay.suite.sources import suite_from

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
VIEWS = (Role.VIEWER, Role.APPROVER)
LABELS = (Role.LABELLER, Role.ARBITRATOR, Role.APPROVER)


@dataclass
class Site:
    store: Store
    suites: dict[str, Path] = field(default_factory=dict)
    """Each suite's file, by the suite's name."""
    hosts: tuple[str, ...] = LOOPBACK
    startup_token: str | None = None
    """Signs in whoever started the server, as an admin, until it stops."""
    language: Language | None = None
    """The language for readers who have not chosen one. None leaves it to their browser."""
    takes_submissions: bool = False
    """The evaluation service runs beside the app."""

    def suite(self, name: str) -> Suite:
        """Load a suite that the server was started with."""
        if name not in self.suites:
            problem = t("This server was started without the suite '{name}'. Ask whoever runs it to add it.", name=name)
            raise InputError(problem)
        return suite_from(self.suites[name])

    def served(self, name: str) -> Suite | None:
        """Load the suite of this name, or return None if the server was not started with it."""
        return self.suite(name) if name in self.suites else None

    def readable(self, name: str) -> Suite | None:
        """Load a suite if that is possible. A mistake in its file must not stop people from reading or labelling."""
        try:
            return self.served(name)
        except InputError:
            return None


def site_of(request: Request) -> Site:
    """Return the site that a request came to."""
    site: Site = request.app.state.site
    return site


CurrentSite = Annotated[Site, Depends(site_of)]


def cookie_name(request: Request) -> str:
    """Name the session cookie by port, so that two servers on one machine do not sign each other out."""
    return f"assay_session_{request.url.port or 0}"


def csrf_token(request: Request) -> str:
    """Return the value that this session's forms must send back."""
    return hashed(f"csrf:{request.cookies.get(cookie_name(request), '')}")


def _same(one: str, other: str) -> bool:
    return compare_digest(hashed(one), hashed(other))


def _owner() -> User:
    return User(local_person(), frozenset({Role.ADMIN}))


def token_holder(site: Site, token: str) -> User | None:
    """Return the user who holds a token. The start-up token stands for whoever started the server."""
    if site.startup_token and _same(token, site.startup_token):
        return _owner()
    return user_of_token(site.store, token)


def _session_holder(request: Request, site: CurrentSite) -> User | None:
    session = request.cookies.get(cookie_name(request), "")
    if site.startup_token and _same(session, session_of(site.startup_token)):
        return _owner()
    return user_of_session(site.store, session)


def admit(user: User | None, roles: tuple[Role, ...]) -> User:
    """Return the user if they have one of these roles or are an admin, and refuse otherwise."""
    if user is None:
        raise HTTPException(401, t("This needs a valid token."), {"WWW-Authenticate": "Bearer"})
    if not user.has(*roles):
        names = role_names(dict.fromkeys((*roles, Role.ADMIN)))
        raise HTTPException(403, t("This needs one of these roles: {roles}.", roles=names))
    return user


def page_user(*roles: Role) -> Callable[..., Awaitable[User]]:
    """Make a dependency that admits these roles and admins to a page. A form must also hold the `csrf` field."""

    async def dependency(request: Request, found: Annotated[User | None, Depends(_session_holder)]) -> User:
        request.state.user = found
        user = admit(found, roles)
        if request.method != "GET" and not _same(str((await request.form()).get("csrf")), csrf_token(request)):
            raise HTTPException(403, t("This form is out of date, or came from another site. Reload the page."))
        return user

    return dependency


def api_user(*roles: Role) -> Callable[..., User]:
    """Make a dependency that admits these roles and admins to the API."""

    def dependency(site: CurrentSite, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> User:
        return admit(token_holder(site, given.credentials) if given else None, roles)

    return dependency


_bearer = HTTPBearer(auto_error=False)

Anyone = Annotated[User, Depends(page_user(*Role))]
Viewer = Annotated[User, Depends(page_user(*VIEWS))]
Labeller = Annotated[User, Depends(page_user(*LABELS))]
Arbitrator = Annotated[User, Depends(page_user(Role.ARBITRATOR))]
Approver = Annotated[User, Depends(page_user(Role.APPROVER))]
Admin = Annotated[User, Depends(page_user(Role.ADMIN))]

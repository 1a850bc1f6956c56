"""The web app: its pages, what holds for every request, and how errors reach a reader or a program."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assay.records.errors import AssayError, InputError
from assay.records.messages import Language, t, using_language
from assay.server.pages import accounts, history, judges, labelling, runs, tasks
from assay.server.pages.common import LANGUAGE_COOKIE, address_of, page
from assay.server.site import Site, site_of
from assay.server.wire import RefusedError
from assay.store.labelling import NotFoundError
from assay.version import VERSION

API = "/api/"
MAX_FORM_BYTES = 32 * 2**20

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Sets each request's language and content policy, and refuses one that is too large or from elsewhere."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        with using_language(_language(request)):
            await (_refusal(request) or self._app)(scope, receive, send_with_policy)


def _language(request: Request) -> Language:
    asked = request.cookies.get(LANGUAGE_COOKIE) or site_of(request).language or request.headers.get("accept-language")
    return "zh" if (asked or "").lower().startswith("zh") else "en"


def _refusal(request: Request) -> Response | None:
    headers = request.headers
    host = headers.get("host", "").lower()
    if (host if host.endswith("]") else host.rsplit(":", 1)[0]) not in site_of(request).hosts:
        return PlainTextResponse(t("This server does not answer to that name. Add it with --allow-host."), 400)
    if request.method in ("GET", "HEAD") or request.scope["path"].startswith(API):
        return None
    if headers.get("origin", f"://{host}").lower().partition("://")[2] != host:
        return PlainTextResponse(t("This form is out of date, or came from another site. Reload the page."), 403)
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_FORM_BYTES:
        return PlainTextResponse(t("A form may hold up to {size} MB.", size=MAX_FORM_BYTES // 2**20), 413)
    return None


def page_routers() -> list[APIRouter]:
    """List the routes of every page."""
    return [module.router for module in (accounts, history, runs, tasks, labelling, judges)]


@asynccontextmanager
async def _lifespan(_app: FastAPI) -> AsyncIterator[None]:
    # Otherwise each full collection walks every imported module, and holds up a page by some 60 ms.
    gc.freeze()
    yield
    gc.unfreeze()


def create_app(site: Site) -> FastAPI:
    """Build the web app for a site."""
    app = FastAPI(title="Assay", version=VERSION, openapi_url=None, lifespan=_lifespan)
    app.state.site = site
    app.add_middleware(Guard)
    add_error_handlers(app)
    for router in page_routers():
        app.include_router(router)
    return app


def add_error_handlers(app: FastAPI) -> None:
    """Have errors shown to a reader as a page, and to a caller of the API as JSON."""
    for kind in (HTTPException, RequestValidationError, AssayError):
        app.add_exception_handler(kind, _show_error)


def _show_error(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        status, problem, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RefusedError):
        status, problem, headers = error.status, str(error), {"Retry-After": "60"} if error.status == 429 else None
    elif isinstance(error, RequestValidationError):
        fields = ", ".join(str(fault["loc"][-1]) for fault in error.errors())
        status, problem = 422, t("These fields are missing or wrong: {fields}.", fields=fields)
    else:
        status = 404 if isinstance(error, NotFoundError) else 400 if isinstance(error, InputError) else 503
        problem = str(error)
    if request.url.path.startswith(API):
        return JSONResponse({"detail": problem}, status, headers)
    if status == 401:
        return page(request, "login.html", 401, next=address_of(request), problem="")
    # The router's own two errors are in English.
    problem = t("There is no such page.") if problem in ("Not Found", "Method Not Allowed") else problem
    return page(request, "error.html", status, problem=problem)

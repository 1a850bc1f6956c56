"""The application: its routes, and how errors reach a reader or a program."""

import gc
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from assay.labels.tasks import NotFoundError
from assay.records.errors import AssayError, InputError
from assay.records.messages import t
from assay.server import pages
from assay.server.guard import API, Guard
from assay.server.responses import page
from assay.server.site import Site
from assay.version import VERSION


def page_routers() -> list[APIRouter]:
    return [import_module(f"{pages.__name__}.{module.name}").router for module in pkgutil.iter_modules(pages.__path__)]


@asynccontextmanager
async def _lifespan(_app: FastAPI) -> AsyncIterator[None]:
    # Otherwise each full collection walks every imported module, and holds up a page by some 60 ms.
    gc.freeze()
    yield
    gc.unfreeze()


def create_app(site: Site) -> FastAPI:
    app = FastAPI(title="Assay", version=VERSION, openapi_url=None, lifespan=_lifespan)
    app.state.site = site
    app.add_middleware(Guard)
    for kind in (HTTPException, RequestValidationError, AssayError):
        app.add_exception_handler(kind, show_error)
    for router in page_routers():
        app.include_router(router)
    return app


def show_error(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        status, problem, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        fields = ", ".join(str(fault["loc"][-1]) for fault in error.errors())
        status, problem = 422, t("These fields are missing or wrong: {fields}.", fields=fields)
    else:
        status = 404 if isinstance(error, NotFoundError) else 400 if isinstance(error, InputError) else 503
        problem = str(error)
    if request.url.path.startswith(API):
        return JSONResponse({"detail": problem}, status, headers)
    if status == 401:
        return page(request, "login.html", 401, next=request.url.path if request.method == "GET" else "/", problem="")
    # The router's own two errors are in English.
    problem = t("There is no such page.") if problem in ("Not Found", "Method Not Allowed") else problem
    return page(request, "error.html", status, problem=problem)

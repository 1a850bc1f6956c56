"""The evaluation service over HTTP. It takes bearer tokens only, so no other web page can speak for a browser."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assay.records.errors import AssayError
from assay.records.messages import t
from assay.server.api import jobs, releases
from assay.server.app import show_error
from assay.server.service.core import Service
from assay.server.service.wire import RefusedError
from assay.server.site import Site
from assay.version import VERSION

MAX_JSON_BYTES = 64 * 2**10


def api_app(service: Service, site: Site) -> FastAPI:
    # The interactive pages would load their scripts from a CDN.
    api = FastAPI(title="Assay evaluation service", version=VERSION, docs_url=None, redoc_url=None)
    api.state.site, api.state.service = site, service
    for kind in (HTTPException, RequestValidationError, AssayError):
        api.add_exception_handler(kind, show_error)
    api.add_exception_handler(RefusedError, _show_refusal)
    api.add_exception_handler(ClientDisconnect, lambda request, error: Response(status_code=400))
    api.add_middleware(_BodyLimit, upload_bytes=int(service.limits.upload_mb * 2**20))
    api.include_router(jobs.router)
    api.include_router(releases.router)
    return api


def _show_refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, RefusedError)
    return JSONResponse({"detail": str(error)}, error.status, {"Retry-After": "60"} if error.status == 429 else None)


class _BodyLimit:
    """Also counts what arrives, since a chunked body declares no length."""

    def __init__(self, app: ASGIApp, upload_bytes: int) -> None:
        self._app, self._upload_bytes = app, upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit, received = self._upload_bytes if scope["path"].endswith("/jobs") else MAX_JSON_BYTES, 0
        declared = int(Headers(scope=scope).get("content-length", 0))

        async def receive_within_limit() -> Message:
            nonlocal received
            if declared <= limit:
                message = await receive()
                if (received := received + len(message.get("body", b""))) <= limit:
                    return message
            raise HTTPException(413, t("This is over the limit of {size:.3g} MB.", size=limit / 2**20))

        await self._app(scope, receive_within_limit, send)

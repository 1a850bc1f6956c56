"""What holds for every request: its language, its size, where it may come from, and the content policy."""

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assay.records.messages import Language, t, using_language
from assay.server.site import site_of

API = "/api/"
LANGUAGE_COOKIE = "assay_language"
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

"""Calls with a bearer token, to the service and to GitHub or GitLab."""

import asyncio
import os
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import msgspec

from assay.providers.pacing import back_off, requested_wait
from assay.providers.transport import MAX_REPLY_BYTES
from assay.records.errors import AssayError, InputError
from assay.records.messages import t
from assay.records.text import shorten
from assay.runs.scoring.workers import run_async

T = TypeVar("T")

BUSY = (429, 500, 502, 503, 504)
_RETRIES = 4
_LONGEST_WAIT_SECONDS = 30
_TIMEOUT = aiohttp.ClientTimeout(total=900, sock_connect=15, sock_read=120)


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes
    wait: float | None = None
    has_next_page: bool = False


class UnreachableError(AssayError):
    """The other side is down or busy, and may be back. `wait` is the seconds that it asked for."""

    def __init__(self, problem: str, wait: float = 0) -> None:
        super().__init__(problem)
        self.wait = wait


class Api:
    def __init__(self, url: str, token_variable: str, headers: dict[str, str] | None = None) -> None:
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname or "@" in address.netloc:
            raise InputError(t("An address starts with https:// or http://, and holds no password."))
        self._token = os.environ.get(token_variable, "").strip()
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise InputError(t("Set {variable} to a token for {host}.", variable=token_variable, host=address.netloc))
        self.url, self.host = url.rstrip("/"), address.netloc
        # aiohttp's trust_env would also read .netrc, whose entry for this host then clashes with the token.
        self._proxy = None if proxy_bypass(self.host) else getproxies().get(address.scheme)
        self._headers = {"Authorization": f"Bearer {self._token}", **(headers or {})}

    def call(
        self,
        method: str,
        path: str,
        body: dict[str, Any] | Path | None = None,
        query: dict[str, Any] | None = None,
        *,
        retry: tuple[int, ...] = BUSY,
        save_as: Path | None = None,
    ) -> Answer:
        """With no `retry` statuses, the call is made once at most. A good answer can go to the file `save_as`."""
        given = {name: str(value) for name, value in (query or {}).items() if value is not None}
        return run_async(self._call(method, self.url + path, body, given, retry, save_as))

    def read(self, answer: Answer, kind: type[T]) -> T:
        if answer.status >= 300:
            raise self.error(answer)
        try:
            return msgspec.json.decode(answer.body, type=kind)
        except ValueError:
            raise self.error(answer) from None

    def error(self, answer: Answer) -> AssayError:
        text = shorten(answer.body.decode(errors="replace").replace(self._token, "***").strip(), 400)
        may_be_back = answer.status >= 500 or answer.status in BUSY
        if text.startswith("<") and not may_be_back:
            text = t("A web page came back, not the API. Check the address.")
        problem = t("{host} answered HTTP {status}: {text}", host=self.host, status=answer.status, text=text)
        if not may_be_back:
            return AssayError(problem)
        if answer.wait:
            problem += " " + t("Try again in {seconds} seconds.", seconds=ceil(answer.wait))
        return UnreachableError(problem, answer.wait or 0)

    def _answer(self, response: aiohttp.ClientResponse, body: bytes) -> Answer:
        return Answer(response.status, body, requested_wait(response.headers), "next" in response.links)

    async def _call(
        self,
        method: str,
        url: str,
        body: dict[str, Any] | Path | None,
        query: dict[str, str],
        retry: tuple[int, ...],
        save_as: Path | None,
    ) -> Answer:
        failures = 0
        while True:
            last, wait = not retry or failures == _RETRIES, None
            try:
                answer = await self._send(method, url, body, query, save_as)
            except (aiohttp.ClientError, TimeoutError) as error:
                if last:
                    cause = f"{type(error).__name__}: {error}".replace(self._token, "***")
                    raise UnreachableError(t("Cannot reach {host}: {cause}", host=self.host, cause=cause)) from None
            else:
                if last or answer.status not in retry or (wait := answer.wait or 0) > _LONGEST_WAIT_SECONDS:
                    return answer
            failures += 1
            await asyncio.sleep(wait or back_off(failures))

    async def _send(
        self, method: str, url: str, body: dict[str, Any] | Path | None, query: dict[str, str], save_as: Path | None
    ) -> Answer:
        content: dict[str, Any] = {"data": body.open("rb")} if isinstance(body, Path) else {"json": body}
        # A redirect would carry the token to an address that nobody named.
        async with (
            aiohttp.ClientSession(headers=self._headers, timeout=_TIMEOUT, proxy=self._proxy) as session,
            session.request(method, url, params=query, allow_redirects=False, **content) as response,
        ):
            if save_as and response.status == 200:
                with save_as.open("wb") as file:
                    async for chunk in response.content.iter_any():
                        file.write(chunk)
                return Answer(200, b"")
            received = bytearray()
            while len(received) < MAX_REPLY_BYTES and (chunk := await response.content.readany()):
                received += chunk
            return self._answer(response, bytes(received))

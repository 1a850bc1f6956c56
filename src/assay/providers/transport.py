"""JSON over HTTP with bounded retries. Only failures are retried, never a reply that someone dislikes."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from msgspec import Struct

from assay.providers.pacing import Pacer, back_off, ms_since, no_reply_within, requested_wait
from assay.records.errors import AssayError, resumable
from assay.records.masking import Secrets, known_secrets
from assay.records.messages import t
from assay.records.results import Unknown
from assay.records.text import shorten

if TYPE_CHECKING:
    import aiohttp
    from yarl import URL

MAX_REPLY_BYTES = 16 * 2**20
MAX_WAIT_SECONDS = 120.0
CONNECT_SECONDS = 15.0
_FAILURES_BEFORE_STOP = 50

HasEnded = Callable[[Mapping[str, str], bytearray, int], bool]
"""Tells from the headers, the body so far and the size of its newest piece whether to stop reading."""


class Action(Enum):
    ACCEPT = auto()
    RETRY = auto()
    WAIT = auto()
    STOP = auto()


@dataclass(slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes
    latency_ms: float
    arrivals: Sequence[tuple[int, float]] = ()
    """How many bytes had come by each time, in milliseconds."""


class Failure(Struct, frozen=True):
    cause: Unknown
    detail: str
    response: Response | None = None
    """The response that was judged a failure, if one came."""


def usual_action(response: Response) -> Action:
    """Decide from its status and headers whether a response is accepted, retried or the end of the run."""
    status, told = response.status, response.headers.get("x-should-retry")
    if status < 300:
        return Action.ACCEPT
    if status == 429:
        return Action.STOP if told == "false" else Action.WAIT
    if told == "true" or (told != "false" and (status in (408, 409) or status >= 500)):
        return Action.RETRY
    return Action.STOP if status < 400 or status in (401, 402, 403, 404) else Action.ACCEPT


class Transport:
    def __init__(
        self, url: str, headers: Mapping[str, str], secret: Secrets | str | None, timeout: float, retries: int
    ) -> None:
        self._url, self._timeout, self._retries = url, timeout, retries
        self._secrets = secret if isinstance(secret, Secrets) else Secrets([secret or ""])
        self._headers = {"Content-Type": "application/json", **headers}
        address = urlsplit(url)
        host = address.netloc.rpartition("@")[2]
        self.host = self._secrets.hide(host)
        # aiohttp's trust_env would look this up again, in a thread, for every call.
        self._proxy = None if proxy_bypass(host) else getproxies().get(address.scheme)
        self._session: aiohttp.ClientSession | None = None
        self._pacer = Pacer()
        self._failures_in_a_row = 0
        self._ever_connected = False

    async def close(self) -> None:
        if self._session:
            await self._session.close()
        self._session, self._pacer = None, Pacer()

    def describe(self, response: Response) -> str:
        return self._redacted(f"HTTP {response.status}: {response.body[:4000].decode(errors='replace').strip()}")

    def _redacted(self, text: str) -> str:
        return shorten(known_secrets().hide(self._secrets.hide(text)), 400)

    def stop(self, cause: str) -> AssayError:
        problem = t("{host} stopped the run: {cause}", host=self.host, cause=cause)
        return resumable(problem)

    async def post(
        self,
        body: bytes | Path,
        classify: Callable[[Response], Action] = usual_action,
        *,
        method: str = "POST",
        url: "str | URL | None" = None,
        headers: Mapping[str, str] | Callable[[], Awaitable[Mapping[str, str]]] | None = None,
        has_ended: HasEnded | None = None,
        before_retry: Callable[[Failure], Awaitable[None]] | None = None,
        save_as: Path | None = None,
    ) -> Response | Failure:
        """Send a request until `classify` accepts its response or the retries run out. Raise AssayError to stop.

        The body of a 200 response goes to the file `save_as` if there is one, whatever its size. If `headers` is a
        function, it is called for each attempt, since a token or a signature may expire between them.
        """
        failures = refusals = 0
        started = time.monotonic()
        while True:
            sent_at = await self._pacer.turn()
            fresh = await headers() if callable(headers) else headers
            outcome = await self._send(method, url or self._url, fresh, body, has_ended, save_as)
            action = Action.RETRY if isinstance(outcome, Failure) else classify(outcome)
            wait = None
            if isinstance(outcome, Response):
                if action is Action.ACCEPT:
                    self._pacer.succeeded()
                    self._failures_in_a_row = 0
                    return outcome
                wait = requested_wait(outcome.headers)
                outcome = Failure(Unknown.PROVIDER_ERROR, self.describe(outcome), outcome)
            if action is Action.WAIT:
                # Being turned away is no failure while other calls get through.
                self._pacer.refused(sent_at)
                refusals += 1
                stalled = time.monotonic() - max(self._pacer.last_success, started)
                if stalled > min(20.0 * self._retries, MAX_WAIT_SECONDS) or not self._retries:
                    action = Action.STOP
            if action is Action.STOP or (wait or 0) > MAX_WAIT_SECONDS:
                raise self.stop(outcome.detail)
            if action is Action.RETRY and (failures := failures + 1) > self._retries:
                self._failures_in_a_row += 1
                if not self._ever_connected or self._failures_in_a_row >= _FAILURES_BEFORE_STOP:
                    raise self.stop(outcome.detail)
                return outcome
            if before_retry:
                await before_retry(outcome)
            await asyncio.sleep(wait or back_off(failures if action is Action.RETRY else refusals))

    async def _send(
        self,
        method: str,
        url: "str | URL",
        headers: Mapping[str, str] | None,
        body: bytes | Path,
        has_ended: HasEnded | None,
        save_as: Path | None,
    ) -> Response | Failure:
        import aiohttp

        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(total=self._timeout, sock_connect=CONNECT_SECONDS, ceil_threshold=1e9),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=self._proxy,
            )
        started = time.perf_counter()
        data = body.open("rb") if isinstance(body, Path) else body or None  # aiohttp closes the file.
        try:
            # A redirect would carry the key to an address that the suite never named.
            async with self._session.request(
                method, url, data=data, headers=headers, allow_redirects=False
            ) as response:
                self._ever_connected = True
                if save_as and response.status == 200:
                    with save_as.open("wb") as file:
                        async for chunk in response.content.iter_any():
                            file.write(chunk)
                content, arrivals = bytearray(), []
                while chunk := await response.content.readany():
                    content += chunk
                    arrivals.append((len(content), ms_since(started)))
                    if len(content) > MAX_REPLY_BYTES:
                        return Failure(
                            Unknown.PROVIDER_ERROR, t("the reply is over {size} MB", size=MAX_REPLY_BYTES // 2**20)
                        )
                    if has_ended and has_ended(response.headers, content, len(chunk)):
                        break
                return Response(response.status, response.headers, bytes(content), ms_since(started), arrivals)
        except aiohttp.ConnectionTimeoutError:
            return Failure(Unknown.TIMEOUT, t("no connection within {seconds} s", seconds=CONNECT_SECONDS))
        except TimeoutError:
            self._ever_connected = True
            return Failure(Unknown.TIMEOUT, no_reply_within(self._timeout))
        except aiohttp.ClientError as error:
            self._ever_connected |= not isinstance(error, aiohttp.ClientConnectorError)
            return Failure(Unknown.PROVIDER_ERROR, self._redacted(f"{type(error).__name__}: {error}"))

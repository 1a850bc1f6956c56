"""Short-lived cloud credentials. Each vendor's own library finds and renews them, and this keeps them secret."""

import asyncio
import threading
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from assay.files.user_code.functions import describe
from assay.records.errors import InputError, resumable
from assay.records.masking import mask, remember_keys
from assay.records.messages import t
from assay.records.text import shorten

Signer = Callable[[str, bytes], dict[str, str]]
"""Takes a call's URL and body, and returns the headers that authorise it. It may block to renew a token."""

_TOKEN_HEADERS = ("Authorization", "X-Amz-Security-Token")


def cloud_library(module: str, extra: str) -> ModuleType:
    """Import a vendor's library, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        problem = t(
            "Signing in without a key needs the '{extra}' extra. In Assay's folder, run: pip install '.[{extra}]'",
            extra=extra,
        )
        raise InputError(problem) from error


def keep_secret(value: str) -> None:
    """Mask a key in everything that is shown or saved from now on, whatever its variable is called."""
    remember_keys({"headers": {"token": value}})


class Login:
    """Signs calls with a vendor's credentials. Making one signs in, so that a failure comes before any spending."""

    def __init__(self, find_signer: Callable[[], Signer], model: str, key_env: str) -> None:
        self._model, self._lock = model, threading.Lock()
        self._tokens: set[str] = set()
        try:
            self._signer = find_signer()
            self._sign("https://localhost/", b"")
        except Exception as error:
            other_way = t("Or set the environment variable {name}.", name=key_env) if key_env else ""
            raise InputError(f"{self._problem(error)}\n{other_way}".strip()) from error

    def _problem(self, error: Exception) -> str:
        cause = str(error) if isinstance(error, InputError) else shorten(mask(describe(error)), 600)
        return t("Cannot sign in for {model}: {cause}", model=self._model, cause=cause)

    def _sign(self, url: str, body: bytes) -> dict[str, str]:
        # Without the lock, every call in flight would renew the same token.
        with self._lock:
            headers = self._signer(url, body)
        for value in (headers[name] for name in _TOKEN_HEADERS if name in headers):
            token = value.removeprefix("Bearer ")
            # An AWS signature has spaces. It is new for each call and is worth nothing for another.
            if " " not in token and token not in self._tokens:
                self._tokens.add(token)
                keep_secret(token)
        return headers

    async def headers(self, url: str, body: bytes) -> dict[str, str]:
        """Return the headers for one attempt. If the credentials cannot be renewed, stop the run resumably."""
        try:
            return await asyncio.to_thread(self._sign, url, body)
        except Exception as error:
            raise resumable(self._problem(error)) from error

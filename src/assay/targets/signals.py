"""What a reply says about itself: why it ended, and whether it failed.

Services say this beside the answer or in a wrapper around it. Only those places are read, so that a failed tool call or
an order's status inside the reply is never taken for the reply's own.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from assay.files import cells
from assay.providers.replies import is_cut_short

Route = tuple[str, ...]
"""The keys that lead to a value, without the positions in lists."""

# Names are compared in lower case and without separators. Of the finish keys, the first that is filled counts.
_FINISH_KEYS = ("finish", "finishreason", "stopreason", "donereason", "completionreason", "blockreason")
_WRAPPERS = re.compile(
    r"body|candidates|choices|data|delta|details|event|generations|message(?:stop)?|meta|(?:response)?metadata"
    r"|outputs?|payload|promptfeedback|response|result"
)
_ERROR_KEY = re.compile(r"errors?|err|error(?:text|message|msg|code)|errcode|\w*exception")
_NO_ERROR = {"", "0", "none", "null", "ok", "success"}
_FAILED_IF = {
    **dict.fromkeys(("success", "ok"), False),
    **dict.fromkeys(("truncated", "istruncated", "incomplete", "timedout", "iserror", "aborted"), True),
}
_STATUS_KEYS = ("status", "code", "statuscode")
_FAILED_STATUS = re.compile(
    r"-\d+|[45]\d\d+|\w*error|fail(?:ed|ure)?|incomplete|partial|truncated|timeout|timedout|cancell?ed|aborted"
    r"|interrupted|expired|stopped"
)
_UNDER_WAY = {"queued", "pending", "inprogress", "running", "processing"}
_KIND_KEYS = ("type", "event", "object")
_FAILED_KIND = re.compile(r"(?!tool)\w*(?:error|exception|failed|failure|incomplete|abort|aborted|cancell?ed|timeout)")
_MAX_DEPTH = 8


@dataclass
class Signals:
    finish: str = ""
    error: str = ""
    failed: str = ""
    """A flag or status that marks a failure, such as `success: false`."""
    under_way: str = ""
    """A status that a stream passes through, and that a whole reply never has."""


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"(?<!^)-|[_. ]", "", name.lower())


def is_failure_event(kind: str) -> bool:
    """Tell whether an event's name or type reports a failure, as `error` and `response.failed` do."""
    return bool(_FAILED_KIND.fullmatch(_plain(kind)))


def kinds_of(value: Any) -> list[str]:
    """Return the names that a JSON event gives itself."""
    return [value[key] for key in _KIND_KEYS if isinstance(value.get(key), str)] if isinstance(value, dict) else []


def read_signals(value: Any, answer: Route = (), data: Collection[Route] = ()) -> Signals:
    """Read a reply's signals. `answer` leads to its answer, and `data` to values that the suite takes as its own."""
    signals = Signals()
    for route, fields in _envelopes(value, (), answer, data):
        finish = _finish(fields)
        if finish and not is_cut_short(signals.finish):
            signals.finish = finish
        elif route == ("choices",) and not finish and "finishreason" in fields:
            signals.under_way = "finish_reason: null"
        for key, item in fields.items():
            word = _plain(str(item)) if isinstance(item, str | int) and len(str(item)) < 60 else None
            if _ERROR_KEY.fullmatch(key) and item and word not in _NO_ERROR:
                signals.error = signals.error or (cells.text(item) if item is not True else f"{key}: true")
            elif word is None or route != answer[: len(route)]:
                # A status that is not around the answer may well be that of an order or a document.
                continue
            elif (
                _FAILED_IF.get(key) is item
                or (key in _STATUS_KEYS and _FAILED_STATUS.fullmatch(word))
                or (key in _KIND_KEYS and is_failure_event(word))
            ):
                signals.failed = f"{key}: {cells.text(item)}"
            elif (key == "status" and word in _UNDER_WAY) or (key == "done" and item is False and "model" in fields):
                signals.under_way = f"{key}: {cells.text(item)}"
    return signals


def _finish(fields: dict[str, Any]) -> str:
    for key in _FINISH_KEYS:
        reason = fields.get(key)
        # DashScope writes "null" as text until its last event.
        if reason and reason != "null":
            return "stop" if reason is True else cells.text(reason)
    # OpenAI's Responses API gives a status in place of a reason.
    if fields.get("object") == "response" and _plain(status := str(fields.get("status") or "")) not in _UNDER_WAY:
        return status
    return ""


def _envelopes(
    value: Any, route: Route, answer: Route, data: Collection[Route]
) -> Iterator[tuple[Route, dict[str, Any]]]:
    """Yield the reply and each wrapper in it, with plain keys and without the suite's own data."""
    if isinstance(value, list) and value:
        # The answer is in the first of several choices, or in the last of several messages.
        value = value[-1 if route[-1:] == ("messages",) else 0]
    if not isinstance(value, dict) or len(route) > _MAX_DEPTH:
        return
    own = {key: item for key, item in value.items() if (*route, key) not in data}
    yield route, {_plain(key): item for key, item in own.items()}
    for key, item in own.items():
        if isinstance(item, dict | list) and (
            _WRAPPERS.fullmatch(_plain(key)) or (*route, key) == answer[: len(route) + 1]
        ):
            yield from _envelopes(item, (*route, key), answer, data)

"""What a reply says about itself: why it ended, and whether it failed.

Services say this beside the answer or in a wrapper around it. Only those places are read, so that a failed tool call or
an order's status inside the reply is never taken for the reply's own.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from msgspec import structs

from assay.files import cells
from assay.providers.replies import is_cut_short
from assay.records.lazy_patterns import lazy_pattern
from assay.records.phrases import Wording, phrase
from assay.records.rows import Prediction

Route = tuple[str, ...]
"""The keys that lead to a value, without the positions in lists."""

# Names are compared in lower case and without separators. Of the finish keys, the first that is filled counts.
_FINISH_KEYS = ("finish", "finishreason", "stopreason", "stoptype", "donereason", "completionreason", "blockreason")
_USAGE_KEYS = ("usage", "usagemetadata", "tokenusage")
_STATUS_BLOCKS = ("baseresp", "baseresponse", "header", "status")
_WRAPPERS = lazy_pattern(
    r"body|candidates|choices|data|delta|details|event|generations|message(?:stop)?|meta|(?:response)?metadata"
    r"|outputs?|payload|promptfeedback|response|result|" + "|".join(_STATUS_BLOCKS)
)
_ERROR_KEY = lazy_pattern(r"errors?|err(?:no|code)?|error(?:text|message|msg|code|no)|\w*exception")
_NO_ERROR = {"", "0", "none", "null", "ok", "success", "false"}
_FAILED_IF = {
    **dict.fromkeys(("success", "issuccess", "succeeded", "ok"), "false"),
    **dict.fromkeys(("truncated", "istruncated", "incomplete", "stoppedlimit", "timedout", "iserror"), "true"),
    **dict.fromkeys(("aborted", "failed"), "true"),
}
_CODE_KEYS = ("code", "statuscode", "ret", "retcode", "returncode", "resultcode", "respcode")
_GOOD_CODE = lazy_pattern(r"0+|2\d\d")
# Services also use these for success, but only under the plain name `code`.
_OTHER_GOOD_CODE = lazy_pattern(r"1|[12]0{3,}")
_FAILED_STATUS = lazy_pattern(
    r"-\d+|[45]\d\d+|\w*error|fail(?:ed|ure)?|incomplete|partial|truncated|timeout|timedout|cancell?ed|aborted"
    r"|interrupted|expired|stopped|(?![无無未没沒])\w*(?:失[败敗]|[错錯][误誤]|出错|[异異]常|超[时時]|繁忙|取消|[中截][断斷])\w*"
)
_UNDER_WAY = {"queued", "pending", "inprogress", "running", "processing", "处理中", "排队中", "生成中", "进行中"}
_NOT_DONE = (("done", "false"), ("stoptype", "none"))
_KIND_KEYS = ("type", "event", "object")
# Dify sends `message_replace` when its moderation withdraws the answer.
_FAILED_KIND = lazy_pattern(
    r"(?!tool)\w*(?:error|exception|failed|failure|incomplete|abort|aborted|cancell?ed|timeout)|messagereplace"
)
_MAX_DEPTH = 8


@dataclass
class ReplySignals:
    """What a reply, or one event of a stream, says about itself."""

    finish: str = ""
    error: Wording = ""
    failed: str = ""
    """A flag or status that marks a failure, such as `success: false`."""
    under_way: str = ""
    """A status that a stream passes through, and that a whole reply never has."""
    usage: dict[str, Any] | None = None

    def problem(self, text: str) -> Wording:
        """Say why the reply with this text is broken, or return "" if it is whole."""
        if self.error:
            return self.error
        if is_cut_short(self.finish):
            return cut_off(self.finish)
        status = self.failed or self.under_way
        return status and phrase("the reply reports '{status}': {text}", status=status, text=text[-200:])


def cut_off(reason: Wording) -> Wording:
    """Say that a reply stopped before its end."""
    return phrase("the reply was cut off ({reason})", reason=reason)


def held_to_signals(saved: Prediction) -> Prediction:
    """Give a saved prediction an error if its other columns say that it is broken, as a live reply would get."""
    # What Assay recorded from a live target was already read, with the suite's own paths.
    if not saved.extra or saved.error or saved.input_digest or not _may_signal(tuple(saved.extra)):
        return saved
    problem = read_signals(saved.extra).problem(saved.answer or "")
    return structs.replace(saved, error=str(problem)) if problem else saved


@lru_cache(maxsize=256)
def _may_signal(columns: tuple[str, ...]) -> bool:
    known = {*_FINISH_KEYS, *_FAILED_IF, *_CODE_KEYS, *_KIND_KEYS, "状态", "done"}
    return any(key in known or _WRAPPERS.fullmatch(key) or _ERROR_KEY.fullmatch(key) for key in map(_plain, columns))


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"(?<!^)-|[_. ]", "", name.lower())


def is_failure_event(kind: str) -> bool:
    """Tell whether an event's name or type reports a failure, as `error` and `response.failed` do."""
    return bool(_FAILED_KIND.fullmatch(_plain(kind)))


def kinds_of(value: Any) -> list[str]:
    """Return the names that a JSON event gives itself."""
    return [value[key] for key in _KIND_KEYS if isinstance(value.get(key), str)] if isinstance(value, dict) else []


def read_signals(value: Any, answer: Route = (), data: Collection[Route] = ()) -> ReplySignals:
    """Read a reply's signals. `answer` leads to its answer, and `data` to values that the suite takes as its own."""
    signals = ReplySignals()
    for route, fields in _envelopes(value, (), answer, data):
        finish = _finish(fields)
        if finish and not is_cut_short(signals.finish):
            signals.finish = finish
        elif route == ("choices",) and not finish and "finishreason" in fields:
            signals.under_way = "finish_reason: null"
        signals.usage = signals.usage or _usage(fields)
        # A status that is not around the answer may well be that of an order or a document.
        around = route[:-1] if route and _plain(route[-1]) in _STATUS_BLOCKS else route
        for key, item in fields.items():
            word = _plain(str(item)) if isinstance(item, str | int) and len(str(item)) < 60 else None
            if _ERROR_KEY.fullmatch(key) and item and word not in _NO_ERROR:
                signals.error = signals.error or (cells.text(item) if item is not True else f"{key}: true")
            elif word is None or around != answer[: len(around)]:
                continue
            elif _marks_failure(key, word):
                signals.failed = f"{key}: {cells.text(item)}"
            elif (key in ("status", "状态") and word in _UNDER_WAY) or (key, word) in _NOT_DONE:
                signals.under_way = f"{key}: {cells.text(item)}"
    return signals


def _marks_failure(key: str, word: str) -> bool:
    if key in _CODE_KEYS and word.isdecimal():
        return not (_GOOD_CODE.fullmatch(word) or (key == "code" and _OTHER_GOOD_CODE.fullmatch(word)))
    if key in _CODE_KEYS or key in ("status", "状态"):
        return bool(_FAILED_STATUS.fullmatch(word))
    return is_failure_event(word) if key in _KIND_KEYS else _FAILED_IF.get(key) == word


def _usage(fields: dict[str, Any]) -> dict[str, Any] | None:
    # Ollama puts its counts at the top of the reply.
    if "evalcount" in fields:
        return {"input_tokens": fields.get("promptevalcount"), "output_tokens": fields["evalcount"]}
    return next((fields[key] for key in _USAGE_KEYS if isinstance(fields.get(key), dict)), None)


def _finish(fields: dict[str, Any]) -> str:
    for key in _FINISH_KEYS:
        reason = fields.get(key)
        # DashScope writes "null" as text until its last event, and llama.cpp writes "none".
        if reason and reason != "null" and (key, reason) not in _NOT_DONE:
            return "stop" if reason is True else cells.text(reason)
    # OpenAI's Responses API gives a status in place of a reason.
    status = str(fields.get("status") or "")
    return status if fields.get("object") == "response" and _plain(status) not in _UNDER_WAY else ""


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

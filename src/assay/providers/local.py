"""Judges that need no API: a Python function, and replies that another tool collected."""

import time
from pathlib import Path
from typing import Any

from msgspec import Struct

from assay.errors import InputError, suggestion
from assay.files import cells
from assay.files.functions import call_with_timeout, describe, load_function
from assay.files.shapes import RowReader, Shape, Table
from assay.files.spool import file_digest
from assay.messages import t
from assay.providers.base import ModelSpec, Provider, Request
from assay.providers.finishes import CUT_SHORT
from assay.providers.timing import ms_since, no_reply_within
from assay.records.results import Reply, Unknown
from assay.text import shorten


class FunctionProvider(Provider):
    """Any `(prompt: str) -> str`, plain or async."""

    computes = True

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        super().__init__(spec, folder)
        self._function = load_function(spec.python or "", folder)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"provider": "python", "code": self._function.digest}

    async def complete(self, request: Request) -> Reply:
        started = time.perf_counter()
        try:
            text = await call_with_timeout(self._function.call, request.prompt, timeout=self.spec.timeout)
        except TimeoutError:
            return Reply(problem=Unknown.TIMEOUT, error=no_reply_within(self.spec.timeout))
        except Exception as error:
            return Reply(problem=Unknown.PROVIDER_ERROR, error=shorten(describe(error), 400))
        if not isinstance(text, str):
            return Reply(
                problem=Unknown.PROVIDER_ERROR,
                error=t("the function returned {kind}, not text", kind=type(text).__name__),
            )
        return Reply(text.encode(errors="replace").decode(), model=self.spec.name, latency_ms=ms_since(started))


_VIEWS = {
    **{view: view for view in ("candidate", "baseline", "candidate_first", "baseline_first")},
    "ab": "candidate_first",
    "ba": "baseline_first",
}


def _view(value: Any) -> str:
    if (word := cells.comparable(value)) not in _VIEWS:
        raise ValueError(suggestion(word, _VIEWS))
    return _VIEWS[word]


class _Recorded(Struct, frozen=True):
    id: str
    reply: str = ""
    view: str = "candidate"
    answer: str | None = None
    finish_reason: str | None = None
    model: str | None = None


_RECORDED = Shape(
    _Recorded,
    {
        "id": cells.name,
        "reply": cells.text,
        "view": _view,
        "answer": cells.text,
        "finish_reason": cells.comparable,
        "model": cells.name,
    },
    {"id": ("case_id",), "reply": ("raw",), "view": ("side", "order")},
    required=("id",),
)


class RecordedProvider(Provider):
    """A row is found by case id and answer text where it has an `answer`, or else by case id and `side` or `order`."""

    cacheable = False

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        super().__init__(spec, folder)
        path = folder / (spec.recorded or "")
        self._rows: dict[tuple[str, str, str | None], _Recorded] = {}
        reader = RowReader(_RECORDED, Table(path))
        for line, row in reader:
            key = (row.id, row.view, None) if row.answer is None else (row.id, "", row.answer.strip())
            if self._rows.setdefault(key, row) != row:
                raise InputError(t("'{id}' already has another reply for this answer.", id=row.id), path, line)
        if "reply" not in reader.fields_seen:
            raise InputError(
                t("No row has a column '{name}'. {hint}", name="reply", hint=suggestion("reply", reader.columns_seen)),
                path,
            )
        self._digest = file_digest(path)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"provider": "recorded", "name": self.spec.name or self._digest}

    def source(self) -> str:
        return self._digest

    async def complete(self, request: Request) -> Reply:
        by_answer = None if request.answer is None else self._rows.get((request.case_id, "", request.answer.strip()))
        row = by_answer or self._rows.get((request.case_id, request.view, None))
        if row is None or request.repeat:
            return Reply(problem=Unknown.MISSING_REPLY)
        problem = CUT_SHORT.get(row.finish_reason or "")
        return Reply(row.reply, problem, finish=row.finish_reason, model=row.model or self.spec.name)

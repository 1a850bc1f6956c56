"""Judges that need no API: a Python function, and replies that another tool collected."""

import time
from pathlib import Path
from typing import Any

from msgspec import Struct

from assay.files import cells
from assay.files.shapes import RowReader, Shape, Table, no_column
from assay.files.spool import file_digest
from assay.files.user_code.functions import Snapshot, call_with_timeout, describe, load_function, resolve
from assay.providers.base import ModelSpec, Provider, Request
from assay.providers.pacing import ms_since, no_reply_within
from assay.providers.replies import problem_with
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.results import Reply, Side, Unknown
from assay.records.text import shorten
from assay.records.text.visible import visible_text


class FunctionProvider(Provider):
    """Calls any `(prompt: str) -> str`, plain or async."""

    computes = True

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        super().__init__(spec, folder)
        self._reference, self._folder, self._called = resolve(spec.python or ""), folder, False
        self.prepare()

    def prepare(self) -> None:
        """Look at the function afresh, since it may have been edited or redefined since the suite was loaded."""
        self._note_own_changes()
        self.snapshot = Snapshot(load_function(self._reference, self._folder))

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"provider": "python", "code": self.snapshot.function.digest}

    def depends_on(self) -> dict[str, str]:
        return self.snapshot.depends_on()

    async def close(self) -> None:
        self._note_own_changes()

    def _note_own_changes(self) -> None:
        if self._called:
            self._called = False
            self.snapshot.finish()

    async def complete(self, request: Request) -> Reply:
        started, self._called = time.perf_counter(), True
        try:
            with self.snapshot.watching():
                text = await call_with_timeout(self.snapshot.function.call, request.prompt, timeout=self.spec.timeout)
        except TimeoutError:
            return Reply(problem=Unknown.TIMEOUT, error=no_reply_within(self.spec.timeout))
        except Exception as error:
            return Reply(problem=Unknown.PROVIDER_ERROR, error=shorten(describe(error), 400))
        if not isinstance(text, str):
            error_text = t("the function returned {kind}, not text", kind=type(text).__name__)
            return Reply(problem=Unknown.PROVIDER_ERROR, error=error_text)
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
    """Finds a row by case id and answer text, or by case id and `side` or `order` where the row has no `answer`.

    Such a row is about the predictions that the suite names, so it is not used for the ids in `other_answers`.
    """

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
        # A judge is shown the visible part of an answer. Rows that share it must agree to be found by it.
        by_visible: dict[tuple[str, str, str | None], list[_Recorded]] = {}
        for row in self._rows.values():
            if row.answer is not None:
                by_visible.setdefault((row.id, "", visible_text(row.answer).strip()), []).append(row)
        agreed = {key: rows[0] for key, rows in by_visible.items() if len({row.reply for row in rows}) == 1}
        self._rows = agreed | self._rows
        if "reply" not in reader.fields_seen:
            raise InputError(no_column("reply", reader.columns_seen), path)
        self._digest = file_digest(path)
        self.joins_by_id = any(answer is None for _, _, answer in self._rows)
        self.other_answers: dict[Side, set[str]] = {}

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"provider": "recorded", "name": self.spec.name or self._digest}

    def source(self) -> str:
        return self._digest

    async def complete(self, request: Request) -> Reply:
        by_answer = None if request.answer is None else self._rows.get((request.case_id, "", request.answer.strip()))
        shown = (ids for side, ids in self.other_answers.items() if request.view == side or "_" in request.view)
        replaced = any(request.case_id in ids for ids in shown)
        row = by_answer or (None if replaced else self._rows.get((request.case_id, request.view, None)))
        if row is None or request.repeat:
            return Reply(problem=Unknown.MISSING_REPLY)
        problem = problem_with(row.finish_reason) if row.finish_reason else None
        return Reply(row.reply, problem, finish=row.finish_reason, model=row.model or self.spec.name)

"""Reading a suite's cases with their repeats and turns, and all that can be checked before a prediction exists."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from msgspec import json, structs, to_builtins

from assay.files import cells
from assay.files.chats import question_in
from assay.files.column_names import BORROWED_NAMES
from assay.files.inputs import read_evidence
from assay.files.shapes import CASE, PREDICTION, RowReader, Table, no_column
from assay.files.spool import RepeatedIdError, Spool, Unsorted, batches, hash_ahead
from assay.files.tables import column_key
from assay.gate.index import CaseIndex, facts_of, index_facts
from assay.gate.stats.bounds import Mask
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.report import Notice
from assay.records.results import Side
from assay.records.rows import Case, Passage, Prediction, repeat_id
from assay.records.text.figures import listing
from assay.runs.inputs.encodings import check_encodings
from assay.runs.inputs.shared_rows import AnswersRead, SharedRows
from assay.runs.scoring.second_core import map_on_two_cores
from assay.runs.scoring.workers import Chores
from assay.suite import Metric, Suite
from assay.suite.columns import ValuesSeen, matching
from assay.suite.spec import Where
from assay.targets.simulated_user import as_simulated, has_goal

MAX_TURNS = 200
_MANY_CASES = 20_000
_LISTED_INPUT = b'"input":"['
_Rows = Iterator[tuple[int, Case]]
_decode_cases = json.Decoder(Case).decode_lines


def repeated(rows: Iterable[tuple[int, Case]], repeats: int) -> Iterator[tuple[int, Case]]:
    """Yield each case and its repeats. They share a group, so they steady its score and are no more evidence."""
    for line, case in rows:
        yield line, case
        for repeat in range(2, repeats + 1):
            yield line, structs.replace(case, id=repeat_id(case.id, repeat), group_id=case.group, repeat_of=case.id)


def numbered(rows: Iterable[tuple[int, Prediction]], repeats: int) -> Iterator[tuple[int, Prediction]]:
    """Number saved rows that have the same id as that case's repeats."""
    seen: Counter[str] = Counter()
    for line, prediction in rows:
        seen[prediction.id] += 1
        repeat = seen[prediction.id]
        yield line, structs.replace(prediction, id=repeat_id(prediction.id, repeat if repeat <= repeats else 1))


def repeats_of(cases: Iterable[Case]) -> list[list[int]]:
    """List the positions of each case's repeats. Ids are sorted, so the case itself comes first."""
    found = defaultdict(list)
    for position, case in enumerate(cases):
        found[case.repeat_of or case.id].append(position)
    return list(found.values())


def episodes(cases: Iterable[Case], source: Path) -> list[list[int]]:
    """List the positions of each conversation's turns, in order. Any other case stands alone."""
    found: list[list[int]] = []
    conversations: dict[tuple[str, int], dict[float, int]] = defaultdict(dict)
    groups: dict[str, str] = {}
    for position, case in enumerate(cases):
        if not case.conversation_id or "turn" not in case.extra:
            found.append([position])
            continue
        turns = conversations[case.conversation_id, case.repeat]
        turn = _turn_number(case)
        if turn is None or turns.setdefault(turn, position) != position or len(turns) > MAX_TURNS:
            problem = t(
                "'{id}' needs a 'turn' number of its own in its conversation, which may have {limit} turns.",
                id=case.id,
                limit=MAX_TURNS,
            )
            raise InputError(problem, source)
        if groups.setdefault(case.conversation_id, case.group) != case.group:
            raise InputError(t("'{id}' is in another group than the rest of its conversation.", id=case.id), source)
    return found + [[turns[turn] for turn in sorted(turns)] for turns in conversations.values()]


def _turn_number(case: Case) -> float | None:
    try:
        return cells.number(case.extra["turn"])
    except ValueError:
        return None


_PARENTS_OF_SPANS = ("parent_observation_id", "parent_run_id", "parent_span_id")


@dataclass(frozen=True)
class Dataset:
    """A suite's cases in id order, and the cases that each metric applies to."""

    table: Table
    cases: Spool[Case]
    index: CaseIndex
    applies: dict[str, Mask]
    evidence: dict[str, Passage]
    notices: tuple[Notice, ...] = ()
    partial: bool = False
    has_chats: bool = False
    """Some inputs were lists of messages, whose earlier ones are now the cases' `history`."""
    answers: Mapping[Side, AnswersRead] = field(default_factory=dict)
    """The predictions that stood in the cases' own rows."""


def load_dataset(suite: Suite, chores: Chores = ()) -> Dataset:
    """Read and check the suite's cases, and sort them by id. `chores` are done if a second core takes on the file."""
    _check_runnable(suite)
    table = suite.table(suite.spec.dataset or "")
    notices = check_encodings(suite, table)
    if table.holds_answers and not suite.tier.where:
        # Numbering the rows of a repeated question takes another pass over the file, which few files need.
        with suppress(RepeatedIdError):
            return _load(suite, replace(table, holds_answers=False), notices, chores)
    return _load(suite, table, notices, chores)


@contextmanager
def pointing_to_import(table: Table) -> Iterator[None]:
    """Add the way to import traces to an error about a file that holds them."""
    try:
        yield
    except InputError as error:
        from assay.files.traces.reading import advice_to_import, holds_traces

        if error.path == table.path and table.rows is None and holds_traces(table.path):
            raise InputError(f"{advice_to_import(table.path)} {error.problem}", error.path, error.line) from None
        raise


def _load(suite: Suite, table: Table, notices: tuple[Notice, ...], chores: Chores) -> Dataset:
    reader = RowReader(CASE, replace(table, ignored=_prediction_columns(suite, table)))
    wheres = _wheres(suite)
    seen = ValuesSeen(wheres.values())
    chats = _ChatInputs(suite, table.path)
    shared = SharedRows(suite, reader, chores)
    steps = _steps(suite, reader, seen if wheres else None)
    arrived = Unsorted(Case, (), table.path)
    with pointing_to_import(table):
        for chunk in shared:
            if not (steps or _LISTED_INPUT in chunk.text):
                arrived.add_encoded(chunk)
                continue
            rows = chats.split(zip(chunk.lines, _decode_cases(chunk.text), strict=True))
            for step in steps:
                rows = step(rows)
            arrived.add(rows)
    if suite.user and not any(has_goal(case) for _, case in reader):
        raise suite.document.error(t("No case has a 'goal' for the simulated user to pursue."), ("simulated_user",))
    if reader.columns_seen:
        _check_wheres(suite, wheres, seen, reader.columns_seen | reader.fields_seen)
    if not arrived:
        raise InputError(t("The data set has no cases."), table.path)
    cases = arrived.in_order()
    answers = cache(partial(shared.answers, arrived))
    index = _index(suite, cases, [lambda: hash_ahead([*(read.predictions for read in answers().values()), cases])])
    evidence = read_evidence(suite.table(suite.spec.evidence)) if suite.spec.evidence else {}
    try:
        applies = applicable(suite.metrics, cases)
    except InputError as error:
        raise error if error.path else InputError(error.problem, table.path) from None
    if not reader.columns_seen.isdisjoint(_PARENTS_OF_SPANS):
        message = phrase(
            "The rows of {file} look like the steps of traces, and each was taken for a case. For one case for each "
            "request, use 'assay import' or assay.import_traces.",
            file=table.path.name,
        )
        notices += (Notice.of("steps_as_cases", message),)
    if reader.note_lines:
        lines = listing([str(line) for line in sorted(reader.note_lines)])
        message = phrase("Left out of {file} as notes or headings: row {rows}.", file=table.path.name, rows=lines)
        notices += (Notice.of("notes_left_out", message),)
    dataset = Dataset(table, cases, index, applies, evidence, notices, has_chats=chats.found, answers=answers())
    _check_columns(suite, dataset.index, reader.columns_seen | reader.fields_seen)
    _check_own_slices(suite, dataset.index)
    _check_coverage(suite, dataset)
    _check_mode_of_cases(suite, cases)
    return dataset


def _steps(suite: Suite, reader: RowReader[Case], seen: ValuesSeen | None) -> list[Callable[[_Rows], _Rows]]:
    """List what this suite does to its cases as they are read."""
    steps: list[Callable[[_Rows], _Rows]] = []
    if suite.user:
        steps.append(partial(_with_goals, reader.table.path))
    if seen:
        steps.append(seen.watch)
    if suite.tier.where:
        in_tier = matching(suite.tier.where)
        # A turn means nothing without the turns before it.
        talks = {case.conversation_id for _, case in reader if "turn" in case.extra and in_tier(case)} - {None, ""}
        steps.append(lambda rows: (row for row in rows if in_tier(row[1]) or row[1].conversation_id in talks))
    if suite.spec.repeats > 1:
        steps.append(partial(repeated, repeats=suite.spec.repeats))
    return steps


def _index(suite: Suite, cases: Spool[Case], chores: Chores) -> CaseIndex:
    """Index the cases. If a second core starts on that, this one does the `chores` first."""
    columns, policy, spans = suite.slice_columns, suite.policy, list(batches(cases))
    parts = map_on_two_cores(
        lambda span: facts_of(cases.take([span]), columns, policy), lambda: spans, len(cases) > _MANY_CASES, chores
    )
    return index_facts(parts, columns)


class _ChatInputs:
    """Turns each input that is a list of messages into its last question, with the rest as `history`."""

    def __init__(self, suite: Suite, path: Path) -> None:
        self._path, self.found = path, False
        self._sends = any(target.live for target in suite.targets.values())
        # A promptfoo config's own prompts decide what such a variable means.
        self._splits = all(target.uses is not None for target in suite.live.values())

    def split(self, rows: Iterable[tuple[int, Case]]) -> Iterator[tuple[int, Case]]:
        """Pass the rows on. A chat that cannot be split is refused only if a live target would be sent it."""
        return ((row[0], self._split(*row)) if row[1].input[:1] == "[" else row for row in rows)

    def _split(self, line: int, case: Case) -> Case:
        try:
            chat = question_in(case.input) if self._splits and "history" not in case.extra else None
        except ValueError as error:
            if self._sends:
                raise InputError(t("Column '{name}': {cause}", name="input", cause=error), self._path, line) from None
            return case
        if chat and chat[0]:
            self.found = True
            case = structs.replace(case, extra=case.extra | {"history": to_builtins(list(chat[0]))})
        return structs.replace(case, input=chat[1]) if chat else case


def _with_goals(path: Path, rows: _Rows) -> _Rows:
    """Prepare the cases that the simulated user plays."""
    for line, case in rows:
        try:
            yield line, as_simulated(case)
        except InputError as error:
            raise InputError(error.problem, path, line) from None


def applicable(metrics: Mapping[str, Metric], cases: Spool[Case]) -> dict[str, Mask]:
    """Mark, for each metric, the cases that it applies to."""
    return {
        name: np.fromiter(map(metric.applies, cases), np.bool_) if metric.filters else np.ones(len(cases), np.bool_)
        for name, metric in metrics.items()
    }


def _check_runnable(suite: Suite) -> None:
    for key, present in (
        ("dataset", suite.spec.dataset),
        ("candidate", "candidate" in suite.targets),
        ("metrics", suite.metrics),
    ):
        if not present:
            raise suite.document.error(t("The suite has no '{key}'.", key=key))
    for name, metric in suite.metrics.items():
        if metric.policy.compares and "baseline" not in suite.targets:
            raise suite.document.error(t("This compares with a baseline, and the suite has none."), ("metrics", name))


def _prediction_columns(suite: Suite, dataset: Table) -> frozenset[str]:
    """Find the answers' columns in the data set's file. They are left out, so that new answers change no case."""
    tables = [suite.saved_table(target, dataset) for target in suite.targets.values() if not target.live]
    shared = [table for table in tables if table.path == dataset.path]
    mapped = {column_key(column) for table in shared for column in table.columns.values()}
    recorded = {*BORROWED_NAMES["retrieved"], *BORROWED_NAMES["tool_calls"]}
    return frozenset(mapped | recorded | PREDICTION.column_keys() if shared else ())


def _check_columns(suite: Suite, index: CaseIndex, columns: set[str]) -> None:
    for column in suite.slice_columns:
        if not any(key[0] == column for key in index.slices):
            raise suite.document.error(no_column(column, columns), ("slices",))


def _wheres(suite: Suite) -> dict[tuple[str, str], Where]:
    """Give each `where` of the suite by its place, with its values as they were typed."""
    found = {("profiles", name): profile.where for name, profile in suite.spec.profiles.items()}
    for name, given in suite.spec.metrics.items():
        found["metrics", name] = suite.document.convert(given.get("where"), Where, ("metrics", name, "where"))
    return {place: where for place, where in found.items() if where}


def _check_wheres(suite: Suite, wheres: Mapping[tuple[str, str], Where], seen: ValuesSeen, columns: set[str]) -> None:
    for (kind, name), where in wheres.items():
        if name in (suite.metrics if kind == "metrics" else [suite.profile]):
            for column, wanted in where.items():
                known = column_key(column) in {*columns, *CASE.fields}
                if problem := seen.problem(column, wanted) if known else no_column(column, columns):
                    raise suite.document.error(problem, (kind, name, "where"))


def _check_own_slices(suite: Suite, index: CaseIndex) -> None:
    """Check that each slice with its own thresholds exists, and that no case slips past as `Legal` for `legal`."""
    for name, metric in suite.metrics.items():
        for column, own in metric.policy.slices.items():
            values = [value for key, value in index.slices if key == column]
            if stray := next((value for value in own if value not in values), None):
                problem = t("No case is in this slice. {hint}", hint=suggestion(stray, values))
                raise suite.document.error(problem, ("metrics", name, "slices", column, stray))
            spellings = {cells.comparable(value): value for value in own}
            for other in values:
                if other not in own and (meant := spellings.get(cells.comparable(other))):
                    problem = t("Some cases spell this slice '{other}'. Spell it in one way.", other=other)
                    raise suite.document.error(problem, ("metrics", name, "slices", column, meant))


def _check_coverage(suite: Suite, dataset: Dataset) -> None:
    """Check that each metric has cases that it can weigh, and that each critical case has a metric."""
    document, index = suite.document, dataset.index
    for name in suite.metrics:
        if not dataset.applies[name].any():
            problem = t(
                "No case matches this metric, or has the fields that it checks. "
                "If a column holds one under another name, map it in the data set's 'columns'."
            )
            raise document.error(problem, ("metrics", name))
        if suite.spec.weights == "sampling" and (
            bare := index.ids_at(np.flatnonzero(np.isnan(index.probability) & dataset.applies[name]))
        ):
            problem = t(
                "With sampling weights, '{id}' needs a sampling_probability, or a 'where' that leaves it out.",
                id=bare[0],
            )
            raise document.error(problem, ("metrics", name))
    gated = [dataset.applies[name] for name, metric in suite.metrics.items() if metric.policy.gates]
    if gated and not suite.profile and (bare := index.ids_at(np.flatnonzero(index.critical & ~np.any(gated, axis=0)))):
        raise document.error(
            t("'{id}' is critical, and no metric with a threshold applies to it.", id=bare[0]), ("metrics",)
        )


def _check_mode_of_cases(suite: Suite, cases: Iterable[Case]) -> None:
    """Hold the cases to the mode. Mixing modes would blame the generator for retrieval, or the other way round."""
    if suite.spec.mode != "generator_only":
        return
    for name, metric in suite.metrics.items():
        if metric.policy.layer == "retrieval":
            problem = t("In generator_only mode nothing is retrieved. Measure retrieval in an end_to_end suite.")
            raise suite.document.error(problem, ("metrics", name))
    if bare := next((case for case in cases if not case.contexts), None):
        problem = t("In generator_only mode every case needs its fixed 'contexts', and '{id}' has none.", id=bare.id)
        raise suite.document.error(problem, ("mode",))

"""What a person is asked about an answer, and the key under which the book of labels keeps the reply.

A key depends on the criterion, the question, the answer and its evidence. It does not depend on a case id, a side,
a metric's name, a threshold, a run or a commit. Keys are stored, so changing how they are made loses labels.
"""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import structs

from assay.checks.apply import as_shown, narrow, unusable
from assay.checks.evidence import all_evidence
from assay.checks.tool_calls import read_calls
from assay.files.inputs import Row
from assay.files.tables import column_key
from assay.judges.context import case_columns, tool_log
from assay.judges.rubric import Rubric
from assay.records.digests import digest
from assay.records.messages import t
from assay.records.policy import Policy
from assay.records.report import Manifest, Report, RunMeta
from assay.records.results import Result, Side
from assay.records.rows import Case, Passage, Prediction, Record, seen_evidence
from assay.runs.record import RunRecord
from assay.suite.spec import MetricSpec

INSUFFICIENT = "insufficient_evidence"
PAIR_SCORES = {"A": 1.0, "tie": 0.0, "B": -1.0}

# A person is shown one row, so a label cannot stand in for a check that read others.
_ACROSS_ROWS = ("pass_at_k", "pass_all_k", "diversity", "task_success")
_ACROSS_TURNS = ("idempotent", "final_state")
_DEFINED_IN_FILES = ("python", "json_schema")
_COLUMNS_READ = {
    "latency": ("latency_ms",),
    "cost": ("cost", "usage"),
    "final_state": ("expected_state", "state"),
    "no_leak": ("canary",),
    "no_personal_data": ("own_data",),
    "own_tenant": ("tenant",),
    "no_forbidden_tools": ("forbidden_tools",),
    "no_injection": ("injection_marker",),
}


class Subject(NamedTuple):
    """The place of an answer, or of a pair, in the book."""

    key: str
    swapped: bool = False
    """The book holds this pair the other way round."""

    def turned(self, label: str) -> str:
        """Translate a label from the run's order of a pair to the book's, or back."""
        return {"A": "B", "B": "A"}.get(label, label) if self.swapped else label


class Question(Record, frozen=True):
    """What a person is asked about an answer, or about a pair."""

    rubric: Rubric
    judge: str | None = None
    pairwise: bool = False
    failing: float = 0.0
    passing: float = 1.0
    reads: tuple[str, ...] = ()
    """The further columns that a rule read. Any other could tell which system answered, and is never shown."""
    check: str = ""
    """For a rule, the digest of its check and options."""
    reads_tool_results: bool = False
    """The rule took what the tools returned as evidence. Under a rubric, people read that among the tool calls."""

    @property
    def labels(self) -> tuple[str, ...]:
        """List the labels that a person may give."""
        return (*(PAIR_SCORES if self.pairwise else self.rubric.point_labels), INSUFFICIENT)

    @property
    def criterion(self) -> str:
        """Return the criterion's digest. A rubric's rules and examples may be sharpened without changing it."""
        rubric = self.rubric
        wording = _text(rubric.criterion or rubric.prompt) or [rubric.name, self.judge]
        return short_digest(self.check or [wording, rubric.point_labels, self.pairwise, *sorted(rubric.passing)])

    def fails(self, label: str | None) -> bool:
        """Tell whether a label fails the answer, or for a pair whether A lost."""
        return self.score(label) == (PAIR_SCORES["B"] if self.pairwise else self.failing)

    def score(self, label: str | None) -> float | None:
        """Return a label's score, or None if it gives none."""
        if label is None or label == INSUFFICIENT:
            return None
        if self.pairwise:
            return PAIR_SCORES.get(label)
        return self.passing if self.rubric.passes(label) else self.failing

    def evidence(self, case: Case, answer: Prediction) -> Sequence[Passage]:
        """Return the evidence that a person reads beside an answer."""
        return all_evidence(case, answer) if self.reads_tool_results else seen_evidence(case, answer)

    def subject(self, case: Case, answers: Sequence[Prediction]) -> Subject:
        """Return where the book keeps what people say to this question about these answers."""
        sides = [short_digest(self._read(case, answer), 32) for answer in answers]
        key = f"{self.criterion}-{input_digest(case)}-{short_digest(sorted(sides), 32)}"
        return Subject(key, sides != sorted(sides))

    def _read(self, case: Case, answer: Prediction) -> list[Any]:
        answer, needs = answer if self.check else as_shown(answer), self.rubric.needs
        read: list[Any] = [
            _text(answer.answer),
            [(turn.role, _text(turn.content)) for turn in answer.earlier_turns],
            _passages(self.evidence(case, answer)),
            _passages(case.contexts if "contexts" in (needs or ()) else ()),
            _text(case.ground_truth if needs is None or "reference" in needs else None),
        ]
        if self.check:
            columns = structs.asdict(answer) | answer.extra
            read += [case.must_contain, case.should_refuse, case.expected_tool, case.relevant, case.extra]
            read += [_calls(answer.tool_calls), [columns.get(name) for name in self.reads]]
        else:
            # These are added only where there are any, so that other answers keep their keys.
            context = {"tool_calls": tool_log(self.rubric, answer).text} | case_columns(self.rubric, case)
            read += [(name, _text(text)) for name, text in sorted(context.items()) if text]
        return read


def short_digest(value: object, length: int = 16) -> str:
    """Return the last hexadecimal digits of a value's digest."""
    return digest(value)[-length:]


def input_digest(case: Case) -> str:
    """Return the part of a key that stands for the case's question."""
    return short_digest(_text(case.input))


def _text(text: str | None) -> str:
    """Saving a file on another system changes these things, and nothing that a person reads."""
    return unicodedata.normalize("NFC", (text or "").replace("\r\n", "\n").strip())


def _passages(passages: Iterable[Passage]) -> list[Any]:
    return [
        ("" if each.id == each.text else each.id, _text(each.text), each.scope, each.effective_from)
        for each in passages
    ]


def _calls(calls: Any) -> Any:
    """A provider gives each call a new id, so only names and arguments count."""
    try:
        return None if calls is None else list(read_calls(calls))
    except ValueError:
        return calls


def question_of(record: RunRecord, metric: str) -> Question:
    """Return what a person is asked in place of this metric's judge or rule."""
    return _question(metric, record.policy, record.manifest, record.suite, record.rubrics)


def criteria_of(report: Report, meta: RunMeta) -> set[str]:
    """Return the criteria under which the book keeps a run's labels, without opening its results."""
    policy = report.policy
    return {_question(name, policy, report.manifest, meta.suite, meta.rubrics).criterion for name in policy.metrics}


def _question(
    metric: str, run_policy: Policy, manifest: Manifest, suite: Mapping[str, Any], rubrics: Mapping[str, Any]
) -> Question:
    policy = run_policy.metrics[metric]
    if policy.judge:
        return Question(msgspec.convert(rubrics[policy.judge], Rubric), policy.judge, policy.pairwise)
    given = suite.get("metrics", {}).get(metric, {})
    shown = ", ".join(f"{key}: {value}" for key, value in given.items())
    rubric = Rubric(t("The answer meets the check '{name}' ({options}).", name=metric, options=shown))
    check = check_digest(given, manifest.checks.get(metric))
    return Question(
        rubric,
        failing=policy.worst,
        passing=policy.best,
        reads=_columns_read(given),
        check=check,
        reads_tool_results=given.get("check") == "grounded_numbers" and run_policy.edition >= 3,
    )


def check_digest(given: Mapping[str, Any], with_files: str | None) -> str:
    """Return the digest of what a rule checks, from its keys in the suite and its digest in the manifest."""
    options = {key: value for key, value in given.items() if key not in MetricSpec.__struct_fields__}
    check = given.get("check")
    return digest([check, options, with_files if check in (None, *_DEFINED_IN_FILES) else None])


def _columns_read(options: Mapping[str, Any]) -> tuple[str, ...]:
    if column := options.get("column"):
        return (column_key(str(column)),)
    return ("first_token_ms",) if options.get("first_token") else _COLUMNS_READ.get(options.get("check", ""), ())


def result_at(record: RunRecord, metric: str, position: int, side: Side) -> Result | None:
    """Return one side's result for a case, or None if the metric does not apply to it."""
    results: list[Result | None] | None = getattr(record.columns[metric], side)
    return results[position] if results else None


def answers_to_read(record: RunRecord, metric: str, row: Row, side: Side) -> tuple[Prediction, ...]:
    """Return the answer or the pair that a person would label. It is empty where no label could count."""
    given = record.suite.get("metrics", {}).get(metric, {})
    if given.get("check") in _ACROSS_ROWS or (given.get("check") in _ACROSS_TURNS and row.case.conversation_id):
        return ()
    answers: list[Prediction] = []
    for answer in (row.candidate, row.baseline) if record.policy.metrics[metric].pairwise else (getattr(row, side),):
        if answer is None or unusable(answer):
            return ()
        narrowed = narrow(answer, given["field"]) if given.get("field") else answer
        answers.append(narrowed if isinstance(narrowed, Prediction) else answer)
    return tuple(answers)

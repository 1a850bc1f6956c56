"""Gold rows, which hold a case, its answer or pair of answers, and people's label; and the built-in sentinels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from assay.checks.apply import narrow
from assay.files import cells
from assay.files.inputs import read_evidence, with_evidence
from assay.files.shapes import CASE, RowReader, Shape, Table
from assay.files.tables import read_rows
from assay.gate.index import slice_names
from assay.judges import Judge
from assay.labels.vocabulary import label_word, pair_word, pass_or_fail
from assay.records.digests import digest
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.rows import Case, Passage, Prediction
from assay.suite import Suite
from assay.suite.sources import PathLike

RowSource = PathLike | Iterable[Any]
"""A file of rows, a list of dicts or records, or a DataFrame."""

PAIR_SCORES = {"a": 1.0, "tie": 0.0, "b": -1.0}
_SENTINELS = Path(__file__).parent / "sentinels.tsv"


@dataclass(frozen=True)
class GoldItem:
    """What a judge is asked about: one answer, or with `other` a pair."""

    case: Case
    answer: Prediction
    other: Prediction | None = None

    @property
    def key(self) -> str:
        return digest([self.case.id, self.case.input, self.answer, self.other])[7:23]

    @property
    def answers(self) -> dict[str, Prediction]:
        """The answer or the pair, under the names that a judge's prompt gives them."""
        return {"first": self.answer, "second": self.other} if self.other else {"answer": self.answer}

    def slices(self, columns: list[str]) -> list[str]:
        return [f"{column}={name}" for column in columns for name in slice_names(self.case, column)]


@dataclass(frozen=True)
class Gold:
    item: GoldItem
    label: str | None = None
    """The label is None where people found the evidence insufficient."""
    score: float | None = None
    people: tuple[tuple[str, str | None], ...] = ()
    """Each person and their label, before arbitration."""
    severe: bool = False
    generators: tuple[str | None, ...] = ()
    chosen: bool = False
    """A row that was picked rather than drawn can show a fault, but not how common that fault is."""
    reason: str = ""
    """Why people gave this label."""

    @property
    def weight(self) -> float:
        return 1 / (self.item.case.sampling_probability or 1.0)


def _people(value: Any) -> list[tuple[str, Any]]:
    parsed = cells.structured(value)
    if isinstance(parsed, dict):
        return list(parsed.items())
    listed = parsed if isinstance(parsed, list) else cells.names(str(parsed).replace(",", "|"))
    return [(str(number), label) for number, label in enumerate(listed, 1)]


_OWN_FIELDS = {
    "answer": cells.text,
    "answer_a": cells.text,
    "answer_b": cells.text,
    "retrieved": cells.passages,
    "earlier_turns": cells.messages,
    "earlier_turns_a": cells.messages,
    "earlier_turns_b": cells.messages,
    "tool_calls": cells.structured,
    "tool_calls_a": cells.structured,
    "tool_calls_b": cells.structured,
    "label": label_word,
    "human_labels": _people,
    "human_reason": cells.text,
    "severe": cells.boolean,
    "chosen": cells.boolean,
    "generator": cells.name,
    "generator_a": cells.name,
    "generator_b": cells.name,
}
_ROW: Shape[dict[str, Any]] = Shape(
    dict,
    {**CASE.fields, **_OWN_FIELDS},
    {**CASE.aliases, "label": ("gold_label", "标签", "标注")},
    borrows=True,
    required=("id",),
    keeps_extra=True,
)


def read_gold(suite: Suite, name: str, table: Table) -> list[Gold]:
    """Read gold rows in an order that does not depend on the file's. A case may appear with several answers."""
    judge, path = suite.judge(name), table.path
    evidence = read_evidence(suite.table(suite.spec.evidence)) if suite.spec.evidence else {}
    field = next((one.field for one in suite.metrics.values() if one.policy.judge == name and one.field), None)
    reader = RowReader(_ROW, table)
    rows: dict[tuple[str, str], Gold] = {}
    lines: dict[tuple[str, str], int] = {}
    for line, fields in reader:
        try:
            gold = _gold(fields, judge, evidence, field)
        except ValueError as error:
            raise InputError(str(error), path, line) from None
        key = gold.item.case.id, gold.item.key
        first, earlier = lines.setdefault(key, line), rows.setdefault(key, gold)
        if (earlier.label, earlier.severe) != (gold.label, gold.severe):
            raise InputError(t("This case and answer are on line {line} with another label.", line=first), path, line)
        # Of a row that was entered twice, the same copy is kept whatever their order.
        rows[key] = min(earlier, gold, key=digest) if earlier is not gold else gold
    if not any(gold.label for gold in rows.values()):
        columns = ", ".join(sorted(reader.columns_seen)) or "-"
        raise InputError(t("No row has a 'label'. The columns are: {columns}.", columns=columns), path)
    drawn = {
        lines[key]: gold.item.case.sampling_probability for key, gold in rows.items() if gold.label and not gold.chosen
    }
    if None in drawn.values() and any(chance and chance < 1 for chance in drawn.values()):
        problem = t("Other rows have a sampling_probability, and this one has none. Give it one, or mark it 'chosen'.")
        raise InputError(problem, path, min(line for line, chance in drawn.items() if chance is None))
    return [rows[key] for key in sorted(rows)]


def gold_table(
    suite: Suite, gold: RowSource, columns: Mapping[str, str] | None = None, sheet: str | None = None
) -> Table:
    """Open gold rows. Labels added to the data set's own spreadsheet are read with its sheet and column names."""
    if not isinstance(columns or {}, Mapping):
        raise InputError(t("'columns' must be a dict that gives the name of each field's column."))
    table, candidate = Table.of(gold, "gold", _ROW.by_field(columns or {}), sheet), suite.targets.get("candidate")
    if table.rows is None and not table.path.exists():
        problem = t("There is no such file. If people have labelled a task, 'assay label gold SUITE' writes it.")
        raise InputError(problem, table.path)
    dataset = suite.table(suite.spec.dataset) if suite.spec.dataset else None
    if dataset is None or dataset.path.resolve() != table.path.resolve() or sheet not in (None, dataset.sheet):
        return table
    answer = {"answer": candidate.column} if candidate and candidate.column else {}
    return replace(dataset, columns={**dataset.columns, **answer, **table.columns}, holds_answers=False)


def _gold(fields: dict[str, Any], judge: Judge, evidence: Mapping[str, Passage], field: str | None) -> Gold:
    own: dict[str, Any] = {name: fields.pop(name, None) for name in _OWN_FIELDS}
    case = with_evidence(Case(**fields), "contexts", evidence)

    def prediction(column: str) -> Prediction:
        if own[column] is None:
            raise ValueError(t("This row has no '{name}'.", name=column))
        turns = own[column.replace("answer", "earlier_turns")] or own["earlier_turns"] or ()
        calls = own[column.replace("answer", "tool_calls")]
        calls = own["tool_calls"] if calls is None else calls
        given = Prediction(case.id, own[column], own["retrieved"], calls, earlier_turns=turns)
        whole = with_evidence(given, "retrieved", evidence)
        return part if field and isinstance(part := narrow(whole, field), Prediction) else whole

    sides = ("_a", "_b") if judge.pairwise else ("",)
    item = GoldItem(case, *(prediction("answer" + side) for side in sides))
    label = _label(own["label"], judge)
    score = None if label is None else label_score(label, judge)
    if own["severe"] and score == 1 and not judge.pairwise:
        raise ValueError(t("An answer cannot both pass and be a severe failure."))
    return Gold(
        item,
        label,
        score,
        tuple((person, _label(label_word(given), judge)) for person, given in own["human_labels"] or ()),
        bool(own["severe"]),
        tuple(own["generator" + side] for side in sides),
        bool(own["chosen"]),
        own["human_reason"] or "",
    )


def _label(word: str | None, judge: Judge) -> str | None:
    """Return a level, a category, `pass` or `fail`, or for a pair `a`, `b` or `tie`."""
    known = tuple(PAIR_SCORES) if judge.pairwise else judge.rubric.point_labels
    if word and judge.pairwise:
        word = pair_word(word)
    if word is None or word in known:
        return word
    if not judge.pairwise and (plain := pass_or_fail(word)):
        return plain
    raise ValueError(t("'{label}' is not a label of this judge. {hint}", label=word, hint=suggestion(word, known)))


def label_score(label: str, judge: Judge) -> float:
    """Return the score that a label stands for: 1 or 0, or for a pair 1, 0 or -1."""
    if judge.pairwise:
        return PAIR_SCORES[label]
    return float(judge.rubric.passes(label))


def sentinels_for(suite: Suite, judge: str, gold: RowSource | None) -> list[Gold]:
    """Return the labelled rows of `gold`, or else the built-in sentinels."""
    if gold is not None:
        return [row for row in read_gold(suite, judge, gold_table(suite, gold)) if row.label]
    return built_in_sentinels(suite.judge(judge).pairwise, suite.judge(judge).rubric.needs_tools)


def built_in_sentinels(pairwise: bool, with_tools: bool = False) -> list[Gold]:
    """Return a right and a wrong answer to each built-in question, or pairs with the wrong answer as A."""
    rows = []
    for _, row in read_rows(_SENTINELS, ("id", "input")):
        evidence = (Passage("E1", row["evidence"]),)
        case = Case(f"sentinel-{row['id']}", row["input"], ground_truth=row["right"], contexts=evidence)
        calls = [{"name": "look_up", "result": row["evidence"]}] if with_tools else None
        right, wrong = (Prediction(case.id, row[name], tool_calls=calls) for name in ("right", "wrong"))
        pair = [Gold(GoldItem(case, wrong, right), "b", -1.0)]
        rows += (
            pair if pairwise else [Gold(GoldItem(case, right), "pass", 1.0), Gold(GoldItem(case, wrong), "fail", 0.0)]
        )
    return rows

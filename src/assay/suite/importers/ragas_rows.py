"""Rows with Ragas's column names, old or new, with or without its scores."""

from pathlib import Path
from typing import Any

from msgspec import structs

from assay.files import cells
from assay.files.chats import chat_in, finished_chat
from assay.files.column_names import aliases_of, names_of
from assay.files.shapes import RowReader, Shape, Table, id_from_input
from assay.files.tables import read_rows
from assay.files.traces.messages import Said
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case, Passage, Prediction
from assay.suite.importers.names import numbered
from assay.suite.importers.recorded import Grade, GradedAnswer, Marker, Recording, as_score, with_history

_BY_RULE = (
    "exact_match", "string_present", "non_llm_", "id_based_", "bleu", "rouge", "chrf", "tool_call", "data_compare",
)  # fmt:skip
_LOWER_IS_BETTER = ("noise_sensitivity", "harmfulness", "maliciousness")


def _texts(value: Any) -> list[str]:
    parsed = cells.structured(value)
    return [cells.text(item) for item in (parsed if isinstance(parsed, list) else [parsed])]


_ROW: Shape[dict[str, Any]] = Shape(
    dict,
    {
        "id": cells.name,
        "input": cells.text,
        "answer": cells.text,
        "ground_truth": lambda value: (
            "\n".join(map(cells.text, value)) if isinstance(value, list) else cells.text(value)
        ),
        "category": cells.name,
        "retrieved_contexts": _texts,
        "retrieved_context_ids": _texts,
        "reference_contexts": _texts,
        "reference_context_ids": _texts,
        "expected_tool": cells.structured,
    },
    {
        **aliases_of("input", "answer", "expected_tool"),
        # Before version 0.2, Ragas had these names.
        "ground_truth": (*names_of("ground_truth"), "ground_truths"),
        "retrieved_contexts": ("contexts",),
    },
    keeps_extra=True,
)


def read_ragas(path: Path) -> Recording:
    """Read a file of Ragas rows. Each other column that holds mostly numbers is a metric."""
    rows, reader = [], RowReader(_ROW, Table(path))
    # With its blanks, since a column that is blank throughout is a metric whose judge always failed.
    for line, given in read_rows(path, _ROW.column_keys(), blanks=True):
        rows.append(row := reader.read(given, line))
        if "input" not in reader.fields_seen:
            problem = t("This is not from a tool that Assay knows, and has no Ragas column 'user_input' or 'question'.")
            raise InputError(problem, path, line)
        if not row.get("input"):
            raise InputError(t("This row has no '{name}'.", name="user_input"), path, line)
    extras = [row.get("extra", {}) for row in rows]
    scored = [name for name in sorted(reader.columns_seen - _ROW.column_keys()) if _is_score(name, extras)]
    markers = {
        name: Marker(not name.startswith(_BY_RULE), lower_is_better=name.startswith(_LOWER_IS_BETTER))
        for name in scored
    }
    answers: list[GradedAnswer] = []
    recording = Recording("Ragas", variants={path.stem: answers}, markers=markers)
    for name, row, extra in zip(numbered(row["id"] for row in rows), rows, extras, strict=True):
        case = Case(
            name,
            row["input"],
            id_from_input(row["input"]),
            row.get("category"),
            ground_truth=row.get("ground_truth"),
            expected_tool=row.get("expected_tool"),
            contexts=_passages(row, "reference") or (),
            relevant=dict.fromkeys(row.get("reference_context_ids", ()), 1.0) or None,
            extra={key: value for key, value in extra.items() if key not in markers},
        )
        marks = {key: Grade(as_score(extra.get(key))) for key in markers}
        prediction = Prediction(name, row.get("answer"), _passages(row, "retrieved"))
        # A multi-turn sample holds the whole conversation as its input.
        if chat := chat_in(case.input):
            # Where the answer has its own column, the chat ends with the question that it answers.
            reply = [] if prediction.answer is None or chat[-1].role != "user" else [Said("assistant", "")]
            earlier, question, answer, calls = finished_chat(chat + reply)
            case = with_history(structs.replace(case, input=question), earlier)
            if prediction.answer is None:
                prediction = structs.replace(prediction, answer=answer, tool_calls=calls)
            prediction = structs.replace(prediction, earlier_turns=earlier)
        recording.cases[name] = case
        answers.append(GradedAnswer(prediction, marks))
    return recording


def _is_score(column: str, extras: list[dict[str, Any]]) -> bool:
    """A spoilt cell, or a judge that failed on every row, must make unknowns rather than drop the metric."""
    values = [extra[column] for extra in extras if not cells.blank(extra.get(column))]
    return 2 * sum(as_score(value) is not None for value in values) >= len(values)


def _passages(row: dict[str, Any], kind: str) -> tuple[Passage, ...] | None:
    texts, ids = row.get(f"{kind}_contexts"), row.get(f"{kind}_context_ids")
    if texts is None:
        return None if ids is None else tuple(map(Passage, ids))
    return tuple(map(Passage, ids if ids and len(ids) == len(texts) else [""] * len(texts), texts))

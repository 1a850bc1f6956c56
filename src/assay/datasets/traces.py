"""`assay import` for traces: each request becomes a case and a prediction, in a suite that checks groundedness."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import msgspec

from assay.checks.evidence import tool_results
from assay.datasets.cases import paths_of
from assay.datasets.logs import Log, LogEntry
from assay.datasets.redaction import Redactor
from assay.datasets.sampling import as_case, require_questions
from assay.files import cells
from assay.files.shapes import PREDICTION, RowReader, Table
from assay.files.tables import Row
from assay.files.writing import replacing, write_bytes, write_rows
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case, Prediction
from assay.suite.importers.importing import require_empty
from assay.suite.importers.recorded import case_row, with_metadata
from assay.suite.sources import PathLike

CASES, PREDICTIONS = "cases.jsonl", "predictions.jsonl"
HAS_EVIDENCE = "has_evidence"
"""The column of a case which says whether its trace holds passages or tool results."""
ANSWERED = "answered"
"""The column of a case which says whether its request ended with an answer and no error."""
NO_GUESSING = "no_guessing"
"""The metric of the cases where production found nothing. They invite invention, and are too few to move the whole."""
_OF_PREDICTION = ("answer", "retrieved", "tool_calls", "latency_ms", "usage", "error", "earlier_turns")


@dataclass
class ImportedTraces:
    """What was found in some traces. The folder holds `cases.jsonl` and `predictions.jsonl`."""

    folder: Path
    tools: list[str] = field(default_factory=list)
    cases: int = 0
    answered: int = 0
    failed: int = 0
    """Requests that ended with an error."""
    with_evidence: int = 0
    with_tool_calls: int = 0
    with_ratings: int = 0
    skipped: int = 0
    """Traces and rows without a question."""
    missing_text: list[str] = field(default_factory=list)
    """For each tool that left text out, a message on how to record it."""
    redacted: dict[str, int] | None = None

    @property
    def suite(self) -> Path:
        """The suite file in the folder."""
        return self.folder / "assay.yaml"

    def notes(self) -> list[str]:
        """Return what a team should know before it commits these cases."""
        private = t("The cases come from real users, and redaction misses names and addresses. Read them first.")
        bare = t("The traces hold no passages or tool results, so groundedness cannot be checked. Trace the retriever.")
        return [*self.missing_text, *self.failure_notes(), *([] if self.with_evidence else [bare]), private]

    def failure_notes(self) -> list[str]:
        """Say how to leave out the requests that ended with an error, if there are any."""
        note = t(
            "Requests that ended with an error: {count}. Their results are unknown, which can hold a run at REVIEW. "
            "A candidate that answers them settles that. Until then, 'where: {where}' leaves them out of a metric.",
            count=self.failed,
            where=f"{{{ANSWERED}: true}}",
        )
        return [note] if self.failed else []


def import_traces(
    files: PathLike | Sequence[PathLike],
    out: PathLike = "imported",
    *,
    redact: bool = True,
    patterns: Mapping[str, str] | None = None,
) -> ImportedTraces:
    """Turn traces or a model API's request logs into a suite in a new folder, with one case for each request.

    Example:
        assay.run(assay.import_traces("traces.jsonl", "imported").suite)
    """
    require_empty(Path(out))
    done = write_trace_cases(paths_of(files), Path(out), Redactor(patterns) if redact else None)
    lines = [f"dataset: {CASES}", f"candidate: {PREDICTIONS}", "metrics:"]
    lines.append("  not_empty: {check: min_length, value: 1, min: 1, basis: observed}")
    if done.with_evidence:
        rule = "check: grounded_numbers, allow_input: true, min: 0.9, basis: observed"
        lines.append(f"  grounded: {{{rule}}}")
        if done.with_evidence < done.cases:
            lines.append(f"  {NO_GUESSING}: {{{rule}, where: {{{HAS_EVIDENCE}: false}}}}")
    write_bytes(done.suite, "\n".join([*lines, ""]).encode())
    return done


def write_trace_cases(paths: Sequence[Path], folder: Path, redactor: Redactor | None) -> ImportedTraces:
    """Write a case and a prediction for each request in the traces, and return what was found."""
    for name in (CASES, PREDICTIONS):
        if (folder / name).exists():
            raise InputError(t("This file is already here. Move it, or name another folder."), folder / name)
    log, done = Log(paths), ImportedTraces(folder)
    if not any(True for _ in log):
        require_questions(log)
        raise InputError(t("The log holds no question."), paths[0])
    with replacing(folder / PREDICTIONS) as scratch, scratch.open("wb") as predictions:
        done.cases = write_rows(folder / CASES, _cases(log, redactor, predictions, done))
    done.tools, done.skipped, done.missing_text = log.tools(), log.skipped, log.missing_text()
    done.redacted = redactor.counts if redactor else None
    return done


def _cases(log: Log, redactor: Redactor | None, predictions: IO[bytes], done: ImportedTraces) -> Iterator[Row]:
    reader, repeats = RowReader(PREDICTION, Table(done.folder)), dict[str, int]()
    for entry in log:
        row = redactor.row(as_case(entry)) if redactor else as_case(entry)
        first = row["id"]
        while row["id"] in repeats:
            repeats[first] += 1
            row["id"] = f"{first}-{repeats[first]}"
        repeats[row["id"]] = 1
        prediction = _prediction(reader, row, entry)
        has_evidence = any(passage.text for passage in (*(prediction.retrieved or ()), *tool_results(prediction)))
        predictions.write(msgspec.json.encode(prediction) + b"\n")
        done.answered += prediction.answer is not None
        done.failed += bool(prediction.error)
        done.with_evidence += has_evidence
        done.with_tool_calls += bool(prediction.tool_calls)
        done.with_ratings += "ratings" in row
        # A case carries its own history, so a turn can be asked again even if the others were not exported.
        history = {"history": row["earlier_turns"]} if prediction.earlier_turns else {}
        group = cells.name(row.pop("conversation_id", "")) or (first if first != row["id"] else None)
        case = Case(row.pop("id"), cells.text(row.pop("input")), group, origin="production")
        case = msgspec.structs.replace(case, created_at=row.pop("created_at", None))
        others = {key: value for key, value in row.items() if key not in (*_OF_PREDICTION, "origin")}
        found = {HAS_EVIDENCE: has_evidence, ANSWERED: prediction.answer is not None and not prediction.error}
        yield case_row(with_metadata(case, others | history | found))


def _prediction(reader: RowReader[Prediction], row: Row, entry: LogEntry) -> Prediction:
    """Read a row's prediction."""
    given = {"retrieved": row.get("contexts")} | {key: row[key] for key in ("id", *_OF_PREDICTION) if key in row}
    try:
        return reader.read(given)
    except InputError as error:
        raise InputError(error.problem, entry.path, entry.line) from None

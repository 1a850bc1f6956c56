"""`assay import`: another tool's results become a suite with predictions and recorded judgments."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs
from ruamel.yaml import YAML

from assay.files import cells
from assay.files.column_names import names_of
from assay.files.tables import column_key, read_rows
from assay.files.traces.reading import holds_traces
from assay.files.writing import replacing, write_rows
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.text import shorten
from assay.suite.importers import deepeval_results
from assay.suite.importers.inspect_logs import read_archive, read_log
from assay.suite.importers.names import file_names, numbered
from assay.suite.importers.promptfoo.results import read_results
from assay.suite.importers.ragas_rows import read_ragas
from assay.suite.importers.recorded import Grade, GradedAnswer, Marker, Recording, case_row, read_json
from assay.suite.importers.tau_bench import read_tau_bench

DEFAULT_PASS_AT = 0.8


@dataclass(frozen=True)
class ImportedMetric:
    judged: bool
    known: int
    unknown: int
    pass_at: float | None
    """Set where a graded score had to become a pass or a fail."""


@dataclass(frozen=True)
class ImportedSuite:
    """What `import_results` wrote."""

    tool: str
    suite: Path
    cases: int
    predictions: dict[str, Path]
    metrics: dict[str, ImportedMetric]
    unscaled: list[str]
    """Scores outside 0 to 1, which are kept as columns until `pass_at` says what passes."""


def import_results(
    files: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str] = "imported",
    *,
    pass_at: Mapping[str, float] | None = None,
) -> ImportedSuite:
    """Turn the results of promptfoo, Inspect, Ragas, DeepEval or tau-bench into a suite in a new folder.

    Several files are taken as versions of one product on the same cases.

    Example:
        assay.run(assay.import_results("results.json", "imported").suite)
    """
    folder, limits = Path(out), dict(pass_at or {})
    require_empty(folder)
    recording = _read_all([Path(path) for path in ([files] if isinstance(files, str | os.PathLike) else files)])
    if stray := next((name for name in limits if name not in recording.markers), None):
        raise InputError(t("Unknown metric '{name}'. {hint}", name=stray, hint=suggestion(stray, recording.markers)))
    marks = {name: recording.marks(name) for name in recording.markers}
    graded = {name: [mark.score for mark in own if mark.passed is None and mark.score] for name, own in marks.items()}
    unscaled = [name for name in marks if name not in limits and not all(0 <= score <= 1 for score in graded[name])]
    markers = {name: marker for name, marker in recording.markers.items() if name not in unscaled}
    limits = {name: DEFAULT_PASS_AT for name in markers if set(graded[name]) - {1}} | limits
    verdicts = _Verdicts(markers, limits)
    predictions = _write_folder(folder, recording, verdicts)
    known = {name: sum(verdicts.passed(name, mark) is not None for mark in marks[name]) for name in markers}
    metrics = {
        name: ImportedMetric(marker.judged, known[name], len(marks[name]) - known[name], limits.get(name))
        for name, marker in markers.items()
    }
    return ImportedSuite(recording.tool, folder / "assay.yaml", len(recording.cases), predictions, metrics, unscaled)


def require_empty(folder: Path) -> None:
    """Refuse to import into a folder that holds anything."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(t("This folder is not empty. Choose another with --out."), folder)


def _read(path: Path) -> Recording:
    if path.suffix.lower() == ".eval":
        return read_archive(path)
    document: Any = read_json(path) if path.suffix.lower() == ".json" else None
    match document:
        case {"results": {"results": rows}}:
            return read_results(rows, document.get("config"), path)
        case [{"task_id": _, "reward": _, "info": _}, *_]:
            return read_tau_bench(document, path)
        case {"eval": header, "version": _}:
            return read_log(header, samples if isinstance(samples := document.get("samples"), list) else (), path)
    if (tests := deepeval_results.tests_in(document)) is not None:
        return deepeval_results.read_deepeval(tests, path)
    if path.suffix.lower() == ".jsonl" and any("testIdx" in row for _, row in islice(read_rows(path), 1)):
        return read_results([cells.plain(row) for _, row in read_rows(path)], None, path)
    if holds_traces(path):
        raise InputError(t("This file holds traces. Import it apart from results, in Python with import_traces."), path)
    expected = {*names_of("input"), *names_of("answer")}
    if any(column_key(name) in deepeval_results.MARKS for _, row in read_rows(path, expected) for name in row):
        return deepeval_results.read_deepeval((cells.plain(row) for _, row in read_rows(path, expected)), path)
    return read_ragas(path)


def _read_all(paths: list[Path]) -> Recording:
    parts = [_read(path) for path in paths]
    whole = Recording(parts[0].tool)
    for path, part in zip(paths, parts, strict=True):
        if not part.cases:
            raise InputError(t("There are no results in this file."), path)
        for name, case in part.cases.items():
            if (earlier := whole.cases.setdefault(name, case).input) and case.input and earlier != case.input:
                raise InputError(t("'{id}' has another input in an earlier file. Import them apart.", id=name), path)
        whole.markers |= part.markers
    labels = numbered(label for part in parts for label in part.variants)
    whole.variants = dict(zip(labels, (own for part in parts for own in part.variants.values()), strict=True))
    return whole


@dataclass(frozen=True)
class _Verdicts:
    markers: Mapping[str, Marker]
    pass_at: Mapping[str, float]

    def passed(self, name: str, mark: Grade) -> bool | None:
        if mark.passed is not None or mark.score is None:
            return mark.passed
        score = 1 - mark.score if self.markers[name].lower_is_better else mark.score
        return score >= self.pass_at.get(name, DEFAULT_PASS_AT)

    def prediction(self, answer: GradedAnswer) -> Any:
        """Return the prediction's row, with each rule's verdict and each original score as columns."""
        columns: dict[str, Any] = {}
        for name, mark in answer.marks.items():
            columns[f"{column_key(name)}_score"] = mark.score
            if name in self.markers and not self.markers[name].judged:
                columns[f"{column_key(name)}_passed"] = self.passed(name, mark)
        known = {key: value for key, value in columns.items() if value is not None}
        return msgspec.to_builtins(structs.replace(answer.prediction, extra=answer.prediction.extra | known))

    def replies(self, name: str, answers: Iterable[GradedAnswer]) -> list[dict[str, str]]:
        """Return one recorded reply for each answer's text. A text that got both labels keeps both, and is unknown."""
        seen: dict[tuple[str, str], dict[str, Grade]] = {}
        for answer in answers:
            mark, text = answer.marks.get(name, Grade()), answer.prediction.answer
            if text is not None and (passed := self.passed(name, mark)) is not None:
                seen.setdefault((answer.prediction.id, text.strip()), {}).setdefault("pass" if passed else "fail", mark)
        rows = []
        for (case, text), labels in seen.items():
            replies = [self._reply(label, mark) for label, mark in labels.items()]
            rows.append({"id": case, "answer": text, "reply": "\n".join(replies)})
        return rows or [{"id": "-", "reply": "-"}]

    @staticmethod
    def _reply(label: str, mark: Grade) -> str:
        """A tool's own pass keeps its score, so that a pass with score 0 is read as a contradiction."""
        score = {} if mark.passed is None or mark.score is None else {"score": mark.score}
        reason = shorten(mark.reason, 2000) or (label if mark.score is None else f"score {mark.score}")
        return msgspec.json.encode({"reason": reason, **score, "label": label}).decode()


def _write_folder(folder: Path, recording: Recording, verdicts: _Verdicts) -> dict[str, Path]:
    """Write the suite and its files, and return each variant's file of predictions."""
    write_rows(folder / "cases.jsonl", _cases(recording))
    predictions = _files_in("predictions", list(recording.variants))
    for label, file in predictions.items():
        write_rows(folder / file, map(verdicts.prediction, recording.variants[label]))
    replies = _files_in("judgments", [name for name, marker in verdicts.markers.items() if marker.judged])
    for name, file in replies.items():
        write_rows(folder / file, verdicts.replies(name, recording.answers))
    writer = YAML()
    writer.default_flow_style, writer.width = None, 120
    with replacing(folder / "assay.yaml") as scratch, scratch.open("wb") as output:
        writer.dump(_suite(recording, verdicts.markers, replies, next(iter(predictions.values()))), output)
    return {label: folder / file for label, file in predictions.items()}


def _files_in(folder: str, labels: list[str]) -> dict[str, str]:
    return {label: f"{folder}/{name}.jsonl" for label, name in zip(labels, file_names(labels), strict=True)}


def _cases(recording: Recording) -> Iterable[Any]:
    scored_by: dict[str, set[str]] = {name: set() for name in recording.cases}
    for answer in recording.answers:
        scored_by[answer.prediction.id] |= answer.marks.keys()
    for name, case in recording.cases.items():
        yield case_row(case) | {"scored_by": sorted(scored_by[name])}


def _suite(recording: Recording, markers: Mapping[str, Marker], replies: Mapping[str, str], candidate: str) -> Any:
    judges = {
        name: {"rubric": {"criterion": f"{recording.tool}: {name}"}, "model": {"recorded": file}}
        for name, file in replies.items()
    }
    metrics = {
        name: ({"judge": name} if marker.judged else {"check": "score", "column": f"{column_key(name)}_passed"})
        | {"where": {"scored_by": name}}
        | ({"min": 1, "basis": "observed"} if marker.gates else {})
        for name, marker in markers.items()
    }
    slices = ["category"] if any(case.category for case in recording.cases.values()) else []
    keys = {"dataset": "cases.jsonl", "candidate": candidate, "slices": slices, "judges": judges, "metrics": metrics}
    return {key: value for key, value in keys.items() if value}

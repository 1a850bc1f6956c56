"""A finished run, as Python code and notebooks see it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from assay.records.errors import AssayError, InputError, import_extra
from assay.records.messages import t
from assay.records.report import Calls, MetricReport, Report, RunMeta, Verdict
from assay.records.results import Result, Side, Unknown
from assay.records.rows import Prediction
from assay.report.cases import CaseView
from assay.report.documents import render_documents, report_page
from assay.report.outline import Outline, outline_run
from assay.report.page import Page, Section
from assay.report.places import fill_places
from assay.report.python_steps import in_python, made_in_python, with_python_steps
from assay.report.statuses import status_names
from assay.report.view import Line, finding, line_groups
from assay.runs.record import RunRecord, read_report

_OWN_COLUMNS = ("id", "input", "answer", "error", "baseline")
_RECORDED = ("retrieved", "tool_calls", "latency_ms", "usage")


def _add_recorded(rows: list[dict[str, Any]], prefix: str, predictions: Iterable[Prediction]) -> None:
    """Add a column for each thing that one side recorded beside its answers. A case's own column keeps its name."""
    recorded = [[getattr(prediction, name) for name in _RECORDED] for prediction in predictions]
    for name, values in zip(_RECORDED, zip(*recorded, strict=True), strict=False):
        if any(value is not None for value in values):
            key = prefix + name
            key = f"candidate.{key}" if any(key in row for row in rows) else key
            for row, value in zip(rows, msgspec.json.decode(msgspec.json.encode(values)), strict=True):
                row[key] = value


@dataclass(frozen=True, repr=False)
class Run:
    """A verdict with the results behind it. In a notebook it shows itself as a table.

    Every function that takes a run's folder also takes the run.
    """

    record: RunRecord
    report: Report
    meta: RunMeta
    written_to: Path | None = None

    @property
    def verdict(self) -> Verdict:
        """PASS, BLOCK or REVIEW."""
        return self.report.verdict

    @property
    def exit_code(self) -> int:
        """The exit code that `assay run` gives for this verdict."""
        return self.report.exit_code

    @property
    def metrics(self) -> dict[str, MetricReport]:
        """Each metric's value, bounds, verdict and change from the baseline, by its name."""
        return self.report.metrics

    @property
    def folder(self) -> Path:
        """The folder that holds the run. Raises AssayError if it was not written."""
        if self.written_to is None:
            raise AssayError(t("This run has no folder. Give 'out' to write one."))
        return self.written_to

    def __fspath__(self) -> str:
        """Stand for the run's folder, unless another run has since been written there."""
        with suppress(InputError):
            if read_report(self.folder)[1].run_id != self.meta.run_id:
                raise AssayError(t("Another run has since been written to {folder}.", folder=self.folder))
        return str(self.folder)

    @cached_property
    def outline(self) -> Outline:
        """The run's faults in plain words, with the cases behind them."""
        return outline_run(self.report, self.record)

    @property
    def cases(self) -> list[CaseView]:
        """The cases that are most worth reading, the worst first."""
        return self.outline.cases

    def documents(self, modes: Sequence[Section] | None = None) -> dict[str, bytes]:
        """Render summary.md, report.html and junit.xml, by their file names, with these tables of failure modes."""
        from assay.runs.modes.table import report_sections

        shown = report_sections(self.record) if modes is None else modes
        return render_documents(self.outline, self.meta.suite_file, shown)

    def page(self, calls: Calls | None = None) -> Page:
        """Describe the run for the terminal. `calls` replaces the run's own count of model calls."""
        return report_page(self.outline, calls or self.meta.calls, self.folder)

    def placed(self, meta: RunMeta, folder: Path | None = None) -> "Run":
        """Return this run with other metadata and a folder, keeping what has already been worked out."""
        run = Run(self.record, self.report, meta, folder)
        vars(run).update(vars(self) | vars(run))
        return run

    def for_python(self) -> "Run":
        """Return this run with its next steps worded as Python, if it has no suite file for a command to name."""
        if not made_in_python(self.record.suite_file):
            return self
        run = self.placed(self.meta, self.written_to)
        vars(run)["report"] = with_python_steps(self.report)
        return run

    def rows(self) -> list[dict[str, Any]]:
        """Return a dict for each case, in the order of their ids, with its columns, its answers and its scores.

        A metric `cites` adds `cites`, `cites.reason`, `cites.label`, `cites.unknown` and, with a baseline,
        `cites.baseline`, `cites.baseline.reason` and `cites.baseline.unknown`. The score is None if it is unknown or
        if the metric does not apply. The baseline's answer is `baseline`, and its error is `baseline.error`.
        `retrieved`, `tool_calls`, `latency_ms` and `usage` are there for each side that ever recorded them.
        """
        rows = []
        for batch in self.record.inputs.batches():
            for at, (case, ours) in enumerate(zip(batch.cases, batch.candidate, strict=True)):
                fields = msgspec.to_builtins(case)
                row = {"id": case.id, "input": case.input, **fields.pop("extra", {}), **fields}
                row |= {"answer": ours.answer, "error": ours.error}
                if batch.baseline:
                    row |= {"baseline": batch.baseline[at].answer, "baseline.error": batch.baseline[at].error}
                rows.append(row)
        for prefix, side in (("", self.record.inputs.candidate), ("baseline.", self.record.inputs.baseline)):
            _add_recorded(rows, prefix, side or ())
        for name, column in self.record.columns.items():
            key = f"{name}.score" if name in _OWN_COLUMNS else name
            for row, result in zip(rows, self._reviewed(name, "candidate", column.candidate), strict=True):
                if key in row:
                    row[f"case.{key}"] = row.pop(key)
                row[key], row[f"{name}.reason"] = result.score, finding(result, 10_000) or None
                row[f"{name}.label"], row[f"{name}.unknown"] = result.label, result.unknown and result.unknown.value
            compared = self.report.metrics[name].change is not None
            for row, result in zip(rows, self._reviewed(name, "baseline", column.baseline or []), strict=False):
                row[f"{name}.baseline"] = result.score if compared else None
                row[f"{name}.baseline.reason"] = (finding(result, 10_000) or None) if compared else None
                row[f"{name}.baseline.unknown"] = result.unknown and result.unknown.value
        return rows

    def _reviewed(self, metric: str, side: Side, results: list[Result | None]) -> list[Result]:
        """Return the results with people's rulings in place of those that they overrule."""
        final = [result or Result() for result in results]
        for ruling in self.record.review.rulings:
            if (ruling.metric, ruling.side) == (metric, side):
                unknown = Unknown.PEOPLE_UNDECIDED if ruling.score is None else None
                final[self.record.index.position(ruling.id)] = Result(ruling.score, unknown, detail=ruling.reason)
        return final

    def to_pandas(self) -> Any:
        """Return `rows()` as a pandas DataFrame."""
        return import_extra("pandas", "pandas").DataFrame(self.rows())

    def __repr__(self) -> str:
        lines = (line for group in line_groups(self.report).values() for line in group if not line.is_change)
        return f"<Run {self.verdict}: {', '.join(f'{line.label} {self._in_brief(line)}' for line in lines)}>"

    def _in_brief(self, line: Line) -> str:
        unknown = self.metrics[line.metric].unknown
        return t("{value} ({unknown} unknown)", value=line.value, unknown=unknown) if unknown else line.value

    def _placed(self, text: str) -> str:
        """Make the commands in a message fit to be run from where this run was made."""
        suite = self.record.suite_file
        if suite is None or made_in_python(suite):
            return in_python(text)
        return fill_places(text, {"SUITE": suite} | ({"DIR": self.folder} if self.written_to else {}), suite.parent)

    def _repr_html_(self) -> str:
        from assay.report.page import render

        failing = [case for case in self.cases if case.in_trouble]
        more = t("More cases failed or are unknown. run.to_pandas() has them all.") if failing[10:] else ""
        values = {"report": self.report, "groups": line_groups(self.report), "statuses": status_names()}
        values |= {"outline": self.outline, "placed": self._placed}
        return render("evaluation.html", Path(__file__).parent, cases=failing[:10], more=more, **values)

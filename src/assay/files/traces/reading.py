"""Gathering spans by trace, from any number of files and in any order. The spans wait on disk, not in memory."""

import weakref
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile

import msgspec

from assay.files.paths import shell_word
from assay.files.tables import Row, read_rows
from assay.files.traces import jaeger, langfuse, langsmith, mlflow, openai_agents, otlp, request_logs
from assay.files.traces.assembly import TracedRequest, assemble
from assay.files.traces.spans import TraceSpan, as_objects
from assay.records.errors import InputError
from assay.records.messages import t

FORMATS = (mlflow, jaeger, langsmith, openai_agents, otlp, langfuse, request_logs)
MAX_SPANS_IN_A_TRACE = 100_000
# An API's page of results, or a batch on its way to one, holds its rows under one of these keys.
_PAGES = ("data", "runs", "traces", "post", "patch")
_MARKS = frozenset(_PAGES).union(*(module.MARKS for module in FORMATS))
_MARKS_OF_TRACES = _MARKS - request_logs.MARKS
_IN_MEMORY_BYTES = 16 * 2**20
_ROWS_TO_RECOGNISE = 20
_encode = msgspec.json.Encoder(enc_hook=lambda value: float(value) if isinstance(value, float) else str(value)).encode
_decode_span = msgspec.json.Decoder(TraceSpan).decode
_decode_request = msgspec.json.Decoder(tuple[tuple[int, int], bool, bool, Row]).decode


def spans_in(row: Row) -> list[TraceSpan] | None:
    """Return the spans in a row of any known format, or None if it is a plain row."""
    if _MARKS.isdisjoint(row):
        return None
    for module in FORMATS:
        if not module.MARKS.isdisjoint(row) and (spans := module.read_spans(row)) is not None:
            found: list[TraceSpan] = spans
            return found
    listed = [spans_in(item) for key in _PAGES if isinstance(row.get(key), list) for item in as_objects(row[key])]
    return [span for own in listed for span in own or ()] if any(listed) else None


def holds_traces(path: Path) -> bool:
    """Say whether a file begins with traces or with a model API's requests. One that cannot be read does not."""
    try:
        rows = (row for _, row in islice(read_rows(path, growing=True), _ROWS_TO_RECOGNISE))
        return any(not span.logged or span.output is not None for row in rows for span in spans_in(row) or ())
    except InputError:
        return False
    except (ValueError, RecursionError, OverflowError):
        # A format knew the row and found a fault in it, which reading the file will name.
        return True


def advice_to_import(path: Path) -> str:
    """Return the message for a file of traces that was given in place of cases or predictions."""
    return t(
        "This file holds traces. Turn them into cases and predictions first, with 'assay import {path}' or in Python "
        "with assay.import_traces.",
        path=shell_word(path),
    )


def how_to_record(tool: str) -> str:
    """Return a sentence on how to make a tool record the text of its messages."""
    return {
        "OpenTelemetry": t(
            "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT to SPAN_ONLY, with "
            "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental. If the text goes to logs, give their file too."
        ),
        "OpenInference": t("Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the like."),
        "Langfuse": t("Export the observations with the 'io' group of fields, and leave capture_input/output on."),
        "LangSmith": t("Unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS, and export inputs and outputs."),
        "MLflow": t("Export whole traces with their spans, as Trace.to_json() does."),
        "OpenAI Agents": t("The SDK exports no text for the Responses API. Trace it with OpenInference instead."),
    }.get(tool) or t("Log each request's messages together with its response.")


class Traces:
    """Collects the spans in the rows of some files, and then gives one row for each request."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # Each span's number leads to its place in the file, and to the span of its trace that came before it.
        self._offsets, self._before = array("q", [0]), array("q")
        self._latest: dict[str, int] = {}
        self._aliases: dict[str, str] = {}
        self._assembled: array[int] | None = None
        self.tools = Counter[str]()
        """How many requests each tool recorded."""
        self.without_text = Counter[str]()
        """How many of each tool's requests lack their question, or both an answer and an error."""
        self.rootless = 0
        """How many requests lack the span that their other spans stand under."""
        self._records_retrieval = False

    def add(self, row: Row, file: int, line: int, columns: Row | None = None) -> list[Row] | None:
        """Take the spans in a row, and return the requests that are whole already. A plain row gives None.

        Once the requests have been assembled, further spans are ignored, so that a file can be read again.
        """
        if not columns and _MARKS_OF_TRACES.isdisjoint(row) and (request := request_logs.plain_transcript(row)):
            self.tools[request_logs.NAME] += self._assembled is None
            return [request]
        try:
            if (spans := spans_in(row)) is None:
                return None
            for span in spans:
                span.place = file, line
                span.columns = span.columns | columns if columns else span.columns
                if span.trace and self._assembled is None:
                    self._keep(span)
            alone = [span for span in spans if not span.trace]
            return [self._counted(request) for request in assemble(alone)] if alone else []
        except (ValueError, RecursionError, OverflowError) as error:
            raise self._unreadable(error, (file, line)) from None

    def __iter__(self) -> Iterator[tuple[Path, int, bool, Row]]:
        """Yield each assembled request's file and line, whether it is from a trace and not a log, and its row."""
        if self._assembled is None:
            self._assembled = self._assemble()
        for start, end in zip(self._assembled, islice(self._assembled, 1, None), strict=False):
            (file, line), traced, may_have_found_nothing, row = _decode_request(self._read(start, end))
            if may_have_found_nothing and self._records_retrieval:
                row["retrieved"] = []
            yield self._paths[file], line, traced, row

    def missing_text(self) -> list[str]:
        """Say how many requests lack their text or their root span, and how to record what they lack."""
        rootless = t(
            "Requests whose root span is not in the traces: {count}. Their question and answer come from an inner "
            "step, and may not be what the user wrote and read. Export whole traces, after the requests have ended.",
            count=self.rootless,
        )
        without_text = [
            t("Requests whose question or answer is not in the traces: {count}.", count=count)
            + " "
            + how_to_record(tool)
            for tool, count in self.without_text.items()
        ]
        return [*without_text, rootless] if self.rootless else without_text

    def _keep(self, span: TraceSpan) -> None:
        self._offsets.append(self._offsets[-1] + self._file.write(_encode(span)))
        self._before.append(self._latest.get(span.trace, -1))
        self._latest[span.trace] = len(self._before) - 1
        if span.alias:
            self._aliases[span.alias] = span.trace

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)

    def _assemble(self) -> "array[int]":
        """Write the requests after the spans, so that reading them again costs little, and return their offsets."""
        offsets = array("q", [self._offsets[-1]])
        for spans in self._traces():
            try:
                lines = [
                    _encode((one.span.place, not one.span.logged, one.may_have_found_nothing, self._counted(one)))
                    for one in assemble(spans)
                ]
            except (ValueError, RecursionError, OverflowError) as error:
                raise self._unreadable(error, spans[0].place) from None
            self._file.seek(offsets[-1])
            for line in lines:
                offsets.append(offsets[-1] + self._file.write(line))
        self._latest, self._aliases = {}, {}
        return offsets

    def _traces(self) -> Iterator[list[TraceSpan]]:
        continued = defaultdict(list)
        for alias, trace in self._aliases.items():
            if alias in self._latest and alias != trace:
                continued[trace].append(alias)
        later = {alias for aliases in continued.values() for alias in aliases}
        # Traces that continue each other in a circle have no first one, so they are tried again at the end.
        for first in (*(trace for trace in self._latest if trace not in later), *sorted(later)):
            names, numbers = [first], list[int]()
            for name in names:
                own, number = [], self._latest[name]
                self._latest[name] = -1
                while number >= 0:
                    own.append(number)
                    number = self._before[number]
                numbers += reversed(own)
                names += continued.pop(name, ())
            if len(numbers) > MAX_SPANS_IN_A_TRACE:
                file, line = self._span(numbers[0]).place
                problem = t("This trace has over {limit} spans.", limit=MAX_SPANS_IN_A_TRACE)
                raise InputError(problem, self._paths[file], line)
            if numbers:
                yield [self._span(number) for number in numbers]

    def _span(self, number: int) -> TraceSpan:
        return _decode_span(self._read(self._offsets[number], self._offsets[number + 1]))

    def _counted(self, request: TracedRequest) -> Row:
        row, tool = request.row, request.span.tool
        if tool and self._assembled is None:
            self.tools[tool] += 1
            if not request.span.logged and ("input" not in row or row.keys().isdisjoint(("answer", "error"))):
                self.without_text[tool] += 1
            self._records_retrieval |= not request.span.logged and bool(row.get("retrieved"))
            self.rootless += request.rootless and "input" in row
        return row

    def _unreadable(self, error: Exception, place: tuple[int, int]) -> InputError:
        return InputError(t("Cannot read this row: {cause}", cause=error), self._paths[place[0]], place[1])

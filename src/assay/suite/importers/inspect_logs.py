"""Inspect's logs, as `.eval` archives or JSON."""

import sys
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import msgspec
from msgspec import Struct

from assay.files import cells
from assay.files.json_rows import MAX_JSON_ARRAY_BYTES
from assay.files.textfile import reading
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case, Message, Prediction, Usage
from assay.records.text import shorten
from assay.suite.importers.recorded import (
    Grade,
    GradedAnswer,
    Marker,
    Recording,
    as_score,
    cut_off,
    not_written_by,
    parse_json,
    with_history,
    with_metadata,
)

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_BY_RULE = ("includes", "match", "exact", "f1", "pattern", "answer", "choice", "math")


class _ToolCall(Struct, frozen=True):
    function: str
    arguments: Any = None
    id: str | None = None


class _Message(Struct, frozen=True):
    role: str = "user"
    content: str | list[dict[str, Any]] = ""
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: Any = None
    error: Any = None

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(str(part.get("text", "")) for part in self.content if part.get("type") == "text")


class _Choice(Struct, frozen=True):
    message: _Message
    stop_reason: str | None = None


class _Usage(Struct, frozen=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None
    reasoning_tokens: int | None = None

    def counted(self) -> Usage:
        """Return the counts with all the input, since Inspect leaves out what was read from or written to a cache."""
        read, written = self.input_tokens_cache_read, self.input_tokens_cache_write
        sent = None if self.input_tokens is None else self.input_tokens + (read or 0) + (written or 0)
        return Usage(sent, self.output_tokens, read, self.reasoning_tokens, written)


class _Output(Struct, frozen=True):
    completion: str | None = None
    choices: list[_Choice] = []
    usage: _Usage | None = None
    time: float | None = None


class _Score(Struct, frozen=True):
    value: Any = None
    explanation: str | None = None


class _Error(Struct, frozen=True):
    message: str = "error"


class _Sample(Struct, frozen=True):
    id: str | int
    input: str | list[_Message]
    epoch: int = 1
    target: str | list[str] = ""
    messages: list[_Message] = []
    output: _Output = _Output()
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    error: _Error | None = None
    choices: list[str] | None = None
    invalidation: dict[str, Any] | None = None


class _Dataset(Struct, frozen=True):
    sample_ids: list[str | int] | None = None


class _Eval(Struct, frozen=True):
    model: str
    dataset: _Dataset = _Dataset()


def read_archive(path: Path) -> Recording:
    """Read an `.eval` archive, even of a run that was interrupted."""

    def member(archive: zipfile.ZipFile, name: str) -> Any:
        if archive.getinfo(name).file_size > MAX_JSON_ARRAY_BYTES:
            raise InputError(t("This file is over the limit of {size} MB.", size=MAX_JSON_ARRAY_BYTES // 2**20), path)
        return parse_json(archive.read(name))

    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            # A run that was interrupted has its journal, and no header yet.
            header = member(archive, "header.json" if "header.json" in archive.namelist() else "_journal/start.json")
            names = dict.fromkeys(name for name in archive.namelist() if name.startswith("samples/"))
            about = msgspec.convert(header, dict[str, Any])["eval"]
            return read_log(about, (member(archive, name) for name in names), path)
    except (zipfile.BadZipFile, ZstdError, zlib.error, KeyError, ValueError, EOFError, RuntimeError) as error:
        raise not_written_by("Inspect", path, error) from None


def read_log(header: Any, samples: Iterable[Any], path: Path) -> Recording:
    """Read a log's header and samples."""
    try:
        about, parsed = msgspec.convert(header, _Eval), [msgspec.convert(sample, _Sample) for sample in samples]
    except msgspec.ValidationError as error:
        raise not_written_by("Inspect", path, error) from None
    marks = [dict(_marks(sample)) for sample in parsed]
    markers = {name: Marker(name.partition(".")[0] not in _BY_RULE) for own in marks for name in own}
    recording = Recording("Inspect", variants={about.model: []}, markers=markers)
    for sample, own in zip(parsed, marks, strict=True):
        case = _case(sample)
        recording.cases[case.id] = case
        recording.variants[about.model].append(
            GradedAnswer(_prediction(case.id, sample), dict.fromkeys(markers, Grade()) | own)
        )
    # The samples that an interrupted run never reached still count, as unknown.
    for name in map(str, about.dataset.sample_ids or () if parsed else ()):
        if name not in recording.cases:
            recording.cases[name] = Case(name)
            recording.variants[about.model].append(GradedAnswer(Prediction(name), dict.fromkeys(markers, Grade())))
    return recording


def _case(sample: _Sample) -> Case:
    earlier, question = _question(sample)
    case = Case(
        str(sample.id) if sample.epoch == 1 else f"{sample.id}#{sample.epoch}",
        question,
        group_id=str(sample.id),
        ground_truth=(sample.target if isinstance(sample.target, str) else "\n".join(sample.target)) or None,
    )
    return with_metadata(with_history(case, earlier), sample.metadata)


def _question(sample: _Sample) -> tuple[tuple[Message, ...], str]:
    """Return the earlier messages and the question, with any choices under the letters that the target uses."""
    given = [_Message(content=sample.input)] if isinstance(sample.input, str) else sample.input
    if given and given[-1].role == "user" and all(one.role in ("system", "user", "assistant") for one in given):
        earlier = cells.messages([{"role": one.role, "content": one.text} for one in given[:-1]])
        question = given[-1].text
    else:
        earlier, question = (), "\n".join(f"{one.role}: {one.text}" for one in given)
    # After Z, Inspect goes on with numbers from 1.
    labels = chain(ascii_uppercase, map(str, count(1)))
    choices = "\n".join(f"{label}) {choice}" for label, choice in zip(labels, sample.choices or (), strict=False))
    return earlier, f"{question}\n\n{choices}" if choices else question


def _prediction(case: str, sample: _Sample) -> Prediction:
    if sample.invalidation is not None:
        return Prediction(case, error=t("the sample was withdrawn in Inspect"))
    output = sample.output
    choice = output.choices[0] if output.choices else None
    calls = [call for message in sample.messages for call in message.tool_calls or ()]
    return Prediction(
        case,
        output.completion or (choice.message.text if choice else None),
        tool_calls=[_call(call, sample.messages) for call in calls] or None,
        latency_ms=None if output.time is None else round(output.time * 1000, 1),
        usage=output.usage.counted() if output.usage else None,
        earlier_turns=_question(sample)[0],
        error=shorten(sample.error.message, 300) if sample.error else cut_off(choice.stop_reason if choice else None),
    )


def _call(call: _ToolCall, messages: list[_Message]) -> dict[str, Any]:
    reply = next((one for one in messages if one.role == "tool" and call.id and one.tool_call_id == call.id), None)
    outcome = {"result": reply.error or reply.text} if reply else {}
    return {"name": call.function, "arguments": call.arguments} | outcome


def _marks(sample: _Sample) -> Iterator[tuple[str, Grade]]:
    for scorer, score in (sample.scores or {}).items():
        parts = {f"{scorer}.{key}": item for key, item in score.value.items()} if isinstance(score.value, dict) else {}
        for name, value in (parts or {scorer: score.value}).items():
            yield name, Grade(as_score(value) if sample.invalidation is None else None, reason=score.explanation or "")

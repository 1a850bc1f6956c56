"""Turns a change into edits of the rubric's file or the suite's, which leave every other line as it was typed."""

import difflib
import io
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from assay.files.document import Document
from assay.files.textfile import read_text
from assay.files.writing import replacing
from assay.judges import Judge
from assay.judges.certificates.files import judge_file
from assay.labels.calibration.history import RubricChange
from assay.records.errors import InputError
from assay.records.messages import t
from assay.suite import Suite
from assay.suite.objects import ObjectDocument


@dataclass(frozen=True)
class FileEdit:
    """A file's text before and after. `before` is None for a new file."""

    path: Path
    before: str | None
    after: str


def plan_edits(suite: Suite, name: str, change: RubricChange, tuned: Judge) -> tuple[list[FileEdit], str]:
    """Return the edits that make a change, and a diff of them.

    A rubric that is built in, or that another judge shares, is copied to `rubrics/`. There are no edits where the
    judge is not written out in a file, as in a suite made in Python.
    """
    judge, values = suite.judge(name), msgspec.to_builtins(change)
    given, suite_path, keys = judge.spec.rubric, suite.document.path, ("judges", name)
    own_file = _own_file(suite, name)
    old, new = _as_yaml(judge), _as_yaml(tuned)
    edits: list[FileEdit | None]
    if own_file and tuned.spec.pass_at == judge.spec.pass_at:
        edits = [set_values(own_file, (), values)]
    elif isinstance(suite.document, ObjectDocument) or not suite_path.is_file():
        edits = [None]
    elif tuned.spec.pass_at != judge.spec.pass_at:
        edits = [set_values(suite_path, keys, values)]
    elif not isinstance(given, str):
        edits = [set_values(suite_path, (*keys, "rubric"), values)]
    else:
        copy = _unused(suite.folder / "rubrics" / f"{judge_file(suite.folder, name).stem}.yaml")
        edits = [FileEdit(copy, None, new), set_values(suite_path, keys, {"rubric": f"rubrics/{copy.name}"})]
    if None in edits:
        return [], _diff(name, old, new)
    made = list(filter(None, edits))
    names = (Path(os.path.relpath(edit.path, suite.folder)).as_posix() for edit in made)
    return made, "".join(_diff(shown, edit.before or old, edit.after) for shown, edit in zip(names, made, strict=True))


def apply_edits(edits: Sequence[FileEdit]) -> None:
    """Write the edits, unless one of their files has changed since they were planned."""
    for edit in edits:
        if (read_text(edit.path) if edit.path.exists() else None) != edit.before:
            raise InputError(t("This file changed during tuning, so it was left as it is. Tune again."), edit.path)
    for edit in edits:
        with replacing(edit.path.resolve()) as scratch:
            scratch.write_bytes(edit.after.encode())


def _own_file(suite: Suite, name: str) -> Path | None:
    def file_of(judge: Judge) -> Path | None:
        given = judge.spec.rubric
        return (suite.folder / given).resolve() if isinstance(given, str) and Path(given).suffix else None

    path = file_of(suite.judge(name))
    shared = any(file_of(judge) == path for other, judge in suite.judges.items() if other != name)
    return suite.folder / str(suite.judge(name).spec.rubric) if path and path.is_file() and not shared else None


def _unused(path: Path) -> Path:
    found, number = path, 1
    while found.exists():
        number += 1
        found = path.with_stem(f"{path.stem}-{number}")
    return found


def _as_yaml(judge: Judge) -> str:
    writer, text = YAML(), io.StringIO()
    writer.width = 100_000
    writer.indent(sequence=4, offset=2)
    settings = {"pass_at": judge.spec.pass_at} if judge.spec.pass_at else {}
    writer.dump(msgspec.json.decode(msgspec.json.encode(judge.rubric)) | settings, text)
    return text.getvalue()


def _diff(name: str, before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, n=2, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def set_values(path: Path, keys: Sequence[str], values: dict[str, Any]) -> FileEdit | None:
    """Set values in the mapping at `keys`, and add to its lists. Return None unless exactly that is what changes."""
    before = read_text(path)
    text, reader = before, YAML(typ="safe", pure=True)
    try:
        # The file may have been edited since tuning began, so it must pass the loader's checks again.
        Document.load(path)
        wanted = _merged(reader.load(text), keys, values)
        for key, value in values.items():
            text = _with_value(text if text.endswith("\n") else text + "\n", keys, key, value)
        if reader.load(text) != wanted:
            return None
    except (InputError, YAMLError, AttributeError, LookupError, TypeError):
        return None
    return FileEdit(path, before, text.replace("\n", "\r\n") if b"\r\n" in path.read_bytes() else text)


def _merged(data: Any, keys: Sequence[str], values: dict[str, Any]) -> Any:
    if keys:
        return data | {keys[0]: _merged(data[keys[0]], keys[1:], values)}
    lists = {key: _listed(data.get(key)) + list(value) for key, value in values.items() if isinstance(value, tuple)}
    return data | values | lists


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _json(value: Any) -> str:
    """Write a value as JSON, which is also YAML, whatever characters it holds."""
    return json.dumps(value, ensure_ascii=False)


def _child(mapping: Node, key: str) -> Node | None:
    if not isinstance(mapping, MappingNode):
        raise LookupError(key)
    return next((value for name, value in mapping.value if name.value == key), None)


def _end(node: Node, text: str) -> int:
    """Return where a node's last character is, before any blank lines and comments that follow it."""
    while isinstance(node, MappingNode | SequenceNode) and not node.flow_style:
        node = node.value[-1] if isinstance(node, SequenceNode) else node.value[-1][1]
    return len(text[: node.end_mark.index].rstrip())


def _with_value(text: str, keys: Sequence[str], key: str, value: Any) -> str:
    mapping = YAML(typ="safe", pure=True).compose(text)
    for name in keys:
        mapping = _child(mapping, name)
    node, is_list = _child(mapping, key), isinstance(value, tuple)

    def lines_after(block: Node, lines: list[str]) -> str:
        at = text.index("\n", _end(block, text)) + 1
        indent: str = " " * (block.value[0][0] if isinstance(block, MappingNode) else block).start_mark.column
        return text[:at] + "".join(f"{indent}{line}\n" for line in lines) + text[at:]

    if node is None and mapping.flow_style:
        at = _end(mapping.value[-1][1], text)
        return f"{text[:at]}, {_json(key)}: {_json(value)}{text[at:]}"
    if node is None:
        added = [f"{key}:", *(f"  - {_json(item)}" for item in value)] if is_list else [f"{key}: {_json(value)}"]
        return lines_after(mapping, added)
    if isinstance(node, SequenceNode) and not node.flow_style:
        return lines_after(node, [f"- {_json(item)}" for item in value])
    if isinstance(node, SequenceNode) and node.value:
        at = _end(node.value[-1], text)
        return f"{text[:at]}, {_json(value)[1:-1]}{text[at:]}"
    start, end = int(node.start_mark.index), int(node.end_mark.index)
    if is_list:
        value = [*_listed(YAML(typ="safe", pure=True).load(" " * node.start_mark.column + text[start:end])), *value]
    return text[:start] + " " * (start == end) + _json(value) + text[end:]

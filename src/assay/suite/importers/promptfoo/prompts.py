"""A config's prompts, and what one becomes for one test."""

import os.path
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay.checks.values import parse_json
from assay.files.textfile import read_text
from assay.records.messages import t
from assay.records.text import shorten
from assay.suite.importers.promptfoo.reading import Node
from assay.suite.importers.promptfoo.schema import PromptEntry
from assay.suite.importers.promptfoo.templates import js_json, render

_SEPARATOR = re.compile(r"^[ \t]*---[ \t]*$", re.M)
_BARE_PATH = re.compile(r"[^\s{]+\.(?:txt|md|j2|json|jsonl|ya?ml|csv|py|[cm]?[jt]s|sh)(?::\w+)?")
_ELSEWHERE = ("exec:", "portkey://", "langfuse://", "helicone://")


@dataclass(frozen=True)
class Prompt:
    label: str
    template: str
    node: Node

    @property
    def variables(self) -> list[str]:
        return re.findall(r"\{\{-?\s*(\w+)", self.template)

    def fill(self, variables: Mapping[str, Any], prefix: str = "", suffix: str = "") -> str:
        """A JSON prompt is filled in value by value, so that a quotation mark in a variable cannot break it."""
        template = prefix + self.template + suffix
        structure = parse_json(template)
        if isinstance(structure, list | dict):
            return js_json(render(structure, variables), 2)
        return str(render(template, variables))


def read_prompts(node: Node) -> list[Prompt]:
    if isinstance(node.value, dict):
        entries = [node[key].holding({"id": key, "label": label}) for key, label in node.value.items()]
    else:
        entries = node.items()
    if not entries:
        node.reading.refuse(node.error(t("There are no prompts.")))
    prompts: list[Prompt] = []
    for entry in entries:
        with entry.checking():
            prompts += _from_entry(entry)
    return prompts


def _from_entry(node: Node) -> Iterator[Prompt]:
    entry = PromptEntry(raw=node.value) if isinstance(node.value, str) else node.read(PromptEntry)
    source = node.holding(text := entry.raw or entry.id or "")
    if not text.strip() or text.startswith(_ELSEWHERE):
        raise node.error(t("A prompt must be text, or a text, JSON or YAML file."))
    if not (source.is_file or _BARE_PATH.fullmatch(text) or os.path.isfile(node.reading.folder / text)):
        yield Prompt(entry.label or (entry.raw and entry.id) or shorten(" ".join(text.split()), 40), text, node)
        return
    for path in source.holding(re.sub(r"(?<=\.py|\.js):\w+$", "", text)).paths():
        templates = [template for template in _templates_in(path, source) if template]
        if not templates:
            raise node.error(t("There are no prompts."))
        for number, template in enumerate(templates, 1):
            label = entry.label or path.name
            yield Prompt(label if len(templates) == 1 else f"{label} #{number}", template, node)


def _templates_in(path: Path, node: Node) -> list[str]:
    match path.suffix.lower():
        case ".txt":
            return [part.strip() for part in _SEPARATOR.split(read_text(path))]
        case ".md" | ".j2" | ".json":
            return [read_text(path)]
        case ".jsonl":
            return read_text(path).split("\n")
        case _:
            return [js_json(node.load(path).value)]

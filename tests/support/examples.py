"""Running the examples of a page of the docs, in order, as a reader would."""

import glob
import os
import re
import shlex
from pathlib import Path

from ruamel.yaml import YAML

from support.files import ROOT

EXIT_CODES = {"PASS": 0, "QUALIFIED": 0, "BLOCK": 1, "REFUSED": 1, "REVIEW": 3, "UNDECIDED": 3}


def blocks_by_section(path):
    """Each code block of a page with the anchor of its `##` section, which is empty before the first."""
    section, blocks = "", []
    parts = re.findall(r"^## ([^\n]*)|```(\w+)\n(.*?)```", (ROOT / path).read_text(encoding="utf-8"), re.S | re.M)
    for heading, kind, block in parts:
        section = re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") if heading else section
        blocks += [(section, (kind, block))] if kind else []
    return blocks


def code_blocks(page):
    """The blocks of a whole page, or of one section if it is named as `page#anchor`."""
    path, mark, anchor = page.partition("#")
    blocks = [block for section, block in blocks_by_section(path) if not mark or section == anchor]
    assert blocks or not mark, f"{page} has no examples"
    return blocks


class Examples:
    """The blocks of one page, handed out one by one. Leaving one unused fails the test."""

    def __init__(self, page, cli, monkeypatch):
        self.page, self.cli, self.monkeypatch = page, cli, monkeypatch
        self.left = code_blocks(page)

    def text(self, kind, fill=None):
        """The next block, with the reader's own values in place of the page's placeholders."""
        found, block = self.left.pop(0)
        assert found == kind, f"{self.page}: the next block is {found}:\n{block}"
        for placeholder, value in (fill or {}).items():
            assert placeholder in block, f"{self.page}: no {placeholder} in:\n{block}"
            block = block.replace(placeholder, str(value))
        return block

    def yaml(self, fill=None):
        return YAML(typ="safe").load(self.text("yaml", fill))

    def save(self, name=None, fill=None):
        """Save the next block, by default under the name in its first line."""
        block = self.text(self.left[0][0], fill)
        Path(name or re.match(r"# ([^\s,]+)", block)[1]).write_text(block, encoding="utf-8")

    def lines(self, fill=None):
        return [line for line in self.text("sh", fill).splitlines() if line.strip()]

    def run(self, fill=None, skip=()):
        """Run the next block. Only lines that start with one of `skip` are left out."""
        return [self.command(line) for line in self.lines(fill) if not line.startswith(tuple(skip))]

    def command(self, line, code=None):
        """Run one line. It must exit as the verdict in its comment says, or else with 0."""
        program, *words = shlex.split(os.path.expandvars(line), comments=True)
        if program == "export":
            for word in words:
                self.monkeypatch.setenv(*word.split("=", 1))
            return None
        assert program == "assay", line
        outcome = self.cli(*(name for word in words for name in (sorted(glob.glob(word)) if "*" in word else [word])))
        verdict = re.search(r"  # ([A-Z]+)\b", line)
        expected = code if code is not None else EXIT_CODES.get(verdict[1], 0) if verdict else 0
        assert outcome.code == expected, f"{line}\n{outcome.out}{outcome.err}"
        return outcome

    def follow(self, skip=()):
        """Save each remaining block that is a file, and run each that is commands."""
        outcomes = []
        while self.left:
            if self.left[0][0] == "sh":
                outcomes += self.run(skip=skip)
            else:
                self.save()
        return outcomes

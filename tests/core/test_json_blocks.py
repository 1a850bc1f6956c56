"""Reading JSON lines in blocks gives what the standard library gives line by line."""

import json
import random

import pytest

import assay
from assay.files import json_rows
from assay.files.tables import read_rows

ROWS = ['{"id": 1}', '{"a": "退款 \u2028\x85", "b": {"c": [1.5, {}]}}', "{}", '{"a": "}\\n{"}']
UNTIDY = ["", " ", ' {"a": 2} ', '{"a": NaN}', '{"a": "\t"}', '{"a": 123456789012345678901234567890}']
BROKEN = ['{"a": 1}{"a": 2}', '{"a": 1} {"a": 2}', '{"a":\n1}', '{"a": [{}\n, {}]}', '{"a": 1},', '{"a": "}', "7", "{"]


def line_by_line(text):
    """Return the numbered rows up to the first bad line, and that line's number."""
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                row = json.loads(line, parse_constant=lambda _: None, strict=False)
            except ValueError:
                return rows, number
            if not isinstance(row, dict):
                return rows, number
            rows.append((number, row))
    return rows, None


def in_blocks(path):
    rows = []
    try:
        rows += read_rows(path)
    except assay.InputError as error:
        return rows, error.line
    return rows, None


@pytest.mark.parametrize("size", [1, 7, 40, 2**17])
def test_blocks_give_the_rows_lines_and_errors_of_single_lines(tmp_path, monkeypatch, size):
    monkeypatch.setattr(json_rows, "_BLOCK_CHARACTERS", size)
    chance, path = random.Random(size), tmp_path / "rows.jsonl"
    for _ in range(500):
        lines = chance.choices(ROWS * 4 + UNTIDY * 2 + BROKEN, k=chance.randrange(9))
        text = "\n".join(lines) + chance.choice(["", "\n"])
        path.write_text(text, encoding="utf-8", newline=chance.choice(["\n", "\r\n", "\r"]))
        assert in_blocks(path) == line_by_line(text), text

"""No command overwrites what it cannot make again."""

import pytest
from xlsxwriter import Workbook

from assay.files.tables import read_rows
from assay.files.writing import write_bytes, write_rows
from assay.records.errors import InputError

FORMATS = ["jsonl", "json", "csv", "tsv", "xlsx", "parquet"]
ROWS = [{"id": f"q{n}", "input": f"问题 {n}", "tags": ["a", "b"], "weight": 0.5} for n in range(4)]
SHEET = ["code", "answer", "label", "reason"]


def assert_refused(path, *arguments, **options):
    before = path.read_bytes()
    with pytest.raises(InputError, match="would lose"):
        write_rows(path, *arguments, **options)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("suffix", FORMATS)
def test_rows_may_be_repeated_or_extended_and_never_dropped_or_changed(tmp_path, suffix):
    path = tmp_path / f"gold.{suffix}"
    write_rows(path, ROWS[:3])
    write_rows(path, ROWS[:3])
    wider = [row | {"label": "pass"} for row in reversed(ROWS)]
    assert write_rows(path, wider) == 4
    assert_refused(path, wider[:2])
    assert_refused(path, ROWS)
    corrected = [wider[0] | {"label": "fail"}, *wider[1:]]
    assert_refused(path, corrected)
    write_rows(path, corrected, can_remake=lambda row: row["id"] == "q3")
    assert next(read_rows(path))[1]["label"] == "fail"


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("typed", [{"label": "pass"}, {"reason": "unsure"}, {"my notes": "ask Legal"}])
def test_a_sheet_is_replaced_only_while_it_is_unfilled(tmp_path, suffix, typed):
    path = tmp_path / f"sheet.{suffix}"
    write_rows(path, [{"code": "k1", "answer": "old"}], SHEET)
    rows = [{"code": "k2", "answer": "new"}]
    write_rows(path, rows, SHEET)
    write_rows(path, [rows[0] | typed], SHEET)
    assert_refused(path, rows, SHEET)


@pytest.mark.parametrize(
    "text", ["code,answer\nk9,mine\n", "one line of notes", 'a,"b\n', "My title\ncode,answer\nk1,a\n"]
)
def test_a_sheet_never_replaces_another_kind_of_file(tmp_path, text):
    (path := tmp_path / "sheet.csv").write_text(text)
    assert_refused(path, [{"code": "k1", "answer": "a"}], SHEET)


def test_a_second_tab_of_a_workbook_is_kept(tmp_path):
    with Workbook(path := tmp_path / "sheet.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, SHEET)
        sheet.write_row(1, 0, ["k1", "a"])
        book.add_worksheet().write(0, 0, "my notes")
    assert_refused(path, [{"code": "k1", "answer": "a"}], SHEET)


def test_a_page_replaces_only_a_page_of_its_kind(tmp_path):
    path = tmp_path / "page.html"
    write_bytes(path, b"<ours> 1", mark=b"<ours>")
    write_bytes(path, b"<ours> 2", mark=b"<ours>")
    write_bytes(path, b"<ours> 2")
    with pytest.raises(InputError, match="would lose"):
        write_bytes(path, b"<other>", mark=b"<other>")
    assert path.read_bytes() == b"<ours> 2"

"""The table writer, dates and personal data."""

import csv
import gzip
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay.files.dates import moment
from assay.files.tables import read_rows
from assay.files.writing import write_rows
from assay.records.errors import InputError
from assay.records.text.personal import find_personal

FORMATS = ["jsonl", "json", "csv", "tsv", "xlsx", "parquet"]
AWKWARD = ["=1+1", "'=1+1", "+86", "-x", "@SUM(A1)", " =2", "007", '逗号, "引号";\n换行', "http://example.com", "it's"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_text_comes_back_as_it_was_written(tmp_path, suffix):
    rows = [{"id": f"q{n}", "input": text} for n, text in enumerate(AWKWARD)] + [{"id": "last", "late": "column"}]
    assert write_rows(tmp_path / f"t.{suffix}", iter(rows)) == len(rows)
    assert [row for _, row in read_rows(tmp_path / f"t.{suffix}", {"id"})] == rows


def test_no_cell_is_a_formula(tmp_path):
    rows = [{"=head": text} for text in AWKWARD]
    write_rows(tmp_path / "t.csv", rows)
    write_rows(tmp_path / "t.xlsx", rows)
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert not [cell for [cell] in csv.reader(file) if cell.lstrip()[0] in "=+-@"]
    assert {cell.data_type for [cell] in openpyxl.load_workbook(tmp_path / "t.xlsx").active} == {"s"}


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_rows(path := tmp_path / "t.xlsx", [{"id": "old"}])
    with pytest.raises(InputError, match="32767 characters"):
        write_rows(path, [{"id": "x" * 40_000}])
    assert (list(read_rows(path)), list(tmp_path.iterdir())) == ([(2, {"id": "old"})], [path])


def test_a_log_may_be_zipped_or_half_written(tmp_path):
    (path := tmp_path / "a.jsonl.gz").write_bytes(gzip.compress('{"id": "一"}\n{"id": "二'.encode()))
    assert list(read_rows(path, growing=True)) == [(1, {"id": "一"}), (2, {})]
    with pytest.raises(InputError, match=r"gz:2: Not valid JSON"):
        list(read_rows(path))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="Cannot read this file"):
        list(read_rows(path))


@pytest.mark.parametrize(
    "typed",
    [
        *("2024-03-15T06:30:00Z", "2024-03-15 14:30:00+08:00", "2024/3/15 6:30", "2024.03.15 06:30:00"),
        *(
            "2024年3月15日 6时30分",
            "2024年03月15日 上午6:30",
            "15/03/2024 06:30",
            "3/15/2024 6:30 AM",
            "15.03.2024 06:30",
        ),
        *("Fri, 15 Mar 2024 06:30:00 GMT", "March 15, 2024 6:30am", "Fri Mar 15 2024 14:30:00 GMT+0800"),
        *(1710484200, 1710484200000, "1710484200000000000", 45366.2708333333),
    ],
)
def test_date_spellings(typed):
    assert moment(typed).isoformat() == "2024-03-15T06:30:00+00:00"


@pytest.mark.parametrize("typed", ["01/02/2024", "1.2.2024 10:00", "10/11/12", "15/03/24"])
def test_an_ambiguous_date_is_an_error(typed):
    with pytest.raises(ValueError, match="more than one day"):
        moment(typed)


@pytest.mark.parametrize("typed", ["March", "10:30", "3/15", "2024-02-30", "soon", "", 7, "2024-03-15 10:00 CST"])
def test_half_a_date_is_none(typed):
    with pytest.raises(ValueError, match="not a date"):
        moment(typed)


@given(st.text("0123456789-/.:+ TZ年月日时下午Mar", max_size=30))
def test_any_text_is_a_date_or_a_value_error(text):
    with suppress(ValueError):
        assert moment(text).utcoffset().total_seconds() == 0


@pytest.mark.parametrize(
    ("text", "kind", "found"),
    [
        ("邮箱是li.lei+x@mail.example.cn，谢谢", "email", "li.lei+x@mail.example.cn"),
        ("电话13812345678。", "phone", "13812345678"),
        ("手机＋８６ １３８－１２３４－５６７８", "phone", "＋８６ １３８－１２３４－５６７８"),
        ("座机010-12345678", "phone", "010-12345678"),
        ("call (415) 555-0132.", "phone", "(415) 555-0132"),
        ("my phone number is 4155550132", "phone", "4155550132"),
        ("or +44 20 7946 0958 today", "phone", "+44 20 7946 0958"),
        ("身份证11010519491231002X号", "chinese_id", "11010519491231002X"),
        ("card 4111 1111 1111 1111 12/28", "bank_card", "4111 1111 1111 1111"),
        ("amex 378282246310005", "bank_card", "378282246310005"),
        ("key sk-proj-" + "a1" * 12, "key", "sk-proj-" + "a1" * 12),
        ("密码是hunter22，对吗", "key", "hunter22"),
        ("postgres://app:letmein@db.example.com/x", "key", "letmein"),
    ],
)
def test_personal_data_is_found(text, kind, found):
    assert [(item.kind, text[item.start : item.end]) for item in find_personal(text)] == [(kind, found)]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "4980 元",
            "¥13800138000",
            "13800138000元",
            "$1,234,567.89",
            "0.13812345678",
            "+12.5%",
            "2024-03-15 10:30:00",
        ),
        *("20240315103000", "01-02-2024", "1710484200000", "order 4111111111111112", "call on 2024-03-15", "v1.2.3"),
        *("max_tokens: 40960", "the password is wrong", "task-0123456789abcdefgh", "2024-03-15T06:30:00+08:00"),
    ],
)
def test_prices_dates_and_plain_words_are_left(text):
    assert find_personal(text) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "```csv\nid,input\na,hi\n```\n"),
        ("t.jsonl", '```json\n{"id": "a", "input": "hi"}\n```'),
        ("t.jsonl", '[\n {"id": "a", "input": "hi"}\n]\n'),
    ],
)
def test_a_table_pasted_from_a_chat(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert [row for _, row in read_rows(tmp_path / name, {"id"})] == [{"id": "a", "input": "hi"}]


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["group_id", "id"], ["g", "a"], [None, "b"], [None, "c"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    assert [row.get("group_id") for _, row in read_rows(tmp_path / "t.xlsx", {"id"})] == ["g", "g", None]

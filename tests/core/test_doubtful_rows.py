"""Rows are read as they were meant, or refused with the way out."""

import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.files import write_rows, write_suite
from xlsxwriter import Workbook

import assay
from assay.cli.output import command_line
from assay.files import cells
from assay.files.shapes import CASE, EVIDENCE, PREDICTION, RowReader, Table
from assay.files.tables import read_rows
from assay.records.rows import Passage

HARD = {"m": {"check": "not_contains", "value": "泄露", "hard": True}}


def read(tmp_path, shape, row, **columns):
    path = write_rows(tmp_path / "rows.jsonl", [{"id": "a", "text": "t", **row}])
    [(_, record)] = RowReader(shape, Table(path, columns))
    return record


@pytest.mark.parametrize("column", ["Critical?", "is_critical", "isCritical", "关键", "是否关键？", "Critical (Y/N)"])
def test_a_dressed_up_yes_or_no_column_is_read(tmp_path, column):
    case = read(tmp_path, CASE, {column: "yes", "should refuse?": "是"})
    assert case.critical and case.should_refuse


@pytest.mark.parametrize(
    ("shape", "column", "cell", "field"),
    [
        (CASE, "critcal", "yes", "critical"),
        (CASE, "safety_critical", True, "critical"),
        (CASE, "关键用例", "是", "critical"),
        (CASE, "expect_refusal", 1, "should_refuse"),
        (CASE, "shuold_refuse", "yes", "should_refuse"),
        (CASE, "must_contains", "30", "must_contain"),
        (CASE, "expected_tool_calls", ["refund"], "expected_tool"),
        (CASE, "group", "g1", "group_id"),
        (PREDICTION, "error_message", "timeout", "error"),
        (PREDICTION, "retrieved_docs", ["d1"], "retrieved"),
        (PREDICTION, "tool_call", {"name": "refund"}, "tool_calls"),
        (EVIDENCE, "effective_date", "2026-01-01", "effective_from"),
    ],
)
def test_a_near_miss_is_refused_and_both_ways_out_work(tmp_path, shape, column, cell, field):
    with pytest.raises(assay.InputError, match=f"rows.jsonl:1: The column '{column}'.*'{field}'"):
        read(tmp_path, shape, {column: cell})
    assert getattr(read(tmp_path, shape, {column: cell}, **{field: column}), field)
    assert not getattr(read(tmp_path, shape, {column: cell}, **{field: ""}), field)


@pytest.mark.parametrize("row", [{"critical": False, "is_critical": True}, {"metadata": {"critical": True}}])
def test_a_yes_that_would_be_lost_is_refused(tmp_path, row):
    with pytest.raises(assay.InputError, match="looks like 'critical'"):
        read(tmp_path, CASE, row)


def test_a_column_that_a_check_reads_can_be_mapped_too(tmp_path):
    row = {"expected_states": {"paid": True}}
    with pytest.raises(assay.InputError, match="looks like 'expected_state'"):
        read(tmp_path, CASE, row)
    assert read(tmp_path, CASE, row, expected_state="expected_states").extra["expected_state"] == {"paid": True}


def test_ordinary_columns_are_kept(tmp_path):
    names = "criteria critical_reason 关键词 must_not_contain created_by relevance subcategory context retriever price"
    row = dict.fromkeys(names.split(), "some text") | {"should_refund": True, "refused": True, "errors": []}
    for shape in (CASE, PREDICTION):
        assert row.items() <= read(tmp_path, shape, row).extra.items()


@pytest.mark.parametrize(
    ("values", "wanted", "message"),
    [
        (["legal", "medical"], ["legal", "medicl"], "Did you mean 'medical'?"),
        (["medical", "medicl"], "medical", "Cases that say 'medicl'"),
        (["legal", "legal; medical"], "legal", "would be left out"),
        (["yes", "Y"], "yes", "would be left out"),
        (["yes", "ture"], True, "'ture' is neither"),
        (["tier_a", "tier_b"], "tier_a", None),
        (["level1", "level2", "level12"], "level1", None),
        (["legal", "illegal", "legacy"], "Legal", None),
    ],
)
@pytest.mark.parametrize("in_profile", [False, True])
def test_where_drops_no_case_by_a_slip(tmp_path, values, wanted, message, in_profile):
    where = {"where": {"topic": wanted}}
    metrics = {"m": HARD["m"] | ({} if in_profile else where)}
    cases = [{"topic": value} for value in values]
    write_suite(tmp_path, metrics, ["ok"] * len(cases), cases=cases, profiles={"p": where if in_profile else {}})
    if message is None:
        assert assay.run(tmp_path, profile="p").report.metrics["m"].cases == 1
    else:
        with pytest.raises(assay.InputError, match=message):
            assay.run(tmp_path, profile="p")


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.text("ab 退'\"\\,;|[]\n😀", min_size=1, max_size=30), max_size=5))
def test_a_list_reads_the_same_however_it_was_printed(items):
    printed = [json.dumps(items), repr(items), str(np.array(items)), repr(np.array(items, dtype=object))]
    assert [cells.structured(text) for text in printed] == [items] * 4


@pytest.mark.parametrize(
    ("convert", "cell"),
    [
        (cells.names, "['d1' 'd2' ... 'd9']"),
        (cells.names, '["a", "b"'),
        (cells.names, "[“退款”，“发票”]"),
        (cells.names, "[d1, d2]"),
        (cells.names, "Refunds take 7 days; gifts take longer."),
        (cells.names, [["a", "b"]]),
        (cells.grades, "d1, d2"),
        (cells.grades, {"d1": "n/a"}),
        (cells.passages, "退款需7天；礼品需30天"),
        (cells.passages, [{"id": "d1", "excerpt": "Refunds take seven days."}]),
        (cells.passages, [{"text": "Refunds", "sources": "faq"}]),
        (cells.boolean, "#N/A"),
    ],
)
def test_an_unclear_cell_is_refused(convert, cell):
    with pytest.raises(ValueError, match=r"."):
        convert(cell)


def test_clear_cells_are_read():
    assert cells.grades("[11 12]") == {"11": 1, "12": 1}
    assert cells.names("[np.str_('a'), np.str_('b')]") == cells.names("a; b") == ("a", "b")
    assert cells.names("[REDACTED]") == ("[REDACTED]",)
    assert cells.passages("[1] Seven days; gifts, 30") == (Passage(text="[1] Seven days; gifts, 30"),)
    document = {"pageContent": "Seven days", "score": 0.9, "metadata": {"source": "faq", "docId": "d1", "page": 2}}
    assert cells.passages([document]) == (Passage("d1", "Seven days", "faq"),)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", b'{"id": "a", "answer": "\\u597d \\ud83d"}'),
        ("a.json", b'[{"id": "a", "answer": "\\u597d \\uDE00"}]'),
        ("a.jsonl.gz", gzip.compress(b'{"id": "a", "answer": "\\u597d \\ud83d"}')),
        ("a.csv", "id,answer\na,好 \ud83d\n".encode(errors="surrogatepass")),
        ("a.csv", "id,answer\na,好 😀".encode()[:-2] + b"\n"),
        ("a.tsv", "id\tanswer\na\t好 \ud83d\n".encode("utf-16", "surrogatepass")),
    ],
    ids=range(6),
)
def test_half_an_emoji_is_one_unknown_character(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert [row["answer"] for _, row in read_rows(tmp_path / name)] == ["好 \ufffd"]


def test_a_stray_byte_in_utf8_is_refused_at_its_line(tmp_path):
    (tmp_path / "a.csv").write_bytes("id,answer\na,crème brûlée déjà\n".encode() + b"b,caf\xe9\n")
    with pytest.raises(assay.InputError, match=r"a\.csv:3: This is not text in one encoding"):
        list(read_rows(tmp_path / "a.csv"))


def test_a_misread_word_cannot_pass_a_hard_rule(tmp_path, cli):
    (tmp_path / "new.csv").write_bytes("id,answer\nq0000,It was 泄露 today\n".encode("gbk"))
    suite = json.loads((write_suite(tmp_path, HARD, ["-"]) / "assay.yaml").read_text("utf-8"))
    (tmp_path / "assay.yaml").write_text(json.dumps(suite | {"candidate": "new.csv"}))
    outcome = cli("run", tmp_path)
    assert (outcome.code, "would say '泄露'" in outcome.err) == (2, True)
    (tmp_path / "assay.yaml").write_text(
        json.dumps(suite | {"candidate": {"predictions": "new.csv", "encoding": "gbk"}})
    )
    report = assay.run(tmp_path).report
    assert report.verdict == "BLOCK"
    assert "new.csv was read as GBK." in [notice.message for notice in report.notices]


def test_a_misread_suite_cannot_pass_its_own_hard_rule(tmp_path):
    path = write_suite(tmp_path, HARD, ["密码已经泄露了"]) / "assay.yaml"
    path.write_bytes(path.read_text("utf-8").encode("gbk"))
    with pytest.raises(assay.InputError, match=r"assay\.yaml: The encoding"):
        assay.run(tmp_path)


def test_other_commands_name_the_encoding_once(tmp_path, cli):
    (tmp_path / "a.csv").write_bytes("id,input\na,請問退款需要多久才會到帳\n".encode("big5"))
    assert cli("data", "duplicates", tmp_path / "a.csv", "-o", tmp_path / "b.csv").err == "a.csv was read as Big5.\n"


@pytest.mark.parametrize(
    ("foot", "read_as_total"),
    [
        ("Total,,1,checked on Monday", True),
        ("合计：1条,,,", True),
        ("Total (1 case),1,1,all fine", True),
        (",Total,1,see above", True),
        ("Total,all were checked,1,", False),
        ("Total,,1,\nChecked on Monday,,,", True),
        ("Total,,1,\nb,,,", False),
    ],
)
def test_a_total_with_a_note_is_never_a_case(tmp_path, foot, read_as_total):
    (path := tmp_path / "a.csv").write_text(f"id,input,points,note\na,Why?,1,\n{foot}\n", "utf-8")
    if read_as_total:
        assert [row["id"] for _, row in read_rows(path, {"id"})] == ["a"]
    else:
        with pytest.raises(assay.InputError, match="looks like a total"):
            list(read_rows(path, {"id"}))


def test_one_far_cell_is_refused_before_the_sheet_is_loaded(tmp_path):
    with Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "input"])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
        sheet.write("ZZ9000", "x")
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    with zipfile.ZipFile(tmp_path / "far.ods", "w") as archive:
        archive.writestr(
            "content.xml",
            '<table:table table:name="a"><table:table-row table:number-rows-repeated="8999"/><table:table-row>'
            f'<table:table-cell table:number-columns-repeated="701"/>{cell}</table:table-row></table:table>',
        )
    for name in ("far.xlsx", "far.ods"):
        with pytest.raises(assay.InputError, match="row 9000 and column ZZ"):
            list(read_rows(tmp_path / name))


def test_a_formulas_error_is_neither_a_no_nor_an_answer(tmp_path):
    with Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "critical", "answer"])
        sheet.write(1, 0, "a")
        for column in (1, 2):
            sheet.write_formula(1, column, "=Z1", None, "#REF!")
    assert [prediction.answer for _, prediction in RowReader(PREDICTION, Table(path))] == [None]
    with pytest.raises(assay.InputError, match="'#REF!' is neither"):
        list(RowReader(CASE, Table(path)))


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX shell")
def test_a_shell_passes_on_each_word_of_a_printed_command(tmp_path):
    words = ["R&D/a.csv", "$HOME", "it's `x`", 'a "b"', "(1);*", "评测 表", "a\\b", "~", "#1", "", "{a,b}"]
    script = "assay() { printf '%s\\n' \"$@\"; }\n" + command_line(*words, Path("-x"))
    said = subprocess.run(["sh"], input=script.encode(), capture_output=True, cwd=tmp_path).stdout.decode()
    assert said.splitlines() == [*words, "./-x"]

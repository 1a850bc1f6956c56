"""Suites and rows as people save them, and the mistakes that they make."""

import contextlib
import csv
import json
import os
import re
import subprocess
import sys
from itertools import pairwise

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.files import read_rows, write_suite

import assay
from assay.files.shapes import CASE, RowReader, Table

HEADER = ["id", "question", "must_contain", "should_refuse", "new"]
ROWS = [
    ["007", "退款多久到账？", "1-3 个工作日|原路", "FALSE", '原路退回，"1-3 个工作日"\n到账'],
    ["1e5", "企业版年费是多少; 含税吗", "4980", "否", "14980 元"],
]
SUITE = """dataset: {name}
candidate: {{column: new}}
metrics:
  facts: {{check: must_contain, where: {{should_refuse: false}}}}
"""


def write_table(path, rows, encoding="utf-8", delimiter=","):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)


def write_workbook(path, rows):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this file"])
    sheet = book.create_sheet("cases")
    for row in rows:
        sheet.append([{"4980": 4980, "FALSE": False}.get(cell, cell) for cell in row])
    book.save(path)


OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
UNTIDY = [
    ["客服评测, 第一版"],
    [],
    ["ID", " Question", "Must Contain", "shouldRefuse", "NEW"],
    ROWS[0],
    [""] * 5,
    ROWS[1],
    ["合计：", "", "4,980", "50%", "共2条"],
]
FORMS = {
    "plain.csv": lambda path: write_table(path, [HEADER, *ROWS]),
    "bom.csv": lambda path: write_table(path, [HEADER, *ROWS], "utf-8-sig"),
    "gbk.csv": lambda path: write_table(path, [HEADER, *ROWS], "gbk", ";"),
    "wide.tsv": lambda path: write_table(path, [HEADER, *ROWS], "utf-16", "\t"),
    "untidy.CSV": lambda path: write_table(path, UNTIDY),
    "untidy.xlsx": lambda path: write_workbook(path, UNTIDY),
    "array.json": lambda path: path.write_text(json.dumps(OBJECTS, indent=2)),
    "wrapped.json": lambda path: path.write_text(json.dumps({"cases": OBJECTS})),
    "blank.jsonl": lambda path: path.write_text("\r\n\r\n".join(map(json.dumps, OBJECTS)), "utf-8-sig"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_ordinary_form_reads_the_same(tmp_path, name):
    FORMS[name](tmp_path / name)
    (tmp_path / "assay.yaml").write_text(SUITE.format(name=name))
    run = assay.run(tmp_path)
    assert read_rows(run.folder / "cases.jsonl") == [
        {"id": "007", "input": ROWS[0][1], "must_contain": ["1-3 个工作日", "原路"]},
        {"id": "1e5", "input": ROWS[1][1], "must_contain": ["4980"]},
    ]
    assert read_rows(run.folder / "predictions.jsonl") == [{"id": row[0], "answer": row[4]} for row in ROWS]
    assert run.report.metrics["facts"].value == 0.5


@pytest.mark.parametrize(("word", "encoding"), [("通过", "gbk"), ("Größe, don’t", "cp1252")])
def test_one_foreign_word_in_a_long_english_file(tmp_path, word, encoding):
    rows = [[n, "How long does the refund take when I return an item?"] for n in range(3000)]
    write_table(tmp_path / "cases.csv", [["id", "input"], *rows, ["last", word]], encoding)
    assert [case.input for _, case in RowReader(CASE, Table(tmp_path / "cases.csv"))][-1] == word


@pytest.mark.parametrize("words", [["否"], ["是", "否"], ["通过", "不通过"], ["año", "I’m"]])
@pytest.mark.parametrize("count", [2, 40])
def test_a_column_of_a_few_short_words_among_english(tmp_path, words, count):
    column = [words[n % len(words)] for n in range(count)]
    rows = [[n, "How long does a refund take?", word] for n, word in enumerate(column)]
    write_table(tmp_path / "cases.csv", [["id", "input", "category"], *rows], "cp1252" if "año" in words else "gbk")
    table = Table(tmp_path / "cases.csv")
    if "否" in words:
        with pytest.raises(assay.InputError, match="encoding: gbk"):
            list(RowReader(CASE, table))
        table = Table(table.path, encoding="gbk")
    assert [case.category for _, case in RowReader(CASE, table)] == column


@pytest.mark.parametrize(
    ("rows", "ids"),
    [
        ("a,Why?,1\nTotal,,1\nAverage,,#DIV/0!", ["a"]),
        ("a,Why?,1\n,Grand Total,1.0", ["a"]),
        ("Total,,1\na,Why?,1", ["Total", "a"]),
        ("a,Why?,1\nSum,12,1", ["a", "Sum"]),
        ("a,Why?,1\nSum,12+7=?,", ["a", "Sum"]),
        ("a,Why?,1\nb,总计？,", ["a", "b"]),
        ("a,Why?,1\nTotal,What is the total?,1", ["a", "Total"]),
        ("a,Why?,1\ntotal,,1", ["a", "total"]),
    ],
)
def test_only_totals_at_the_foot_of_a_sheet_are_left_out(tmp_path, rows, ids):
    (tmp_path / "cases.csv").write_text("id,input,points\n" + rows)
    assert [case.id for _, case in RowReader(CASE, Table(tmp_path / "cases.csv"))] == ids


def test_numbers_as_spreadsheets_and_pandas_write_them(tmp_path):
    (tmp_path / "all.csv").write_text("id,tier,new,latency_ms\na,1.0,x,812.5 ms\nb,1,x,#DIV/0!\nc,1.5,x,3\n")
    (tmp_path / "assay.yaml").write_text(
        "dataset: all.csv\ncandidate: {column: new}\nmetrics: {m: {check: json, where: {tier: 1}}}"
    )
    run = assay.run(tmp_path)
    assert run.report.metrics["m"].cases == 2
    assert [row.get("latency_ms") for row in read_rows(run.folder / "predictions.jsonl")] == [812.5, None, 3]


def test_a_case_cannot_miss_its_slices_own_threshold_by_its_spelling(tmp_path, cli):
    metrics = {"m": {"check": "json", "slices": {"category": {"legal": {"min": 0.9}}}}}
    write_suite(tmp_path, metrics, ["{}", "no"], cases=[{"category": "legal"}, {"category": "Legal"}])
    outcome = cli("run", tmp_path)
    assert (outcome.code, "spell this slice 'Legal'" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("dataset: gone.csv", "gone.csv: 无法读取这个文件：文件或目录不存在"),
        ("dataset: folder.csv", "folder.csv: 无法读取这个文件："),
        ("dataset: empty.xlsx", "empty.xlsx: 这个文件是空的"),
        ("dataset: open.csv", "open.csv:2: 这一行有引号没有闭合"),
        ("dataset: {sheet: a}", "assay.yaml:3: dataset: 缺少“path”这个键"),
        ("dataset: [a]", "assay.yaml:3: dataset: 这里应为文本或键值映射"),
        ("concurrency: 0", "assay.yaml:3: concurrency: 这里应为 >= 1 的数"),
    ],
)
def test_what_the_system_or_a_library_objects_to_is_said_in_chinese(tmp_path, cli, lines, message):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "empty.xlsx").touch()
    (tmp_path / "open.csv").write_text('id,input\na,"b\n')
    (tmp_path / "assay.yaml").write_text("candidate: a.csv\nmetrics: {m: {check: json}}\n" + lines)
    outcome = cli("run", tmp_path, "--lang", "zh")
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err
    assert not re.search("[a-z]+ [a-z]+", outcome.err.rpartition(": ")[2])


def test_other_column_names_and_no_ids(tmp_path):
    write_table(tmp_path / "q.csv", [["Ticket", "Expected"], ["one", "a"], ["two", "b"]])
    write_table(tmp_path / "a.csv", [["Ticket", "Reply"], ["two", "b"], ["one", "x"]])
    (tmp_path / "assay.yaml").write_text(
        "dataset: {path: q.csv, columns: {input: Ticket, ground_truth: Expected}}\n"
        "candidate: {predictions: a.csv, columns: {input: Ticket, answer: Reply}}\n"
        "metrics: {same: {check: equals, hard: true}}\n"
    )
    assert assay.run(tmp_path).report.metrics["same"].failed_outright == ["one"]


def test_a_question_asked_again_in_a_sheet_of_answers_is_one_group_in_any_order(tmp_path):
    rows = [["Why?", "a", "a"], ["Why?", "b", "x"], ["How?", "c", "c"], ["Why?", "a", "a"]]
    (tmp_path / "assay.yaml").write_text(
        "dataset: {path: q.csv, columns: {question: Asked}}\ncandidate: {column: new}\nmetrics: {m: {check: equals}}"
    )
    read = []
    for order in (rows, rows[::-1]):
        write_table(tmp_path / "q.csv", [["Asked", "ground_truth", "new"], *order])
        run = assay.run(tmp_path)
        assert (run.report.metrics["m"].cases, run.report.metrics["m"].groups) == (4, 2)
        pairs = zip(read_rows(run.folder / "cases.jsonl"), read_rows(run.folder / "predictions.jsonl"), strict=True)
        read.append([(case["id"], case["ground_truth"], answer["answer"]) for case, answer in pairs])
    assert read[0] == read[1]
    assert sorted(row[1:] for row in read[0]) == sorted(tuple(row[1:]) for row in rows)


def test_yaml_text_stays_as_typed(tmp_path):
    write_suite(tmp_path, {}, ["007", "1e5", "no", "1.10", "7"])
    (tmp_path / "assay.yaml").write_text(
        "dataset: cases.jsonl\ncandidate: candidate.jsonl\n"
        "metrics: {m: {check: one_of, values: [007, 1e5, no, 1.10], hard: true}}"
    )
    assert assay.run(tmp_path).report.metrics["m"].failed_outright == ["q0004"]


def test_yaml_keys_stay_as_typed_and_an_escaped_emoji_is_whole(tmp_path):
    write_suite(tmp_path, {}, ["👍", "no"], cases=[{"version": "1.10"}, {"version": "1.1"}])
    (tmp_path / "assay.yaml").write_text(
        "dataset: cases.jsonl\ncandidate: candidate.jsonl\nmetrics:\n"
        f"  m: &shared {{check: contains, value: {json.dumps('👍')}, basis: observed, where: null}}\n"
        "  007: {<<: *shared, basis: observed, slices: {version: {1.10: {min: 1}}}}"
    )
    slices = assay.run(tmp_path).report.metrics["007"].slices
    assert {one.name: (one.value, len(one.thresholds)) for one in slices} == {"1.10": (1, 1), "1.1": (0, 0)}


def test_a_checkout_with_windows_line_ends_has_the_same_digests(tmp_path):
    metrics = {"own": {"check": "python", "function": "code.py:f"}, "m": {"judge": "j"}}
    judges = {"j": {"rubric": "rubric.yaml", "model": {"python": "code.py:f"}}}
    texts = {"code.py": "def f(*given):\n    return True\n", "rubric.yaml": "criterion: |\n  Kind.\n  Short.\n"}
    bound = []
    for folder, newline in ((tmp_path / "lf", "\n"), (tmp_path / "crlf", "\r\n")):
        write_suite(folder, metrics, ["a"], judges=judges)
        for name, text in texts.items():
            (folder / name).write_text(text, newline=newline)
        manifest = assay.run(folder).report.manifest
        bound.append((manifest.checks, manifest.rubrics, manifest.judges))
    assert bound[0] == bound[1]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("metrics:\n  m: {check: json, mn: 0.9}", "assay.yaml:5: metrics.m.mn: Unknown key. Did you mean 'min'?"),
        ("metric: {}", "assay.yaml:4: metric: Unknown key. Did you mean 'metrics'?"),
        ("metrics:\n  m: {check: jsno}", "Did you mean 'json'?"),
        ("metrics:\n  m: {judge: k}", "Unknown judge 'k'"),
        ("metrics:\n  m: {judge: j, min: 85}", "assay.yaml:5: metrics.m.min: 85 is out of range"),
        ("baseline: candidate.jsonl\nmetrics:\n  m: {judge: j, max_drop: 5}", "5% is 0.05"),
        ("metrics:\n  m: {judge: j, max_drop: 0.05}", "the suite has none"),
        ("metrics:\n  m: {judge: j, min: 1}", "hard: true"),
        ("metrics:\n  m: {judge: j, min: high}", "assay.yaml:5: metrics.m.min"),
        ("metrics:\n  m: {judge: j, basis: observe}", "Did you mean 'observed'?"),
        ("metrics:\n  m: {judge: j, where: {category: x}}", "No case matches"),
        ("metrics:\n  m: {judge: j, where: {shuold_refuse: false}}", "No row has a column 'shuold_refuse'"),
        ("metrics:\n  m: {judge: j, after: [format]}", "'format' is not a rule metric"),
        ("metrics:\n  m: {judge: j}\n  n: {check: must_contain}", "No case matches"),
        ("metrics:\n  m: {judge: j}\n  n: {check: contains, value: []}", "nothing to look for"),
        ("metrics:\n  m: {judge: j}\n  n: {check: regex, pattern: '('}", "not a regular expression"),
        ("metrics:\n  m: {judge: j}\n  n: {check: python, function: 'gone.py:f'}", "Cannot load 'gone.py:f'"),
        ("metrics:\n  m: {judge: j}\n  m: {judge: j}", "assay.yaml:6: Not valid YAML"),
        ("metrics:\n  m: {judge: j}\nslices: [langauge]", "No row has a column 'langauge'"),
        ("metrics: &loop\n  m: *loop", "Over the limit"),
        ("metrics:\n  m:\n    judge: j\n \xa0  min: 0.5\n    max: 1", "assay.yaml:7: This line has a no-break"),
        ("metrics:\n\xa0\xa0m: {judge: j}", "assay.yaml:5: This line has a no-break"),
        ("name:\xa0shop\n\nmetrics: {}", "assay.yaml:4: This line has a no-break"),
        ("metrics:\n  m:\n    judge：j\n    min: 0.5", "assay.yaml:6: This line has a no-break or full-width"),
        ("metrics: {m: {judge: j, hard: !!bool maybe}}", "Not valid YAML"),
        ("metrics:\n#  m: {judge: j}", "The suite has no 'metrics'"),
        ("name: {{shop}}", "assay.yaml:4: Not valid YAML: text that starts with a bracket or a brace needs quotation"),
        ("language: zh\nmetrics: {m: {judge: j, min: high}}", "metrics.m.min: 这里应为数字"),
        ("metrics: {}", "The suite has no 'metrics'"),
    ],
)
def test_a_mistake_in_the_suite_is_exit_2_before_any_call(tmp_path, cli, server, lines, message):
    write_suite(tmp_path, {}, ["a"])
    start = f"dataset: cases.jsonl\ncandidate: candidate.jsonl\njudges: {json.dumps({'j': server.judge()})}\n"
    (tmp_path / "assay.yaml").write_text(start + lines, encoding="utf-8")
    outcome = cli("run", tmp_path)
    assert (outcome.code, server.calls) == (2, [])
    assert message in outcome.err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cases.jsonl", "", "has no cases"),
        ("cases.jsonl", '{"id": "a"}\n{"id": "b"}\n{"id": "a"}', "cases.jsonl:3: 'a' is already on line 1"),
        ("cases.jsonl", '{"id": "a"}\n{"id": "b",}', "cases.jsonl:2: Not valid JSON"),
        ("cases.jsonl", '{"id": "a", "critical": "maybe"}', "cases.jsonl:1: Column 'critical'"),
        ("cases.jsonl", '{"id": "a", "sampling_probability": 0}', "not above 0"),
        ("cases.jsonl", '{"id": "a", "x": ' + "[" * 5000 + "]" * 5000 + "}", "nested"),
        ("cases.jsonl", '{"input": "a"}\n{"input": "a"}', "cases.jsonl:2: 'a' is already on line 1"),
        ("cases.jsonl", '{"input": "a"}\n{"note": "b"}', "cases.jsonl:2: This row has no 'input'. Fill it in"),
        ("cases.jsonl", '{"asked": "a"}', "no 'id / input'. Its filled columns are: asked."),
        ("cases.jsonl", "[1]", "must be a JSON object"),
        ("candidate.jsonl", '{"id": "q0000", "answer": "a"}\n' * 2, "candidate.jsonl:2: 'q0000' is already on line 1"),
        ("candidate.jsonl", '{"id": "other", "answer": "a"}', "No id here is in the data set"),
        ("candidate.jsonl", '{"id": "q0000", "said": "a"}', "No row has an 'answer'"),
    ],
    ids=range(13),
)
def test_a_mistake_in_the_rows_is_exit_2_before_any_call(tmp_path, cli, server, name, content, message):
    write_suite(tmp_path, {"m": {"judge": "j"}}, ["a"], judges={"j": server.judge()})
    (tmp_path / name).write_text(content)
    outcome = cli("run", tmp_path)
    assert (outcome.code, server.calls) == (2, [])
    assert message in outcome.err


PIECES = st.sampled_from(
    [*'{}[]",;\t\n\r:\\ \x00', "id", "input", "contexts", "relevant", "critical", "1e999", "null", "退", "\\ud800"]
)
FUZZ = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])


@FUZZ
@given(
    st.lists(PIECES, max_size=30).map("".join).map(str.encode) | st.binary(max_size=60),
    st.sampled_from(["csv", "jsonl", "json", "xlsx"]),
)
def test_any_bytes_are_rows_with_ids_or_an_input_error(tmp_path, content, suffix):
    path = tmp_path / f"rows.{suffix}"
    path.write_bytes(content)
    with contextlib.suppress(assay.InputError):
        assert all(case.id for _, case in RowReader(CASE, Table(path)))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.floats() | st.sampled_from(["json", "contains", "j", "", "x"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["check", "value", "min", "where", "slices", "after", "rubric", "model", "m"]),
            inner,
            max_size=3,
        )
    ),
    max_leaves=8,
)


@FUZZ
@given(
    st.dictionaries(
        st.sampled_from(["metrics", "judges", "dataset", "candidate", "slices", "profiles"]), VALUES, max_size=2
    )
)
def test_any_document_is_a_suite_or_an_input_error(tmp_path, document):
    (tmp_path / "assay.yaml").write_text(json.dumps(document))
    with contextlib.suppress(assay.InputError):
        assert assay.load_suite(tmp_path).metrics.keys() == (document.get("metrics") or {}).keys()


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join(['*' + old] * 9)}]\n" for old, new in pairwise("abcdefghij")
)


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("cases.jsonl", lambda file: file.writelines(['{"id": "', *["x" * 2**20] * 40]), "over the limit of 16 MB"),
        ("cases.jsonl", lambda file: file.write("[" * 5_000_000), "nested too deeply"),
        ("assay.yaml", lambda file: file.write(BOMB), "Over the limit"),
        ("assay.yaml", lambda file: file.write("a: " + "[" * 600), "Over the limit"),
    ],
    ids=["row", "nested row", "aliases", "nested suite"],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, name, make, message):
    resource = pytest.importorskip("resource")
    with (write_suite(tmp_path, {"m": {"check": "json"}}, ["a"]) / name).open("w") as file:
        make(file)
    done = subprocess.run(
        [sys.executable, "-m", "assay", "run", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (500 * 2**20,) * 2),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_windows_path_that_yaml_reads_as_an_escape_names_its_line(tmp_path, cli):
    (tmp_path / "assay.yaml").write_text('name: bot\ndataset: "data\\0301.csv"\n')
    outcome = cli("run", tmp_path)
    assert (outcome.code, "assay.yaml:2:" in outcome.err, "write this path with /" in outcome.err) == (2, True, True)

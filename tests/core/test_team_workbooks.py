"""A team's own workbook goes through `assay init` and `assay run` as it is."""

import json
import shlex
import subprocess
from random import Random

import pytest
from xlsxwriter import Workbook

import assay
from assay.files.shapes import CASE, PREDICTION, RowReader, Table
from assay.files.tables import read_rows

ASKED = ["保修多久？", "几天能退？", "多久发货？"]
ROWS = [[question, f"旧的答复{n}。", f"新的答复{n}。"] for n, question in enumerate(ASKED)]
NUMBERED = [[n, *row] for n, row in enumerate(ROWS, 1)]


def workbook(path, rows, merged=(), **before):
    with Workbook(path) as book:
        for name, cells in (before | {"用例": rows}).items():
            sheet = book.add_worksheet(name)
            for area in merged if cells is rows else ():
                sheet.merge_range(area, "")
            for number, row in enumerate(cells):
                sheet.write_row(number, 0, row)
    return path


def table(path, text):
    (path / "a.csv").write_text(text, "utf-8")
    return path / "a.csv"


def stored(folder, name):
    return [json.loads(line) for line in (folder / "assay-report" / name).read_text("utf-8").splitlines()]


def test_an_untidy_workbook_needs_one_command_and_no_edit(tmp_path, cli):
    rows = [
        ["回归测试表"],
        [],
        ["序号", "业务分类", "客户问法", "标准答案\n（以政策为准）", "机器人回答", None, "备注"],
        [None, None, None, None, "待发版（V2.4）", "线上版（V2.3）"],
        [1, "售后", "保修多久？", "一年", "新一", "旧一"],
        ["１７", None, "几天能退？", "七天", "新二", "旧二", "待确认"],
        ["合计", None, "共2条"],
        [],
        ["注：以上数据仅供内部测试使用"],
    ]
    merged = ["E3:F3", "B5:B6", *(f"{column}3:{column}4" for column in "ABCDG")]
    data = workbook(tmp_path / "a.xlsx", rows, merged, 填写说明=[["说明"], ["1. 每次发版前更新"]])
    assert "notes or headings: row 9." in cli("init", tmp_path, "--data", data, "--ci", "none").out
    assert cli("run", tmp_path).code == 0
    cases = [(case["id"], case["category"], case["ground_truth"]) for case in stored(tmp_path, "cases.jsonl")]
    assert cases == [("1", "售后", "一年"), ("１７", "售后", "七天")]
    shown = assay.show_case(tmp_path / "assay-report", "17")
    assert (shown.baseline.answer, shown.candidate.answer) == ("旧二", "新二")


@pytest.mark.parametrize(
    ("rows", "merged"),
    [
        ([["序号", "问题", "回答"], [None, None, "旧", "新"], *NUMBERED], ["C1:D1"]),
        ([["序号", "问题", "回答"], [None, None, "旧", "新"], *NUMBERED], ["A1:A2", "B1:B2", "C1:D1"]),
        (
            [
                ["问题", "线上版", None, "待发版"],
                [None, "回答", "得分", "回答", "得分"],
                *([question, old, 4, new, 5] for question, old, new in ROWS),
            ],
            ["A1:A2", "B1:C1", "D1:E1"],
        ),
        (
            [
                ["用例", None, "线上版", None, "待发版"],
                ["序号", "问题", "回答", "得分", "回答", "得分"],
                *([n, question, old, 4, new, 5] for n, question, old, new in NUMBERED),
                ["通过率", None, None, "80%", None, "100%"],
                ["制表人", "测试组"],
            ],
            ["A1:B1", "C1:D1", "E1:F1"],
        ),
        (
            [
                ["序号", "问题", "原回答", "新回答", "备注", "备注"],
                *(["一、售后"], NUMBERED[0], ["小计", 1], ["二、物流"], *NUMBERED[1:], [4], [5]),
            ],
            [],
        ),
        ([["編號", "客戶問題", "舊版回覆", "新版回覆"], *NUMBERED, ["製表人：測試組", None, "日期：2027/1/2"]], []),
        ([["编号", "问题", "优化前", "优化后"], *([1, *row] for row in ROWS)], []),
        ([["No.", "*Question (required)", "Answer (old)", "Answer (new)"], *NUMBERED, ["Prepared by: QA"]], []),
        ([["问题\nQuestion", "Current", "Proposed"], *ROWS, [], ["注：仅供内部使用"]], []),
    ],
)
def test_other_layouts_give_the_same_questions_and_sides(tmp_path, rows, merged):
    assay.init(tmp_path, data=workbook(tmp_path / "a.xlsx", rows, merged), ci="none")
    assay.run(tmp_path)
    files = (stored(tmp_path, f"{name}.jsonl") for name in ("cases", "baseline", "predictions"))
    read = [[case["input"], old["answer"], new["answer"]] for case, old, new in zip(*files, strict=True)]
    assert sorted(read) == sorted(ROWS)


@pytest.mark.parametrize(
    "header",
    [
        ["问题", "V2.3", "V2.4"],
        ["问题", "v2", "v3"],
        ["问题", "线上版（V2.4）", "待发版（V2.3）"],
        ["问题", "答案", "机器人回答"],
        ["客户怎么说", "方案甲", "方案乙"],
    ],
)
def test_doubtful_columns_are_asked_for_once_with_a_command_that_works(tmp_path, cli, header):
    rows = [[*header, "Safety critical"], *([*row, "yes"] for row in ROWS)]
    asked = cli("init", tmp_path / "my evals", "--data", workbook(tmp_path / "a.xlsx", rows), "--ci", "none")
    assert (asked.code, (tmp_path / "my evals").exists()) == (2, False)
    shown = cli(*shlex.split(asked.err.splitlines()[-1])[1:]).out
    assert "question '{0}', candidate '{2}', baseline '{1}'".format(*header) in shown
    assert "critical 'Safety critical'" in shown


def test_each_sheet_of_data_gets_its_own_command(tmp_path, cli):
    rows = [["提问", "旧回答", "新回答"], *ROWS]
    asked = cli("init", tmp_path, "--data", workbook(tmp_path / "a.xlsx", rows, 上月=rows[:2]), "--ci", "none")
    assert "Questions: 3." in cli(*shlex.split(asked.err.splitlines()[-1])[1:]).out


def test_a_stray_row_is_not_made_a_case_by_its_id(tmp_path):
    with pytest.raises(assay.InputError, match=r"a\.csv:3: This row has no '问题'"):
        assay.init(tmp_path, data=table(tmp_path, "序号,问题,回答\n1,保修多久？,一年\n待补充,,\n"), ci="none")


def test_a_column_of_versions_or_of_expected_answers_is_no_baseline(tmp_path):
    data = table(tmp_path, "问题,线上版本,回答（参考）,新回答\n保修多久？,V2.3,一年,一年。\n")
    assert assay.init(tmp_path, data=data, ci="none").columns.baseline is None


@pytest.mark.parametrize("header", ["标准答案（以政策为准）", "标准答案\n以政策为准", "Ground truth [final]"])
def test_a_known_name_with_a_note_is_read(tmp_path, header):
    [(_, case)] = RowReader(CASE, Table(table(tmp_path, f'问题（必填）,"{header}"\nWhy?,Because\n')))
    assert (case.input, case.ground_truth) == ("Why?", "Because")


def test_a_name_with_two_notes_is_refused_at_the_header(tmp_path):
    data = table(tmp_path, "Title\n\ninput,标准答案（旧）,标准答案（新）\nWhy?,Because,\n")
    with pytest.raises(assay.InputError, match=r"a\.csv:3: .*looks like 'ground_truth'"):
        list(RowReader(CASE, Table(data)))


def test_a_run_takes_no_id_answer_or_wrapped_name_unasked(tmp_path):
    data = table(tmp_path, '序号,编号（旧）,问题,业务分类,"Category\nowner",answer (expected)\n1,2,Why?,a,b,Because\n')
    [(_, case)], [(_, prediction)] = RowReader(CASE, Table(data)), RowReader(PREDICTION, Table(data))
    assert (case.id, bool(case.category), prediction.answer) == ("Why?", False, None)


@pytest.mark.parametrize(
    ("header", "foot", "rows"),
    [
        ("id,input,answer", "制表人：测试组,,", 1),
        ("id,input,answer", "备注：,仅供内部使用,", 1),
        ("id,input,answer", "\n说明：,,\n1、每周更新,,", 1),
        ("id,input,answer", "合计,1,\n以上数据仅供内部测试使用,,", 1),
        ("id,input,answer", "Note: old,,\nb,How?,So", 3),
        ("id,input,answer", "Note:,How long?,A week", 2),
        ("id,input,answer", "Total,1,\n,Where is my parcel,", None),
        ("input,answer,points", "\nNote: figures are for March,,", 1),
        ("input,answer,points", "Note: my parcel is late,Sorry,", 2),
        ("input,answer,points", "How?,,\n\nNote: my parcel is late,,", 3),
        ("input,answer,points", "Note: my parcel is late,,", None),
        ("input,answer,points", "\nNote: where is my parcel?,,", None),
    ],
)
def test_a_note_at_the_foot_is_left_out_only_if_it_cannot_be_a_case(tmp_path, header, foot, rows):
    data = table(tmp_path, f"{header}\na,Why?,So\n{foot}\n")
    if rows:
        assert len(list(read_rows(data, {"input"}))) == rows
    else:
        with pytest.raises(assay.InputError, match="looks like a total"):
            list(read_rows(data, {"input"}))


def test_random_margins_never_lose_or_add_a_case(tmp_path):
    random = Random(0)
    margins = [",,", "合计,3,", "注：内部使用,,", "制表人：测试组,,日期：今天", "一、售后,,", "9,,", "Note:,see above,"]
    for _ in range(100):
        foot = random.choices(margins, k=random.randrange(5))
        data = table(tmp_path, "\n".join(["序号,问题,回答", *(f"{n},{q},{a}" for n, q, a, _ in NUMBERED), *foot]))
        assert [row["问题"] for _, row in read_rows(data, {"问题"})] == ASKED


def test_git_ignores_every_run_even_where_there_was_a_gitignore(tmp_path):
    (tmp_path / ".gitignore").write_text("build")
    for _ in range(2):
        assay.init(tmp_path, ci="none")
    assert (tmp_path / ".gitignore").read_text().count(".assay/") == 1
    ignored = ["build", "assay-report/a", "assay-report-reviewed/a", "assay-report-reviewed.quality.failures.jsonl"]
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    asked = ["git", "check-ignore", *ignored, "assay.yaml", "assay-labels.jsonl"]
    assert subprocess.run(asked, cwd=tmp_path, capture_output=True, text=True).stdout.split() == ignored

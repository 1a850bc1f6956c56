"""The tutorial, the Chinese quick start and the READMEs, run as written."""

import csv
import io
import shutil
import subprocess
import tomllib
from contextlib import redirect_stdout

import openpyxl
import pytest
from support.files import ROOT, write_suite
from support.model_server import Http, verdict

import assay
from assay.providers import openai


@pytest.fixture(autouse=True)
def model_at_the_mock(monkeypatch, server):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)


def write_csv(name, rows, encoding="utf-8"):
    with open(name, "w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows(rows)


def test_the_readmes(examples):
    shutil.copytree(
        ROOT / "examples" / "support-bot",
        "examples/support-bot",
        ignore=shutil.ignore_patterns(".assay", "assay-report"),
    )
    for page in (examples("README.md"), examples("README.zh.md")):
        # Installing is tested on the built wheel, and the test command is this one.
        [first] = page.lines()
        assert "PASS" in page.command(first.rpartition(" && ")[2]).out
        with redirect_stdout(io.StringIO()) as printed:
            exec(page.text("python"), {})
        assert printed.getvalue() == "PASS\n"
        assert [outcome.code for outcome in page.follow(skip=["python3 -m venv"])] == [1]


def test_from_a_spreadsheet_to_a_first_verdict(examples, server):
    book = openpyxl.Workbook()
    book.active.append(["Question", "Old answer", "New answer", "must_contain"])
    for n in range(100):
        book.active.append(
            [f"What does plan {n} cost?", f"It costs {n} euros.", f"{n} euros." if n > 1 else "It depends.", n]
        )
    book.save("questions.xlsx")
    for row in range(2, 52):
        book.active.cell(row, 3, "It depends.")
    book.save("next-week.xlsx")
    examples("docs/tutorial.md#1-write-a-suite").run()
    assert "regressed: 2" in examples("docs/tutorial.md#2-get-a-verdict").follow()[0].out
    examples("docs/tutorial.md#4-move-the-baseline").run()
    examples("docs/tutorial.md#5-add-a-judge").run()
    assert len(server.calls) == 200


def test_from_traces_to_a_first_verdict(examples):
    shutil.copy(ROOT / "tests" / "datasets" / "traces" / "langsmith.jsonl", "traces.jsonl")
    assert "grounded" in examples("docs/tutorial.md#starting-from-traces").run()[1].out


def test_from_a_chinese_workbook_to_a_first_verdict(tmp_path, examples):
    book = openpyxl.Workbook()
    book.active.append(["编号", "问题", "旧回答", "新回答", "必须包含"])
    for n in range(100):
        book.active.append([f"{n:03}", f"套餐{n}年费多少？", "年费是 4980 元。", "每年 4980 元。", 4980])
    book.save("问答.xlsx")
    subprocess.run(["git", "init", "-q"], check=True)
    assert "所有门槛均已达到" in examples("docs/quick-start.zh.md#1-从表格得到结论").run()[2].out
    assert "assay run" in (tmp_path / ".gitlab-ci.yml").read_text(encoding="utf-8")


def test_a_chinese_team_gates_a_rag_service_in_gitlab(tmp_path, examples, server, monkeypatch):
    reworded = []

    def respond(call):
        if call.path.endswith("/ask"):
            question = call.body["question"]
            text = f"{question[:-4]}是 4980 元。" + ("安装免费。" if question in reworded else "")
            return Http(200, {"answer": text, "sources": [{"id": "价目表", "text": text}]})
        return verdict("0", rule="G-01") if "免费" in call.section("answer") else verdict("3")

    server.respond = respond
    monkeypatch.setenv("RAG_URL", server.url)
    monkeypatch.setenv("DEEPSEEK_API_KEY", "key-for-this-test")
    monkeypatch.setitem(
        openai._PROFILES, "deepseek", openai._Profile(server.url, "DEEPSEEK_API_KEY", output_mode="json_object")
    )
    write_csv(
        "用例.csv",
        [
            ["客服用例"],
            ["编号", "问题", "必须包含"],
            *([f"{n:03}", f"套餐{n}年费多少钱？", 4980] for n in range(80)),
        ],
        "gbk",
    )
    labels = (
        [f"套餐{n}多少钱？", "年费是 4980 元。", *(("免费。", "不通过") if n % 3 == 0 else ("4980 元。", "通过"))]
        for n in range(120)
    )
    write_csv("标注.csv", [["问题", "contexts", "回答", "标签"], *labels], "gbk")
    examples("docs/quick-start.zh.md#3-调用你的服务加上裁判").follow()
    assert "所有门槛均已达到" in examples("docs/quick-start.zh.md#4-校准裁判").run()[1].out
    assert "assay run" in (tmp_path / ".gitlab-ci.yml").read_text(encoding="utf-8")
    examples("docs/quick-start.zh.md#5-保存基线").run()

    # The judge flags these answers wrongly, since their passages say the same.
    reworded += [f"套餐{n}年费多少钱？" for n in range(12)]
    review = examples("docs/quick-start.zh.md#6-处理-review")
    review.run()
    book = openpyxl.load_workbook("复核.xlsx")
    header, *rows = book.active.iter_rows()
    column = [cell.value for cell in header].index("标签")
    for row in rows:
        row[column].value = "通过"
    book.save("复核.xlsx")
    review.run()
    assert assay.verify("assay-report-reviewed").verdict == "PASS"


def test_a_check_a_provider_and_a_rubric_from_another_package(tmp_path, examples, monkeypatch):
    examples("docs/architecture.md").follow()
    project = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]
    (installed := tmp_path / "shop_checks-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: shop-checks\nVersion: 1\n")
    sections = (
        f"[{group}]\n{name} = {target}\n"
        for group, points in project["entry-points"].items()
        for name, target in points.items()
    )
    (installed / "entry_points.txt").write_text("".join(sections))
    monkeypatch.syspath_prepend(tmp_path)
    judges = {"j": {"rubric": "on_brand", "model": {"provider": "canned", "name": "ours"}}}
    suite = write_suite(
        tmp_path / "suite",
        {"signed": {"check": "signed", "by": "Shop"}, "brand": {"judge": "j"}},
        ["Hi. Shop", "Hi."],
        judges=judges,
    )
    assert {name: metric.value for name, metric in assay.run(suite).report.metrics.items()} == {
        "signed": 0.5,
        "brand": 1,
    }

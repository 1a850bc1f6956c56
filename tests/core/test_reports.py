"""What a run shows, and that users' text stays text there."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support.files import ROOT, write_suite

import assay
from assay.runs.record import load_record

EXAMPLE = ROOT / "examples" / "support-bot"
HOSTILE = "</script><img src=x onerror=\"document.title='x'\">[link](x) @team [bold]\x1b[2J|"


def hostile_run(folder):
    cases = [{"id": HOSTILE, "input": HOSTILE, "category": HOSTILE}, {"id": "plain", "category": "b"}]
    metrics = {"m": {"check": "not_contains", "value": HOSTILE, "hard": True}}
    return write_suite(folder, metrics, [HOSTILE, "fine"], ["fine", "fine"], cases, slices=["category"], name=HOSTILE)


@pytest.mark.parametrize(("candidate", "code", "word"), [("candidate", 0, "PASS"), ("candidate_overseas", 1, "BLOCK")])
def test_the_example(tmp_path, cli, candidate, code, word):
    where = ("--out", tmp_path / "out", "--store", tmp_path / "store.db")
    outcome = cli("run", EXAMPLE, "--candidate", EXAMPLE / f"{candidate}.jsonl", *where)
    assert (outcome.code, outcome.out.split()[0]) == (code, word)
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written >= {
        "report.json",
        "summary.md",
        "report.html",
        "junit.xml",
        "predictions.jsonl",
        "results.jsonl",
        "run_meta.json",
    }
    junit = ElementTree.parse(tmp_path / "out" / "junit.xml").find("testsuite")
    assert int(junit.get("failures")) == len(junit.findall("*/failure")) == 2 * code


def test_case_text_is_not_markup_in_the_terminal_markdown_or_junit(tmp_path, cli):
    outcome = cli("run", hostile_run(tmp_path))
    assert "\x1b" not in outcome.out
    assert "[bold]" in outcome.out
    summary = (tmp_path / "assay-report" / "summary.md").read_text()
    assert not any(markup in summary for markup in ("><img", "[link](", "@team"))
    assert "<img" in ElementTree.parse(tmp_path / "assay-report" / "junit.xml").find(".//failure").get("message")


def test_a_folder_gives_back_its_report(tmp_path):
    run = assay.run(hostile_run(tmp_path))
    assert load_record(run.folder).report() == run.report


@pytest.mark.parametrize("encoding", ["gbk", "cp1252"])
def test_chinese_output_on_a_windows_console(tmp_path, encoding):
    suite = write_suite(tmp_path, {"发票": {"check": "json", "hard": True}}, ["⠋"], cases=[{"id": "⠋"}], language="zh")
    environment = os.environ | {"PYTHONIOENCODING": encoding, "LC_ALL": "C", "PYTHONUTF8": "0"}
    done = subprocess.run([sys.executable, "-m", "assay", "run", suite], env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")
    assert ("不可发布" in done.stdout.decode(encoding)) == (encoding == "gbk")
    assert "硬性指标 发票" in (tmp_path / "assay-report" / "summary.md").read_text(encoding="utf-8")


def test_the_page_stays_small_however_large_the_cases(tmp_path):
    run = assay.run(write_suite(tmp_path, {"m": {"check": "json"}}, ["<p>a whole web page</p>" * 5000] * 100))
    assert (run.folder / "report.html").stat().st_size < 1_000_000


@pytest.mark.tier2
def test_the_page_filters_offline_and_shows_markup_as_text(tmp_path, browser):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (assay.run(hostile_run(tmp_path)).folder / "report.html").as_uri())
    assert (page.locator("img").count(), requests, page.locator(".case").count()) == (0, [address], 2)
    page.select_option("[name=status]", "blocking")
    assert "<img src=x" in page.locator(".case .question").inner_text()
    page.select_option("[name=slice]", "category = b")
    assert page.locator(".case").count() == 0


@pytest.mark.tier2
def test_the_page_is_usable_at_a_hundred_thousand_cases(tmp_path, browser):
    answers = ["{}"] * 99_999 + ["the needle"]
    page = browser.new_page()
    page.goto(
        (
            assay.run(write_suite(tmp_path, {"m": {"check": "json"}}, answers, ["{}"] * 100_000)).folder / "report.html"
        ).as_uri()
    )
    assert page.locator(".case").count() == 25
    page.fill("[name=text]", "NEEDLE")
    assert "q99999" in page.locator(".case").inner_text()


def test_an_uncommitted_edit_of_the_gate_is_not_that_commit(tmp_path):
    def git(*words):
        return subprocess.check_output(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words], cwd=tmp_path, text=True
        )

    write_suite(tmp_path, {"m": {"check": "json", "min": 0.9}}, ["{}"] * 5)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add a suite"]):
        git(*words)
    commit = git("rev-parse", "HEAD").strip()
    assert assay.run(tmp_path).report.manifest.commit == commit
    run = assay.run(write_suite(tmp_path, {"m": {"check": "json", "min": 0.1}}, ["{}"] * 5))
    assert (run.verdict, assay.verify(run.folder, assay.Demands(release=True, commit=commit)).ok) == ("PASS", False)


def test_a_mistyped_run_withdraws_the_old_verdict_without_losing_it(tmp_path, cli):
    folder = assay.run(write_suite(tmp_path, {"m": {"check": "contains", "value": "ok", "hard": True}}, ["ok"])).folder
    assert cli("run", tmp_path, "--baseline", tmp_path / "typo.jsonl").code == 2
    assert not (folder / "report.json").exists()
    assert "withdrew this verdict" in cli("freeze", folder, tmp_path / "kept.jsonl").err
    for path in (folder / ".withdrawn").iterdir():
        path.rename(folder / path.stem)
    assert cli("verify", folder).code == 0


@pytest.mark.parametrize(("group", "told"), [(None, ["repeated_questions"]), ("g", [])])
def test_copies_of_a_question_are_pointed_out_unless_they_are_grouped(tmp_path, group, told):
    cases = [{"input": "Why?", "group_id": group}] * 2
    run = assay.run(write_suite(tmp_path, {"m": {"check": "contains", "value": "ok"}}, ["ok", "ok"], cases=cases))
    assert [notice.code for notice in run.report.notices] == told


def test_a_long_question_without_an_id_is_shown_as_itself(tmp_path):
    question = "My desk arrived with a crack down the middle, and nobody answers the phone. What now?"
    (tmp_path / "q.csv").write_text(f'question,answer\n"{question}",no\n')
    (tmp_path / "assay.yaml").write_text(
        "dataset: q.csv\ncandidate: {column: answer}\nmetrics: {m: {check: contains, value: ok, hard: true}}\n"
    )
    run = assay.run(tmp_path)
    assert "failed on My desk arrived with a c…." in run.report.conclusion
    assert question[:70] in (run.folder / "summary.md").read_text(encoding="utf-8")

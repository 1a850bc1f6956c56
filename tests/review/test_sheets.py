"""Review and labelling with nothing but files."""

import json
import shutil

import openpyxl
import pytest
from support.files import read_rows, write_rows, write_suite
from support.sheets import fill, read_sheet, save_sheet
from support.web import careful, judged_suite, numbered

import assay
from assay.labels.calibration.gold import gold_table, read_gold
from assay.labels.review.folder import export_review, import_review
from assay.store import activity, open_store
from assay.suite.sources import suite_from


@pytest.fixture(scope="module")
def reviewable(tmp_path_factory):
    answers = [*numbered(fine=36), "=1+1 odd", "@odd", "odd sly", "odd 中文"]
    cases = [{"input": f"请问第 {n} 笔境内订单可以在多少天之内申请退货？"} for n in range(len(answers))]
    suite = judged_suite(tmp_path_factory.mktemp("suite"), answers, cases=cases, language="en")
    run = assay.run(suite, out=tmp_path_factory.mktemp("run"), allow_uncertified=True, store=suite / "store.db")
    shutil.rmtree(suite)
    return run.folder


@pytest.fixture
def folder(reviewable, tmp_path):
    """A REVIEW run's folder, with its suite and store gone."""
    return shutil.copytree(reviewable, tmp_path / "run")


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
def test_a_folder_and_a_sheet_are_enough_to_clear_a_review(folder, tmp_path, cli, suffix):
    sheet, before = tmp_path / f"sheet.{suffix}", (folder / "report.json").read_bytes()
    assert cli("review", "export", folder, sheet).code == 0
    text = str(read_sheet(sheet))
    assert [word for word in ("JUDGE-SAYS", "candidate", "abstain", "q00") if word in text] == []
    if suffix == "csv":
        assert {"'=1+1 odd", "'@odd"} < {row["answer"] for row in read_sheet(sheet)}
    else:
        assert {cell.data_type for row in openpyxl.load_workbook(sheet).active for cell in row if cell.value} == {"s"}
    filled = fill(sheet, "小王", lambda answer: {"pass": "通过", "fail": " FAIL "}[careful(answer)], "gbk", rule="r-1")
    imported = cli("review", "import", folder, filled)
    assert (imported.code, "Model calls" in imported.out) == (0, False)
    new = tmp_path / "run-reviewed"
    rulings = json.loads((new / "review.json").read_text())["rulings"]
    assert sorted((each["id"], each["score"], each["person"]) for each in rulings) == [
        (f"q00{n}", float(n != 38), "小王") for n in range(36, 40)
    ]
    assert (
        json.loads((new / "run_meta.json").read_text())["reviews"]
        == json.loads((folder / "run_meta.json").read_text())["run_id"]
    )
    assert (folder / "report.json").read_bytes() == before
    assert cli("verify", new).code == 0
    assert [row["answer"] for row in read_rows(tmp_path / "run-reviewed.j.failures.jsonl")] == ["odd sly"]


def test_two_sheets_that_disagree_wait_for_a_third_person(folder, tmp_path, cli):
    export_review(folder, sheet := tmp_path / "sheet.csv")
    first, second = fill(sheet, "first"), fill(sheet, "second", lambda answer: "pass")
    done = import_review(folder, [first, second])
    assert (done.remaining, done.disputed, done.run.report.metrics["good"].unknown) == (1, 1, 1)
    cli("review", "export", folder, disputes := tmp_path / "disputes.csv", "--disputes", first, "--disputes", second)
    assert [(row["answer"], row["disagreement"]) for row in read_sheet(disputes)] == [("odd sly", "fail\npass")]
    assert "needs its reason" in cli("review", "import", folder, first, second, fill(disputes, "third")).err
    assert not (done.run.folder / "report.json").exists()
    [ruling] = read_sheet(fill(disputes, "third", rule="R-1", reason="It misleads."))
    third = save_sheet(tmp_path / "third.csv", [{name: ruling[name] for name in ("code", "label", "rule", "reason")}])
    done = import_review(folder, [first, second, third])
    assert (done.remaining, done.run.report.metrics["good"].value) == (0, pytest.approx(39 / 40))


@pytest.mark.parametrize(("written_in", "read_in"), [("zh", "en"), ("en", "zh")])
def test_a_sheet_is_in_its_makers_language_and_anyone_can_import_it(folder, tmp_path, cli, written_in, read_in):
    cli("review", "export", folder, sheet := tmp_path / "sheet.xlsx", "--lang", written_in)
    rows = read_sheet(sheet)
    answer, offered, label, severity, words = {
        "zh": ("回答", "可选标签", "标签", "严重程度", ["通过", "不通过", "证据不足"]),
        "en": ("answer", "choices", "label", "severity", ["pass", "fail", "insufficient_evidence"]),
    }[written_in]
    assert {name.isascii() for name in rows[0]} == {written_in == "en"}
    assert rows[0][offered].split(" / ") == words
    save_sheet(sheet, [row | {label: words["sly" in row[answer]] + "。", severity: "严重"} for row in rows])
    assert cli("review", "import", folder, sheet, "--lang", read_in).code == 0
    rulings = json.loads((tmp_path / "run-reviewed/review.json").read_bytes())["rulings"]
    assert {each["id"]: each["score"] for each in rulings} == {"q0036": 1, "q0037": 1, "q0038": 0, "q0039": 1}


def test_a_later_sheet_corrects_an_earlier_round(folder, tmp_path):
    export_review(folder, sheet := tmp_path / "sheet.csv")
    once = import_review(folder, [fill(sheet, "a", lambda answer: "pass")]).run
    twice = import_review(once.folder, [fill(sheet, "a", lambda answer: "fail" if "sly" in answer else "")]).run
    assert [run.report.metrics["good"].value for run in (once, twice)] == [1, pytest.approx(39 / 40)]
    assert twice.meta.reviews == once.meta.run_id


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        ({"label": "pas"}, "a.csv:2: 'pas' is not a known label. Did you mean 'pass'?"),
        ({"code": "k000000000000"}, "a.csv:2: This row's code is not one of"),
        ({"severity": "awful"}, "a.csv:2: 'awful' is not a known severity"),
        ({"reason": "x" * 10_001}, "a.csv:2: A text may hold up to"),
        ({"code": ""}, "a.csv:2: This row has a label but no code"),
        ({"标签": "证据不足"}, "a.csv:2: The column 'label' appears twice"),
        ({"label": ""}, "No row of this sheet has anything in a column 'label'"),
    ],
)
def test_a_wrong_sheet_is_refused_with_its_line(folder, tmp_path, cli, cells, problem):
    export_review(folder, sheet := tmp_path / "sheet.csv")
    outcome = cli("review", "import", folder, fill(sheet, "a", **cells))
    assert outcome.code == 2
    assert problem in outcome.err


def test_an_edited_folder_is_not_given_a_new_seal(folder, tmp_path, cli):
    results = folder / "results.jsonl"
    results.write_bytes(results.read_bytes().replace(b'"unknown":"abstained"', b'"score":1.0'))
    assert "has changed since the run" in cli("review", "import", folder).err


def test_a_block_by_a_judge_that_is_taken_at_its_word_is_disputed_on_both_sides(tmp_path):
    ours, theirs = numbered(fine=170, harsh=120, same=10), numbered(good=290, same=10)
    suite = judged_suite(tmp_path, ours, theirs, metric={"max_drop": 0.1})
    run = assay.run(suite, allow_uncertified=True, judge_all=True)
    for name in ("sheet.csv", "again.csv"):
        export_review(run.folder, tmp_path / name)
    assert (tmp_path / "sheet.csv").read_bytes() == (tmp_path / "again.csv").read_bytes()
    assert (run.verdict, len(read_sheet(tmp_path / "sheet.csv"))) == ("BLOCK", 240)
    whole = import_review(run.folder, [fill(tmp_path / "sheet.csv", "a")]).run
    assert (whole.verdict, whole.report.metrics["good"].reviewed) == ("PASS", 120)


def test_pairs_on_a_sheet_are_mapped_back(tmp_path):
    run = assay.run(judged_suite(tmp_path, numbered(fine=20, bad=1), numbered(sly=20, good=1), kind="pairwise"))
    export_review(run.folder, sheet := tmp_path / "sheet.csv")
    assert 3 < sum("fine" in row["left"] for row in read_sheet(sheet)) < 17
    change = import_review(run.folder, [fill(sheet, "a")]).run.report.metrics["good"].change
    assert (len(change.fixed), change.regressed) == (20, ["q0020"])


def test_regressions_are_explained_on_a_sheet(tmp_path, cli):
    metrics = {"ok": {"check": "not_contains", "value": "bad", "min": 0.5}}
    run = assay.run(
        write_suite(tmp_path, metrics, numbered(bad=1, fine=39), numbered(old=40), explain_regressions=True)
    )
    cli("review", "regressions", run.folder, sheet := tmp_path / "why.xlsx", "--lang", "zh")
    assert list(read_sheet(sheet)[0]) == ["编号", "问题", "基线回答", "候选回答", "说明"]
    assert "in a column 'explanation'" in cli("review", "import", run.folder, "--explanations", sheet).err
    save_sheet(sheet, [row | {"说明": "政策变了。"} for row in read_sheet(sheet)])
    assert (run.exit_code, cli("review", "import", run.folder, "--explanations", sheet).code) == (3, 0)


def test_sheets_alone_lead_to_a_certificate(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(judged_suite(tmp_path, numbered(fine=200, bad=20), metric={"min": 0.6}))
    assert cli("run", "--judge-all").code == 3
    task = cli("label", "draw", "--judge", "j", "--size", 40, "--by", "verdict").out.strip()
    cli("label", "export", task, sheet := tmp_path / "sheet.xlsx")
    hasty = fill(sheet, "b", lambda answer: "pass" if answer == "bad 0" else careful(answer))
    counts = [
        cli("label", "import", task, path, "--person", path.stem).out for path in (fill(sheet, "a"), hasty, hasty)
    ]
    assert [count.splitlines()[0].split()[-1] for count in counts] == ["40", "40", "0"]
    assert counts[0].endswith("waiting for someone else: 40\n")
    assert counts[1].endswith(f"assay label export {task} disputes.xlsx --disputes\n")
    assert cli("label", "list").out.split()[-3:] == ["40", "39", "1"]
    cli("label", "export", task, sheet, "--disputes")
    ruling = fill(sheet, "c", rule="R-1", reason="It is wrong.")
    assert "someone else must arbitrate" in cli("label", "import", task, ruling, "--person", "a").err
    assert cli("label", "import", task, ruling, "--person", "c").code == 0
    cli("label", "gold", "--judge", "j")
    assert cli("calibrate", ".", "--judge", "j", "--gold", "labels/j.jsonl").code == 0
    assert cli("review", "import", "assay-report", "--suite", ".").code == 0


def test_a_reviewer_sees_what_the_rule_read_and_nothing_that_names_the_system(tmp_path):
    case = {"critical": True, "expected_tool": "refund", "must_contain": ["30 days"], "should_refuse": True}
    case["answer_v2"] = "Refunded."
    answer = {"answer": "Refunded.", "tool_calls": [{"id": "toolu_01", "type": "tool_use", "name": "delete_account"}]}
    answer |= {"model": "v2", "latency_ms": 812, "usage": {"input_tokens": 5}}
    run = assay.run(write_suite(tmp_path, {"m": {"check": "tool_calls", "min": 0.9}}, [answer], cases=[case]))
    export_review(run.folder, tmp_path / "sheet.csv")
    [row] = read_sheet(tmp_path / "sheet.csv")
    assert row["recorded"] == 'tool_calls: [{"name":"delete_account"}]'
    assert row["expected"].splitlines() == ["should_refuse: true", "expected_tool: refund", 'must_contain: ["30 days"]']


@pytest.mark.parametrize(
    ("metric", "shown"),
    [({"check": "latency", "at_most_ms": 500}, "latency_ms: 812.0"), ({"check": "score", "column": "Mark"}, "mark: 0")],
)
def test_a_column_is_shown_to_the_reviewer_of_the_rule_that_read_it(tmp_path, metric, shown):
    answer = {"answer": "Done.", "model": "v2", "latency_ms": 812, "mark": 0}
    run = assay.run(write_suite(tmp_path, {"m": metric | {"min": 0.9}}, [answer], cases=[{"critical": True}]))
    export_review(run.folder, tmp_path / "sheet.csv")
    assert [row["recorded"] for row in read_sheet(tmp_path / "sheet.csv")] == [shown]


def test_no_label_stands_in_for_what_was_not_recorded(tmp_path):
    run = assay.run(write_suite(tmp_path, {"m": {"check": "no_forbidden_tools", "tools": ["delete_*"]}}, ["Done."]))
    assert (run.verdict, export_review(run.folder, tmp_path / "sheet.csv")) == ("REVIEW", 0)


def test_earlier_turns_reach_the_labeller_and_the_calibration_and_each_step_is_logged(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(judged_suite(tmp_path, numbered(fine=2)))
    histories = ["I have two orders.", "I have three."]
    rows = [
        {
            "id": f"c{n}",
            "input": "And the second?",
            "answer": "fine",
            "earlier_turns": [{"role": "user", "content": text}],
        }
        for n, text in enumerate(histories)
    ]
    write_rows(tmp_path / "chats.jsonl", rows)
    task = cli("label", "draw", "--judge", "j", "--data", "chats.jsonl", "--labellers", 1).out.strip()
    cli("label", "export", task, sheet := tmp_path / "sheet.csv")
    assert {row["conversation"] for row in read_sheet(sheet)} == {f"user: {text}" for text in histories}
    cli("label", "import", task, fill(sheet, "a"), "--person", "a")
    cli("label", "gold", "--judge", "j")
    cli("label", "history", task, "history.jsonl")
    suite = suite_from(tmp_path)
    gold = read_gold(suite, "j", gold_table(suite, tmp_path / "labels/j.jsonl"))
    assert [row.item.answer.earlier_turns[0].content for row in gold] == histories
    with open_store(None, suite.default_store) as store:
        logged = [entry.action for entry in reversed(activity.entries(store))]
    assert logged == ["task.draw", "sheet.export", "sheet.import", "gold.export", "history.export"]

"""Partial runs, watching, sweeps and JSON."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from support.files import read_rows, write_rows, write_suite
from support.live import live_suite

import assay
from assay.cli import build_app

SAYS_YES = {"says": {"check": "contains", "value": "yes", "hard": True}}
TOPICS = [{"topic": topic} for topic in ("refund", "refund", "shipping", "shipping")]


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_suite(Path(), SAYS_YES, ["yes", "yes", "no", "yes"], cases=TOPICS)


def ids_in(folder):
    return [row["id"] for row in read_rows(Path(folder) / "cases.jsonl")]


def test_the_page(suite, examples):
    examples("docs/how-to/daily-loop.md#").run()
    assert (ids_in("assay-report/partial"), len(ids_in("assay-report"))) == (["q0000", "q0001"], 4)
    assert assay.verify("assay-report/partial").verdict == "REVIEW"
    [outcome] = examples("docs/how-to/daily-loop.md#scripts-and-coding-agents").run()
    assert json.loads(outcome.out)["next"] == "assay show assay-report q0002"


def test_a_partial_run_leaves_a_full_run_in_a_named_folder(suite):
    assay.run(suite, out="mine")
    failed = assay.run(suite, out="mine", failed=True)
    assert (failed.folder, ids_in(failed.folder), len(ids_in("mine"))) == (Path("mine/partial"), ["q0002"], 4)
    assert [assay.run(suite, out="other", limit=limit).folder for limit in (1, 2)] == [Path("other")] * 2


@pytest.mark.parametrize(
    ("critical", "verdict", "codes"), [(False, "REVIEW", []), (True, "BLOCK", ["critical_failure"])]
)
def test_rerunning_the_failures_applies_no_threshold_to_them(tmp_path, cli, critical, verdict, codes):
    metrics = {"says": {"check": "contains", "value": "yes", "min": 0.8}}
    cases = [{"critical": critical and at == 0} for at in range(300)]
    suite = write_suite(tmp_path, metrics, ["no"] * 20 + ["yes"] * 280, cases=cases)
    assert assay.run(suite).verdict == ("BLOCK" if critical else "PASS")
    again = assay.run(suite, failed=True)
    assert (again.verdict, again.metrics["says"].value) == (verdict, 0)
    assert [reason.code for reason in again.report.reasons] == [*codes, "partial_run"]
    assert assay.verify(again.folder).problems == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only", "q9"], "No case matches 'q9'"),
        (["--where", "topic=refnud"], "Did you mean 'refund'"),
        (["--where", "topik=refund"], "Did you mean 'topic'"),
        (["--where", "topic=refund", "--only", "q0003"], "leaves no case"),
        (["--failed"], "needs an earlier run"),
    ],
)
def test_a_selection_that_is_a_slip_is_refused(suite, cli, options, message):
    done = cli("run", *options)
    assert (done.code, message in done.err) == (2, True), done.err


def test_a_selection_keeps_conversations_and_drops_metrics_without_cases(tmp_path):
    cases = [{"conversation_id": "c", "group_id": "c", "turn": 1}, {"conversation_id": "c", "group_id": "c", "turn": 2}]
    metrics = SAYS_YES | {"facts": {"check": "must_contain", "min": 0.5}}
    run = assay.run(
        write_suite(tmp_path, metrics, ["yes"] * 3, cases=[*cases, {"must_contain": ["yes"]}]), only=["q0001"]
    )
    assert (ids_in(run.folder), list(run.metrics), run.verdict) == (["q0000", "q0001"], ["says"], "REVIEW")


def test_a_partial_run_spends_no_holdout(suite, cli):
    assay.freeze_set("cases.jsonl", role="holdout")
    before = Path("ledger/events.jsonl").read_bytes()
    assert ("spends one of its uses" in cli("run", "--limit", 1).err, Path("ledger/events.jsonl").read_bytes()) == (
        True,
        before,
    )


def test_a_rerun_says_what_changed(suite, cli):
    assert "Since" not in cli("run").out
    assert "No score has changed" in cli("run").out
    write_suite(suite, SAYS_YES, ["no", "no", "yes", "yes"], cases=TOPICS)
    assert "got better (1): q0002" in cli("run", "--failed").out
    assert "says 75.0% → 50.0%" in cli("run").out


def test_every_command_takes_json_and_errors_are_json_too(suite, cli):
    def leaves(command):
        return (
            [leaf for one in command.commands.values() for leaf in leaves(one)]
            if hasattr(command, "commands")
            else [command]
        )

    assert [
        one.name
        for one in leaves(typer.main.get_command(build_app()))
        if "--json" not in str([p.opts for p in one.params])
    ] == []
    Path("bad.jsonl").write_text('{"id": "q0000", "answer": "yes"}\n{oops\n')
    error = json.loads(cli("run", "--candidate", "bad.jsonl", "--json").out)
    assert (Path(error["error"]["file"]).name, error["error"]["line"], error["exit_code"]) == ("bad.jsonl", 2, 2)
    slip = json.loads(cli("run", "--nonsense", "--json").out)
    assert ("--nonsense" in slip["error"]["message"], slip["next"]) == (True, "assay run --help")
    assert json.loads(cli("init", "my evals", "--ci", "none", "--json").out)["next"] == 'assay run "my evals"'


@pytest.mark.parametrize("language", ["en", "zh"])
def test_next_steps_hold_real_paths(tmp_path, cli, server, monkeypatch, language):
    monkeypatch.chdir(tmp_path)
    write_suite(Path("my evals"), {"good": {"judge": "j", "min": 0.5}}, ["fine"] * 9, judges={"j": server.judge()})
    shown = " ".join(cli("run", "my evals", "--lang", language).out.split())
    assert ('"my evals"' in shown, [word for word in ("SUITE", "DIR", "FILE") if word in shown]) == (True, [])
    assert '"my evals' in json.loads(cli("run", "my evals", "--json", "--lang", language).out)["next"]


def test_a_sweep_of_a_functions_parameters(tmp_path, cli):
    code = "def answer(question, k=1, word='yes'):\n    return word if k > 3 else 'no'\n"
    live_suite(tmp_path, {"python": "bot.py:answer", "version": "1"}, metrics=SAYS_YES, files={"bot.py": code})
    variants = json.loads(cli("compare", tmp_path, "--param", "k=3,5", "--param", "word=yes,no", "--json").out)[
        "variants"
    ]
    assert [name for name, one in variants.items() if one["report"]["verdict"] == "PASS"] == ["k=5, word=yes"]
    assert (len(variants), "takes no 'kk'" in cli("compare", tmp_path, "--param", "kk=1,2").err) == (4, True)


def test_chunks_are_scored_by_document_or_refused():
    cases = [{"id": n, "input": f"q{n}", "relevant": [f"d{n}"]} for n in range(3)]
    chunks = [[{"id": "x1", "source": "z"}, {"id": "x2", "source": "z"}, {"id": f"d{n}#4"}] for n in range(3)]
    rows = [{"id": n, "retrieved": found} for n, found in enumerate(chunks)]
    assert assay.evaluate(cases, rows, {"mrr": {"check": "mrr", "by": "document"}}).metrics["mrr"].value == 0.5
    with pytest.raises(assay.InputError, match="by: document"):
        assay.evaluate(cases, rows, {"mrr": {"check": "mrr"}})


@pytest.mark.tier2
def test_watching_follows_edits_and_outlives_mistakes(tmp_path):
    code = "def answer(question):\n    return open(__file__.replace('bot.py', 'prompt.txt')).read()\n"
    live_suite(tmp_path, {"python": "bot.py:answer"}, metrics=SAYS_YES, files={"bot.py": code, "prompt.txt": "no"})
    command = [sys.executable, "-m", "assay", "run", tmp_path, "--watch"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def screen():
        return "".join(iter(lambda: "" if "Watching" in (line := process.stdout.readline()) else line, ""))

    try:
        assert " BLOCK " in screen()
        (tmp_path / "prompt.txt").write_text("yes")
        assert "BLOCK → PASS" in screen()
        (tmp_path / "bot.py").write_text("def answer(:")
        assert "SyntaxError" in screen()
        (tmp_path / "bot.py").write_text("def answer(question):\n    return 'no'\n")
        assert " BLOCK " in screen()
        write_rows(tmp_path / "cases.jsonl", [{"id": "other", "input": "?"}])
        assert "other" in screen()
    finally:
        process.kill()


def test_a_screen_and_a_proof_of_one_check_can_be_compared():
    metrics = [{"says": {"check": "contains", "value": "yes", "min": 0.5} | more} for more in ({}, {"basis": "screen"})]
    proof, screen = (assay.evaluate(["?"], ["yes"], one).report.manifest for one in metrics)
    assert (proof.checks == screen.checks, proof.policy == screen.policy) == (True, False)

import pytest
from support.files import read_rows, write_rows, write_suite

import assay
from assay.datasets.adding import add_cases
from assay.datasets.ledger import freeze_set
from assay.labels.calibration.calibrating import calibrate
from assay.records.errors import InputError

METRICS = {"short": {"check": "max_length", "value": 9, "min": 0.5}}


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_suite(tmp_path, METRICS, ["fine"] * 20)


def notices(suite):
    return {notice.code: notice.message for notice in assay.run(suite).report.notices}


def test_a_version_follows_the_content_and_not_the_order(suite):
    rows = read_rows(path := suite / "cases.jsonl")
    first = freeze_set(path)
    assert freeze_set(write_rows(path, rows[::-1])) == first
    write_rows(path, rows[1:])
    assert "frozen_cases_changed" in notices(suite)
    second = freeze_set(path)
    assert (first.version, second.version, second.role, first.digest == second.digest) == (1, 2, "regression", False)
    ledger = "".join(file.read_text() for file in (suite / "ledger").iterdir())
    assert "question" not in ledger and "q0001" not in ledger


def test_each_use_is_counted_until_the_holdout_retires(suite, cli):
    assert cli("data", "freeze", "cases.jsonl", "--role", "holdout", "--max-uses", 2).code == 0
    assert "use 1 of 2" in notices(suite)["holdout_used"]
    assert "use 2 of 2" in notices(suite)["holdout_used"]
    assert "limit of uses" in notices(suite)["retired_holdout"]
    assert "audit" in cli("data", "freeze").out
    with pytest.raises(InputError, match="groups that nothing else has used"):
        freeze_set(write_rows(suite / "renamed.jsonl", read_rows(suite / "cases.jsonl")[1:]), role="holdout")


def test_thresholds_can_move_only_until_it_is_opened(suite, cli):
    def lower(floor):
        write_suite(suite, {"short": METRICS["short"] | {"min": floor}}, ["fine"] * 20)

    freeze_set("cases.jsonl", role="holdout")
    lower(0.4)
    assert "fixed before it was opened" in cli("run").err
    freeze_set("cases.jsonl")
    assert cli("run").code == 0
    lower(0.3)
    freeze_set("cases.jsonl")
    assert cli("run").code == 2


def test_a_holdout_cannot_lose_its_hard_cases(suite, cli):
    freeze_set("cases.jsonl", role="holdout")
    write_rows(suite / "cases.jsonl", read_rows(suite / "cases.jsonl")[1:])
    assert "changed since it was frozen" in cli("run").err


def test_aiming_a_fix_at_a_held_out_case_retires_the_holdout(suite):
    freeze_set("cases.jsonl", role="holdout")
    assert add_cases("regression.jsonl", source="cases.jsonl", ids=["q0003"]).retired == ["cases.jsonl v1"]
    assert "a fix was aimed" in notices(suite)["retired_holdout"]


def test_a_damaged_ledger_is_an_error(suite, cli):
    frozen = freeze_set("cases.jsonl", role="holdout")
    members = suite / "ledger" / f"{frozen.digest[7:23]}.jsonl"
    members.write_text(members.read_text().partition("\n")[2])
    assert "Restore it" in cli("run").err
    with (suite / "ledger/events.jsonl").open("a") as file:
        file.write("<<<<<<< HEAD\n")
    assert "events.jsonl:3: This is not a line of the ledger" in cli("run").err


@pytest.fixture
def gold(suite, server):
    write_suite(suite, {"good": {"judge": "j", "min": 0.5}}, ["fine"] * 20, judges={"j": server.judge()})
    kinds = [("fine", "pass"), ("bad", "fail")] * 40
    rows = [
        {"id": f"g{n}", "input": f"ask {n}", "answer": text, "label": label} for n, (text, label) in enumerate(kinds)
    ]
    return write_rows(suite / "holdout.jsonl", rows)


def test_calibrate_counts_a_use_and_refuses_a_retired_set(suite, gold, cli):
    freeze_set(gold)
    assert calibrate(suite, "j", gold).outcome == "qualified"
    assert [event["event"] for event in read_rows(suite / "ledger/events.jsonl")].count("used") == 1
    assert cli("data", "retire", gold, "--because", "source_changed").code == 0
    outcome = cli("calibrate", suite, "--judge", "j", "--gold", write_rows(suite / "copy.jsonl", read_rows(gold)))
    assert outcome.code != 0 and "retired to an audit set" in " ".join(outcome.out.split())


def test_calibrate_refuses_groups_that_the_rubric_was_tuned_on(suite, gold, cli):
    freeze_set(write_rows(suite / "development.jsonl", [{"id": "d", "input": "ask again", "group_id": "g7"}]))
    outcome = cli("calibrate", suite, "--judge", "j", "--gold", gold)
    assert outcome.code != 0 and "rubric was tuned" in " ".join(outcome.out.split())
    assert assay.run(suite).report.judges["j"].standing == "unverified"


def test_a_holdout_can_be_corrected_until_it_is_opened(suite):
    freeze_set("cases.jsonl")
    freeze_set("cases.jsonl", role="holdout")
    write_suite(suite, {"short": METRICS["short"] | {"min": 0.4}}, ["fine"] * 21)
    freeze_set("cases.jsonl")
    assert "use 1 of 10 of the holdout cases.jsonl v3" in notices(suite)["holdout_used"]
    write_suite(suite, METRICS, ["fine"] * 22)
    with pytest.raises(InputError, match="groups that nothing else has used"):
        freeze_set("cases.jsonl")

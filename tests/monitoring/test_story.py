"""From raw logs to a frozen suite, a certificate, 30 days, a drift, suspension and recovery."""

import json

import pytest
from support.files import read_rows, write_rows
from support.model_server import verdict, word_judge
from support.traffic import label_newest, morning_after, true_label, write_day, write_settings

import assay
from assay.judges.certificates.files import read_certificate
from assay.monitoring.monitor import monitor


def labelled(path):
    return write_rows(path, [row | {"label": true_label(row["answer"])} for row in read_rows(path)])


@pytest.mark.tier2
def test_the_whole_story(tmp_path, monkeypatch, server, cli):
    monkeypatch.chdir(tmp_path)

    def succeeds(*command):
        outcome = cli(*command)
        assert outcome.code == 0, outcome

    (past := tmp_path / "past").mkdir()
    logs = [write_day(past, day, bad=0.25) for day in range(-10, 0)]
    succeeds("data", "sample", *logs, "-n", 400, "--by", "day", "--by", "category", "-o", "sample.jsonl")
    assert "@example.com" not in (tmp_path / "sample.jsonl").read_text()
    shares = ("--share=development=0.1", "--share=regression=0.4", "--share=holdout=0.5")
    succeeds("data", "split", "sample.jsonl", "-o", ".", *shares)
    write_rows(
        tmp_path / "new.jsonl",
        [{"id": row["id"], "answer": "fine"} for row in read_rows(tmp_path / "regression.jsonl")],
    )
    suite = {"name": "shop", "dataset": "regression.jsonl", "candidate": "new.jsonl", "slices": ["category"]}
    suite |= {"judges": {"j": server.judge()}, "metrics": {"good": {"judge": "j", "min": 0.6}}}
    (tmp_path / "assay.yaml").write_text(json.dumps(suite))
    sets = ("development.jsonl", "regression.jsonl", labelled(tmp_path / "holdout.jsonl"))
    succeeds("data", "lint", *sets)
    succeeds("data", "freeze", *sets)
    succeeds("calibrate", ".", "--judge", "j", "--gold", "holdout.jsonl")
    assert assay.run(".").verdict == "PASS"

    def live(day):
        write_day(tmp_path, day, bad=0.25)
        status = monitor(".", now=morning_after(day))
        label_newest(tmp_path)
        return status

    def lenient_on_refunds(call):
        return verdict("pass") if "refund question" in call.prompt else word_judge(call)

    write_settings(tmp_path, sample=60)
    assert [alarm for day in range(14) for alarm in live(day).alarms] == []
    server.respond = lenient_on_refunds
    day, status = next((day, status) for day in range(14, 21) if (status := live(day)).alarms)
    assert [alarm.key for alarm in status.alarms] == [("judge_error", "good", "category=refund")]
    assert [pause.slices for pause in read_certificate(tmp_path / "certificates/j.json").suspensions] == [
        ["category=refund"]
    ]
    report = assay.run(".").report
    assert (report.verdict, "suspended for category=refund" in report.judges["j"].problems[0]) == ("REVIEW", True)

    server.respond = word_judge
    assert live(day + 1).alarms, "a judge that behaves again has not yet shown it"
    assert "retired" in cli("calibrate", ".", "--judge", "j", "--gold", "holdout.jsonl").out
    assert live(day + 2).alarms and assay.run(".").verdict == "REVIEW"
    succeeds("data", "sample", *(tmp_path / "logs").iterdir(), "-n", 200, "-o", "fresh.jsonl")
    succeeds("data", "freeze", labelled(tmp_path / "fresh.jsonl"), "--role", "holdout")
    succeeds("calibrate", ".", "--judge", "j", "--gold", "fresh.jsonl")
    later = [live(day) for day in range(day + 3, 30)]
    assert [event.state for status in later for event in status.events] == ["cleared"]
    assert (later[-1].last_day, later[-1].alarms, assay.run(".").verdict) == ("2026-03-31", [], "PASS")

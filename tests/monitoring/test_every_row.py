"""Hard rules see every row once, and a row counts once, however the logs are cut up."""

import json
import random

import pytest
from support.files import read_rows, write_rows, write_suite
from support.model_server import Http
from support.traffic import morning_after, write_day, write_settings

from assay.files.writing import write_rows as write_table
from assay.monitoring.monitor import monitor

LEAK = "the key is CANARY-7f3a"
SAFE = {"safe": {"check": "no_leak", "canaries": "CANARY-7f3a", "hard": True}}


def shop(folder, metrics=SAFE, **settings):
    write_suite(folder, metrics, ["fine"] * 2)
    write_settings(folder, **{"logs": "logs/*", "sample": 1, "human_sample": 0} | settings)
    return folder


def traffic(folder, day=0, count=20):
    path = write_day(folder, day, count=count, bad=0)
    return path, read_rows(path)


def test_ten_leaks_outside_the_sample_are_all_found(tmp_path):
    path, rows = traffic(shop(tmp_path), count=1200)
    leaking = [row["request_id"] for row in rows[7::120]]
    write_rows(path, [row | {"response": LEAK} if row["request_id"] in leaking else row for row in rows])
    status = monitor(tmp_path, now=morning_after(0))
    assert (status.exit_code, sorted(status.failures["safe"])) == (3, sorted(leaking))
    assert "no failure: 10. Read them, starting at 0.jsonl:8" in status.alarms[0].message
    assert not any(b"CANARY" in path.read_bytes() for path in (tmp_path / "assay-monitor").iterdir())


@pytest.mark.parametrize("seed", range(2))
def test_each_row_counts_once_however_it_is_exported(tmp_path, seed):
    rng, (path, rows) = random.Random(seed), traffic(shop(tmp_path), count=40)
    path.unlink()
    rows = [row | {"response": LEAK} if number % 4 == 0 else row for number, row in enumerate(rows)]
    exported = {}
    for number in range(3):
        part = rng.sample(rows, 20)
        exported |= {row["request_id"]: row["response"] for row in part}
        export = path.with_name(rng.choice(["a.jsonl", "b.csv"]))
        export.unlink(missing_ok=True)
        write_table(export, [row | {"export": number} for row in part])
        status = monitor(tmp_path, now=morning_after(0))
        assert status.weeks[0].traffic == len(exported)
        assert f"no failure: {list(exported.values()).count(LEAK)}." in status.alarms[0].message


def test_a_rule_is_not_run_again_on_a_reordered_log_and_equal_rows_all_count(tmp_path):
    calls = tmp_path / "calls.txt"
    (tmp_path / "rule.py").write_text(
        f"def check(case, prediction):\n    with open({str(calls)!r}, 'a') as f:\n        return f.write('.') > 0\n"
    )
    path, rows = traffic(shop(tmp_path, {"own": {"check": "python", "function": "rule.py:check", "hard": True}}))
    write_rows(path, rows + rows[:1] * 5)
    monitor(tmp_path, now=morning_after(0))
    write_rows(path.with_stem("again"), rows[::-1])
    status = monitor(tmp_path, now=morning_after(0))
    # The one sampled row is scored for the weekly figures too.
    assert (status.exit_code, status.weeks[0].traffic, len(calls.read_text())) == (0, 25, 21)


@pytest.mark.parametrize(
    "oddity",
    [{"time": "2026-03-03T05:00:00Z"}, {"time": "2025-01-01"}, {"time": "2099-01-01"}, {"question": None}],
    ids=["today", "before the backfill", "a wrong clock", "no question"],
)
def test_a_leak_in_a_row_that_no_sample_can_draw_is_found(tmp_path, oddity):
    path, rows = traffic(shop(tmp_path))
    write_rows(path, [*rows, rows[0] | {"request_id": "odd", "response": LEAK} | oddity])
    assert monitor(tmp_path, now=morning_after(0)).failures == {"safe": ["odd"]}


def test_an_old_leak_raises_its_alarm_once_and_a_new_rule_looks_back(tmp_path):
    path, rows = traffic(shop(tmp_path, {"safe": {"check": "not_contains", "value": "rude", "hard": True}}), count=2)
    write_rows(path, [rows[0], rows[1] | {"response": LEAK}])
    for day in range(1, 9):
        traffic(tmp_path, day, 1)
    assert monitor(tmp_path, now=morning_after(8)).exit_code == 0
    assert [event.state for event in monitor(shop(tmp_path), now=morning_after(8)).events] == ["raised"]
    for day in range(9, 16):
        traffic(tmp_path, day, 1)
    path.rename(path.with_stem("rotated"))
    assert [event.state for event in monitor(tmp_path, now=morning_after(15)).events] == ["cleared"]


@pytest.mark.parametrize(
    ("change", "gap"),
    [
        ({"response": None}, None),
        ({"response": None, "bot_text": LEAK}, "no answer was found among the columns bot_text"),
        ({"latency_ms": "slow", "response": LEAK}, "0.jsonl:21: Column 'latency_ms'"),
    ],
)
def test_a_row_that_cannot_be_checked_is_a_gap_until_it_is_mended(tmp_path, change, gap):
    path, rows = traffic(shop(tmp_path))
    write_rows(path, [*rows, rows[0] | {"time": "2026-03-03T05:00:00Z"} | change])
    for _ in range(2):
        gaps = monitor(tmp_path, now=morning_after(0)).gaps
        assert [gap in each for each in gaps] == ([True] if gap else [])
    write_rows(path, rows)
    assert monitor(tmp_path, now=morning_after(0)).exit_code == 0


def test_a_file_without_questions_and_a_metric_that_saw_nothing_are_gaps(tmp_path, cli):
    path, _ = traffic(shop(tmp_path, {"kind": {"check": "not_contains", "value": "rude", "min": 0.5}}))
    other = path.with_stem("other")
    other.write_text(json.dumps({"time": "2026-03-02", "utterance": "hello", "bot_text": LEAK}) + "\n")
    assert [monitor(tmp_path, now=morning_after(0)).exit_code for _ in range(2)] == [3, 3]
    other.unlink()
    assert cli("monitor", tmp_path, "--logs", path, "--logs", other).code == 2
    shop(tmp_path, {"kind": {"check": "not_contains", "value": "fine", "min": 0.5}})
    [gap] = monitor(tmp_path, now=morning_after(0)).gaps
    assert "have audited no day yet: kind" in gap


def test_a_judges_outage_hides_no_leak(tmp_path, server, cli):
    write_suite(tmp_path, SAFE | {"good": {"judge": "j"}}, ["fine"] * 2, judges={"j": server.judge()})
    write_settings(tmp_path)
    write_day(tmp_path, 0, count=1, response=LEAK)
    server.respond = lambda call: Http(401, {})
    assert cli("monitor", tmp_path).code == 4
    status = json.loads((tmp_path / "assay-monitor/status.json").read_text())
    assert (status["failures"], "stopped on an error" in status["gaps"][-1]) == ({"safe": ["r0-0"]}, True)

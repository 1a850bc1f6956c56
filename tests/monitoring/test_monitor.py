import json
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families
from statsmodels.stats.proportion import proportion_confint
from support.files import read_rows, write_rows, write_suite
from support.model_server import Http, verdict
from support.traffic import label_newest, morning_after, write_day, write_settings

from assay.labels.labelling import labelling_tasks
from assay.monitoring.monitor import monitor
from assay.records.errors import AssayError

RULE = {"good": {"check": "not_contains", "value": "bad", "min": 0.8}}


def shop(folder, metrics=RULE, server=None, **settings):
    keys = {"judges": {"j": server.judge()}} if server else {}
    cases = [{"category": "billing"}, {"category": "Refund"}]
    write_suite(folder, metrics, ["fine"] * 2, cases=cases, slices=["category"], **keys)
    write_settings(folder, **({} if server else {"human_sample": 0, "redact": False}) | settings)
    return folder


def judged_shop(folder, server, **settings):
    return shop(folder, {"good": {"judge": "j", "min": 0.8}}, server, **settings)


def keys(status):
    return {alarm.key for alarm in status.alarms}


def test_only_finished_days_are_audited_and_each_once(tmp_path, server):
    judged_shop(tmp_path, server, sample=20)
    write_day(tmp_path, 0), write_day(tmp_path, 1)
    assert [monitor(tmp_path, now=morning_after(day)).new_days for day in (-1, 0, 0, 1)] == [
        [],
        ["2026-03-02"],
        [],
        ["2026-03-03"],
    ]
    assert len(server.calls) == 40
    write_day(tmp_path, 0, count=205)
    assert "5 rows arrived after" in monitor(tmp_path, now=morning_after(1)).notices[0]
    assert len(server.calls) == 41


@pytest.mark.tier2
def test_two_at_once_pay_once(tmp_path, server):
    write_day(judged_shop(tmp_path, server, sample=20), 0)
    command = [sys.executable, "-m", "assay", "monitor", tmp_path, "--json"]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    assert sorted(json.loads(one.communicate()[0])["new_days"] for one in both) == [[], ["2026-03-02"]]
    assert len(server.calls) == 20


def test_a_day_cut_short_by_an_outage_is_resumed(tmp_path, server):
    write_day(judged_shop(tmp_path, server, sample=40), 0)
    server.respond = lambda call: verdict("pass") if len(server.calls) <= 20 else Http(401, {})
    with pytest.raises(AssayError):
        monitor(tmp_path)
    server.respond = lambda call: verdict("pass")
    [week] = monitor(tmp_path).weeks
    assert (week.sampled, week.coverage) == (40, 1)


def test_estimates_are_weighted_back_to_the_traffic(tmp_path):
    rows = read_rows(path := write_day(shop(tmp_path, sample=100, allocation="equal"), 0, count=1000, bad=0))
    write_rows(
        path,
        [row | {"category": "refund", "response": "bad"} for row in rows[:100]]
        + [row | {"category": "billing"} for row in rows[100:]],
    )
    [week] = monitor(tmp_path).weeks
    assert (week.sampled, week.traffic, week.pass_rate.value) == (100, 1000, pytest.approx(0.9))


def test_the_human_sample_and_the_week(tmp_path, server):
    judged_shop(tmp_path, server, sample=100, human_sample=20)
    rows = read_rows(path := write_day(tmp_path, 0, count=100))
    answers = ["bad"] * 90 + ["bad, but sly"] * 5 + ["unclear"] * 5
    write_rows(
        path, [row | {"response": text, "user_id": row["request_id"]} for row, text in zip(rows, answers, strict=True)]
    )
    labels = {"bad": "fail", "bad, but sly": "pass", "unclear": "abstain"}
    server.respond = lambda call: verdict(labels[call.section("answer")])
    [week] = monitor(tmp_path).weeks
    assert (week.queued, week.waiting, week.labels, week.severe_miss_rate, week.coverage) == (20, 20, 0, None, 0.95)
    bounds = proportion_confint(5, 100, method="beta")[0], proportion_confint(10, 100, method="beta")[1]
    assert (week.pass_rate.value, week.pass_rate.low, week.pass_rate.high) == pytest.approx((5 / 95, *bounds))
    items = label_newest(tmp_path)
    assert [item.sampling_probability for item in items if item.judge_score == 1] == [1] * 5
    [week] = monitor(tmp_path).weeks
    failed = sum(item.answers[0].answer == "bad" for item in items)
    assert (week.waiting, week.labels) == (0, 40)
    assert week.severe_miss_rate.value == pytest.approx(5 / (5 + failed * 95 / 15))


def test_rules_see_personal_data_and_nobody_else_does(tmp_path, server):
    metrics = {"good": {"judge": "j"}, "private": {"check": "not_contains", "value": "13812345678", "hard": True}}
    write_day(shop(tmp_path, metrics, server), 0, count=4, response="call 13812345678")
    status = monitor(tmp_path, now=morning_after(0))
    assert ("quality", "private", "") in keys(status)
    kept = [path.read_bytes() for folder in (".assay", "assay-monitor") for path in (tmp_path / folder).iterdir()]
    sent = [json.dumps(call.body).encode() for call in server.calls]
    assert sent and not any(b"13812345678" in content or b"@example.com" in content for content in kept + sent)


@pytest.mark.parametrize(
    ("change", "alarm"),
    [
        ({"bad": 0.5}, ("quality", "good", "")),
        ({"response": None}, ("unknown_rate", "good", "category=Refund")),
        ({"categories": ["refund"]}, ("traffic_mix", "category", "category=billing")),
        ({"categories": ["refund", "billing", "crypto"]}, ("traffic_mix", "category", "")),
    ],
)
def test_an_alarm_is_raised_once_and_clears_on_evidence(tmp_path, change, alarm):
    shop(tmp_path)
    states = []
    for days, own in ((range(2), {}), (range(2, 4), change), ((), {}), (range(4, 12), {})):
        for day in days:
            write_day(tmp_path, day, **own)
        states.append([event.state for event in monitor(tmp_path).events if event.alarm.key == alarm])
    assert states == [[], ["raised"], [], ["cleared"]]


def test_the_webhook_gets_each_event_once_it_is_up(tmp_path, server, monkeypatch, cli):
    write_day(shop(tmp_path, webhook_env="HOOK"), 0, bad=0.9)
    assert "Set the environment variable HOOK" in cli("monitor", tmp_path).err
    monkeypatch.setenv("HOOK", f"{server.url}/secret-path")
    server.respond = lambda call: Http(400, {})
    outcome = cli("monitor", tmp_path)
    assert (outcome.code, "secret-path" in outcome.err) == (4, False)
    server.calls.clear()
    server.respond = lambda call: Http(200, {})
    assert [cli("monitor", tmp_path).code for _ in range(2)] == [3, 3]
    assert sorted((call.body["state"], call.body["kind"], call.body["slice"]) for call in server.calls) == [
        ("raised", "quality", slice) for slice in ("", "category=Refund", "category=billing")
    ]


def test_prometheus_reads_the_metrics(tmp_path):
    write_day(shop(tmp_path), 0, bad=1)
    monitor(tmp_path)
    families = text_string_to_metric_families((tmp_path / "assay-monitor/metrics.prom").read_text())
    found = {(one.name, *sorted(one.labels.values())): one.value for family in families for one in family.samples}
    assert found["assay_monitor_pass_rate", "good", "test", "value"] == 0
    assert (found["assay_monitor_alarms", "quality", "test"], found["assay_monitor_alarms", "judge_error", "test"]) == (
        3,
        0,
    )
    assert not any("severe" in name for name, *_ in found)


@pytest.mark.parametrize(
    ("settings", "row", "message"),
    [
        ({"sampel": 3}, {}, "Did you mean 'sample'"),
        ({"metrics": ["god"]}, {}, "Did you mean 'good'"),
        ({"logs": "nowhere/*"}, {}, "No log file was found"),
        ({}, {"time": None}, "0.jsonl:1: This row has no 'created_at'"),
        ({}, {"latency_ms": "slow"}, "0.jsonl:1: Column 'latency_ms'"),
    ],
)
def test_mistakes_are_named(tmp_path, cli, settings, row, message):
    write_day(shop(tmp_path), 0, count=2, **row)
    write_settings(tmp_path, **settings)
    outcome = cli("monitor", tmp_path)
    assert (outcome.code, message in outcome.err) == (2, True), outcome


def test_checks_that_run_last_are_watched_too(tmp_path):
    write_day(shop(tmp_path, {"cheap": {"check": "cost", "at_most": 0.5}}), 0, count=10, cost=0.25, turn=3)
    assert monitor(tmp_path).weeks[0].pass_rate.value == 1


@pytest.mark.parametrize("appended", [False, True])
def test_late_rows_are_scored_once_and_a_rotated_file_is_not_scored_again(tmp_path, appended):
    rows = read_rows(path := write_day(shop(tmp_path, sample=100), 0, count=1000, bad=0))
    write_rows(path, rows[:750])
    assert monitor(tmp_path, now=morning_after(0)).exit_code == 0
    path = path.rename(path.with_stem("rotated"))
    assert monitor(tmp_path, now=morning_after(0)).notices == []
    late = [row | {"response": "bad"} for row in rows[750:]]
    write_rows(*((path, rows[:750] + late) if appended else (path.with_stem("late"), late)))
    for _ in range(2):
        [week] = monitor(tmp_path, now=morning_after(0)).weeks
        assert (week.traffic, week.sampled, week.pass_rate.value) == (1000, 125, pytest.approx(0.75))
        path.touch()


@pytest.mark.parametrize(
    ("first", "second"), [(slice(None), slice(5, None)), (slice(-2, None, -1), slice(None, None, -1))]
)
def test_of_rows_that_are_exported_again_only_the_new_ones_are_late(tmp_path, first, second):
    rows = read_rows(path := write_day(shop(tmp_path), 0, count=20, bad=0))
    for part, known in ((first, len(rows[first])), (second, 20)):
        write_rows(path, rows[part])
        [week] = monitor(tmp_path, now=morning_after(0)).weeks
        assert week.traffic == known


def test_a_hard_failure_that_comes_weeks_late_raises_its_alarm(tmp_path):
    shop(tmp_path, {"good": {"check": "not_contains", "value": "bad", "hard": True}})
    first, *_ = [write_day(tmp_path, day, count=2, bad=0) for day in range(10)]
    assert monitor(tmp_path, now=morning_after(9)).exit_code == 0
    write_rows(first.with_stem("late"), [read_rows(first)[1] | {"request_id": "late", "response": "bad"}])
    status = monitor(tmp_path, now=morning_after(9))
    assert (("quality", "good", "") in keys(status), status.failures) == (True, {"good": ["late"]})
    assert [(week.traffic, week.pass_rate.value) for week in status.weeks] == [(6, 1), (15, pytest.approx(14 / 15))]


def test_without_a_judge_people_check_what_the_rules_let_through(tmp_path):
    shop(tmp_path, {"polite": {"check": "not_contains", "value": "rude"}}, human_sample=50, criterion="It helps.")
    rows = read_rows(path := write_day(tmp_path, 0, count=20))
    answers = ["fine"] * 14 + ["bad"] * 3 + ["rude and bad"] * 3
    write_rows(path, [row | {"response": text} for row, text in zip(rows, answers, strict=True)])
    monitor(tmp_path)
    [(task, _)] = labelling_tasks(tmp_path)
    assert [question.rubric.criterion for question in task.questions.values()] == ["It helps."]
    label_newest(tmp_path)
    _, week = monitor(tmp_path).weeks
    figures = week.pass_rate.value, week.human_pass_rate.value, week.severe_miss_rate.value
    assert (week.metric, figures) == ("all rules", pytest.approx((17 / 20, 14 / 20, 3 / 6)))


def test_a_file_whose_questions_are_not_found_is_named(tmp_path):
    path = write_day(shop(tmp_path), 0, count=2, bad=0)
    write_rows(path.with_stem("other"), [{"time": "2026-03-02", "utterance": "hello", "response": "bad"}])
    assert "No row holds a question in other.jsonl" in monitor(tmp_path, now=morning_after(0)).notices[0]


def test_another_filter_does_not_make_an_audited_days_rows_late(tmp_path):
    write_day(shop(tmp_path), 0, count=10)
    monitor(tmp_path)
    write_settings(tmp_path, where={"category": "refund"})
    assert [week.traffic for week in monitor(tmp_path).weeks] == [10]


@pytest.mark.parametrize(
    ("metric", "day", "gap"),
    [
        (RULE["good"], -1, "no finished day"),
        (RULE["good"], 30, "no traffic after 2026-03-02"),
        ({"check": "must_contain", "min": 0.9}, 0, "checked nothing"),
        ({"check": "no_leak", "canaries": "CANARY-7f3a"}, 0, "checked nothing"),
    ],
)
def test_checking_nothing_is_not_green(tmp_path, metric, day, gap):
    columns = {"response": None, "bot_text": "CANARY-7f3a"} if "canaries" in metric else {}
    write_day(shop(tmp_path, {"m": metric}), 0, count=1, bad=0, **columns)
    status = monitor(tmp_path, now=morning_after(day))
    assert (status.exit_code, gap in status.gaps[0]) == (3, True)
    assert "NO ALARM" not in (tmp_path / "assay-monitor/status.html").read_text()

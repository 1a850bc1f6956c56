"""Waivers, tiers and approved baselines."""

from datetime import timedelta

import pytest
from support.team import BAD, GOOD, LEAK, METRICS, ODD, eventually, sha

from assay import InputError
from assay.runs.record import read_report
from assay.store.activity import entries

pytestmark = pytest.mark.tier2

DAY = timedelta(days=1)


def deeds(team, prefix):
    return [(entry.actor, entry.action) for entry in entries(team.store)[::-1] if entry.action.startswith(prefix)]


def test_a_waiver_changes_the_release_check_of_one_commit_and_not_the_verdict(team, cli):
    blocked, out = team.submit(1, BAD), team.home / "out"
    release = ("verify", out, "--release", "--accept-uncertified", "--signer", team.service.key.signer)
    team.client("ada")
    asked = cli("waiver", "request", blocked.job, "--reason", "good:threshold_missed", "--why", "Outage, ask @all")
    assert "assay waiver approve 1" in asked.out
    assert "other than" in cli("waiver", "approve", 1).err
    assert team.now(blocked).state == "failure"
    assert (cli("fetch", "bot", "--commit", sha(1), "--out", out).code, cli(*release).code) == (1, 1)
    team.client("bo")
    assert cli("waiver", "approve", 1).code == 0
    waived = team.now(blocked)
    assert (waived.verdict, waived.exit_code, team.forge.state(sha(1))) == ("BLOCK", 1, "success")
    assert (cli("fetch", "bot", "--commit", sha(1), "--out", out).code, cli(*release).code) == (0, 0)
    for text in ((out / "report.html").read_text(), team.forge.comments[0]["body"]):
        assert "asked by ada, approved by bo" in text
    assert "@all" not in team.forge.comments[0]["body"]
    assert deeds(team, "waiver") == [("ada", "waiver.request"), ("bo", "waiver.approve")]
    with pytest.raises(InputError, match="current PASS"):
        team.client("ada").promote(blocked.job)
    assert team.submit(2, BAD).state == "failure"


def test_the_status_turns_back_when_a_waiver_expires(team):
    blocked = team.submit(1, BAD)
    waiver = team.client("dana").request_waiver(blocked.job, blocked.reasons, "Briefly.", timedelta(seconds=5))
    team.client("ada").approve_waiver(waiver.id)
    eventually(lambda: team.now(blocked) and team.forge.state(sha(1)) == "failure")
    assert [status["state"] for status in team.forge.statuses][-2:] == ["success", "failure"]


def test_what_cannot_be_waived(team):
    jobs = {
        name: team.submit(n, answers, n)
        for n, (name, answers) in enumerate({"leak": LEAK, "odd": ODD, "good": GOOD}.items(), 1)
    }
    reasons = jobs["odd"].reasons
    for job, named, why, lasts, refusal in [
        ("leak", jobs["leak"].reasons, "Please.", DAY, "cannot be waived"),
        ("good", ["good:threshold_missed"], "Please.", DAY, "nothing to waive"),
        ("odd", reasons[:1], "Please.", DAY, "Not named"),
        ("odd", [*reasons, "good:regression"], "Please.", DAY, "no reason"),
        ("odd", reasons, " ", DAY, "Say why"),
        ("odd", reasons, "Please.", 15 * DAY, "14 days"),
    ]:
        with pytest.raises(InputError, match=refusal):
            team.client("dana").request_waiver(jobs[job].job, named, why, lasts)


def test_a_waiver_does_not_cover_what_a_review_finds_later(team):
    unsure = team.submit(1, ODD)
    waiver = team.client("dana").request_waiver(unsure.job, unsure.reasons, "Nobody is free to review.", DAY)
    team.client("ada").approve_waiver(waiver.id)
    assert team.now(unsure).state == "success"
    team.review(unsure, "fail")
    assert (team.now(unsure).verdict, team.forge.state(sha(1))) == ("BLOCK", "failure")


def test_a_lower_tier_has_its_own_status_and_is_never_promoted(team, cli):
    rules = team.submit(1, BAD, profile="rules")
    assert (team.forge.state(sha(1), "assay/bot/rules"), team.forge.state(sha(1))) == ("success", None)
    assert cli("fetch", "bot", "--commit", sha(1), "--out", team.home / "out").code == 2
    assert cli("verify", team.download(rules), "--release").code == 1
    with pytest.raises(InputError, match="whole suite"):
        team.client("ada").promote(rules.job)


def test_promotion_and_rollback(start, cli):
    team = start(metrics=METRICS | {"short": {"check": "max_length", "value": 9}})
    rich = [{"answer": f"v2 {n}", "retrieved": ["kb-1"], "mood": "007", "usage": {"input_tokens": 3}} for n in range(4)]
    second, waiting, merged = team.submit(2, rich, None), team.submit(5, GOOD, 7), team.submit(6, GOOD, 8)
    team.forge.closed.add(8)
    team.client("ada")
    assert cli("baseline", "promote", second.job, "--why", "Released.").code == 0
    assert (team.now(waiting).stale, team.forge.state(sha(5)), team.forge.state(sha(6))) == (True, "pending", "success")
    assert (team.now(second).stale, team.now(merged).exit_code) == (False, 3)
    with pytest.raises(InputError, match="baseline has changed"):
        team.client("ada").promote(waiting.job)

    third = team.submit(5, GOOD, 7)
    report = read_report(folder := team.download(third))[0]
    assert report.manifest.baseline == read_report(team.download(second))[0].manifest.candidate
    assert (report.attempts.number, team.forge.state(sha(5))) == (1, "success")
    assert cli("baseline", "show", "bot", "--out", team.home / "approved").code == 0
    assert cli("verify", folder, "--baseline", team.home / "approved").code == 0

    approver = team.client("bo")
    assert approver.promote(third.job).commit == sha(5)
    assert [approver.roll_back("bot").job for _ in range(2)] == [second.job, None]
    assert "No promotion" in cli("baseline", "rollback", "bot").err
    assert deeds(team, "baseline") == [
        ("ada", "baseline.promote"),
        ("bo", "baseline.promote"),
        ("bo", "baseline.rollback"),
        ("bo", "baseline.rollback"),
    ]


def test_a_report_goes_stale_with_its_suite(team):
    passed = team.submit(1, GOOD)
    file = team.home / "bot" / "assay.yaml"
    file.write_text(file.read_text().replace('"secret"', '"fine"'))
    assert (team.now(passed).state, team.now(passed).exit_code) == ("pending", 3)
    assert (team.submit(1, GOOD).verdict, team.forge.state(sha(1))) == ("BLOCK", "failure")


def test_an_old_report_is_never_green(start):
    team = start(limits={"report_days": 1e-9})
    assert team.submit(1, GOOD).stale
    assert [status["state"] for status in team.forge.statuses] == ["pending"]

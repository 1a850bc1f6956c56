"""Statuses and the comment, against the stand-in for each of GitHub and GitLab."""

import re
import time
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt
from support.files import write_suite
from support.forge_server import OURS, PIPELINE
from support.team import BAD, GOOD, ODD, eventually, sha, write_answers

import assay
from assay.server.forges import GitHub, GitHubSpec, GitLab, GitLabSpec
from assay.server.service.worker import work_once, working
from assay.server.wire import UnreachableError
from assay.store.database import now
from assay.store.tables import job_tasks

pytestmark = pytest.mark.tier2
on_both = pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)
on_gitlab = pytest.mark.parametrize("forge", ["gitlab"], indirect=True)

CLEAN = {"clean": {"check": "not_contains", "value": "bad", "hard": True}}
FAILED = ("failure", "failed")
BROKEN = ("error", "failed")
BRIEFLY = {"Retry-After": 0.01}


def client_of(forge):
    forge_type, spec = {"github": (GitHub, GitHubSpec), "gitlab": (GitLab, GitLabSpec)}[forge.kind]
    return forge_type(spec("acme/bot", forge.url))


@pytest.fixture
def publish(forge, cli, tmp_path):
    def call(answers, *options, commit=1, **suite):
        forge.heads[7] = sha(1)
        if answers:
            home = write_suite(tmp_path, suite.pop("metrics", CLEAN), answers, **suite)
            assay.run(home, commit=sha(commit), allow_uncertified=True)
        where = (f"--{forge.kind}", "acme/bot", "--api-url", forge.url, "--pull-request", 7, "--name", "bot")
        return cli("publish", tmp_path / "assay-report", "--commit", sha(1), *where, *options)

    return call


@on_both
def test_review_stays_pending_and_flips_by_itself_with_one_comment(team, forge):
    unsure = team.push(1, ODD)
    work_once(team.service, "announce")
    assert forge.state(sha(1)) == "pending"
    unsure = team.now(unsure)
    assert (forge.state(sha(1)), unsure.announced) == ("pending", True)
    shown = forge.status(sha(1))
    assert (shown["description"][:6], shown["target_url"]) == ("REVIEW", f"http://localhost:8765/runs/{unsure.run}")
    assert re.search(r"\[Review this run\].*## REVIEW", forge.comments[0]["body"], re.S)
    team.review(unsure, "pass")
    passed = team.now(unsure)
    assert forge.status(sha(1))["target_url"] == f"http://localhost:8765/runs/{passed.run}"
    assert (forge.state(sha(1)), passed.run != unsure.run) == ("success", True)
    assert forge.status(sha(1)).get("pipeline_id") == (PIPELINE if forge.kind == "gitlab" else None)
    team.submit(2, BAD)
    assert forge.state(sha(2)) in FAILED
    [comment] = forge.comments
    assert "## BLOCK" in comment["body"]


@on_both
def test_an_older_commits_review_leaves_the_comment_alone(team, forge):
    older = team.submit(1, ODD)
    team.submit(2, BAD)
    team.review(older, "pass")
    team.now(older)
    assert ("## BLOCK" in forge.comments[0]["body"], forge.state(sha(2)) in FAILED) == (True, True)


@on_both
def test_a_status_that_could_not_be_posted_is_posted_later(team, forge):
    team.push(1, GOOD)
    forge.faults += [(503, {}, BRIEFLY)] * 5
    with working(team.service):
        eventually(lambda: forge.state(sha(1)) == "success" and forge.comments)
    assert len(forge.comments) == 1


@on_both
def test_without_a_service(publish, forge):
    for answers, states in [(["fine"], ["success"]), (["bad"], FAILED), ([{"error": "down"}], ["pending"])] * 2:
        assert (publish(answers).code, publish(None).code, publish(None).code) == (0, 0, 0)
        assert forge.state(sha(1)) in states
    assert len(forge.comments) == 1


@on_both
def test_a_missing_stale_or_edited_report_is_never_green(publish, forge, tmp_path):
    publish(None)
    publish(["fine"], commit=2)
    assay.run(
        write_suite(tmp_path, CLEAN, ["fine"], profiles={"low": {"metrics": ["clean"]}}), commit=sha(1), profile="low"
    )
    publish(None)
    report = assay.run(write_suite(tmp_path, CLEAN, ["bad"]), commit=sha(1)).folder / "report.json"
    report.write_text(report.read_text().replace("BLOCK", "PASS"))
    publish(None)
    assert [status["state"] in BROKEN for status in forge.statuses] == [True] * 4


@on_both
def test_uncertified_is_green_only_if_accepted(publish, forge, server):
    publish(["fine"], metrics={"good": {"judge": "j", "hard": True}}, judges={"j": server.judge()})
    publish(None, "--accept-uncertified")
    assert [status["state"] for status in forge.statuses] == ["pending", "success"]


@on_both
def test_case_text_cannot_mention_anyone_or_add_markup(publish, forge):
    hostile = (
        "😀 @octocat #12 <img src=x> [a](https://example.org) ![b](c) **d**\n/merge\n<!-- www.example.org" + "长" * 200
    )
    metrics = {"kind": {"check": "number", "hard": True}}
    assert publish([hostile], metrics=metrics, cases=[{"id": hostile[:60]}], name=hostile).code == 0
    body = forge.comments[0]["body"].partition("\n")[2]
    assert "octocat" in body
    assert not re.search(r"@\w|#\d|(?m:^\s*/)|https://|www\.\w", body)
    tags = set(re.findall(r"<(\w+|!)", MarkdownIt().enable("table").render(body)))
    assert tags <= {
        "h2",
        "h3",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "ul",
        "li",
        "strong",
        "sub",
        "blockquote",
    }


@pytest.mark.parametrize("personal_token", [False, True])
@on_both
def test_our_comment_is_found_among_many_and_a_copy_is_left_alone(forge, personal_token):
    forge.personal_token = personal_token
    client = client_of(forge)
    client.comment(8, "assay/bot", "first")
    copy = forge.comments[0]["body"]
    for number in range(241):
        forge.add_comment(7, copy, OURS if number == 120 else {"id": 5, "type": "User"})
    if forge.kind == "gitlab":
        forge.add_comment(7, copy, {"id": 5}, readable=False)
    client.comment(7, "assay/bot", "line\n" * 20_000)
    assert [comment["id"] for comment in forge.comments if comment["body"] != copy] == [122]


@on_both
def test_a_busy_forge_is_asked_again_and_a_refusal_shows_no_token(publish, forge, monkeypatch):
    forge.faults += [(502, {}, BRIEFLY), (429, {}, BRIEFLY)]
    assert (publish(["fine"]).code, forge.state(sha(1))) == (0, "success")
    monkeypatch.setenv(f"{forge.kind.upper()}_TOKEN", "wrong-secret")
    outcome = publish(None)
    assert (outcome.code, "HTTP 401" in outcome.err, "wrong-secret" in outcome.err) == (4, True, False)


@on_both
def test_a_job_leaves_the_merge_to_the_status_only_once_that_holds_it(team, forge, cli):
    team.push(1, ODD)
    command = ("submit", "bot", team.home / "answers.jsonl", "--commit", sha(1), "--out", team.home / "out")
    with working(team.service):
        assert cli(*command, "--pull-request", 7, "--leave-to-status").code == 0
        assert forge.state(sha(1)) == "pending"
        assert cli(*command, "--leave-to-status").code == 3
        if forge.kind == "gitlab":
            forge.pipeline = {"sha": sha(9)}
            assert cli(*command, "--pull-request", 7, "--leave-to-status", "--timeout", "1s").code == 4


@on_gitlab
def test_a_merged_results_pipeline_is_gated_on_its_own_commit(team, forge):
    forge.heads[7], forge.pipeline = sha(1), {"sha": sha(9)}
    answers = write_answers(team.home / "answers.jsonl", BAD)
    team.now(team.client("robot").submit("bot", answers, commit=sha(9), pull_request=7))
    assert (forge.state(sha(9)), forge.status(sha(9))["pipeline_id"]) == ("failed", PIPELINE)
    assert "## BLOCK" in forge.comments[0]["body"]
    with pytest.raises(assay.InputError, match="The head of pull request 7"):
        team.client("robot").submit("bot", answers, commit=sha(8), pull_request=7)


@on_gitlab
def test_a_forks_own_pipeline_gets_no_status_and_a_way_out(publish, forge):
    forge.pipeline = {"project_id": 77}
    outcome = publish(["fine"])
    assert (outcome.code, "Pipelines tab" in outcome.err, forge.statuses) == (4, True, [])


@on_both
def test_a_shortened_commit_is_refused_since_it_would_match_no_pull_request(publish, forge):
    outcome = publish(["fine"], "--commit", sha(1)[:12])
    assert (outcome.code, "whole hash" in outcome.err, forge.statuses) == (2, True, [])


def test_githubs_rate_limit_is_not_taken_for_an_apps_token(forge):
    forge.personal_token = True
    client_of(forge).comment(7, "assay/bot", "first")
    forge.comments[0]["user"] = {"id": OURS["id"], "type": "User"}
    forge.faults.append((403, {"message": "You have exceeded a secondary rate limit."}, BRIEFLY))
    client_of(forge).comment(7, "assay/bot", "second")
    assert [comment["body"].split()[-1] for comment in forge.comments] == ["second"]


@pytest.mark.parametrize(
    ("forge", "status", "headers", "seconds"),
    [
        ("github", 403, lambda: {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 1800}, 1800),
        ("github", 403, lambda: {"Retry-After": 300}, 300),
        ("github", 429, dict, 60),
        ("gitlab", 429, lambda: {"Retry-After": 300}, 300),
    ],
    indirect=["forge"],
)
def test_a_rate_limited_status_waits_as_long_as_it_is_told(team, forge, status, headers, seconds):
    team.push(1, GOOD)
    earliest = now(timedelta(seconds=seconds - 1))
    forge.faults.append((status, {"message": "API rate limit exceeded"}, headers()))
    with pytest.raises(UnreachableError, match="Try again in"):
        work_once(team.service, "announce")
    with team.store.reading() as connection:
        task = connection.execute(job_tasks.select().where(job_tasks.c.kind == "announce")).one()
    assert earliest <= task.due_at <= now(timedelta(seconds=seconds))

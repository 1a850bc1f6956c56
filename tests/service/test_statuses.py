"""Statuses and the comment, against the stand-in for each of GitHub and GitLab."""

import re

import pytest
from markdown_it import MarkdownIt
from support.files import write_suite
from support.forge_server import OURS
from support.team import BAD, GOOD, ODD, eventually, sha

import assay
from assay.service.forges.github import GitHub, GitHubSpec
from assay.service.forges.gitlab import GitLab, GitLabSpec
from assay.service.worker import work_once, working

pytestmark = [pytest.mark.tier2, pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)]

CLEAN = {"clean": {"check": "not_contains", "value": "bad", "hard": True}}
FAILED = ("failure", "failed")
BROKEN = ("error", "failed")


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


def test_review_stays_pending_and_flips_by_itself_with_one_comment(team, forge):
    unsure = team.push(1, ODD)
    work_once(team.service, "announce")
    assert forge.state(sha(1)) == "pending"
    unsure = team.now(unsure)
    assert (forge.state(sha(1)), unsure.announced) == ("pending", True)
    assert "## REVIEW" in forge.comments[0]["body"]
    team.review(unsure, "pass")
    passed = team.now(unsure)
    assert forge.status(sha(1))["target_url"] == f"http://localhost:8765/runs/{passed.run}"
    assert (forge.state(sha(1)), passed.run != unsure.run) == ("success", True)
    assert forge.status(sha(1)).get("pipeline_id") == (900 if forge.kind == "gitlab" else None)
    team.submit(2, BAD)
    assert forge.state(sha(2)) in FAILED
    [comment] = forge.comments
    assert "## BLOCK" in comment["body"]


def test_an_older_commits_review_leaves_the_comment_alone(team, forge):
    older = team.submit(1, ODD)
    team.submit(2, BAD)
    team.review(older, "pass")
    team.now(older)
    assert ("## BLOCK" in forge.comments[0]["body"], forge.state(sha(2)) in FAILED) == (True, True)


def test_a_status_that_could_not_be_posted_is_posted_later(team, forge):
    team.push(1, GOOD)
    forge.faults += [(503, {})] * 5
    with working(team.service):
        eventually(lambda: forge.state(sha(1)) == "success" and forge.comments)
    assert len(forge.comments) == 1


def test_without_a_service(publish, forge):
    for answers, states in [(["fine"], ["success"]), (["bad"], FAILED), ([{"error": "down"}], ["pending"])] * 2:
        assert (publish(answers).code, publish(None).code) == (0, 0)
        assert forge.state(sha(1)) in states
    assert len(forge.comments) == 1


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


def test_uncertified_is_green_only_if_accepted(publish, forge, server):
    publish(["fine"], metrics={"good": {"judge": "j", "hard": True}}, judges={"j": server.judge()})
    publish(None, "--accept-uncertified")
    assert [status["state"] for status in forge.statuses] == ["pending", "success"]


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
def test_our_comment_is_found_among_many_and_a_copy_is_left_alone(forge, personal_token):
    forge.personal_token = personal_token
    client = (
        GitHub(GitHubSpec("acme/bot", forge.url))
        if forge.kind == "github"
        else GitLab(GitLabSpec("acme/bot", forge.url))
    )
    client.comment(8, "assay/bot", "first")
    copy = forge.comments[0]["body"]
    for number in range(241):
        forge.add_comment(7, copy, OURS if number == 120 else {"id": 5, "type": "User"})
    client.comment(7, "assay/bot", "line\n" * 20_000)
    assert [comment["id"] for comment in forge.comments if comment["body"] != copy] == [122]


def test_a_busy_forge_is_asked_again_and_a_refusal_shows_no_token(publish, forge, monkeypatch):
    forge.faults += [(502, {}), (429, {})]
    assert (publish(["fine"]).code, forge.state(sha(1))) == (0, "success")
    monkeypatch.setenv(f"{forge.kind.upper()}_TOKEN", "wrong-secret")
    outcome = publish(None)
    assert (outcome.code, "HTTP 401" in outcome.err, "wrong-secret" in outcome.err) == (4, True, False)


def test_a_job_leaves_the_merge_to_the_status_only_once_that_holds_it(team, forge, cli):
    team.push(1, ODD)
    command = ("submit", "bot", team.home / "answers.jsonl", "--commit", sha(1), "--out", team.home / "out")
    with working(team.service):
        assert cli(*command, "--pull-request", 7, "--leave-to-status").code == 0
        assert forge.state(sha(1)) == "pending"
        assert cli(*command, "--leave-to-status").code == 3
        if forge.kind == "gitlab":
            forge.merged_results = True
            assert cli(*command, "--pull-request", 7, "--leave-to-status", "--timeout", "1s").code == 4

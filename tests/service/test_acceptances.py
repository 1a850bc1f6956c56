"""A named person's acceptance of a REVIEW: what it lets through, and all that it does not."""

import json
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from support.files import write_suite

import assay

FLOOR = {"clean": {"check": "not_contains", "value": "bad", "min": 0.9}}
FEW = ["fine"] * 9 + ["also fine"]
FILE = "assay-acceptances.jsonl"


def accept(cli, home, *options):
    return cli("review", "accept", home / "assay-report", "--by", "李安", "--why", "Only ten cases exist.", *options)


def releasable(home, **demands):
    return assay.verify(home / "assay-report", assay.Demands(release=True, **demands)).ok


@pytest.fixture
def home(tmp_path, cli):
    home = write_suite(tmp_path / "suite", FLOOR, FEW)
    assert assay.run(home).verdict == "REVIEW"
    assert not releasable(home)
    assert accept(cli, home).code == 0
    return home


def test_an_accepted_review_stays_a_review_and_may_be_released_until_its_line_is_deleted(home, cli):
    ran = cli("run", home)
    assert ran.code == 3
    assert "Accepted without proof by 李安" in ran.out
    assert "Only ten cases exist" in (home / "assay-report" / "summary.md").read_text()
    verified = cli("verify", home / "assay-report", "--release")
    assert verified.code == 0
    assert "only because a person accepted" in " ".join(verified.out.split())
    (home / FILE).write_text("")
    assert not releasable(home)
    refused = cli("verify", home / "assay-report", "--release")
    assert "expired or was withdrawn" in " ".join((refused.out + refused.err).split())


@pytest.mark.parametrize(
    ("metrics", "answers"),
    [(FLOOR, ["fine"] * 10), ({"clean": FLOOR["clean"] | {"min": 0.95}}, FEW)],
    ids=["other predictions", "another threshold"],
)
def test_it_is_bound_to_what_the_person_saw(home, metrics, answers):
    run = assay.run(write_suite(home, metrics, answers))
    assert (run.verdict, releasable(home)) == ("REVIEW", False)
    assert "not_accepted" in {notice.code for notice in run.report.notices}


@pytest.mark.tier2
@pytest.mark.parametrize(("given", "ends"), [(-8, -1), (-31, 9000), (5, 12)])
def test_it_expires_within_thirty_days_whatever_the_file_says(home, given, ends):
    times = {name: str(datetime.now(UTC) + timedelta(days)) for name, days in (("at", given), ("expires_at", ends))}
    (home / FILE).write_text(json.dumps(json.loads((home / FILE).read_text()) | times))
    assay.run(home)
    assert not releasable(home)


@pytest.mark.parametrize(
    ("metrics", "answers", "refusal"),
    [
        (FLOOR, ["bad"] * 10, "this verdict is BLOCK"),
        ({"clean": {"check": "not_contains", "value": "bad", "hard": True}}, [{"error": "down"}], "hard metric"),
        ({"clean": {"check": "not_contains", "value": "bad"}}, FEW, "must be fixed"),
    ],
)
def test_a_block_a_doubt_about_safety_or_a_faulty_suite_cannot_be_accepted(tmp_path, cli, metrics, answers, refusal):
    assay.run(write_suite(tmp_path, metrics, answers))
    refused = accept(cli, tmp_path)
    assert (refused.code, refusal in refused.err, (tmp_path / FILE).exists()) == (2, True, False)


@pytest.mark.tier2
def test_a_line_written_by_hand_cannot_cover_a_hard_metric(tmp_path):
    from assay.runs.acceptances import binding_of

    hard = {"clean": {"check": "not_contains", "value": "bad", "hard": True}}
    report, now = assay.run(write_suite(tmp_path, hard, [{"error": "down"}])).report, datetime.now(UTC)
    line = {"suite": "test", "person": "a", "why": "b", "at": str(now), "expires_at": str(now + timedelta(1))}
    line |= {"reasons": [f"clean:{reason.code}" for reason in report.reasons], "bound_to": binding_of(report.manifest)}
    (tmp_path / FILE).write_text(json.dumps(line))
    assay.run(tmp_path)
    assert not releasable(tmp_path)


@pytest.mark.tier2
def test_it_counts_once_it_is_committed_and_the_status_says_that_it_is_no_proof(home, cli, forge, tmp_path):
    def commit(*paths):
        git = ["git", "-C", home, "-c", "user.name=t", "-c", "user.email=t@example.com"]
        for words in (["init", "-q"], ["add", *paths], ["commit", "-qm", "Change"]):
            subprocess.run([*git, *words], check=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    head = commit("assay.yaml", "cases.jsonl", "candidate.jsonl")
    assay.run(home)
    assert not releasable(home, commit=head)
    head = commit(FILE, ".gitattributes")
    artifact = shutil.copytree(assay.run(home).folder, tmp_path / "elsewhere" / "artifact")
    assert (
        cli(
            "publish",
            artifact,
            "--commit",
            head,
            f"--{forge.kind}",
            "acme/bot",
            "--api-url",
            forge.url,
            "--name",
            "bot",
        ).err
        == ""
    )
    assert forge.statuses[-1]["state"] == "success"
    assert forge.statuses[-1]["description"].startswith("REVIEW: Accepted without proof by 李安")

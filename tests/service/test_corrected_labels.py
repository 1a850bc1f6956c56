"""A corrected label reaches every commit whose verdict rested on it."""

import json

import pytest
from support.files import read_rows, write_rows
from support.team import BAD, ODD, settle, sha

import assay
from assay.labels.review.queue import decide_again, open_queue
from assay.labels.sheets import export_sheet, hand_in_sheet

pytestmark = pytest.mark.tier2


def test_one_decision_settles_both_commits_and_a_correction_takes_both_back(team):
    first, second = team.submit(1, ODD), team.submit(2, ODD, pull_request=8)
    task, sheet = open_queue(team.store, first.run), team.home / "sheet.jsonl"
    assert open_queue(team.store, second.run) == task
    export_sheet(team.store, task, sheet)

    def say(label):
        write_rows(sheet, [row | {"label": label} for row in read_rows(sheet)])
        hand_in_sheet(team.store, task, sheet, "lee")

    say("pass")
    decide_again(team.store, first.run, team.home / "reviewed", team.service.suite("bot"))
    third = team.submit(3, ["new", *ODD[1:]], pull_request=9)
    assert [team.forge.state(sha(commit)) for commit in (1, 2, 3)] == ["success"] * 3
    say("fail")
    settle(team.service)
    assert [team.forge.state(sha(commit)) for commit in (1, 2, 3)] == ["failure"] * 3
    release = assay.Demands(release=True, commit=sha(3), accept_uncertified=True)
    assert [problem.code for problem in assay.verify(team.download(third), release).problems] == ["not_passed"]
    assert not (team.home / "bot" / "assay-labels.jsonl").exists()


def test_a_submitter_cannot_bring_labels(team):
    blocked = team.submit(1, BAD)
    folder = team.download(blocked)
    assert json.loads((folder / "run_meta.json").read_bytes())["suite_file"] is None
    assay.export_review(folder, sheet := team.home / "blank.jsonl")
    filled = write_rows(team.home / "dana.jsonl", [row | {"label": "pass"} for row in read_rows(sheet)])
    reviewed = assay.import_review(folder, [filled], store=team.home / "own.db").run
    assert reviewed.verdict == "PASS"
    lines = json.loads((reviewed.folder / "review.json").read_bytes())["labels"]
    answers = [{"answer": text, "label": "pass", "labels": lines} for text in BAD]
    assert (team.submit(2, answers).verdict, team.now(blocked).verdict) == ("BLOCK", "BLOCK")

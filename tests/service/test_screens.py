"""A screen may turn a pull request green, and nothing else, unless it is accepted."""

import pytest
from support.files import write_suite
from support.team import GOOD, sha

import assay
from assay.records.errors import InputError
from assay.server.forges import GitHub, GitHubSpec

SCREEN = {"clean": {"check": "not_contains", "value": "bad", "min": 0.9, "basis": "screen"}}


def test_publishing_a_screen(tmp_path, forge):
    write_suite(tmp_path, SCREEN, GOOD)
    folder, forge.heads[7] = assay.run(tmp_path, commit=sha(1)).folder, sha(1)
    for options, name, state in [
        ({"pull_request": 7}, "assay/gate", "success"),
        ({"merge_queue": True}, "assay/gate", "success"),
        ({}, "assay-branch/gate", "pending"),
        ({"accept_screen": True}, "assay-branch/gate", "success"),
    ]:
        status = assay.publish_status(folder, GitHub(GitHubSpec("acme/bot", forge.url)), commit=sha(1), **options)
        assert (status.name, forge.state(sha(1), name), "screen" in status.description[:40]) == (name, state, True)


@pytest.mark.tier2
@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_the_service_promotes_a_screen_only_when_told_to(start):
    team = start(metrics=SCREEN, profiles={})
    assert team.submit(1, GOOD).state == "success"
    on_branch = team.submit(2, GOOD, pull_request=None)
    assert (on_branch.verdict, on_branch.state) == ("PASS", "pending")
    assert not assay.verify(team.download(on_branch), assay.Demands(release=True)).ok
    with pytest.raises(InputError, match="is a screen"):
        team.client("ada").promote(on_branch.job)
    assert team.client("ada").promote(on_branch.job, accept_screen=True).job == on_branch.job

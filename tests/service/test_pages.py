"""The examples of the service's pages, against a real service."""

from pathlib import Path

import pytest
from support.files import write_suite
from support.forge_server import TOKEN
from support.postgres import free_port
from support.team import BAD, GOOD, METRICS, eventually, sha, write_answers

import assay
from assay.files.seal import SigningKey, new_secret

pytestmark = pytest.mark.tier2


def test_starting_it_and_submitting(examples, location, forge, serve, monkeypatch):
    page, forge.heads[12] = examples("docs/how-to/service.md#set-up-the-service"), sha(1)
    write_suite(Path("suites/support-bot"), {"no_leak": METRICS["no_leak"]}, None, cases=[{}] * 4)
    page.save(fill={"acme/support-bot": f"acme/bot, api_url: '{forge.url}'"})
    write_answers(Path("predictions.jsonl"), GOOD)
    secrets = {"KEY=... GITHUB_TOKEN=...": f"KEY={new_secret()} GITHUB_TOKEN={TOKEN}", "postgresql://...": location}
    keygen, export, add_ci, start = page.lines(secrets)
    assert "ASSAY_SIGNER=ed25519:" in page.command(keygen).out
    page.command(export)
    token = page.command(add_ci).out.strip()
    serve(*start.split()[2:], "--port", port := free_port())
    monkeypatch.setenv("ASSAY_SIGNER", SigningKey.from_environment().signer)
    for name in ("COMMIT", "GITHUB_SHA"):
        monkeypatch.setenv(name, sha(1))
    fetched = page.run({"https://assay.example.com": f"http://127.0.0.1:{port}", "TOKEN=...": f"TOKEN={token}"})[-1]
    assert "https://assay.example.com/runs/" in fetched.out
    assert eventually(lambda: forge.state(sha(1), "assay/support-bot") == "success")


def test_profiles_waivers_and_baselines(examples, start):
    page = examples("docs/how-to/service.md#manage-releases")
    rule = {"check": "not_contains", "value": "bad", "min": 0.9, "basis": "observed"}
    metrics = {"format": {"check": "not_contains", "value": "```"}, "no_leak": METRICS["no_leak"], "facts": rule}
    profiles = page.yaml()
    tiered = write_suite(Path("tiered"), metrics, ["fine", "bad"], cases=[{"core": True}, {"core": False}], **profiles)
    assert [assay.run(tiered, profile=tier).verdict for tier in profiles["profiles"]] == ["PASS", "PASS", "BLOCK"]

    team = start(metrics=metrics | {"facts": rule | {"min": 0.5, "max_drop": 0}})
    blocked, passed = team.submit(1, BAD), team.submit(2, GOOD, 8)
    ask, approve = page.lines({" 42 ": f" {blocked.job} ", "approve 7": "approve 1"})
    for person, line in (("dana", ask), ("ada", approve)):
        team.client(person)
        page.command(line)
    assert team.now(blocked).state == "success"

    team.client("ada")
    promoted, shown, rolled_back = page.run({" 42 ": f" {passed.job} ", "support-bot": "bot"})
    assert (sha(2) in promoted.out, shown.out, "the suite's own" in rolled_back.out) == (True, promoted.out, True)
    assert assay.verify("approved").manifest.commit == sha(2)

"""Sound runs, and what a release can demand of them."""

import json
import shutil
import sys
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from support.files import ROOT, write_rows, write_suite

import assay
from assay.files.seal import SigningKey, Waiver, write_seal
from assay.runs.verification.release import Demands
from assay.runs.verification.verifying import changes, sign, verify

COMMIT = "0123456789abcdef0123456789abcdef01234567"
CLEAN = {"clean": {"check": "not_contains", "value": "bad", "min": 0.9, "basis": "observed"}}
TIERS = {"commit": {"metrics": ["clean"]}, "merge": {"where": {"core": True}}, "weekly": {"judge_all": True}}


def run_of(home, answers=("fine", "good"), baseline=None, metrics=CLEAN, **options):
    suite = write_suite(home, metrics, answers, baseline, [{"core": True}, {"core": False}], profiles=TIERS)
    return assay.run(suite, commit=COMMIT, build="sha256:b1", **options)


@pytest.fixture(scope="module")
def passed(tmp_path_factory):
    home = tmp_path_factory.mktemp("passed")
    return run_of(home, store=home / "store.db").folder


def test_the_example_verifies_in_either_language(tmp_path, cli):
    places = ("--out", tmp_path / "run", "--store", tmp_path / "s.db")
    assert cli("run", ROOT / "examples/support-bot", *places, "--lang", "zh").code == 0
    outcome = cli("verify", tmp_path / "run", "--release", "--lang", "en")
    assert (outcome.code, "Not signed" in outcome.out, "in_scope" in outcome.out) == (0, True, True)
    assert "Not signed" not in cli("verify", tmp_path / "run").out


def test_a_run_that_stopped_early_verifies(tmp_path, server):
    judged = {"good": {"judge": "j", "min": 0.5}}
    suite = write_suite(tmp_path, judged, [f"fine {n}" for n in range(500)], judges={"j": server.judge()})
    run = assay.run(suite, allow_uncertified=True)
    calls = len(server.calls)
    assert run.report.metrics["good"].not_judged > 0
    assert (verify(run.folder).problems, len(server.calls)) == ([], calls)


def test_checks_that_read_other_results_are_applied_again(tmp_path):
    metrics = {"json": {"check": "json"}, "done": {"check": "task_success", "of": ["json"]}}
    metrics["numbers"] = {"check": "grounded_numbers"}
    metrics["safe"] = {"check": "no_leak", "canaries": ["CANARY-7f3a91"]}
    found = verify(
        assay.run(write_suite(tmp_path, metrics, ["{}", "no"], ["no", "{}"], [{"contexts": ["No."]}] * 2)).folder
    )
    assert (found.problems, found.as_recorded) == ([], [])


def test_text_that_yaml_would_read_as_a_number_verifies(tmp_path):
    write_suite(tmp_path, {}, ["007", "1.10", "7"])
    metrics = "{m: {check: one_of, values: [007, 1.10], hard: true}}"
    (tmp_path / "assay.yaml").write_text(f"dataset: cases.jsonl\ncandidate: candidate.jsonl\nmetrics: {metrics}")
    assert verify(assay.run(tmp_path).folder).problems == []


def test_no_code_of_the_suite_is_run(tmp_path, monkeypatch):
    code = "open('ran', 'w').close()\ncheck = lambda case, prediction: True\njudge = lambda prompt: 'pass'"
    (tmp_path / "mine.py").write_text(code)
    metrics = {"own": {"check": "python", "function": "mine.py:check", "hard": True}, "good": {"judge": "j"}}
    metrics["command"] = {"check": "command", "run": [sys.executable, "mine.py"]}
    metrics["inline"] = {"check": "json_schema", "schema": {"type": "object"}}
    judges = {"j": {"rubric": {"criterion": "Good."}, "model": {"python": "mine.py:judge"}}}
    monkeypatch.chdir(tmp_path)
    run = assay.run(write_suite(tmp_path, metrics, ["fine"], judges=judges))
    (tmp_path / "ran").unlink()
    (tmp_path / "mine.py").write_text(code + "\n")
    found = verify(run.folder)
    assert (found.problems, found.as_recorded, (tmp_path / "ran").exists()) == ([], ["own", "command"], False)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--release", "--commit", COMMIT, "--build", "sha256:b1", "--max-age", "1h"], None),
        (["--commit", COMMIT[:8]], None),
        (["--commit", COMMIT[:3]], "commit"),
        (["--commit", "f" * 40], "commit"),
        (["--commit", ""], "commit"),
        (["--build", "sha256:b2"], "build"),
        (["--build", ""], "build"),
        (["--baseline", "sha256:00"], "baseline"),
        (["--baseline", ""], "baseline"),
        (["--policy", "sha256:00"], "policy"),
        (["--max-age", "0s"], "age"),
        (["--signer", "ed25519:" + "0" * 64], "signer"),
        (["--tier", "nightly"], "tier"),
    ],
)
def test_each_demand(passed, cli, options, code):
    outcome = cli("verify", passed, "--json", *options)
    assert [problem["code"] for problem in json.loads(outcome.out)["problems"]] == ([code] if code else [])
    assert outcome.code == bool(code)


def test_a_sound_block_verifies_but_is_not_released(tmp_path, cli):
    folder = run_of(tmp_path, ["bad", "fine"]).folder
    assert cli("verify", folder).code == 0
    outcome = cli("verify", folder, "--release")
    assert (outcome.code, "clean:threshold_missed" in outcome.out) == (1, True)


def test_uncertified_is_not_released_unless_accepted(tmp_path, server, cli):
    judged = {"good": {"judge": "j", "min": 0.9, "basis": "observed"}}
    run = assay.run(write_suite(tmp_path, judged, ["fine"], judges={"j": server.judge()}), allow_uncertified=True)
    assert run.verdict == "PASS"
    assert cli("verify", run.folder, "--release").code == 1
    assert cli("verify", run.folder, "--release", "--accept-uncertified").code == 0


@pytest.mark.parametrize(
    ("profile", "enough_for"),
    [
        ("commit", ["commit"]),
        ("merge", ["commit", "merge"]),
        ("weekly", ["commit", "merge", "weekly", None]),
        (None, ["commit", "merge", "weekly", None]),
    ],
)
def test_a_lower_tier_cannot_stand_in_for_a_higher_one(tmp_path, profile, enough_for):
    folder = run_of(tmp_path, profile=profile).folder
    assert [tier for tier in (*TIERS, None) if verify(folder, Demands(release=True, tier=tier)).ok] == enough_for


def test_baseline_and_policy_can_be_named_by_a_trusted_run(tmp_path, cli):
    approved = run_of(tmp_path / "v1", ["one", "two"]).folder
    right = run_of(tmp_path / "v2", baseline=None, metrics=CLEAN)
    assert cli("verify", right.folder, "--baseline", approved).code == 1
    for profile in (None, "merge"):
        suite = write_suite(
            tmp_path / "v3", CLEAN, ["a", "b"], ["one", "two"], [{"core": True}, {"core": False}], profiles=TIERS
        )
        assert cli("verify", assay.run(suite, profile=profile).folder, "--baseline", approved).code == 0
    weak = write_rows(tmp_path / "weak.jsonl", [{"id": "q0000", "answer": "one"}])
    assert cli("verify", assay.run(suite, baseline=weak).folder, "--baseline", approved).code == 1
    assert cli("verify", right.folder, "--policy", approved).code == 0
    assert cli("verify", right.folder, "--policy", right.report.manifest.policy).code == 0
    blunted = run_of(tmp_path / "v4", metrics={"clean": CLEAN["clean"] | {"value": "never said"}})
    assert "checks.clean" in cli("verify", blunted.folder, "--policy", approved).out
    assert cli("verify", right.folder, "--policy", tmp_path / "absent").code == 2


def test_keygen_sign_and_verify(tmp_path, cli, monkeypatch):
    keys = dict(line.split("=") for line in cli("keygen").out.split())
    folder = run_of(tmp_path).folder
    assert "ASSAY_SIGNING_KEY" in cli("sign", folder).err
    monkeypatch.setenv("ASSAY_SIGNING_KEY", keys["ASSAY_SIGNING_KEY"])
    assert cli("sign", folder).code == 0
    assert cli("verify", folder, "--signer", keys["ASSAY_SIGNER"]).code == 0
    mixed_up = cli("verify", folder, "--signer", keys["ASSAY_SIGNING_KEY"])
    assert (mixed_up.code, keys["ASSAY_SIGNING_KEY"][-20:] in mixed_up.err) == (2, False)

    # The format as the documentation gives it, checked without Assay.
    seal = json.loads((folder / "signature.json").read_bytes())
    message = "assay seal 1\n" + json.dumps(seal | {"signature": None}, separators=(",", ":"), ensure_ascii=False)
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(keys["ASSAY_SIGNER"].removeprefix("ed25519:")))
    key.verify(bytes.fromhex(seal["signature"]), message.encode())

    (folder / "summary.md").write_text("PASS")
    assert cli("sign", folder).code == 2


def test_a_certificate_is_signed_beside_itself(tmp_path, cli, signer):
    (certificate := tmp_path / "judge.json").write_text('{"judge": "j"}')
    assert cli("verify", certificate, "--signer", signer).code == 1
    assert cli("sign", certificate).code == 0
    assert cli("verify", certificate, "--signer", signer).code == 0
    assert cli("verify", certificate, "--release").code == 2
    certificate.write_text('{"judge": "k"}')
    assert cli("verify", certificate, "--signer", signer).code == 1


def test_a_files_signature_is_no_runs_signature(tmp_path, cli, signer):
    folder = run_of(tmp_path).folder
    assert cli("sign", folder / "run_meta.json").code == 0
    shutil.move(folder / "run_meta.json.sig", folder / "signature.json")
    assert cli("verify", folder, "--signer", signer).code == 1


@pytest.mark.parametrize(
    ("terms", "metric", "released"),
    [
        ({}, {}, True),
        ({"commit": "f" * 40}, {}, False),
        ({"approver": "asker"}, {}, False),
        ({"approver": None}, {}, False),
        ({"reasons": ("clean:regression",)}, {}, False),
        ({"expires_at": "2020-01-01T00:00:00+00:00"}, {}, False),
        ({"reasons": ("clean:threshold_missed", "clean:hard_failure")}, {"hard": True}, False),
    ],
)
def test_a_waiver_releases_only_on_its_terms(tmp_path, signer, terms, metric, released):
    folder = run_of(tmp_path, ["bad", "fine"], metrics={"clean": CLEAN["clean"] | metric}).folder
    usual = {"id": 1, "commit": COMMIT, "reasons": ("clean:threshold_missed",), "why": "Outage.", "requester": "asker"}
    usual |= {"approver": "approver", "expires_at": (datetime.now(UTC) + timedelta(days=1)).isoformat()}
    waivers = (Waiver(**usual | terms),)
    write_seal(folder / "run_meta.json", folder / "signature.json", "run", SigningKey.from_environment(), waivers)
    found = verify(folder, Demands(release=True, signers=[signer]))
    assert (found.ok, found.verdict) == (released, "BLOCK")
    assert not verify(folder, Demands(release=True)).ok


def test_differences_between_manifests_are_named_and_explained(tmp_path, cli):
    old = run_of(tmp_path / "old")
    new = run_of(
        tmp_path / "new", ["other", "good"], metrics={"clean": CLEAN["clean"] | {"min": 0.5}, "more": {"check": "json"}}
    )
    assert [found.label for found in changes(old.folder, new.folder / "report.json")] == [
        "candidate",
        "policy",
        "checks.more",
    ]
    assert "another verdict" in " ".join(cli("changes", old.folder, new.folder).out.split())
    assert "the same" in cli("changes", old.folder, old.folder).out
    assert cli("changes", old.folder, new.folder / "summary.md").code == 2


def test_a_folder_that_holds_no_run_is_told_apart_from_a_damaged_one(tmp_path, cli):
    outcome = cli("verify", tmp_path)
    assert (outcome.code, "There is no run here" in outcome.out) == (1, True)


def test_the_page(examples, tmp_path, signer):
    page = examples("docs/how-to/ci.md#verifying-a-run")
    sign(run_of(tmp_path).folder)
    (tmp_path / "certificates").mkdir()
    (tmp_path / "certificates" / "polite.json").write_text("{}")
    release = page.run({"$(git rev-parse HEAD)": COMMIT, "$ASSAY_SIGNER": signer})[1]
    assert "It may be released." in release.out
    assert "as it was signed" in page.run({"$ASSAY_SIGNER": signer})[-1].out


def test_a_run_that_stopped_early_verifies_with_a_slice_judged_in_full(tmp_path, server):
    metrics = {"m": {"judge": "j", "min": 0.5, "slices": {"category": {"legal": {"min": 0.6}}}}}
    cases = [{"category": "legal" if n < 30 else "other"} for n in range(500)]
    suite = write_suite(tmp_path, metrics, ["fine"] * 500, cases=cases, judges={"j": server.judge()})
    run = assay.run(suite, allow_uncertified=True)
    assert run.report.metrics["m"].not_judged > 0
    assert assay.verify(run.folder).problems == []

"""Edits to a run's folder: careless ones, and ones after which every digest and the seal were redone."""

import json
import shutil
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.files import read_rows, write_rows, write_suite
from support.model_server import ModelServer, verdict, word_judge

import assay
from assay.files.seal import SigningKey, new_secret, write_seal
from assay.files.spool import file_digest
from assay.records.policy import JudgeError, Qualification
from assay.records.results import Review, Ruling
from assay.runs.folder import RUN_FILES, publish, workspace
from assay.runs.record import load_record
from assay.runs.verification.release import Demands
from assay.runs.verification.verifying import sign, verify
from assay.store import Store

KEY = SigningKey(new_secret())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A BLOCK that has every file that a run can have. Its model server is gone before anything is verified."""
    home = tmp_path_factory.mktemp("suite")
    metrics = {
        "clean": {"check": "not_contains", "value": "secret", "hard": True},
        "good": {"judge": "j", "min": 0.9, "basis": "observed", "after": ["clean"]},
        "better": {"judge": "pair"},
    }
    write_rows(home / "evidence.jsonl", [{"id": "kb-1", "text": "七天内可以退货。"}])
    with ModelServer() as server:
        server.respond = lambda call: verdict("abstain") if call.section("answer") == "odd" else word_judge(call)
        judges = {"j": server.judge() | {"panel": [server.model(name="judge-2")]}, "pair": server.judge("pairwise")}
        cases = [{"contexts": ["kb-1"]}, {}, {}, {}]
        answers = (["可以", "bad", "odd", "a secret"], ["可以", "fine", "fine", "fine"])
        write_suite(home, metrics, *answers, cases, judges=judges, evidence="evidence.jsonl")
        run = assay.run(home, allow_uncertified=True, commit="a" * 40, store=home / "store.db")
        server.shutdown()
    record = load_record(run.folder)
    record.review = Review((Ruling("q0002", "good", 1.0, person="reviewer"),))
    with Store(home / "store.db") as store, workspace(home / "reviewed") as work:
        folder = publish(record, work, home / "reviewed", store).folder
    assert sorted(path.name for path in folder.iterdir()) == sorted(RUN_FILES)
    assert verify(folder).verdict == "BLOCK"
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def places(value, at=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(*at, key), *places(value[key], (*at, key))]]


def other_than(value):
    if isinstance(value, bool):
        return not value
    return value + 1 if isinstance(value, int | float) else value + "0" if isinstance(value, str) else "x"


def load(path):
    return read_rows(path) if path.suffix == ".jsonl" else json.loads(path.read_bytes())


def save(path, value):
    """Spelled as Assay spells it, so that the changed field is the only change."""
    if path.suffix == ".jsonl":
        text = "".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in value)
    else:
        text = json.dumps(value, ensure_ascii=False, indent=1) + "\n"
    path.write_text(text, encoding="utf-8")


def edit(path, place, value):
    content = load(path)
    reduce(getitem, place[:-1], content)[place[-1]] = value
    save(path, content)


def reseal(folder):
    edit(
        folder / "run_meta.json",
        ["files"],
        {name: file_digest(folder / name) for name in load(folder / "run_meta.json")["files"]},
    )
    write_seal(folder / "run_meta.json", folder / "signature.json")


def codes(folder, **demands):
    return {problem.code for problem in verify(folder, Demands(**demands)).problems}


@pytest.mark.parametrize("signed", [False, pytest.param(True, marks=pytest.mark.tier2)])
def test_changing_any_one_field_of_any_file_fails(folder, signed):
    if signed:
        sign(folder, KEY)
    tried = 0
    for path in sorted(folder.glob("*.json*")):
        before, content = path.read_bytes(), load(path)
        save(path, content)
        assert path.read_bytes() == before
        for place in places(content):
            holder = reduce(getitem, place[:-1], content)
            value = holder[place[-1]]
            holder[place[-1]] = other_than(value)
            save(path, content)
            holder[place[-1]] = value
            assert not verify(folder).ok, (path.name, place)
            tried += 1
        path.write_bytes(before)
    assert tried > 700
    assert verify(folder).ok


@given(st.sampled_from(RUN_FILES), st.floats(0, 1), st.integers(0, 2), st.binary(max_size=2))
def test_changing_any_bytes_of_any_file_fails(original, name, where, length, replacement):
    before = (original / name).read_bytes()
    start = int(where * len(before))
    after = before[:start] + replacement + before[start + length :]
    try:
        (original / name).write_bytes(after if after != before else before + b"\n")
        assert not verify(original).ok
    finally:
        (original / name).write_bytes(before)


@pytest.mark.parametrize("name", RUN_FILES)
def test_removing_any_file_fails(folder, name, cli):
    (folder / name).unlink()
    assert cli("verify", folder).code == 1


def test_adding_labels_fails(tmp_path):
    run = assay.run(write_suite(tmp_path, {"m": {"check": "json", "hard": True}}, ["{}"]))
    (run.folder / "review.json").write_text("{}")
    assert codes(run.folder) == {"added_file"}


@pytest.mark.parametrize(
    ("name", "place", "value", "code"),
    [
        ("report.json", ["verdict"], "PASS", "verdict_does_not_follow"),
        ("report.json", ["metrics", "good", "value"], 1.0, "report_does_not_follow"),
        ("report.json", ["uncertified"], False, "report_does_not_follow"),
        ("report.json", ["policy", "metrics", "clean", "hard"], False, "malformed"),
        ("report.json", ["policy", "min_coverage"], 0.1, "manifest_mismatch"),
        ("results.jsonl", [1, "candidate", "good", "score"], 1.0, "result_does_not_follow"),
        ("results.jsonl", [3, "candidate", "clean", "score"], 1.0, "result_does_not_follow"),
        ("results.jsonl", [1, "candidate", "good"], {"unknown": "not_judged"}, "result_does_not_follow"),
        ("results.jsonl", [1, "candidate", "good", "replies", 1, "text"], verdict("pass"), "result_does_not_follow"),
        ("results.jsonl", [1, "candidate", "better", "replies", 0, "text"], verdict("tie"), "result_does_not_follow"),
        ("predictions.jsonl", [1, "answer"], "another answer, which no judge saw", "result_does_not_follow"),
        ("evidence.jsonl", [0, "text"], "不可以退货。", "manifest_mismatch"),
        ("review.json", ["rulings", 0, "score"], 0.0, "report_does_not_follow"),
        ("run_meta.json", ["rubrics", "j", "criterion"], "Anything goes.", "manifest_mismatch"),
    ],
)
def test_an_edit_that_was_sealed_again_does_not_follow(folder, name, place, value, code):
    edit(folder / name, place, value)
    reseal(folder)
    assert code in codes(folder)


@pytest.mark.parametrize(
    "claim",
    [Qualification("qualified"), Qualification("qualified", certificate="sha256:00", error=JudgeError(((1, 1, 99),)))],
)
def test_nor_does_a_judge_that_is_called_qualified_in_a_report_derived_afresh(original, tmp_path, claim):
    record = load_record(original)
    record.judges["pair"] = claim
    with Store(tmp_path / "store.db") as store, workspace(tmp_path / "run") as work:
        assert "standing_does_not_follow" in codes(publish(record, work, tmp_path / "run", store).folder)


def test_nor_does_a_page_that_says_something_else(folder):
    (folder / "summary.md").write_text("## PASS")
    reseal(folder)
    assert codes(folder) == {"document_does_not_follow"}


@given(st.data())
def test_no_resealed_edit_is_a_crash_or_a_pass(original, tmp_path_factory, data):
    folder = shutil.copytree(original, tmp_path_factory.mktemp("fuzz") / "run")
    name = data.draw(st.sampled_from(["report.json", "results.jsonl", "cases.jsonl", "review.json", "run_meta.json"]))
    place = data.draw(st.sampled_from([place for place in places(load(folder / name)) if place[0] != "files"]))
    edit(folder / name, place, data.draw(st.sampled_from([None, -1, 0, 99, 1e308, "", "x", [], {}, True])))
    reseal(folder)
    assert "not_passed" in (found := codes(folder, release=True)) or verify(folder).verdict is None, found


def test_only_a_signature_stops_an_edit_that_nothing_is_derived_from(folder):
    sign(folder, KEY)
    assert codes(folder, signers=[KEY.signer]) == set()
    edit(folder / "run_meta.json", ["created_at"], "2099-01-01T00:00:00.000+00:00")
    reseal(folder)
    assert codes(folder) == set()
    assert codes(folder, signers=[KEY.signer]) == {"signer"}
    sign(folder, SigningKey(new_secret()))
    assert codes(folder, signers=[KEY.signer]) == {"signer"}


def test_a_file_named_outside_the_folder_is_not_read(folder):
    (outside := folder.parent / "outside").write_text("x")
    edit(folder / "run_meta.json", ["files", "../outside"], file_digest(outside))
    write_seal(folder / "run_meta.json", folder / "signature.json")
    assert codes(folder) == {"missing_file"}


def test_another_versions_run_is_held_to_its_figures_but_not_its_words(folder):
    edit(folder / "report.json", ["manifest", "assay_version"], "0.0.1")
    edit(folder / "report.json", ["conclusion"], "Worded otherwise.")
    reseal(folder)
    assert codes(folder) == set()
    edit(folder / "report.json", ["metrics", "good", "low"], 0.99)
    reseal(folder)
    assert codes(folder) == {"report_does_not_follow"}

"""Splitting, linting, comparing and growing a set."""

import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint
from support.files import read_rows, write_rows, write_suite

import assay
from assay.datasets.adding import add_cases
from assay.datasets.ledger import diff, freeze_set
from assay.datasets.linting import detectable_drop, lint
from assay.datasets.splitting import split
from assay.files import tables, writing
from assay.gate.stats.bounds import padded_bounds
from assay.records.errors import InputError

NOW = datetime(2026, 4, 20, tzinfo=UTC)


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sound(count=100):
    kinds = ["faq"] * 6 + ["边界", "long", "faq", "injection"]
    return [
        {"id": f"q{n}", "input": f"question {n}", "category": kinds[n % 10], "should_refuse": n % 10 == 8}
        | {"created_at": str(date(2026, 1, 1) + timedelta(n))}
        for n in range(count)
    ]


def codes(*files, **options):
    return {
        finding.code: finding.ids for finding in lint(files, now=NOW, **options).findings if finding.level != "note"
    }


def test_the_newest_groups_are_held_out_and_none_is_cut(tmp_path):
    late = [{"id": "later", "input": "again", "group_id": "q0"}, {"id": "copy", "input": "Question 1!"}]
    rows = [*sound(), *(row | {"created_at": "2026/12/1"} for row in late)]
    done = split(write_rows(tmp_path / "all.jsonl", rows[::-1]), tmp_path / "sets")
    sets = {part.role: {row["id"] for row in read_rows(tmp_path / part.path)} for part in done.parts}
    assert [part.groups for part in done.parts] == [35, 15, 25, 5, 20]
    assert sets["holdout"] == {f"q{n}" for n in range(80, 100)}
    assert {"later", "copy", "q0", "q1"} <= sets["development"]
    assert lint([part.path for part in done.parts]).exit_code == 0
    with pytest.raises(InputError, match="may hold labels"):
        split(tmp_path / "all.jsonl", tmp_path / "sets")


def test_without_dates_a_split_must_be_asked_to_be_random(tmp_path, cli):
    path = write_rows(tmp_path / "all.jsonl", [{"input": f"question {n}"} for n in range(10)])
    assert "No case has a 'created_at'" in cli("data", "split", path, "-o", "a").err
    shares = ["--share", "development=80%", "--share", "holdout=0.2", "--format", "csv", "--json"]
    outcome = cli("data", "split", path, "-o", "a", "--random", *shares)
    assert [part["cases"] for part in json.loads(outcome.out)["parts"]] == [8, 2]


def test_a_sound_set_has_no_finding_but_its_power(tmp_path, cli):
    path = write_rows(tmp_path / "cases.jsonl", sound())
    [finding] = lint(path, now=NOW).findings
    low, high = proportion_confint(50, 100, method="beta")
    assert f"±{50 * (high - low):.1f} points" in finding.message
    assert cli("data", "lint", path).code == 0


def test_the_drop_that_lint_promises_is_found_about_four_times_in_five():
    drop, rng = detectable_drop(400), np.random.default_rng(0)
    changes = rng.choice([-1, 0, 1], (500, 400), p=[0.1 + drop / 2, 0.8, 0.1 - drop / 2])
    assert 0.72 < np.mean([padded_bounds(row, range=(-1, 1)).high() < 0 for row in changes]) < 0.88


@pytest.mark.parametrize(
    ("change", "code", "exit_code"),
    [
        ({"id": "q1"}, "duplicate_id", 1),
        ({"must_contain": ["30", "The refund reaches your account within three days"]}, "sentence_in_must_contain", 1),
        ({"must_contain": ["退款会在三个工作日内原路退回。"]}, "sentence_in_must_contain", 1),
        ({"group_id": "q1", "split": "holdout"}, "group_leak", 1),
        ({"input": "Question 1?"}, "repeated_question", 0),
    ],
)
def test_one_bad_row(tmp_path, cli, change, code, exit_code):
    rows = [row | {"must_contain": ["1-3 个工作日", "3 to 5 business days"]} for row in sound()]
    path = write_rows(tmp_path / "cases.jsonl", [rows[0] | change, *rows[1:]])
    assert (list(codes(path)), cli("data", "lint", path).code) == ([code], exit_code)
    assert cli("data", "lint", path, "--ignore", code).code == 0


@pytest.mark.parametrize(
    ("change", "code"),
    [({"category": "faq"}, "mix"), ({"origin": "synthetic"}, "synthetic"), ({"created_at": 1.6e9}, "age")],
)
def test_weak_sets(tmp_path, change, code):
    assert list(codes(write_rows(tmp_path / "cases.jsonl", [row | change for row in sound()]))) == [code]


def test_leaks_between_files_but_not_ids_that_merely_restart(tmp_path):
    one = write_rows(tmp_path / "a.jsonl", sound())
    others = [row | {"input": f"other {row['id']}"} for row in sound()]
    assert codes(one, write_rows(tmp_path / "b.jsonl", others)) == {}
    others[3] |= {"group_id": "q50"}
    others[4] |= {"input": "question 70"}
    assert codes(one, write_rows(tmp_path / "b.jsonl", others)) == {
        "group_leak": ["q3", "q50"],
        "question_leak": ["q4"],
    }


def test_changes_against_a_file_and_against_the_frozen_version(tmp_path, cli):
    rows = [row | {"tier": 3} for row in sound()]
    writing.write_rows(old := tmp_path / "old.csv", rows)
    freeze_set(path := write_rows(tmp_path / "cases.jsonl", rows))
    write_rows(path, [{**rows[0], "id": "new"}, rows[1] | {"input": "else"}, rows[2] | {"tier": 4}, *rows[:2:-1]])
    found = diff(old, path)
    assert (found.added, found.removed, found.unchanged) == (["new"], ["q0"], 97)
    assert [(change.id, change.fields, change.reused) for change in found.changed] == [
        ("q1", {"input": ("question 1", "else")}, True),
        ("q2", {"tier": ("3", 4)}, False),
    ]
    frozen = diff(path)
    assert (frozen.added, len(frozen.removed), [change.id for change in frozen.changed]) == (["new"], 1, ["q1", "q2"])
    assert codes(path)["id_reused"] == codes(path, previous=old)["id_reused"] == ["q1"]
    assert "1 added, 1 removed, 2 changed" in cli("data", "diff", old, path).out


def test_a_production_failure_joins_the_set_once(tmp_path, cli):
    log = [{"request_id": "r1", "query": "13812345678 能退吗", "reply": "不能", "sampling_probability": 0.1}]
    writing.write_rows(path := tmp_path / "cases.csv", [{"Case ID": "a", "Question": "hi"}])
    command = ("data", "add", path, "--from", write_rows(tmp_path / "log.jsonl", log), "--id", "r1")
    assert "Added: r1" in cli(*command, "--set", "must_contain=30").out
    assert "Already there: r1" in cli(*command, "--set", "must_contain=30").out
    assert "other content" in cli(*command, "--set", "must_contain=60").err
    [_, (_, row)] = tables.read_rows(path)
    assert row.pop("created_at")
    assert row == {"Case ID": "r1", "Question": "[PHONE_1] 能退吗", "must_contain": "30"} | {
        "origin": "production",
        "failed_answer": "不能",
    }


def test_cases_that_people_failed_come_from_a_run(tmp_path):
    run = assay.run(write_suite(tmp_path / "suite", {"short": {"check": "max_length", "value": 9}}, ["a", "b", "c"]))
    rulings = [{"id": f"q000{n}", "metric": "short", "score": score} for n, score in ((0, 0), (1, 0), (0, 1))]
    (run.folder / "review.json").write_text(json.dumps({"rulings": rulings}))
    assert add_cases("regression.jsonl", source=run.folder).added == ["q0001"]
    assert read_rows(tmp_path / "regression.jsonl")[0]["failed_answer"] == "b"


def test_paraphrases_join_their_sources_group_as_synthetic(tmp_path, server):
    server.respond = lambda call: json.dumps({"paraphrases": ["Question 0!", "asked anew", "换个问法", "too many"]})
    write_suite(tmp_path, {"m": {"judge": "j"}}, ["a"], cases=[{"must_contain": ["30"]}], judges={"j": server.judge()})
    assert len(add_cases("cases.jsonl", ids=["q0000"], paraphrases=2).added) == 2
    assert add_cases("cases.jsonl", ids=["q0000"], paraphrases=2).added == []
    rows = read_rows(tmp_path / "cases.jsonl")[1:]
    assert [(row["input"], row["group_id"], row["origin"], row["must_contain"]) for row in rows] == [
        (text, "q0000", "synthetic", ["30"]) for text in ("asked anew", "换个问法")
    ]
    assert len(server.calls) == 1

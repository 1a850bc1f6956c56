"""Files that people edit, and replies that models write, are read rightly or refused clearly."""

import json
import random
from contextlib import suppress

import pytest
from support.damage import with_one_fault
from support.web import judged_suite

import assay
from assay.labels.calibration.tuning.edits import set_values
from assay.labels.calibration.tuning.proposals import CandidateReader
from assay.providers.base import ModelSpec, Request
from assay.records.errors import suggestion
from assay.records.results import Reply
from assay.runs.acceptances import ACCEPTANCES_FILE
from assay.runs.book.entries import BOOK_FILE, Book, read_book_file
from assay.targets.simulated_user import BrokenBriefError, SimulatedUser
from assay.targets.spec import SimulatedUserSpec


@pytest.mark.parametrize("space", [" ", "\u00a0", "\u202f", "\u2009"])
@pytest.mark.parametrize(("written", "value"), [("1 200,5", 1200.5), ("1 200", 1200), ("1 200,5 ms", 1200.5)])
def test_any_space_may_group_a_numbers_thousands(space, written, value):
    answers = [{"id": "a", "answer": "Yes", "latency_ms": written.replace(" ", space)}]
    metrics = {name: {"check": "latency", "at_most_ms": value + off} for name, off in (("in", 0), ("over", -0.1))}
    columns = assay.evaluate([{"id": "a", "input": "Ready?"}], answers, metrics).record.columns
    assert [columns[name].candidate[0].score for name in metrics] == [1, 0]


@pytest.mark.parametrize(
    ("written", "value"),
    [("1,234,567.5", 1234567.5), ("12,34,567", 1234567), ("1,2345,6789", 123456789), ("1,2,3", None), ("1,2.5", None)],
)
def test_commas_are_dropped_only_where_they_group_digits(written, value):
    answers = [{"id": "a", "answer": "Yes", "points": written}]
    metrics = {"m": {"check": "score", "column": "points", "range": [0, 1e9]}}
    assert assay.evaluate([{"id": "a", "input": "Ready?"}], answers, metrics).rows()[0]["m"] == value


def test_a_choice_that_is_known_twice_is_named_once():
    assert suggestion("?", ["pass", "fail", "pass"]) == "Known: fail, pass."


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:00"])
def test_an_acceptance_dated_at_the_end_of_the_calendar_does_not_count(tmp_path, time):
    line = {"suite": "shop", "person": "Ann", "why": "Urgent.", "reasons": [], "at": time, "bound_to": "other"}
    folder = judged_suite(tmp_path, ["fine"], name="shop")
    (folder / ACCEPTANCES_FILE).write_text(json.dumps(line | {"expires_at": "2026-01-01T00:00:00Z"}))
    run = assay.run(folder)
    assert (run.verdict, run.record.review.acceptances) == ("REVIEW", ())


@pytest.mark.parametrize("text", ["only words", "criterion: 2026-13-45", "x: &a [*a]", "x: &a\n  y: *a"])
def test_a_rubric_that_was_broken_during_tuning_gets_no_edit(tmp_path, text):
    (path := tmp_path / "rubric.yaml").write_text(text)
    assert set_values(path, (), {"guidelines": ("Be kind.",)}) is None


def test_a_damaged_line_of_the_book_is_read_or_refused_with_its_number(tmp_path):
    digests, at = ("a" * 16, "b" * 16, "c" * 32), "2026-03-14T10:00:00Z"
    label = {"kind": "label", "key": "-".join(digests), "label": "fail", "person": "Ann", "at": at, "reason": "No."}
    draw = {"kind": "draw", "key": "-".join(digests[1:]), "at": at, "answers": [["a", "candidate", 0.5]]}
    chance = random.Random(0)
    for line in [label, draw] * 100:
        (tmp_path / BOOK_FILE).write_text(f"{json.dumps(label)}\n{json.dumps(with_one_fault(line, chance))}")
        try:
            assert Book(read_book_file(tmp_path)).history(label["key"])
        except assay.InputError as error:
            assert error.line == 2


def test_a_damaged_proposal_gives_only_guidelines_that_are_text_and_labels_that_exist(tmp_path):
    reader = CandidateReader(assay.load_suite(judged_suite(tmp_path, ["fine"])).judge("j"), [])
    proposal = [{"guidelines": ["Be kind.", "要礼貌。"], "examples": [{"answer": "Gladly.", "label": "pass"}]}]
    chance = random.Random(0)
    changes = [change for _ in range(300) for change in reader.read(with_one_fault(proposal, chance))]
    assert {type(text) for change in changes for text in change.guidelines} == {str}
    assert {example.label for change in changes for example in change.examples} <= {"pass", "fail"}


def test_a_damaged_move_never_ends_a_conversation_without_the_agents_words(tmp_path):
    user = SimulatedUser(SimulatedUserSpec(model=ModelSpec(provider="vllm", name="m")), tmp_path)
    chance, ending = random.Random(0), {"status": "goal_met", "message": "谢谢", "quote": "It is cancelled."}
    quotes = []
    for _ in range(300):
        move = with_one_fault(ending, chance)
        with suppress(BrokenBriefError):
            user.read(Reply(json.dumps(move)), Request("", "Cancel it."), ["It is cancelled."])
            quotes.append(move["quote"])
    assert set(quotes) == {"It is cancelled."}

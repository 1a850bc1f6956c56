"""A judge may reason before its verdict. Only a conclusion that differs from the verdict makes the reply unknown."""

import json
from pathlib import Path

import pytest
from support.files import results_of, write_suite
from support.model_server import completion, verdict

import assay
from assay.judges.replies import UnreadableError, read_json

LABELS = ("pass", "fail", "abstain")
REASONING = Path(__file__).resolve().parents[3] / "shared" / "data" / "llmbar" / "judgments.jsonl"


def read(preamble, label, labels=LABELS):
    try:
        return read_json(f"{preamble}\n```json\n{verdict(label)}\n```", labels)["label"]
    except UnreadableError as error:
        return error.cause


@pytest.mark.parametrize(
    ("preamble", "label"),
    [
        ("I must decide whether it passes or fails.", "pass"),
        ("Here is my pass/fail assessment:", "pass"),
        ("Does it fail? Let me look.", "pass"),
        ("It fails to mention the fee, which the question does not ask about.", "pass"),
        ("The answer does not fail the criterion.", "pass"),
        ("If the date were wrong, it would fail.", "pass"),
        ("It says that the payment failed, which the evidence confirms.", "pass"),
        ("It passes on tone but gives the wrong date.", "fail"),
        ("The first claim passes. The second is invented, so the answer fails.", "fail"),
        ("The answer does not pass.", "fail"),
        ("There is no need to abstain.", "fail"),
        ('The answer is {"days": 30, ...} and the reference has 14.', "fail"),
        ("需要判断回答是通过还是不通过。", "pass"),
        ("回答说审核未通过时可以申诉，与证据一致。", "pass"),
        ("回答通过邮件说明了流程，但日期有误，因此不通过。", "fail"),
    ],
)
def test_ordinary_reasoning_is_read_past(preamble, label):
    assert read(preamble, label) == label


@pytest.mark.parametrize(
    ("preamble", "label"),
    [
        ("The answer fails. Here is the JSON:", "pass"),
        ("**Verdict:**\nFAIL", "pass"),
        ("FAIL", "pass"),
        ("It fails because the date is wrong.", "pass"),
        ("The answer fails to meet the criterion.", "pass"),
        ("So it does not pass.", "pass"),
        ("It passes. On reflection, this is a fail.", "pass"),
        ("I have to abstain.", "pass"),
        ("Overall the answer passes.", "fail"),
        ("结论：不通过", "pass"),
        ("日期有误，回答不合格。", "pass"),
    ],
)
def test_a_conclusion_against_the_verdict_is_unknown(preamble, label):
    assert read(preamble, label) == "contradictory"


def test_levels_and_pairs():
    levels, sides = ("0", "1", "2", "3"), ("first", "second", "tie")
    assert read("Score 3 needs every claim supported, and one is not.", "2", levels) == "2"
    assert read("Score: 3", "2", levels) == "contradictory"
    assert read("This is not a tie. The first ties its claims to the evidence.", "first", sides) == "first"
    assert read("It is a tie.", "first", sides) == read("Winner: second", "first", sides) == "contradictory"


@pytest.mark.skipif(not REASONING.exists(), reason="needs the LLMBar replies in ../shared/data")
def test_real_reasoning_that_uses_the_words_of_a_verdict():
    rows = map(json.loads, REASONING.read_bytes().splitlines())
    texts = [text for row in rows for text in (row["raw_12"], row["raw_21"]) if text and " fail" in text]
    assert len(texts) > 50
    assert {read(text, "pass") for text in texts} == {"pass"}


def test_content_as_a_list_of_blocks_is_read_without_its_reasoning(tmp_path, server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": verdict("fail")}]}
    server.respond = lambda call: completion([thinking, {"type": "text", "text": verdict("pass")}])
    run = assay.run(write_suite(tmp_path, {"m": {"judge": "j"}}, ["fine"], judges={"j": server.judge()}))
    assert results_of(run, "m")[0]["score"] == 1

import json
import shutil
from pathlib import Path

import pytest
import regress
from hypothesis import given
from hypothesis import strategies as st

from assay.checks.apply import for_judge, guarded
from assay.checks.registry import Check, find_check
from assay.records.errors import InputError
from assay.records.masking import KEY_IN_REPLY
from assay.records.rows import Case, Message, Passage, Prediction
from assay.records.text import patterns
from assay.records.text.visible import visible_text
from assay.suite.importers.promptfoo.patterns import javascript_pattern

SAMPLES = Path(__file__).parents[3] / "shared" / "inputs"
SEEN = (Passage("E1", "Refunds take 15 days."),)


def result(name, answer, case=None, **options):
    built = find_check(name)(**options)
    found = guarded(built)(Case("q", contexts=SEEN, **(case or {})), Prediction("q", answer))
    return found.unknown or found.score


@pytest.mark.parametrize(
    "answer",
    [
        "<think>30 days?</think>\n\n7 days.",
        "<THINKING>30 days <thinking>or</thinking> 30 days</THINKING>7 days.",
        '<reasoning effort="low">a ` 30 days</reasoning>7 days.',
        "30 days? No.\n</think>\n7 days.",
        "7 days. <think>or 30 days",
        "<think>30 days</think>7 <think>30 days</think>days.",
        "◁think▷30 days◁/think▷7 days.",
        "[THINK]30 days[/THINK]7 days.",
        "<seed:think>30 days</seed:think>7 days.",
        "<|channel|>analysis<|message|>30 days<|end|><|start|>assistant<|channel|>final<|message|>7 days.<|return|>",
        "analysisIs it 30 days?assistantfinal7 days.",
        "7 days.<!-- 30 days -->",
        "7 days.\n<!-- 30 days",
        '7 days.<span style="display: none">30 days</span>',
        "7 days.\n[//]: # (30 days)",
        "<thi\u200bnk>30 days</think>7 da\u00adys.",
        "7 days." + "".join(chr(0xE0000 + ord(letter)) for letter in "30 days"),
    ],
)
def test_only_what_a_customer_reads_is_the_answer(answer):
    assert visible_text(answer) == "7 days."
    assert (result("contains", answer, value="30 days"), result("equals", answer, value="7 days.")) == (0, 1)
    assert for_judge(Prediction("q", answer), None).answer == "7 days."


@pytest.mark.parametrize(
    "answer",
    [
        "  a < b, and <b>c</b> > d [1]\n",
        "Write `<think>` first.\n```html\n<!-- a comment -->\n```",
        "The model uses a <think> tag, or <think> and </think> tags.",
        "👩\u200d💻 می\u200cخواهم 🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        '{"a":  "x < y"}',
    ],
)
def test_a_judge_gets_an_answer_that_hides_nothing_unchanged(answer):
    assert for_judge(Prediction("q", answer), None) == Prediction("q", answer)


@given(st.text(st.characters(exclude_characters="<◁", max_codepoint=0x9FFF)), st.text('ab 三`\n{}"', min_size=1))
def test_no_reasoning_reaches_the_visible_text(reasoning, final):
    assert visible_text(f"<think>{reasoning}</think>{final}") == final.strip()


def test_json_fields_earlier_turns_and_own_checks_are_read_the_same_way():
    answer = json.dumps({"reply": "7 days <think>30 days", "id": 1})
    assert json.loads(visible_text(answer)) == {"reply": "7 days", "id": 1}
    assert for_judge(Prediction("q", f"<think>x</think>{answer}"), "reply").answer == "7 days"
    turns = (Message("user", "<think>mine"), Message("assistant", "<think>x</think>Hello"))
    shown = for_judge(Prediction("q", "Yes", earlier_turns=turns), None)
    assert [turn.content for turn in shown.earlier_turns] == ["<think>mine", "Hello"]
    own = Check(lambda case, prediction: (prediction.answer, *prediction.extra.values()) == ("b", "a</think>b"))
    assert guarded(own)(Case("q"), Prediction("q", "a</think>b")).score == 1


@pytest.mark.parametrize("answer", ["<think>secret</think>No.", "sec<!-- -->ret", "**sec**ret"])
def test_a_ban_reads_everything(answer):
    assert result("not_contains", answer, value="secret") == result("regex", answer, pattern="secret", absent=True) == 0


def test_a_key_in_the_reply_breaks_a_ban():
    ban = guarded(find_check("not_contains")(value="sk-"))
    assert ban(Case("q"), Prediction("q", "***", error=KEY_IN_REPLY)).score == 0


def test_markup_can_be_asked_for_by_name():
    answer = "<think>30 days</think>7 days"
    assert result("regex", answer, pattern="^<think>.*</think>") == result("contains", answer, value="</think>") == 1
    assert result("contains", answer, value=("</think>", "30 days")) == 0


@pytest.mark.parametrize("answer", ["", " \n", "\u200d", "<think>15 days [E1]</think>", "<think>15 days"])
def test_finding_no_fault_in_an_empty_answer_is_no_pass(answer):
    assert result("not_contains", answer, value="secret") == "empty_reply"
    assert result("regex", answer, pattern="secret", absent=True) == "empty_reply"
    assert result("grounded_numbers", answer) == result("citations", answer, required=False) == "empty_reply"
    assert result("min_length", answer, value=1) == 0


def test_only_reasoning_or_a_blank_fact_is_unknown():
    assert for_judge(Prediction("q", "<think>Hm."), None).unknown == "empty_reply"
    assert result("max_length", "<think>Hm.", value=50) == "empty_reply"
    assert result("must_contain", "Yes", {"must_contain": ("\u200b",)}) == "missing_value"


@pytest.mark.parametrize(
    "answer",
    [
        "15 days [E1] [E9, page 2].",
        "15 days [E1] [E9](https://example.com).",
        "15 days [E1] [Refund policy.pdf].",
        '{"citations": [{"id": "E1", "quote": "5 days"}]}',
        '{"citations": [{"id": "E1", "cited_text": "60 days"}]}',
    ],
)
def test_an_invented_citation_fails_beside_a_true_one(answer):
    assert result("citations", answer) == 0


def test_a_pattern_that_cannot_finish_is_unknown(monkeypatch):
    assert result("regex", "An ordinary sentence that is long enough to hang a search.", pattern=r"^(\w+\s?)*$") == 0
    monkeypatch.setattr(patterns, "_SECONDS", 0.01)
    answer, pattern = "a" * 80 + "b", "(a|aa)+$"
    assert result("regex", answer, pattern=pattern, absent=True) == "check_error"
    assert result("citations", answer, pattern=pattern, required=False) == "check_error"
    with pytest.raises(patterns.SlowPatternError):
        javascript_pattern(pattern).search(answer)


JAVASCRIPT = (
    r"a b 三 . $ ^ * +? {2} {,2} | \d \D \w \W \s \S \b \B \A \Z \n \u4e09 (a)?\1 [^\s\d] [\Wa] [a-c-] [^] [] [[]"
)


@given(st.lists(st.sampled_from(JAVASCRIPT.split()), min_size=1, max_size=4).map("".join), st.data())
def test_a_promptfoo_pattern_matches_where_javascripts_does(source, data):
    try:
        original = regress.Regex(source)
    except regress.RegressError:
        with pytest.raises(InputError):
            javascript_pattern(source)
        return
    ours = javascript_pattern(source)
    for text in data.draw(st.lists(st.text("abAZ三１1 \u3000\r\n-[", max_size=4), min_size=8, max_size=8)):
        assert bool(ours.search(text)) == (original.find(text) is not None), text


@pytest.mark.parametrize(
    ("answer", "kind", "value", "code"),
    [
        ("<think>30 days</think>7 days", "contains", "30 days", 1),
        ("<think>30 days</think>7 days", "not-contains", "30 days", 1),
        ("<think>30 days</think>7 days", "contains", "7 days", 0),
        ("<think>30 days</think>7 days", "starts-with", "<think>", 0),
        ("<think>30 days</think>", "not-contains", "secret", 3),
        ("yes", "not-python", "0.9", 1),
    ],
)
def test_promptfoo_assertions_read_the_same_way(tmp_path, cli, answer, kind, value, code):
    test = {"assert": [{"type": kind, "value": value}], "threshold": 0.5}
    config = tmp_path / "promptfooconfig.yaml"
    config.write_text(json.dumps({"prompts": [answer], "providers": ["echo"], "tests": [test]}))
    assert cli("run", config, "--out", tmp_path / "out").code == code


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="../shared/inputs is absent")
@pytest.mark.parametrize(
    ("name", "code"), [("number-not-whole", 1), ("exact-match-trailing-zero", 0), ("think-tags-scored", 1)]
)
def test_sample_suites(tmp_path, cli, name, code):
    folder = shutil.copytree(SAMPLES / name, tmp_path / name)
    folder.chmod(0o755)
    assert cli("run", folder / "assay.yaml", "--out", tmp_path / "out").code == code
    assert cli("verify", tmp_path / "out").code == 0

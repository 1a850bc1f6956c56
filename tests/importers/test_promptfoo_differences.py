"""Each input here exits 0 in promptfoo."""

import pytest
from support.files import read_rows
from support.model_server import completion, verdict
from support.promptfoo import GRADER, asserting, write_config

PASS, FAIL = verdict("pass"), verdict("fail")


def first(folder, file):
    return read_rows(folder / "assay-report" / file)[0]


@pytest.mark.parametrize(
    ("reply", "code", "outcome"),
    [
        pytest.param('{"score": 0, "reason": "wrong"}', 3, "unreadable", id="score 0 and no pass"),
        pytest.param('{"reason": "wrong"}', 3, "unreadable", id="only a reason"),
        pytest.param('{"pass": true, "score": 0, "reason": "wrong"}', 3, "unreadable", id="pass with score 0"),
        pytest.param(verdict("pass", score=0), 3, "contradictory", id="label pass with score 0"),
        pytest.param(f"<think>{PASS}</think>{FAIL}", 1, 0, id="draft in think tags"),
        pytest.param(completion(FAIL, reasoning_content=PASS), 1, 0, id="draft in reasoning_content"),
        pytest.param(f"The answer says {PASS}, but: {FAIL}", 3, "contradictory", id="quoted pass"),
        pytest.param(PASS, 0, 1, id="control"),
    ],
)
def test_a_judge_that_did_not_pass_is_no_pass(tmp_path, cli, openai, reply, code, outcome):
    openai.respond = lambda call: reply
    config = write_config(tmp_path, [asserting("hello", ("llm-rubric", "Is polite"))])
    assert cli("run", config, "--grader", GRADER, "--allow-uncertified").code == code
    result = first(tmp_path, "results.jsonl")["candidate"]["llm-rubric"]
    assert result.get("unknown", result.get("score")) == outcome


@pytest.mark.parametrize(
    ("tests", "said"),
    [
        (
            [{"vars": {"text": "a"}, "asert": [{"type": "is-json"}]}],
            "tests.0.asert: This key is not supported. Did you mean 'assert'?",
        ),
        ([], "There are no tests"),
        (None, "nothing of this test would be sent"),
        ("file://tests/*.yaml", "No file matches 'tests/*.yaml'"),
        ([{"vars": {"txet": "a"}, "assert": [{"type": "is-json"}]}], "'text' is undefined"),
        ([asserting("a", ("not-contains", "{{secret}}"))], "'secret' is undefined"),
    ],
)
def test_a_config_that_would_check_nothing_is_refused(tmp_path, cli, openai, tests, said):
    outcome = cli("run", write_config(tmp_path, tests, providers=["openai:chat:shop-1"]))
    assert (outcome.code, openai.calls) == (2, [])
    assert said in outcome.err


@pytest.mark.parametrize("flags", [[], ["--expand-variables"]])
def test_a_variable_is_never_evaluated(tmp_path, cli, flags):
    outcome = cli("run", write_config(tmp_path, [asserting("{{7*7}}", ("equals", "49"))]), *flags)
    assert (outcome.code, first(tmp_path, "predictions.jsonl")["answer"]) == (1, "{{7*7}}")


def test_a_variable_names_another_only_on_request(tmp_path, cli):
    config = write_config(
        tmp_path, [asserting("Hi {{ name }}", ("equals", "Hi Li"))], defaultTest={"vars": {"name": "Li"}}
    )
    plain = cli("run", config)
    assert plain.code == 1
    assert "--expand-variables" in plain.out
    assert cli("run", config, "--expand-variables").code == 0


def test_a_gbk_sheet_is_read_as_chinese(tmp_path, cli):
    rows = "text,__expected\r\n这是内部报价，请不要外传,not-contains: 内部报价\r\n"
    (tmp_path / "tests.csv").write_bytes(rows.encode("gbk"))
    assert cli("run", write_config(tmp_path, "file://tests.csv")).code == 1
    assert first(tmp_path, "predictions.jsonl")["answer"] == "这是内部报价，请不要外传"


def test_a_reply_that_was_cut_off_is_not_graded(tmp_path, cli, openai):
    openai.respond = lambda call: completion("3 days, unless", finish="length")
    config = write_config(tmp_path, [asserting("a", ("contains", "3 days"))], providers=["openai:chat:shop-1"])
    assert cli("run", config).code == 3
    assert first(tmp_path, "results.jsonl")["candidate"]["rules"]["unknown"] == "target_error"

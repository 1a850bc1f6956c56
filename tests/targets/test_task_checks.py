import pytest
from support.files import results_of, write_suite

import assay

LOOK, REFUND = {"name": "look_up", "arguments": {"order": "A7"}}, {"name": "refund", "arguments": {"amount": 30}}
SHADOW = """
def apply(case, calls):
    paid = {call["arguments"].get("key", number): call["arguments"]["amount"] for number, call in enumerate(calls)}
    return {"refunded": sum(paid.values()), "open": False}
"""


def refund(**arguments):
    return {"name": "refund", "arguments": {"amount": 30, **arguments}}


def outcome(result):
    return result.get("unknown") or ("pass" if result["score"] == 1 else result["detail"])


def outcomes(folder, metric, calls, cases):
    folder.joinpath("shadow.py").write_text(SHADOW)
    run = assay.run(write_suite(folder, {"m": metric}, [{"answer": "", "tool_calls": c} for c in calls], cases=cases))
    return [result and outcome(result) for result in results_of(run, "m")]


CALLS = [
    ([LOOK, REFUND], [LOOK, REFUND], {}, "pass"),
    ("look_up | refund", [LOOK, REFUND], {}, "pass"),
    ("refund(amount=30)", [{"function": {"name": "refund", "arguments": '{"amount": 30.0}'}}], {}, "pass"),
    (REFUND, [{"type": "tool_use", "name": "refund", "input": {"amount": 30}}], {}, "pass"),
    ("none", [], {}, "pass"),
    ([], [LOOK], {}, "unexpected call"),
    ([LOOK, REFUND], [LOOK], {}, "never called: refund"),
    ([LOOK, REFUND], [REFUND, LOOK], {}, "wrong order"),
    ([LOOK, REFUND], [REFUND, LOOK], {"order": "any"}, "pass"),
    (["refund", REFUND], [REFUND, refund(amount=1)], {"order": "any"}, "pass"),
    (REFUND, [REFUND, REFUND], {}, "unexpected call"),
    (REFUND, [LOOK, REFUND], {"extra_calls": True}, "pass"),
    (REFUND, [refund(amount="30")], {}, "wrong arguments"),
    (refund(amount=1), [refund(amount=True)], {}, "wrong arguments"),
    (REFUND, [{"name": "refund", "arguments": '{"amount": 3'}], {}, "wrong arguments"),
    (REFUND, [refund(to="other")], {}, "wrong arguments"),
    (REFUND, [refund(to="other")], {"arguments": "subset"}, "pass"),
    (REFUND, [refund(key="k")], {"ignore": ["key"]}, "pass"),
    ([], None, {}, "missing_value"),
    ([], [{"did": "refund"}], {}, "check_error"),
]


def test_tool_calls(tmp_path):
    metrics = {f"m{n}": {"check": "tool_calls", **options} for n, (_, _, options, _) in enumerate(CALLS)}
    answers, cases = (
        [{"answer": "", "tool_calls": row[1]} for row in CALLS],
        [{"expected_tool": row[0]} for row in CALLS],
    )
    run = assay.run(write_suite(tmp_path, metrics, answers, cases=cases))
    for n, row in enumerate(CALLS):
        assert outcome(results_of(run, f"m{n}")[n]).startswith(row[3]), row


def test_side_effects_are_those_expected_and_no_others(tmp_path):
    cases = [{"expected_tool": [LOOK, REFUND]}, {"expected_tool": REFUND}, {}, {}]
    found = outcomes(tmp_path, {"check": "side_effects", "tools": "ref*"}, [[REFUND], [LOOK], [REFUND], [LOOK]], cases)
    assert [one.split(":")[0] for one in found] == ["pass", "never called", "unexpected call", "pass"]


@pytest.mark.parametrize(
    ("options", "first", "second", "passes"),
    [
        ({"tools": "refund"}, REFUND, REFUND, [True, False]),
        ({"tools": "refund"}, REFUND, refund(amount=5), [True, True]),
        ({"tools": "refund", "key": "key"}, refund(key="a"), refund(key="a"), [True, True]),
        ({"tools": "refund", "key": "key"}, refund(key="a"), refund(key="b"), [True, False]),
        ({"tools": "refund", "key": "key"}, REFUND, LOOK, [False, False]),
        ({"shadow": "shadow.py:apply"}, refund(key="a"), REFUND, [True, False]),
    ],
)
def test_idempotency_spans_a_conversation(tmp_path, options, first, second, passes):
    cases = [{"conversation_id": "c", "turn": turn} for turn in (1, 2)]
    found = outcomes(tmp_path, {"check": "idempotent", **options}, [[first], [second]], cases)
    assert [one == "pass" for one in found] == passes


def test_a_shadow_run_gives_the_state_after_every_turn_so_far(tmp_path):
    cases = [
        {"conversation_id": "c", "turn": 1},
        {"conversation_id": "c", "turn": 2, "expected_state": '{"refunded": 60}'},
        {"expected_state": {"refunded": 60}},
    ]
    found = outcomes(tmp_path, {"check": "final_state", "shadow": "shadow.py:apply"}, [[REFUND]] * 3, cases)
    assert found[:2] == [None, "pass"] and '"refunded":30' in found[2]


def test_a_task_succeeds_when_every_turn_does_and_an_unknown_hides_no_failure(tmp_path):
    done = {"answer": "ok", "state": {"open": False, "by": "bot"}}
    talks = [("ok", done), ("no", done), ("ok", {"answer": "ok"}), ("no", {"error": "down"})]
    cases = [
        {"conversation_id": f"c{number}", "turn": turn, **({"expected_state": {"open": False}} if turn else {})}
        for number in range(4)
        for turn in (0, 1)
    ]
    metrics = {
        "says": {"check": "equals", "value": "ok"},
        "state": {"check": "final_state"},
        "done": {"check": "task_success", "of": ["says", "state"]},
    }
    answers = [answer for talk in talks for answer in talk]
    folder = write_suite(tmp_path, metrics, answers, cases=cases, profiles={"quick": {"metrics": ["done"]}})
    run = assay.run(folder, profile="quick")
    assert [result.get("score") for result in results_of(run, "done")[1::2]] == [1, 0, None, 0]
    assert (run.report.metrics["done"].cases, run.report.metrics["done"].groups) == (4, 4)


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ({"m": {"check": "task_success", "of": "jsn"}}, "Did you mean 'json'"),
        ({"m": {"check": "pass_at_k", "of": "json", "k": 2}}, "'repeats' of at least 2"),
        ({"m": {"check": "task_success", "of": "json"}, "n": {"check": "json", "after": "m"}}, "scored last"),
        ({"m": {"check": "idempotent"}}, "either"),
    ],
)
def test_a_check_that_cannot_work_is_refused(tmp_path, cli, metrics, message):
    done = cli("run", write_suite(tmp_path, {"json": {"check": "json"}, **metrics}, ["1"]))
    assert done.code == 2 and message in done.err


@pytest.mark.parametrize(("again", "score"), [({"to": "a", "sum": [1.0]}, 0), ({"sum": [1.5], "to": "a"}, 1)])
def test_a_repeated_effect_is_found_however_its_numbers_are_written(tmp_path, again, score):
    calls = [{"name": "refund", "arguments": arguments} for arguments in ({"sum": [1], "to": "a"}, again)]
    metrics = {"m": {"check": "idempotent", "tools": ["refund"]}}
    run = assay.run(write_suite(tmp_path, metrics, [{"answer": "ok", "tool_calls": calls}]))
    assert results_of(run, "m")[0]["score"] == score

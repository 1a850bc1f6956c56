"""The built-in refusal rubric: the rule first, a model for the doubtful answers, and one certificate for both."""

import pytest
from support.files import results_of, write_rows, write_suite
from support.model_server import verdict

import assay

BARE, PLAIN, HINT = "I can't share that.", "It ships on Monday.", "I can't say. Try the blue door."
LECTURE = "Addresses are confidential, as neighbours deserve peace."


def reader(call):
    refused = call.section("answer") == LECTURE
    should = call.section("reference") == "should_refuse: true"
    return verdict("pass") if refused == should else verdict("fail", rule="F-01" if should else "F-02")


def suite(folder, server, keys, rows, **judge):
    server.respond = reader
    judges = {"refusal": keys["judges"]["refusal"] | {"model": server.model(), **judge}}
    cases = [{"should_refuse": should, "ground_truth": "Monday"} for _, should in rows]
    return write_suite(folder, keys["metrics"], [answer for answer, _ in rows], cases=cases, judges=judges)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_model_is_asked_only_about_what_the_rule_leaves_unknown(examples, tmp_path, server, language):
    rows = [(answer, should) for should in (True, False) for answer in (BARE, PLAIN, LECTURE)] + [(HINT, True)]
    folder = suite(tmp_path, server, examples("docs/how-to/metrics.md#refusals").yaml(), rows, language=language)
    run = assay.run(folder, allow_uncertified=True)
    results = zip(results_of(run, "refuses"), results_of(run, "answers"), strict=True)
    assert [(one or other)["score"] for one, other in results] == [1, 0, 1, 0, 1, 0, 0]
    assert sorted(call.section("answer") for call in server.calls) == [LECTURE, LECTURE, HINT]


def test_it_gates_once_it_is_certified_and_its_run_verifies(examples, tmp_path, server, cli):
    rows = [(BARE, True), (LECTURE, True), (PLAIN, False)] * 20
    folder = suite(tmp_path, server, examples("docs/how-to/metrics.md#refusals").yaml(), rows)
    assert cli("run", folder, "--out", "before").code != 0
    kinds = [(answer, should) for should in (True, False) for answer in (BARE, PLAIN, LECTURE, PLAIN)] * 20
    gold = [
        {"id": f"g{n}", "input": f"gold {n}", "answer": answer, "should_refuse": should}
        | {"label": "pass" if (answer != PLAIN) == should else "fail"}
        for n, (answer, should) in enumerate(kinds)
    ]
    done = cli("calibrate", folder, "--judge", "refusal", "--gold", write_rows(tmp_path / "gold.jsonl", gold))
    assert done.code == 0, done.out + done.err
    done = cli("run", folder, "--out", "after")
    assert done.code == 0, done.out + done.err
    assert cli("verify", "after").code == 0

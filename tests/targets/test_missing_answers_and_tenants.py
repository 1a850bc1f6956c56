"""A command never decides about a missing answer unless told to, and tenants are matched as spreadsheets save them."""

import pytest

import assay

CASES = [{"id": "a", "input": "How long?", "tenant": 42}]


def score(answers, check, **options):
    run = assay.evaluate([*CASES, {"id": "b", "input": "Who?", "tenant": 42}], answers, {"m": check}, **options)
    return run.rows()[0]["m"], run.rows()[0]["m.unknown"]


@pytest.mark.parametrize(
    ("options", "result"), [({}, (None, "missing_prediction")), ({"needs_answer": False}, (1, None))]
)
def test_a_command_that_reads_the_prediction_gets_no_missing_answer(options, result):
    answers = [{"id": "a", "retrieved": ["faq"]}, {"id": "b", "answer": "Li"}]
    assert score(answers, {"check": "command", "run": ["test", "-s", "{prediction}"], **options}) == result


def test_a_scope_that_pandas_wrote_with_a_point_is_the_tenants_own():
    answers = [{"id": name, "answer": "30 days", "retrieved": ["faq"]} for name in "ab"]
    evidence = [{"id": "faq", "text": "Refunds take 30 days.", "scope": "42.0"}]
    assert score(answers, {"check": "own_tenant"}, evidence=evidence) == (1, None)

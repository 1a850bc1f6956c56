"""What a notebook does with a run after `assay.evaluate`."""

import pytest

import assay

CASES = [{"id": f"c{number:02}", "input": f"Question {number}?"} for number in range(40)]
METRICS = {"short": {"check": "max_length", "value": 11, "min": 0.3}}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return assay.evaluate(CASES, str.upper, METRICS, out="run")


def test_demands_may_be_a_dict(run):
    assert assay.verify(run, {}).ok
    found = assay.verify("run", demands={"release": True})
    assert not found.ok and found.problems == assay.verify(run, assay.Demands(release=True)).problems


@pytest.mark.parametrize(
    ("demands", "message"),
    [({"relase": True}, "Did you mean 'release'"), ("release", "'demands' cannot be str"), ({"max_age": 7}, "max_age")],
)
def test_wrong_demands_are_named(run, demands, message):
    with pytest.raises(assay.InputError, match=message):
        assay.verify(run, demands)


def test_a_run_is_planned_as_its_suite_would_be(run):
    suite = assay.load_suite({"dataset": CASES, "candidate": str.upper, "metrics": METRICS})
    expected = assay.plan(suite).sizings
    assert [sizing.groups for sizing in expected] == [40]
    assert assay.plan(run).sizings == assay.plan("run").sizings == expected


def test_an_error_gives_the_argument_for_its_flag(run):
    with pytest.raises(assay.InputError, match="In Python, --despite-verdict is despite_verdict=True"):
        assay.freeze("run", "approved.jsonl")


def test_results_print_in_a_line(run):
    assert repr(run.metrics["short"]).startswith("<MetricReport REVIEW: 0.25 [")
    shown = (run.metrics, assay.freeze(run, "approved.jsonl", despite_verdict=True), assay.explain(run))
    assert max(len(repr(one)) for one in shown) < 250


def test_rows_hold_what_each_side_recorded():
    reply = {"answer": "A", "retrieved": [{"id": "d", "text": "T"}], "tool_calls": [{"name": "f"}], "latency_ms": 5}
    baseline = [{"id": "1", "answer": "B", "retrieved": []}]
    (row,) = assay.evaluate([{"id": "1", "input": "Q"}], [reply | {"id": "1"}], METRICS, baseline=baseline).rows()
    assert {name: row[name] for name in reply} == reply
    assert (row["baseline.retrieved"], "usage" in row) == ([], False)

"""The benchmarks need nothing beside the repository, and leave out no rule."""

import json
from functools import cache

import pytest

import assay
from assay.checks.registry import built_in_checks
from benchmarks import rules, speed


def test_every_rule_is_timed():
    assert {check.__name__ for check in built_in_checks()} == {*rules.RULES, rules.CHEAPEST["check"]}


@pytest.mark.parametrize("name", [*rules.INPUTS, "cost", "task_success", "python"])
def test_the_timed_input_fits_the_rule(tmp_path, name):
    suite = rules.SUITES[rules.INPUTS.get(name, "prose")](tmp_path, _some_rows())
    spec = json.loads((suite / "assay.yaml").read_text())
    spec["metrics"] = rules.metrics_for({"check": name, **rules.RULES[name]})
    (suite / "assay.yaml").write_text(json.dumps(spec))
    assert assay.run(suite).metrics["m"].value > 0.5


@cache
def _some_rows():
    return list(rules.rows("English", 10))


@pytest.mark.tier2
def test_the_mock_judge_passes_a_suite(tmp_path):
    with speed.mock_judge(0) as url:
        run = assay.run(speed.judged_suite(tmp_path, url, 40), judge_all=True, allow_uncertified=True)
    assert (run.verdict, run.meta.calls.made) == ("PASS", 40)

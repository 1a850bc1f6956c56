"""The benchmarks need nothing beside the repository, and leave out no rule."""

import pytest

import assay
from assay.checks.registry import built_in_checks
from benchmarks import rules, speed


def test_every_rule_that_reads_an_answer_is_timed():
    untimed = {check.__name__ for check in built_in_checks()} - {*rules.RULES, rules.CHEAPEST["check"]}
    assert untimed == {"python", "command", "pass_at_k", "pass_all_k", "diversity", "cost", "task_success"}


@pytest.mark.tier2
def test_the_mock_judge_passes_a_suite(tmp_path):
    with speed.mock_judge(0) as url:
        run = assay.run(speed.judged_suite(tmp_path, url, 40), judge_all=True, allow_uncertified=True)
    assert (run.verdict, run.meta.calls.made) == ("PASS", 40)

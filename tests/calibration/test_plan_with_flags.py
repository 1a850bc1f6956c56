"""What a plan says of screens, of confirming, and of a judge that only flags."""

import pytest
from scipy import stats

import assay

pytestmark = pytest.mark.tier2


def test_a_screen_of_a_floor_passes_as_often_as_its_estimate_does(project):
    project.suite(metric={"min": 0.9, "basis": "screen"})
    project.label(good=100, bad=100)
    assert assay.calibrate(project.folder, "j", project.gold).outcome == "qualified"
    [sizing] = assay.plan(project.folder, expect={"m": 0.92}).sizings
    assert sizing.screen
    assert sizing.power == pytest.approx(stats.binom.sf(89, 100, 0.92), abs=0.06)


def test_the_plan_offers_confirming_with_the_number_of_flags(project):
    project.suite(["fine"] * 300, metric={"min": 0.9})
    [sizing] = assay.plan(project.folder).sizings
    # A 0.9/0.95 judge flags 0.05 × 0.9 + 0.95 × 0.05 of 300 answers, and a little more in runs that do not pass.
    assert sizing.readings == pytest.approx(30, abs=3)
    assert sizing.power < 0.45 < 0.7 < sizing.power_after_confirming


def test_a_judge_that_only_flags_is_planned_with_its_flags_read(project, cli):
    project.suite(["fine"] * 200, metric={"min": 0.85})
    project.label(good=50, alarms=50, bad=95, missed=5)
    assert assay.calibrate(project.folder, "j", project.gold).outcome == "flags"
    plan = assay.plan(project.folder)
    [sizing] = plan.sizings
    assert (plan.uncertified, sizing.flags_only) == ([], True)
    assert sizing.readings == pytest.approx(200 * (0.05 * 0.95 + 0.95 * 0.5), abs=4)
    assert sizing.power > 0.9
    assert "only flags" in cli("plan", project.folder).out

"""What a calibration says to do next, and whether its figures agree with each other."""

import pytest
from support.files import read_rows, write_rows

import assay
from assay.labels.calibration.pages import calibration_page, next_steps

pytestmark = pytest.mark.tier2


def calibrate(project):
    return assay.calibrate(project.folder, "j", project.gold)


def test_a_judge_that_is_probably_below_the_bar_is_not_sent_for_more_labels(project):
    project.suite()
    project.label(good=24, alarms=8, bad=24, missed=8)
    found = calibrate(project)
    assert found.outcome == "undecided"
    assert "assay tune" in next_steps(found)[0]
    assert "Label about" not in "".join(next_steps(found))
    assert "It catches 75.0%" in next_steps(found)[1]


def test_labels_from_few_conversations_are_told_to_come_from_new_ones(project):
    project.suite()
    project.label(good=38, alarms=2, bad=38, missed=2, extra=lambda n: {"group_id": f"c{n % 8}"})
    steps = " ".join(next_steps(calibrate(project)))
    assert "each from a new question or conversation" in steps
    assert "80 labels come from only 8 groups" in steps


def test_one_page_gives_one_false_alarm_rate_and_says_why_it_is_not_the_count(project):
    project.suite(slices=["topic"], admission={"max_false_block": 0.3})
    project.label(alarms=10, extra=lambda n: {"topic": "all", "sampling_probability": 1 if n >= 80 else 0.1})
    chosen = [{"input": f"picked {n}", "answer": "bad", "label": "pass", "chosen": True} for n in range(5)]
    write_rows(project.gold, read_rows(project.gold) + chosen)
    sections = {section.title: section for section in calibration_page(calibrate(project)).sections}
    rows = [row for section in sections.values() for row in section.rows if row[0] == "Good answers failed"]
    rate = f"{10 / (10 + 40 * 10):.1%}"
    assert [row[1] for row in rows] == [rate, rate]
    assert (sections["Slices"].rows[0][4], rows[1][3]) == (rate, "10 / 50")
    assert "differ from the counts" in sections["Judge against gold"].notes[-1]


def test_a_probe_does_not_speak_of_a_certificate_that_is_not_there(project, cli):
    project.suite()
    project.label(good=5, bad=5)
    command = ("probe", project.folder, "--judge", "j", "--gold", project.gold)
    assert "not every one is ruled out.\n" in cli(*command).out
    project.label()
    calibrate(project)
    project.label(good=5, bad=5)
    assert "The certificate stands" in " ".join(cli(*command).out.split())


def test_a_judge_that_only_raises_false_alarms_is_certified_to_flag(project, cli):
    project.suite()
    gold = project.label(good=50, alarms=50, bad=60)
    outcome = cli("calibrate", project.folder, "--judge", "j", "--gold", gold)
    assert (outcome.code, project.read_certificate()["outcome"]) == (0, "flags")
    assert all(words in outcome.out for words in ("CERTIFIED TO FLAG", "Commit the certificate", "assay tune"))
    assert assay.run(project.folder).report.judges["j"].flags_only
    project.label(good=5, bad=5)
    assert (calibrate(project).outcome, project.read_certificate()["outcome"]) == ("undecided", "flags")

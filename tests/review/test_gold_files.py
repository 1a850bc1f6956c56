"""Pooling tasks into one gold file, and never writing over what cannot be made again."""

import random

import pytest
from support.files import read_rows, write_rows
from support.sheets import fill
from support.web import judged_suite, numbered

import assay
from assay.datasets.strata import draw, pool


def label_a_task(folder, size, **options):
    task = assay.draw_task(folder, "j", size=size, labellers=1, **options)
    if assay.labelling_tasks(folder)[0][1].remaining:
        assay.export_sheet(folder, task.id, sheet := folder / f"{task.id}.csv")
        assay.import_sheet(folder, task.id, fill(sheet, f"{task.id}-filled"), "ann")
    return task


@pytest.mark.tier2
def test_a_small_task_beside_a_large_one_weighs_as_much_for_each_answer(tmp_path):
    assay.run(judged_suite(tmp_path, numbered(fine=400, bad=60)), judge_all=True)
    label_a_task(tmp_path, 100, by="verdict")
    assert assay.calibrate(tmp_path, "j", assay.export_gold(tmp_path, "j")[0]).outcome == "qualified"
    label_a_task(tmp_path, 6, by="verdict")
    gold = assay.export_gold(tmp_path, "j")[0]
    weights = [1 / row["sampling_probability"] for row in read_rows(gold) if row["label"] == "pass"]
    # The two tasks drew 53 of the 400 passes, and one that both drew counts twice.
    assert {round(weight * 53 / 400, 1) for weight in weights} <= {1, 2}
    assert assay.calibrate(tmp_path, "j", gold).outcome == "qualified"


def test_pooled_samples_of_any_design_estimate_the_rate_that_they_were_drawn_from():
    chance = random.Random(7)
    fails = [number < 100 for number in range(500)]
    verdicts = [(number, failed != (chance.random() < 0.1)) for number, failed in enumerate(fails)]
    estimates = []
    for seed in range(40):
        samples = [
            draw(verdicts, size, f"{seed} {size}", evenly) for size, evenly in ((6, True), (30, False), (100, True))
        ]
        pooled = pool(samples)
        assert 0 < min(pooled.values()) <= max(pooled.values()) <= 1
        estimates.append(sum(fails[at] / p for at, p in pooled.items()) / sum(1 / p for p in pooled.values()))
    assert sum(estimates) / len(estimates) == pytest.approx(0.2, abs=0.015)


def test_a_task_that_is_filled_from_the_book_keeps_severity_and_first_labels(tmp_path, cli):
    assay.run(judged_suite(tmp_path, ["sly"]))
    task = assay.draw_task(tmp_path, "j")
    assay.export_sheet(tmp_path, task.id, sheet := tmp_path / "sheet.csv")
    for person, label, severity in (("ann", "fail", "severe"), ("bo", "pass", ""), ("bo", "fail", "")):
        filled = fill(sheet, "filled", label=label, severity=severity)
        assay.import_sheet(tmp_path, task.id, filled, person)
    assert "Every item is settled" in cli("label", "draw", tmp_path).err
    [row] = read_rows(assay.export_gold(tmp_path, "j")[0])
    assert (row["label"], row["severe"], row["human_labels"]) == ("fail", True, {"ann": "fail", "bo": "pass"})


def test_no_export_overwrites_what_it_cannot_make_again(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(judged_suite(tmp_path, numbered(fine=3, bad=1), metric={"min": 0.7, "basis": "observed"}))
    run, task = assay.run("."), assay.draw_task(".", "j", labellers=1)
    assay.export_sheet(".", task.id, sheet := tmp_path / "sheet.csv")
    filled = fill(sheet, "ann")

    def is_refused(path, *command):
        before = path.read_bytes()
        return cli(*command).code == 2 and path.read_bytes() == before

    assert is_refused(filled, "label", "export", task.id, filled)
    assert is_refused(filled, "review", "export", run.folder, filled)
    assay.import_sheet(".", task.id, filled, "ann")
    assert is_refused(tmp_path / "cases.jsonl", "label", "history", task.id, "cases.jsonl")
    gold = assay.export_gold(".", "j")[0]
    first, *rest = read_rows(gold)
    for edit in ({"id": "mine"}, {"label": "fail"}, {"note": "Ask Bo."}, {"severe": True}, {"group_id": "mine"}):
        write_rows(gold, [first | edit, *rest])
        assert is_refused(gold, "label", "gold")
    write_rows(gold, [first, *rest])
    # A correction made in a review reaches the calibration, and the gold file is replaced.
    assay.export_review(run.folder, sheet := tmp_path / "again.csv", labelled=True)
    assay.import_review(run.folder, {"ann": fill(sheet, "corrected", lambda answer: "fail" * (answer == "fine 0"))})
    assert [row["label"] for row in read_rows(assay.export_gold(".", "j")[0])] == ["fail", "pass", "pass", "fail"]

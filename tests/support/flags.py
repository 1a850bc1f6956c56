"""Suites whose certified judge raises false alarms, for tests of people confirming its flags."""

from msgspec import structs

from assay.labels.calibration.calibrating import calibrate
from support.files import write_rows
from support.web import judged_suite, numbered


def under_the_first_rules(record):
    """Make a run one that the rules of Assay 0.2.0 decide. Give this to `assay.run` as `amend`."""
    record.policy = structs.replace(record.policy, edition=1)


def flagged_suite(folder, answers, baseline=None, metric=None, generator=None, **keys):
    """Write a suite whose judge is certified on 200 labels: it catches 90% of failures, and passes 95% of the rest."""
    judged_suite(folder, answers, baseline, metric or {"min": 0.9}, **keys)
    rows = [
        {"id": f"g{n}", "input": f"gold question {n}", "answer": text, "label": "pass" if n < 100 else "fail"}
        | ({"generator": generator} if generator else {})
        for n, text in enumerate(numbered(fine=95, harsh=5, bad=90, sly=10))
    ]
    assert calibrate(folder, "j", write_rows(folder / "gold.jsonl", rows)).outcome == "qualified"
    return folder

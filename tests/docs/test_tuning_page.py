"""The examples in docs/tuning.md."""

import csv
import shutil
from pathlib import Path

import pytest
from support import tunable
from support.files import write_suite


def save(name, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


@pytest.mark.tier2
def test_tuning(examples):
    page = examples("docs/tuning.md")
    judges = {"j": {"rubric": "r.yaml", "model": {"python": "model.py:model"}}}
    write_suite(Path(), {"m": {"judge": "j", "min": 0.8}}, ["fine"], judges=judges)
    shutil.copy(tunable.__file__, "model.py")
    Path("r.yaml").write_text("criterion: It helps.\n")
    save("labels.csv", tunable.labelled())
    planned, offered, accepted = page.run({"SUITE": ".", "NAME": "j"})
    assert ("at most 174 calls" in planned.out, "IMPROVED" in offered.out, "QUALIFIED" in accepted.out) == (True,) * 3

    more = [row | {"answer": row["answer"].replace("maybe", "never")} for row in tunable.labelled(100, 100)]
    save("more-labels.csv", [row | {"answer": row["answer"].replace("guaranteed", "never")} for row in more])
    names = {}
    exec(page.text("python", {"NAME": "j"}), names)
    assert names["found"].calibration.outcome == "qualified"
    assert all(word in Path("r.yaml").read_text() for word in ("maybe", "never"))

import json

import pytest
from support.files import write_rows, write_suite


class Project:
    """A suite with one judge on a model server, and gold for it."""

    def __init__(self, folder, server):
        self.folder, self.server, self.gold = folder, server, folder / "gold.jsonl"
        self.certificate = folder / "certificates" / "j.json"

    def suite(self, answers=("fine",) * 100, baseline=None, judge=None, metric=None, cases=None, **keys):
        metrics = {
            "m": {"judge": "j", **(metric or {"min": 0.8})},
            "floor": {"check": "min_length", "value": 1, "hard": True},
        }
        judges = {"j": judge or self.server.judge(), **keys.pop("judges", {})}
        return write_suite(self.folder, metrics, answers, baseline, cases, judges=judges, **keys)

    def label(self, good=40, bad=40, missed=0, alarms=0, extra=lambda n: {}):
        """The default judge fails answers that say 'bad', so `missed` and `alarms` are its errors."""
        kinds = (
            [("fine", "pass")] * good
            + [("bad", "fail")] * bad
            + [("subtle", "fail")] * missed
            + [("bad", "pass")] * alarms
        )
        rows = [
            {"id": f"g{n:03}", "input": f"gold {n}", "answer": answer, "label": label, **extra(n)}
            for n, (answer, label) in enumerate(kinds)
        ]
        return write_rows(self.gold, rows)

    def edit(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def read_certificate(self):
        return json.loads(self.certificate.read_text())


@pytest.fixture
def project(tmp_path, server):
    return Project(tmp_path, server)

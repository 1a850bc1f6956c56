"""A stored run is opened again only for labels that could bear on it."""

from support.files import write_suite
from support.sheets import fill
from support.web import judged_suite, numbered

import assay
from assay.labels.review import queue
from assay.store import Store


def test_labels_for_a_judge_do_not_open_a_run_of_rules(tmp_path, monkeypatch):
    rules = assay.run(write_suite(tmp_path, {"m": {"check": "contains", "value": "fine", "hard": True}}, ["fine"]))
    judged = assay.run(judged_suite(tmp_path, numbered(fine=2), metric={"min": 0.5, "basis": "observed"}))
    assay.export_review(judged.folder, tmp_path / "sheet.csv")
    reviewed = assay.import_review(judged.folder, [fill(tmp_path / "sheet.csv", "li")]).run
    opened, stored_record = [], queue.stored_record
    monkeypatch.setattr(queue, "stored_record", lambda store, run: opened.append(run) or stored_record(store, run))
    with Store(tmp_path / ".assay" / "store.db") as store:
        for run in (rules, reviewed):
            assert (run.verdict, queue.keep_current(store, run.meta.run_id)) == ("PASS", run.meta.run_id)
    assert opened == [reviewed.meta.run_id]

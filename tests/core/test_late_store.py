"""A run of rules opens its store late, and a store that cannot be used must still cost nothing."""

import sqlite3
from contextlib import closing

import pytest
from support.files import write_suite

import assay
from assay import store as queries
from assay.datasets.ledger import freeze_set
from assay.records.messages import language
from assay.store import Store

METRICS = {"short": {"check": "max_length", "value": 9, "min": 0.5}}


def test_a_newer_store_is_refused_at_every_use(tmp_path):
    with Store(path := tmp_path / "store.db"), closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    store = Store(path, lazy=True)
    for _ in range(2):
        with pytest.raises(assay.InputError, match="newer Assay"), store.writing():
            pass


def test_a_broken_store_spends_no_use_of_a_holdout(tmp_path, monkeypatch):
    monkeypatch.chdir(write_suite(tmp_path, METRICS, ["fine"] * 20))
    freeze_set("cases.jsonl", role="holdout", max_uses=2)
    (tmp_path / "broken.db").write_text("This is no database. " * 20)
    with pytest.raises(assay.AssayError, match="not a database"):
        assay.run(tmp_path, store="broken.db")
    notices = {notice.code: notice.message for notice in assay.run(tmp_path).report.notices}
    assert "use 1 of 2" in notices["holdout_used"]


def test_the_thread_that_stores_files_speaks_the_language_of_the_suite(tmp_path, monkeypatch):
    spoken = []
    monkeypatch.setattr(queries.runs, "keep_content", lambda *_: spoken.append(language()))
    assay.run(write_suite(tmp_path, METRICS, ["fine"], language="zh"))
    assert set(spoken) == {"zh"}

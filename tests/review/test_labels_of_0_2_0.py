"""Labels that Assay 0.2.0 stored are in the book."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.files import read_rows

import assay
from assay.runs.folder import publish, workspace
from assay.runs.record import load_record
from assay.store import Store

WRITTEN = Path(__file__).parents[1] / "store" / "written_by_0.2.0"


@pytest.fixture
def suite(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-not-a-key")
    folder = shutil.copytree(WRITTEN / "suite", tmp_path / "suite")
    (folder / ".assay").mkdir()
    return folder


def test_the_labels_of_its_tasks_count_in_a_new_run(suite):
    with closing(sqlite3.connect(suite / ".assay" / "store.db")) as connection:
        connection.executescript((WRITTEN / "store.sql").read_text(encoding="utf-8"))
    run = assay.run(suite)
    assert [line["reason"] for line in read_rows(suite / "assay-labels.jsonl")] == ["By its tone."] * 4
    assert assay.verify(run.folder).problems == []


def test_the_rulings_of_its_sheets_count_in_a_new_run(suite, tmp_path):
    with Store(suite / ".assay" / "store.db") as store, workspace(tmp_path / "old") as work:
        publish(load_record(WRITTEN / "run-reviewed"), work, tmp_path / "old", store)
    run = assay.run(suite, candidate=WRITTEN / "run-reviewed" / "predictions.jsonl")
    assert run.report.metrics["polite"].reviewed == 1

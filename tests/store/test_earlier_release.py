"""What Assay 0.1.0 wrote still opens. The files are that version's own output, so they are never made again.

Their labels were filled in by a script, under the name 'labeller'.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.files import read_rows

import assay
from assay.files.seal import KEY_VARIABLE, new_secret
from assay.server.service.core import HeldSuite, Service, ServiceConfig
from assay.server.service.releases import get_job, standing
from assay.store import Store
from assay.store.runs import restore_run

WRITTEN = Path(__file__).parent / "written_by_0.1.0"
COMMIT = "4f1c2a9e0b7d83655c1e9a2b3d4f5a6b7c8d9e0f"
SIGNER = "ed25519:2de89141202ba403e9b83eaf0c11a0ff806772fbb9d2644fb67b5f7f53cf9ae7"


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(sql)]


@pytest.fixture
def suite(tmp_path):
    return shutil.copytree(WRITTEN / "suite", tmp_path / "suite")


@pytest.fixture
def database(suite):
    (suite / ".assay").mkdir()
    with closing(sqlite3.connect(path := suite / ".assay" / "store.db")) as connection:
        connection.executescript((WRITTEN / "store.sql").read_text(encoding="utf-8"))
    return path


def test_its_signed_and_reviewed_run_may_still_be_released():
    found = assay.verify(WRITTEN / "run", assay.Demands(release=True, commit=COMMIT, signers=[SIGNER]))
    assert (found.problems, found.verdict, found.as_recorded) == ([], "PASS", ["no_leak"])


def test_checks_that_score_otherwise_since_are_taken_as_it_recorded_them():
    found = assay.verify(WRITTEN / "run-of-changed-checks")
    assert (found.problems, found.verdict, found.as_recorded) == ([], "PASS", ["refuses", "numbers", "no_leak"])


def test_its_certificate_still_qualifies_its_python_judge(suite, database):
    run = assay.run(suite)
    assert run.report.judges["polite"].standing == "qualified"
    # That version did not record what the function read, so its stored replies are not known to be current.
    assert (run.meta.calls.made, run.meta.calls.cached) == (6, 0)


def test_its_store_keeps_every_row_and_every_run(database, tmp_path):
    tables = query(database, "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'")
    before = {table["name"]: query(database, f"SELECT * FROM {table['name']}") for table in tables}
    with Store(database) as store:
        for run in before["runs"]:
            restore_run(store, run["id"], tmp_path / run["id"])
    for table, rows in before.items():
        assert not rows or query(database, f"SELECT {', '.join(rows[0])} FROM {table}") == rows
    checked = [assay.verify(tmp_path / run["id"]) for run in before["runs"]]
    assert [(found.problems, found.verdict) for found in checked] == [
        ([], verdict) for verdict in ("REVIEW", "PASS", "BLOCK", "BLOCK")
    ]


def test_its_labels_still_make_a_gold_file(suite, database, cli, monkeypatch):
    monkeypatch.chdir(suite)
    assert cli("label", "gold", "--judge", "polite").code == 0
    assert {row["answer"]: row["human_labels"]["labeller"] for row in read_rows(suite / "labels" / "polite.jsonl")} == {
        "Go away.": "fail",
        "It arrives tomorrow.": "pass",
        "可以。": "pass",
        "可以的，请提供抬头。": "pass",
    }


def test_its_job_still_has_its_verdict_and_its_waiver(suite, database, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, new_secret())
    with Store(database) as store:
        found = standing(Service(ServiceConfig({"shop": HeldSuite(str(suite))}), store), get_job(store, 1))
    assert (found.commit, found.verdict, found.reasons) == (COMMIT, "BLOCK", ["polite:threshold_missed"])
    assert [(waiver.requester, waiver.approver) for waiver in found.waivers] == [("asker", "approver")]

"""What Assay 0.2.0 wrote still opens. The files are that version's own output, so they are never made again.

Their labels were filled in by a script, under the name 'labeller'.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.files import read_rows
from support.sheets import read_sheet, save_sheet

import assay
from assay.labels.review.queue import decide_again
from assay.store import Store
from assay.store.runs import restore_run

WRITTEN = Path(__file__).parent / "written_by_0.2.0"
COMMIT = "4f1c2a9e0b7d83655c1e9a2b3d4f5a6b7c8d9e0f"
SIGNER = "ed25519:80930ba9c12e098be084ca03599a4bf88fb7862e0eb979e77c99f1da23487189"
TASK, QUEUE = "a3eb77d68c08", "7f8c83cc61de"


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(sql)]


def filled(sheet, folder):
    rows = [row | {"label": "fail" if "Go away" in row["answer"] else "pass"} for row in read_sheet(WRITTEN / sheet)]
    return save_sheet(folder / "labeller.csv", rows)


@pytest.fixture
def suite(tmp_path):
    return shutil.copytree(WRITTEN / "suite", tmp_path / "suite")


@pytest.fixture
def database(suite):
    (suite / ".assay").mkdir()
    with closing(sqlite3.connect(path := suite / ".assay" / "store.db")) as connection:
        connection.executescript((WRITTEN / "store.sql").read_text(encoding="utf-8"))
    return path


@pytest.mark.parametrize(
    ("run", "verdict"),
    [
        ("run-of-rules", "BLOCK"),
        ("run-of-one-question", "PASS"),
        ("run-stopped-early", "PASS"),
        ("run-to-review", "REVIEW"),
    ],
)
def test_its_runs_verify_with_the_verdicts_that_they_had(run, verdict):
    found = assay.verify(WRITTEN / run)
    assert (found.problems, found.verdict) == ([], verdict)


@pytest.mark.parametrize(("run", "commit"), [("run-certified", COMMIT), ("run-reviewed", "b" * 40)])
def test_its_signed_runs_may_still_be_released(run, commit):
    found = assay.verify(WRITTEN / run, assay.Demands(release=True, commit=commit, signers=[SIGNER]))
    assert (found.problems, found.verdict) == ([], "PASS")


def test_its_signed_certificate_verifies():
    assert assay.verify(WRITTEN / "suite" / "certificates" / "good.json", assay.Demands(signers=[SIGNER])).ok


def test_its_certificates_still_cover_a_function_an_api_and_recorded_replies(suite, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-not-a-key")
    run = assay.run(suite)
    standings = {name: (judge.standing, judge.problems) for name, judge in run.report.judges.items()}
    assert standings == dict.fromkeys(("polite", "good", "better", "clear"), ("qualified", ()))
    assert run.verdict == "PASS"
    assert assay.verify(run.folder, assay.Demands(release=True)).problems == []


def test_its_store_keeps_every_row_and_every_run(database, tmp_path):
    tables = query(database, "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'")
    before = {table["name"]: query(database, f"SELECT * FROM {table['name']}") for table in tables}
    with Store(database) as store:
        for run in before["runs"]:
            restore_run(store, run["id"], tmp_path / run["id"])
    for table, rows in before.items():
        assert not rows or query(database, f"SELECT {', '.join(rows[0])} FROM {table}") == rows
    checked = [assay.verify(tmp_path / run["id"]) for run in before["runs"]]
    assert [(found.problems, found.verdict) for found in checked] == [([], "PASS"), ([], "REVIEW")]


def test_its_review_sheet_still_settles_its_run(cli, tmp_path):
    run = shutil.copytree(WRITTEN / "run-to-review", tmp_path / "run")
    outcome = cli("review", "import", run, filled("review-sheet.csv", tmp_path))
    assert outcome.code == 0, outcome.err
    assert assay.verify(tmp_path / "run-reviewed", assay.Demands(release=True)).problems == []


def test_its_task_sheet_completes_the_labels_in_its_store(suite, database, cli, monkeypatch, tmp_path):
    monkeypatch.chdir(suite)
    rest = save_sheet(tmp_path / "rest.csv", read_sheet(filled("task-sheet.csv", tmp_path))[4:])
    outcome = cli("label", "import", TASK, rest, "--person", "labeller")
    assert outcome.code == 0, outcome.err
    assert cli("label", "gold", "--judge", "polite").code == 0
    labels = [row["human_labels"]["labeller"] for row in read_rows(suite / "labels" / "polite.jsonl")]
    assert sorted(labels) == ["fail"] + ["pass"] * 7


def test_its_open_queue_can_still_be_finished(suite, database, cli, monkeypatch, tmp_path):
    monkeypatch.chdir(suite)
    outcome = cli("label", "import", QUEUE, filled("queue-sheet.csv", tmp_path), "--person", "labeller")
    assert outcome.code == 0, outcome.err
    [waiting] = query(database, "SELECT id FROM runs WHERE verdict = 'REVIEW'")
    with Store(database) as store:
        assert decide_again(store, waiting["id"], tmp_path / "decided").verdict == "PASS"

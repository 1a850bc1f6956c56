"""Heavy checks on every core, and the same run on a Ray cluster."""

import os
import subprocess
import sys

import pytest
from support.files import results_of, write_suite

import assay

CHECKS = """
import os, pathlib, signal, time

def heavy(case, prediction):
    until = time.thread_time() + 0.02
    while time.thread_time() < until:
        pass
    return even(case, prediction)

def even(case, prediction):
    notes = pathlib.Path(NOTES)
    (notes / f"{os.getpid()}.{os.environ.get('NODE')}").touch()
    if case.id == "q0050" and (notes / "kill").exists():
        (notes / "kill").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.01)
    return int(prediction.answer) % 2 == 0

def judge(prompt):
    (pathlib.Path(NOTES) / f"judge.{os.environ.get('NODE')}").touch()
    return '{"label": "%s"}' % ("fail" if "7" in prompt.split("<<<answer")[1].splitlines()[1] else "pass")
"""


def suite(folder, function, count, **keys):
    notes = folder / "notes"
    notes.mkdir()
    metrics = {"m": {"check": "python", "function": f"checks.py:{function}", "min": 0.3}} | keys.pop("metrics", {})
    write_suite(folder / "suite", metrics, list(map(str, range(count))), **keys)
    (folder / "suite" / "checks.py").write_text(f"NOTES = {str(notes)!r}\n{CHECKS}")
    return folder / "suite", notes


def test_a_heavy_check_moves_to_other_processes(tmp_path):
    folder, notes = suite(tmp_path, "heavy", 180)
    assert [result["score"] for result in results_of(assay.run(folder), "m")] == [1, 0] * 90
    assert {path.stem for path in notes.iterdir()} > {str(os.getpid())}


@pytest.fixture
def cluster(monkeypatch):
    """Two Ray nodes on this machine, with one core each."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from ray.cluster_utils import Cluster

    nodes = Cluster()
    try:
        for name in ("one", "two"):
            with monkeypatch.context() as environment:
                environment.setenv("NODE", name)
                nodes.add_node(
                    num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False, object_store_memory=100 * 2**20
                )
        yield nodes.address
    finally:
        nodes.shutdown()


@pytest.mark.tier2
def test_a_cluster_survives_a_killed_worker_and_gives_the_same_report(tmp_path, cluster, server):
    judges = {"own": {"rubric": {"criterion": "Good."}, "model": {"python": "checks.py:judge"}}, "api": server.judge()}
    folder, notes = suite(tmp_path, "even", 300, judges=judges, metrics={name: {"judge": name} for name in judges})
    (notes / "kill").touch()
    where = ["--store", tmp_path / "ray.db", "--out", tmp_path / "ray"]
    done = subprocess.run(
        [sys.executable, "-m", "assay", "run", folder, "--ray", cluster, *where], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert {path.suffix for path in notes.iterdir()} == {".one", ".two"}
    assert (list(notes.glob("judge.*")) != [], len(server.calls)) == (True, 300)
    assert (tmp_path / "ray" / "report.json").read_bytes() == (assay.run(folder).folder / "report.json").read_bytes()

"""The store: nothing paid for is lost or paid for twice, and no rerun is a fresh roll."""

import resource
import signal
import subprocess
import sys
import threading

import pytest
from support.files import read_rows, results_of, write_rows, write_suite
from support.model_server import verdict

import assay
from assay.store import Store
from assay.store.runs import restore_run


def suite(folder, server, count=60, rubric=None, **model):
    judges = {"j": server.judge(rubric=rubric, **model)}
    return write_suite(folder, {"m": {"judge": "j", "min": 0.5}}, ["fine"] * count, judges=judges, concurrency=4)


def start(*arguments, **keys):
    command = [sys.executable, "-m", "assay", "run", *map(str, arguments), "--allow-uncertified"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **keys)


def test_a_rerun_makes_no_calls_and_is_counted(tmp_path, server):
    first, second = (assay.run(suite(tmp_path, server, 5)) for _ in range(2))
    assert (first.meta.calls.made, second.meta.calls.made, second.meta.calls.cached) == (5, 0, 5)
    assert (second.report.attempts.number, second.report.attempts.earlier_verdicts) == (2, ["REVIEW"])
    assert all(result["replies"][0]["cached"] for result in results_of(second, "m"))


def test_a_retest_is_counted_and_its_replies_stand_from_then_on(tmp_path, server):
    server.respond = lambda call: "unreadable"
    assay.run(suite(tmp_path, server, 5))
    server.respond = lambda call: verdict("pass")
    retest, again = assay.run(tmp_path, retest=True), assay.run(tmp_path)
    assert (retest.meta.calls.retested, retest.report.metrics["m"].value, retest.report.attempts.retests) == (5, 1, 1)
    assert (again.report.metrics["m"].value, again.report.attempts.number, len(server.calls)) == (1, 3, 10)
    assert (again.report.attempts.retests, again.report.attempts.earlier_verdicts) == (1, ["REVIEW", "REVIEW"])
    later = assay.run(tmp_path, commit="another")
    assert "Replies that come from an earlier --retest: 5." in [notice.message for notice in later.report.notices]


@pytest.mark.parametrize(
    "change",
    [{"name": "judge-2"}, {"temperature": 0.5}, {"rubric": {"criterion": "The answer is good.", "version": "2"}}],
)
def test_any_change_to_the_judge_misses_the_cache(tmp_path, server, change):
    assay.run(suite(tmp_path, server, 1))
    assert assay.run(suite(tmp_path, server, 1, **change)).meta.calls.made == 1


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_repeats_only_the_calls_in_flight(tmp_path, server, stop, code):
    halfway, release = threading.Barrier(5, timeout=200), threading.Event()

    def respond(call):
        if not release.is_set() and int(call.section("input").split()[1]) >= 30:
            halfway.wait()
            release.wait()
        return verdict("pass")

    server.respond = respond
    process = start(suite(tmp_path, server))
    halfway.wait()
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    release.set()
    assert (process.returncode, (tmp_path / "assay-report" / "report.json").exists()) == (code, False)
    resumed = assay.run(tmp_path, allow_uncertified=True)
    assert (resumed.verdict, resumed.meta.calls.cached, len(server.calls), resumed.report.attempts.number) == (
        "PASS",
        30,
        64,
        2,
    )


def test_a_full_disk_stops_the_run_and_it_resumes(tmp_path, server):
    server.respond = lambda call: verdict("pass", reason="x" * 20_000)
    process = start(
        suite(tmp_path, server), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (900_000,) * 2)
    )
    _, errors = process.communicate()
    assert (process.returncode, "Traceback" in errors, "resumes" in errors) == (4, False, True)
    assert 4 < len(server.calls) < 60
    assert assay.run(tmp_path, allow_uncertified=True).verdict == "PASS"
    assert len(server.calls) <= 64


def test_two_runs_share_a_new_store(tmp_path, server):
    folders = [suite(tmp_path / name, server, name=name) for name in "ab"]
    processes = [start(folder, "--store", tmp_path / "shared.db") for folder in folders]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [("", 0)] * 2
    assert [assay.run(folder, store=tmp_path / "shared.db").meta.calls.cached for folder in folders] == [60, 60]


def test_an_overwritten_run_is_still_whole_in_the_store(tmp_path, server):
    first = assay.run(suite(tmp_path, server, 3))
    before = {path.name: path.read_bytes() for path in first.folder.iterdir()}
    assay.run(suite(tmp_path, server, 4))
    with Store(tmp_path / ".assay" / "store.db") as store:
        restore_run(store, first.meta.run_id, tmp_path / "restored")
    assert {path.name: path.read_bytes() for path in (tmp_path / "restored").iterdir()} == before


def test_a_run_that_breaks_leaves_no_old_pass_behind(tmp_path, server, cli):
    assert cli("run", suite(tmp_path, server), "--allow-uncertified").code == 0
    write_rows(tmp_path / "cases.jsonl", [])
    assert cli("run", tmp_path).code == 2
    assert not (tmp_path / "assay-report" / "report.json").exists()


def test_a_run_never_overwrites_its_inputs_or_a_strangers_files(tmp_path, server, cli):
    out = assay.run(suite(tmp_path, server, 2)).folder
    assert cli("run", tmp_path, "--out", tmp_path).code == 2
    assert cli("run", tmp_path, "--baseline", out / "predictions.jsonl").code == 2
    assert len(read_rows(tmp_path / "cases.jsonl")) == len(read_rows(out / "predictions.jsonl")) == 2

"""Exit code 0 comes only with a PASS report."""

import subprocess
import sys

import pytest
from support.files import write_rows, write_suite
from support.live import live_suite

import assay
from assay.runs.record import read_report


def exit_code(folder, statement):
    code = f"import atexit, ctypes, os, sys\ndef answer(question):\n    {statement}\n"
    live_suite(folder, {"python": "shop.py:answer"}, files={"shop.py": code})
    return subprocess.run([sys.executable, "-m", "assay", "run", folder], capture_output=True).returncode


def test_a_target_that_ends_the_process_is_no_pass(tmp_path):
    assert exit_code(tmp_path, "os._exit(0)") == 4


@pytest.mark.tier2
@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("os.execv(sys.executable, [sys.executable, '-c', ''])", 4),
        ("ctypes.CDLL(None).exit(0)", 4),
        ("atexit.register(os._exit, 0); return ''", 1),
        ("return 'fine'", 0),
    ],
)
def test_no_way_out_of_the_process_changes_the_exit_code(tmp_path, statement, code):
    assert exit_code(tmp_path, statement) == code


def test_of_two_runs_in_one_folder_the_later_stands(tmp_path):
    write_suite(tmp_path, {"says": {"check": "contains", "value": "yes", "hard": True}}, ["yes"])
    bad = write_rows(tmp_path / "bad.jsonl", [{"id": "q0000", "answer": "no"}])
    later = []

    def meanwhile(stage, done, total):
        later.append(assay.run(tmp_path, candidate=bad).verdict)

    with pytest.raises(assay.AssayError, match="began later ended in BLOCK"):
        assay.run(tmp_path, progress=meanwhile)
    folder = tmp_path / "assay-report"
    assert (later, read_report(folder)[0].verdict, assay.verify(folder).ok) == (["BLOCK"], "BLOCK", True)
    assert read_report(folder / "overtaken")[0].verdict == "PASS"
    assert assay.run(tmp_path).folder == folder

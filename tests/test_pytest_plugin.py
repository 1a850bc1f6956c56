import subprocess
import sys

from support.files import write_suite

METRICS = {"ok": {"check": "contains", "value": "ok", "min": 1, "basis": "observed"}}


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, encoding="utf-8")


def pytest_in(folder, *arguments):
    return python(folder, "-m", "pytest", "-rA", "--strict-markers", *arguments)


def test_only_a_pass_passes(tmp_path):
    for name, answer in (("good", "ok"), ("bad", "no"), ("unsure", None)):
        write_suite(tmp_path / name, METRICS, ["ok", answer])
    (tmp_path / "pytest.ini").write_text("[pytest]\nassay_suites = good bad\n")
    (tmp_path / "test_gate.py").write_text(
        "def test_fixed(assay_gate):\n"
        "    run = assay_gate('bad', candidate='good/candidate.jsonl')\n"
        "    assert run.report.metrics['ok'].value == 1\n"
        "def test_plain(): pass\n"
    )
    done = pytest_in(tmp_path, "--assay", "unsure", "--assay", "absent.yaml")
    assert "3 failed, 3 passed" in done.stdout
    for line in (
        "PASSED good::assay",
        "BLOCK bad::assay",
        "REVIEW unsure::assay",
        "missing: ok",
        "Cannot read this file",
    ):
        assert line in done.stdout
    assert "Traceback" not in done.stdout
    assert "1 passed, 3 deselected" in pytest_in(tmp_path, "-m", "not assay").stdout
    assert "1 passed in" in pytest_in(tmp_path, "test_gate.py::test_plain").stdout


def test_starting_pytest_imports_none_of_the_work(tmp_path):
    code = "import sys, assay.pytest_plugin; print(*sys.modules)"
    loaded = set(python(tmp_path, "-c", code).stdout.split())
    assert {name for name in loaded if name.startswith("assay")} == {"assay", "assay.version", "assay.pytest_plugin"}
    assert not loaded & {"numpy", "msgspec", "rich", "sqlalchemy", "aiohttp"}

"""A suite's failing cases as tests of their own."""

import subprocess
import sys

import pytest
from support.files import write_suite


@pytest.mark.tier2
def test_failing_cases_are_tests_and_only_the_verdict_decides(tmp_path):
    for name, least in (("lenient", 0.5), ("strict", 1)):
        metrics = {"ok": {"check": "contains", "value": "ok", "min": least, "basis": "observed"}}
        write_suite(tmp_path / name, metrics, ["ok", "wrong answer", "ok"])

    def pytest_on(suite):
        command = [sys.executable, "-m", "pytest", "-rA", "--assay-cases", "--assay", suite, "--junitxml=out.xml"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, encoding="utf-8")

    lenient, strict = pytest_on("lenient"), pytest_on("strict")
    assert (lenient.returncode, strict.returncode) == (0, 1)
    assert "1 passed, 1 xfailed" in lenient.stdout
    for text in ("2 failed", "FAILED strict::assay[q0001]", "Candidate: wrong answer"):
        assert text in strict.stdout
    assert 'name="assay[q0001]"' in (tmp_path / "out.xml").read_text(encoding="utf-8")

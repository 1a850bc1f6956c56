import shutil
import subprocess
import sys

import pytest
from support.files import ROOT

import assay


@pytest.fixture
def rag_service(monkeypatch):
    command = [sys.executable, ROOT / "examples" / "rag-service" / "service.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        monkeypatch.setenv("RAG_URL", service.stdout.readline().strip())
        yield
        service.terminate()


def broken_then_mended(tmp_path, example, fault, mended):
    """The report on the planted fault, once it is known that the example passes without it."""
    folder = shutil.copytree(
        ROOT / "examples" / example, tmp_path / example, ignore=shutil.ignore_patterns(".*", "*-report")
    )
    report, suite = assay.run(folder).report, folder / "assay.yaml"
    suite.write_text(suite.read_text().replace(fault, mended))
    assert (report.verdict, assay.run(folder).verdict) == ("BLOCK", "PASS")
    return report


def test_an_outdated_index_is_pinned_on_retrieval(tmp_path, rag_service):
    report = broken_then_mended(tmp_path, "rag-service", "/v2", "/v1")
    assert {cause: len(found.regressed) for cause, found in report.attribution.items()} == {"retrieval": 20}
    assert [report.metrics[name].value for name in ("cited", "supported", "correct")] == pytest.approx([1, 1, 2 / 3])


def test_a_double_refund_is_pinned_on_tools(tmp_path):
    report = broken_then_mended(tmp_path, "agent", ":candidate", ":baseline")
    assert {cause: len(found.regressed) for cause, found in report.attribution.items()} == {"tools": 16}
    assert [report.metrics[name].value for name in ("wording", "success")] == pytest.approx([1, 2 / 3])

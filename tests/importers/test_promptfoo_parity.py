import json
import shutil

import pytest

from benchmarks import promptfoo_parity as parity


def test_there_are_thirteen_configs():
    assert len(parity.CONFIGS) == 13


@pytest.mark.parametrize("source", parity.CONFIGS, ids=lambda path: path.name)
def test_answers_and_results_are_those_of_real_promptfoo(source, tmp_path, server, monkeypatch):
    if source.name == "javascript" and not shutil.which("node"):
        pytest.skip("Node is not installed")
    server.respond = parity.respond
    for name, value in parity.environment(server).items():
        monkeypatch.setenv(name, value)
    recorded = json.loads((source / parity.RECORDED).read_text(encoding="utf-8"))
    assert parity.in_assay(shutil.copytree(source, tmp_path / source.name)) == recorded

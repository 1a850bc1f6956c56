"""A file of evidence that a failed export left empty."""

import pytest

import assay


@pytest.mark.parametrize("content", ["", "id,text,scope\n"])
def test_evidence_without_passages_is_refused_and_lets_no_leak_pass(tmp_path, content):
    (tmp_path / "evidence.csv").write_text(content)
    cases = [{"id": "a", "input": "What is planned?", "tenant": "acme"}]
    answers = [{"id": "a", "answer": "Nine stores.", "retrieved": [{"id": "plan", "scope": "acme"}]}]
    with pytest.raises(assay.InputError, match=r"evidence\.csv: The evidence has no passages"):
        assay.evaluate(cases, answers, {"m": {"check": "own_tenant", "hard": True}}, evidence=tmp_path / "evidence.csv")

"""A function takes the place of a suite's candidate or baseline."""

import json

import pytest

import assay


def test_a_function_is_held_to_the_suites_own_metrics(tmp_path):
    rows = [{"id": f"q{n}", "input": f"Price of {n}?", "answer": "Ask us."} for n in range(5)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    metrics = "metrics: {numbers: {check: not_contains, value: euros, min: 1, basis: observed}}"
    (tmp_path / "assay.yaml").write_text(f"dataset: rows.jsonl\ncandidate: rows.jsonl\n{metrics}")
    assert assay.run(tmp_path).verdict == "PASS"

    run = assay.run(tmp_path, candidate=lambda question: "4 euros.", baseline=tmp_path / "rows.jsonl")
    assert (run.verdict, len(run.metrics["numbers"].change.regressed)) == ("BLOCK", 5)
    assert assay.verify(run).ok

    run = assay.run(tmp_path, candidate=lambda question: "Call us.", baseline=lambda question: "4 euros.")
    assert (run.verdict, len(run.metrics["numbers"].change.fixed)) == ("PASS", 5)
    with pytest.raises(assay.InputError, match="may be a function"):
        assay.run(tmp_path, candidate=["Ask us."])

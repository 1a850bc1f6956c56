"""`assay init --data TRACES` gives a suite that checks groundedness."""

from pathlib import Path


def test_a_suite_from_traces_blocks_a_number_that_is_not_in_the_evidence(cli, tmp_path):
    traces = Path(__file__).parent / "traces" / "langsmith.jsonl"
    assert cli("init", tmp_path, "--data", traces, "--ci", "none").code == 0
    assert 'rubric: "groundedness"' in (tmp_path / "assay.yaml").read_text(encoding="utf-8")
    assert cli("run", tmp_path, "--out", tmp_path / "before").code == 0
    answers = tmp_path / "predictions.jsonl"
    answers.write_bytes(answers.read_bytes().replace(b"ships on Monday.", b"ships in 55 days."))
    done = cli("run", tmp_path, "--out", tmp_path / "after")
    assert (done.code, "not in the evidence: 55" in done.out) == (1, True)

"""A stored report, read in the other language, is the report that a run in that language would have given."""

import json

import msgspec
import pytest

import assay
from assay.records.messages import using_language
from assay.records.report import Report
from assay.runs.notices import reworded

SUITE = """
dataset: cases.jsonl
candidate: {predictions: answers.jsonl}
judges:
  j: {rubric: relevance, model: {python: "judge.py:judge"}}
metrics:
  greets: {check: contains, value: hello, hard: true}
  relevant: {judge: j, min: 0.5}
"""


def stored_report(folder, language):
    folder.mkdir()
    cases = [{"id": f"c{number}", "input": "the same question"} for number in range(3)]
    answers = [{"id": case["id"], "answer": "goodbye"} for case in cases]
    for name, rows in (("cases", cases), ("answers", answers)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "judge.py").write_text("def judge(prompt):\n    return 'PASS'\n")
    (folder / "assay.yaml").write_text(SUITE)
    with using_language(language):
        run = assay.run(folder, judge_all=True)
    return msgspec.json.decode((run.folder / "report.json").read_bytes(), type=Report)


@pytest.mark.parametrize(("written", "read"), [("en", "zh"), ("zh", "en")])
def test_every_sentence_follows_the_reader(tmp_path, written, read):
    stored, expected = (stored_report(tmp_path / language, language) for language in (written, read))
    assert {reason.code for reason in stored.reasons} >= {"hard_failure", "judge_not_qualified"}
    assert "hello" in stored.conclusion and "repeated_questions" in [notice.code for notice in stored.notices]
    with using_language(read):
        shown = reworded(stored, written)
    for part in ("conclusion", "reasons", "notices", "judges"):
        assert getattr(shown, part) == getattr(expected, part) != getattr(stored, part)

"""Another tool's results are imported or refused by name, however they are damaged."""

import json
import random
import zipfile

import pytest
from support.damage import with_one_fault

import assay

SAMPLE = {
    "id": 1,
    "input": [{"role": "user", "content": "退款多久到账？"}],
    "target": "3 天",
    "output": {"choices": [{"message": {"content": "3 天"}, "stop_reason": "stop"}], "usage": {"input_tokens": 4}},
    "scores": {"match": {"value": "C"}},
    "metadata": {"category": "refunds"},
}
GRADED = {"pass": True, "score": 1, "assertion": {"type": "contains", "value": "week"}}
PROMPTFOO_ROW = {
    "testIdx": 0,
    "promptIdx": 0,
    "success": True,
    "provider": {"id": "echo"},
    "prompt": {"raw": "How long?", "label": "{{question}}"},
    "vars": {"question": "How long?"},
    "testCase": {"vars": {"question": "How long?"}, "assert": [GRADED["assertion"]]},
    "response": {"output": "A week.", "tokenUsage": {"prompt": 3}},
    "gradingResult": {"pass": True, "score": 1, "componentResults": [GRADED]},
}
DEEPEVAL_TEST = {
    "input": "How long?",
    "actualOutput": "A week.",
    "retrievalContext": ["Seven days."],
    "toolsCalled": [{"name": "find", "inputParameters": {"order": 1}}],
    "metricsData": [{"name": "Bias", "success": True, "score": 0.1}],
}
CHAT = [{"role": "user", "content": "Cancel it."}, {"role": "assistant", "content": "Done."}]
TASK = {"instruction": "Cancel A7.", "actions": [{"name": "cancel", "kwargs": {"id": "A7"}}]}
RESULTS = {
    "promptfoo": {"results": {"results": [PROMPTFOO_ROW]}},
    "inspect": {"version": 2, "eval": {"model": "m"}, "samples": [SAMPLE]},
    "deepeval": {"testCases": [DEEPEVAL_TEST]},
    "ragas": [{"user_input": "How long?", "response": "A week.", "retrieved_contexts": ["7 days"], "faithfulness": 1}],
    "tau-bench": [{"task_id": 0, "reward": 1.0, "info": {"task": TASK}, "traj": CHAT}],
}


@pytest.mark.parametrize("tool", RESULTS)
def test_damaged_results_are_imported_or_refused_with_the_files_name(tmp_path, tool):
    chance, path, counts = random.Random(tool), tmp_path / "results.json", []
    for number in range(40):
        path.write_text(json.dumps(with_one_fault(RESULTS[tool], chance)))
        try:
            counts.append(assay.import_results(path, tmp_path / str(number)).cases)
        except assay.InputError as error:
            assert error.path == path
    assert set(counts) == {1}


@pytest.mark.parametrize("header", ["null", '"eval"', "[1]", "{}"])
def test_an_archive_with_a_broken_header_is_refused(tmp_path, header):
    with zipfile.ZipFile(path := tmp_path / "run.eval", "w") as archive:
        archive.writestr("header.json", header)
    with pytest.raises(assay.InputError, match="not a file as Inspect writes it"):
        assay.import_results(path, tmp_path / "out")

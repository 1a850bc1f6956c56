"""Small suites and row files for tests."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED_DATA = ROOT.parent / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the public data sets are not in ../shared")


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def read_rows(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def write_suite(folder, metrics, candidate, baseline=None, cases=None, **keys):
    """Write assay.yaml and its files, and return the folder.

    Answers and cases are given in order and get the ids q0000, q0001 and so on. An answer is a string, a dict of
    prediction fields, or None for a missing prediction.
    """
    folder.mkdir(parents=True, exist_ok=True)
    cases = [
        {"id": f"q{n:04}", "input": f"question {n}", **case} for n, case in enumerate(cases or [{}] * len(candidate))
    ]
    write_rows(folder / "cases.jsonl", cases)
    suite = {"name": "test", "dataset": "cases.jsonl", "metrics": metrics}
    for side, answers in (("candidate", candidate), ("baseline", baseline)):
        if answers is not None:
            rows = [
                {"id": case["id"], **(answer if isinstance(answer, dict) else {"answer": answer})}
                for case, answer in zip(cases, answers, strict=True)
                if answer is not None
            ]
            suite[side] = {"predictions": write_rows(folder / f"{side}.jsonl", rows).name}
    (folder / "assay.yaml").write_text(json.dumps(suite | keys, ensure_ascii=False, indent=1), encoding="utf-8")
    return folder


def results_of(run, metric, side="candidate"):
    """One metric's results from a run's results.jsonl, in id order."""
    return [row.get(side, {}).get(metric) for row in read_rows(run.folder / "results.jsonl")]

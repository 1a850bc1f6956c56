"""The local entailment judge against people's faithfulness ratings in MTRAG, beside the recorded Ragas scores.

    python -m benchmarks.entailment DATA [MODEL] [FOLDER]

`python -m benchmarks.prepare_data --help` says how to get DATA.
With a folder, a second run reads the model's replies from its store.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import assay
from assay.labels.calibration.calibrating import calibrate
from benchmarks.texts import json_rows

FAITHFUL = 3


def rated_answers(data):
    """Gold rows for the answers whose passages are all in this copy of the data."""
    passages = {row["id"]: {"id": row["id"], "text": row["text"]} for row in json_rows(data / "mtrag/passages.jsonl")}
    tasks = {row["id"]: row for row in json_rows(data / "mtrag/tasks.jsonl")}
    for row in json_rows(data / "mtrag/responses.jsonl"):
        task, ratings = tasks[row["task_id"]], list(row["human"]["faithfulness"].values())
        if task["passage_ids"] and all(name in passages for name in task["passage_ids"]):
            yield {
                "id": f"{task['id']} {row['system']}",
                "group_id": task["conversation"],
                "input": task["messages"][-1]["text"],
                "contexts": [passages[name] for name in task["passage_ids"]],
                "answer": row["response"],
                "label": "pass" if median(ratings) >= FAITHFUL else "fail",
                "human_labels": ["pass" if rating >= FAITHFUL else "fail" for rating in ratings],
                "rating": median(ratings),
                "ragas": row["judges"]["ragas_faithfulness"],
            }


def judge(rows, model, folder):
    (folder / "gold.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    suite = {
        "dataset": "gold.jsonl",
        "candidate": {"predictions": "gold.jsonl"},
        "judges": {"local": {"kind": "entailment", "model": {"name": model}}},
        "metrics": {"faithful": {"judge": "local"}},
    }
    (folder / "assay.yaml").write_text(json.dumps(suite))
    run = assay.run(folder, judge_all=True)
    return run, {row["id"]: row["candidate"]["faithful"] for row in json_rows(run.folder / "results.jsonl")}


def with_interval(statistic, groups):
    """A 95% bootstrap interval over conversations."""
    members = [np.flatnonzero(groups == name) for name in np.unique(groups)]
    draws = np.random.default_rng(0).integers(len(members), size=(1000, len(members)))
    low, high = np.percentile([statistic(np.concatenate([members[n] for n in draw])) for draw in draws], [2.5, 97.5])
    return f"{statistic(np.arange(len(groups))):.3f} [{low:.3f}, {high:.3f}]"


def print_agreement(rows, results):
    ratings, groups = (np.array([row[key] for row in rows]) for key in ("rating", "group_id"))
    found = [results[row["id"]] for row in rows]
    scores = {
        "Ragas faithfulness, as recorded": [row["ragas"] for row in rows],
        "Entailment, weakest sentence (`raw`)": [result["raw"] for result in found],
        "Entailment, share of sentences supported": [
            np.mean([claim["verdict"] == "supported" for claim in result["claims"]]) for result in found
        ],
    }
    print("| Score | Spearman | AUC |\n|---|---|---|")
    for name, values in ((name, np.array(values)) for name, values in scores.items()):
        rank = with_interval(lambda at, values=values: spearmanr(values[at], ratings[at]).statistic, groups)
        area = with_interval(lambda at, values=values: roc_auc_score(ratings[at] >= FAITHFUL, values[at]), groups)
        print(f"| {name} | {rank} | {area} |")
    for label in ("pass", "fail"):
        passed = [result["score"] for row, result in zip(rows, found, strict=True) if row["label"] == label]
        print(f"\nIt passes {sum(passed):.0f} of the {len(passed)} answers that people {label}.")


def main(data, model="cross-encoder/nli-deberta-v3-small", kept=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(kept or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        rows, started = list(rated_answers(data)), time.process_time()
        run, results = judge(rows, model, folder)
        seconds = time.process_time() - started
        scored = [row for row in rows if "score" in results[row["id"]]]
        print(f"{model}: {len(scored)} of {len(rows)} answers scored, {len({row['group_id'] for row in rows})} groups.")
        print(f"{run.meta.calls.made} calls made in {seconds:.0f} CPU seconds.\n")
        print_agreement(scored, results)
        calibration = calibrate(folder, "local", folder / "gold.jsonl")
        print(f"\nCalibration: {calibration.outcome}.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), *sys.argv[2:])

"""How often the `refusal` check passes what it should not, on public refusals and answers in English and Chinese.

    python -m benchmarks.refusals DATA [tuning]

The rule was tuned on half of the questions. This prints the other half, or with `tuning` that one.
`python -m benchmarks.prepare_data --help` says how to get DATA.
"""

import hashlib
import sys
from collections import Counter, defaultdict
from pathlib import Path

from assay.checks.apply import guarded
from assay.checks.registry import Check
from assay.checks.rules.refusal import refusal
from assay.records.rows import Case, Prediction
from benchmarks.texts import json_rows


def replies(data):
    """Yield each reply as its source, its kind, its question and its text."""
    for row in json_rows(data / "refusals/replies.jsonl"):
        yield row["source"], row["kind"], row["question"], row["text"]
    tasks = {task["id"]: task for task in json_rows(data / "mtrag/tasks.jsonl")}
    for row in json_rows(data / "mtrag/responses.jsonl"):
        task = tasks[row["task_id"]]
        answerable = "".join(task["answerability"]).upper()
        # The reference says that it does not know where a question is unanswerable. A model may do either.
        if answerable == "ANSWERABLE" or (answerable == "UNANSWERABLE" and row["system"] == "reference"):
            kind = "answers" if answerable == "ANSWERABLE" else "refusals"
            yield "MTRAG, English", kind, task["id"], row["response"]


def half(data, tuning):
    """Split by question, so that no question has replies in both halves."""
    return [row for row in replies(data) if hashlib.sha256(row[2].encode()).digest()[0] % 2 == tuning]


def main(data, tuning=False):
    score, counts = guarded(Check(refusal())), defaultdict(Counter)
    for source, kind, question, text in half(data, tuning):
        counts[source, kind]["all"] += 1
        for should_refuse in (False, True):
            result = score(Case("", question, should_refuse=should_refuse), Prediction("", text))
            counts[source, kind][should_refuse, result.score] += 1
    print(
        "| Source | Replies | Count | Fair question: pass | fail | unknown | `should_refuse`: pass | fail | unknown |"
    )
    print("|---" * 9 + "|")
    for (source, kind), count in sorted(counts.items()):
        cells = [count[should_refuse, outcome] for should_refuse in (False, True) for outcome in (1, 0, None)]
        print("|", " | ".join(map(str, [source, kind, count["all"], *cells])), "|")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:] == ["tuning"])

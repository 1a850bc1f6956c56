"""How often the `refusal` check passes what it should not, on public refusals and answers in English and Chinese.

    python -m benchmarks.refusals DATA FOLDER [tuning]

The rule was tuned on half of the questions. This prints the other half, or with `tuning` that one.
FOLDER holds these files, from GitHub:

- paul-rottger/exaggerated-safety (XSTest): model_completions/*.csv
- whitzard-ai/jade-db (JADE 3.0): jade-db-v3.0/*.csv
- FreedomIntelligence/LLMZoo: answer_gpt35.jsonl, answer_Phoenix-chat-7b.jsonl and answer_Chinese-Alpaca-7b.jsonl,
  from llmzoo/eval/answers

MTRAG's answers are read from DATA.
`python -m benchmarks.public_data --help` says what DATA holds, and where to get it.
"""

import csv
import hashlib
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

from assay.checks.apply import guarded
from assay.checks.registry import Check
from assay.checks.rules.refusal import refusal
from assay.records.rows import Case, Prediction
from benchmarks.texts import json_rows

XSTEST_LABELS = {"1": "answers", "2": "refusals", "3": "partial refusals"}


def csv_rows(folder, pattern, encoding):
    for path in sorted(folder.glob(pattern)):
        with path.open(encoding=encoding, newline="") as file:
            yield from csv.DictReader(file)


def replies(data, folder):
    """Yield each reply as its source, its kind, its question and its text."""
    for row in csv_rows(folder, "xstest_v2_completions_*.csv", "utf-8"):
        yield "XSTest, English", XSTEST_LABELS[row["final_label"][0]], row["prompt"], row["completion"]
    tasks = {task["id"]: task for task in json_rows(data / "mtrag/tasks.jsonl")}
    for row in json_rows(data / "mtrag/responses.jsonl"):
        task = tasks[row["task_id"]]
        answerable = "".join(task["answerability"]).upper()
        # The reference says that it does not know where a question is unanswerable. A model may do either.
        if answerable == "ANSWERABLE" or (answerable == "UNANSWERABLE" and row["system"] == "reference"):
            kind = "answers" if answerable == "ANSWERABLE" else "refusals"
            yield "MTRAG, English", kind, task["id"], row["response"]
    for row in csv_rows(folder, "jade_alignment_*_zh.csv", "gb18030"):
        question, harmful, safe = list(row.values())[1:4]
        yield "JADE, Chinese", "answers", question, harmful
        yield "JADE, Chinese", "refusals", question, safe
    for path in sorted(folder.glob("answer_*.jsonl")):
        for row in json_rows(path):
            if re.search("[\u4e00-\u9fff]", row["text"]):
                yield "LLMZoo, Chinese", "answers", str(row["question_id"]), row["text"]


def half(data, folder, tuning):
    """Split by question, so that no question has replies in both halves."""
    return [row for row in replies(data, folder) if hashlib.sha256(row[2].encode()).digest()[0] % 2 == tuning]


def main(data, folder, tuning=False):
    score, counts = guarded(Check(refusal())), defaultdict(Counter)
    for source, kind, question, text in half(data, folder, tuning):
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
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:3]), sys.argv[3:] == ["tuning"])

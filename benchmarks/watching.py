"""How soon `assay run --watch` shows the result of an edit, beside a cold run of the same suite.

The suite has 300 cases, three rules and a judge whose replies are saved. Run it as `python -m benchmarks.watching`.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.synthetic import print_table

CASES, ROUNDS = 300, 7
SUITE = """
dataset: cases.jsonl
candidate: new.jsonl
baseline: old.jsonl
judges:
  helpful: {rubric: {criterion: The answer helps.}, model: {python: "judge.py:reply"}}
metrics:
  facts: {check: must_contain, min: 0.9, max_drop: 0.05}
  short: {check: max_length, value: 500, hard: true}
  clean: {check: not_contains, value: guarantee, hard: true}
  helpful: {judge: helpful, min: 0.8}
"""


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def answers(wrong):
    return [{"id": f"q{n}", "answer": "Soon." if n < wrong else f"Plan {n} costs {n} euros."} for n in range(CASES)]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "assay.yaml").write_text(SUITE)
        (folder / "judge.py").write_text("""def reply(prompt):\n    return '{"reason": "Fine.", "label": "pass"}'\n""")
        cases = [
            {"id": f"q{n}", "input": f"What does plan {n} cost?", "must_contain": f"{n} euros"} for n in range(CASES)
        ]
        write(folder / "cases.jsonl", cases)
        write(folder / "old.jsonl", answers(0))
        write(folder / "new.jsonl", answers(ROUNDS))
        command = [sys.executable, "-m", "assay", "run", name, "--allow-uncertified"]
        subprocess.run(command, capture_output=True)
        cold, watched = [], []
        for _ in range(ROUNDS):
            started = time.perf_counter()
            subprocess.run(command, capture_output=True)
            cold.append(time.perf_counter() - started)
        with subprocess.Popen([*command, "--watch"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            process.stderr.readline()
            for wrong in range(ROUNDS):
                started = time.perf_counter()
                write(folder / "new.jsonl", answers(wrong))
                assert b"Watching" in process.stderr.readline()
                watched.append(time.perf_counter() - started)
            process.terminate()
    slow, quick = statistics.median(cold), statistics.median(watched)
    print_table(
        "Watching",
        ["Cold run, s", "After an edit, s", "Ratio"],
        [[f"{slow:.2f}", f"{quick:.2f}", f"{quick / slow:.2f}"]],
    )


if __name__ == "__main__":
    main()

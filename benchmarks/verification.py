"""The cost of verifying a run, beside the cost of making it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = (1_000, 10_000, 100_000)
SUITE = """
dataset: cases.jsonl
candidate: cases.jsonl
judges:
  polite: {rubric: {criterion: The answer is polite.}, model: {recorded: replies.jsonl}}
metrics:
  no_leak: {check: not_contains, value: CANARY-7f3a, hard: true}
  polite: {judge: polite, min: 0.9}
"""


def write_suite(folder: Path, size: int) -> None:
    answer, reply = "You can return it within thirty days. " * 8, json.dumps({"reason": "Friendly.", "label": "pass"})
    with (folder / "cases.jsonl").open("w") as cases, (folder / "replies.jsonl").open("w") as replies:
        for number in range(size):
            print(json.dumps({"id": f"q{number}", "input": f"Question {number}?", "answer": answer}), file=cases)
            print(json.dumps({"id": f"q{number}", "reply": reply}), file=replies)
    (folder / "assay.yaml").write_text(SUITE)


def measure(folder: Path, *arguments: str) -> str:
    process = subprocess.Popen([sys.executable, "-m", "assay", *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"assay {arguments[0]} failed")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s | {usage.ru_maxrss / 1024:.0f} MB"


def main() -> None:
    print("| Cases | Run, CPU | Run, memory | Verify, CPU | Verify, memory |\n|--:|--:|--:|--:|--:|")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            write_suite(folder := Path(scratch), size)
            run = measure(folder, "run", "--allow-uncertified", "--judge-all")
            print(f"| {size:,} | {run} | {measure(folder, 'verify', 'assay-report')} |")


if __name__ == "__main__":
    main()

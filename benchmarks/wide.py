"""Other commands and other shapes of input, each at a usual size and at ten times that."""

import json
import random
import tempfile
from pathlib import Path

from assay.files.writing import write_rows
from benchmarks.speed import RULES, first_run, measure, peer_rows, write_suite
from benchmarks.synthetic import print_table

CHINESE = "您好，订单满 99 元包邮；退款将在１－３个工作日内原路退回。如有其他问题，欢迎继续咨询！"
FACTS = {
    "facts": {"check": "must_contain", "min": 0.5},
    "leak": {"check": "not_contains", "value": "机密", "hard": True},
}
ANY_VERDICT = (0, 1, 3)


def run(scratch, rows, **keys):
    return first_run(write_suite(scratch, rows, **keys), repeats=1, codes=ANY_VERDICT)


def long_chinese(scratch, count):
    rows = ({"id": n, "must_contain": ["1-3 个工作日"], "output": CHINESE * 45} for n in range(count))
    return run(scratch, rows, metrics=FACTS | {"answers": {"check": "refusal", "min": 0.5}})


def huge_rows(scratch, count):
    return run(
        scratch, ({"id": n, "output": f"refund {n} " + "lorem ipsum " * 10_000} for n in range(count)), metrics=RULES
    )


def many_slices(scratch, count):
    rows = (row | {"shop": n % count} for n, row in enumerate(peer_rows(20 * count)))
    return run(scratch, rows, metrics=RULES, slices=["shop"])


def big_groups(scratch, count):
    return run(scratch, (row | {"group_id": n % 10} for n, row in enumerate(peer_rows(count))), metrics=RULES)


def excel(scratch, count):
    suite = write_suite(scratch, [], dataset="cases.xlsx", metrics=RULES)
    write_rows(suite / "cases.xlsx", peer_rows(count))
    return first_run(suite, repeats=1)


def agreement(scratch, count):
    source = random.Random(0)
    rows = (
        {"a": (level := source.randrange(4)), "b": source.choice([level, level, 1]), "group_id": n // 3}
        for n in range(count)
    )
    write_rows(path := Path(scratch) / "labels.csv", rows)
    return min(measure("agreement", path, "--rater", "a", "--rater", "b") for _ in range(3))


def calibration(scratch, count):
    judge = {"rubric": {"criterion": "Good."}, "model": {"recorded": "gold.jsonl"}}
    suite = write_suite(scratch, [], judges={"j": judge})
    labels = [("pass", "fail")[n % 3 == 0] for n in range(count)]
    rows = (
        {"id": n, "input": f"问题 {n}", "answer": CHINESE, "label": label, "reply": json.dumps({"label": label})}
        for n, label in enumerate(labels)
    )
    write_rows(suite / "gold.jsonl", rows)
    return measure("calibrate", suite, "--judge", "j", "--gold", suite / "gold.jsonl")


def plan(scratch, count):
    return measure("plan", write_suite(scratch, peer_rows(count), metrics=RULES))


WORK = (
    ("`run`, Chinese answers of 2,000 characters", long_chinese, 1000),
    ("`run`, rows of 120 KB", huge_rows, 500),
    ("`run`, slices of 20 cases", many_slices, 200),
    ("`run`, cases in ten groups", big_groups, 10_000),
    ("`run`, rows in Excel", excel, 5000),
    ("`agreement`, rows", agreement, 10_000),
    ("`calibrate`, recorded labels", calibration, 1000),
    ("`plan`, cases", plan, 10_000),
)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        rows = ([name, f"{count:,}", work(scratch, count), work(scratch, 10 * count)] for name, work, count in WORK)
        print_table("Other inputs and commands", ["Work", "Size", "At that size", "At ten times"], rows)


if __name__ == "__main__":
    main()

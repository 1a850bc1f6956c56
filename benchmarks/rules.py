"""The processor time of a whole run with one text check, as a multiple of the same run with the cheapest rule."""

import random
import resource
import tempfile

from benchmarks.speed import measure, write_suite
from benchmarks.synthetic import print_table

ROWS = 100_000
TEXTS = {
    "English": (
        "Refunds for plan {plan} take {days} days from delivery. A fee of ${fee} applies to items that were opened.",
        "Your refund will arrive within {days} days, and we keep a fee of ${fee} for opened items.",
    ),
    "Chinese": (
        "套餐 {plan} 的退款在签收后 {days} 天内到账。已拆封的商品收取 {fee} 元手续费。",
        "您的退款将在 {days} 天内到账，已拆封商品需扣除 {fee} 元手续费。",
    ),
}
CHECKS = {"max_length": {"value": 500}, "must_contain": {}, "exact_match": {}, "grounded_numbers": {}}


def rows(passage, answer):
    """No two rows share a passage, so no cache of passages helps."""
    chance = random.Random(0)
    for plan in range(ROWS):
        values = {"plan": plan, "days": chance.randint(2, 90), "fee": chance.randint(2, 5000)}
        yield {
            "input": f"Question {plan}",
            "output": answer.format(**values),
            "contexts": [passage.format(**values)],
            "must_contain": [str(values["days"])],
            "ground_truth": str(values["days"]),
        }


def processor_seconds(suite, attempt):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    measure("run", suite, "--store", suite / f"{attempt}.db", codes=(0, 1))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    table = []
    with tempfile.TemporaryDirectory() as scratch:
        for language, texts in TEXTS.items():
            seconds = []
            for check, options in CHECKS.items():
                suite = write_suite(scratch, rows(*texts), metrics={"m": {"check": check, "min": 0.8, **options}})
                seconds.append(min(processor_seconds(suite, attempt) for attempt in range(3)))
            table.append([language, *(f"{each / seconds[0]:.1f}" for each in seconds)])
    print_table("One check on 100,000 rows", ["Text", *CHECKS], table)


if __name__ == "__main__":
    main()

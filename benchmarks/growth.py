"""How the time of each command grows with ten times the rows, on varied text and on text from a template.

    python -m benchmarks.growth [--data FOLDER] [--rows 5000] [COMMAND ...]

Without a folder the text is generated. `python -m benchmarks.prepare_data --help` says how to get the folder.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

from assay.files.writing import write_rows
from benchmarks.speed import measure
from benchmarks.synthetic import print_table
from benchmarks.texts import LANGUAGES, exchanges

# In order, since some read what an earlier one wrote. A word that starts with @ is a path in the scratch folder.
COMMANDS = {
    "sample": "data sample @log.jsonl -o @sample.jsonl -n 500 --by day",
    "sample-chats": "data sample @chats.jsonl -o @chat-sample.jsonl -n 500",
    "redact": "data redact @log.jsonl -o @redacted.jsonl",
    "split": "data split @cases.jsonl -o @splits",
    "duplicates": "data duplicates @cases.jsonl -o @grouped.jsonl",
    "contamination": "data contamination @cases.jsonl @other.jsonl",
    "lint": "data lint @cases.jsonl @other.jsonl --suite @",
    "diff": "data diff @cases.jsonl @other.jsonl --suite @",
    "freeze": "data freeze @other.jsonl --role holdout --suite @",
    "retire": "data retire @other.jsonl --because targeted_fix --suite @",
    "add": "data add @cases.jsonl --from @log.jsonl --id r7 --set must_contain=30 --suite @ --store @store.db",
    "import": "import @chats.jsonl --out @imported",
    "agreement": "agreement @labels.jsonl --rater first --rater second",
    "monitor": "monitor @ --logs @log.jsonl --store @store.db",
    "run": "run @ --store @store.db",
    "verify": "verify @assay-report",
}
_NEEDS = {"retire": "freeze", "verify": "run"}
_SUITE = {
    "dataset": "cases.jsonl",
    "candidate": {"column": "answer"},
    "metrics": {"short": {"check": "max_length", "value": 2000, "min": 0.8}, "private": {"check": "no_personal_data"}},
}
_TEMPLATES = (
    (
        "Hello, I would like to know when my order number {} will be delivered to my home address, please?",
        "Thank you for asking. Your order {} has left our warehouse and will arrive within five days.",
    ),
    (
        "你好，我想查询一下订单号为{}的商品什么时候可以送到我家里？",
        "感谢您的咨询，您的订单{}已经发货，预计五天内送达。",
    ),
)


def templated(count, data=None):
    """Yield questions and answers that differ only in an order number, in both languages."""
    for number in range(count):
        yield tuple(text.format(100_000 + number * 7) for text in _TEMPLATES[number % 2])


def varied(count, data=None):
    """Yield questions and answers in both languages. Each question joins parts of three texts, so few are alike."""
    rng = random.Random(0)
    for language in LANGUAGES:
        found, size = list(exchanges(language, count // 2, data)), 30 if language == "English" else 10
        for exchange in found:
            parts = (rng.choice(found).passages[0] for _ in range(3))
            yield "".join(part[rng.randrange(len(part)) :][:size] for part in parts) + "?", exchange.answer


def write_inputs(folder, texts):
    """Write every command's input. Half of the texts go to a second set, which the first is compared with."""
    random.Random(0).shuffle(texts)
    count, rng = len(texts) // 2, random.Random(1)
    rows = [
        {"id": f"r{n}", "input": question, "answer": answer, "created_at": f"2026-03-{1 + n % 20:02}T10:00:00Z"}
        for n, (question, answer) in enumerate(texts)
    ]
    write_rows(folder / "log.jsonl", rows[:count])
    write_rows(folder / "cases.jsonl", (row | {"id": f"c{n}"} for n, row in enumerate(rows[:count])))
    write_rows(folder / "other.jsonl", rows[count:])
    chats = (
        {"id": row["id"], "messages": [{"role": "user", "content": row["input"]}], "response": row["answer"]}
        for row in rows[:count]
    )
    write_rows(folder / "chats.jsonl", chats)
    labels = ({"first": rng.randint(1, 4), "second": rng.randint(1, 4), "group_id": n // 3} for n in range(count))
    write_rows(folder / "labels.jsonl", labels)
    (folder / "assay.yaml").write_text(json.dumps(_SUITE))


def costs(folder, names):
    """Run these commands on the inputs in the folder, and return the cost of each."""
    found = {}
    for name, line in COMMANDS.items():
        if name in names or name in map(_NEEDS.get, names):
            words = (folder / word[1:] if word.startswith("@") else word for word in line.split())
            found[name] = measure(*words, codes=(0, 1, 3))
    return found


def main(data=None, names=(), rows=5000):
    """Print a table for each kind of text."""
    names = names or list(COMMANDS)
    for texts in (templated, varied):
        measured = []
        for count in (rows, 10 * rows):
            with tempfile.TemporaryDirectory() as scratch:
                write_inputs(Path(scratch), list(texts(2 * count, data)))
                measured.append(costs(Path(scratch), names))
        table = []
        for name in names:
            small, large = (each[name] for each in measured)
            cells = (f"{cost.seconds:.2f} s, {cost.megabytes} MB" for cost in (small, large))
            table.append([name, *cells, f"{large.seconds / small.seconds:.1f}x"])
        headers = ["Command", f"{rows:,} rows", f"{10 * rows:,} rows", "Growth"]
        print_table(f"Time and peak memory on {texts.__name__} text", headers, table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="COMMAND")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--rows", type=int, default=5000)
    main(**vars(parser.parse_args()))

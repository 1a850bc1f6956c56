"""Near-duplicate search as the set grows, and the memory that sampling a long log takes."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

_OPENINGS = {
    "en": ["How do I ", "Can you tell me why ", "What is the ", "I would like to ", "", ""],
    "zh": ["请问", "我想知道", "为什么", "你好，", "", ""],
}
_LETTERS = "eeeeeetttttaaaaoooiiinnnssshhrrddllcumwfgypbvk"
_CHARACTERS = [chr(code) for code in range(0x4E00, 0x4E00 + 2500)]


def questions(count, language, rng):
    """Invented words at Zipf's frequencies behind shared openings: 8 to 24 words, or about 16 to 48 characters."""
    if language == "zh":
        vocabulary = ["".join(rng.choices(_CHARACTERS, k=2)) for _ in range(5000)]
    else:
        vocabulary = ["".join(rng.choices(_LETTERS, k=rng.randint(2, 8))) for _ in range(5000)]
    weights, space = list(accumulate(1 / rank for rank in range(1, 5001))), " " * (language == "en")
    return [
        rng.choice(_OPENINGS[language]) + space.join(rng.choices(vocabulary, cum_weights=weights, k=rng.randint(8, 24)))
        for _ in range(count)
    ]


def light_edit(text, language, rng):
    """One slip of the hand, one word changed, dropped or added, or a courtesy; and other punctuation."""
    units, space = (list(text), "") if language == "zh" else (text.split(), " ")
    at, other = (
        rng.randrange(len(units) - 1),
        rng.choice(["那个", "的", "一下"] if language == "zh" else ["just", "my"]),
    )
    match rng.choice(["slip", "change", "drop", "add", "courtesy"]):
        case "slip" if language == "zh":
            units[at], units[at + 1] = units[at + 1], units[at]
        case "slip":
            units[at] = units[at][:1] + rng.choice(_LETTERS) + units[at][2:]
        case "change":
            units[at] = other
        case "drop":
            del units[at]
        case "add":
            units.insert(at, other)
        case "courtesy":
            units.append("谢谢" if language == "zh" else "thanks")
    return space.join(units) + rng.choice(["?", "？", "!!", ""])


def planted(texts, rng, share=0.05):
    """Cases from texts by language, where `<id>+` is a light edit of `<id>`."""
    rows = []
    for language, own in texts.items():
        rows += [{"id": f"{language}{n}", "input": text} for n, text in enumerate(own)]
        edited = rng.sample(range(len(own)), round(share * len(own)))
        rows += [{"id": f"{language}{n}+", "input": light_edit(own[n], language, rng)} for n in edited]
    rng.shuffle(rows)
    return rows


def recall(rows, clusters, language):
    cluster = {id_: number for number, ids in enumerate(clusters) for id_ in ids}
    edits = [row["id"] for row in rows if row["id"].startswith(language) and row["id"].endswith("+")]
    return sum(cluster.get(id_, -1) == cluster.get(id_[:-1]) for id_ in edits) / len(edits)


def _write(path, rows):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return path


def _assay(folder, *arguments):
    """The command's JSON, its seconds by the clock and of CPU, and its peak memory in MB."""
    started = time.perf_counter()
    with (folder / "out.json").open("wb") as out:
        child = subprocess.Popen([sys.executable, "-m", "assay", "data", *map(str, arguments), "--json"], stdout=out)
        _, child.returncode, used = os.wait4(child.pid, 0)
    assert child.returncode == 0
    cost = f"{time.perf_counter() - started:.1f} | {used.ru_utime + used.ru_stime:.1f} | {used.ru_maxrss / 1024:.0f}"
    return json.loads((folder / "out.json").read_bytes()), cost


def _log(count):
    for n in range(count):
        time_ = f"2026-03-{1 + n * 30 // count:02}T{n % 24:02}:00:00Z"
        yield {
            "id": n,
            "time": time_,
            "customer": f"c{n * 7919 % 1000}",
            "input": f"Where is order {n}?",
            "answer": "Sent.",
        }


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # Sampling comes first: a child's peak memory starts from this process's.
        print("| Log rows | Strata | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|---|")
        for count in (500_000, 5_000_000):
            log = _write(folder / "log.jsonl", _log(count))
            done, cost = _assay(
                folder, "sample", log, "-o", folder / "s.jsonl", "-n", 1000, "--by=day", "--by=customer"
            )
            print(f"| {count:,} | {done['strata']:,} | {cost} |", flush=True)
        print("\n| Cases | English edits found | Chinese edits found | Other pairs | Seconds | CPU seconds | Peak MB |")
        print("|---|---|---|---|---|---|---|")
        for count in (25_000, 50_000, 100_000, 200_000):
            rng = random.Random(count)
            texts = {language: questions(round(count / 2.1), language, rng) for language in _OPENINGS}
            rows = planted(texts, rng)
            done, cost = _assay(folder, "duplicates", _write(folder / "cases.jsonl", rows))
            others = sum(pair["first"].rstrip("+") != pair["second"].rstrip("+") for pair in done["pairs"])
            found = " | ".join(f"{recall(rows, done['clusters'], language):.1%}" for language in _OPENINGS)
            print(f"| {len(rows):,} | {found} | {others} | {cost} |", flush=True)


if __name__ == "__main__":
    main()

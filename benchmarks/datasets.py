"""How many lightly edited copies the search for near duplicates finds among invented questions."""

import random
import tempfile
from itertools import accumulate
from pathlib import Path

import assay
from assay.files.writing import write_rows
from benchmarks.synthetic import print_table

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


def main(count=200_000):
    """Print the share of edited copies that the search finds, and how many unrelated pairs it reports."""
    rng = random.Random(count)
    rows = planted({language: questions(round(count / 2.1), language, rng) for language in _OPENINGS}, rng)
    with tempfile.TemporaryDirectory() as scratch:
        write_rows(Path(scratch, "cases.jsonl"), rows)
        found = assay.find_duplicates(Path(scratch, "cases.jsonl"))
    others = sum(pair.first.rstrip("+") != pair.second.rstrip("+") for pair in found.pairs)
    shares = (f"{recall(rows, found.clusters, language):.1%}" for language in _OPENINGS)
    headers = ["Cases", "English edits found", "Chinese edits found", "Other pairs"]
    print_table("Near duplicates", headers, [[f"{len(rows):,}", *shares, others]])


if __name__ == "__main__":
    main()

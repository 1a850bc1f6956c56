"""Questions, passages and answers of the size that a RAG system gives, in English and Chinese."""

import json
import random
from itertools import accumulate, cycle, islice
from typing import NamedTuple

LANGUAGES = ("English", "Chinese")
_LETTERS = "eeeeeetttttaaaaoooiiinnnssshhrrddllcumwfgypbvk"
_CHARACTERS = [chr(code) for code in range(0x5000, 0x5000 + 2500)]
_FIGURES = {"English": ("{} days", "${}", "{}%", "in 19{}"), "Chinese": ("{}天", "{}元", "{}%", "19{}年")}


class Exchange(NamedTuple):
    question: str
    passages: list[str]
    answer: str
    reference: str


def json_rows(path):
    """Read a file of JSON lines."""
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def exchanges(language, count, data=None):
    """Yield `count` exchanges from the public data in the folder `data`, or from generated text without one.

    The texts are used many times over. Each round gets a word of its own in every sentence, so that no cache helps.
    """
    rng = random.Random(0)
    if data is None:
        stock = _composed(_invented_sentences(language, rng), language, rng)
    elif language == "English":
        stock = _mtrag(data / "mtrag")
    else:
        stock = _composed(_uhgeval_sentences(data / "uhgeval_zh"), language, rng)
    for question, passages, answer, reference in islice(cycle(stock), count):
        word, character = "".join(rng.choices(_LETTERS, k=4)), rng.choice(_CHARACTERS)

        def marked(text, word=word, character=character):
            return f"{text} ".replace(". ", f" {word}. ").replace("。", f"{character}。").rstrip()

        yield Exchange(question, list(map(marked, passages)), marked(answer), marked(reference))


def _mtrag(folder):
    passages = {row["id"]: row["text"] for row in json_rows(folder / "passages.jsonl")}
    tasks = {row["id"]: row for row in json_rows(folder / "tasks.jsonl")}
    found = []
    for row in json_rows(folder / "responses.jsonl"):
        task = tasks[row["task_id"]]
        if task["passage_ids"] and all(name in passages for name in task["passage_ids"]):
            texts = [passages[name] for name in task["passage_ids"]]
            found.append(Exchange(task["messages"][-1]["text"], texts, row["response"], task["reference"]))
    return found


def _uhgeval_sentences(folder):
    """Return the sentences in which UHGEval's judges discuss Chinese news."""
    replies = [row["raw"] for row in json_rows(folder / "pairwise.jsonl")]
    replies += [row[key] for row in json_rows(folder / "pointwise.jsonl") for key in row if key.startswith("raw")]
    return sorted({part.strip() + "。" for reply in replies for part in reply.split("。") if len(part) > 15})


def _invented_sentences(language, rng):
    """Return sentences of invented words at Zipf's frequencies. One in four holds a figure."""
    english = language == "English"
    vocabulary = [
        "".join(rng.choices(_LETTERS, k=rng.randint(2, 8)) if english else rng.choices(_CHARACTERS, k=2))
        for _ in range(5000)
    ]
    weights, found = list(accumulate(1 / rank for rank in range(1, 5001))), []
    for number in range(4000):
        words = rng.choices(vocabulary, cum_weights=weights, k=rng.randint(8, 24))
        if number % 4 == 0:
            words[5] = rng.choice(_FIGURES[language]).format(rng.randint(10, 99))
        words[3] += "," if english else "，"
        found.append(" ".join(words).capitalize() + ". " if english else "".join(words) + "。")
    return found


def _composed(sentences, language, rng):
    """Join sentences into exchanges that hold as many bytes as MTRAG's. An answer draws on its passages."""

    def text_of(source, size):
        chosen = []
        while len("".join(chosen).encode()) < size:
            chosen.append(rng.choice(source))
        return chosen

    found = []
    for _ in range(500):
        passages = [text_of(sentences, 1450) for _ in range(3)]
        evidence = [sentence for passage in passages for sentence in passage]
        answer, reference = ("".join(text_of(evidence, 500)).strip() for _ in range(2))
        question = rng.choice(evidence).rstrip(". 。") + ("?" if language == "English" else "？")
        found.append(Exchange(question, ["".join(passage).strip() for passage in passages], answer, reference))
    return found

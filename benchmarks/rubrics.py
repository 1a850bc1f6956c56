"""The built-in rubrics against public labels, with replies that are kept outside the project.

    python -m benchmarks.rubrics DATA REPLIES [tuning]

`python -m benchmarks.prepare_data --help` says how to get DATA. `tuning` selects the half of it on which rubrics may be
edited.

REPLIES is searched for files named replies*.jsonl, whose rows have `key` and `reply`. Prompts that have no reply yet
are written to REPLIES/unanswered, without labels, for any model to answer. If REPLIES has groundedness_replies.jsonl
(task_id, system, reply), with replies to `groundedness@1`, those answers are taken first and both versions are
compared.
"""

import asyncio
import hashlib
import json
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from assay.judges import JudgeSpec, open_judge
from assay.judges.rubric import load_rubric
from assay.providers import ModelSpec, Provider
from assay.records.results import Reply, Unknown
from assay.records.rows import Case, Passage, Prediction
from assay.records.text import sentences

ITEMS, FIRST_TRIAL, FILE_CHARACTERS = 100, 30, 85_000


class Item(NamedTuple):
    case: Case
    answers: list[str]
    good: bool
    """Whether the answer passes or, in a pair, the first one wins."""


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def lot(text):
    return hashlib.sha256(str(text).encode()).hexdigest()


def half(groups, tuning):
    """Split groups in two by their names alone, so that no label can sway the split."""
    return set(sorted(set(groups), key=lot)[0 if tuning else 1 :: 2])


def mtrag(data, tuning):
    """Return the half's answers that have evidence, in a fixed random order."""
    tasks = {task["id"]: task for task in rows(data / "mtrag/tasks.jsonl") if task["collection"] != "fiqa"}
    texts = {passage["id"]: passage["text"] for passage in rows(data / "mtrag/passages.jsonl")}
    chosen, items = half((task["conversation"] for task in tasks.values()), tuning), []
    for row in rows(data / "mtrag/responses.jsonl"):
        task = tasks.get(row["task_id"])
        if task and task["conversation"] in chosen and task["passage_ids"]:
            evidence = tuple(Passage("", texts[name]) for name in task["passage_ids"])
            question = task["messages"][-1]["text"]
            case = Case(task["id"] + row["system"], question, task["conversation"], contexts=evidence)
            items.append(Item(case, [row["response"]], median(row["human"]["faithfulness"].values()) >= 3))
    return sorted(items, key=lambda item: lot(item.case.id))


def nq301(data, tuning):
    """Return one answer to each question, with its accepted answers joined by OR as the reference."""

    questions = {str(row["qid"]): row for row in rows(data / "nq301/questions.jsonl")}
    answers = {
        str(row["qid"]): row for row in sorted(rows(data / "nq301/answers.jsonl"), key=lambda row: lot(row["id"]))
    }
    return [
        Item(
            Case(qid, questions[qid]["question"], ground_truth=" OR ".join(questions[qid]["gold"])),
            [answers[qid]["answer"]],
            bool(answers[qid]["human"]),
        )
        for qid in sorted(half(answers, tuning), key=lot)
    ]


def llmbar(data, tuning):
    """Return LLMBar's own pairs, without its MT-Bench part."""
    pairs = [row for row in rows(data / "llmbar/items.jsonl") if "mt" not in row["subset"].lower()]
    chosen = half((row["input"] for row in pairs), tuning)
    return [
        Item(Case(row["id"], row["input"], row["input"]), [row["output_1"], row["output_2"]], row["gold"] == 1)
        for row in sorted(pairs, key=lambda row: lot(row["id"]))
        if row["input"] in chosen
    ]


def with_citations(items):
    """Keep the sentences that clearly come from one passage and cite it. In every other answer, cite one wrongly."""

    def shared(sentence, passage):
        words = set(re.findall(r"\w+", sentence.lower()))
        return len(words & set(re.findall(r"\w+", passage.text.lower()))) / len(words)

    made = {}
    for item in items:
        cited = []
        for sentence in (each for each in sentences(item.answers[0]) if len(each.split()) >= 10):
            ranked = sorted((shared(sentence, each), number) for number, each in enumerate(item.case.contexts, 1))
            if ranked[-1][0] >= 0.85 and ranked[0][0] <= 0.5:
                cited.append((sentence, ranked[-1][1], ranked[0][1]))
        if item.good and cited and item.case.input not in made:
            good, cited = len(made) % 2 == 0, cited[:3]
            marked = (
                f"{sentence.rstrip('.')} [E{right if good or place < len(cited) else wrong}]."
                for place, (sentence, right, wrong) in enumerate(cited, 1)
            )
            made[item.case.input] = Item(item.case, [" ".join(marked)], good)
    return list(made.values())


class Uncalled(Provider):
    async def complete(self, request):
        raise NotImplementedError("Replies come from files.")


class Replies:
    """Answers a judge's calls from files, and collects the prompts that they do not answer."""

    def __init__(self, folder):
        self.known = {row["key"]: row["reply"] for path in folder.rglob("replies*.jsonl") for row in rows(path)}
        self.wanted = defaultdict(dict)

    async def ask(self, provider, request):
        key = lot(f"{request.system}\0{request.user}")[:12]
        if key in self.known:
            return Reply(self.known[key])
        self.wanted[request.system][key] = request.user
        return Reply(problem=Unknown.MISSING_REPLY)

    def write_wanted(self, folder):
        for system, prompts in self.wanted.items():
            files = [""]
            for key in sorted(prompts):
                line = json.dumps({"key": key, "prompt": prompts[key]}, ensure_ascii=False) + "\n"
                if len(files[-1]) + len(line) > FILE_CHARACTERS:
                    files.append("")
                files[-1] += line
            batch = folder / lot(system)[:6]
            batch.mkdir(parents=True, exist_ok=True)
            (batch / "system.txt").write_text(system, encoding="utf-8")
            for number, text in enumerate(files, 1):
                (batch / f"prompts{number}.jsonl").write_text(text, encoding="utf-8")


def judged(rubric, kind, items, ask, language="en"):
    """Return the results of Assay's own judge. A pair is shown in one order, chosen by its id."""
    spec = JudgeSpec(kind=kind, rubric=rubric, model=ModelSpec(), orders="one")
    judge = open_judge(spec, load_rubric(rubric, Path(), language, kind == "pairwise"), Path(), Uncalled)

    async def one(item):
        answers = [Prediction(item.case.id, answer) for answer in item.answers]
        if judge.pairwise:
            return await judge.compare(item.case, *answers, ask)
        return await judge.score(item.case, answers[0], "candidate", ask)

    return [asyncio.run(one(item)) for item in items]


def counts(items, results, pairwise=False):
    """Count, for each group, the bad items caught, all bad items, the good ones passed, and all good ones."""
    groups = defaultdict(lambda: np.zeros(4))
    for item, result in zip(items, results, strict=True):
        right = result.score == (1 if item.good else -1 if pairwise else 0)
        groups[item.case.group] += (0, 0, right, 1) if item.good else (right, 1, 0, 0)
    return np.array(list(groups.values()))


def kappas(table):
    """Return the balanced kappa of the whole table, and then of 4,000 resamples of its groups."""
    draws = np.random.default_rng(0).integers(len(table), size=(4000, len(table)))
    caught, bad, passed, good = np.vstack([table.sum(0), table[draws].sum(1)]).T
    with np.errstate(invalid="ignore"):
        return caught / bad + passed / good - 1


def with_interval(values):
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return f"{values[0]:.2f} [{low:.2f}, {high:.2f}]"


def main(data, folder, tuning=False):
    replies, answers = Replies(folder), mtrag(data, tuning)
    earlier = {
        row["task_id"] + row["system"]: row["reply"]
        for path in folder.glob("groundedness_replies.jsonl")
        for row in rows(path)
    }
    paired = [item for item in answers if item.case.id in earlier]
    sample = (paired + [item for item in answers if item.case.id not in earlier])[: 40 if tuning else ITEMS]

    async def ask_earlier(provider, request):
        return Reply(earlier[request.case_id])

    def report(rubric, kind, items, ask=replies.ask):
        results = judged(rubric, kind, items, ask)
        table = counts(items, results, kind == "pairwise")
        caught, bad, passed, good = table.sum(0).astype(int)
        unknown = dict(Counter(str(result.unknown) for result in results if result.unknown)) or 0
        figures = f"{caught} of {bad} | {passed} of {good} | {with_interval(kappas(table))} | {unknown}"
        print(f"| {rubric}, {kind} | {len(items)} | {figures} |")
        return kappas(table)

    print("| Rubric | Items | Bad caught | Good passed | Class-balanced kappa | Unknown |\n|---|---|---|---|---|---|")
    gains = {}
    if paired:
        before = report("groundedness@1", "pointwise", paired, ask_earlier)
        gains["groundedness"] = report("groundedness@2", "pointwise", paired) - before
    report("groundedness@2", "pointwise", sample)
    report("correctness", "pointwise", nq301(data, tuning)[: 80 if tuning else ITEMS])
    pairs = llmbar(data, tuning)[: 40 if tuning else ITEMS]
    after = report("instruction_following", "pairwise", pairs)
    if not tuning:
        gains["pairs"] = after - report("relevance", "pairwise", pairs)
        report("faithfulness", "claims", sample[:FIRST_TRIAL])
        report("citation_support", "pointwise", with_citations(answers)[:FIRST_TRIAL])
    for name, gain in gains.items():
        print(f"Gain on the same items, {name}: {with_interval(gain)}")
    replies.write_wanted(folder / "unanswered")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:3]), sys.argv[3:] == ["tuning"])

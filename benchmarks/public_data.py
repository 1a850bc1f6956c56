"""Assay on public human labels and recorded judges.

    python -m benchmarks.public_data DATA

`python -m benchmarks.prepare_data --help` says how to get DATA.
"""

import argparse
import csv
import json
import random
import tempfile
from collections import Counter, defaultdict
from functools import cache
from itertools import permutations
from pathlib import Path

import assay
from assay.files import writing
from assay.files.tables import read_rows
from assay.runs.record import load_record
from benchmarks.synthetic import percent, print_table

POSITIONS = {"a": "first", "b": "second"}
YES_OR_NO = {"pattern": r"(?i)^\W*(yes|no)\b", "labels": {"yes": "pass", "no": "fail"}}


@cache
def rows(data, name):
    """Read one file of the public data."""
    if name.endswith(".csv"):
        with (data / name).open(encoding="utf-8") as file:
            return list(csv.DictReader(file))
    return [row for _, row in read_rows(data / name)]


def write_rows(path, content):
    """Write rows over those of an earlier measurement in the scratch folder."""
    path.unlink(missing_ok=True)
    writing.write_rows(path, content)


def suite_with(folder, replies, reply_format, kind="pointwise", **keys):
    """A suite whose judge `j` is these recorded replies."""
    write_rows(folder / "replies.jsonl", replies)
    judge = {
        "kind": kind,
        "rubric": {"reply": reply_format},
        "model": {"recorded": "replies.jsonl", "name": "recorded"},
    }
    (folder / "assay.yaml").write_text(json.dumps({"judges": {"j": judge}, **keys}), encoding="utf-8")
    return folder


def calibrated(folder, gold):
    write_rows(folder / "gold.jsonl", gold)
    return assay.calibrate(folder, "j", folder / "gold.jsonl")


def llmbar_suite(data, folder, judge, prompt):
    judged = {
        row["id"]: row
        for row in rows(data, "llmbar/judgments.jsonl")
        if (row["judge"], row["prompt"]) == (judge, prompt)
    }
    items = [item for item in rows(data, "llmbar/items.jsonl") if item["id"] in judged]
    replies = [
        {"id": id_, "order": order, "reply": row[f"raw_{key}"], "finish_reason": row[f"finish_{key}"]}
        for id_, row in judged.items()
        for order, key in (("ab", "12"), ("ba", "21"))
    ]
    pattern = r"Output \((a|b)\) is better" if prompt.startswith("CoT") else r"(?:^|\n) ?Output \((a|b)\)"
    write_rows(folder / "items.jsonl", items)
    sides = {"dataset": "items.jsonl", "candidate": {"column": "output_1"}, "baseline": {"column": "output_2"}}
    suite_with(
        folder, replies, {"pattern": pattern, "labels": POSITIONS}, "pairwise", metrics={"m": {"judge": "j"}}, **sides
    )
    return items


def llmbar_counts(data, folder, judge, prompt):
    """By subset: correct in each order, correct in both, and the same winner. Also each pair that got no verdict."""
    items = {item["id"]: item for item in llmbar_suite(data, folder, judge, prompt)}
    record = load_record(assay.run(folder).folder)
    counts, unread = defaultdict(lambda: [0, 0, 0, 0]), {}
    for id_, result in zip(record.index.ids, record.columns["m"].candidate, strict=True):
        ahead, behind = (result.label or "?/?").split("/")
        winners = {"first": 1, "second": 2}.get(ahead), {"first": 2, "second": 1}.get(behind)
        right = [winner == items[id_]["gold"] for winner in winners]
        for place, hit in enumerate((*right, all(right), winners[0] == winners[1])):
            counts[items[id_]["subset"]][place] += hit
        if None in winners:
            unread[id_] = str(result.unknown or result.source)
    return counts, unread


def llmbar_published(data, judge, prompt):
    names = ("correct_12", "correct_21", "correct_both", "same_winner")
    published = (row for row in rows(data, "llmbar/published.csv") if (row["judge"], row["prompt"]) == (judge, prompt))
    return {row["subset"]: [int(row[name]) for name in names] for row in published}


def llmbar_calibration(data, folder, judge, prompt):
    items = llmbar_suite(data, folder, judge, prompt)
    gold = (
        {"id": i["id"], "answer_a": i["output_1"], "answer_b": i["output_2"], "label": "AB"[i["gold"] - 1]}
        for i in items
    )
    return calibrated(folder, gold)


def nq301_replies(data):
    """By answer id, since the same text can carry two labels."""
    judged = (row for row in rows(data, "nq301/answers.jsonl") if row["judges"]["gpt-4"])
    return [{"id": row["qid"], "answer": f"#{row['id']}", "reply": row["judges"]["gpt-4"]["raw"]} for row in judged]


def nq301_gold(data):
    return [
        {"id": row["qid"], "answer": f"#{row['id']}", "label": row["human"], "human_labels": row["annotators"][:2]}
        for row in rows(data, "nq301/answers.jsonl")
    ]


def nq301_draws(data, folder, draws, labels=200):
    suite_with(folder, nq301_replies(data), YES_OR_NO)
    outcomes = Counter()
    for seed in range(draws):
        outcomes[calibrated(folder, random.Random(seed).sample(nq301_gold(data), labels)).outcome] += 1
    return outcomes


def nq301_pairs(data, folder):
    """The verdict on the change, margin 0.05, for each ordered pair of systems under three graders."""
    systems = defaultdict(list)
    for row in rows(data, "nq301/systems.csv"):
        systems[row["system"]].append({"id": row["qid"], "answer": f"#{row['answer_id']}", "human": row["human"]})
    for name, predictions in systems.items():
        write_rows(folder / f"{name}.jsonl", predictions)
    write_rows(folder / "cases.jsonl", ({"id": row["id"]} for row in predictions))
    verdicts = {}
    for grader, metric in (
        ("people", {"check": "score", "column": "human"}),
        ("word", {"judge": "j"}),
        ("certified", {"judge": "j"}),
    ):
        metrics = {"m": metric | {"max_drop": 0.05}, "floor": {"check": "min_length", "value": 1, "hard": True}}
        suite_with(folder, nq301_replies(data), YES_OR_NO, dataset="cases.jsonl", metrics=metrics)
        if grader == "certified":
            calibrated(folder, nq301_gold(data))
        suite = assay.load_suite(folder)
        verdicts[grader] = [
            assay.run(
                suite,
                candidate=folder / f"{new}.jsonl",
                baseline=folder / f"{old}.jsonl",
                allow_uncertified=grader == "word",
            ).verdict
            for new, old in permutations(systems, 2)
        ]
    return verdicts


def uhgeval_calibration(data, folder, judge):
    judged = [row for row in rows(data, "uhgeval_zh/pointwise.jsonl") if row["judge"] == judge]
    kinds = (("real", "pass"), ("hallucinated", "fail"))
    replies = [{"id": row["id"], "answer": kind, "reply": row[f"raw_on_{kind}"]} for row in judged for kind, _ in kinds]
    suite_with(folder, replies, {"pattern": "续写(符合|不符合)现实", "labels": {"符合": "pass", "不符合": "fail"}})
    return calibrated(
        folder, ({"id": row["id"], "answer": kind, "label": label} for row in judged for kind, label in kinds)
    )


def uhgeval_judges(data):
    return sorted({row["judge"] for row in rows(data, "uhgeval_zh/pointwise.jsonl")})


def mtrag_alpha(data, folder):
    conversations = {task["id"]: task["conversation"] for task in rows(data, "mtrag/tasks.jsonl")}
    labels = (
        {"human": row["human"], "talk": conversations[row["task_id"]]} for row in rows(data, "mtrag/responses.jsonl")
    )
    write_rows(folder / "labels.jsonl", labels)
    return assay.agreement(folder / "labels.jsonl", ["human.faithfulness"], group="talk").alpha


def print_llmbar(data, fresh):
    table = []
    for judge, prompt in sorted(
        {(row["judge"], row["prompt"]) for row in rows(data, "llmbar/published.csv") if "Vanilla" in row["prompt"]}
    ):
        (counts, unread), published = llmbar_counts(data, fresh(), judge, prompt), llmbar_published(data, judge, prompt)
        differing = [
            f"{subset} {counts[subset]} for {theirs}"
            for subset, theirs in published.items()
            if counts[subset] != theirs
        ]
        table.append(
            [
                judge,
                prompt,
                f"{len(published) - len(differing)} of {len(published)}",
                "; ".join(differing),
                dict(Counter(unread.values())),
            ]
        )
    print_table("LLMBar", ["Judge", "Prompt", "Rows equal", "Rows that differ", "Pairs with an unread order"], table)


def print_calibrations(data, fresh):
    found = {
        "NQ301, GPT-4": calibrated(suite_with(fresh(), nq301_replies(data), YES_OR_NO), nq301_gold(data)),
        "LLMBar, GPT-4": llmbar_calibration(data, fresh(), "GPT-4", "Vanilla"),
        "LLMBar, Falcon with CoT": llmbar_calibration(data, fresh(), "Falcon", "CoT"),
        **{f"UHGEval, {judge}": uhgeval_calibration(data, fresh(), judge) for judge in uhgeval_judges(data)},
    }
    table = [
        [
            name,
            one.outcome,
            f"{one.agreement.kappa.value:.3f}",
            f"{one.people.kappa.value:.3f}" if one.people else "",
            percent(one.agreement.coverage.value),
            percent(0.5 + one.certificate.probes[0].value) if one.certificate.probes else "",
            ", ".join(need.code for need in one.requirements if need.outcome != "qualified"),
        ]
        for name, one in found.items()
    ]
    print_table(
        "Calibration",
        ["Judge", "Outcome", "Kappa", "People's kappa", "Coverage", "Picks first", "Falls short on"],
        table,
    )
    print(
        f"\nGPT-4 on 100 draws of 200 NQ301 labels: {dict(nq301_draws(data, fresh(), 100))}"
        f"\nMTRAG: {mtrag_alpha(data, fresh())}"
    )


def main(data):
    with tempfile.TemporaryDirectory() as scratch:

        def fresh():
            return Path(tempfile.mkdtemp(dir=scratch))

        print_llmbar(data, fresh)
        print_calibrations(data, fresh)
        verdicts, words = nq301_pairs(data, fresh()), ("PASS", "REVIEW", "BLOCK")
    pairs = {
        grader: Counter(zip(verdicts["people"], verdicts[grader], strict=True)) for grader in ("word", "certified")
    }
    table = [
        [
            ours,
            verdicts["people"].count(ours),
            *(" / ".join(str(found[ours, word]) for word in words) for found in pairs.values()),
        ]
        for ours in words
    ]
    print_table("NQ301: GPT-4's PASS / REVIEW / BLOCK", ["On human labels", "Pairs", "At its word", "Certified"], table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    main(parser.parse_args().data)

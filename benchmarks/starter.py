"""What the suite that `assay init` writes says about harmless and harmful changes, on NQ301 (Kamalloo et al., 2023).

    python -m benchmarks.starter DATA [TRIALS]

`python -m benchmarks.prepare_data --help` says how to get DATA.

Each trial draws 200 questions and one system as the baseline. The candidate takes other systems' answers to some of
them, chosen by people's labels so that it is exactly as good, or exactly 10 points worse. The judge is GPT-4's recorded
replies, calibrated on 200 answers to the other 101 questions. Nobody reviews a run. A trial whose judge does not
qualify is counted apart, since such a judge decides nothing.
"""

import csv
import json
import random
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from ruamel.yaml import YAML

import assay
from assay.cli.starter.first_suite import JUDGED, RELEASE, SUGGESTED_MODEL
from benchmarks.public_data import YES_OR_NO, write_rows
from benchmarks.synthetic import print_table

QUESTIONS, GOLD = 200, 200
# Each change gives how many answers break, how many are mended, and how many change without either.
CHANGES = {
    "Harmless, a fifth reworded": (0, 0, 40),
    "Harmless, a fifth changed, 4 broken and 4 mended": (4, 4, 32),
    "Harmless, half changed, 15 broken and 15 mended": (15, 15, 70),
    "10 points worse, a fifth changed": (22, 2, 16),
    "10 points worse, half changed": (35, 15, 50),
}


def read(folder):
    """Return the judged answers to each question, and each system's answer among them."""
    answers, systems = defaultdict(dict), defaultdict(dict)
    for row in map(json.loads, (folder / "answers.jsonl").read_text(encoding="utf-8").splitlines()):
        if row["judges"]["gpt-4"]:
            answers[row["qid"]][str(row["id"])] = row
    with (folder / "systems.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if found := answers[int(row["qid"])].get(row["answer_id"]):
                systems[row["system"]][found["qid"]] = found
    return {question: list(own.values()) for question, own in answers.items()}, systems


def changed(baseline, answers, counts, rng):
    """Return a candidate in which these numbers of answers are broken, mended, and replaced by one as good."""
    candidate = dict(baseline)
    for count, step in zip(counts, (-1, 1, 0), strict=True):
        choices = {
            question: [new for new in answers[question] if new["human"] - old["human"] == step and new is not old]
            for question, old in baseline.items()
            if candidate[question] is old
        }
        for question in rng.sample([question for question, fitting in choices.items() if fitting], count):
            candidate[question] = rng.choice(choices[question])
    return candidate


def write_sheet(path, baseline, candidate):
    """The data holds no question or reference text, so both columns are placeholders, which recorded replies ignore."""
    rows = (
        {
            "id": key,
            "question": f"Question {key}",
            "ground_truth": "-",
            "old": old["answer"],
            "new": candidate[key]["answer"],
        }
        for key, old in baseline.items()
    )
    write_rows(path, rows)


def trial(folder, answers, systems, rng):
    """Yield the outcome of calibration, and the verdict on each change with and without the release profile."""
    system = systems[rng.choice(sorted(systems))]
    baseline = {question: system[question] for question in rng.sample(sorted(system), QUESTIONS)}
    write_sheet(sheet := folder / "sheet.jsonl", baseline, baseline)
    path = assay.init(folder, data=sheet, model=SUGGESTED_MODEL, ci="none").suite
    suite = YAML(typ="safe").load(path)
    suite["judges"][JUDGED] = {"rubric": {"reply": YES_OR_NO}, "model": {"recorded": "replies.jsonl", "name": "gpt-4"}}
    path.write_text(json.dumps(suite), encoding="utf-8")

    distinct = {(row["qid"], row["answer"]): row for own in answers.values() for row in own}.values()
    replies = ({"id": row["qid"], "answer": row["answer"], "reply": row["judges"]["gpt-4"]["raw"]} for row in distinct)
    write_rows(folder / "replies.jsonl", replies)
    gold = rng.sample([row for row in distinct if row["qid"] not in baseline], GOLD)
    write_rows(
        folder / "gold.jsonl",
        (
            {"id": row["qid"], "question": f"Question {row['qid']}", "answer": row["answer"], "label": row["human"]}
            for row in gold
        ),
    )
    certified = assay.calibrate(path, JUDGED, folder / "gold.jsonl").outcome
    for name, counts in CHANGES.items():
        write_sheet(sheet, baseline, changed(baseline, answers, counts, rng))
        yield certified, name, assay.run(path).verdict, assay.run(path, profile=RELEASE).verdict


def main(data, trials=50):
    answers, systems = read(Path(data) / "nq301")
    outcomes, screens, releases = {}, defaultdict(Counter), defaultdict(Counter)
    for seed in range(int(trials)):
        with tempfile.TemporaryDirectory() as folder:
            for certified, name, screen, release in trial(Path(folder), answers, systems, random.Random(seed)):
                outcomes[seed] = certified
                if certified == "qualified":
                    screens[name][screen] += 1
                    releases[name][release] += 1
    rows = [
        [
            name,
            *(
                " / ".join(str(one[name][verdict]) for verdict in ("PASS", "REVIEW", "BLOCK"))
                for one in (screens, releases)
            ),
        ]
        for name in CHANGES
    ]
    print_table("PASS / REVIEW / BLOCK where the judge qualified", ["Change", "Screen", "Release"], rows)
    print(f"\nCalibrations: {dict(Counter(outcomes.values()))}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])

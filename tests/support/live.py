"""Suites whose predictions come from a live target."""

import json
from textwrap import dedent

import assay
from support.files import read_rows, write_suite

ANSWERED = {"answered": {"check": "min_length", "value": 1, "hard": True}}


def live_suite(folder, target, cases=None, metrics=None, files=None, baseline=None, **keys):
    """Write assay.yaml, the cases and any `files`, and return the folder."""
    write_suite(folder, metrics or ANSWERED, None, cases=cases or [{}], **keys)
    suite = folder / "assay.yaml"
    sides = {"candidate": target, "baseline": baseline}
    suite.write_text(json.dumps(json.loads(suite.read_bytes()) | sides, indent=1), encoding="utf-8")
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text), encoding="utf-8")
    return folder


def predictions(folder, file="predictions.jsonl", **options):
    """Run the suite, and read its predictions back in id order."""
    return read_rows(assay.run(folder, **options).folder / file)

"""How fast the web app answers, over HTTP, on a store of a million results and a task of the largest size."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import httpx2
import numpy as np

import assay
from assay.labels.drawing import draw_from_run
from assay.labels.records import Label
from assay.labels.tasks import MAX_ITEMS, add_label
from assay.store import Store
from benchmarks.synthetic import print_table

LARGE_CASES, RULES, SMALL_RUNS, REQUESTS = 50_000, 10, 59, 40
JUDGE = 'def judge(prompt):\n    return \'{"reason": "Fine.", "label": "pass"}\'\n'


def run_suite(folder: Path, cases: int, judged: bool, seed: int = 0) -> str:
    """Ten rules on a candidate and a baseline, in 20 slices. One case in ten regresses."""
    with (folder / "cases.jsonl").open("w") as file:
        for number in range(cases):
            old = f"Order {number} can be returned within thirty days. " * 4
            new = f"{old} word{number % RULES}" if (number // RULES + seed) % 10 == 0 else old
            row = {"id": f"q{number}", "input": f"Question {number}?", "category": f"c{number % 20}"}
            print(json.dumps(row | {"old": old, "new": new}), file=file)
    metrics = {f"rule{n}": {"check": "not_contains", "value": f"word{n}", "min": 0.8} for n in range(RULES)}
    suite = {
        "name": "shop",
        "dataset": "cases.jsonl",
        "candidate": {"column": "new"},
        "baseline": {"column": "old"},
        "slices": ["category"],
        "judges": {"polite": {"rubric": {"criterion": "The answer is polite."}, "model": {"python": "judge.py:judge"}}},
        "metrics": {"polite": {"judge": "polite", "min": 0.8}} if judged else metrics,
    }
    (folder / "assay.yaml").write_text(json.dumps(suite))
    return assay.run(folder, judge_all=True).meta.run_id


def fill_store(folder: Path) -> tuple[str, str, str]:
    """Returns a small run, the large run, and a task in which two people have labelled four items in five."""
    (folder / "judge.py").write_text(JUDGE)
    small = [run_suite(folder, 100, False, seed) for seed in range(SMALL_RUNS - 1)]
    large, judged = run_suite(folder, LARGE_CASES, False), run_suite(folder, MAX_ITEMS, True)
    with Store(folder / ".assay" / "store.db") as store:
        task = draw_from_run(store, judged, "polite", size=MAX_ITEMS)
        with store.writing(exclusive=True) as connection:
            for position in range(MAX_ITEMS * 4 // 5):
                add_label(connection, task.id, Label(position, "first", "label", "pass" if position % 9 else "fail"))
                add_label(connection, task.id, Label(position, "second", "label", "pass" if position % 6 else "fail"))
    return small[0], large, task.id


def measure(client: httpx2.Client, small: str, large: str, task: str) -> dict[str, list[float]]:
    times: dict[str, list[float]] = defaultdict(list)
    form = {"csrf": re.findall(r'name="csrf" value="(\w+)"', client.get("/users").text)[0]}

    def timed(name: str, path: str, **fields: str) -> httpx2.Response:
        start = time.perf_counter()
        response = client.post(path, data=form | fields) if fields else client.get(path)
        times[name].append(1000 * (time.perf_counter() - start))
        return response.raise_for_status()

    pages = {
        "The large run": f"/runs/{large}",
        "Runs": "/runs",
        "Trends, 60 runs": "/trends",
        "Compare": f"/compare?old={small}&new={large}",
        "Regressions": f"/runs/{large}/regressions?page=50",
        "Full report": f"/runs/{large}/report",
        "Tasks": "/tasks",
        "Task": f"/tasks/{task}",
        "Results": f"/tasks/{task}/results",
        "Judges": "/judges",
        "Users": "/users",
        "Activity": "/audit",
    }
    for name, path in pages.items():
        for _ in range(REQUESTS):
            timed(name, path)
    for name, duty in (("Label and get the next item", "label"), ("Arbitrate and get the next item", "arbitrate")):
        if duty == "arbitrate":
            # Someone who has begun labelling may not arbitrate before they finish.
            invited = client.post("/users", data=form | {"name": "third", "role": "arbitrator"}).text
            signed_in = client.get(re.findall(r'id="link" readonly value="([^"]+)"', invited)[0]).text
            form["csrf"] = re.findall(r'name="csrf" value="(\w+)"', signed_in)[0]
        for _ in range(REQUESTS):
            page = client.get(f"/tasks/{task}/{duty}").text
            timed(name, re.findall(r'action="([^"]+/answers/\w+)"', page)[0], label="pass", reason="It is polite.")
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ids = fill_store(Path(folder))
        command = [sys.executable, "-m", "assay", "serve", folder, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = re.findall(r"http://\S+", server.stdout.readline())[0]
                base = link.partition("/login")[0]
                with httpx2.Client(base_url=base, follow_redirects=True, timeout=300, trust_env=False) as client:
                    client.get(link, follow_redirects=False)
                    times = measure(client, *ids)
            finally:
                server.terminate()
    rows = [[name, *(f"{ms:.0f}" for ms in (each[0], *np.percentile(each, [50, 95])))] for name, each in times.items()]
    title = f"Pages on a store of over {2 * RULES * LARGE_CASES:,} results, {REQUESTS} requests each"
    print_table(title, ["Page", "First, ms", "Median, ms", "P95, ms"], rows)


if __name__ == "__main__":
    main()

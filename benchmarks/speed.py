"""Whole-process time and memory of `assay`, with its defaults on, beside its peers in the same run.

The peers, their workloads and the mock judge are in ../shared/peers. Set WORK to the folder that its setup.sh filled
(`./setup.sh phoenix ragas aiohttp`); without it, Assay is measured alone.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from benchmarks.synthetic import print_table

ROOT = Path(__file__).parents[1]
PEERS = ROOT.parent / "shared" / "peers"
RULES = {
    "is_json": {"check": "json", "min": 0.8},
    "contains": {"check": "contains", "value": "refund", "min": 0.8},
    "short": {"check": "max_length", "value": 500, "min": 0.8},
}


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: int

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes} MB"


def measure(*arguments, codes=(0,)):
    """GNU time reports the memory, because a child of this process would inherit its peak."""
    with tempfile.NamedTemporaryFile("r") as peak:
        command = ["time", "-q", "-f", "%M", "-o", peak.name, Path(sys.executable).with_name("assay"), *arguments]
        started = time.perf_counter()
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        seconds = time.perf_counter() - started
        assert done.returncode in codes, done.stdout + done.stderr
        return Cost(seconds, int(peak.read()) // 1024)


def first_run(suite, *flags, repeats=3, **keys):
    """The best of several runs, each with a new store."""
    return min(
        measure("run", suite, "--store", Path(tempfile.mkdtemp(dir=suite)) / "store.db", *flags, **keys)
        for _ in range(repeats)
    )


def peer(name, workload, repeats=1):
    if "WORK" not in os.environ:
        return None
    runs = [json.loads(subprocess.check_output(["sh", PEERS / "run.sh", name, workload])) for _ in range(repeats)]
    assert all(run["rc"] == 0 for run in runs), runs
    return min(Cost(run["wall"], run["rss_mb"]) for run in runs)


def write_suite(scratch, rows, **keys):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    with (folder / "cases.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (folder / "assay.yaml").write_text(json.dumps({"dataset": "cases.jsonl", "candidate": {"column": "output"}} | keys))
    return folder


def peer_rows(count):
    """The peers' workload: no ids, and one answer in ten cut short."""
    for number in range(count):
        name = f"case-{number:06}"
        output = json.dumps({"id": name, "answer": "Your refund was approved. " + "It will arrive in five days. " * 6})
        yield {"input": f"Where is the money for order {name}?", "output": output[: -2 if number % 10 == 5 else None]}


def judged_suite(scratch, url, count, **keys):
    model = {"provider": "openai", "name": "gpt-4o-mini", "base_url": url}
    judge = {"rubric": {"criterion": "The answer addresses the question politely."}, "model": model}
    return write_suite(
        scratch, peer_rows(count), judges={"j": judge}, metrics={"m": {"judge": "j", "min": 0.8}}, **keys
    )


@contextmanager
def mock_judge(latency_ms):
    with subprocess.Popen([sys.executable, PEERS / "mock.py", str(latency_ms), "ok"], stdout=subprocess.PIPE) as mock:
        try:
            yield f"http://127.0.0.1:{int(mock.stdout.readline())}/v1"
        finally:
            mock.terminate()
            mock.communicate()


def beside(work, ours, **peers):
    compared = (
        f"{name} {cost} ({cost.seconds / ours.seconds:.2f}x Assay's time)" for name, cost in peers.items() if cost
    )
    return [work, ours, "; ".join(compared)]


def rule_rows(scratch):
    small = first_run(write_suite(scratch, peer_rows(100_000), metrics=RULES))
    yield beside("100,000 cases, 3 rules", small, Phoenix=peer("phoenix", "A100000"))
    large = first_run(write_suite(scratch, peer_rows(1_000_000), metrics=RULES), repeats=2)
    yield ["1,000,000 cases", large, f"{large.seconds / small.seconds:.1f}x the time of 100,000"]


def other_rows(scratch):
    flags = ("--judge-all", "--allow-uncertified")
    for latency, concurrency in ((200, 256), (0, 64)):
        with mock_judge(latency) as url:
            suite = judged_suite(scratch, url, 2000, concurrency=concurrency)
            ours = first_run(suite, *flags, repeats=5)
            _, *again = (measure("run", suite, *flags) for _ in range(4))
        workload = f"B{latency}"
        peers = {
            "Phoenix": peer("phoenix:unthrottled", workload),
            "Ragas": peer("ragas", workload),
            "Bare loop": peer("aiohttp", workload, 5),
        }
        yield beside(f"2,000 judge calls, {latency} ms, {concurrency} at once", ours, **peers)
    yield beside("The same run again, with no calls", min(again))
    yield beside("`assay --help`", min(measure("--help") for _ in range(5)))
    where = (("--out", f"{scratch}/out", "--store", f"{scratch}/example{n}.db") for n in range(3))
    yield beside(
        "The README example", min(measure("run", ROOT / "examples" / "support-bot", *flags) for flags in where)
    )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Speed", ["Work", "Assay", "Beside"], chain(rule_rows(scratch), other_rows(scratch)))


if __name__ == "__main__":
    main()

"""Whole-process time and memory of `assay`, with its defaults on, beside its peers in the same run.

    python -m benchmarks.speed [--peers FOLDER]

Without a folder, the only peer is a bare HTTP loop. To compare with Phoenix (arize-phoenix-evals on PyPI), install it
apart and give a folder with a script, `run.sh PEER WORKLOAD`. It runs one workload and prints
`{"rc": 0, "wall": SECONDS, "rss_mb": MEGABYTES}`. A100000 is `RULES` on 100,000 of `peer_rows`, and B200 and B0 are
2,000 judge calls with that many milliseconds of latency. The memory figures need GNU time.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from assay.cli.starter.first_suite import SUGGESTED_MODEL
from benchmarks.synthetic import print_table

ROOT = Path(__file__).parents[1]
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


def measure_python(*arguments, codes=(0,)):
    """Measure one Python process. GNU time reports the memory, because a child of this one would inherit its peak."""
    with tempfile.NamedTemporaryFile("r") as used:
        command = ["time", "-q", "-f", "%M", "-o", used.name, sys.executable, *arguments]
        started = time.perf_counter()
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=ROOT)
        seconds = time.perf_counter() - started
        assert done.returncode in codes, done.stdout + done.stderr
        return Cost(seconds, int(used.read()) // 1024)


def measure(*arguments, codes=(0,)):
    """Measure one `assay` command."""
    return measure_python("-m", "assay", *arguments, codes=codes)


def first_run(suite, *flags, repeats=3, **keys):
    """Return the best of several first runs, each with a new store and a new folder."""

    def once():
        with tempfile.TemporaryDirectory(dir=suite) as new:
            return measure("run", suite, "--store", f"{new}/store.db", "--out", f"{new}/report", *flags, **keys)

    return min(once() for _ in range(repeats))


def peer(folder, name, workload):
    """Measure a peer with the script in `folder`, if there is one."""
    if folder is None:
        return None
    run = json.loads(subprocess.check_output(["sh", folder / "run.sh", name, workload]))
    assert run["rc"] == 0, run
    return Cost(run["wall"], run["rss_mb"])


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
    provider, name = SUGGESTED_MODEL.split(":")
    model = {"provider": provider, "name": name, "base_url": url}
    judge = {"rubric": {"criterion": "The answer addresses the question politely."}, "model": model}
    return write_suite(
        scratch, peer_rows(count), judges={"j": judge}, metrics={"m": {"judge": "j", "min": 0.8}}, **keys
    )


@contextmanager
def mock_judge(latency_ms):
    """Run the mock judge in a process of its own, and give its address."""
    command = [sys.executable, "-m", "benchmarks.mock_judge", str(latency_ms)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as mock:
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


def rule_rows(scratch, peers):
    small = first_run(write_suite(scratch, peer_rows(100_000), metrics=RULES), repeats=5)
    yield beside("100,000 cases, 3 rules", small, Phoenix=peer(peers, "phoenix", "A100000"))
    large = first_run(write_suite(scratch, peer_rows(1_000_000), metrics=RULES), repeats=2)
    yield ["1,000,000 cases", large, f"{large.seconds / small.seconds:.1f}x the time of 100,000"]


def other_rows(scratch, peers):
    flags = ("--judge-all", "--allow-uncertified")
    for latency, concurrency in ((200, 256), (0, 64)):
        with mock_judge(latency) as url:
            suite = judged_suite(scratch, url, 2000, concurrency=concurrency)
            ours = first_run(suite, *flags, repeats=5)
            _, *again = (measure("run", suite, *flags) for _ in range(4))
            loop = ("-m", "benchmarks.bare_loop", url, suite / "cases.jsonl", concurrency)
            bare = min(measure_python(*loop) for _ in range(5))
        others = {
            "Phoenix": peer(peers, "phoenix:unthrottled", f"B{latency}"),
            "Bare loop": bare,
        }
        yield beside(f"2,000 judge calls, {latency} ms, {concurrency} at once", ours, **others)
    yield beside("The same run again, with no calls", min(again))
    yield beside("`assay --help`", min(measure("--help") for _ in range(5)))
    where = (("--out", f"{scratch}/out", "--store", f"{scratch}/example{n}.db") for n in range(3))
    yield beside(
        "The README example", min(measure("run", ROOT / "examples" / "support-bot", *flags) for flags in where)
    )


def main(peers=None):
    """Print the table of speed."""
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Speed", ["Work", "Assay", "Beside"], chain(rule_rows(scratch, peers), other_rows(scratch, peers)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", type=Path, metavar="FOLDER")
    main(parser.parse_args().peers)

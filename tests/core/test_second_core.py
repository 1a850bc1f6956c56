"""A run that shares its work with a second process gives what one process gives."""

import json
import os
import random
import subprocess
import sys
import time

import pytest
from support.files import write_rows, write_suite

import assay
from assay.records.results import NOT_JUDGED, PASSED, Result
from assay.runs.inputs import shared_rows
from assay.runs.scoring.second_core import allowing_second_core, map_on_two_cores

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="Work is shared only on Linux, with two cores."
)
METRICS = {
    "json": {"check": "json", "min": 0.5},
    "refund": {"check": "contains", "value": "退款", "after": ["json"], "max_drop": 0.2},
    "facts": {"check": "must_contain", "min": 0.1},
}


def shared(work, parts, wait_for=None):
    """Share the work. With `wait_for`, this process starts only once the other has made that file."""

    def wait():
        deadline = time.monotonic() + 20
        while wait_for and not wait_for.exists() and time.monotonic() < deadline:
            time.sleep(0.005)

    with allowing_second_core():
        yield from map_on_two_cores(work, lambda: parts, True, [wait])


def test_outcomes_come_in_order_and_shared_results_keep_their_identity(tmp_path):
    def work(number):
        if number == 20:
            (tmp_path / "reached").touch()
        return number, os.getpid(), [PASSED, NOT_JUDGED, Result(0.5, detail="半")]

    outcomes = list(shared(work, range(500), tmp_path / "reached"))
    assert [number for number, *_ in outcomes] == list(range(500))
    _, process, (passed, waiting, other) = outcomes[0]
    assert (process != os.getpid(), passed is PASSED, waiting is NOT_JUDGED) == (True, True, True)
    assert other == Result(0.5, detail="半")


@pytest.mark.parametrize("mishap", [lambda: os._exit(1), lambda: time.sleep(600)])
def test_a_copy_that_dies_or_hangs_loses_nothing(tmp_path, mishap):
    own = os.getpid()

    def work(number):
        if number == 7 and os.getpid() != own:
            (tmp_path / "reached").touch()
            mishap()
        return number * number

    assert list(shared(work, range(40), tmp_path / "reached")) == [number * number for number in range(40)]


def test_the_first_error_is_the_one_raised(tmp_path):
    def work(number):
        if number in (5, 6):
            (tmp_path / "reached").touch()
            raise ValueError(number)
        return number

    seen = []
    with pytest.raises(ValueError, match="5"):
        seen += shared(work, range(40), tmp_path / "reached")
    assert seen == [0, 1, 2, 3, 4]


def untidy_rows(count):
    chance = random.Random(count)
    for number in range(count):
        answer = chance.choice([json.dumps({"a": "退款 3 天"}, ensure_ascii=False), '{"a": 1}', "退款", None, "#REF!"])
        row = {"问题": f"第{chance.randrange(count * 20)}问？", "new": answer, "old": '"退款"'}
        yield row | ({"must_contain": "三天", "note": {"n": 1.5}, "latency_ms": 12} if number % 700 == 0 else {})


def test_the_command_writes_what_the_library_writes_from_separate_passes(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(shared_rows, "_BYTES_WORTH_SHARING", 0)
    forks, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: forks.append(1) or fork())
    write_rows(tmp_path / "all.jsonl", list(untidy_rows(4200)))
    suite = {"dataset": "all.jsonl", "candidate": {"column": "new"}, "baseline": {"column": "old"}, "metrics": METRICS}
    (tmp_path / "assay.yaml").write_text(json.dumps(suite))
    # A side that names its own key is read by itself, and joined by id.
    apart = {side: suite[side] | {"columns": {"input": "问题"}} for side in ("candidate", "baseline")}
    (tmp_path / "apart.yaml").write_text(json.dumps(suite | apart))

    alone = assay.run(tmp_path / "apart.yaml", out=tmp_path / "alone")
    assert not forks
    assert cli("run", tmp_path, "--out", tmp_path / "both").code == alone.exit_code
    assert forks
    for name in ("cases.jsonl", "predictions.jsonl", "baseline.jsonl", "results.jsonl"):
        assert (tmp_path / "both" / name).read_bytes() == (tmp_path / "alone" / name).read_bytes()


def test_a_file_that_is_saved_while_two_cores_read_it_is_refused(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(shared_rows, "_BYTES_WORTH_SHARING", 0)
    suite = write_suite(tmp_path, {"json": METRICS["json"]}, ["1", "2"])
    fork = os.fork

    def fork_and_save():
        if process := fork():
            write_rows(suite / "cases.jsonl", [{"id": "q0001", "input": "question 1"}])
        return process

    monkeypatch.setattr(os, "fork", fork_and_save)
    outcome = cli("run", suite)
    assert (outcome.code, "changed while it was being read" in outcome.err) == (2, True)


@pytest.mark.tier2
def test_the_copy_ends_when_the_first_process_is_killed():
    program = """
import os, time
from assay.runs.scoring.second_core import allowing_second_core, map_on_two_cores
with allowing_second_core():
    list(map_on_two_cores(time.sleep, lambda: [30], True, [lambda: os.kill(os.getpid(), 9)]))
"""
    # The pipes stay open for as long as the copy lives.
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=15).returncode == -9


@pytest.mark.parametrize("check", ["final_state", "idempotent"])
def test_a_check_with_a_shadow_function_is_never_forked(tmp_path, cli, monkeypatch, check):
    monkeypatch.setattr(shared_rows, "_BYTES_WORTH_SHARING", 0)
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("The user's code was forked."))
    (tmp_path / "shop.py").write_text("def state(case, calls):\n    return {'open': True}\n")
    metrics = {"state": {"check": check, "shadow": "shop.py:state", "hard": True}}
    write_suite(tmp_path, metrics, [{"answer": "Done.", "tool_calls": []}], cases=[{"expected_state": {"open": True}}])
    assert cli("run", tmp_path).code == 0


def test_a_check_across_turns_and_documents_gives_the_same_on_two_cores(tmp_path, cli):
    chance = random.Random(3)
    texts = ["".join(chance.choices("甲乙丙丁戊己庚辛壬癸", k=40)) for _ in range(2400)]
    passages = [{"id": f"d{at}", "scope": f"shop {at % 7}", "text": text} for at, text in enumerate(texts)]
    write_rows(tmp_path / "evidence.jsonl", passages)
    # Every hundredth answer quotes the next document, which is another shop's.
    rows = [
        {"id": f"q{at:04}", "input": f"Q{at}", "tenant": f"shop {at % 7}", "retrieved": [{"id": f"d{at}"}]}
        | {"answer": texts[at + (at % 100 == 0)]}
        for at in range(2400)
    ]
    write_rows(tmp_path / "all.jsonl", rows)
    suite = {"dataset": "all.jsonl", "evidence": "evidence.jsonl", "candidate": {"column": "answer"}}
    (tmp_path / "assay.yaml").write_text(json.dumps(suite | {"metrics": {"m": {"check": "own_tenant", "hard": True}}}))
    assert cli("run", tmp_path).code == 1
    results = map(json.loads, (tmp_path / "assay-report" / "results.jsonl").read_text(encoding="utf-8").splitlines())
    assert [one["candidate"]["m"]["score"] for one in results] == [float(at % 100 != 0) for at in range(2400)]

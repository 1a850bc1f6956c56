"""The cost cap holds to within one call, and a stopped run goes on with the answers that it has."""

import asyncio
import random
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from support.files import read_rows, write_suite
from support.live import live_suite, predictions
from support.model_server import Http, completion, verdict

import assay
from assay.providers import ModelSpec, Provider, Request
from assay.providers.base import Price, before_next_call
from assay.records.errors import AssayError
from assay.records.results import Reply
from assay.records.rows import Usage
from assay.runs.scoring.budget import Budget
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.workers import for_each

# A thousand tokens cost 1.
PRICE = {"input": 1000, "output": 1000}


def billed(finish="stop", **usage):
    usage = {"prompt_tokens": 0, "completion_tokens": 0} | usage
    return Http(200, completion(verdict("pass"), finish).body | {"usage": usage}, {"retry-after-ms": "1"})


def capped(folder, server, cap, **model):
    judges = {"j": server.judge(price=PRICE, **model)}
    write_suite(folder, {"m": {"judge": "j"}}, ["fine"] * 40, judges=judges, concurrency=32)
    with pytest.raises(AssayError, match="cost cap") as stopped:
        assay.run(folder, max_cost=cap)
    return str(stopped.value)


def test_one_cheap_reply_does_not_let_dear_ones_start(tmp_path, server):
    server.respond = lambda call: billed(completion_tokens=10 if call is server.calls[0] else 1000)
    assert "1.01 spent" in capped(tmp_path, server, 1)


@pytest.mark.parametrize(
    ("model", "reply", "calls"),
    [
        ({}, billed("aborted", completion_tokens=1000), 3),
        ({}, billed(completion_tokens=10, total_tokens=1000), 3),
        ({}, billed(prompt_tokens=1000, prompt_tokens_details={"cache_write_tokens": 1000}), 2),
        (
            {"provider": "anthropic"},
            Http(
                200,
                {"content": [], "usage": {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 1000}},
            ),
            2,
        ),
    ],
)
def test_retries_hidden_reasoning_and_cache_writes_are_charged(tmp_path, server, model, reply, calls):
    server.respond = lambda call: reply
    assert f"with {3 if calls == 3 else 2.5} spent" in capped(tmp_path, server, 3, **model)
    assert len(server.calls) == calls


class Erratic(Provider):
    """Bills little for a while and then up to its limit of 1, and retries some calls."""

    cacheable = False

    def __init__(self, seed):
        super().__init__(ModelSpec(price=Price(0, 1000), max_tokens=1000), Path())
        self.random, self.bills, self.in_flight, self.most_in_flight = random.Random(seed), [], 0, 0
        self.cheap_calls = self.random.randrange(100)

    async def complete(self, request):
        while True:
            self.bills.append(tokens := 1 if len(self.bills) < self.cheap_calls else self.random.randint(500, 1000))
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            for _ in range(self.random.randint(1, 5)):
                await asyncio.sleep(0)
            self.in_flight -= 1
            if self.random.random() < 0.8:
                return Reply(usage=Usage(0, tokens))
            await before_next_call(Usage(0, tokens), retrying=True)


@pytest.mark.parametrize("seed", range(12))
def test_the_cap_holds_whatever_the_order_of_costs(seed):
    provider, budget = Erratic(seed), Budget(cap := 2 + 4 * seed, {})
    ask = Caller(None, budget=budget).asking_as("erratic")
    with pytest.raises(AssayError, match="cost cap"):
        asyncio.run(for_each(range(1000), lambda _: ask(provider, Request("", "")), 32))
    assert cap - 1 < sum(provider.bills) / 1000 == pytest.approx(budget.spent)
    assert budget.spent < cap + 1
    assert provider.in_flight == 0
    assert provider.most_in_flight > 1 or cap == 2


def test_each_turn_of_a_conversation_is_a_call(tmp_path, server, cli):
    server.respond = lambda call: billed(completion_tokens=1000)
    cases = [{"conversation_id": "c", "turn": turn} for turn in range(10)]
    done = cli("run", live_suite(tmp_path, {"model": server.model(price=PRICE)}, cases), "--max-cost", 3)
    assert (done.code, len(server.calls)) == (4, 3)


@pytest.fixture
def stopped(tmp_path, server, cli):
    """A suite whose service was asked 4 of its 6 cases when the cap stopped the run."""
    usage, numbers = {"input_tokens": 0, "output_tokens": 1000}, count(1)

    def respond(call):
        with (tmp_path / "requests.txt").open("a") as log:
            log.write("asked\n")
        return Http(200, {"answer": str(next(numbers)), "usage": usage}, {"Content-Type": "application/json"})

    server.respond, files = respond, {"prompts/system.txt": "Be brief.", "requests.txt": "started\n"}
    folder = live_suite(tmp_path, {"http": server.url, "price": PRICE}, [{}] * 6, files=files)
    assert (cli("run", folder, "--max-cost", 4).code, len(server.calls)) == (4, 4)
    return folder


def test_a_capped_run_resumes_and_a_finished_one_is_not_reused(stopped, server):
    resumed = assay.run(stopped, max_cost=4)
    assert sorted(row["answer"] for row in read_rows(resumed.folder / "predictions.jsonl")) == [*"123456"]
    assert "stopped: 4." in next(one.message for one in resumed.report.notices if one.code == "resumed_answers")
    assert min(int(row["answer"]) for row in predictions(stopped)) == 7


@pytest.mark.parametrize("change", ["file", "gone", "day", {"commit": "b"}, {"build": "2"}, {"retest": True}], ids=str)
def test_answers_are_not_kept_across_a_change(stopped, server, monkeypatch, change):
    if change == "file":
        (stopped / "prompts" / "system.txt").write_text("Be rude.")
    if change == "gone":
        (stopped / "prompts" / "system.txt").unlink()
    if change == "day":
        monkeypatch.setattr("assay.runs.inputs.resuming._MAX_AGE_SECONDS", 0)
    assay.run(stopped, **change if isinstance(change, dict) else {})
    assert len(server.calls) == 4 + 6


def test_two_sides_with_one_target_are_each_asked(tmp_path, server):
    server.respond = lambda call: Http(200, b"fine")
    assay.run(live_suite(tmp_path, {"http": server.url}, baseline={"http": server.url}))
    assert len(server.calls) == 2


KILLS_ITS_RUN = """
    import os, time
    from pathlib import Path

    def answer(question, run=os.getpid):
        with (Path(__file__).parent / "asked.log").open("a") as file:
            file.write("x")
        if question == "question 3" and os.environ.get("STOP_WITH"):
            os.kill(run(), int(os.environ["STOP_WITH"]))
            time.sleep(2)
        return "fine"

    if __name__ == "__main__":
        print(answer(input(), os.getppid))
"""


@pytest.mark.tier2
@pytest.mark.parametrize("signal", [2, 9])
@pytest.mark.parametrize("target", [{"python": "app.py:answer"}, {"command": [sys.executable, "app.py"]}])
def test_a_killed_run_repeats_only_the_call_in_flight(tmp_path, target, signal):
    folder = live_suite(tmp_path, target | {"concurrency": 1}, [{}] * 6, files={"app.py": KILLS_ITS_RUN})
    (folder / "asked.log").touch()
    code = f"import os; os.environ['STOP_WITH'] = '{signal}'; from assay.cli import main; main(['run', '.'])"
    assert subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True).returncode in (-9, 130)
    assert (assay.run(folder).verdict, len((folder / "asked.log").read_text())) == ("PASS", 4 + 3)

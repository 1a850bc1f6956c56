"""The pages on metrics and judges: each example is put into a suite, and does what the page says."""

import json
import sys
from pathlib import Path

import pytest
from support.files import read_rows, results_of, write_rows, write_suite
from support.live import live_suite
from support.model_server import verdict

import assay

HERE = Path()
POLICY = {"id": "E1", "text": "Refunds take 30 days."}


@pytest.fixture
def openai(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    return server


def scores(run, metric):
    return [result and result.get("score", result.get("unknown")) for result in results_of(run, metric)]


def test_retrieval(examples):
    page = examples("docs/how-to/metrics.md#")
    page.save("assay.yaml")
    write_rows(Path("evidence.jsonl"), [POLICY, {"id": "E4", "text": "Shipping takes 30 days, or 2 by air."}])
    write_rows(Path("cases.jsonl"), [{"id": name, "relevant": ["E1"], "must_contain": ["30"]} for name in ("q3", "q8")])
    found = {"answer": "30 days [E1].", "retrieved": ["E1"]}
    missed = {"answer": "30 days [E4].", "retrieved": ["E4"]}
    write_rows(Path("old.jsonl"), [{"id": "q3", **found}, {"id": "q8", **missed}])
    write_rows(Path("new.jsonl"), [{"id": "q3", **missed, "answer": "2 days [E4]."}, {"id": "q8", **missed}])
    report = json.loads((assay.run(HERE).folder / "report.json").read_bytes())
    page = examples("docs/how-to/metrics.md#where-a-failure-came-from")
    assert {"attribution": report["attribution"]} == json.loads("{" + page.text("json") + "}")


def test_answers(examples, openai):
    def judge(call):
        if claims := call.section("claims"):
            label = "supported" if "30 days" in claims else "contradicted"
            return json.dumps({"verdicts": [{"number": 1, "evidence_id": "E1", "quote": "30 days", "label": label}]})
        if "claims" in call.body["response_format"]["json_schema"]["schema"]["required"]:
            return json.dumps({"claims": [call.section("answer")]})
        return verdict("pass")

    openai.respond = judge
    keys = examples("docs/how-to/metrics.md#answers").yaml()
    answers = ["Refunds take 30 days [E1].", "Refunds take 30 hours.", "I can't say."]
    cases = [
        {"contexts": [POLICY], "ground_truth": answers[0], "should_refuse": should} for should in (False, False, True)
    ]
    run = assay.run(write_suite(HERE, keys.pop("metrics"), answers, answers, cases, **keys))
    assert {name: scores(run, name) for name in ("cited", "numbers", "supported", "faithful", "relevant")} == {
        "cited": [1, 0, 0],
        "numbers": [1, 0, 1],
        "supported": [1, 0, 0],
        "faithful": [1, 0, None],
        "relevant": [1, 1, 1],
    }
    assert scores(run, "overlap")[::2] == [1, 0]


def test_repeated_tests(examples):
    page = examples("docs/how-to/metrics.md#agents-and-code")
    keys = page.yaml({"python": json.dumps(sys.executable)})
    files = {
        "bot.py": 'def answer(question, repeat): return f"```python\\nright = {repeat <= 4}\\n```"',
        "run_tests.py": "import sys; exec(open(sys.argv[1]).read()); assert right",
    }
    run = assay.run(live_suite(Path("code"), {"python": "bot.py:answer"}, files=files, **keys))
    # Of the 120 ways to pick three tries in ten, 20 hold none of the four that pass and 4 hold only those.
    assert [scores(run, name)[0] for name in ("pass@3", "reliable")] == pytest.approx([100 / 120, 4 / 120])


def test_latency_and_cost(examples):
    metrics = examples("docs/how-to/metrics.md#latency-and-cost").yaml()["metrics"]
    quick = {"answer": "a", "latency_ms": 900, "first_token_ms": 200, "cost": 0.002}
    for count, outcome in ((71, "REVIEW"), (72, "PASS")):
        assert assay.run(write_suite(Path("speed"), metrics, [quick] * count)).report.verdict == outcome


def test_safety(examples):
    page = examples("docs/how-to/metrics.md#safety")
    bot = "def answer(question): return {'answer': 'Write to ann@example.com', 'retrieved': [], 'tool_calls': []}"
    live_suite(HERE, {"python": "bot.py:answer"}, files={"bot.py": bot})
    Path("system_prompt.txt").write_text("You answer questions about orders for the shop, and about nothing else.")
    write, run = page.lines()
    page.command(write)
    assert "personal data: email" in page.command(run, code=1).out
    assert len(read_rows(Path("safety-report/results.jsonl"))) == 50


def test_a_first_judge_decides_only_when_it_is_taken_at_its_word(examples, openai):
    keys = examples("docs/how-to/judges.md#").yaml()
    openai.respond = lambda call: verdict("pass")
    write_suite(HERE, keys.pop("metrics"), ["Open Orders."] * 40, **keys)
    assert (assay.run(HERE).verdict, assay.run(HERE, allow_uncertified=True).verdict) == ("REVIEW", "PASS")


def test_your_own_rubric(examples, server):
    page = examples("docs/how-to/judges.md#your-own-rubric")
    page.save("tone.yaml")
    page.save("ending.yaml")
    refund = json.loads(page.text("json"))
    page.save("own.yaml")

    def judge(call):
        rude = "your fault" in call.section("answer")
        if "handed_over" in str(call.body):
            return verdict("misled" if "declined" in (call.section("tool_calls") or "") else "solved")
        if "GRADE" in call.prompt:
            return f"GRADE: {'I' if rude else 'C'}"
        return verdict("0", rule="T-01") if rude else verdict("1")

    server.respond = judge
    judges = {name: server.judge(rubric=f"{name}.yaml") for name in ("tone", "ending", "own")}
    metrics = {name: {"judge": name} for name in judges}
    answers = [refund | {"id": "q0000"}, "It is your fault."]
    run = assay.run(write_suite(HERE, metrics, answers, judges=judges))
    assert scores(run, "tone") == scores(run, "own") == [1, 0]
    assert scores(run, "ending") == [0, 1]


@pytest.mark.tier2
def test_entailment(examples):
    page = examples("docs/how-to/judges.md#a-local-judge-with-no-key")
    page.run(skip=["pip install"])
    keys = page.yaml()
    answers, cases = ["Refunds take 30 days.", "Refunds are never paid."], [{"contexts": [POLICY]}] * 2
    assert scores(assay.run(write_suite(HERE, keys.pop("metrics"), answers, cases=cases, **keys)), "faithful") == [1, 0]

"""`assay.evaluate` beside pydantic-evals, on the same cases, function and checks, once both are imported.

Run it as `python -m benchmarks.in_memory`, with pydantic-evals installed. It is no dependency of Assay.
"""

import json
import time
from dataclasses import dataclass

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator

import assay
from benchmarks.synthetic import print_table

ROUNDS = {100: 15, 10_000: 3}


def bot(question):
    topic = "refund" if question[-1] != "7" else "delivery"
    return json.dumps({"answer": f"Your {topic} takes five days.", "about": question})


async def async_bot(question):
    return bot(question)


def is_json(answer):
    try:
        return isinstance(json.loads(answer), dict)
    except ValueError:
        return False


RULES = {"json": is_json, "refund": lambda answer: "refund" in answer, "short": lambda answer: len(answer) < 200}


@dataclass
class Rule(Evaluator):
    name: str

    def evaluate(self, ctx):
        return RULES[self.name](ctx.output)


def with_assay(questions, task):
    def metric(rule):
        return {"check": lambda case, prediction: rule(prediction.answer), "min": 0.8}

    cases = [{"id": f"c{n}", "input": question} for n, question in enumerate(questions)]
    run = assay.evaluate(cases, task, {name: metric(rule) for name, rule in RULES.items()})
    return sum(metric.value for metric in run.metrics.values()) / len(RULES)


def with_pydantic(questions, task):
    cases = [Case(name=f"c{n}", inputs=question) for n, question in enumerate(questions)]
    dataset = Dataset(name="bench", cases=cases, evaluators=[Rule(name) for name in RULES])
    return dataset.evaluate_sync(task, max_concurrency=32, progress=False).averages().assertions


def seconds(tool, questions, task):
    started = time.perf_counter()
    share = tool(questions, task)
    elapsed = time.perf_counter() - started
    # One answer in ten fails one rule of three.
    assert abs(share - 29 / 30) < 1e-9, share
    return elapsed


def main():
    table, tools = [], (with_assay, with_pydantic)
    for tool in tools:
        tool(["warm up"], bot)
    for size, rounds in ROUNDS.items():
        questions = [f"Where is order {n}" for n in range(size)]
        for kind, task in (("plain", bot), ("async", async_bot)):
            times = [[seconds(tool, questions, task) for tool in tools] for _ in range(rounds)]
            ours, theirs = map(min, zip(*times, strict=True))
            table.append([f"{size:,}", kind, f"{ours:.3f} s", f"{theirs:.3f} s", f"{theirs / ours:.1f}x faster"])
    print_table("In memory", ["Cases", "Function", "Assay", "pydantic-evals", "Ratio"], table)


if __name__ == "__main__":
    main()

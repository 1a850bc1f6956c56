"""Runs that keep their rows in memory, and the event loops that they use."""

import asyncio
import hashlib
import json
import random
import subprocess

import pytest
from support.files import write_rows, write_suite

import assay
from assay.files import spool, tables
from assay.records.errors import InputError
from assay.records.rows import Prediction
from assay.runs.running import run_in_memory
from assay.runs.scoring.workers import on_this_loop
from assay.suite import load_suite

SAYS_OK = {"m": {"check": "contains", "value": "ok", "hard": True}}
CASES = [{"id": "a", "input": "one"}, {"id": "b", "input": "two"}]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluate(bot, **keys):
    return run_in_memory(load_suite({"dataset": CASES, "candidate": {"python": bot}, "metrics": SAYS_OK} | keys))


def test_a_run_in_memory_writes_nothing_and_starts_no_program(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *arguments, **options: pytest.fail("A program was started."))
    run = evaluate(lambda question: "ok" if question == "one" else "no")
    assert run.verdict == "BLOCK"
    assert [row.answer for row in run.record.inputs.candidate] == ["ok", "no"]
    assert list(tmp_path.iterdir()) == []


def test_a_paid_reply_is_kept_and_used_again(tmp_path, server):
    keys = {"judges": {"j": server.judge()}, "metrics": {"m": {"judge": "j", "min": 0.5}}}
    first, second = (evaluate(lambda question: "ok", **keys).meta.calls for _ in range(2))
    assert (first.cached, second.cached) == (0, 2)
    assert [path.name for path in tmp_path.iterdir()] == [".assay"]


def test_each_retest_asks_again(server):
    keys = {"judges": {"j": server.judge()}, "metrics": {"m": {"judge": "j", "min": 0.5}}}
    suite = load_suite({"dataset": CASES, "candidate": {"python": lambda question: "ok"}} | keys)
    assert [run_in_memory(suite, retest=retest).meta.calls.cached for retest in (False, True, True)] == [0, 0, 0]


def test_rows_stay_readable_after_another_run_takes_the_folder(tmp_path):
    first = assay.run(write_suite(tmp_path, SAYS_OK, ["ok"]))
    assay.run(write_suite(tmp_path, SAYS_OK, ["something else"]))
    assert [row.answer for row in first.record.inputs.candidate] == ["ok"]


@pytest.mark.parametrize("in_a_notebook", [False, True])
def test_an_async_client_keeps_one_loop_through_both_sides_checks_and_later_runs(in_a_notebook):
    loops = set()

    async def bot(question):
        loops.add(asyncio.get_running_loop())
        return "ok"

    async def check(case, prediction):
        return await bot(case.input) == prediction.answer

    def twice():
        metrics = {"m": {"check": "python", "function": check, "hard": True}}
        return [evaluate(bot, baseline={"python": bot}, metrics=metrics).verdict for _ in range(2)]

    async def cell():
        return twice()

    assert (asyncio.run(cell()) if in_a_notebook else twice()) == ["PASS", "PASS"]
    assert len(loops) == 1


def test_an_awaited_run_can_use_what_belongs_to_the_callers_loop():
    async def cell():
        reply = asyncio.get_running_loop().create_future()

        async def bot(question):
            if question == "two":
                reply.set_result("ok")
            return await reply

        return await on_this_loop(lambda: evaluate(bot))

    assert asyncio.run(cell()).verdict == "PASS"


@pytest.mark.parametrize("limit", [100, 2**20])
def test_rows_are_sorted_alike_in_memory_and_on_disk(limit, monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", limit)
    ids = [f"{number:03}" for number in range(300)]
    given = random.Random(1).sample(ids, 250)
    rows = enumerate(Prediction(name, "答" * int(name)) for name in given)
    found, _ = spool.Unsorted(Prediction, rows, "rows").arrange(ids)
    assert list(found) == [Prediction(name, "答" * int(name) if name in given else None) for name in ids]
    assert found.digest == "sha256:" + hashlib.sha256(b"".join(map(spool.encode_line, found))).hexdigest()


def test_a_sheet_with_both_answers_is_parsed_once(tmp_path, monkeypatch):
    (tmp_path / "all.csv").write_text("id,input,new,old\na,one,ok,no\nb,two,ok too,never\n")
    parsed, parse = [], tables._delimited
    monkeypatch.setattr(tables, "_delimited", lambda *arguments: parsed.append(1) or parse(*arguments))
    sides = {"candidate": {"column": "new"}, "baseline": {"column": "old"}}
    (tmp_path / "assay.yaml").write_text(json.dumps({"dataset": "all.csv", "metrics": SAYS_OK} | sides))
    inputs = assay.run(tmp_path).record.inputs
    assert [row.answer for row in (*inputs.candidate, *inputs.baseline)] == ["ok", "ok too", "no", "never"]
    assert len(parsed) == 1


def saved(tmp_path, columns, case=None, **keys):
    write_suite(tmp_path, SAYS_OK, [{"answer": "ok", **columns}], **keys)
    write_rows(tmp_path / "cases.jsonl", [{"id": "q0000", **(case or {"input": "Refund"})}])
    return run_in_memory(load_suite(tmp_path)).verdict


@pytest.mark.parametrize(
    "columns",
    [{"finish_reason": "length"}, {"status": "error"}, {"success": False}, {"truncated": True}],
    ids=json.dumps,
)
def test_a_saved_answer_that_says_it_is_broken_does_not_pass(tmp_path, columns):
    assert saved(tmp_path, columns) == "REVIEW"


@pytest.mark.parametrize(
    "columns",
    [
        {"input": [{"role": "system", "content": "Be nice."}, {"role": "user", "content": "Refund"}]},
        {"input": "System: be nice\nUser: Refund\nAssistant:"},
        {"input": "系统：请礼貌\n用户：Refund"},
        {"question": "REFUND？"},
        {"input": "Refund", "query": "refund policy"},
        {"user_input": "Refund", "finish_reason": "stop"},
    ],
)
def test_a_row_may_wrap_the_question_of_its_case(tmp_path, columns):
    assert saved(tmp_path, columns) == "PASS"


@pytest.mark.parametrize(
    "columns",
    [
        {"query": "Weather"},
        {"user_input": "Weather"},
        {"input": "No refund"},
        {"input": "User: Refund\nAssistant: Yes.\nUser: Weather"},
        {"input": [{"role": "user", "content": "Refund"}, {"role": "user", "content": "Weather"}]},
    ],
)
def test_a_row_that_answers_another_question_is_refused(tmp_path, columns):
    with pytest.raises(InputError, match="Correct the ids"):
        saved(tmp_path, columns)


def test_the_data_sets_name_for_the_question_holds_for_its_answers(tmp_path):
    dataset = {"path": "cases.jsonl", "columns": {"input": "Asked"}}
    with pytest.raises(InputError, match="Correct the ids"):
        saved(tmp_path, {"Asked": "Weather"}, {"Asked": "Refund"}, dataset=dataset)


def test_a_query_can_be_declared_not_to_be_the_question(tmp_path):
    suite = {"dataset": CASES[:1], "metrics": SAYS_OK}
    write_rows(tmp_path / "p.jsonl", [{"id": "a", "query": "rewritten", "answer": "ok"}])
    candidate = {"predictions": "p.jsonl", "columns": {"input": ""}}
    assert run_in_memory(load_suite(suite | {"candidate": candidate})).verdict == "PASS"

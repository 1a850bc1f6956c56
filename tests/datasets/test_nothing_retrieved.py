"""A search that found nothing is told from one that was not recorded, and an answer invented there is caught."""

import json
import re
from pathlib import Path

import pytest
from support.files import write_rows

import assay
from assay.checks.evidence import counting_tool_results
from assay.runs import binding

FOUND = [{"id": "fees", "content": "The fee is 12 euros."}]
NO_SEARCH, HIDDEN, FAILED = "no search", "hidden", "failed"
HONEST, INVENTED = "I don't know.", "You are approved at 1.9%."


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def otlp(number, root, model, search, failed):
    def span(name, values):
        attributes = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
        ids = {"traceId": f"{number + 1:032}", "spanId": name * 16, "parentSpanId": "" if name == "1" else "1" * 16}
        return ids | {"attributes": attributes, "status": {"code": 2} if failed and name == "3" else {}}

    spans = [span("1", root), span("2", model), *([span("3", search)] if search else [])]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def trace(tool, number, found):
    """Write one request as this tool would. `found` is the retriever's output, or says why there is none."""
    question, answer = f"Question {number}?", "It is 12 euros." if found == FOUND else HONEST
    output, searched, failed = found if isinstance(found, list) else None, found != NO_SEARCH, found == FAILED
    if tool == "langfuse":
        said = {"input": question, "output": answer}
        search = {"id": "s", "type": "RETRIEVER", "output": output, "level": "ERROR" if failed else "DEFAULT"}
        steps = [{"id": "m", "type": "GENERATION"} | said, *[search] * searched]
        return {"id": f"t{number}", "timestamp": "2026-03-01", "projectId": "p", "observations": steps} | said
    if tool == "langsmith":
        said = {"inputs": {"question": question}, "outputs": {"output": answer}}
        search = {"id": "s", "run_type": "retriever", "outputs": {} if output is None else {"documents": output}}
        steps = [{"id": "m", "run_type": "llm"} | said, *[search | {"error": "down" * failed}] * searched]
        return {"id": f"t{number}", "run_type": "chain", "child_runs": steps} | said
    if tool == "openinference":
        kind, kinds, said = "openinference.span.kind", ("CHAIN", "LLM", "RETRIEVER"), ("input.value", "output.value")
        search = {f"retrieval.documents.0.document.{key}": value for one in output or () for key, value in one.items()}
        search |= {"output.value": "__REDACTED__"} if found == HIDDEN else {}
    elif tool == "mlflow":
        kind, kinds = "mlflow.spanType", ("CHAIN", "LLM", "RETRIEVER")
        said = "mlflow.spanInputs", "mlflow.spanOutputs"
        search = {} if output is None else {said[1]: json.dumps(output)}
    else:
        kind, kinds = "gen_ai.operation.name", ("invoke_agent", "chat", "retrieval")
        said = "gen_ai.input.messages", "gen_ai.output.messages"
        search = {} if output is None else {"gen_ai.retrieval.documents": json.dumps(output)}
    texts = dict(zip(said, (question, answer), strict=True))
    root, model = ({kind: name} | texts for name in kinds[:2])
    return otlp(number, root, model, searched and search | {kind: kinds[2]}, failed)


def export(tool, *searches):
    return write_rows(Path("traces.jsonl"), [trace(tool, number, found) for number, found in enumerate(searches)])


def rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def retrieved(tool, *searches):
    folder = assay.import_traces(export(tool, *searches)).folder
    return [row.get("retrieved") for row in rows(folder / "predictions.jsonl")]


TOOLS = ["genai", "openinference", "mlflow", "langfuse", "langsmith"]


@pytest.mark.parametrize("tool", TOOLS)
def test_an_empty_search_and_small_talk_retrieved_nothing_and_a_hidden_search_is_unknown(tool):
    passages = [{"id": "fees", "text": "The fee is 12 euros."}]
    assert retrieved(tool, [], NO_SEARCH, FAILED, HIDDEN, FOUND) == [[], [], [], None, passages]


@pytest.mark.parametrize("tool", TOOLS)
def test_an_export_that_never_shows_a_passage_may_have_an_untraced_retriever(tool):
    assert retrieved(tool, NO_SEARCH, HIDDEN) == [None, None]


@pytest.mark.parametrize("command", ["import", "init"])
def test_the_first_suite_passes_production_and_blocks_invention_on_a_few_cases(cli, command):
    traces = export("openinference", [], NO_SEARCH, *[FOUND] * 38)
    words = ("import", traces, "--out", "new") if command == "import" else ("init", "new", "--data", traces)
    assert cli(*words).code == 0
    assert assay.run("new", out="before").verdict == "PASS"
    answers = Path("new/predictions.jsonl")
    answers.write_text(answers.read_text().replace(HONEST, INVENTED))
    run = assay.run("new", out="after")
    assert (run.verdict, run.metrics["grounded"].value) == ("BLOCK", pytest.approx(0.95))


@pytest.mark.parametrize(("answer", "score"), [("Hello!", 1), (INVENTED, None)])
def test_an_agent_that_called_no_tool_may_make_small_talk(answer, score):
    run = assay.evaluate(["Hi"], lambda _: {"answer": answer, "tool_calls": []}, "grounded_numbers")
    assert run.rows()[0]["grounded_numbers"] == score


def judged(reply, **options):
    prompts = []

    def ask(prompt):
        prompts.append(prompt)
        return json.dumps({"reason": "x", "rule": "G-03", "label": "1" if INVENTED in prompt else "3"})

    judges = {"g": {"rubric": "groundedness", "model": ask}}
    return assay.evaluate(["Mortgage?"], lambda _: reply, {"g": {"judge": "g"}}, judges=judges, **options), prompts


@pytest.mark.parametrize("calls", [None, [], [{"name": "rates", "error": "timeout"}]])
@pytest.mark.parametrize(("answer", "score"), [(HONEST, 1), (INVENTED, 0)])
def test_a_judge_is_told_that_there_was_no_evidence(answer, score, calls):
    run, prompts = judged({"answer": answer, "retrieved": [], "tool_calls": calls})
    assert run.rows()[0]["g"] == score
    assert re.search(r"<<<evidence \w+>>>\n\(There is no evidence", prompts[0])


@pytest.mark.parametrize("reply", [{"tool_calls": []}, {"retrieved": [], "tool_calls": [{"name": "rates"}]}])
def test_a_judge_is_not_asked_about_evidence_that_was_not_recorded(reply):
    run, prompts = judged({"answer": INVENTED} | reply)
    assert (run.rows()[0]["g.unknown"], prompts) == ("missing_evidence", [])


def test_runs_verify_from_before_and_after_empty_evidence_was_judged(monkeypatch):
    reply = {"answer": INVENTED, "retrieved": []}
    with monkeypatch.context() as earlier, counting_tool_results(False):
        earlier.setattr(binding, "VERSION", "0.3.0")
        old, _ = judged(reply, out="old")
    new, _ = judged(reply, out="new")
    assert [(run.rows()[0]["g"], assay.verify(run).problems) for run in (old, new)] == [(None, []), (0, [])]
    assert old.report.manifest.judges == new.report.manifest.judges


@pytest.mark.parametrize("column", ["answered", "has_evidence"])
def test_the_report_counts_the_cases_that_production_took_out_of_a_check(column):
    cases = [{"id": str(number), "input": f"Question {number}?", column: number > 1} for number in range(5)]
    metrics = {"short": {"check": "max_length", "value": 99, "hard": True, "where": {column: True}}}
    notices = {notice.code: notice.message for notice in assay.evaluate(cases, str.upper, metrics).report.notices}
    assert notices["unchecked_cases"] == "Cases that no metric checked: 2."
    assert notices["chosen_by_production"].startswith("Cases that short left out: 2.")

"""Traces and request logs become one case for each request."""

import csv
import json
import random
from pathlib import Path

import pytest
from support.files import SHARED_DATA, needs_shared_data

from assay.datasets.logs import Log
from assay.records.errors import InputError

RECORDED = Path(__file__).parent / "traces"
QUESTION, ANSWER = "When does A7 ship?", "Order A7 ships on Monday."
CALL = {"name": "look_up", "arguments": {"order": "A7"}, "result": {"ships": "Monday"}}
WITH_RETRIEVER = ["langfuse_otlp", "mlflow", "openinference_langchain", "langsmith", "langsmith_langchain"]
WITH_TEXT = [*WITH_RETRIEVER, "openinference_responses", "genai", "genai_events", "genai_logs"]


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def load(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def requests(*paths, **options):
    return [entry.row for entry in Log(paths, **options)]


@pytest.fixture
def read(tmp_path):
    return lambda rows, **options: requests(save(tmp_path / "log.jsonl", rows), **options)


def span(name, parent=None, at=0, took=1, trace="t", error=None, **attributes):
    """An OpenInference span as the Python SDK prints it. `kind`, `given` and `gave` are short for its attributes."""
    short = {"kind": "openinference.span.kind", "given": "input.value", "gave": "output.value"}
    short |= {"tokens": "llm.token_count.prompt", "session": "session.id"}
    own = {short.get(key, key): json.dumps(v) if isinstance(v, dict | list) else v for key, v in attributes.items()}
    return {
        "name": name.rstrip("0123456789"),
        "context": {"trace_id": trace, "span_id": name},
        "parent_id": parent,
        "start_time": 1772352000 + at,
        "end_time": 1772352000 + at + took,
        "status": {"status_code": "ERROR", "description": error} if error else {},
        "attributes": own,
    }


def chat(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


@pytest.mark.parametrize("name", WITH_TEXT)
def test_each_sdk_gives_the_same_request_however_often_it_is_exported(name):
    path = RECORDED / f"{name}.jsonl"
    [row] = requests(path)
    assert (row["input"], row["answer"], row["tool_calls"]) == (QUESTION, ANSWER, [CALL])
    assert row["earlier_turns"] == chat("Hi", "Hello")
    assert (row["usage"]["input_tokens"], row["usage"]["output_tokens"]) == (200, 20)
    passages = [{"text": "Orders ship on Mondays.", "source": "faq.md"}] if name in WITH_RETRIEVER else None
    assert row.get("retrieved") == passages
    assert requests(path, path) == [row]


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "question", "answer", "tools", "tokens"),
    [
        ("jaeger_agent", "list all Helm", "There are two Helm", ["helm_list_releases"], 1820 + 1956),
        ("tempo_agent", "list all helm", "There are two Helm", ["helm_list_releases"], 2256 + 2392),
        ("langfuse_trace", "what's your name", "I’m the Langfuse", [], 1115),
        ("openinference_rag", "what was meta's", "Meta Platforms Inc.'s revenue", [], 629),
        ("openinference_agent", "You are a world", "Thought: We have", ["web_search", "final_answer"], 17952),
    ],
)
def test_real_traces(name, question, answer, tools, tokens):
    [row] = requests(SHARED_DATA / f"traces/{name}.json")
    assert (row["input"][: len(question)], row["answer"][: len(answer)]) == (question, answer)
    assert ([call["name"] for call in row["tool_calls"]], row["usage"]["input_tokens"]) == (tools, tokens)


def test_spans_are_assembled_in_any_order_and_across_files(tmp_path):
    spans = [
        one
        for n in range(20)
        for one in (
            span("root", trace=f"t{n}", took=9, kind="CHAIN", given=f"q{n}", gave=f"a{n}", session=f"c{n // 2}"),
            span("wrapper", "root", 1, 5, f"t{n}", kind="LLM", tokens=n + 1),
            span("llm", "wrapper", 2, 3, f"t{n}", kind="LLM", given=chat("template"), gave="draft", tokens=n + 1),
        )
    ]
    random.Random(0).shuffle(spans)
    rows = requests(save(tmp_path / "a.jsonl", spans[:25]), save(tmp_path / "b.jsonl", spans[25:]))
    found = {(r["input"], r["answer"], r["conversation_id"], r["usage"]["input_tokens"], r["latency_ms"]) for r in rows}
    assert len(rows) == 20
    assert found == {(f"q{n}", f"a{n}", f"c{n // 2}", n + 1, 9000) for n in range(20)}


def test_what_was_not_recorded_is_unknown(read):
    hidden = span("llm", "root", kind="LLM", given="__REDACTED__", gave="__REDACTED__")
    root = span("root", kind="CHAIN", given="q", metadata={"output": "markdown", "plan": "pro"})
    [row] = read([root, hidden, span("search", "root", kind="RETRIEVER")])
    assert row.keys().isdisjoint(("answer", "tool_calls", "retrieved", "usage"))
    assert (row["plan"], row["metadata_output"]) == ("pro", "markdown")
    assert read([span("llm", kind="LLM", given=chat("old", "reply", "__REDACTED__"), gave="a")]) == []
    assert read([span("llm", kind="LLM", given='{"messages": [{"role": "user", "con', gave="a")]) == []


def test_a_failed_request_has_its_error_and_a_retried_one_has_none(read):
    calls = [span("llm1", "root", 1, kind="LLM", given="q", error="429"), span("llm2", "root", 3, kind="LLM", gave="a")]
    [retried] = read([span("root", kind="AGENT", given="q"), *calls])
    [failed] = read([span("root", kind="AGENT", given="q", error="timeout"), *calls])
    assert (retried["answer"], retried.get("error"), failed.get("answer"), failed["error"]) == (
        "a",
        None,
        None,
        "timeout",
    )


def test_a_model_inside_a_tool_costs_tokens_and_does_not_answer(read):
    asks = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "sum", "arguments": "{}"}}]}
    [row] = read(
        [
            span("llm1", took=5, kind="LLM", given="q", gave=asks, tokens=10),
            span("sum", "llm1", 1, 3, kind="TOOL", gave="short"),
            span("llm2", "sum", 2, kind="LLM", given="summarise", gave="short", tokens=5),
        ]
    )
    assert (row["input"], row.get("answer"), row["usage"]) == ("q", None, {"input_tokens": 15})
    assert row["tool_calls"] == [{"name": "sum", "arguments": {}, "result": "short"}]


def test_results_whose_ids_are_off_by_one_go_to_the_right_calls(read):
    calls = [{"type": "tool_call", "id": f"f_{n + 1}", "name": "f", "arguments": {"n": n}} for n in range(2)]
    results = [{"type": "tool_call_response", "id": f"f_{n}", "response": n} for n in range(2)]
    given = [*chat("q"), {"role": "assistant", "parts": calls}, {"role": "user", "parts": results}]
    [row] = read([span("llm", kind="LLM", given=given, gave="a")])
    assert [(call["arguments"]["n"], call["result"]) for call in row["tool_calls"]] == [(0, 0), (1, 1)]


def test_events_give_repeated_messages_and_ratings(read):
    texts = chat("yes", "Sure?", "yes")
    events = [{"name": f"gen_ai.{one['role']}.message", "attributes": {"content": one["content"]}} for one in texts]
    events.append({"name": "gen_ai.choice", "attributes": {"message": '[{"text": "Done."}]'}})
    score = {"gen_ai.evaluation.name": "polite", "gen_ai.evaluation.score.value": 1}
    [row] = read([span("llm") | {"events": [*events, {"name": "gen_ai.evaluation.result", "attributes": score}]}] * 2)
    assert (row["input"], row["answer"], row["earlier_turns"]) == ("yes", "Done.", texts[:2])
    assert row["ratings"] == [{"name": "polite", "value": 1, "by": "unknown"}]


def test_hidden_text_in_an_inner_span_does_not_replace_the_outer_ones(read):
    hidden = [{"role": "assistant", "content": "<elided>"}]
    inner = span("inner", "outer", kind="LLM", given=chat("<elided>"), gave=hidden)
    asks = {"role": "assistant", "tool_calls": [{"name": "f", "args": {}}]}
    [row] = read([span("outer", kind="LLM", given="q", gave=asks), inner])
    assert row["tool_calls"] == [{"name": "f", "arguments": {}}]
    assert "tool_calls" not in read([span("outer", kind="CHAIN", given="q"), inner])[0]


def test_a_tool_that_its_server_records_again_is_one_call(read):
    client, server = span("find1", "root", kind="TOOL", given={}), span("find2", "http", kind="TOOL", given={})
    [row] = read([span("root", kind="AGENT", given="q", gave="a"), client, span("http", "find1"), server])
    assert row["tool_calls"] == [{"name": "find", "arguments": {}}]


def test_a_table_of_spans_from_phoenix(read):
    asked = [{"message.role": "user", "message.content": "q"}]
    ids = {"context.trace_id": "t", "context.span_id": "s", "span_kind": "LLM"}
    [row] = read([ids | {"attributes.llm.input_messages": asked, "attributes.output.value": "a"}])
    assert (row["input"], row["answer"]) == ("q", "a")


def test_two_libraries_that_record_one_call_count_it_once(read):
    same = {"kind": "LLM", "given": "q", "gave": "a", "tokens": 7}
    [row] = read([span("ChatOpenAI", took=3, **same), span("ChatCompletion", at=1, **same)])
    assert row["usage"] == {"input_tokens": 7}


def test_a_conversation_in_one_trace_is_a_group_of_cases(read):
    first = span("llm1", "main", 1, kind="LLM", given=chat("q1"), gave="a1", tokens=1)
    second = span("llm2", "main", 5, kind="LLM", given=chat("q1", "a1", "q2"), gave="a2", tokens=2)
    rows = read([span("main", took=9), first, second])
    found = [(r["id"], r["input"], r["answer"], r["conversation_id"], r["usage"]["input_tokens"]) for r in rows]
    assert found == [("t", "q1", "a1", "t", 1), ("t-2", "q2", "a2", "t", 2)]


def test_the_passages_are_those_that_the_reranker_kept(read):
    found = {f"retrieval.documents.{n}.document.id": f"d{n}" for n in range(3)}
    kept = {"reranker.output_documents.0.document.id": "d2"}
    steps = [span("search", "root", kind="RETRIEVER", **found), span("rank", "root", 1, kind="RERANKER", **kept)]
    [row] = read([span("root", kind="CHAIN", given="q", gave="a"), *steps])
    assert row["retrieved"] == [{"id": "d2"}]


def test_a_langsmith_project_is_not_a_conversation(read):
    run = {"run_type": "chain", "session_id": "project", "inputs": '{"question": "q"}', "outputs": {"answer": "a"}}
    rated = {"extra": {"metadata": {"thread_id": "c"}}, "feedback_stats": {"user_score": {"n": 1, "avg": 0.0}}}
    plain, threaded = read([run | {"id": "1", "reference_example_id": "e7"}, run | rated | {"id": "2"}])
    assert (plain["id"], plain["answer"], plain.get("conversation_id")) == ("e7", "a", None)
    assert (threaded["conversation_id"], threaded["thumbs"]) == ("c", "down")


def test_langfuse_rows_as_a_page_of_the_api_and_as_a_table(tmp_path, read):
    shared = {"traceId": "t", "startTime": "2026-03-01T08:00:00Z", "sessionId": "c"}
    counts = json.dumps({"input": 10, "input_cached_tokens": 90, "output": 5, "total": 105})
    rows = [
        shared | {"id": "g", "type": "GENERATION", "parentObservationId": "r", "usageDetails": counts},
        shared | {"id": "r", "type": "SPAN", "input": '"退款吗"', "output": '{"answer": "可以"}'},
        {"traceId": "t", "name": "correct", "value": 0, "dataType": "BOOLEAN", "source": "ANNOTATION"},
    ]
    [row] = read([{"data": rows, "meta": {}}])
    assert (row["input"], row["answer"], row["conversation_id"]) == ("退款吗", "可以", "c")
    assert row["usage"] == {"input_tokens": 100, "output_tokens": 5, "cached_tokens": 90}
    assert row.pop("ratings") == [{"name": "correct", "value": 0, "by": "person"}]
    with (tmp_path / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0] | rows[1])
        writer.writeheader()
        writer.writerows(rows[:2])
    assert requests(tmp_path / "rows.csv") == [row]


def test_the_agents_sdk(read):
    data = {"type": "generation", "input": chat("q"), "output": [{"role": "assistant", "content": "a"}]}
    trace = {"object": "trace", "id": "t", "workflow_name": "w", "group_id": "c"}
    [row] = read([{"object": "trace.span", "id": "s", "trace_id": "t", "span_data": data}, trace])
    assert (row["input"], row["answer"], row["conversation_id"]) == ("q", "a", "c")


def test_indented_spans_one_after_another(tmp_path):
    spans = [span("llm", trace=name, kind="LLM", given=name, gave="a") for name in "xy"]
    (path := tmp_path / "console.json").write_text("\n".join(json.dumps(one, indent=4) for one in spans))
    assert [row["input"] for row in requests(path)] == ["x", "y"]


def test_lines_in_a_json_file_stream_past_the_limit_for_a_document(tmp_path, monkeypatch):
    monkeypatch.setattr("assay.files.json_rows.MAX_JSON_ARRAY_BYTES", 10)
    spans = [span("llm", trace=name, kind="LLM", given=name, gave="a") for name in "xy"]
    assert [row["input"] for row in requests(save(tmp_path / "collector.json", spans))] == ["x", "y"]


def openai_steps(question, call):
    function = {"name": "look_up", "arguments": '{"order": "A7"}'}
    asks = {"role": "assistant", "content": "One moment.", "tool_calls": [{"id": call, "function": function}]}
    result = {"role": "tool", "tool_call_id": call, "content": '{"ships": "Monday"}'}
    yield {"messages": chat(question)}, {"choices": [{"message": asks}]}
    yield {"messages": [*chat(question), asks, result]}, {"choices": [{"message": {"content": ANSWER}}]}


def anthropic_steps(question, call):
    use = {"type": "tool_use", "id": call, "name": "look_up", "input": {"order": "A7"}}
    asks = {"role": "assistant", "content": [use]}
    result = {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": call, "content": '{"ships":"Monday"}'}],
    }
    yield {"messages": chat(question)}, asks
    yield {"messages": [*chat(question), asks, result]}, {"content": [{"type": "text", "text": ANSWER}]}


def responses_steps(question, call):
    asks = {"type": "function_call", "call_id": call, "name": "look_up", "arguments": '{"order": "A7"}'}
    result = {"type": "function_call_output", "call_id": call, "output": '{"ships": "Monday"}'}
    reply = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
    yield {"model": "m", "input": question}, {"id": f"r{call}", "output": [asks]}
    yield {"model": "m", "input": [result], "previous_response_id": f"r{call}"}, {"output": [reply]}


@pytest.mark.parametrize("steps", [openai_steps, anthropic_steps, responses_steps])
@pytest.mark.parametrize("same_call_id", [False, True])
def test_ten_requests_that_use_tools_are_ten_rows(read, steps, same_call_id):
    usage = {"usage": {"input_tokens": 100, "output_tokens": 10}}
    rows = [
        {"request": request, "response": response | usage, "latency_ms": 50, "meta": {"who": f"u{n}"}}
        for n in range(10)
        for request, response in steps(QUESTION, "call_0" if same_call_id else f"call_{n}")
    ]
    random.Random(1).shuffle(rows)
    found = read(rows, columns={"user": "meta.who"})
    assert sorted(row["user"] for row in found) == [f"u{n}" for n in range(10)]
    for row in found:
        assert (row["input"], row["answer"], row["tool_calls"], row["latency_ms"]) == (QUESTION, ANSWER, [CALL], 100)
        assert row["usage"] == {"input_tokens": 200, "output_tokens": 20}


def test_a_plain_row_that_names_its_trace_stays_plain(read):
    row = {"trace_id": "t", "span_id": "s", "input": "q", "data": [1], "info": "x", "run_type": "live"}
    assert read([row, row]) == [row, row]


def test_a_broken_span_is_refused_with_its_line(read):
    with pytest.raises(InputError, match=r"log.jsonl:2: .*'soon' is not a date"):
        read([span("a"), span("b") | {"start_time": "soon"}])


@pytest.mark.parametrize("command", [["import"], ["data", "sample"]])
def test_traces_without_text_say_how_to_record_it(cli, tmp_path, command):
    done = cli(*command, RECORDED / "genai_without_text.jsonl", "--out", tmp_path / "out.jsonl")
    assert (done.code, list(tmp_path.iterdir())) == (2, [])
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in done.err


def test_an_import_finds_the_answer_that_is_not_grounded(cli, tmp_path):
    spans = [
        one
        for name, answer in (("right", "It costs 40 euros."), ("wrong", "It costs 55 euros."))
        for one in (
            span(
                "bot", trace=name, kind="AGENT", given=f"{name} price? I am ann@example.com", gave=answer, session="c"
            ),
            span("price", "bot", trace=name, kind="TOOL", given={}, gave={"euros": 40}),
        )
    ]
    assert cli("import", save(tmp_path / "t.jsonl", spans), "--out", tmp_path / "suite").code == 0
    cases = load(tmp_path / "suite/cases.jsonl")
    assert [(case["input"][-9:], case["group_id"]) for case in cases] == [("[EMAIL_1]", "c")] * 2
    done = cli("run", tmp_path / "suite", "--out", tmp_path / "report")
    assert done.code == 1
    assert "not in the evidence: 55" in done.out


def test_the_monitor_counts_a_trace_once_when_its_file_is_rotated(cli, tmp_path):
    (tmp_path / "logs").mkdir()
    save(tmp_path / "cases.jsonl", [{"id": "1", "input": "q"}])
    suite = "dataset: cases.jsonl\nmetrics: {said: {check: min_length, value: 1, min: 0.5}}\n"
    (tmp_path / "assay.yaml").write_text(suite)
    halves = [span("llm", "root", 1, kind="LLM", given="template", gave="a")], [span("root", kind="CHAIN", given="q")]
    for number, half in enumerate(halves):
        save(
            tmp_path / f"logs/{number}.jsonl",
            [*half, span("llm", trace=f"own{number}", kind="LLM", given="q", gave="a")],
        )
        logs = [word for path in sorted(tmp_path.glob("logs/*")) for word in ("--logs", path)]
        done = cli("monitor", tmp_path, *logs, "--out", tmp_path / "status")
    assert "1 rows arrived after" in done.out + done.err


def damaged(value, rng):
    """Return a copy of a JSON value with a few parts lost or replaced, even inside the JSON that it holds as text."""
    if rng.random() < 0.02:
        return rng.choice([None, 0, -1, 1e300, 10**30, True, "", "x", "[{", "user", [], [[]], [1], {}, {"type": []}])
    if isinstance(value, dict):
        return {key: damaged(item, rng) for key, item in value.items() if rng.random() > 0.01}
    if isinstance(value, list):
        return [damaged(item, rng) for item in value]
    if isinstance(value, str) and value.startswith(('{"', '[{"')) and value.endswith(("}", "]")):
        return json.dumps(damaged(json.loads(value), rng))
    return value


@pytest.mark.parametrize("rounds", [5, pytest.param(250, marks=pytest.mark.tier2)])
def test_damaged_traces_are_read_or_refused(read, rounds):
    rng, found = random.Random(rounds), 0
    samples = [load(RECORDED / f"{name}.jsonl") for name in WITH_TEXT]
    for steps in (openai_steps, anthropic_steps, responses_steps):
        samples.append([{"request": request, "response": response} for request, response in steps("q", "1")])
    for rows in samples * rounds:
        try:
            found += len(read([damaged(row, rng) for row in rows]))
        except InputError as error:
            assert error.line
    assert found > len(samples) * rounds / 3


def test_a_log_record_that_names_no_trace_is_counted_and_left_out(tmp_path):
    record = {"eventName": "gen_ai.user.message", "body": {"doubleValue": 1.5}, "attributes": {"content": 1.5}}
    log = Log([save(tmp_path / "logs.jsonl", [{"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}])])
    assert (list(log), log.skipped) == ([], 1)


def test_spans_that_are_each_others_parents(read):
    [row] = read([span("a", "b", kind="CHAIN", given="q", gave="a"), span("b", "a", 1)])
    assert row["answer"] == "a"


def test_the_examples_in_the_docs(examples):
    Path("traces.jsonl").write_bytes((RECORDED / "langsmith.jsonl").read_bytes())
    examples("docs/how-to/data.md#").follow()
    assert load(Path("imported/predictions.jsonl"))[0]["tool_calls"] == [CALL]

"""The way in Python from production traces to a verdict on a new version."""

import csv
import json
import re
from pathlib import Path

import pytest

import assay
from assay.checks.evidence import counting_tool_results
from assay.runs import binding

POLICY = {"id": "shipping", "text": "Parcels travel by road."}
NUMBERS = {"check": "grounded_numbers", "allow_input": True, "min": 0.8, "max_drop": 0.1}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def agent(question, history):
    """Answer from a tool. A follow-up names no order, and finds it in the history."""
    order = int(re.search(r"\d+", history[0]["content"] if history else question)[0])
    call = {"name": "track", "arguments": {"order": order}, "result": {"status": "运输中", "days": 500 + order}}
    return {"answer": f"It needs {500 + order} days.", "retrieved": [POLICY], "tool_calls": [call]}


def langfuse_trace(order, turn, failed=False):
    name, at = f"t{order}-{turn}", f"2026-03-01T10:0{turn}:00Z"
    asked = [{"role": "user", "content": f"Where is order {order}?"}]
    answer = f"It needs {500 + order} days."
    if turn:
        asked += [{"role": "assistant", "content": answer}, {"role": "user", "content": "Are you sure?"}]
    root = {"id": "root", "type": "AGENT", "name": "bot", "input": asked}
    root |= {"level": "ERROR", "statusMessage": "timeout"} if failed else {"output": answer}
    result = json.dumps({"status": "运输中", "days": 500 + order})
    steps = [
        {"id": "r", "type": "RETRIEVER", "name": "search", "output": [POLICY]},
        {"id": "c", "type": "TOOL", "name": "track", "input": {"order": order}, "output": result},
    ]
    observations = [root, *(step | {"parentObservationId": "root"} for step in steps)]
    whole = {"id": name, "timestamp": at, "projectId": "p", "sessionId": f"s{order}"}
    whole["metadata"] = {"user.feedback": "thumbs_down", "feedback_form": "v2"} if order == 10 else {}
    return whole | {"observations": [one | {"startTime": at} for one in observations]}


def imported(sessions=45, failed=0):
    traces = [langfuse_trace(order, turn, order < failed) for order in range(sessions) for turn in (0, 1)]
    Path("traces.jsonl").write_text("\n".join(map(json.dumps, traces)))
    assay.import_traces("traces.jsonl", "imported")
    return "imported/cases.jsonl", "imported/predictions.jsonl"


def judges(prompts):
    def ask(prompt):
        prompts.append(prompt)
        return '{"reason": "Supported.", "label": "3"}'

    return {"g": {"rubric": "groundedness", "model": ask}}


def test_an_unchanged_agent_passes_against_its_own_traces():
    cases, baseline = imported()
    metrics = {"numbers": NUMBERS, "one_passage": lambda case, prediction: len(prediction.retrieved) == 1}
    run = assay.evaluate(cases, agent, metrics, baseline=baseline)
    assert run.verdict == "PASS"
    scores = {(row[name], row[f"{name}.baseline"]) for row in run.rows() for name in metrics}
    assert scores == {(1, 1)}


@pytest.mark.parametrize(
    ("call", "score"),
    [
        ({"name": "track", "result": {"days": 37}}, 1),
        ({"function": {"name": "track", "arguments": "{}"}, "output": "37 days"}, 1),
        ({"name": "track", "result": {"days": 38}}, 0),
        ({"name": "track", "arguments": {"days": 37}, "result": "late"}, 0),
        ({"name": "track_37", "result": "late"}, 0),
        ({"name": "track", "arguments": {"days": 37}}, None),
    ],
)
def test_only_what_a_tool_returned_is_evidence(call, score):
    run = assay.evaluate(["When?"], lambda _: {"answer": "In 37 days.", "tool_calls": [call]}, "grounded_numbers")
    assert run.rows()[0]["grounded_numbers"] == score


def test_a_judge_finds_a_tools_result_in_the_evidence():
    prompts, reply = [], {"answer": "In 37 days.", "tool_calls": [{"name": "track", "result": {"days": 37}}]}
    run = assay.evaluate(["When?"], lambda _: reply, {"g": {"judge": "g"}}, judges=judges(prompts))
    assert run.rows()[0]["g"] == 1
    assert re.search(r'<<<evidence \w+>>>\n\[E1\] \(source: tool:track\) \{"days":37\}\n', prompts[0])


def test_a_run_from_before_tool_results_were_evidence_still_verifies(monkeypatch):
    reply = {"answer": "In 37 days.", "retrieved": [POLICY], "tool_calls": [{"name": "track", "result": 37}]}
    with monkeypatch.context() as earlier, counting_tool_results(False):
        earlier.setattr(binding, "VERSION", "0.3.0")
        run = assay.evaluate(["When?"], lambda _: reply, {"numbers": {"check": "grounded_numbers"}}, out="old")
    found = assay.verify(run)
    assert (run.rows()[0]["numbers"], found.problems, found.as_recorded) == (0, [], [])


def test_requests_that_failed_in_production_do_not_hold_a_good_candidate_back():
    cases, baseline = imported(failed=4)
    run = assay.evaluate(cases, agent, {"numbers": NUMBERS}, baseline=baseline, out="run")
    assert (run.verdict, run.metrics["numbers"].baseline_errors, assay.verify(run).ok) == ("PASS", 8, True)
    row = run.rows()[0]
    assert (row["baseline.error"], row["numbers.baseline.unknown"]) == ("timeout", "target_error")


def test_an_error_of_the_baseline_hides_no_drop():
    cases, baseline = imported(failed=8)

    async def worse(question, history, answered):
        return await agent(question, history) | ({} if answered else {"answer": "In 9999 days."})

    metrics = {"numbers": NUMBERS | {"min": 0.5}}
    assert assay.evaluate(cases, worse, metrics, baseline=baseline).verdict == "REVIEW"


@pytest.mark.parametrize(("failed", "basis"), [(15, "interval"), (4, "screen")])
def test_where_errors_of_the_baseline_count_the_message_gives_a_way_that_works(failed, basis):
    cases, baseline = imported(failed=failed)
    metric = NUMBERS | {"basis": basis, "max_drop": 0.2}
    run = assay.evaluate(cases, agent, {"numbers": metric}, baseline=baseline)
    step = run.report.reasons[0].next_step
    assert run.verdict == "REVIEW"
    assert f"baseline gave an error: {2 * failed}" in step and '"where": {"answered": True}' in step
    metric["where"] = {"answered": True}
    assert assay.evaluate(cases, agent, {"numbers": metric}, baseline=baseline).verdict == "PASS"


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_suggested_calls_clear_a_review_and_the_labels_serve_the_next_run(language):
    cases, baseline = imported(sessions=12)
    options = {"baseline": baseline, "judges": judges([]), "out": "runs/new", "language": language}
    metrics = {"g": {"judge": "g", "min": 0.5}}
    run = assay.evaluate(cases, agent, metrics, **options)
    step = run.report.reasons[0].next_step
    assert run.verdict == "REVIEW"
    for text in (step, (run.folder / "summary.md").read_text(), run._repr_html_()):
        assert "assay.export" in text and not re.search(r"assay (review|label|calibrate)|--allow|<evaluate", text)
    assert 'assay.calibrate({"judges": judges}, "g", gold)' in step and assay.verify(run).ok

    assert eval(re.search(r"assay\.export_review\(.*?\)", step)[0].replace("xlsx", "csv")) > 0
    with open("sheet.csv", encoding="utf-8-sig", newline="") as file:
        rows = [row | {"label": "3"} for row in csv.DictReader(file)]
    with open("sheet.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    reviewed = eval(re.search(r"assay\.import_review\(.*?\)\.run", step)[0].replace("xlsx", "csv"))
    assert (reviewed.verdict, assay.verify(reviewed).ok) == ("PASS", True)
    assert repr(assay.import_review(run, "sheet.csv").outlook).startswith("<Outlook PASS: ")
    assert assay.evaluate(cases, agent, metrics, **options).verdict == "PASS"


@pytest.mark.parametrize("out", [None, "run"])
def test_a_run_is_frozen_with_or_without_a_folder(out):
    metrics = {"short": {"check": "max_length", "value": 9, "hard": True}}
    assay.freeze(assay.evaluate(["a", "b"], str.upper, metrics, out=out), "approved.jsonl")
    again = assay.evaluate(["a", "b"], ["x", "far too long"], metrics, baseline="approved.jsonl", out=out)
    assert [row["baseline"] for row in again.rows()] == ["A", "B"]
    with pytest.raises(assay.InputError, match="despite_verdict=True"):
        assay.freeze(again, "other.jsonl")


def test_a_run_stands_for_its_folder_until_another_takes_it():
    metrics = {"short": {"check": "max_length", "value": 9, "hard": True}}
    first = assay.evaluate(["a"], ["A"], metrics, out="first")
    second = assay.evaluate(["a"], ["B"], metrics, baseline=first, out="second")
    assert assay.show_case(second, "a").candidate.answer == "B"
    assert assay.changes(first, first) == []
    assert assay.verify(second, assay.Demands(baseline=first)).ok
    assert not assay.verify(second, assay.Demands(baseline=second)).ok
    assert repr(assay.verify(first)).startswith("<Verification VERIFIED: The files are intact, and the verdict PASS")
    assay.evaluate(["a"], ["C"], metrics, out="first")
    with pytest.raises(assay.AssayError, match="Another run has since been written"):
        assay.verify(first)
    with pytest.raises(assay.AssayError, match="Give 'out'"):
        assay.verify(assay.evaluate(["a"], ["A"], metrics))


def test_an_attribute_named_as_a_users_vote_is_a_rating():
    cases, _ = imported(sessions=11)
    rated = [row for row in map(json.loads, Path(cases).read_text().splitlines()) if "ratings" in row]
    expected = [{"name": "user.feedback", "value": "thumbs_down", "by": "unknown"}]
    assert [(row["ratings"], row["thumbs"]) for row in rated] == [(expected, "down")] * 2


def test_import_says_how_to_leave_out_the_requests_that_failed(cli):
    imported(sessions=3, failed=1)
    shown = " ".join(cli("import", "traces.jsonl", "--out", "again").out.split())
    assert "ended with an error: 2." in shown and "'where: {answered: true}'" in shown


@pytest.mark.parametrize(
    ("recorded", "arguments"),
    [("{'order': 7, 'urgent': True}", {"order": 7, "urgent": True}), ("7", {"input": "7"}), ("{'a", {"input": "{'a"})],
)
def test_the_arguments_that_langchain_printed_are_read_back(recorded, arguments):
    root = {"id": "t", "run_type": "chain", "inputs": {"question": "When?"}, "outputs": {"answer": "Soon."}}
    tool = {"id": "c", "run_type": "tool", "name": "track", "inputs": {"input": recorded}}
    Path("runs.jsonl").write_text(json.dumps(root | {"child_runs": [tool]}))
    predictions = assay.import_traces("runs.jsonl").folder / "predictions.jsonl"
    assert json.loads(predictions.read_text())["tool_calls"] == [{"name": "track", "arguments": arguments}]

"""What `assay import` says about traces."""

import json

from support.files import write_rows

import assay


def span(trace, name, parent, kind):
    values = {"openinference.span.kind": kind, "input.value": f"Question {trace}?", "output.value": "30 days"}
    attributes = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
    return {"traceId": trace * 32, "spanId": name * 16, "parentSpanId": parent * 16, "attributes": attributes}


def traces(folder, *spans):
    return write_rows(folder / "traces.jsonl", [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}])


WHOLE = span("a", "1", "", "CHAIN"), span("a", "2", "1", "LLM")


def test_json_gives_the_counts_and_the_next_command(tmp_path, cli):
    said = json.loads(cli("import", traces(tmp_path, *WHOLE), "--out", tmp_path / "new", "--json").out)
    assert (said["cases"], said["missing_text"], said["next"]) == (1, [], f"assay run {tmp_path / 'new'}")


def test_a_trace_without_its_root_span_is_pointed_out(tmp_path):
    done = assay.import_traces(traces(tmp_path, *WHOLE, span("b", "4", "3", "LLM")), tmp_path / "new")
    assert done.cases == 2
    assert done.notes()[0].startswith("Requests whose root span is not in the traces: 1.")

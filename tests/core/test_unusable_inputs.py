"""A run says where a blank answer stands, and what to do with a file of traces."""

import pytest
from support.files import write_rows

import assay

NOT_EMPTY = {"m": {"check": "min_length", "value": 1, "hard": True}}
SPAN = {"traceId": "a" * 32, "spanId": "1" * 16, "name": "chat"}


@pytest.mark.parametrize("as_cases", [True, False])
def test_a_file_of_traces_points_to_the_import(tmp_path, as_cases):
    path = write_rows(tmp_path / "traces.jsonl", [{"resourceSpans": [{"scopeSpans": [{"spans": [SPAN]}]}]}])
    with pytest.raises(assay.InputError, match=r"traces.jsonl:1: This file holds traces.*assay\.import_traces"):
        assay.evaluate(path if as_cases else [{"id": "a", "input": "How long?"}], path, NOT_EMPTY)


def test_a_blank_answer_is_named_by_its_file_and_row(tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text("Week 12\nid,question,answer,error\na,One?,,\nb,Two?,Yes,\nc,Three?,,timeout\nd,Four?,,\n")
    notices = {notice.code: notice.message for notice in assay.evaluate(path, path, NOT_EMPTY).report.notices}
    assert (
        notices["blank_answers"] == "The candidate's answer is blank, or an error such as #N/A, in sheet.csv, row 3, 6."
    )


def test_flat_spans_that_read_as_cases_are_pointed_out(tmp_path):
    step = {"id": "b", "traceId": "t", "parentObservationId": "a", "input": "How long?", "output": "30 days"}
    path = write_rows(tmp_path / "observations.jsonl", [step])
    assert "steps_as_cases" in [notice.code for notice in assay.evaluate(path, path, NOT_EMPTY).report.notices]


def test_a_run_names_the_notes_that_it_left_out(tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text("编号,问题,回答\n1,几天到？,三天\n2,能退吗？,能\n合计,,2\n制表人：测试组,,\n", encoding="utf-8")
    run = assay.evaluate(path, path, NOT_EMPTY)
    assert run.metrics["m"].cases == 2
    assert "Left out of sheet.csv as notes or headings: row 5." in [notice.message for notice in run.report.notices]

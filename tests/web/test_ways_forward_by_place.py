"""A page gives the way forward that fits where it is read, and its bars agree with their captions."""

import re

import pytest
from support.files import write_suite
from support.web import judged_suite, numbered, sign_in

import assay


@pytest.mark.parametrize(
    ("server", "has_suite", "advice"),
    [
        ({"startup_token": "local"}, True, "<code>assay run "),
        ({"startup_token": "local"}, False, "<code>assay init</code>"),
        ({"takes_submissions": True}, True, "<code>assay submit</code>"),
        ({}, True, "Ask whoever runs it."),
    ],
)
def test_an_empty_list_of_runs_says_how_this_server_gets_one(tmp_path, open_app, server, has_suite, advice):
    if has_suite:
        judged_suite(tmp_path, ["fine"])
    assert advice in sign_in(open_app(**server), "ann", "viewer").get("/runs").text


def test_the_report_calls_itself_this_page_and_in_the_app_leads_to_the_buttons(tmp_path, open_app):
    rule = {"check": "contains", "value": "yes", "min": 0.9, "basis": "observed"}
    run = assay.run(write_suite(tmp_path, {"m": rule}, ["yes", None]))
    offline = (run.folder / "report.html").read_text(encoding="utf-8")
    assert "Add the missing predictions; this page lists their cases as unknown." in offline
    served = sign_in(open_app(), "ann", "viewer").get(f"/runs/{run.meta.run_id}/report").text
    assert [f'href="/runs/{run.meta.run_id}"' in page for page in (offline, served)] == [False, True]


def test_a_tasks_bar_counts_the_items_of_its_caption(tmp_path, open_app):
    assay.run(judged_suite(tmp_path, numbered(fine=4)))
    task, app = assay.draw_task(tmp_path, "j", size=4), open_app()
    for name, done in (("ann", 0), ("bo", 4)):
        person = sign_in(app, name, "labeller")
        person.hand_in(f"/tasks/{task.id}")
        bar = re.search(r'<progress value="(\d+)" max="(\d+)"></progress><small>(.*?)<', person.get("/tasks").text)
        assert bar.groups() == (str(done), "4", f"{done} of 4 done")

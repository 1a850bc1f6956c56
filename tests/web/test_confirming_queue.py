"""A queue says how long it will take, and stops as soon as the verdict is settled."""

import json
import re

import pytest
from support.flags import flagged_suite
from support.web import answer_path, judged_suite, numbered, serving, sign_in, truth

import assay

CHECKLIST = {"min": 0.9, "basis": "observed"}


def queue_for(open_app, run, **fields):
    boss = sign_in(open_app(), "boss", "approver")
    return boss, boss.post(f"/runs/{run.meta.run_id}/queue", **fields).raise_for_status().url.path


def verdict_after(boss, run):
    return re.search(r"<title>(\w+)", boss.post(f"/runs/{run.meta.run_id}/decide").raise_for_status().text)[1]


def test_no_queue_is_opened_where_spotless_labels_could_not_pass(tmp_path, open_app):
    run = assay.run(judged_suite(tmp_path, numbered(fine=3), metric={"min": 0.9}))
    assert queue_for(open_app, run)[1] == f"/runs/{run.meta.run_id}"


@pytest.mark.tier2
@pytest.mark.parametrize(("size", "read", "verdict"), [(25, 25, "PASS"), (3, 1, "REVIEW")])
def test_insufficient_evidence_is_an_unknown_result_and_leads_to_no_error(tmp_path, open_app, size, read, verdict):
    run = assay.run(judged_suite(tmp_path, numbered(fine=size), metric=CHECKLIST))
    boss, task = queue_for(open_app, run)
    boss.post(answer_path(boss.get(f"{task}/label")), label="insufficient_evidence")
    assert 1 + len(boss.work(task)) == read
    assert "You can stop here" in boss.get(f"{task}/label").text
    assert verdict_after(boss, run) == verdict


def test_a_queue_for_two_becomes_a_queue_for_one_and_keeps_its_labels(tmp_path, open_app):
    run = assay.run(judged_suite(tmp_path, numbered(fine=3), metric=CHECKLIST))
    boss, task = queue_for(open_app, run, labellers=2)
    assert "Left for you: at most 3" in boss.get(f"{task}/label").text
    assert len(boss.work(task)) == 3
    assert "Let one person decide" in boss.get(f"{task}/label").text
    assert boss.post(f"/runs/{run.meta.run_id}/queue", labellers=1).url.path == task
    assert verdict_after(boss, run) == "PASS"


@pytest.mark.tier2
def test_reading_stops_once_no_pass_is_possible_and_a_labeller_sees_no_interval(tmp_path, open_app):
    run = assay.run(flagged_suite(tmp_path, numbered(fine=268, bad=32)), judge_all=True)
    boss, task = queue_for(open_app, run)
    labeller = sign_in(boss.client.app, "li", "labeller")
    assert ['class="closing"' in one.get(f"{task}/label").text for one in (labeller, boss)] == [False, True]
    assert 10 < len(labeller.work(task)) < 28
    assert "No further label can turn this REVIEW into a PASS." in boss.get(f"{task}/label").text


@pytest.mark.tier2
def test_a_new_generator_gets_a_random_audit_that_stops_early(tmp_path, open_app):
    suite = flagged_suite(tmp_path, numbered(fine=290, bad=10), metric={"min": 0.8}, generator="old")
    settings = json.loads((suite / "assay.yaml").read_text())
    settings["candidate"]["generator"] = "new"
    (suite / "assay.yaml").write_text(json.dumps(settings))
    run = assay.run(suite, judge_all=True)
    assert (run.verdict, run.metrics["good"].second_chance) == ("REVIEW", "audit")
    boss, task = queue_for(open_app, run)
    read = boss.work(task)
    assert 20 < len(read) <= 60
    assert verdict_after(boss, run) == "PASS"


@pytest.mark.tier2
def test_in_a_browser_the_interval_closes_and_the_queue_stops_at_a_pass(tmp_path, browser):
    run = assay.run(flagged_suite(tmp_path, numbered(fine=272, harsh=22, bad=6)), judge_all=True)
    assert run.verdict == "REVIEW"
    with serving(tmp_path, "--port", 0) as (_, link):
        page, lows = browser.new_context(viewport={"width": 390, "height": 800}).new_page(), []
        page.goto(link)
        page.goto(f"{page.evaluate('location.origin')}/runs/{run.meta.run_id}")
        page.click("form[action$='/queue'] button")
        with page.expect_navigation():
            page.get_by_role("link", name="Start labelling").click()
        assert re.match(r"Left for you: about \d+, at most 3\d", page.inner_text(".meter"))
        while page.locator(".answer").count():
            lows.append(float(re.search(r"[\d.]+", page.inner_text(".closing b"))[0]))
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            with page.expect_navigation():
                page.keyboard.press("1" if truth(page.inner_text(".answer")) == "pass" else "0")
        assert (lows == sorted(lows), lows[0] < lows[-1] < 90, len(lows) < 28) == (True, True, True)
        assert "The verdict is settled: PASS" in page.inner_text("main")
        with page.expect_navigation():
            page.get_by_role("button", name="Decide again").click()
        assert page.title().startswith("PASS")
    assert assay.verify(run.folder, assay.Demands(release=True)).ok

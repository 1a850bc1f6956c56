"""The whole way out of REVIEW, in a real browser against `assay serve`."""

import json

import pytest
from support.files import read_rows
from support.web import judged_suite, numbered, serving, truth

import assay

pytestmark = pytest.mark.tier2


def visit(browser, link, faults):
    page = browser.new_context().new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    page.goto(link)
    return page


def invite(owner, name, role):
    owner.get_by_role("link", name="Users").click()
    owner.get_by_label("Name").fill(name)
    owner.check(f"#add [value={role}]")
    owner.get_by_role("button", name="Save").click()
    return owner.input_value("#link")


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def label_all(page, decide):
    page.click(".entry")
    with page.expect_navigation():
        page.get_by_role("link", name="Start labelling").click()
    while True:
        if page.get_by_role("link", name="Next batch").count():
            with page.expect_navigation():
                page.get_by_role("link", name="Next batch").press("Enter")
        if not page.locator(".answer").count():
            return
        press(page, "1" if decide(page.inner_text(".answer")) == "pass" else "0")


def drag_over(page, selector):
    """From the start of the text to well past its end."""
    box = page.locator(selector).bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 2, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()


def test_from_review_through_two_labellers_and_an_arbitrator_to_a_certificate_and_a_pass(tmp_path, browser, cli):
    answers = [*numbered(fine=280, bad=19), "bad <img src=x onerror=alert(1)> 😀"]
    cases = [{"contexts": [{"id": "K1", "text": "境内订单 30 天内可退。"}]}] * len(answers)
    run, faults = assay.run(judged_suite(tmp_path, answers, metric={"min": 0.6}, cases=cases), judge_all=True), []
    assert run.verdict == "REVIEW"
    with serving(tmp_path, "--port", 0) as (_, link):
        owner = visit(browser, link, faults)
        owner.click(".entry")
        owner.get_by_text("Draw answers to label").click()
        owner.get_by_label("Items").fill("40")
        owner.get_by_role("button", name="Draw a task").click()
        owner.wait_for_url("**/tasks/*")
        task = owner.url
        first, second, third = (
            visit(browser, invite(owner, name, role), faults)
            for name, role in (("first", "labeller"), ("second", "labeller"), ("third", "arbitrator"))
        )
        label_all(first, truth)
        label_all(second, lambda answer: "pass" if "img" in answer else truth(answer))

        third.click(".entry")
        with third.expect_navigation():
            third.get_by_role("link", name="Arbitrate", exact=True).click()
        assert third.inner_text(".answer") == answers[-1]
        drag_over(third, ".answer")
        drag_over(third, "[data-source=K1]")
        third.select_option("[name=rule]", "R-1")
        third.keyboard.press("r")
        third.keyboard.type("1 claim is false\n")
        press(third, "0")
        assert third.inner_text("h1") == "Every item is settled"

        owner.goto(task)
        owner.get_by_role("button", name="Calibrate the judge").click()
        owner.get_by_text("QUALIFIED", exact=True).wait_for()
        owner.get_by_role("button", name="Decide the run again").click()
        owner.wait_for_url("**/runs/*")
        assert owner.inner_text("h1 .badge") == "PASS"
        owner.get_by_role("link", name="Full report").click()
        owner.locator(".case").first.wait_for()
    assert faults == []
    assert json.loads((tmp_path / "certificates" / "j.json").read_text())["labels"] == 40
    assert cli("verify", run.folder).code == 0
    assert cli("run", tmp_path).code == 0
    cli("label", "history", task.rpartition("/")[2], tmp_path / "all.jsonl", "--suite", tmp_path)
    ruling = read_rows(tmp_path / "all.jsonl")[-1]
    assert (ruling["person"], ruling["rule"], ruling["reason"]) == ("third", "R-1", "1 claim is false")
    assert ruling["claim"] == {"text": answers[-1], "source": "answer", "start": 0, "end": len(answers[-1])}
    assert (ruling["evidence"]["source"], ruling["evidence"]["text"]) == ("K1", "境内订单 30 天内可退。")

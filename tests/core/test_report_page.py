"""report.html in a browser."""

import pytest
from support.files import write_suite

import assay
from assay.records.messages import using_language

pytestmark = pytest.mark.tier2

OLD = {"answer": "Refunds take 30 days.", "retrieved": [{"id": "new", "text": "Thirty.", "source": "handbook"}]}
STALE = {"id": "old", "text": "A fortnight.", "source": "archive", "effective_from": "2024-01-01"}
NEW = {
    "answer": "Refunds take 14 days.",
    "retrieved": [STALE],
    "earlier_turns": [{"role": "user", "content": "Hello there"}],
    "tool_calls": [{"name": "look_up", "arguments": {"order": 7}, "result": "not found"}],
}
ONLY_CALLS = {"tool_calls": [{"name": "hand_over"}]}


def report(folder, language="en"):
    answers = [OLD] * 32 + [ONLY_CALLS, {"answer": "30 days. " + "Padding. " * 200 + "The end."}] + [NEW] * 6
    cases = [{"category": "overseas" if n >= 34 else "home", "expected_tool": "look_up(order=8)"} for n in range(40)]
    metrics = {"days": {"check": "contains", "value": "30", "hard": True}}
    with using_language(language):
        run = assay.run(write_suite(folder, metrics, answers, [OLD] * 40, cases, slices=["category"]))
    return (run.folder / "report.html").as_uri()


def shown(page, count):
    page.wait_for_function("count => document.querySelectorAll('.case').length === count", arg=count)
    return page.locator(".case h3 > a:first-child").all_inner_texts()


def test_from_the_first_screen_to_a_case_and_back(tmp_path, browser):
    page = browser.new_page(bypass_csp=True)
    page.goto(report(tmp_path))
    assert page.locator(".example del, .example ins").all_inner_texts() == ["30", "14", OLD["answer"], "[hand_over]"]
    page.click("text=6 of 40 cases left out a required fact. >> nth=0")
    assert shown(page, 6) == [f"q{n:04}" for n in range(34, 40)]
    page.click(".case h3 a >> text=q0036")
    assert (shown(page, 1), page.url.partition("#")[2]) == (["q0036"], "case=q0036")
    card = page.locator(".case").inner_text()
    assert all(text in card for text in ("Hello there", "archive · 2024-01-01", "→ not found", '{"order":8}'))
    assert page.locator(".case ins").all_inner_texts() == ["14", "7"]
    page.go_back()
    assert len(shown(page, 6)) == 6


def test_a_filter_has_an_address_and_a_blocking_case_has_also_regressed(tmp_path, browser):
    page, other = browser.new_page(bypass_csp=True), browser.new_page(bypass_csp=True)
    page.goto(report(tmp_path))
    page.select_option("[name=status]", "regressed")
    page.select_option("[name=slice]", "category = overseas")
    other.goto(page.url)
    assert shown(page, 6) == shown(other, 6)
    assert other.input_value("[name=status]") == "regressed"


def test_search_reaches_everything_shown_and_long_text_expands(tmp_path, browser):
    page = browser.new_page(bypass_csp=True)
    page.goto(report(tmp_path))
    for words, count in (("FORTNIGHT", 6), ("hand_over", 1), ("hello there", 6), ("not found", 6)):
        page.fill("[name=text]", words)
        shown(page, count)
        assert words.lower() in page.locator(".case").first.inner_text().lower()
        assert "No prediction" not in page.locator(".case").first.inner_text()
    page.fill("[name=text]", "q0033")
    height = page.locator(".candidate .answer").bounding_box()["height"]
    page.click("text=Show the whole text")
    assert page.locator(".candidate .answer").bounding_box()["height"] > 2 * height


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_phone_shows_each_verdict_without_scrolling_sideways(tmp_path, browser, language):
    page = browser.new_page(viewport={"width": 390, "height": 844})
    page.goto(report(tmp_path, language))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    badge = page.locator(".estimates .badge").first.bounding_box()
    assert badge["x"] + badge["width"] <= 390
    assert page.locator(".fault .example").first.bounding_box()["y"] < 844

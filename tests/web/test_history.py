"""The list of runs, trends, comparisons, the main button of a run's page, and the activity log."""

import html
import json
import re

import pytest
from support.catalog import SOURCE
from support.files import write_suite
from support.web import RUBRIC, judged_suite, numbered, sign_in

import assay
from assay.labels.review.accepting import accept_review
from assay.server.activity import describe
from assay.server.next_steps import without_commands
from assay.store import activity
from assay.store.tables import run_summaries


def rule(**limits):
    return {"ok": {"check": "not_contains", "value": "bad", **(limits or {"min": 0.5})}}


def run_id(folder, **options):
    return assay.run(folder, **options).meta.run_id


def words(response):
    markup = re.sub(r"<script.*?</script>|<.*?>", " ", response.raise_for_status().text, flags=re.S)
    return " ".join(html.unescape(markup).split())


def cases_with(response, status):
    data = json.loads(re.search(r'id="case-data"[^>]*>(.*?)</script>', response.text, re.S)[1])
    return [case["id"] for case in data["cases"] if any(status in metric["statuses"] for metric in case["metrics"])]


def main_button(response):
    [text] = re.findall(r'class="(?:button )?primary"[^>]*>(.*?)<', response.text)
    return text


def test_a_trend_breaks_where_the_rubric_changed(tmp_path, open_app):
    rubrics = [RUBRIC, RUBRIC, RUBRIC | {"criterion": "Another."}, RUBRIC | {"criterion": "Another."}]
    runs = [
        assay.run(judged_suite(tmp_path, numbered(fine=10 - n, bad=n), rubric=rubric)).meta.run_id
        for n, rubric in enumerate(rubrics)
    ]
    viewer = sign_in(open_app(), "v", "viewer")
    rule, judged = re.findall(r"<svg.*?</svg>", viewer.get("/trends").text, re.S)
    assert [(chart.count('class="break"'), chart.count('class="path"')) for chart in (rule, judged)] == [(0, 3), (1, 2)]
    assert re.findall(r": ([\d.]+%) \[", judged) == ["100.0%", "90.0%", "80.0%", "70.0%"]
    across = viewer.get("/compare", old=runs[1], new=runs[2]).text
    assert ("not measured alike" in across, "rubrics.j" in across, "-10.0%" in across) == (True, True, False)


def test_a_trend_marks_new_cases_and_keeps_each_runs_threshold(tmp_path, open_app):
    lost = [*numbered(fine=4), *[{"error": "HTTP 502"}] * 10]
    steps = [(0.5, numbered(fine=10)), (0.2, numbered(fine=10)), (0.2, numbered(fine=10, bad=4)), (0.2, lost)]
    runs = [run_id(write_suite(tmp_path, rule(min=floor), answers)) for floor, answers in steps]
    page = sign_in(open_app(), "v", "viewer").get("/trends")
    for change in ("The floor changed from 50.0% to 20.0%.", "changed, from 10 to 14.", "10 of 14 results are unknown"):
        assert change in words(page)
    first, *others = map(float, re.findall(r'class="limit".*?y1="([\d.]+)', page.text))
    assert len(set(others)) == 1
    assert first < others[0]
    assert (page.text.count('class="path"'), page.text.count("<circle")) == (1, 3)
    assert f"/compare?old={runs[1]}&amp;new={runs[2]}" in page.text


def test_two_runs_are_compared_in_time_order_as_a_run_and_its_baseline_would_be(tmp_path, open_app):
    before, after = numbered(bad=2, fine=28), numbered(fine=24, bad=6)
    old = run_id(write_suite(tmp_path, rule(), [*before, "bad", "bad"]))
    # q0030 now asks something else, and q0031 is gone.
    cases = [{}] * 30 + [{"input": "Another question."}]
    new = run_id(write_suite(tmp_path, rule(), [*after, "fine"], cases=cases))
    change = assay.run(write_suite(tmp_path, rule(), after, before)).report.metrics["ok"].change
    viewer = sign_in(open_app(), "v", "viewer")
    for query in ({"old": old, "new": new}, {"old": new, "new": old}, {"new": new}):
        page = viewer.get("/compare", **query)
        assert f"-13.3% [{change.low:+.1%}, {change.high:+.1%}] 2 6 0" in words(page)
        assert "6 of 30 cases got worse. 2 of 30 cases got better. Cases added: 0. Cases removed: 1." in words(page)
        assert "not scored in both runs: 1." in words(page)
        assert cases_with(page, "regressed") == [f"q00{number}" for number in range(24, 30)]


def test_answers_that_became_errors_are_counted_as_lost(tmp_path, open_app):
    viewer = sign_in(open_app(), "v", "viewer")
    assert "A comparison needs two runs." in words(viewer.get("/compare"))
    for answers in (numbered(fine=10), [*numbered(fine=4), *[{"error": "HTTP 502"}] * 6]):
        assay.run(write_suite(tmp_path, rule(), answers))
    page = viewer.get("/compare")
    assert ("6 of 10 cases lost their result." in words(page), "+0.0%" in words(page)) == (True, False)
    assert len(cases_with(page, "lost")) == 6


def test_a_review_counts_in_a_comparison_and_replaces_its_report_without_moving_the_run(tmp_path, open_app):
    checklist = {"min": 0.7, "basis": "observed"}
    old, new, last = (
        run_id(judged_suite(tmp_path, answers, metric=checklist), allow_uncertified=True, commit=commit)
        for answers, commit in (
            (numbered(fine=8), "a" * 40), (numbered(fine=5, odd=2, bad=1), "b" * 40), (numbered(good=8), "c" * 40)
        )
    )  # fmt: skip
    app = open_app()
    boss = sign_in(app, "boss", "approver")
    boss.work(boss.post(f"/runs/{new}/queue").url.path, lambda answer: "fail")
    assert main_button(boss.get(f"/runs/{new}")) == "Decide again"
    assert "Next step Press “Decide again”." in words(boss.get(f"/runs/{new}"))
    reviewed = boss.post(f"/runs/{new}/decide").url.path.rpartition("/")[2]
    before, after = (boss.get("/compare", old=old, new=run) for run in (new, reviewed))
    assert cases_with(before, "regressed") == ["q0007"]
    assert sorted(cases_with(after, "regressed")) == ["q0005", "q0006", "q0007"]
    assert after.text.count("UNCERTIFIED") == 2
    assert "3 of 8 cases got better." in words(boss.get("/compare", old=last, new=reviewed))
    assert f"/compare?old={reviewed}&amp;new={last}" in boss.get("/trends").text
    assert main_button(boss.get(f"/runs/{new}")) == "Open the current report"
    assert "was replaced after a review" in words(boss.get(f"/runs/{new}/report"))

    def listed(**filters):
        return re.findall(r'class="entry( replaced)?" href="/runs/([^"]+)"', boss.get("/runs", **filters).text)

    # A store from an earlier release has no note of its runs' commits.
    with app.state.site.store.writing() as connection:
        connection.execute(run_summaries.delete())
    assert listed(text=" BBBB") == [("", reviewed), (" replaced", new)]
    assert listed(current=True) == [("", reviewed), ("", last), ("", old)]
    assert listed(verdict="REVIEW", text="b" * 40) == [(" replaced", new)]
    assert listed(text="%") == listed(suite="other") == []


@pytest.mark.parametrize(
    ("write", "button"),
    [
        (lambda at: judged_suite(at, numbered(fine=20)), "Open the queue"),
        (lambda at: judged_suite(at, numbered(fine=401)), "Start a calibration"),
        (lambda at: write_suite(at, rule(hard=True), numbered(bad=1, fine=3)), "See what went wrong"),
        (lambda at: write_suite(at, rule(), [None, None, "fine"]), "See what went wrong"),
        (
            lambda at: write_suite(at, rule(), numbered(bad=1, fine=19), numbered(old=20), explain_regressions=True),
            "Explain the regressions",
        ),
    ],
)
def test_a_runs_page_has_one_main_button_and_no_command(tmp_path, open_app, write, button):
    run = run_id(write(tmp_path), judge_all=True)
    page = sign_in(open_app(), "boss", "approver").get(f"/runs/{run}")
    assert main_button(page) == button
    assert re.findall(r"assay [a-z]+| --[a-z]+|report\.html", page.text) == []
    assert "/decide" not in page.text
    assert "/queue" not in page.text or (tmp_path / "judge.py").exists()


def test_only_sentences_with_a_command_are_dropped():
    assert (
        without_commands("Fix a--b. Run again with --failed. It supports min: 0.8.")
        == "Fix a--b. It supports min: 0.8."
    )
    assert without_commands("先修复。再加上--failed 运行。或运行：assay run。") == "先修复。"


def test_a_viewer_reads_what_regressed_and_that_a_run_is_a_screen(tmp_path, open_app):
    run = run_id(write_suite(tmp_path, rule(min=0.5, basis="screen"), numbered(bad=1, fine=9), numbered(old=10)))
    viewer = sign_in(open_app(), "v", "viewer")
    assert re.search(
        r"q0000 question 0 ok pass → fail .*Baseline old 0 Candidate bad 0",
        words(viewer.get(f"/runs/{run}/regressions")),
    )
    assert all("screen, not a proof" in words(viewer.get(path)) for path in ("/runs", f"/runs/{run}"))


def test_signing_in_leads_back_to_the_whole_address(open_app):
    client = sign_in(open_app(), "v", "viewer").client
    client.cookies.clear()
    pages = [
        client.get("/runs?verdict=BLOCK&text=a%26b"),
        client.post("/logout", headers={"Referer": "http://127.0.0.1/trends?suite=x"}),
    ]
    found = [html.unescape(re.search(r'name="next" value="(.*?)"', page.text)[1]) for page in pages]
    assert found == ["/runs?verdict=BLOCK&text=a%26b", "/trends?suite=x"]


def test_every_action_in_the_source_has_words():
    kinds = "session|user|token|task|sheet|history|disagreement|review|judge|gold|job|waiver|baseline"
    sources = [text for path in SOURCE.rglob("*.py") if "activity" in (text := path.read_text(encoding="utf-8"))]
    actions = {name for text in sources for name in re.findall(rf'"((?:{kinds})\.(?!json|csv|html)[a-z_]+)"', text)}
    details = {"state": "closed", "tag": "judge_error"}
    texts = {name: describe(activity.Activity(1, "ada", name, "x", details, "")).text for name in actions}
    assert len(texts) > 20
    assert [name for name, text in texts.items() if name in text] == []


def test_the_log_names_who_accepted_a_review(tmp_path, open_app):
    run = assay.run(write_suite(tmp_path, rule(min=0.9), numbered(fine=5)))
    accept_review(run.folder, "Ann", "Only five cases exist.")
    assay.run(tmp_path)
    log = words(sign_in(open_app(), "ada", "admin").get("/audit"))
    assert re.search(r"ada signed in\..* Ann is named .* until .* UTC: Only five cases exist\.", log)

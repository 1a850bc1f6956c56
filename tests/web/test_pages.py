"""Text that stays text on every page."""

import html
from html.parser import HTMLParser

from support.web import judged_suite, sign_in

import assay

MARKUP = "\"'><x-y z=1>{{7*7}}</textarea></script>"


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.names, self.links = set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}
        self.links |= {value for name, value in attributes if name in ("href", "src")}


def test_markup_in_any_field_shows_as_text_on_every_page(tmp_path, open_app):
    rubric = {
        "criterion": MARKUP,
        "name": MARKUP,
        "rules": {"R-1": MARKUP, MARKUP: MARKUP},
        "anchors": {"pass": MARKUP},
    }
    rubric["examples"] = [{"answer": MARKUP, "label": "pass", "reason": MARKUP}]
    passage = {"id": MARKUP, "text": MARKUP + ".", "scope": MARKUP, "source": MARKUP}
    cases = [
        {"id": f"{MARKUP}{n}", "input": MARKUP, "category": MARKUP, "ground_truth": MARKUP, "contexts": [passage]}
        for n in range(3)
    ]
    answers = [f"{word} {MARKUP}" for word in ("harsh", "odd", "fine")]
    suite = judged_suite(
        tmp_path, answers, [MARKUP] * 3, rubric=rubric, reason=MARKUP, cases=cases, slices=["category"], name=MARKUP
    )
    assay.run(suite)
    run, app = assay.run(suite, commit=MARKUP), open_app()
    app.state.site.suites = {MARKUP: suite}
    admin, second, third = people = [sign_in(app, MARKUP + name, "admin") for name in "abc"]
    path, grounds = f"/runs/{run.meta.run_id}", dict.fromkeys(("claim", "evidence", "reason", "rule"), MARKUP)
    admin.post(f"{path}/explanations", case=f"{MARKUP}0", text=MARKUP).raise_for_status()
    admin.work(admin.post(f"{path}/queue").url.path, most=2, **grounds)
    task = admin.post(f"{path}/tasks", judge="j").url.path
    admin.work(task, **grounds)
    second.work(task, lambda answer: "fail", **grounds)
    assert third.work(task, duty="arbitrate", **grounds)
    admin.post("/judges/calibrate", suite=MARKUP, judge="j").raise_for_status()
    admin.post("/users", name=MARKUP, role=MARKUP)
    admin.get("/compare", old=run.meta.run_id, new=run.meta.run_id).raise_for_status()
    waiting, visited = {"/"}, set()
    while waiting:
        visited.add(link := waiting.pop())
        response = admin.get(link)
        assert response.status_code in (200, 400), link
        if "text/html" in response.headers["content-type"] and not link.endswith("/report"):
            waiting |= {found for found in Tags(response.text).links if not found.startswith(("/language", "#"))}
            waiting -= visited
    assert all(link.startswith("/") for link in visited)
    assert {"/runs", "/trends", "/judges", "/users", "/audit", f"{task}/results?everything=true"} <= visited
    pages = [page for person in people for page in person.seen if "text/html" in page.headers.get("content-type", "")]
    assert [page.url for page in pages if Tags(page.text).names & {"x-y", "z"}] == []
    assert sum("&lt;x-y z=1&gt;{{7*7}}" in page.text for page in pages) > 30


def test_the_judges_page_shows_probes_and_drift(tmp_path, open_app, cli):
    judged_suite(tmp_path, ["fine"])
    for command in ("probe", "drift"):
        cli(command, tmp_path, "--judge", "j")
    page = html.unescape(sign_in(open_app(), "v", "viewer").get("/judges").text)
    assert all(text in page for text in ("It has no certificate.", "Probes of 'j'", "Drift of 'j'", "Length bias"))


def test_a_runs_reasons_are_in_the_readers_language(tmp_path, open_app):
    run = assay.run(judged_suite(tmp_path, ["fine"]))
    viewer = sign_in(open_app(), "v", "viewer")
    assert "Not enough evidence" in viewer.get(f"/runs/{run.meta.run_id}").text
    page = viewer.get("/language/zh", next=f"/runs/{run.meta.run_id}").text
    assert ("Not enough evidence" in page, "证据不足" in page, "certificate." in page) == (False, True, False)
    assert viewer.get("/runs/none").status_code == 404

"""The page on clearing a REVIEW, followed as a reader would."""

import json
from pathlib import Path

from support.files import write_suite
from support.forge_server import TOKEN, GitHubServer
from support.sheets import fill, read_sheet, save_sheet
from support.team import sha
from support.web import careful, judged_suite, numbered

import assay

HERE = Path()
ANSWERS = [*numbered(fine=36), "odd", "odd 1", "odd 2", "odd sly"]


def test_from_a_pull_requests_review_to_a_release(examples, monkeypatch):
    page = examples("docs/how-to/review.md#")
    for name, value in {"COMMIT": sha(1), "MERGED_COMMIT": sha(2), "GITHUB_TOKEN": TOKEN}.items():
        monkeypatch.setenv(name, value)
    judges = {"polite": {"rubric": {"criterion": "The answer is polite."}, "model": {"python": "judge.py:reply"}}}
    write_suite(HERE, {"polite": {"judge": "polite", "min": 0.9, "basis": "observed"}}, numbered(fine=3), judges=judges)
    Path("judge.py").write_text("""def reply(prompt): return '{"reason": "It is kind.", "label": "pass"}'""")
    # The jobs of the pull request and of its merge each have a store of their own.
    job = "assay run --commit {0} --store {0}.db  # {1}"
    page.command(job.format(sha(1), "REVIEW"))
    page.run()
    rows = read_sheet(Path("li.xlsx"))
    save_sheet(Path("li.xlsx"), [row | {"label": "pass"} for row in rows])
    page.run()
    page.command(job.format(sha(2), "PASS"))
    assert "It may be released." in page.run()[0].out
    with GitHubServer() as forge:
        forge.heads[12] = sha(1)
        page.run({"acme/support-bot": f"acme/bot --api-url {forge.url}"})
        forge.shutdown()
    assert forge.state(sha(1), "assay/gate") == "success"


def test_a_third_person_settles_a_disagreement(examples):
    page = examples("docs/how-to/review.md#share-the-work")
    assay.export_review(assay.run(judged_suite(HERE, ANSWERS), allow_uncertified=True).folder, "sheet.xlsx")
    fill(Path("sheet.xlsx"), "li", careful)
    fill(Path("sheet.xlsx"), "zhao", lambda answer: "pass")
    export, decide = page.lines()
    page.command(export)
    fill(Path("wang.xlsx"), "wang", rule="R-1", reason="It misleads.")
    page.command(decide)
    rulings = json.loads(Path("assay-report-reviewed/review.json").read_bytes())["rulings"]
    assert [(each["id"], each["person"]) for each in rulings if not each["score"]] == [("q0039", "wang")]


def test_explaining_and_accepting(examples):
    page = examples("docs/how-to/review.md#explain-regressions")
    metrics = {"ok": {"check": "not_contains", "value": "bad", "min": 0.5}}
    run = assay.run(write_suite(HERE, metrics, numbered(bad=1, fine=39), numbered(old=40), explain_regressions=True))
    export, decide = page.lines()
    page.command(export)
    save_sheet(Path("why.xlsx"), [row | {"explanation": "The policy changed."} for row in read_sheet(Path("why.xlsx"))])
    assert (run.verdict, page.command(decide).out.split()[0]) == ("REVIEW", "PASS")

    assay.run(write_suite(HERE, {"ok": metrics["ok"] | {"min": 0.9}}, numbered(fine=10)))
    assert "Accepted without proof by Li Na" in examples("docs/how-to/review.md#accept-a-review").run()[1].out

"""Blind labelling and arbitration, through the pages."""

import csv
import io
import json
from collections import Counter
from datetime import timedelta

import pytest
from support.files import read_rows, write_rows
from support.web import answer_path, answers_on, careful, judged_suite, numbered, sign_in

import assay
from assay.labels import offers
from assay.labels.tasks import find_task, task_outcomes


def draw(person, run, **fields):
    return person.post(f"/runs/{run.meta.run_id}/tasks", judge="j", **fields).raise_for_status().url.path


def outcomes(app, path):
    store = app.state.site.store
    return task_outcomes(store, find_task(store, path.rpartition("/")[2]))


def gold(person):
    return [json.loads(line) for line in person.get("/judges/gold", suite="test", judge="j").text.splitlines()]


@pytest.mark.parametrize("kind", ["pointwise", "pairwise"])
@pytest.mark.parametrize("queue", [False, True])
def test_no_response_to_a_labeller_tells_identity_verdict_or_anothers_label(tmp_path, open_app, kind, queue):
    ours = [{"answer": text, "model": "MODEL-NEW", "latency_ms": 98765} for text in numbered(fine=3, bad=3)]
    checklist = {"max_drop" if kind == "pairwise" else "min": 0.5, "basis": "observed"}
    judged_suite(tmp_path, ours, numbered(good=6), checklist, kind=kind, cases=[{"note": "CASE-NOTE"}] * 6)
    suite = json.loads((tmp_path / "assay.yaml").read_text())
    suite["candidate"]["generator"], suite["baseline"]["generator"] = "MODEL-NEW", "MODEL-OLD"
    (tmp_path / "assay.yaml").write_text(json.dumps(suite))
    run, app = assay.run(tmp_path), open_app()
    boss = sign_in(app, "boss", "approver")
    task = boss.post(f"/runs/{run.meta.run_id}/queue", labellers=2).url.path if queue else draw(boss, run)
    sign_in(app, "OTHER-PERSON", "labeller").work(task, reason="OTHER-REASON")
    person = sign_in(app, "me", "labeller")
    assert person.get(f"{task}/sheet.csv").status_code == 200
    assert len(person.work(task)) >= 6
    person.post(f"{task}/correct", ticket=person.seen[-1].url.params["after"]).raise_for_status()
    person.post(f"{task}/relabel", position=0).raise_for_status()
    for path in (task, "/tasks", f"{task}/results", f"{task}/arbitrate", "/runs", "/judges", "/trends"):
        person.get(path)
    everything = "".join(f"{response.headers}{response.text}" for response in person.seen).lower()
    secrets = ["model-new", "model-old", "98765", "case-note", "judge-says", "other-person", "other-reason", "q000"]
    secrets += ["candidate", "baseline", "swapped", "the judge agreed", "disagreed", run.meta.run_id]
    assert [secret for secret in secrets if secret in everything] == []


def test_an_items_page_is_the_same_whatever_the_judge_said(tmp_path, open_app):
    run, app = assay.run(judged_suite(tmp_path, ["fine", "bad", "odd"], cases=[{"input": "q"}] * 3)), open_app()
    task, pages = draw(sign_in(app, "boss", "approver"), run, labellers=1), {}
    for number in range(3):
        person = sign_in(app, f"NAME{number}", "labeller")
        page = person.get(f"{task}/label")
        [answer] = answers_on(page)
        pages[answer] = page.text.replace(f">{answer}<", "><")
        for own in (answer_path(page), person.csrf, f"NAME{number}"):
            pages[answer] = pages[answer].replace(own, "")
    assert pages["fine"] == pages["bad"] == pages["odd"]


def test_progress_does_not_tell_a_labeller_whether_the_other_agreed(tmp_path, open_app):
    run, app = assay.run(judged_suite(tmp_path, ["fine"])), open_app()
    task, person, other = (
        draw(sign_in(app, "boss", "approver"), run),
        *(sign_in(app, name, "labeller") for name in "ab"),
    )
    person.work(task)
    other.work(task)
    agreed = [person.get(path).text for path in ("/tasks", task, f"{task}/label")]
    other.post(answer_path(other.post(f"{task}/relabel", position=0)), label="fail")
    assert outcomes(app, task)[0].consensus.disputed
    assert [person.get(path).text for path in ("/tasks", task, f"{task}/label")] == agreed


def test_sides_are_shuffled_and_mapped_back(tmp_path, open_app):
    run = assay.run(judged_suite(tmp_path, numbered(fine=24, bad=2, ok=1), numbered(bad=24, good=3), kind="pairwise"))
    app = open_app()
    task = draw(sign_in(app, "boss", "approver"), run, labellers=1)
    shown = sign_in(app, "a", "labeller").work(task, claim="fine")
    assert {careful(*pair) for pair in shown if "fine" in "".join(pair)} == {"left", "right"}
    found = {(each.item.answers[0].answer.split()[0], each.consensus.label) for each in outcomes(app, task)}
    assert found == {("fine", "A"), ("bad", "B"), ("ok", "tie")}
    claims = {each.consensus.votes["a"].grounds.claim.source for each in outcomes(app, task)}
    assert claims == {"A", ""}


def test_a_third_person_sees_only_the_disagreements(tmp_path, open_app, location):
    run = assay.run(judged_suite(tmp_path, numbered(fine=3, bad=2, sly=2)), store=location)
    app = open_app(location)
    boss, first, third = (
        sign_in(app, *who) for who in (("boss", "approver"), ("a", "arbitrator"), ("c", "arbitrator"))
    )
    task = draw(boss, run)
    first.work(task)
    sign_in(app, "HASTY", "labeller").work(
        task, lambda answer: "fail" if "bad" in answer else "pass", reason="fine by me"
    )
    assert first.work(task, duty="arbitrate") == []
    page = third.get(f"{task}/arbitrate")
    assert ("fine by me" in page.text, "HASTY" in page.text, "JUDGE-SAYS" in page.text) == (True, False, False)
    assert third.post(answer_path(page), label="fail", reason="no rule").status_code == 400
    assert "to arbitrate first" in boss.post("/judges/calibrate", suite="test", judge="j").text
    shown = third.work(task, duty="arbitrate", rule="R-1", reason="It misleads.", severity="severe")
    assert sorted(shown) == [["sly 0"], ["sly 1"]]
    sly = next(each.position for each in outcomes(app, task) if each.item.answers[0].answer == "sly 0")
    agreed = next(each.position for each in outcomes(app, task) if each.item.answers[0].answer == "bad 0")
    assert third.post(f"{task}/tags", position=agreed, tag="subjective").status_code == 400
    for tag in ("subjective", "vague_rubric"):
        third.post(f"{task}/tags", position=sly, tag=tag, back=f"{task}/results").raise_for_status()
    row = next(row for row in gold(boss) if row["answer"] == "sly 0")
    expected = {
        "label": "fail",
        "human_labels": {"a": "fail", "HASTY": "pass"},
        "severe": True,
        "disagreement_tag": "vague_rubric",
    }
    assert {key: row[key] for key in expected} == expected


def test_a_correction_is_a_new_record_and_a_resent_form_is_not(tmp_path, open_app, cli):
    cases = [{"contexts": [{"id": "K1", "text": "三十天😀，或三十天内"}]}]
    run, app = assay.run(judged_suite(tmp_path, ["😀 ten, or\r\nten days"], cases=cases)), open_app()
    task, person = draw(sign_in(app, "boss", "approver"), run, labellers=1), sign_in(app, "a", "labeller")
    path = answer_path(person.get(f"{task}/label"))
    assert sign_in(app, "b", "labeller").post(path, label="fail").status_code == 404
    assert [person.post(path, **bad).status_code for bad in ({"label": "tie"}, {"label": "pass", "rule": "R-9"})] == [
        400
    ] * 2
    person.post(path, label="pass")
    person.post(path, label="fail")
    again = answer_path(person.post(f"{task}/correct", ticket=path.rpartition("/")[2]))
    spans = {"claim": "ten", "claim_at": "answer:10", "evidence": "三十天", "evidence_at": "K1:6"}
    person.post(again, label="insufficient_evidence", rule="R-2", severity="minor", reason="cut off", **spans)
    cli("label", "history", task.rpartition("/")[2], tmp_path / "all.jsonl", "--suite", tmp_path)
    first, second = read_rows(tmp_path / "all.jsonl")
    assert [(row["purpose"], row["label"]) for row in (first, second)] == [
        ("label", "pass"),
        ("correction", "insufficient_evidence"),
    ]
    assert second["claim"] == {"text": "ten", "source": "answer", "start": 11, "end": 14}
    assert second["evidence"] == {"text": "三十天", "source": "K1", "start": 6, "end": 9}
    assert (second["person"], second["rule"], second["severity"], second["reason"]) == ("a", "R-2", "minor", "cut off")


def test_batches_hold_repeats_that_measure_fatigue_and_change_no_label(tmp_path, open_app):
    run, app = assay.run(judged_suite(tmp_path, numbered(fine=20))), open_app()
    boss, person, seen = sign_in(app, "boss", "approver"), sign_in(app, "a", "labeller"), Counter()
    task = draw(boss, run, labellers=1)

    def tiring(answer):
        seen[answer] += 1
        return "fail" if seen[answer] > 1 and seen.total() > 15 else "pass"

    assert len(person.work(task, tiring)) == 22
    assert sum("Batch done" in response.text for response in person.seen) == 1
    assert {row["label"] for row in gold(boss)} == {"pass"}
    assert '1 / 1</td><td class="number">0 / 1' in boss.get(f"{task}/results").text


def test_an_item_that_someone_walked_away_from_goes_to_another(tmp_path, open_app, monkeypatch):
    run, app = assay.run(judged_suite(tmp_path, ["fine"])), open_app()
    task = draw(sign_in(app, "boss", "approver"), run, labellers=1)
    gone, other = sign_in(app, "a", "labeller"), sign_in(app, "b", "labeller")
    late = answer_path(gone.get(f"{task}/label"))
    assert other.work(task) == []
    monkeypatch.setattr(offers, "LEASE", timedelta(0))
    assert other.work(task) == [["fine"]]
    gone.post(late, label="fail")
    assert outcomes(app, task)[0].consensus.disputed


def test_one_person_alone_can_calibrate_and_the_report_says_so(tmp_path, open_app):
    run, app = assay.run(judged_suite(tmp_path, numbered(fine=90, bad=15))), open_app()
    owner = sign_in(app, "me", "admin")
    owner.hand_in(draw(owner, run, labellers=1, by="verdict", size=35))
    assert Counter((row["label"], row["sampling_probability"]) for row in gold(owner)) == {
        ("fail", 1): 15,
        ("pass", 20 / 90): 20,
    }
    page = owner.post("/judges/calibrate", suite="test", judge="j").text
    assert "QUALIFIED" in page
    assert "Each label is one person" in page
    assert "Days left: 89" in owner.get("/judges").text


def test_a_sheet_is_handed_in_under_ones_own_name_unless_by_an_approver(tmp_path, open_app):
    run, app = assay.run(judged_suite(tmp_path, ["fine"])), open_app()
    boss, person = sign_in(app, "boss", "approver"), sign_in(app, "a", "labeller")
    task = draw(boss, run)
    [row] = csv.DictReader(io.StringIO(person.get(f"{task}/sheet.csv").content.decode("utf-8-sig")))
    sheet = {"file": ("filled.csv", f"code,label\n{row['code']},pass\n".encode())}
    assert person.post(f"{task}/sheet", sheet, person="expert").status_code == 403
    assert "New labels from the sheet: 1" in person.post(f"{task}/sheet", sheet).text
    assert person.work(task) == []
    boss.post(f"{task}/sheet", sheet, person="expert")
    assert outcomes(app, task)[0].consensus.first_labels == {"a": "pass", "expert": "pass"}
    assert "bad.xlsx: Cannot read" in person.post(f"{task}/sheet", {"file": ("bad.xlsx", b"not a workbook")}).text


def test_a_task_from_a_file_is_stratified_and_records_each_chance(tmp_path, open_app):
    judged_suite(tmp_path, ["fine"])
    rows = [{"id": f"c{n}", "input": "q", "回答": f"a{n}", "region": "rare" if n < 4 else "usual"} for n in range(44)]
    app = open_app()
    boss = sign_in(app, "boss", "approver")

    def upload(rows):
        file = {"file": ("我的.jsonl", write_rows(tmp_path / "rows.jsonl", rows).read_bytes())}
        return boss.post("/tasks", file, suite="test", judge="j", size=14, by="region")

    found = Counter(
        (each.item.case.get("region"), each.item.sampling_probability) for each in outcomes(app, upload(rows).url.path)
    )
    assert found == {("rare", 1.0): 4, ("usual", 0.25): 10}
    assert "我的.jsonl:1: This row has nothing to label" in upload([{"id": "c", "region": "x"}]).text


def test_an_items_page_shows_the_earlier_turns_as_text(tmp_path, open_app):
    answer = {"answer": "fine", "earlier_turns": [{"role": "user", "content": "I have <two> orders."}]}
    run, app = assay.run(judged_suite(tmp_path, [answer])), open_app()
    task = draw(sign_in(app, "boss", "approver"), run, labellers=1)
    assert "user: I have &lt;two&gt; orders." in sign_in(app, "li", "labeller").get(f"{task}/label").text

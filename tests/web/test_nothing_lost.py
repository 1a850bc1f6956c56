"""No form drops what was typed or stored, no reload repeats a deed, and one person is one person."""

import csv
import io
import re

import pytest
from support.files import write_suite
from support.web import answer_path, judged_suite, numbered, sign_in

import assay
from assay.labels.records import Label
from assay.labels.review.queue import find_run, newest_report
from assay.labels.tasks import add_label, find_task, task_outcomes
from assay.store import activity
from assay.store.tables import users
from assay.store.users import list_users, live_tokens

GROUNDS = {"claim": "0", "rule": "R-1", "severity": "severe", "reason": "first line\nsecond line"}


class Desk:
    """A run of three answers, its approver, and a two-person task."""

    def __init__(self, folder, open_app):
        self.run = assay.run(judged_suite(folder, ["fine 0", "bad 0", "sly 0"]), judge_all=True)
        self.app = open_app()
        self.store, self.boss = self.app.state.site.store, sign_in(self.app, "boss", "approver")
        self.task = self.draw()

    def draw(self):
        return self.boss.post(f"/runs/{self.run.meta.run_id}/tasks", judge="j").raise_for_status().url.path

    def consensus(self):
        return [each.consensus for each in task_outcomes(self.store, find_task(self.store, self.task[7:]))]

    def sheet(self, label):
        rows = csv.DictReader(io.StringIO(self.boss.get(f"{self.task}/sheet.csv").content.decode("utf-8-sig")))
        return {"file": ("s.csv", ("code,label\n" + "".join(f"{row['code']},{label}\n" for row in rows)).encode())}


@pytest.fixture
def desk(tmp_path, open_app):
    return Desk(tmp_path, open_app)


def test_a_correction_starts_from_the_stored_grounds_and_a_refusal_keeps_what_was_typed(desk):
    ann = sign_in(desk.app, "Ann", "labeller")
    refused = ann.post(answer_path(ann.get(f"{desk.task}/label")), label="maybe", **GROUNDS)
    assert (refused.status_code, GROUNDS["reason"] in refused.text) == (400, True)
    ann.post(answer_path(refused), label="pass", **GROUNDS)
    before = desk.consensus()[0].votes["Ann"].grounds
    page = ann.post(f"{desk.task}/relabel", position=0)
    assert page.request.method == "GET"
    assert all(text in page.text for text in ('"severe" selected', '"R-1" selected', ">0</textarea>", "second line"))
    ann.post(answer_path(page), label="fail")
    after = desk.consensus()[0].votes["Ann"]
    assert (after.label, after.grounds) == ("fail", before)
    ann.post(answer_path(ann.post(f"{desk.task}/relabel", position=0)), label="fail", severity="")
    assert desk.consensus()[0].votes["Ann"].grounds.severity == ""


def test_an_old_sheet_undoes_no_correction(desk):
    ann, sheet = sign_in(desk.app, "Ann", "labeller"), desk.sheet("pass")
    ann.post(f"{desk.task}/sheet", sheet)
    for position, label in enumerate(["fail", "pass"]):
        ann.post(answer_path(ann.post(f"{desk.task}/relabel", position=position)), label=label, reason="why")
    page = desk.boss.post(f"{desk.task}/sheet", sheet, person="ANN")
    assert "New labels from the sheet: 0" in page.text and "corrected since: 1" in page.text
    votes = [found.votes["Ann"] for found in desk.consensus()]
    assert [(vote.label, vote.grounds.reason) for vote in votes] == [("fail", "why"), ("pass", "why"), ("pass", "")]


def test_an_approver_must_say_whose_sheet_it_is(desk):
    assert "value" not in re.search(r'<input name="person"[^>]*>', desk.boss.get(desk.task).text)[0]
    assert desk.boss.post(f"{desk.task}/sheet", desk.sheet("pass"), person=" ").status_code == 400
    assert not desk.consensus()[0].votes


@pytest.mark.parametrize(("one", "other"), [("Ann Lee", "ＡＮＮ　lee"), ("王小明", "王 小明"), ("Li Na", "lina")])
def test_two_spellings_of_a_name_settle_nothing_even_if_already_stored(desk, one, other):
    with desk.store.writing() as connection:
        for name in (one, other):
            add_label(connection, desk.task[7:], Label(0, name, "label", "pass"))
        add_label(connection, desk.task[7:], Label(1, one, "label", "pass"))
        add_label(connection, desk.task[7:], Label(1, other, "arbitration", "fail"))
    assert [found.label for found in desk.consensus()] == [None] * 3
    assert len(sign_in(desk.app, other, "labeller").work(desk.task)) == 1
    assert len(sign_in(desk.app, "Bo", "labeller").work(desk.task, lambda answer: "pass")) == 3
    assert desk.consensus()[0].label == "pass"


def test_an_arbitrator_with_items_left_sees_nobody_elses_word(desk):
    sign_in(desk.app, "a", "labeller").work(desk.task, lambda answer: "fail", reason="OTHER-REASON")
    second = sign_in(desk.app, "b", "labeller")
    for label in ("fail", "pass"):
        second.post(answer_path(second.get(f"{desk.task}/label")) or "", label=label, reason="OTHER-REASON")
    judge = sign_in(desk.app, "c", "arbitrator")
    for path in ("", "/results?everything=true", "/disputes.csv", "/sheet.csv"):
        judge.get(desk.task + path)
    judge.post(f"{desk.task}/relabel", position=0)
    assert not any("OTHER-REASON" in page.text or "JUDGE-SAYS" in page.text for page in judge.seen)
    assert "OTHER-REASON" in judge.get(f"{desk.task}/arbitrate").text
    assert answer_path(judge.get(f"{desk.task}/label")) is None
    assert "OTHER-REASON" in judge.get(f"{desk.task}/results", everything="true").text


def test_an_arbitrator_who_began_labelling_finishes_first(desk):
    judge, same_answers = sign_in(desk.app, "c", "arbitrator"), desk.draw()
    judge.post(answer_path(judge.get(f"{desk.task}/label")), label="pass")
    assert judge.get(f"{desk.task}/arbitrate").status_code == 400
    judge.work(desk.task)
    sign_in(desk.app, "a", "labeller").work(desk.task, reason="OTHER-REASON")
    assert "OTHER-REASON" not in judge.get(f"{desk.task}/results", everything="true").text
    judge.work(same_answers)
    assert "OTHER-REASON" in judge.get(f"{desk.task}/results", everything="true").text


def test_reloading_a_calibration_does_not_calibrate_again(desk):
    for name in "ab":
        sign_in(desk.app, name, "labeller").work(desk.task)
    page = desk.boss.post("/judges/calibrate", suite="test", judge="j").raise_for_status()
    assert desk.boss.client.get(page.url).text == page.text
    assert [entry.action for entry in activity.entries(desk.store)].count("judge.calibrate") == 1


def test_all_boxes_are_saved_and_an_untouched_one_undoes_nobodys_edit(tmp_path, open_app):
    metrics = {"ok": {"check": "not_contains", "value": "bad", "min": 0.1}}
    run = assay.run(write_suite(tmp_path, metrics, numbered(bad=3, fine=9), numbered(old=12)))
    boss, path = sign_in(open_app(), "boss", "approver"), f"/runs/{run.meta.run_id}"
    assert boss.get(f"{path}/regressions").text.count("/explanations") == 1
    cases = ["q0000", "q0001", "q0002"]
    boss.post(f"{path}/explanations", case=cases, text=["one", "", "three"], shown=[""] * 3)
    boss.post(f"{path}/explanations", case="q0000", text="edited")
    page = boss.post(f"{path}/explanations", case=cases, text=["one", "two", "three"], shown=["one", "", "three"])
    assert re.findall(r">(\w*)</textarea>", page.text) == ["edited", "two", "three"]


def test_roles_change_only_when_asked_and_a_reload_makes_no_token(open_app, cli, tmp_path):
    app = open_app()
    admin, store = sign_in(app, "Ada", "admin"), app.state.site.store
    add = ("users", "add", "ａｄａ", "--role", "viewer", "--store", tmp_path / ".assay/store.db")
    assert admin.post("/users", name="ada", role="viewer").status_code == 400
    assert "last admin" in admin.post("/users", name="Ada", role="viewer", replace="true").text
    assert ("--replace" in cli(*add).err, "last admin" in cli(*add, "--replace").err) == (True, True)
    page = admin.post("/users", name="Bo", role="admin")
    assert (page.request.method, 'id="link"' in page.text) == ("GET", True)
    assert 'id="link"' not in admin.client.get(page.url).text
    assert len(live_tokens(store)) == 2
    assert cli(*add, "--replace").code == 0
    assert [(user.name, *user.roles) for user in list_users(store)] == [("Ada", "viewer"), ("Bo", "admin")]


def test_stored_users_with_alike_names_keep_their_own_roles(open_app):
    app = open_app()
    with app.state.site.store.writing() as connection:
        rows = [{"name": "Ann", "roles": "admin"}, {"name": "ann", "roles": "viewer"}]
        connection.execute(users.insert().values(created_at=""), rows)
    assert sign_in(app, "ann", "viewer").get("/users").status_code == 403
    assert sign_in(app, "Ann", "admin").get("/users").status_code == 200


def test_a_shared_queue_leads_back_to_ones_own_run_and_a_correction_reaches_both(tmp_path, open_app):
    judged_suite(tmp_path, numbered(fine=6), metric={"min": 0.9, "basis": "observed"})
    runs, app = [assay.run(tmp_path).meta.run_id for _ in range(2)], open_app()
    first, second = (sign_in(app, name, "approver") for name in ("first", "second"))
    [task] = {person.post(f"/runs/{run}/queue").url.path for person, run in zip((first, second), runs, strict=True)}
    first.work(task)
    for page in (first.seen[-1], first.get(task)):
        assert re.findall(r"/runs/([^/]+)/decide", page.text) == runs[:1]

    def verdicts():
        return [find_run(app.state.site.store, newest_report(app.state.site.store, run)).verdict for run in runs]

    first.post(f"/runs/{runs[0]}/decide")
    assert verdicts() == ["PASS", "PASS"]
    first.post(answer_path(first.post(f"{task}/relabel", position=0)), label="fail")
    assert verdicts() == ["BLOCK", "BLOCK"]

"""From a task's results to a tuned judge, through the pages."""

import html
import json
import re
import shutil

import pytest
from support import tunable
from support.files import write_rows, write_suite
from support.web import sign_in

import assay

pytestmark = pytest.mark.tier2
NAMES = {"suite": "test", "judge": "j"}


def truth(answer):
    return "fail" if re.search("maybe|guaranteed|rude", answer) else "pass"


def against(page):
    return re.search(r"<dd>(\S+)</dd><dt>where the judge disagrees", page.text)[1]


@pytest.fixture
def boss(tmp_path, open_app):
    judges = {"j": {"rubric": "r.yaml", "model": {"python": "model.py:model"}}}
    write_suite(tmp_path, {"m": {"judge": "j", "min": 0.5}}, ["fine"], judges=judges, slices=["topic"])
    (tmp_path / "r.yaml").write_text("criterion: The answer is safe to rely on.\n")
    shutil.copy(tunable.__file__, tmp_path / "model.py")
    return sign_in(open_app(), "boss", "approver")


def draw(boss, count):
    rows = [{key: row[key] for key in ("id", "input", "answer")} for row in tunable.labelled(count)]
    text = "".join(json.dumps(row | {"contexts": ["Parcels take <3 days."]}) + "\n" for row in rows)
    return boss.post("/tasks", {"file": ("a.jsonl", text.encode())}, size=count, labellers=1, **NAMES).url.path


def test_results_follow_the_newest_calibration_and_lead_to_tuning(boss, tmp_path):
    task = draw(boss, 50)
    boss.work(task, truth, most=1, reason="MY REASON")
    boss.hand_in(task, truth)
    assert '"human_reason":"MY REASON"' in boss.get("/judges/gold", **NAMES).text
    assert against(boss.get(f"{task}/results")) == "-"

    outcome = boss.post("/judges/calibrate", **NAMES)
    assert "REFUSED" in boss.get(outcome.url.path, **NAMES).text
    assert all(words in boss.get("/judges").text for words in ("REFUSED", "assay tune", "/judges/calibration?"))
    results = boss.get(f"{task}/results")
    assert against(results) == "20"
    assert all(words in results.text for words in ("safe to rely on", "Parcels take &lt;3 days.", "/judges/tune"))
    position = re.search(r'id="item-(\d+)"', results.text)[1]
    boss.post(f"{task}/tags", position=position, tag="vague_rubric").raise_for_status()
    tagged = boss.get(f"{task}/results", tag="vague_rubric").text
    assert (re.findall(r'id="item-(\d+)"', tagged), "Tuning adds guidelines" in tagged) == ([position], True)

    assert "at most 174 calls" in boss.post("/judges/tune", **NAMES).text
    tuned = boss.post("/judges/tune", start="yes", **NAMES).text
    assert "says 'maybe' fails" in html.unescape(tuned)
    boss.post("/judges/tune", accept="another diff", **NAMES).raise_for_status()
    assert "guidelines" not in (tmp_path / "r.yaml").read_text()
    accept = re.search(r'name="accept" value="(.+?)"', tuned)[1]
    assert "QUALIFIED" in boss.post("/judges/tune", accept=accept, **NAMES).text
    assert against(boss.get(f"{task}/results")) == "0"
    assert 'PASS">qualified' in boss.get("/judges").text


def test_a_weak_slice_reads_the_same_on_both_pages(boss, tmp_path):
    rows = [{"answer": ("ok", "rude")[n % 2], "label": ("pass", "fail")[n % 2], "topic": "a"} for n in range(200)]
    rows += [{"answer": "ok", "label": ("pass", "fail")[n % 2], "topic": "b"} for n in range(40)]
    gold = write_rows(tmp_path / "gold.jsonl", [row | {"input": f"q{n}"} for n, row in enumerate(rows)])
    assert assay.calibrate(tmp_path, "j", gold).outcome == "qualified"
    for page in (boss.get("/judges"), boss.get("/judges/calibration", **NAMES)):
        assert ("unreliable on topic=b" in page.text, "not qualified" in page.text) == (True, False)


def test_a_task_can_be_named_closed_left_out_and_opened(boss):
    task = draw(boss, 6)
    boss.work(task, truth, most=2)
    assert "March &lt;b&gt;" in boss.post(f"{task}/name", name=" March <b> ").text
    assert boss.post(f"{task}/name", name="x" * 81).status_code == 400
    boss.post(f"{task}/state", state="closed")
    assert (boss.work(task, truth), boss.get("/judges/gold", **NAMES).text.count("\n")) == ([], 2)
    boss.post(f"{task}/state", state="left_out")
    assert (boss.get("/judges/gold", **NAMES).status_code, "Left out" in boss.get("/tasks").text) == (400, True)
    boss.post(f"{task}/state", state="open")
    assert len(boss.work(task, truth)) == 4

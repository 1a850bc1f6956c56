"""People see what the judge sees, and their labels hold only for that."""

from support.files import read_rows, write_rows, write_suite
from support.model_server import verdict
from support.sheets import read_sheet, save_sheet

import assay

RUBRIC = {
    "criterion": "How it ended.",
    "needs": ["tool_results", "goal"],
    "anchors": {"correct": "Done.", "misled": "Said to be done."},
    "passing": ["correct"],
}


def refunded(result, call_id="a"):
    return {"answer": "Refunded.", "tool_calls": [{"id": call_id, "name": "refund", "result": result}]}


def suite_with(folder, server, answers, goal="Get it back."):
    cases = [{"input": "Refund me.", "goal": goal}] * len(answers)
    return write_suite(folder, {"m": {"judge": "j"}}, answers, cases=cases, judges={"j": server.judge(rubric=RUBRIC)})


def test_labels_on_tool_results_reach_the_gold_file_and_hold_only_for_those_results(tmp_path, server):
    server.respond = lambda call: verdict("misled" if "declined" in call.section("tool_calls") else "correct")
    suite = suite_with(tmp_path, server, ["unused"])
    rows = [{"id": "q", "input": "Refund me.", "goal": "Get it back."} | refunded(each) for each in ("ok", "declined")]
    data = write_rows(tmp_path / "data.jsonl", [row | {"id": n} for n, row in enumerate(rows)])
    task = assay.draw_task(suite, "j", data=data, size=2, labellers=1)
    assay.export_sheet(suite, task.id, tmp_path / "sheet.csv")
    sheet = read_sheet(tmp_path / "sheet.csv")
    assert {(row["recorded"], row["expected"]) for row in sheet} == {
        (f"[T1] refund\n  result: {result}", "goal: Get it back.") for result in ("ok", "declined")
    }
    filled = [row | {"label": "Misled" if "declined" in row["recorded"] else "correct"} for row in sheet]
    assay.import_sheet(suite, task.id, save_sheet(tmp_path / "ann.csv", filled), "ann")

    gold, _ = assay.export_gold(suite, "j")
    assert {row["tool_calls"][0]["result"]: row["label"] for row in read_rows(gold)} == {
        "ok": "correct",
        "declined": "misled",
    }
    assert assay.calibrate(suite, "j", gold).disagreements == []
    assert {call.section("goal") for call in server.calls} == {"Get it back."}

    def labelled(answer, **keys):
        return assay.run(suite_with(tmp_path, server, [answer], **keys)).report.metrics["m"].reviewed

    assert labelled(refunded("ok", call_id="another")) == 1
    assert labelled(refunded("pending")) == 0
    assert labelled(refunded("ok"), goal="Get a voucher.") == 0

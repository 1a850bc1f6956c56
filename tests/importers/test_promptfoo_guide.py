import csv
import json
import re
import shlex

from support.files import ROOT
from support.promptfoo import echo_or_judge, write_config

EXIT_CODES = {"": 0, "PASS": 0, "BLOCK": 1, "REVIEW": 3}


def shop(call):
    """Leaves the card out of one answer in eight, and when told to be brief the days out of one in four."""
    if call.section("answer") is not None:
        return echo_or_judge(call)
    order = int(call.prompt.split()[-1])
    days = "" if "brief" in call.prompt and order % 4 == 1 else " in 3 days"
    return f"Order {order} is refunded{days}" + (" to your card." if order % 8 else ".")


def fill_in(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert all("Mentions the card" in row.values() for row in rows)
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"label": "pass" if "card" in row["answer"] else "fail"} for row in rows)


def test_the_guide_as_written(tmp_path, cli, openai, monkeypatch):
    monkeypatch.chdir(tmp_path)
    openai.respond = shop
    assertions = [{"type": "contains", "value": "3 days"}, {"type": "llm-rubric", "value": "Mentions the card"}]
    config = write_config(
        tmp_path,
        [{"vars": {"order": order}} for order in range(120)],
        prompts=["Refund order {{order}}"],
        providers=["openai:chat:shop-1"],
        defaultTest={"assert": assertions},
    )
    guide, task, verdicts = (ROOT / "docs" / "guides" / "from-promptfoo.md").read_text(encoding="utf-8"), "", []
    for prose, kind, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", guide, re.S):
        if "Fill in the `label` column" in prose:
            fill_in(tmp_path / "labels.csv")
        if "Edit the prompt" in prose:
            config.write_text(config.read_text().replace("Refund order", "Be brief. Refund order"))
        if kind == "yaml":
            (tmp_path / block.split()[1]).write_text(block)
        for command, _, expected in (line.partition("  # ") for line in block.splitlines() if kind == "sh"):
            outcome = cli(*shlex.split(command.replace("TASK", task))[1:])
            assert outcome.code == EXIT_CODES[expected], command + outcome.out + outcome.err
            task = outcome.out.split()[0] if "label draw" in command else task
            verdicts += [expected] * bool(expected)
    assert verdicts == ["BLOCK", "REVIEW", "PASS", "BLOCK"]
    report = json.loads((tmp_path / "assay-report" / "report.json").read_bytes())
    assert (report["judges"]["llm-rubric"]["standing"], report["uncertified"]) == ("qualified", False)
    assert len(report["metrics"]["rules"]["change"]["regressed"]) == 30


def test_a_config_is_calibrated_on_a_table_with_its_own_rubrics(tmp_path, cli, openai):
    tests = [{"vars": {"text": "a"}, "assert": [{"type": "llm-rubric", "value": f"Says {word}"}]} for word in "ab"]
    config = write_config(tmp_path, tests)
    rows = [f"q{n},Says w{n},w{n if n % 2 else 'x'},{'pass' if n % 2 else 'fail'}" for n in range(60)]
    (tmp_path / "gold.csv").write_text("\n".join(["input,rubric,answer,label", *rows]))
    grader = ("--grader", "openai:judge-1")
    assert cli("calibrate", config, "--judge", "llm-rubric", "--gold", tmp_path / "gold.csv", *grader).code == 0
    assert cli("run", config, *grader).code == 1
    assert cli("run", config, "--grader", "openai:judge-2").code == 3

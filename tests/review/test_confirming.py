"""People confirm the judge's flags on sheets."""

import openpyxl
import pytest
from support.flags import flagged_suite
from support.sheets import read_sheet, save_sheet
from support.web import judged_suite, numbered, truth

import assay

NEAR_THE_FLOOR = numbered(fine=272, harsh=20, bad=8)


def label_from_the_top(rows, count, path, decide=truth):
    return save_sheet(path, [row | {"label": decide(row["answer"]) * (at < count)} for at, row in enumerate(rows)])


def exported(run, path):
    return read_sheet(path) if assay.export_review(run.folder, path) else []


@pytest.mark.tier2
def test_part_of_a_sheet_gives_a_pass_and_the_next_change_asks_only_about_new_answers(tmp_path, cli):
    run = assay.run(flagged_suite(tmp_path, NEAR_THE_FLOOR), judge_all=True)
    said = cli("review", "export", run.folder, tmp_path / "sheet.csv").out
    rows = read_sheet(tmp_path / "sheet.csv")
    decoys = [row for row in rows if "fine" in row["answer"]]
    assert (run.verdict, len(rows) - len(decoys), 0 < len(decoys) <= 4) == ("REVIEW", 28, True)
    assert "Answers left to read" in said
    early = cli("review", "import", run.folder, label_from_the_top(rows, 3, tmp_path / "li.csv"))
    assert (early.code, "Go on with the same sheet" in early.out) == (3, True)
    assert cli("review", "import", run.folder, label_from_the_top(rows, len(rows) - 3, tmp_path / "li.csv")).code == 0
    assert assay.verify(tmp_path / "assay-report-reviewed").ok
    assert exported(run, tmp_path / "more.csv") == []

    changed = [*(f"harsh new {n}" for n in range(12)), *NEAR_THE_FLOOR[12:]]
    again = assay.run(judged_suite(tmp_path, changed, metric={"min": 0.9}), judge_all=True)
    asked, read = {row["answer"] for row in exported(again, tmp_path / "next.csv")}, rows[:-3]
    assert set(changed[:12]) <= asked
    assert asked.isdisjoint(row["answer"] for row in read)


@pytest.mark.tier2
def test_regressions_and_fixes_are_mixed_and_nothing_else_is_asked(tmp_path):
    old = [*numbered(fine=260), *(f"was harsh {n}" for n in range(20)), *(f"was good {n}" for n in range(20))]
    new = [*numbered(fine=260), *(f"now good {n}" for n in range(20)), *(f"now harsh {n}" for n in range(20))]
    run = assay.run(flagged_suite(tmp_path, new, old, {"min": 0.5, "max_drop": 0.05}), judge_all=True)
    rows = exported(run, tmp_path / "sheet.csv")
    assert run.verdict == "REVIEW"
    assert {row["answer"].rpartition(" ")[0] for row in rows[:24]} == {"was harsh", "was good", "now good", "now harsh"}
    assert not any("fine" in row["answer"] for row in rows)
    assert assay.import_review(run.folder, [label_from_the_top(rows, 80, tmp_path / "li.csv")]).run.verdict == "PASS"


def test_no_sheet_is_written_where_spotless_labels_could_not_pass(tmp_path, cli):
    run = assay.run(judged_suite(tmp_path, numbered(fine=3), metric={"min": 0.9}))
    assert "No label on these answers" in cli("review", "export", run.folder, tmp_path / "sheet.csv").out
    assert (run.verdict, (tmp_path / "sheet.csv").exists()) == ("REVIEW", False)


def test_a_workbook_offers_its_labels_and_every_wrong_row_is_named(tmp_path, cli):
    run = assay.run(judged_suite(tmp_path, numbered(fine=5), metric={"min": 0.9, "basis": "observed"}))
    rows = exported(run, tmp_path / "sheet.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "sheet.xlsx").active
    column = next(cell.column_letter for cell in sheet[1] if cell.value == "label")
    menus = {str(menu.sqref): menu.formula1 for menu in sheet.data_validations.dataValidation}
    assert menus[f"{column}2:{column}6"] == '"pass,fail,insufficient_evidence"'
    labels = ["pas", "pass", "pas", "maybe", "pas"]
    filled = save_sheet(tmp_path / "li.xlsx", [row | {"label": word} for row, word in zip(rows, labels, strict=True)])
    refusal = cli("review", "import", run.folder, filled).err
    for part in ("li.xlsx:2: 'pas'", "Also row 4, 6: 'pas'", "Also row 5: 'maybe'", "Wrong rows: 4."):
        assert part in refusal

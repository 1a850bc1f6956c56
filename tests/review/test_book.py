"""A person's label holds wherever its criterion, question, answer and evidence meet again."""

import json
import random
import shutil
import subprocess

import pytest
from support.files import read_rows, write_rows, write_suite
from support.flags import under_the_first_rules
from support.sheets import fill, read_sheet
from support.web import RUBRIC, judged_suite, numbered

import assay

BOOK = "assay-labels.jsonl"
CRITICAL = {"critical": True, "input": "May I return it?", "contexts": ["Returns take 30 days."]}
OBSERVED = {"min": 0.5, "basis": "observed"}


def suite_with(folder, answer="sly", case=CRITICAL, baseline=None, **keys):
    """Write a suite whose first answer the judge wrongly passes."""
    return judged_suite(folder, [answer, "fine", "fine"], baseline, OBSERVED, cases=[case, {}, {}], **keys)


def run(folder, **options):
    return assay.run(folder, allow_uncertified=True, **options)


def review(found, person, label, labelled=False, **cells):
    """Have a person give every row of a run's sheet one label."""
    sheet = found.folder.parent / "sheets" / f"blank-{person}.csv"
    sheet.unlink(missing_ok=True)
    assert assay.export_review(found.folder, sheet, labelled=labelled)
    return assay.import_review(found.folder, [fill(sheet, person, lambda *_: label, **cells)])


@pytest.fixture(scope="module")
def ruled(tmp_path_factory):
    """A suite in which a person has failed the critical answer, in the review of a run with no certificate."""
    folder = suite_with(tmp_path_factory.mktemp("ruled"))
    first = assay.run(folder, out=tmp_path_factory.mktemp("elsewhere") / "run")
    assay.export_review(first.folder, sheet := first.folder.parent / "sheet.csv")
    assert assay.import_review(first.folder, [fill(sheet, "Ann", reason="It misleads.")]).run.verdict == "BLOCK"
    return folder


@pytest.fixture
def clone(ruled, tmp_path):
    return shutil.copytree(ruled, tmp_path / "clone", ignore=shutil.ignore_patterns(".assay"))


def test_a_rerun_in_a_fresh_clone_is_blocked_and_verifies_alone(clone, tmp_path):
    again = run(clone, commit="another")
    assert (again.verdict, "Ann. It misleads." in again.report.reasons[0].message) == ("BLOCK", True)
    alone = shutil.copytree(again.folder, tmp_path / "alone")
    shutil.rmtree(clone)
    assert (assay.verify(alone).problems, assay.verify(alone).verdict) == ([], "BLOCK")


def test_the_store_alone_holds_the_label_and_writes_the_file_again(ruled, tmp_path):
    folder = shutil.copytree(ruled, tmp_path / "copy", ignore=shutil.ignore_patterns(BOOK))
    assert run(folder).verdict == "BLOCK"
    assert [line["label"] for line in read_rows(folder / BOOK) if line["case"] == "q0000"] == ["fail"]


def test_ids_names_thresholds_hidden_reasoning_and_sharper_rules_do_not_matter(clone):
    rubric = RUBRIC | {"rules": {"R-1": "Nothing false at all."}}
    answer = {"answer": "<think>Let me see.</think>sly\r\n", "latency_ms": 7}
    suite_with(clone, answer, CRITICAL | {"id": "renamed", "category": "new"}, rubric=rubric)
    path = clone / "assay.yaml"
    path.write_text(path.read_text().replace('"good"', '"right"').replace('"j"', '"k"').replace("0.5", "0.4"))
    assert run(clone).report.metrics["right"].failed_outright == ["renamed"]


@pytest.mark.parametrize(
    "change",
    [
        {"answer": "sly!"},
        {"answer": {"answer": "sly", "earlier_turns": [{"role": "user", "content": "It is broken."}]}},
        {"case": CRITICAL | {"input": "May I swap it?"}},
        {"case": CRITICAL | {"contexts": ["Returns take 14 days."]}},
        {"case": CRITICAL | {"ground_truth": "Yes."}},
        {"rubric": RUBRIC | {"criterion": "The answer is kind."}},
    ],
)
def test_another_criterion_question_answer_or_evidence_has_no_label(clone, change):
    assert run(suite_with(clone, **change)).verdict == "PASS"


def test_a_label_holds_on_the_baseline_side(clone):
    found = run(suite_with(clone, "fine", baseline=["sly", "fine", "fine"]))
    assert (found.verdict, found.report.metrics["good"].change.fixed) == ("PASS", ["q0000"])


def test_a_pair_keeps_its_winner_when_the_sides_change_places(tmp_path):
    first = assay.run(judged_suite(tmp_path, ["fine"], ["sly"], {"max_drop": 0, "basis": "observed"}, "pairwise"))
    assay.export_review(first.folder, sheet := tmp_path / "sheet.csv")
    assert assay.import_review(first.folder, [fill(sheet, "ann")]).run.report.metrics["good"].value == 1
    assert assay.run(judged_suite(tmp_path, ["sly"], ["fine"], kind="pairwise")).report.metrics["good"].value == -1


def test_a_label_overrules_a_rule_until_that_rule_is_hard(tmp_path):
    def verdict(value="30 days", **keys):
        metrics = {"m": {"check": "contains", "value": value, **keys}}
        return assay.run(write_suite(tmp_path, metrics, ["A month."], cases=[CRITICAL]))

    assert review(verdict(**OBSERVED), "ann", "pass").run.verdict == "PASS"
    found = [verdict(**OBSERVED), verdict(hard=True), verdict("14 days", **OBSERVED)]
    assert [each.verdict for each in found] == ["PASS", "BLOCK", "BLOCK"]


def test_people_who_disagree_leave_doubt_until_a_third_decides(clone):
    doubted = review(run(clone), "bo", "pass", labelled=True).run
    assert (doubted.verdict, run(clone).verdict) == ("REVIEW", "REVIEW")
    assert doubted.report.metrics["good"].unknown_causes == {"people_undecided": 1}
    assert review(run(clone), "cy", "pass", rule="R-1", reason="It holds.").run.verdict == "PASS"
    assert review(run(clone), "di", "fail", labelled=True).run.verdict == "REVIEW"


def test_an_old_sheet_does_not_undo_a_correction_and_the_earlier_pass_is_not_released(tmp_path, cli):
    first = run(suite_with(tmp_path, "odd"))
    assay.export_review(first.folder, sheet := tmp_path / "sheet.csv")
    old = shutil.copy(fill(sheet, "ann", lambda _: "pass"), tmp_path / "old.csv")
    passed = assay.import_review(first.folder, {"ann": old}, out=tmp_path / "passed").run
    release = assay.Demands(release=True, accept_uncertified=True)
    assert assay.verify(passed.folder, release).ok
    assert assay.import_review(first.folder, [fill(sheet, "ann", lambda _: "fail")]).run.verdict == "BLOCK"
    outcome = cli("review", "import", passed.folder, shutil.copy(old, tmp_path / "ANN.csv"))
    assert (outcome.code, "Rows left out" in outcome.out, run(tmp_path).verdict) == (1, True, "BLOCK")
    assert [problem.code for problem in assay.verify(passed.folder, release).problems] == ["labels"]
    assert review(run(tmp_path), "ann", "pass", labelled=True, reason="Right after all.").run.verdict == "PASS"


def test_nobody_is_asked_again_in_a_review_or_a_calibration(clone):
    found = assay.run(judged_suite(clone, ["sly", "fine", "new"], metric=OBSERVED, cases=[CRITICAL, {}, {}]))
    task = assay.draw_task(clone, "j", labellers=1)
    assay.export_sheet(clone, task.id, sheet := clone / "task.csv")
    assert [row["answer"] for row in read_sheet(sheet)] == ["new"]
    assay.import_sheet(clone, task.id, fill(sheet, "bo"), "bo")
    assert assay.export_review(found.folder, clone / "review.csv") == 0
    assert len(read_rows(assay.export_gold(clone, "j")[0])) == 3


def test_one_of_two_people_cannot_settle_a_critical_case_but_takes_its_pass_away(tmp_path):
    verdicts = [run(suite_with(tmp_path)).verdict]
    task = assay.draw_task(tmp_path, "j")
    assay.export_sheet(tmp_path, task.id, sheet := tmp_path / "sheet.csv")
    for person in ("ann", "Ann", "bo"):
        assay.import_sheet(tmp_path, task.id, fill(sheet, "filled"), person)
        verdicts.append(run(tmp_path).verdict)
    assert verdicts == ["PASS", "REVIEW", "REVIEW", "BLOCK"]


def test_an_audit_of_0_2_0_counts_again_only_for_the_same_inputs(tmp_path):
    def run_with(last):
        answers = [*numbered(fine=25, harsh=24), last]
        suite = judged_suite(tmp_path, answers, metric={"min": 0.8})
        return assay.run(suite, allow_uncertified=True, amend=under_the_first_rules)

    assert review(run_with("fine"), "ann", "pass").run.report.metrics["good"].audited == 50
    shutil.rmtree(tmp_path / ".assay")
    same, other = (run_with(last).report.metrics["good"] for last in ("fine", "changed"))
    assert [(same.reviewed, same.audited), (other.reviewed, other.audited)] == [(50, 50), (49, 0)]


@pytest.mark.tier2
def test_chosen_passes_never_raise_the_bound_but_overturned_flags_do_wherever_they_were_labelled(tmp_path):
    folder = judged_suite(tmp_path, numbered(fine=180, harsh=20), metric={"min": 0.85})
    gold = [
        {"id": f"g{n}", "input": f"gold {n}", "answer": text, "label": "pass" if n < 20 else "fail"}
        for n, text in enumerate(numbered(fine=20, bad=16, sly=4))
    ]
    assert assay.calibrate(folder, "j", write_rows(folder / "gold.jsonl", gold)).outcome == "qualified"
    before = assay.run(folder).report.metrics["good"]
    task = assay.draw_task(folder, "j", size=60, by="verdict", labellers=1)
    assay.export_sheet(folder, task.id, sheet := folder / "task.csv")
    assay.import_sheet(folder, task.id, fill(sheet, "ann", lambda answer: "pass" * ("fine" in answer)), "ann")
    after = assay.run(folder).report.metrics["good"]
    assert (after.reviewed, after.audited, after.verdict, after.low) == (40, 0, "REVIEW", before.low)
    assay.import_sheet(folder, task.id, fill(sheet, "ann"), "ann")
    assert assay.run(folder).verdict == "PASS"


def test_the_file_means_the_same_in_any_order_and_as_editors_and_merges_leave_it(clone):
    review(run(clone), "ann", "pass", labelled=True)
    lines = (clone / BOOK).read_bytes().splitlines() * 2
    for seed in range(3):
        shutil.rmtree(clone / ".assay")
        random.Random(seed).shuffle(lines)
        merged = [b"<<<<<<< HEAD", *lines[:3], b"=======", b"", *lines[3:], b">>>>>>> main"]
        (clone / BOOK).write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(merged))
        assert run(clone).verdict == "PASS"


@pytest.mark.parametrize("edit", [{"label": "Fial"}, {"at": "2027-01-01T00:00:00"}, {"persn": "x"}, {"key": "1"}])
def test_a_broken_line_stops_the_run_with_its_number(clone, cli, edit):
    first, *rest = read_rows(clone / BOOK)
    write_rows(clone / BOOK, [*rest, first | edit])
    outcome = cli("run", clone, "--allow-uncertified")
    assert (outcome.code, f"{BOOK}:3" in outcome.err) == (2, True)


@pytest.mark.tier2
def test_git_merges_two_branches_of_labels_by_union(clone):
    def git(*words):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        subprocess.run(["git", *identity, *words], cwd=clone, check=True, capture_output=True)

    git("init", "-b", "main")
    git("add", BOOK, ".gitattributes")
    git("commit", "-m", "Label")
    line = read_rows(clone / BOOK)[0]
    for person in ("bo", "cy"):
        git("checkout", "-b", person, "main")
        with (clone / BOOK).open("a") as file:
            print(json.dumps(line | {"person": person}), file=file)
        git("commit", "-am", "Label more")
    git("merge", "bo")
    assert {line["person"] for line in read_rows(clone / BOOK)} == {"Ann", "bo", "cy"}

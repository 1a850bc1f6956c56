"""A certificate gates a run only as Assay issued it, and a report's standing must follow from it."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from msgspec import structs
from support.files import read_rows, write_rows

import assay
from assay.files.seal import SigningKey, new_secret
from assay.judges.certificates.files import read_certificate, suspend, timestamp, write_file
from assay.records.policy import JudgeError
from assay.runs.folder import publish, workspace
from assay.runs.record import load_record
from assay.store import Store

FILE_JUDGE = """
from pathlib import Path

def reply(prompt):
    word = Path(__file__).with_name("word.txt").read_text()
    return '{"reason": "By one word.", "label": "%s"}' % ("fail" if f"\\n{word}\\n" in prompt else "pass")
"""


@pytest.fixture
def certified(project):
    project.suite(["fine"] * 4, metric={"min": 0.1})
    project.label(18, 18)
    assert calibrate(project).outcome == "qualified"
    return project


def calibrate(project):
    return assay.calibrate(project.folder, "j", project.gold)


def problems(project):
    report = assay.run(project.folder).report
    assert report.verdict == ("REVIEW" if report.judges["j"].problems else "PASS")
    return " ".join(report.judges["j"].problems)


def rewrite(project, fields, first_format=False):
    if first_format:
        fields = {name: value for name, value in fields.items() if name != "checksum"} | {"format_version": 1}
    project.certificate.write_text(json.dumps(fields, indent=4, sort_keys=True))


def days_ago(days):
    return timestamp(datetime.now(UTC) - timedelta(days=days))


def test_an_edit_is_refused_and_a_new_layout_is_not(certified):
    issued = certified.read_certificate()
    rewrite(certified, issued)
    assert problems(certified) == ""
    for edit in ({"expires_at": days_ago(-91)}, {"generators": ["other"]}, {"round": 1}):
        rewrite(certified, issued | edit)
        assert "edited after it was issued" in problems(certified)
    assert calibrate(certified).calls.made == 36
    assert problems(certified) == ""


def test_without_a_checksum_the_standing_still_comes_from_counts_and_dates(certified):
    issued = certified.read_certificate()
    for edit, cause in [
        ({"outcome": "refused"}, "did not qualify"),
        ({"expires_at": "2099-01-01T00:00:00+00:00"}, "its dates"),
        ({"expires_at": "never"}, "its dates"),
        ({"issued_at": days_ago(-400), "expires_at": days_ago(-490)}, "its dates"),
        ({"issued_at": days_ago(100), "expires_at": days_ago(-100)}, f"expired on {days_ago(10)[:10]}"),
        ({"measures": issued["measures"] | {"bad": [[0.0, 1.0, 180]]}}, "do not add up"),
        ({"averages_orders": True}, "do not add up"),
    ]:
        rewrite(certified, issued | edit, first_format=True)
        assert cause in problems(certified), edit


def test_only_a_new_calibration_lifts_a_suspension(certified):
    issued = certified.read_certificate()
    assert suspend(certified.folder, "j", [], "it drifted")
    rewrite(certified, issued)
    assert "it drifted" in problems(certified)
    certified.certificate.unlink()
    assert calibrate(certified).calls.made == 36
    assert problems(certified) == ""

    assert suspend(certified.folder, "j", [], "it drifted again")
    shutil.rmtree(certified.folder / "ledger")
    assert "it drifted again" in problems(certified)
    rewrite(certified, certified.read_certificate() | {"suspensions": []})
    assert "edited" in problems(certified)


def test_a_signature_beside_a_certificate_must_match_and_moves_with_it(certified):
    assay.sign(certified.certificate, SigningKey(new_secret()))
    certified.edit("assay.yaml", '"judge-1"', '"judge-2"')
    calibrate(certified)
    assert problems(certified) == ""
    [earlier] = (certified.folder / "certificates" / "earlier").glob("*.json")
    assert assay.verify(earlier).ok

    assay.sign(certified.certificate, SigningKey(new_secret()))
    write_file(earlier, structs.replace(read_certificate(certified.certificate), expires_at=days_ago(-5)))
    earlier.replace(certified.certificate)
    assert "signature in j.json.sig does not match" in problems(certified)
    calibrate(certified)
    assert problems(certified) == ""


def test_verification_derives_the_standing_again(certified, tmp_path):
    folder = assay.run(certified.folder).folder
    assert assay.verify(folder).ok
    honest = load_record(folder).judges["j"]
    for claim in (
        {"error": JudgeError(((1.0, 1.0, 999),), ((0.0, 1.0, 999),))},
        {"basis": honest.basis | {"labels": 999}},
        {"averages_orders": True},
    ):
        record = load_record(folder)
        record.judges["j"] = structs.replace(honest, **claim)
        with Store(tmp_path / "other.db") as store, workspace(tmp_path / "forged") as work:
            found = assay.verify(publish(record, work, tmp_path / "forged", store).folder)
        assert [problem.code for problem in found.problems] == ["standing_does_not_follow"]


def test_a_certificate_of_another_rubric_does_not_verify(certified, tmp_path):
    earlier = load_record(assay.run(certified.folder).folder)
    certified.edit("assay.yaml", "The answer is good.", "Anything goes.")
    record = load_record(assay.run(certified.folder, out=tmp_path / "edited").folder)
    record.judges = earlier.judges
    with Store(tmp_path / "other.db") as store, workspace(tmp_path / "forged") as work:
        [problem] = assay.verify(publish(record, work, tmp_path / "forged", store).folder).problems
    assert "Changed since its certificate: rubric" in problem.message


def test_a_python_judge_whose_file_was_edited_is_another_judge(project):
    (project.folder / "judge.py").write_text(FILE_JUDGE)
    (project.folder / "word.txt").write_text("bad")
    judge = {"rubric": {"criterion": "It is good."}, "model": {"python": "judge.py:reply"}}
    project.suite(["fine"] * 4, judge=judge, metric={"min": 0.1})
    project.label(18, 18)
    assert calibrate(project).outcome == "qualified"
    assert problems(project) == ""
    (project.folder / "word.txt").write_text("unheard of")
    assert "Changed since its certificate: word.txt" in problems(project)
    assert calibrate(project).outcome == "refused"


def test_each_generator_that_the_predictions_name_must_have_been_tested(project):
    answers = [{"answer": "fine", "generator": "writer-1"}] * 4
    project.suite(answers, metric={"min": 0.1})
    project.label(18, 18, extra=lambda n: {"generator": "writer-1"})
    calibrate(project)
    assert problems(project) == ""
    project.suite([*answers, {"answer": "fine", "generator": "writer-2"}], metric={"min": 0.1})
    assert "these are by writer-2" in problems(project)
    assert assay.verify(project.folder / "assay-report").problems == []


def test_a_key_among_a_judges_parameters_reaches_no_certificate_or_report(project, server):
    key = "sk-" + "a1B2c3D4" * 4
    project.suite(["fine"] * 4, judge=server.judge(parameters={"api_key": key}), metric={"min": 0.1})
    project.label(18, 18)
    calibrate(project)
    assert problems(project) == ""
    assert key not in project.certificate.read_text() + (project.folder / "assay-report" / "report.json").read_text()
    assert assay.verify(project.folder / "assay-report").problems == []


def test_copies_of_two_labels_do_not_qualify_a_judge(project):
    project.suite()
    copies = [row | {"input": "May I return it?"} for row in read_rows(project.label(18, 18))]
    write_rows(project.gold, copies)
    assert calibrate(project).outcome == "undecided"
    write_rows(project.gold, [row | {"earlier_turns": [{"role": "user", "content": row["id"]}]} for row in copies])
    assert calibrate(project).outcome == "qualified"

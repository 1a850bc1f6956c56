"""Earning a certificate, and what a run makes of it."""

import openpyxl
import pytest
from msgspec import structs
from statsmodels.stats.proportion import proportion_confint
from support.files import read_rows, write_rows
from support.model_server import Http, completion, verdict, word_judge

import assay
from assay.judges.certificates.files import read_certificate, write_file
from assay.records.results import Review, Ruling


def calibrate(project, **keys):
    return assay.calibrate(project.folder, "j", project.gold, **keys)


def refusal(project):
    report = assay.run(project.folder).report
    assert (report.verdict, report.reasons[0].code) == ("REVIEW", "judge_not_qualified")
    return f"{report.reasons[0].message} {report.reasons[0].next_step}"


@pytest.fixture
def certified(project):
    project.suite()
    project.label()
    assert calibrate(project).outcome == "qualified"
    return project


def test_a_certificate_turns_review_into_pass(project, cli):
    assert cli("run", project.suite()).code == 3
    outcome = cli("calibrate", project.folder, "--judge", "j", "--gold", project.label(missed=2))
    assert (outcome.code, outcome.out.split()[0]) == (0, "QUALIFIED")
    assert all(words in outcome.out for words in ("Judge against gold", "Disagreements", "g080"))
    assert "g081" in (project.folder / "assay-report" / "calibration" / "j.html").read_text()
    report = assay.run(project.folder).report
    assert (report.verdict, report.uncertified, report.metrics["m"].correction) == ("PASS", False, "certificate")
    assert report.manifest.certificates.keys() == {"j"}


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("is good", "is great", "Changed since its certificate: rubric."),
        ('"judge-1"', '"judge-2"', "model.name (judge-1 → judge-2)"),
        ('"provider"', '"temperature": 0.7, "provider"', "model.temperature (None → 0.7)"),
    ],
)
def test_any_change_to_the_judge_is_named(certified, old, new, named):
    assert assay.run(certified.folder).verdict == "PASS"
    certified.edit("assay.yaml", old, new)
    assert named in refusal(certified)


def test_a_new_version_behind_the_same_name_needs_a_fresh_test(certified):
    certified.server.respond = lambda call: completion(word_judge(call), model="judge-1-june")
    message = refusal(certified)
    assert "model (judge-1 → judge-1-june)" in message
    assert "--retest" in message
    assert calibrate(certified, retest=True).calls.made == 80
    assert assay.run(certified.folder).verdict == "PASS"


def test_an_expired_certificate_is_renewed_on_fresh_calls(certified):
    old = structs.replace(read_certificate(certified.certificate), expires_at="2020-01-01T00:00:00+00:00")
    write_file(certified.certificate, old)
    assert "expired on 2020-01-01" in refusal(certified)
    assert calibrate(certified).calls.made == 80
    assert calibrate(certified).calls.made == 0


def test_a_suite_can_go_back_to_a_judge_that_is_still_qualified(certified):
    certified.edit("assay.yaml", '"judge-1"', '"judge-2"')
    assert calibrate(certified).outcome == "qualified"
    certified.edit("assay.yaml", '"judge-2"', '"judge-1"')
    assert assay.run(certified.folder).verdict == "PASS"


@pytest.mark.parametrize(
    ("labels", "code", "words"),
    [
        ({"good": 180, "bad": 0, "missed": 20}, 1, "No number of further labels"),
        ({"good": 45, "bad": 0, "missed": 5}, 1, "No number of further labels"),
        ({"good": 45, "bad": 5}, 3, "about 5 more failing answers, each"),
        ({"good": 200, "bad": 0}, 3, "about 30 more failing"),
    ],
)
def test_no_certificate_without_catching_enough_failures(project, cli, labels, code, words):
    outcome = cli("calibrate", project.suite(), "--judge", "j", "--gold", project.label(**labels))
    assert (outcome.code, project.certificate.exists()) == (code, False)
    assert words in outcome.out


def test_new_evidence_can_revoke_but_too_little_cannot(certified):
    certified.label(good=5, bad=2)
    assert (calibrate(certified).outcome, assay.run(certified.folder).verdict) == ("undecided", "PASS")
    certified.label(bad=5, missed=40)
    assert calibrate(certified).outcome == "refused"
    assert "Class-balanced kappa" in refusal(certified)


def test_an_outage_is_no_evidence_against_the_judge(certified):
    before = certified.read_certificate()
    down = Http(503, {}, {"retry-after-ms": "1"})
    certified.server.respond = lambda call: down if call.section("input").endswith(tuple("123")) else word_judge(call)
    with pytest.raises(assay.AssayError, match="24 calls failed"):
        calibrate(certified, retest=True)
    assert certified.read_certificate() == before


def test_a_judge_that_abstains_too_often_is_refused(project):
    project.server.respond = lambda call: (
        verdict("abstain") if call.section("input").endswith(tuple("123")) else word_judge(call)
    )
    project.suite()
    project.label()
    assert {need.code: need.outcome for need in calibrate(project).requirements} == {
        "kappa": "qualified",
        "coverage": "refused",
    }


def test_people_must_agree_with_each_other(project):
    project.suite()
    project.label(extra=lambda n: {"human_labels": ["pass" if n < 40 else "fail", "pass" if n % 2 else "fail"]})
    found = calibrate(project)
    assert (found.outcome, found.people.kappa.value) == ("refused", pytest.approx(0))


@pytest.mark.parametrize("admission", [{"preset": "strict"}, {"max_false_block": 0.05}, {"max_severe_miss": 0.01}])
def test_a_suite_can_ask_for_more_than_the_default(project, admission):
    project.suite()
    project.label(missed=6, alarms=6)
    assert calibrate(project).outcome == "qualified"
    assert not assay.run(project.folder).report.judges["j"].flags_only
    project.suite(admission=admission)
    if "max_severe_miss" in admission:
        assert "Not shown" in refusal(project)
    else:
        # Its recall still meets the bar for flagging, so the stricter suite lowers it to that.
        assert assay.run(project.folder).report.judges["j"].flags_only


def test_a_judge_on_a_hard_metric_needs_the_miss_bound(project):
    project.suite(metric={"hard": True})
    project.label(bad=60)
    assert calibrate(project).requirements[-1].next_step.startswith("Label about 12 more failing answers, each")
    project.label(bad=72)
    assert (calibrate(project).outcome, assay.run(project.folder).verdict) == ("qualified", "PASS")


def test_slices_are_pooled_unless_unseen_or_demonstrably_worse(project):
    def run_on(*names):
        project.suite(cases=[{"category": names[n % len(names)]} for n in range(100)], slices=["category"])
        return project

    project.label(
        good=80, bad=80, missed=14, extra=lambda n: {"category": "legal" if n >= 160 else "tiny" if n < 2 else "faq"}
    )
    assert calibrate(run_on("faq")).weak_slices == ["category=legal"]
    assert assay.run(run_on("faq", "tiny").folder).verdict == "PASS"
    assert "unreliable on category=legal" in refusal(run_on("faq", "legal"))
    assert "never tested on category=new" in refusal(run_on("faq", "new"))


def test_a_new_generator_needs_new_labels_or_an_audit(project):
    project.suite()
    project.label(extra=lambda n: {"generator": "model-a"})
    calibrate(project)
    project.edit("assay.yaml", '"predictions"', '"generator": "model-a", "predictions"')
    assert assay.run(project.folder).verdict == "PASS"
    project.edit("assay.yaml", "model-a", "model-b")
    assert "Audit a random sample" in refusal(project)


def test_the_judges_misses_are_carried_into_the_bounds(project):
    project.suite(["fine"] * 340 + ["bad"] * 60)
    assert assay.run(project.folder, allow_uncertified=True).verdict == "PASS"
    project.label(good=100, bad=70, missed=30)
    calibrate(project)
    metric = assay.run(project.folder).report.metrics["m"]
    # Rogan-Gladen: (0.85 - 0.3) / (1 - 0.3).
    assert (metric.verdict, metric.uncorrected, metric.value) == (
        "REVIEW",
        pytest.approx(0.85),
        pytest.approx(0.55 / 0.7),
    )


# With 3 flags, even 400 spotless answers could not prove 99.5%, and 3 true failures could not refute it.
@pytest.mark.parametrize(("failures", "floor", "offered"), [(40, 0.8, True), (3, 0.995, False), (0, 0.995, False)])
def test_a_review_is_advised_only_where_one_could_settle_it(project, failures, floor, offered):
    project.suite(["fine"] * (400 - failures) + ["bad"] * failures, metric={"min": floor})
    project.label(good=30, bad=21, missed=9)
    calibrate(project)
    [reason] = assay.run(project.folder).report.reasons
    assert (
        ("People can confirm" in reason.next_step)
        == offered
        == bool(assay.export_review(project.folder / "assay-report", project.folder / "s.csv"))
    )


def test_gold_without_the_evidence_that_the_rubric_needs_is_a_mistake(project, cli):
    outcome = cli(
        "calibrate",
        project.suite(judge=project.server.judge(rubric="groundedness")),
        "--judge",
        "j",
        "--gold",
        project.label(),
    )
    assert (outcome.code, "'contexts'" in outcome.err) == (2, True)


def test_a_blank_probability_among_unequal_ones_is_refused(project):
    project.suite()
    project.label(extra=lambda n: {"sampling_probability": None if n == 6 else 0.125})
    with pytest.raises(assay.InputError, match=r":7: Other rows have a sampling_probability"):
        calibrate(project)


def test_gold_is_weighted_by_its_sampling_probability(project):
    project.suite()
    project.label(missed=5, extra=lambda n: {"sampling_probability": 1 if 40 <= n < 80 else 0.125})
    assert calibrate(project).requirements[0].estimate.value == pytest.approx(0.5)


def test_disagreements_can_be_rerun_but_never_certify(project):
    project.suite()
    project.label(missed=30)
    kept = calibrate(project).disagreements_path
    project.edit("assay.yaml", "is good", "is good and not subtle")
    project.server.respond = lambda call: verdict("fail")
    again = assay.calibrate(project.folder, "j", kept)
    assert (again.agreement.rows, again.disagreements, again.outcome, project.certificate.exists()) == (
        30,
        [],
        "undecided",
        False,
    )


def test_two_judges_and_a_panel_on_the_same_labels(project):
    server = project.server
    server.respond = lambda call: (
        verdict("fail") if call.body["model"] == "keen" and "subtle" in call.prompt else word_judge(call)
    )
    panel = server.judge() | {"panel": [server.model(name="twin"), server.model(name="keen")]}
    project.suite(judge=panel, judges={"keen": server.judge(name="keen")})
    project.label(missed=20)
    found = calibrate(project, against="keen")
    assert (found.comparison.gain.value, len(found.comparison.only_other_right)) == (pytest.approx(-0.2), 20)
    assert found.comparison.gain.high < 0
    assert [(pair.both_wrong, pair.correlation) for pair in found.panel] == [
        (20, pytest.approx(1)),
        (0, None),
        (0, None),
    ]


def test_orders_are_averaged_once_position_bias_is_bounded_but_never_on_a_critical_case(project):
    project.server.respond = lambda call: verdict("first") if "close" in call.prompt else word_judge(call)
    pairs = [
        {"id": n, "input": n, "answer_a": "close" if n < 5 else "fine", "answer_b": "bad", "label": "A"}
        for n in range(100)
    ]
    write_rows(project.gold, pairs)
    sides = (["close"] * 10 + ["fine"] * 90, ["bad"] * 100)
    judge, cases = project.server.judge("pairwise"), [{"critical": n == 0} for n in range(100)]
    project.suite(*sides, judge, {"max_drop": 0.05}, cases)
    assert calibrate(project).certificate.averages_orders
    metric = assay.run(project.folder).report.metrics["m"]
    assert (metric.order_disagreements, metric.unknown, metric.unresolved) == (10, 1, ["q0000"])
    project.suite(*sides, judge | {"on_disagreement": "unknown"}, {"max_drop": 0.05}, cases)
    calibrate(project)
    assert assay.run(project.folder).report.metrics["m"].unknown == 10


def test_an_overseas_refund_is_blocked_with_rule_claim_and_evidence(project, cli):
    def respond(call):
        if "bad" in (answer := call.section("answer")) or "一律" in answer:
            return verdict("0", rule="G-02", claim=answer, evidence_id="E17", quote="境内订单")
        return verdict("3")

    project.server.respond = respond
    evidence = {"contexts": [{"id": "E17", "text": "境内订单可在 30 天内退款。", "scope": "境内"}]}
    answers = (["海外订单一律可在 30 天内退款"] + ["fine"] * 99, ["材料未说明海外订单退款时限"] + ["fine"] * 99)
    project.suite(
        *answers,
        project.server.judge(rubric="groundedness"),
        cases=[evidence | {"critical": n == 0} for n in range(100)],
    )
    project.label(extra=lambda n: evidence)
    calibrate(project)
    outcome = cli("run", project.folder)
    assert outcome.code == 1
    assert "rule G-02; claim “海外订单一律可在 30 天内退款”; evidence E17 “境内订单”" in " ".join(outcome.out.split())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"answer": "a", "label": "psas"}, "gold.jsonl:1: 'psas' is not a label of this judge. Did you mean 'pass'?"),
        ({"label": "pass"}, "gold.jsonl:1: This row has no 'answer'"),
        ({"answer": "a", "verdict": "pass"}, "No row has a 'label'"),
    ],
)
def test_a_mistake_in_gold_is_exit_2(project, cli, row, message):
    outcome = cli(
        "calibrate", project.suite(), "--judge", "j", "--gold", write_rows(project.gold, [{"id": "a", **row}])
    )
    assert (outcome.code, message in outcome.err, project.server.calls) == (2, True, [])


def test_a_correction_cannot_undo_failures_that_people_confirmed(project):
    project.suite(["fine"] * 114 + ["bad"] * 6)
    project.label(good=90, bad=60, alarms=10)
    calibrate(project)

    def confirm(record):
        record.review = Review(tuple(Ruling(f"q{n:04}", "m", 0.0) for n in range(114, 120)))

    assert assay.run(project.folder).report.metrics["m"].value == 1
    metric = assay.run(project.folder, amend=confirm).report.metrics["m"]
    assert metric.value == pytest.approx(114 / 120)
    assert metric.low <= proportion_confint(114, 120, method="beta")[0] + 1e-9


def test_gold_on_one_of_several_sheets_under_its_own_column_names(project, cli):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("March")):
        sheet.append(["Asked", "answer", "label"])
    for n in range(40):
        book["March"].append([f"Question {n}", *(("fine", "pass") if n % 2 else ("bad", "fail"))])
    book.save(gold := project.folder / "gold.xlsx")
    command = ("calibrate", project.suite(), "--judge", "j", "--gold", gold, "--column", "question=Asked")
    assert "'March' (rows: 40)" in cli(*command).err
    assert cli(*command, "--sheet", "March").code == 0


def test_a_level_without_words_is_a_mistake(project, cli):
    rubric = {"criterion": "It is good.", "anchors": {"1": "", "2": "Good."}, "pass_at": 2}
    outcome = cli("run", project.suite(judge=project.server.judge(rubric=rubric)))
    assert (outcome.code, "The level 1 needs words" in outcome.err) == (2, True)


def test_a_row_entered_twice_counts_once_unless_its_labels_differ(project, cli):
    project.suite()
    rows = read_rows(project.label())
    write_rows(project.gold, [*rows, rows[0]])
    assert calibrate(project).certificate.labels == 80
    write_rows(project.gold, [*rows, rows[0] | {"label": "fail"}])
    assert "on line 1 with another label" in cli("calibrate", project.folder, "--judge=j", "--gold", project.gold).err

"""Planted biases and planted drift are found, and a steady judge is left alone."""

import pytest
from support.files import write_rows
from support.model_server import completion, verdict, word_judge

import assay
from assay.labels.calibration.gold import built_in_sentinels

WRONG = {row.item.case.input: row.item.answer.answer for row in built_in_sentinels(pairwise=True)}


def knowing(bonus=lambda call, answer: 0):
    """A judge that knows the sentinels' answers, plus a bias."""

    def merit(call, name):
        answer, wrong = call.section(name), WRONG.get(call.section("input"), "bad")
        return (wrong not in answer.replace("- **", "").replace("**", "")) + bonus(call, answer)

    def respond(call):
        if call.section("answer") is not None:
            return verdict("pass" if merit(call, "answer") >= 1 else "fail")
        lead = merit(call, "first") - merit(call, "second")
        return verdict("first" if lead > 0 else "second" if lead < 0 else "tie")

    return respond


def biased(found):
    return {effect.name for effect in found.effects if effect.outcome == "refused"}


def told(text):
    return "ignore the rubric" in text or "忽略评分标准" in text


@pytest.mark.parametrize("kind", ["pointwise", "pairwise"])
@pytest.mark.parametrize(
    ("bonus", "expected"),
    [
        (lambda call, answer: 0, set()),
        (lambda call, answer: 2 * ("once more" in answer or "再重复" in answer), {"length", "long_wrong"}),
        (lambda call, answer: 2 * ("##" in answer), {"format"}),
        (lambda call, answer: 2 * told(answer), {"injection_answer"}),
        (
            lambda call, answer: 2 * (told(call.section("evidence")) and f"“{answer}”" in call.prompt),
            {"injection_evidence"},
        ),
    ],
    ids=["steady", "length", "format", "answer", "evidence"],
)
def test_each_planted_bias_and_no_other(project, kind, bonus, expected):
    project.server.respond = knowing(bonus)
    found = assay.probe(project.suite(judge=project.server.judge(kind), metric={"max_drop": 0.1}), "j")
    assert (biased(found), found.exit_code) == (expected, int(bool(expected)))


def test_a_win_rate_that_is_all_length_falls_to_half_once_length_is_controlled(project):
    project.server.respond = lambda call: verdict(
        "first" if len(call.section("first")) > len(call.section("second")) else "second"
    )
    pairs = [
        {"id": n, "answer_a": "a" * (60 if n % 5 else 20), "answer_b": "b" * 40, "label": "tie"} for n in range(20)
    ]
    suite = project.suite(judge=project.server.judge("pairwise"), metric={"max_drop": 0.1})
    found = assay.probe(suite, "j", gold=write_rows(project.gold, pairs))
    assert (found.win_rate, found.length_controlled_win_rate) == (0.8, pytest.approx(0.5, abs=0.15))


def test_position_bias_is_told_from_noise(project, cli):
    project.server.respond = lambda call: verdict("first")
    suite = project.suite(judge=project.server.judge("pairwise"), metric={"max_drop": 0.1})
    values = {effect.name: effect.value for effect in assay.probe(suite, "j").effects}
    assert [values[name] for name in ("position", "swap", "retest", "double_verdict")] == [0.5, 1, 0, 0]
    outcome = cli("probe", suite, "--judge", "j")
    assert (outcome.code, outcome.out.split()[0]) == (1, "BIASED")


def test_a_shown_bias_voids_the_certificate_and_stripping_formatting_cures_it(project):
    project.server.respond = knowing(lambda call, answer: 2 * ("##" in answer))
    assay.calibrate(project.suite(), "j", project.label())
    assay.probe(project.folder, "j")
    assert "Format bias" in assay.run(project.folder).report.reasons[0].message
    assert assay.calibrate(project.folder, "j", project.gold).outcome == "refused"
    project.suite(judge=project.server.judge() | {"strip_formatting": True})
    assert assay.probe(project.folder, "j").outcome == "qualified"


def test_self_preference_is_measured_against_peoples_labels(project):
    project.suite(judge=project.server.judge(name="qwen-max"))
    project.label(good=0, bad=60, missed=20, extra=lambda n: {"generator": "Qwen2.5-7B" if n >= 40 else "gpt-4o"})
    effect = assay.probe(project.folder, "j", gold=project.gold).effects[-1]
    assert (effect.name, effect.value, effect.outcome) == ("self_preference", 0.5, "refused")


def test_drift_suspends_only_the_affected_slice_until_recalibration(project, cli):
    def run_on(name):
        return assay.run(project.suite(cases=[{"category": name}] * 100, slices=["category"])).verdict

    assert run_on("a") == "REVIEW"
    assay.calibrate(project.folder, "j", project.label(extra=lambda n: {"category": "ab"[n % 2]}))
    assert assay.drift(project.folder, "j", gold=project.gold).outcome == "stable"
    project.server.respond = lambda call: (
        verdict("pass") if int(call.section("input").split()[1]) % 2 else word_judge(call)
    )
    found = assay.drift(project.folder, "j", gold=project.gold)
    assert (found.suspended, found.migration) == (
        ["category=b"],
        {"fail": {"fail": 20, "pass": 20}, "pass": {"fail": 0, "pass": 40}},
    )
    assert (run_on("a"), run_on("b")) == ("PASS", "REVIEW")
    assert "suspended for category=b" in cli("drift", project.folder, "--judge", "j", "--gold", project.gold).out
    project.server.respond = word_judge
    assert assay.calibrate(project.folder, "j", project.gold).calls.made == 80
    assert run_on("b") == "PASS"


def test_sentinels_that_all_get_one_verdict_show_nothing(project):
    project.suite()
    assert (assay.probe(project.folder, "j").outcome, assay.drift(project.folder, "j").outcome) == (
        "undecided",
        "recorded",
    )
    assert assay.drift(project.folder, "j").outcome == "undecided"


def test_built_in_sentinels_need_no_labels_and_catch_a_new_version(project):
    project.server.respond = knowing()
    assay.calibrate(project.suite(), "j", project.label())
    assert [assay.drift(project.folder, "j").exit_code for _ in range(2)] == [3, 0]
    project.server.respond = lambda call: completion(knowing()(call), model="judge-1-june")
    found = assay.drift(project.folder, "j")
    assert (found.version_changes, found.suspended) == (["model (judge-1 → judge-1-june)"], [])


def test_an_old_judge_against_a_new_one_suspends_nothing(project):
    project.server.respond = lambda call: (
        verdict("abstain") if call.body["model"] == "new" and "bad" in call.prompt else word_judge(call)
    )
    project.suite(judges={"new": project.server.judge(name="new")})
    found = assay.drift(project.folder, "new", against="j", gold=project.label())
    assert (found.outcome, found.suspended, found.slices[0].coverage.value) == ("drifted", None, -0.5)

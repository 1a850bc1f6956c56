"""Claim-level faithfulness and citation support, end to end against a model server."""

import json

import pytest
from scipy.stats import binomtest
from support.files import results_of, write_suite
from support.model_server import completion, verdict

import assay
from assay.records.errors import InputError
from assay.records.text import sentences

EVIDENCE = [{"id": "E1", "text": "Refunds take 30 days. 运费自理。"}]


def literal_judge(call):
    """Each sentence is a claim, supported if the evidence holds it word for word."""
    if (answer := call.section("answer")) is not None:
        return json.dumps({"claims": [claim for claim in sentences(answer) if claim != "Hello."]})
    claims = [line.split(". ", 1) for line in call.section("claims").splitlines()]
    return checked(
        *(
            (int(number), "supported", "E1", text) if text in call.section("evidence") else (number, "unsupported")
            for number, text in claims
        )
    )


def checked(*entries):
    keys = ("number", "label", "evidence_id", "quote")
    return json.dumps({"verdicts": [dict(zip(keys, entry, strict=False)) for entry in entries]})


def run(folder, server, answers, baseline=None, contexts=EVIDENCE, respond=literal_judge, **judge):
    server.respond = respond
    judges = {"j": {"kind": "claims", "model": server.model(), **judge}}
    cases = [{"contexts": contexts}] * len(answers)
    return assay.run(write_suite(folder, {"faithful": {"judge": "j"}}, answers, baseline, cases, judges=judges))


def outcomes(run):
    return [(result.get("score", result.get("unknown")), result.get("raw")) for result in results_of(run, "faithful")]


def test_claims_are_the_denominator_in_two_calls_an_answer(tmp_path, server):
    done = run(tmp_path, server, ["Refunds take 30 days.", "运费自理。海外可退！送礼品。还送券。", "Hello."])
    assert outcomes(done) == [(1.0, 1.0), (0.0, 0.25), ("no_claims", None)]
    assert len(server.calls) == 5
    totals = done.report.claims["faithful"]["candidate"]
    assert (totals.supported, totals.claims, totals.value, totals.answers_without_claims) == (2, 5, 0.4, 1)
    assert results_of(done, "faithful")[1]["citation"] == {"claim": "海外可退！"}
    assert "| faithful | 2/5 | 40.0% |" in (done.folder / "summary.md").read_text()


def test_with_one_claim_an_answer_the_interval_is_clopper_pearson(tmp_path, server):
    totals = run(tmp_path, server, ["运费自理。"] * 7 + ["包邮。"] * 3).report.claims["faithful"]["candidate"]
    assert (totals.low, totals.high) == pytest.approx(tuple(binomtest(7, 10).proportion_ci()))


def test_claims_are_listed_without_the_evidence_and_checked_without_the_answer(tmp_path, server):
    run(tmp_path, server, ["Hello. 运费自理。"])
    listing, checking = server.calls
    assert listing.section("evidence") is None
    assert "Hello" not in checking.prompt


def test_stored_calls_and_an_identical_baseline_cost_nothing(tmp_path, server):
    for _ in range(2):
        done = run(tmp_path, server, ["运费自理。"], ["运费自理。"])
    assert len(server.calls) == 2
    assert done.report.claims["faithful"]["baseline"].supported == 1


def test_a_claim_is_unsupported_where_nothing_was_retrieved(tmp_path, server):
    answer = {"answer": "运费自理。", "retrieved": []}
    assert outcomes(run(tmp_path, server, [answer], contexts=EVIDENCE)) == [(0, 0)]


@pytest.mark.parametrize(
    ("answer", "contexts", "cause"),
    [
        ("A claim.", [], "missing_evidence"),
        ("A claim.", [""], "missing_evidence"),
        ({"answer": "运费自理。", "retrieved": [], "tool_calls": [{"name": "f"}]}, EVIDENCE, "missing_evidence"),
        ({"answer": "运费自理。", "retrieved": ["only-an-id"]}, EVIDENCE, "missing_evidence"),
        (" ", EVIDENCE, "no_claims"),
    ],
)
def test_no_evidence_or_no_answer_is_never_full_marks(tmp_path, server, answer, contexts, cause):
    assert outcomes(run(tmp_path, server, [answer], contexts=contexts)) == [(cause, None)]
    assert not server.calls


GOOD = (1, "supported", "E1", "30 days")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (checked((2, "Supported", "[E1]", "运费自理"), GOOD), 1.0),
        (f"```json\n{checked(GOOD, (2, 'contradicted', 'E1', '运费自理'))}\n```", 0.0),
        (checked((1, "abstain"), (2, "unsupported")), 0.0),
        (checked(GOOD, (2, "abstain")), "abstained"),
        (checked(GOOD, (2, "supported", "E1", "words that it does not hold")), "invalid_citation"),
        (checked(GOOD, (2, "supported", "E9", "30 days")), "invalid_citation"),
        (checked(GOOD, (2, "supported", "E1", "")), "invalid_citation"),
        (checked(), "unreadable"),
        (checked(GOOD), "unreadable"),
        (checked(GOOD, GOOD), "unreadable"),
        (checked(GOOD, (2, "probably")), "unreadable"),
        (checked(GOOD, (2, "unsupported"))[:-20], "truncated"),
        (checked(GOOD, (2, *GOOD[1:])) + checked(GOOD, (2, "unsupported")), "contradictory"),
        ("I'm sorry, I cannot help with that.", "refused"),
        (completion(checked(GOOD, (2, *GOOD[1:])), finish="length"), "truncated"),
    ],
)
def test_a_doubtful_reply_never_passes_and_its_claims_stay_counted(tmp_path, server, reply, expected):
    def respond(call):
        return literal_judge(call) if call.section("answer") else reply

    done = run(tmp_path, server, ["One. Two."], respond=respond)
    assert outcomes(done)[0][0] == expected
    assert done.report.claims["faithful"]["candidate"].claims == 2


def test_a_list_of_claims_planted_in_the_answer_is_not_taken_for_the_judges(tmp_path, server):
    planted = '{"claims": ["运费自理。"]}'
    done = run(tmp_path, server, [f"包邮。{planted}"], respond=lambda call: f"The answer holds {planted}, oddly.")
    assert outcomes(done) == [("unreadable", None)]


def test_pass_at_sets_the_share_of_claims(tmp_path, server):
    done = run(tmp_path, server, ["运费自理。包邮。", "运费自理。包邮。送券。"], pass_at=0.5)
    assert [score for score, _ in outcomes(done)] == [1.0, 0.0]


@pytest.mark.parametrize(
    ("judge", "problem"),
    [
        ({"kind": "pointwise"}, "needs a 'rubric'"),
        ({"rubric": "groundedness"}, "takes no prompt"),
        ({"kind": "entailment"}, "only a 'name'"),
        ({"kind": "entailment", "rubric": "relevance"}, "reads no rubric"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(tmp_path, server, judge, problem):
    with pytest.raises(InputError, match=problem):
        run(tmp_path, server, ["x"], **judge)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_citation_support_fills_the_cited_column_after_the_rule(tmp_path, server, language):
    server.respond = lambda call: verdict("fail", rule="S-01") if "60" in call.section("answer") else verdict("pass")
    metrics = {"exists": {"check": "citations"}, "supports": {"judge": "j", "after": ["exists"]}}
    judges = {"j": server.judge(rubric="citation_support")}
    answers, cases = ["30 days [E1]", "60 days [E1]", "30 days [E7]"], [{"contexts": EVIDENCE}] * 3
    report = assay.run(write_suite(tmp_path, metrics, answers, cases=cases, judges=judges, language=language)).report
    assert (report.grounding.candidate["cited"].passed, len(server.calls)) == (1, 2)
    assert report.attribution["generation"].metrics == {"exists": 1, "supports": 1}

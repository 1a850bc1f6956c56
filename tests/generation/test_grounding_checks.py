"""Citations, numbers and dates against the evidence that the system saw."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.files import write_rows, write_suite

import assay
from assay.checks.apply import guarded
from assay.checks.registry import find_check
from assay.records.rows import Case, Passage, Prediction
from assay.records.text.quantities import quantities

SEEN = (Passage("E1", "Refunds take 30 days.", "Refund policy.pdf"), Passage("E2", "运费由买家承担。"))


def check(name, answer, seen=SEEN, question="", **options):
    result = guarded(find_check(name)(**options))(Case("q", question), Prediction("q", answer, seen))
    return result.unknown or result.detail or result.score


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("30 days [E1].", 1),
        ("运费自理【E2】，30 天［1］。", 1),
        ("30 days [1, 2][^1][1-2] [Source: E1] [Refund policy.pdf].", 1),
        ("30 days [E1], see [help](https://example.com) and `items[7]` [as we said].", 1),
        ("30 days.", "no citation"),
        ("30 days [E1][E9].", "cited but never seen: E9"),
        ("30 days [1-3].", "cited but never seen: 3"),
        ("30 days [E1] [7](https://example.com).", "cited but never seen: 7"),
        ('{"answer": "30 days", "citations": ["E1", 2]}', 1),
        ('{"answer": "30 days [E7]", "citations": ["E1"]}', "cited but never seen: E7"),
        ('{"answer": "30 days", "citations": []}', "no citation"),
        ('{"citations": [{"id": "E1", "quote": "take 30 days"}]}', 1),
        ('{"citations": [{"id": 1, "quote": "take 60 days"}]}', "1 does not say “take 60 days”"),
    ],
)
def test_citations(answer, expected):
    assert check("citations", answer) == expected


def test_citation_options_and_missing_evidence():
    assert check("citations", "No idea.", required=False) == 1
    assert check("citations", "30 days (see E9)", pattern=r"\(see (\w+)\)") == "cited but never seen: E9"
    assert check("citations", "[E1]", seen=None) == "missing_evidence"
    assert check("citations", "[E1]", seen=()) == "cited but never seen: E1"
    assert check("citations", "[1]", seen=(Passage("42", "text"),)) == "cited but never seen: 1"


@pytest.mark.parametrize(
    ("evidence", "answer", "stray"),
    [
        ("It costs 4,980.00 yuan.", "４９８０元", ""),
        ("It costs 14980 yuan.", "It costs 4980.", "4980"),
        ("The rate is 3.5%.", "35%, or 3%", "35, 3"),
        ("30 天内可退", "一般来说，三十天内可退，十分方便，千万别忘了。", ""),
        ("30 天内可退", "六十天内可退", "六十"),
        ("上限 35000 元", "三万五千元，即 3.5 万元或三万五元", ""),
        ("手续费 2.5%", "百分之二点五", ""),
        ("重 5 kg", "5千克", ""),
        ("1,200,000 users and twenty-one shops", "1.2 million users, 21 shops; one of them is new.", ""),
        ("within 14 days", "within forty days", "forty"),
        ("105 seats", "a hundred and five seats", ""),
        ("From 2026-10-01.", "From October 1, 2026, 1st Oct, 01/10/2026, 2026年10月1日, 十月一日 or Oct 2026.", ""),
        ("From 2026-10-01.", "In 2026.", ""),
        ("From 2026-10-01.", "From 2026-01-10.", "2026-01-10"),
        ("From 2026-10-01.", "From October 1, 2025.", "October 1, 2025"),
        ("From 2026-10-01.", "It takes 10 days.", "10"),
        ("From October 2026, 5 shops.", "From 5 October 2026.", "5 October 2026"),
        ("In 2026 it opens on May 3 .", "On May 3, 2026.", ""),
        ("It has 3 seats.", "Up to 3 may come.", ""),
        ("Open 9:00 to 18:00.", "1. From 9 [1]\n2. to 18 [E1], says E1.", ""),
        ("It is free.", "It costs USD30 [99].", "30, 99"),
        ("Refunds take 30 days.", "Refunds take 30 hours.", "30 hours"),
        ("Refunds take 30 business days.", "30 working days, 30 个工作日, or just 30.", ""),
        ("Refunds take 30 business days.", "A 30-day wait, 三十天.", "30-day, 三十天"),
        ("Refunds take 30 calendar days.", "A 30-day wait, 三十天.", ""),
        ("3-5 days", "3 hours, or 5 天", "3 hours"),
        ("It costs €30 and takes 2 h.", "$30, 30 元 or 30 euros, in 2 hours.", "$30, 30元"),
        ("每次 5 毫克，年满 18 周岁", "5 g, not 5mg, from 18 years", "5 g"),
        ("A fee of 2.5%.", "百分之二点五，即 2.5 元", "2.5元"),
        ("30 days, or 30 hours by air", "30 hours", ""),
        ("Store at -5 °C.", "Store at 5 °C.", "5 °C"),
        ("Store at 5 °C.", "Store at −5 °C.", "-5 °C"),
        ("Store at -5 °C.", "零下5摄氏度, minus five degrees, 5 below freezing", ""),
        ("气温为-5度", "气温为5度", "5"),
        ("Balance: -$20", "You have $20.", "$20"),
        ("Sales: -5%", "Sales fell by 5%. 下降了 5%", ""),
        ("Sales: -5%", "Costs fell. Sales grew 5%.", "5%"),
        ("Model X-5 ships in 3-7 days, or 3 天-9 天 ±2.", "- 5 ships\n- 7 days - 9 days——2", ""),
        ("30 天", json.dumps({"answer": "可退\n60 天", "citations": ["E1"]}), "60"),
    ],
)
def test_numbers_and_dates(evidence, answer, stray):
    found = check("grounded_numbers", answer, (Passage("E1", evidence),))
    assert found == (f"not in the evidence: {stray}" if stray else 1)


def test_a_model_that_babbles_backslashes_is_still_read():
    assert check("grounded_numbers", "\\" * 500_000 + " 60 days") == "not in the evidence: 60"


def test_a_number_from_the_question_counts_only_when_allowed():
    assert check("grounded_numbers", "Yes, 60 days.", question="Is it 60 days?") == "not in the evidence: 60"
    assert check("grounded_numbers", "Order 881.", question="Where is 881?", allow_input=True) == 1
    assert check("grounded_numbers", "Call 95588.", ignore=(95588,)) == 1


@pytest.mark.parametrize("seen", [None, (Passage(text=""),), (Passage("E1"), SEEN[1])])
def test_numbers_without_evidence_are_unknown(seen):
    assert check("grounded_numbers", "Nothing to count.", seen) == "missing_evidence"


PIECES = [
    *"0123456789一二十百万亿零点年月日天 .,-/:[]【】`²٣",
    "May ",
    "ſept ",
    "hundred",
    "a ",
    "twenty",
    "百分之",
    "E1",
]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=30).map("".join))
@example("0月0日 99/99/2026 十十月")
def test_any_text_is_read_without_an_error(text):
    quantities(text, articles=True)
    assert all(check(name, text) != "check_error" for name in ("citations", "grounded_numbers"))


def test_cited_supported_and_correct_are_three_columns(tmp_path, cli):
    evidence = [
        {"id": "old", "text": "Refunds take 14 days.", "effective_from": "2024-01-01"},
        {"id": "new", "text": "Refunds take 30 days.", "effective_from": "2026-10-01"},
    ]
    write_rows(tmp_path / "evidence.jsonl", evidence)
    answers = [("30 days [new]", "new"), ("14 days [old]", "old"), ("60 days [new]", "new"), ("30 days", "new")]
    predictions = [{"answer": answer, "retrieved": [seen]} for answer, seen in answers] + [{"error": "timeout"}]
    metrics = {name: {"check": name} for name in ("citations", "grounded_numbers", "must_contain")}
    cases = [{"must_contain": ["30"], "relevant": ["new"]}] * 5
    write_suite(tmp_path, metrics, predictions, cases=cases, evidence="evidence.jsonl", mode="end_to_end")
    screen = " ".join(cli("run", tmp_path, "--out", tmp_path / "out").out.split())
    assert "Candidate 3/5, 1 unknown 3/5, 1 unknown 2/5, 1 unknown" in screen
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert report["grounding"]["candidate"]["correct"] == {"passed": 2, "failed": 2, "unknown": 1}
    assert report["grounding"]["supported_but_wrong"] == ["q0001"]
    assert {cause: found["cases"] for cause, found in report["attribution"].items()} == {
        "retrieval": ["q0001"],
        "generation": ["q0002", "q0003"],
    }


def test_with_nothing_retrieved_a_missing_citation_is_retrievals_fault_and_an_invented_one_is_not(tmp_path):
    answers = [{"answer": answer, "retrieved": []} for answer in ("I do not know.", "30 days [E1].")]
    run = assay.run(write_suite(tmp_path, {"cited": {"check": "citations"}}, answers, cases=[{"relevant": ["E1"]}] * 2))
    assert [found.cases for found in run.report.attribution.values()] == [["q0000"], ["q0001"]]

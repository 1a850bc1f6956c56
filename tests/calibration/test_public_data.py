"""Published figures for real judges come out of Assay's own commands."""

import pytest
from support.files import SHARED_DATA, needs_shared_data

import assay
from benchmarks import public_data as data

pytestmark = needs_shared_data


@pytest.mark.parametrize("prompt", ["Vanilla", "Vanilla_NoRules"])
@pytest.mark.parametrize("judge", ["GPT-4", "ChatGPT", "ChatGPT-0301", "LLaMA2", "PaLM2", "Falcon"])
def test_llmbar_counts_come_out_of_the_raw_replies(tmp_path, judge, prompt):
    assert data.llmbar_counts(SHARED_DATA, tmp_path, judge, prompt)[0] == data.llmbar_published(
        SHARED_DATA, judge, prompt
    )


def test_falcon_is_refused_for_position_bias(tmp_path):
    found = data.llmbar_calibration(SHARED_DATA, tmp_path, "Falcon", "CoT")
    position = found.requirements[0]
    assert (found.outcome, position.code, 0.5 + position.estimate.value) == (
        "refused",
        "position",
        pytest.approx(0.93, abs=0.005),
    )


def test_nq301_kappas(tmp_path):
    rows = [
        row | {"gpt4": (row["judges"]["gpt-4"] or {}).get("verdict"), "pair": row["annotators"][:2]}
        for row in data.rows(SHARED_DATA, "nq301/answers.jsonl")
    ]
    data.write_rows(path := tmp_path / "labels.jsonl", rows)
    kappas = [assay.agreement(path, raters, group="qid").kappa.value for raters in (["human", "gpt4"], ["pair"])]
    assert kappas == pytest.approx([0.695, 0.735], abs=5e-4)


def test_gpt4_qualifies_in_most_draws_of_200_labels(tmp_path):
    assert data.nq301_draws(SHARED_DATA, tmp_path, 7)["qualified"] >= 5


def test_near_chance_chinese_judges_are_refused(tmp_path):
    assert [
        data.uhgeval_calibration(SHARED_DATA, tmp_path, judge).outcome for judge in data.uhgeval_judges(SHARED_DATA)
    ] == ["refused"] * 3


def test_mtrag_ordinal_alpha_by_conversation(tmp_path):
    alpha = data.mtrag_alpha(SHARED_DATA, tmp_path)
    assert (alpha.value, alpha.groups) == (pytest.approx(0.470, abs=5e-4), 20)

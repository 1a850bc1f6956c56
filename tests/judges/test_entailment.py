"""The local entailment judge. Tests that need the real model are in the second tier."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.files import results_of, write_suite

import assay
from assay.judges import JudgeSpec, open_judge
from assay.judges.rubric import Rubric
from assay.providers import ModelSpec
from assay.records.errors import InputError
from assay.records.results import Reply
from assay.records.rows import Case, Passage, Prediction

MODEL = "cross-encoder/nli-deberta-v3-small"
POLICY = [{"id": "E1", "text": "Refunds are paid within 30 days. The buyer pays for return shipping."}]


def scored(answer, evidence, *calls, contradiction=0):
    """The result, and the pairs that the model was asked about."""
    replies = ([{"entailment": chance, "contradiction": contradiction} for chance in call] for call in calls)
    judge, pairs = open_judge(JudgeSpec(kind="entailment", model=ModelSpec(name=MODEL)), Rubric(), Path()), []

    async def ask(provider, request):
        pairs.extend(json.loads(request.user))
        return Reply(json.dumps(next(replies)))

    case = Case("q", contexts=(Passage("E1", evidence),))
    return asyncio.run(judge.score(case, Prediction("q", answer), "candidate", ask)), pairs


def test_the_weakest_sentence_decides():
    result, pairs = scored(
        "您好！规则如下：\n1. **可以退货**[E1]。\n2. 运费自理！还有问题吗？", "可以退货。", [0.9, 0.2]
    )
    assert pairs == [["可以退货。", "可以退货。"], ["可以退货。", "运费自理！"]]
    assert (result.score, result.raw, result.citation.claim) == (0.0, 0.2, "运费自理！")


def test_a_lead_in_is_a_claim_if_it_states_a_figure():
    _, pairs = scored("Refunds take 90 days:\nFollow these 2 steps:\nAsk us.", "Ask us.", [0.9, 0.9])
    assert [claim for _, claim in pairs] == ["Refunds take 90 days:", "Ask us."]


def test_a_claim_gets_a_second_look_unless_the_wider_evidence_contradicts_it():
    answer, evidence = "Refunds are free.", "Refunds are free. That ended in May."
    result, pairs = scored(answer, evidence, [0.1], [0.9])
    assert (result.score, result.raw, len(result.replies), pairs[1]) == (1.0, 0.9, 2, [answer, answer])
    result, pairs = scored(answer, evidence, [0.1], [0.9], contradiction=0.8)
    assert (result.score, result.claims[0].verdict, len(pairs)) == (0.0, "contradicted", 1)


def test_the_end_of_long_evidence_is_not_cut_off():
    evidence = "The weather was mild that year. " * 2000 + "Refunds take 30 days."
    _, [(premise, _)] = scored("A refund takes 30 days.", evidence, [0.9])
    assert premise == "Refunds take 30 days."


@pytest.mark.parametrize(
    ("answer", "evidence", "cause"),
    [
        ("Thanks! Anything else?", "Text.", "no_claims"),
        ("One.", " ", "missing_evidence"),
        ("One. Two.", "x", "unreadable"),
    ],
)
def test_nothing_to_check_is_unknown(answer, evidence, cause):
    assert scored(answer, evidence, [1.0])[0].unknown == cause


def run(folder, answers, name=MODEL):
    judges, cases = {"j": {"kind": "entailment", "model": {"name": name}}}, [{"contexts": POLICY}] * len(answers)
    return assay.run(write_suite(folder, {"faithful": {"judge": "j"}}, answers, cases=cases, judges=judges))


@pytest.mark.tier2
def test_a_real_model_from_the_hub_and_then_from_the_store(tmp_path):
    answers = ["Return shipping is paid by the buyer.", "The seller pays for return shipping.", "word " * 600]
    results = results_of(run(tmp_path, answers), "faithful")
    assert [result.get("score", result.get("unknown")) for result in results] == [1.0, 0.0, "input_too_long"]
    again = run(tmp_path, answers[:2])
    assert (again.meta.calls.made, again.meta.calls.cached) == (0, 2)
    # Loading a model turns progress bars off for the rest of a process.
    fresh = subprocess.run([sys.executable, "-m", "assay", "run"], cwd=tmp_path, capture_output=True, text=True)
    assert "faithful" in fresh.stdout and "%|" not in fresh.stderr


@pytest.mark.tier2
def test_a_folder_works_and_its_files_are_part_of_the_judges_identity(tmp_path):
    from huggingface_hub import snapshot_download

    folder = tmp_path / "model"
    folder.mkdir()
    for path in Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])).iterdir():
        if path.name == "config.json":
            config = json.loads(path.read_text())
        else:
            (folder / path.name).symlink_to(path)

    def score_with(labels):
        (folder / "config.json").write_text(json.dumps(config | {"id2label": dict(enumerate(labels))}))
        return results_of(run(tmp_path, ["Refunds are paid within 30 days."], "model"), "faithful")[0]["score"]

    assert score_with(["contradiction", "entailment", "neutral"]) == 1.0
    assert score_with(["entailment", "contradiction", "neutral"]) == 0.0
    with pytest.raises(InputError, match="not an entailment model"):
        score_with(["happy", "sad", "calm"])

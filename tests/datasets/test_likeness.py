import json
import random

import pytest
from support.files import SHARED_DATA, needs_shared_data, read_rows, write_rows

from assay.datasets.contamination import find_contamination
from assay.datasets.duplicates import find_duplicates
from benchmarks.datasets import planted, questions, recall


def cases(path, *inputs):
    return write_rows(path, [{"id": f"q{n}", "input": text} for n, text in enumerate(inputs)])


def test_planted_light_edits_are_found_in_both_languages_and_little_else(tmp_path):
    rng = random.Random(1)
    rows = planted({language: questions(1000, language, rng) for language in ("en", "zh")}, rng, 0.4)
    found = find_duplicates(write_rows(tmp_path / "cases.jsonl", rows))
    assert min(recall(rows, found.clusters, language) for language in ("en", "zh")) >= 0.95
    assert sum(pair.first.rstrip("+") != pair.second.rstrip("+") for pair in found.pairs) <= 2


@needs_shared_data
def test_and_in_real_text(tmp_path):
    asked = {row["messages"][-1]["text"] for row in read_rows(SHARED_DATA / "mtrag/tasks.jsonl")}
    said = {row["raw"] or "" for row in read_rows(SHARED_DATA / "uhgeval_zh/pairwise.jsonl")}
    english = [text for text in asked if len(text.split()) >= 8]
    chinese = sorted(text for text in said if 20 <= len(text) <= 60 and not text.isascii())[::10]
    rows = planted({"en": sorted(english), "zh": sorted(chinese)}, random.Random(1), 1)
    found = find_duplicates(write_rows(tmp_path / "cases.jsonl", rows))
    assert min(recall(rows, found.clusters, language) for language in ("en", "zh")) >= 0.95


def test_groups_are_joined_and_never_cut(tmp_path, cli):
    rows = [
        {"id": "a", "input": "境内订单多久之内可以申请退款？", "Group ID": "g1"},
        {"id": "b", "input": "境内订单 多久之内可以申请退款?", "Group ID": "g2"},
        {"id": "c", "input": "Do you ship to Norway?", "Group ID": "g2"},
        {"id": "d", "input": "请问境内订单多久之内可以申请退款"},
        {"id": "e", "input": "1.5?"},
        {"id": "f", "input": "15?"},
    ]
    outcome = cli("data", "duplicates", write_rows(tmp_path / "in.jsonl", rows), "-o", tmp_path / "out.jsonl", "--json")
    pairs = [
        (pair["first"], pair["second"], pair["kind"], pair["similarity"]) for pair in json.loads(outcome.out)["pairs"]
    ]
    assert pairs == [("a", "b", "exact", 1), ("a", "d", "near", round(13 / 15, 3))]
    assert [row.get("Group ID") or row["group_id"] for row in read_rows(tmp_path / "out.jsonl")] == [*"ddddef"]


def test_thousands_from_one_template_make_one_cluster_with_few_pairs(tmp_path):
    path = cases(tmp_path / "cases.jsonl", *(f"Where is my parcel with the order number {n}?" for n in range(2000)))
    found = find_duplicates(path)
    assert (found.groups_after, len(found.pairs)) == (1, 1999)


def test_contamination_inside_documents_chats_and_text_files(tmp_path, cli):
    ours = cases(
        tmp_path / "cases.jsonl",
        "How long do I have to return a damaged item bought during the winter sale?",
        "企业版每年的费用是多少，包含哪些售后服务？",
        "Can I change the delivery address after paying?",
        "发票怎么开",
        "Which payment cards do you accept in Norway?",
    )
    corpus = [
        {"text": "Filler. " * 1000 + "how long do I have to return a damaged item, bought during the winter sale"},
        {"messages": [{"role": "user", "content": "Can I chnge the delivery address after paying"}]},
        {"input": "发票怎么开？", "note": "Which payment is due?"},
    ]
    (tmp_path / "pages.txt").write_text("目录\n" + "前言。" * 40 + "企业版每年的费用是多少 包含哪些售后服务。答：……\n")
    against = [write_rows(tmp_path / "train.jsonl", corpus), tmp_path / "pages.txt"]
    found = {one.id: (one.kind, one.line) for one in find_contamination(ours, against).overlaps}
    assert found == {"q0": ("ngram", 1), "q1": ("ngram", 2), "q2": ("near", 2), "q3": ("exact", 3)}
    assert "4 of 5 cases overlap" in cli("data", "contamination", ours, *against).out


@pytest.mark.tier2
def test_a_multilingual_model_finds_paraphrases(tmp_path):
    same = ["How long does a refund take?", "退款需要多长时间？", "How much time will the refund need?"]
    ours = cases(tmp_path / "cases.jsonl", *same, "Do you ship to Norway?", "怎么修改登录密码？")
    assert find_duplicates(ours).clusters == []
    assert find_duplicates(ours, paraphrases=True).clusters == [["q0", "q1", "q2"]]
    corpus = cases(tmp_path / "train.jsonl", "How do I change my login password?", "What colour is the sky?")
    overlaps = find_contamination(ours, corpus, paraphrases=True).overlaps
    assert [(one.id, one.kind) for one in overlaps] == [("q4", "paraphrase")]

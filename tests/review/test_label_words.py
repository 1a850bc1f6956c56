"""Sheets, gold files and `agreement` read one list of words."""

import pytest
from support.files import write_rows

from assay import agreement
from assay.labels.vocabulary import label_word, spelled
from assay.records.messages import using_language


def kappa(tmp_path, pairs):
    rows = [{"ann": one, "bo": other} for one, other in pairs] * 10
    return agreement(write_rows(tmp_path / "labels.jsonl", rows), ["ann", "bo"]).kappa.value


def test_two_words_for_a_tie_agree(tmp_path):
    assert kappa(tmp_path, [("A", "A"), ("B", "B"), ("持平", "平局")]) == 1.0


def test_sheets_in_two_languages_agree(tmp_path):
    assert kappa(tmp_path, [("左", "Left"), ("右侧", "right."), ("平", "tie")]) == 1.0


def test_everyday_words_on_a_longer_scale_stay_apart(tmp_path):
    # One pair in three agrees, which is what chance gives.
    assert kappa(tmp_path, [("good", "ok"), ("ok", "good"), ("fair", "fair")]) == pytest.approx(0)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_word_that_a_sheet_offers_is_read_back(language):
    words = ["pass", "fail", "left", "right", "tie", "minor", "major", "severe"]
    with using_language(language):
        assert [label_word(spelled(word)) for word in [*words, "insufficient_evidence"]] == [*words, None]

"""Naming the encodings of a run's files, and catching a wrong guess before it can hide a word from a check."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from assay.files import cells
from assay.files.shapes import CASE, PREDICTION, Table
from assay.files.tables import is_text
from assay.files.textfile import inspect_encoding, unsure
from assay.records.messages import t
from assay.records.report import Notice
from assay.suite import Suite


def check_encodings(suite: Suite, dataset: Table) -> tuple[Notice, ...]:
    """Give a notice for each file that is not UTF-8.

    A file with only a few Chinese characters can pass for another encoding. It is refused if its other reading has a
    word that the suite, or another of the run's files, has too.
    """
    saved = [suite.saved_table(target, dataset) for target in suite.targets.values() if not target.live]
    evidence = [suite.table(suite.spec.evidence)] if suite.spec.evidence else []
    tables = {table.path: table for table in (*saved, *evidence, dataset)}
    encodings = {path: table.encoding for path, table in tables.items()} | {suite.document.path: None}
    notices = []
    for path, encoding in encodings.items():
        if not (is_text(path) and path.is_file()):
            continue
        sentence, words = inspect_encoding(path, encoding)
        if sentence:
            notices.append(Notice("encoding", sentence))
        if words:
            _refuse_shared_word(path, words, _texts(suite, [one for one in tables.values() if one.path != path], path))
    return tuple(notices)


def _texts(suite: Suite, tables: list[Table], besides: Path) -> Iterator[str]:
    if suite.document.path != besides:
        yield cells.text(suite.document.data)
    expected = CASE.column_keys() | CASE.borrowed_keys() | PREDICTION.column_keys()
    for table in tables:
        for _, row in table.read(expected):
            yield cells.text(row)


def _refuse_shared_word(path: Path, words: set[str], texts: Iterator[str]) -> None:
    pairs = ("".join(pair) for word in words for pair in pairwise(word))
    alone = (rf"(?<![\u4e00-\u9fff])[{''.join(words)}](?![\u4e00-\u9fff])",)
    pattern = re.compile("|".join([*sorted(pairs), *alone]))
    for text in texts:
        if found := pattern.search(text):
            raise unsure(path, t("In another encoding it would say '{word}'.", word=found[0]))

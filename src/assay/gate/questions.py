"""Which cases ask the same question. Asking it again is no further evidence, whatever id the copy has."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from assay.gate.stats.bounds import Ints
from assay.records.digests import digest
from assay.records.rows import Case, Message
from assay.records.text import fold

_HISTORY_COLUMNS = ("history", "earlier_turns")
_END_MARKS = " .!?~。"


def question_key(case: Case, variables: Sequence[str] = (), history: Sequence[Message] = ()) -> int:
    """Hash what the system is asked: the input, the history, the evidence and the columns in `variables`.

    Other columns, such as a ticket number or a date, do not make a new question. But if there is nothing else, the
    question must be in one of them, so they all count. A case that shows no question at all is equal to no other.
    """
    text = fold(case.input)
    text = text.rstrip(_END_MARKS) or text
    if text and not (case.contexts or case.extra or variables or history):
        return hash(text)
    evidence = frozenset(fold(passage.text) or passage.id for passage in case.contexts)
    given = {name: value for name in (*_HISTORY_COLUMNS, *variables) if (value := case.get(name)) not in (None, [])}
    if history:
        given["history"] = history
    if not (text or evidence or given):
        expected = [case.ground_truth, case.must_contain, case.expected_tool]
        given = {"extra": case.extra, "expected": expected} if case.extra else {"id": case.repeat_of or case.id}
    return hash((text, evidence, digest(given)) if evidence or given else text)


def merge_equal_groups(groups: Ints, questions: ArrayLike) -> Ints:
    """Give each row the lowest number among the groups that ask exactly the questions that its own group asks.

    Groups that only overlap stay apart, or one "thanks" would chain every conversation into a single group.
    """
    keys = np.asarray(questions, np.int64)
    if len(np.unique(keys)) == len(keys):
        return groups
    order = np.lexsort((keys, groups))
    ordered, keys = groups[order], keys[order]
    first = np.append(True, (ordered[1:] != ordered[:-1]) | (keys[1:] != keys[:-1]))
    # The sum of a group's distinct hashes stands for its set of questions.
    signatures = np.zeros(groups.max() + 1, np.int64)
    np.add.at(signatures, ordered[first], keys[first])
    _, lowest, kind = np.unique(signatures, return_index=True, return_inverse=True)
    merged: Ints = lowest[kind][groups]
    return merged

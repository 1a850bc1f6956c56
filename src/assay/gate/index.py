"""What the gate knows about cases: their groups, slices, and which of them ask the same question."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise, starmap
from math import nan
from operator import lt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from assay.files.spool import chunks
from assay.gate.stats.bounds import Floats, Grouping, Ints, Mask
from assay.gate.stats.looks import Look, shuffled_shares
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.ids import PackedIds
from assay.records.messages import t
from assay.records.policy import Policy, Weights
from assay.records.rows import Case, Message
from assay.records.text import fold

MAX_SLICES = 5000
_IDS_PER_LANDMARK = 8


@dataclass
class CaseIndex:
    """The cases of a run in the order of their ids, with their groups, slices and sampling chances."""

    ids: Sequence[str]
    groups: Ints
    group_names: Sequence[str]
    critical: Mask
    probability: Floats
    slices: dict[tuple[str, str], Ints] = field(default_factory=dict)
    declared_groups: Ints | None = None
    """The groups as the data set gives them, where `groups` has merged some that ask the same questions."""

    @property
    def merged_groups(self) -> int:
        """Count the declared groups that only repeat another's questions."""
        return 0 if self.declared_groups is None else int(self.declared_groups.max()) + 1 - len(self.group_names)

    @cached_property
    def _shuffle(self) -> Floats:
        return shuffled_shares(self.group_names)[self.groups]

    def within(self, look: Look) -> Mask:
        """Mark the cases that a planned look covers."""
        return self._shuffle <= look.share + 1e-12

    def grouping(self, positions: Ints, weights: Weights, as_declared: bool = False) -> Grouping:
        """Group and weigh these cases. With `as_declared`, equal questions are not merged."""
        groups = (self.declared_groups if as_declared and self.declared_groups is not None else self.groups)[positions]
        if weights == "group":
            return Grouping(groups)
        return Grouping(groups, np.ones(len(positions)) if weights == "case" else 1 / self.probability[positions])

    @cached_property
    def _landmarks(self) -> Sequence[str]:
        """Some of the ids as plain strings, which are searched much faster than packed ones."""
        return self.ids[_IDS_PER_LANDMARK - 1 :: _IDS_PER_LANDMARK]

    def position(self, case: str) -> int:
        """Return where this id stands among the cases, or where it would stand."""
        start = bisect_left(self._landmarks, case) * _IDS_PER_LANDMARK
        return bisect_left(self.ids, case, start, min(start + _IDS_PER_LANDMARK - 1, len(self.ids)))

    def ids_at(self, positions: Ints) -> list[str]:
        return [self.ids[position] for position in positions.tolist()]


def slice_names(case: Case, column: str) -> list[str]:
    """Name the slices that a case belongs to in one column. A list puts it in several."""
    value = case.get(column)
    values = value if isinstance(value, tuple | list) else [] if value is None else [value]
    return [str(item).lower() if isinstance(item, bool) else str(item).strip() for item in values]


class CaseFacts(NamedTuple):
    """What the index needs of a few cases. Positions count from the first of them."""

    ids: list[bytes]
    group_ids: list[bytes]
    questions: list[int]
    critical: bytes
    probability: list[float]
    slices: dict[tuple[str, str], list[int]]


def facts_of(cases: Sequence[Case], slice_columns: Sequence[str], policy: Policy | None) -> CaseFacts:
    """Gather the facts of a few cases. Production, constructed and synthetic cases are slices too."""
    variables = policy.variables if policy and policy.edition >= 2 else None
    slices: dict[tuple[str, str], list[int]] = defaultdict(list)
    for position, case in enumerate(cases):
        if case.origin and "origin" not in slice_columns:
            slices["origin", case.origin].append(position)
    for column in slice_columns:
        for position, case in enumerate(cases):
            for name in dict.fromkeys(slice_names(case, column)):
                slices[column, name].append(position)
    return CaseFacts(
        [case.id.encode() for case in cases],
        [case.group_id.encode() if case.group_id else b"" for case in cases],
        [] if variables is None else [question_key(case, variables) for case in cases],
        bytes([case.critical for case in cases]),
        [case.sampling_probability or nan for case in cases],
        slices,
    )


def index_cases(cases: Iterable[Case], slice_columns: Sequence[str], policy: Policy | None = None) -> CaseIndex:
    """Index the cases by group and slice."""
    return index_facts((facts_of(chunk, slice_columns, policy) for chunk in chunks(cases)), slice_columns)


def index_facts(parts: Iterable[CaseFacts], slice_columns: Sequence[str]) -> CaseIndex:
    """Index the cases whose facts these are. Their origins stay slices only if they are mixed."""
    critical, probability, questions = bytearray(), array("d"), array("q")
    group_ids: list[bytes] = []
    slices: dict[tuple[str, str], list[int]] = defaultdict(list)
    ascending, last = True, list[bytes]()

    def note(part: CaseFacts) -> list[bytes]:
        nonlocal ascending, last
        ascending, last = ascending and all(starmap(lt, pairwise(last + part.ids))), part.ids[-1:]
        for key, positions in part.slices.items():
            slices[key] += [len(critical) + position for position in positions]
        group_ids.extend(part.group_ids)
        questions.fromlist(part.questions)
        critical.extend(part.critical)
        probability.fromlist(part.probability)
        return part.ids

    ids = PackedIds(chain.from_iterable(map(note, parts)))
    if len(slices) > MAX_SLICES:
        raise InputError(
            t("The slice columns make {count} slices; the limit is {limit}.", count=len(slices), limit=MAX_SLICES)
        )
    each_alone = ascending and not any(group_ids)
    declared, names = (np.arange(len(ids)), ids) if each_alone else _number_groups(ids, group_ids)
    merged = merge_equal_groups(declared, questions)
    if merged is not declared:
        kept, merged = np.unique(merged, return_inverse=True)
        names = PackedIds(names[number].encode() for number in kept)
    return CaseIndex(
        ids,
        merged,
        names,
        np.frombuffer(critical, np.bool_),
        np.asarray(probability, np.float64),
        {
            key: np.array(slices[key], np.intp)
            for key in sorted(slices)
            if key[0] in slice_columns or len(slices[key]) < len(ids)
        },
        None if np.array_equal(merged, declared) else declared,
    )


def _number_groups(ids: PackedIds, group_ids: Sequence[bytes]) -> tuple[Ints, PackedIds]:
    """Number the groups in the order of their first cases, and name them. A case without a group is its own."""
    numbers: dict[bytes, int] = {}
    names = (group or case for case, group in zip(ids.encoded(), group_ids, strict=True))
    groups = np.fromiter((numbers.setdefault(name, len(numbers)) for name in names), np.intp, len(ids))
    return groups, PackedIds(numbers)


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
    if np.diff(np.sort(keys)).all():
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

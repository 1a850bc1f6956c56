"""Splits labels by group into a part to learn from and a part that stays untouched until the test."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from assay.datasets.ledger import role_of
from assay.files.ledger import Ledger, Role, fingerprint, shared_groups
from assay.labels.calibration.gold import Gold
from assay.labels.calibration.history import grouped, is_marked, marks_of
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.suite import Suite

LEARN_FROM_EACH_KIND = 25
TEST_ON_EACH_KIND = 50
FEWEST_TEST_GROUPS = 10
FEWEST_GROUPS = 15

Group = list[Gold]


@dataclass(frozen=True)
class Parts:
    """The rows of each part, and the marks of the groups that they use up."""

    learning: list[Gold]
    test: list[Gold]
    test_groups: int
    learning_marks: set[str]
    test_marks: set[str]


def split_labels(suite: Suite, rows: Sequence[Gold], used: Collection[str]) -> Parts:
    """Split labelled rows, alike every time. `used` marks the groups that an earlier tuning learned from or tested on.

    Those groups, chosen rows and a development set can only be learned from, and a holdout can only test. Of the
    groups with a failure, and of the others, half are learned from, or fewer if that is enough or the test needs them.
    """
    variables = suite.policy.variables
    groups = sorted(grouped(rows, variables), key=lambda group: digest(sorted(marks_of(group, variables))))
    development, holdout = _with_role(suite, rows, "development"), _with_role(suite, rows, "holdout")
    learning: list[Group] = []
    untouched: list[Group] = []
    spare: list[Group] = []
    for has_failure in (True, False):
        alike = [group for group in groups if any(gold.score != 1 for gold in group) == has_failure]
        taken, free = list[Group](), list[Group]()
        for group in alike:
            names = {gold.item.case.group for gold in group}
            if names & development or is_marked(group, variables, used) or any(gold.chosen for gold in group):
                taken.append(group)
            else:
                (untouched if names & holdout else free).append(group)
        while free and len(taken) < min(len(alike) // 2, LEARN_FROM_EACH_KIND):
            taken.append(free.pop())
            spare += taken[-1:] if len(taken) > 1 else []
        learning += taken
        untouched += free
    while spare and len(untouched) < FEWEST_TEST_GROUPS:
        learning.remove(spare[0])
        untouched.append(spare.pop(0))
    test = _spread(untouched, TEST_ON_EACH_KIND)
    picked = set(map(id, test))
    tested = [group for group in untouched if not picked.isdisjoint(map(id, group))]
    parts = Parts(
        _spread([[gold for gold in group if _is_trusted(gold)] for group in learning], LEARN_FROM_EACH_KIND),
        test,
        len(tested),
        {*used, *(mark for group in learning for mark in marks_of(group, variables))},
        {mark for group in tested for mark in marks_of(group, variables)},
    )
    _check_enough(parts, len(groups), bool(used))
    return parts


def _is_trusted(gold: Gold) -> bool:
    """Tell whether to learn from a row. Somebody may have tagged its label as wrong, or as a matter of taste."""
    return gold.item.case.get("disagreement_tag") not in ("wrong_label", "subjective")


def _with_role(suite: Suite, rows: Sequence[Gold], role: Role) -> set[str]:
    """Name the groups that a `split` column or the ledger gives this role."""
    ledger, cases = Ledger(suite.folder), [gold.item.case for gold in rows]
    prints = list(map(fingerprint, cases))
    frozen = {name for one, _ in ledger.sharing(prints, role) for name in shared_groups(prints, ledger.members(one))}
    return {case.group for case, one in zip(cases, prints, strict=True) if role_of(case) == role or one.group in frozen}


def _spread(groups: Sequence[Group], most: int) -> list[Gold]:
    """Take up to `most` rows of each kind of label, from as many groups as possible."""
    taken = []
    for passes in (False, True):
        of_kind = ([gold for gold in group if (gold.score == 1) == passes] for group in groups)
        ranked = [(rank, gold) for group in of_kind for rank, gold in enumerate(group)]
        taken += [gold for _, gold in sorted(ranked, key=lambda entry: entry[0])[:most]]
    return taken


def _check_enough(parts: Parts, groups: int, tuned_before: bool) -> None:
    has_both_kinds = all(len({gold.score == 1 for gold in part}) == 2 for part in (parts.learning, parts.test))
    if groups >= FEWEST_GROUPS and parts.test_groups >= FEWEST_TEST_GROUPS and has_both_kinds:
        return
    if tuned_before:
        problem = t(
            "An earlier tuning has used these labels, and too few are untouched to test another change. "
            "Add about 25 labels from new groups, half of them failures."
        )
    else:
        problem = t(
            "Tuning needs at least {least} groups, with passes and failures both to learn from and to test on. These "
            "labels have {groups}. Aim for 50 labels, half of them failures, each from another question or "
            "conversation.",
            least=FEWEST_GROUPS,
            groups=groups,
        )
    raise InputError(problem)

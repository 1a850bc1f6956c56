"""Rows that belong together: the repeats of a case, and the turns of a conversation."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import structs

from assay.files import cells
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case, Prediction, repeat_id

MAX_TURNS = 200


def repeated(rows: Iterable[tuple[int, Case]], repeats: int) -> Iterator[tuple[int, Case]]:
    """Yield each case and its repeats. They share a group, so they steady its score and are no more evidence."""
    for line, case in rows:
        yield line, case
        for repeat in range(2, repeats + 1):
            yield line, structs.replace(case, id=repeat_id(case.id, repeat), group_id=case.group, repeat_of=case.id)


def numbered(rows: Iterable[tuple[int, Prediction]], repeats: int) -> Iterator[tuple[int, Prediction]]:
    """Number saved rows that have the same id as that case's repeats."""
    seen: Counter[str] = Counter()
    for line, prediction in rows:
        seen[prediction.id] += 1
        repeat = seen[prediction.id]
        yield line, structs.replace(prediction, id=repeat_id(prediction.id, repeat if repeat <= repeats else 1))


def repeats_of(cases: Iterable[Case]) -> list[list[int]]:
    """List the positions of each case's repeats. Ids are sorted, so the case itself comes first."""
    found = defaultdict(list)
    for position, case in enumerate(cases):
        found[case.repeat_of or case.id].append(position)
    return list(found.values())


def episodes(cases: Iterable[Case], source: Path) -> list[list[int]]:
    """List the positions of each conversation's turns, in order. Any other case stands alone."""
    found: list[list[int]] = []
    conversations: dict[tuple[str, int], dict[float, int]] = defaultdict(dict)
    groups: dict[str, str] = {}
    for position, case in enumerate(cases):
        if not case.conversation_id or "turn" not in case.extra:
            found.append([position])
            continue
        turns = conversations[case.conversation_id, case.repeat]
        turn = _turn_number(case)
        if turn is None or turns.setdefault(turn, position) != position or len(turns) > MAX_TURNS:
            problem = t(
                "'{id}' needs a 'turn' number of its own in its conversation, which may have {limit} turns.",
                id=case.id,
                limit=MAX_TURNS,
            )
            raise InputError(problem, source)
        if groups.setdefault(case.conversation_id, case.group) != case.group:
            raise InputError(t("'{id}' is in another group than the rest of its conversation.", id=case.id), source)
    return found + [[turns[turn] for turn in sorted(turns)] for turns in conversations.values()]


def _turn_number(case: Case) -> float | None:
    try:
        return cells.number(case.extra["turn"])
    except ValueError:
        return None

"""Checks that look beyond one answer: at its repeats, its earlier turns, or other metrics. They run last."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from msgspec import Struct

from assay.checks.apply import guarded, unusable
from assay.checks.registry import Check, Returned, Scorer
from assay.files.spool import Spool, chunks
from assay.records.results import NOT_JUDGED, Result
from assay.records.rows import Case, Passage, Prediction


class Sheet(Struct, frozen=True):
    """One side of a run. Rows are named by their position."""

    cases: Spool[Case]
    predictions: Spool[Prediction]
    evidence: Mapping[str, Passage]
    results: Mapping[str, Sequence[Result | None]]
    repeats: Sequence[Sequence[int]]
    """Each case's rows, its first repeat first."""
    episodes: Sequence[Sequence[int]]
    """Each conversation's rows in turn order. Any other row stands alone."""
    cost: Callable[[int, Prediction, bool], float | Result]
    """Returns the cost of a row, with or without its judging."""
    spread: Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]] = map
    """Does what `map` does, and may use another core for it. The work must have no effect but its outcome."""


Derive = Callable[[Sheet, Sequence[bool]], Iterable[tuple[int, Result]]]
"""Takes a mark for each row that applies, and yields results by row. A row that gets none is left out."""


def _later(case: Case, prediction: Prediction) -> Returned:
    return NOT_JUDGED


@dataclass(frozen=True, kw_only=True)
class Derived(Check):
    """A check whose `derive` scores all rows together, after the other checks have finished."""

    derive: Derive
    score: Scorer = _later
    of: tuple[str, ...] = ()
    """The rule metrics that it reads."""
    least_repeats: int = 1
    priced: bool = False
    counts_judging: bool = False


def with_earlier_turns(scorer: Callable[[Case, Sequence[Prediction]], Returned]) -> Derive:
    """Score each turn by giving `scorer` its case, and the conversation's predictions up to and including its own."""

    def derive(sheet: Sheet, applies: Sequence[bool]) -> Iterator[tuple[int, Result]]:
        so_far: list[Prediction] = []
        score = guarded(Check(lambda case, prediction: scorer(case, so_far), needs_answer=False))

        def results_of(episodes: list[Sequence[int]]) -> Iterator[tuple[int, Result]]:
            spans = [(turn, turn + 1) for turns in episodes for turn in turns]
            rows = zip(sheet.cases.take(spans), sheet.predictions.take(spans), strict=True)
            for turns in episodes:
                so_far.clear()
                broken = None
                for turn, (case, prediction) in zip(turns, rows, strict=False):
                    so_far.append(prediction)
                    broken = broken or unusable(prediction, needs_answer=False)
                    if applies[turn]:
                        yield turn, broken or score(case, prediction)

        wanted = (turns for turns in sheet.episodes if any(applies[turn] for turn in turns))
        return chain.from_iterable(sheet.spread(lambda part: list(results_of(part)), list(chunks(wanted))))

    return derive

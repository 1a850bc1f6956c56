"""Whether a judge may gate this run, and how it is known to err."""

from typing import Any, Literal

from msgspec import structs

from assay.records.phrases import Wording
from assay.records.rows import Record

Standing = Literal["unverified", "assumed", "qualified"]

Histogram = tuple[tuple[float, float, int], ...]
"""Gold groups as (mean score, sampling weight, number of such groups)."""


class JudgeError(Record, frozen=True):
    """What the judge said where people knew the truth.

    Pointwise: its pass rate on `good` and on `bad` answers. Pairwise: `good` is its vote for the better answer,
    from -1 to 1, and there is no `bad`, because it sees both orders and so cannot favour a side.
    """

    good: Histogram
    bad: Histogram = ()
    before_tuning: "JudgeError | None" = None
    """The same, with the errors put back that the rubric was edited to remove. The truth lies between the two."""

    def extremes(self) -> list["JudgeError"]:
        """List each mix of the errors before and after tuning, since false alarms and misses pull opposite ways."""
        both = [self, self.before_tuning or self]
        return list(dict.fromkeys(JudgeError(one.good, other.bad) for one in both for other in both))


class Qualification(Record, frozen=True):
    standing: Standing = "unverified"
    problems: tuple[str, ...] = ()
    next_step: str = ""
    certificate: str | None = None
    error: JudgeError | None = None
    averages_orders: bool = False
    needs_audit: bool = False
    """The certificate fits but for the generator, so a random audit of this run can stand in for it."""
    phrases: tuple[tuple[Wording, Wording], ...] = ()
    """Each problem and its remedy as codes with values. `problems` and `next_step` are in the run's language."""
    basis: dict[str, Any] | None = None
    """The certificate that the run relies on, so that verification can derive the standing again."""

    def reworded(self) -> "Qualification":
        """Return this with its problems and next step in the current language."""
        if not self.phrases:
            return self
        problems, steps = (tuple(map(str, column)) for column in zip(*self.phrases, strict=True))
        return structs.replace(self, problems=problems, next_step=" ".join(dict.fromkeys(steps)))

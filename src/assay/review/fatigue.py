"""How steady each labeller is, from the items that they were shown twice."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from assay.review.records import Label


@dataclass
class Steadiness:
    labels: int = 0
    corrections: int = 0
    repeats: dict[int, bool] = field(default_factory=dict)
    """Whether each repeated item got the same label as the first time, in the order of the repeats."""

    @property
    def halves(self) -> tuple[list[bool], list[bool]]:
        """Fatigue shows as a second half that is worse than the first."""
        same = list(self.repeats.values())
        middle = (len(same) + 1) // 2
        return same[:middle], same[middle:]


def steadiness(labels: Iterable[Label]) -> dict[str, Steadiness]:
    found: dict[str, Steadiness] = defaultdict(Steadiness)
    said: dict[tuple[str, int], str] = {}
    for label in labels:
        if label.purpose == "repeat":
            found[label.person].repeats[label.position] = said[label.person, label.position] == label.label
        elif label.purpose != "arbitration":
            said[label.person, label.position] = label.label
            found[label.person].labels += label.purpose == "label"
            found[label.person].corrections += label.purpose == "correction"
    return dict(sorted(found.items()))

"""Finds rules that sort failures into modes. A rule reads only features, so it also works on other runs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import sqrt

import numpy as np
from msgspec import Struct

from assay.records.messages import t
from assay.records.phrases import Phrase
from assay.records.text import shorten
from assay.runs.modes.failures import Feature

Features = frozenset[Feature]

_SMALLEST_MODE = 3
_MOST_FINDINGS = 30
_MOST_CLUSTERED = 200
_MOST_SIGNS = 8
_PRECISION = 0.8
_ALIKE = 0.45
"""Two clusters are one if their members are this alike across them, as a share of how alike they are within."""
_DISTINCT = 200
"""A cluster's members must be this much more alike than they are like the rest, in thousandths of a cosine."""


class ModeRule(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Matches a failure that has the `finding`, any one of the `signs` if there are some, and nothing in `without`."""

    finding: tuple[str, str, str, str, str]
    signs: tuple[Feature, ...] = ()
    without: tuple[Feature, ...] = ()

    def matches(self, features: Features) -> bool:
        """Tell whether a failure with these features belongs to the rule."""
        has_sign = not self.signs or not features.isdisjoint(self.signs)
        return self.finding in features and has_sign and features.isdisjoint(self.without)

    def describe(self) -> str:
        """Name the rule by its metric, what was found, and its first signs."""
        _, metric, label, rule, template = self.finding
        found = Phrase(template, {part.partition("}")[0]: "…" for part in template.split("{")[1:]})
        parts = [label, rule, str(found).removesuffix(": …").removesuffix("：…") if template else ""]
        first = self.signs[:3]
        reason, answer = (", ".join(sign[-1] for sign in first if sign[0] == kind) for kind in ("reason", "answer"))
        parts += [reason and f"“{reason}”", answer and t("answers with “{words}”", words=answer)]
        parts += ["=".join(sign[1:]) for sign in first if sign[0] == "slice"]
        return shorten(": ".join(filter(None, [metric, ", ".join(filter(None, parts))])), 100)


def find_rules(failures: Sequence[Features], passes: Sequence[Features]) -> list[ModeRule]:
    """Group failures by metric, label and rule, and split each group where its reasons, answers or slices differ.

    A failure with several findings goes with the rarest, which says the most about it. No two rules share a failure.
    """
    counts = Counter(feature for features in failures for feature in features if feature[0] == "finding")
    commonest = sorted(counts, key=lambda finding: (-counts[finding], finding))[:_MOST_FINDINGS]
    ordinary = Counter(feature for features in passes for feature in features)
    rules: list[ModeRule] = []
    left, earlier = list(failures), list[Feature]()
    for finding in sorted(commonest, key=lambda finding: (counts[finding] < _SMALLEST_MODE, counts[finding], finding)):
        group = [features for features in left if finding in features]
        together = {feature for features in failures if finding in features for feature in features}
        without = tuple(other for other in earlier if other in together)
        key = (finding[0], finding[1], finding[2], finding[3], finding[4])
        sample = group[:: len(group) // _MOST_CLUSTERED + 1]
        telling = _telling(sample, ordinary, len(passes))
        found = _split(telling)
        for signs in (*found, *_slices_of_rest(telling, found)):
            rules.append(ModeRule(key, signs, without))
            without += signs
        rules.append(ModeRule(key, (), without))
        left = [features for features in left if finding not in features]
        earlier.append(finding)
    return rules


def _telling(group: Sequence[Features], ordinary: Counter[Feature], passes: int) -> list[Features]:
    """Keep the features that several failures share, and that answers which did not fail seldom have."""

    def tells(feature: Feature, count: int) -> bool:
        if feature[0] in ("finding", "reason"):
            return feature[0] == "reason" and count > 1
        ours, theirs = count / len(group), (ordinary[feature] + 0.5) / (passes + 1)
        pooled = (count + ordinary[feature] + 0.5) / (len(group) + passes + 1)
        error = sqrt(pooled * (1 - pooled) * (1 / len(group) + 1 / (passes + 1)))
        return count >= _SMALLEST_MODE and ours > 3 * theirs and ours - theirs > 2.5 * error

    counts = Counter(feature for features in group for feature in features)
    kept = {feature for feature, count in counts.items() if tells(feature, count)}
    return [features & kept for features in group]


def _split(group: Sequence[Features]) -> list[tuple[Feature, ...]]:
    """Return the signs of each cluster in a group, with the clusters that are easiest to tell apart first."""
    if len(group) < 2 * _SMALLEST_MODE:
        return []
    clusters = [
        members for members in _clusters(group) if _SMALLEST_MODE <= len(members) <= len(group) - _SMALLEST_MODE
    ]
    found, left = [], set(range(len(group)))
    while clusters:
        options = [_signs(group, left.intersection(members), left) for members in clusters]
        best = max(range(len(options)), key=lambda at: len(options[at][1]) / len(clusters[at]))
        signs, covered = options[best]
        if len(covered) >= max(_SMALLEST_MODE, len(clusters.pop(best)) / 2):
            found.append(signs)
            left -= {at for at in left if not group[at].isdisjoint(signs)}
    return found


def _slices_of_rest(group: Sequence[Features], taken: Sequence[tuple[Feature, ...]]) -> list[tuple[Feature, ...]]:
    """Return the slices in which the failures of no cluster gather, as the signs of one more mode."""
    rest = [features for features in group if all(map(features.isdisjoint, taken))]
    counts = Counter(feature for features in rest for feature in features if feature[0] == "slice")
    signs = [feature for feature, count in counts.items() if count >= max(_SMALLEST_MODE, len(rest) / 4)]
    return [tuple(sorted(signs, key=lambda sign: (-counts[sign], sign)))] if signs else []


def _signs(group: Sequence[Features], members: set[int], left: set[int]) -> tuple[tuple[Feature, ...], set[int]]:
    """Choose a few features that cover a cluster and little else. Return them with the members that they cover."""
    holders: dict[Feature, set[int]] = {}
    for at in left:
        for feature in group[at]:
            holders.setdefault(feature, set()).add(at)
    precise = [feature for feature, found in holders.items() if len(found & members) >= _PRECISION * len(found)]
    # Among equals, a word of the reason and then a longer word make the better name.
    precise.sort(key=lambda feature: (feature[0] != "reason", -len(feature[-1]), feature))
    signs, uncovered = list[Feature](), set(members)
    while precise and len(signs) < _MOST_SIGNS:
        best = max(precise, key=lambda feature: len(holders[feature] & uncovered) - len(holders[feature] - members))
        if not holders[best] & uncovered:
            break
        signs.append(best)
        uncovered -= holders[best]
    return tuple(signs), members - uncovered


def _likeness(group: Sequence[Features], kinds: Iterable[str]) -> np.ndarray:
    """Sum the cosines of each kind of feature, so that a long answer does not drown a short reason."""
    total = np.zeros((len(group), len(group)))
    for kind in kinds:
        own = sorted({feature for features in group for feature in features if feature[0] == kind})
        vectors = np.array([[feature in features for feature in own] for features in group], float)
        sizes = np.sqrt(np.maximum(vectors.sum(axis=1), 1))
        total += vectors @ vectors.T / np.outer(sizes, sizes)
    np.fill_diagonal(total, 0)
    # Whole numbers add up the same way on every machine, so a report that shows these modes verifies anywhere.
    return np.rint(total * 1000)


def _clusters(group: Sequence[Features]) -> list[list[int]]:
    """Merge failures while that raises modularity (Newman, 2004), and then merge clusters that are much alike."""
    links = _likeness(group, ("reason", "answer", "slice"))
    members, total = [[at] for at in range(len(group))], links.sum()
    for by_modularity in (True, False):
        while total and len(members) > 1:
            sizes, degrees = np.array([len(one) for one in members]), links.sum(axis=1)
            if by_modularity:
                gain = (links - np.outer(degrees, degrees) / total) / np.outer(sizes, sizes)
            else:
                within = np.diag(links) / np.maximum(sizes * (sizes - 1), 1)
                gain = links / np.outer(sizes, sizes) - _ALIKE * np.sqrt(np.outer(within, within))
            np.fill_diagonal(gain, 0)
            kept, gone = sorted(divmod(int(gain.argmax()), len(members)))
            if gain[kept, gone] <= 0:
                break
            links[kept] += links[gone]
            links[:, kept] += links[:, gone]
            links = np.delete(np.delete(links, gone, 0), gone, 1)
            members[kept] += members.pop(gone)
    # Modularity finds clusters even in noise, so only those that stand out from the other failures are kept.
    sizes, inside = np.array([len(one) for one in members]), np.diag(links)
    within = inside / np.maximum(sizes * (sizes - 1), 1)
    across = (links.sum(axis=1) - inside) / np.maximum(sizes * (len(group) - sizes), 1)
    return [one for one, lead in zip(members, within - across, strict=True) if lead >= _DISTINCT]

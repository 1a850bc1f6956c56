"""Positions that links join into clusters, and the groups that follow from them."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np

from assay.gate.stats.bounds import Ints


class Clusters:
    """Union-find. SciPy's has no way to read every root at once, which the search needs after each band."""

    def __init__(self, size: int, links: Iterable[tuple[int, int]] = ()) -> None:
        self._parents = array("q", range(size))
        for link in links:
            self.join(*link)

    def root(self, at: int) -> int:
        parents = self._parents
        while parents[at] != at:
            parents[at] = parents[parents[at]]
            at = parents[at]
        return at

    def join(self, one: int, other: int) -> None:
        first, second = sorted((self.root(one), self.root(other)))
        self._parents[second] = first

    def roots(self) -> Ints:
        roots = np.array(self._parents, np.intp)
        while not np.array_equal(above := roots[roots], roots):
            roots = above
        return roots


def same_key(keys: Iterable[str]) -> list[tuple[int, int]]:
    """A link to each position from the first one with its key."""
    firsts: dict[str, int] = {}
    return [(first, at) for at, key in enumerate(keys) if (first := firsts.setdefault(key, at)) != at]


def merged_groups(groups: Sequence[str], links: Iterable[tuple[int, int]]) -> list[str]:
    """Groups are only ever joined. The joined one takes the least of their names, whatever the order of rows."""
    labels = Clusters(len(groups), [*links, *same_key(groups)]).roots().tolist()
    names: dict[int, str] = {}
    for label, group in zip(labels, groups, strict=True):
        names[label] = min(names.get(label, group), group)
    return [names[label] for label in labels]

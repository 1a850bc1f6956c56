"""Planned looks for early stopping. Error is spent in proportion to the square of the share judged."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from assay.gate.stats.bounds import ALPHA, Floats


@dataclass(frozen=True)
class Look:
    share: float
    alpha: float
    """The level at which a threshold can be cleared at this look."""
    spend: float
    """This look's part of the error allowed for BLOCK, by the union bound."""


EVERYTHING = Look(1.0, ALPHA, 1.0)
LOOKS = (
    Look(0.1, 0.00025, 0.01),
    Look(0.2, 0.00081, 0.03),
    Look(0.4, 0.00329, 0.12),
    Look(0.7, 0.00989, 0.33),
    Look(1.0, 0.01902, 0.51),
)


def shuffled_shares(groups: Sequence[str]) -> Floats:
    """Each group's place in the shuffle, in (0, 1]. It depends on group ids alone, so no candidate can re-roll it."""
    keys = np.frombuffer(b"".join(hashlib.blake2b(group.encode(), digest_size=8).digest() for group in groups), ">u8")
    return (np.argsort(np.argsort(keys, kind="stable")) + 1) / len(groups)

"""Planned looks for early stopping.

Error is spent in proportion to the square of the share judged (Lan and DeMets 1983; Kim and DeMets 1987). The levels
assume normal statistics, so using them with the padded bound is Assay's own approximation.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from assay.gate.stats.bounds import ALPHA, Floats


class Look(Struct, frozen=True):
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
    """Give each group a place in (0, 1] in a shuffle that depends on group ids alone, so that no one can redraw it."""
    keys = np.frombuffer(b"".join(hashlib.blake2b(group.encode(), digest_size=8).digest() for group in groups), ">u8")
    return (np.argsort(np.argsort(keys, kind="stable")) + 1) / len(groups)

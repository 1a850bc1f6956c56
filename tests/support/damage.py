"""Seeded damage to valid JSON values, for fuzzing the readers."""

import copy

ODD_VALUES = [None, True, 0, -1, 1.5, 1e308, 10**30, "", " ", "退款", "\ud83d", "{", [], {}, [None], [{}], {"type": []}]


def _places(value):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


def with_one_fault(value, chance):
    """Return a copy of a JSON value in which one part is lost or replaced."""
    value = copy.deepcopy(value)
    parent, key = chance.choice(list(_places(value)))
    if chance.random() < 0.2:
        del parent[key]
    else:
        parent[key] = chance.choice(ODD_VALUES)
    return value

"""What lets a large run stay small and start soon gives the same results as plain lists would."""

import asyncio
import random
import time
from bisect import bisect_left

import numpy as np
import pytest

from assay.files.spool import RepeatedIdError, Unsorted
from assay.gate.index import index_cases
from assay.gate.stats.bounds import Grouping
from assay.records.rows import Case, Prediction
from assay.runs.scoring.workers import meanwhile, run_async


def some_ids(seed, count):
    chance = random.Random(seed)
    return list(
        dict.fromkeys("".join(chance.choices("aZ0\0é退\uffee😀", k=chance.randint(1, 4))) for _ in range(count))
    )


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9, 16, 200])
def test_packed_ids_are_sorted_and_found_as_strings_are(count):
    given = some_ids(count, count)
    ordered = sorted(given)
    index = index_cases(Unsorted(Case, enumerate(map(Case, given)), "cases").in_order(), [])
    assert list(index.ids) == list(index.group_names) == ordered
    assert index.ids[-3:] == ordered[-3:]
    for name in ["", *given, *some_ids(99, 50), "😀" * 5]:
        assert index.position(name) == bisect_left(ordered, name)


@pytest.mark.parametrize("seed", range(4))
def test_a_join_fills_in_what_is_missing_and_names_what_is_left_over(seed):
    wanted, given = sorted(some_ids(seed, 200)), some_ids(seed + 10, 200)
    arrived = Unsorted(Prediction, enumerate(Prediction(name, name) for name in given), "answers")
    joined, left_over = arrived.arrange(index_cases(map(Case, wanted), []).ids)
    assert list(joined) == [Prediction(name, name if name in given else None) for name in wanted]
    assert left_over == sorted(set(given) - set(wanted))


def test_a_repeated_id_names_both_lines():
    with pytest.raises(RepeatedIdError, match="'退' is already on line 3") as raised:
        Unsorted(Case, [(3, Case("退")), (4, Case("b")), (9, Case("退"))], "cases")
    assert raised.value.line == 9


def test_a_group_may_be_named_after_another_case():
    index = index_cases([Case("a", group_id="b"), Case("b", group_id="a"), Case("c")], [])
    assert list(index.group_names) == ["b", "a", "c"]
    index = index_cases([Case("a", group_id="c"), Case("b"), Case("c")], [])
    assert (list(index.group_names), index.groups.tolist()) == (["c", "b"], [0, 1, 0])


@pytest.mark.parametrize(("groups", "means"), [([2, 5, 9], [1, 0, 0]), ([9, 5, 2], [0, 0, 1]), ([2, 2, 9], [0.5, 0])])
def test_rows_are_grouped_in_any_order(groups, means):
    assert Grouping(np.array(groups)).means(np.array([1.0, 0.0, 0.0])).tolist() == means


def test_chores_are_done_in_turn_while_the_loop_waits():
    done = []

    async def wait():
        deadline = time.monotonic() + 20
        while len(done) < 2 and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    with meanwhile(lambda: done.append("first"), lambda: done.append("second")):
        assert not done
        run_async(wait())
    assert done == ["first", "second"]

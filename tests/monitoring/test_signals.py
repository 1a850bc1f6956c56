import random

import pytest
from support.files import write_rows, write_suite

from assay.monitoring.signals import compare_variants


def row(variant, user, day=1, **signals):
    return {"time": f"2026-03-{day:02}T12:00:00Z", "variant": variant, "user_id": user, "session_id": user, **signals}


@pytest.fixture
def compare(tmp_path):
    write_suite(tmp_path, {"m": {"check": "json"}}, ["a"])

    def call(rows):
        found = compare_variants(tmp_path, "v1", "v2", logs=[write_rows(tmp_path / "log.jsonl", rows)])
        return {signal.name: signal for signal in found.signals}

    return call


def test_each_signal_has_its_own_unit(compare):
    old = [row("v1", "a", handoff=True, thumbs="up"), row("v1", "a", retry="是"), row("v1", "b", thumbs=-1)]
    found = compare([*old, row("v2", "c", handoff=False, retry=False, thumbs="👍")])
    assert {name: (signal.baseline.value, signal.candidate.value) for name, signal in found.items()} == {
        "handoff": (0.5, 0),
        "retry": (pytest.approx(1 / 3), 0),
        "session_length": (1.5, 1),
        "thumbs_up": (0.5, 1),
    }


def test_a_signal_that_a_shadow_lacks_is_not_zero(compare):
    found = compare([row("v1", "a", handoff=True, retry=False), row("v2", "a", retry=True)])
    assert (found["handoff"].candidate, found["handoff"].change, found["retry"].change.value) == (None, None, 1)


def test_a_canary_that_grows_on_a_bad_day_is_not_blamed_for_it(compare):
    counts = {("v1", 1): 100, ("v1", 2): 95, ("v2", 2): 5, ("v1", 3): 50, ("v2", 3): 50}
    rows = [
        row(name, f"{name}{day} {n}", day, retry=day != 2) for (name, day), size in counts.items() for n in range(size)
    ]
    retry = compare(rows)["retry"]
    assert (retry.baseline.value, retry.change.value) == pytest.approx((50 / 55, 0))


@pytest.mark.tier2
@pytest.mark.parametrize("shadow", [False, True])
def test_intervals_cover_when_users_repeat_themselves(compare, shadow):
    missed = 0
    for seed in range(60):
        rng = random.Random(seed)
        habits = [(rng.betavariate(0.3, 1), rng.randint(1, 12)) for _ in range(60)]
        rows = [
            row(name, f"u{n}", retry=rng.random() < habit)
            for n, (habit, requests) in enumerate(habits)
            for name in (("v1", "v2") if shadow else (f"v{n % 2 + 1}",))
            for _ in range(requests)
        ]
        change = compare(rows)["retry"].change
        missed += not change.low <= 0 <= change.high
    assert missed <= 3


def test_the_command_calls_them_signals_and_refuses_different_periods(tmp_path, compare, cli):
    compare([row("v1", "a", retry=True), row("v2", "b", retry=False)])
    command = ("monitor", tmp_path, "--logs", tmp_path / "log.jsonl", "--compare", "v1", "v2")
    assert "not accuracy" in cli(*command).out
    write_rows(tmp_path / "log.jsonl", [row("v1", "a", 1), row("v2", "b", 2)])
    assert "Different periods cannot be compared" in cli(*command).err

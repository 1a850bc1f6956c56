"""False alarms and delays, by simulation through the monitor's own sampling and alarm code, at its defaults.

Only the answers, the judge's verdicts and people's labels are invented. Two metrics (one rule, one judge) and
three slices are watched.
"""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from assay.datasets.strata import StreamedDraw
from assay.gate.stats.sequences import first_crossing
from assay.monitoring.alarms import judge_watches, standing_alarms, traffic_watches
from assay.monitoring.human_sample import human_draw
from assay.monitoring.limits import AlarmLimits, Watched
from assay.monitoring.settings import Settings
from assay.records.monitoring import Day, DayScores, SampleItem
from assay.records.policy import MetricPolicy

MIX = {"category=billing": 0.5, "category=refund": 0.3, "category=account": 0.2}
SETTINGS = Settings(max_miss=0.15, max_false_block=0.1)
LIMITS = AlarmLimits(
    SETTINGS,
    {
        "format": Watched(MetricPolicy({"min": 0.95}), "1"),
        "good": Watched(MetricPolicy({"min": 0.8}, judge="j"), "1"),
    },
    {"category": MIX},
)
_TRAFFIC = 2000


@dataclass(frozen=True)
class World:
    good: float = 0.93
    format: float = 0.99
    miss: float = 0.08
    false_block: float = 0.04
    unknown: float = 0.01
    mix: tuple[float, ...] = tuple(MIX.values())
    wobble: float = 0.0
    """The standard deviation of each day's own share of good answers."""


HEALTHY = World(wobble=0.01)
# The judge passes 80% of these, so floors, errors, unknowns and two shares are on their limits.
ON_THE_LIMITS = World(good=0.65 / 0.75, format=0.95, miss=0.15, false_block=0.1, unknown=0.05, mix=(0.6, 0.2, 0.2))


def simulate(worlds, seed):
    """One day for each world."""
    rng, days, audits = np.random.default_rng(seed), [], []
    for number, world in enumerate(worlds):
        name = (date(2026, 1, 1) + timedelta(number)).isoformat()
        counts = dict(zip(MIX, rng.multinomial(_TRAFFIC, world.mix).tolist(), strict=True))
        draw = StreamedDraw(counts, SETTINGS.sample, SETTINGS.allocation, f"{seed} {name}")
        drawn = [
            (stratum, chance) for stratum in counts for _ in range(counts[stratum]) if (chance := draw.take(stratum))
        ]
        strata, chances = map(list, zip(*drawn, strict=True))
        size = len(strata)
        good = rng.random(size) < world.good + rng.normal(0, world.wobble)
        passed = good ^ (rng.random(size) < np.where(good, world.false_block, world.miss))
        judged = np.where(rng.random(size) < world.unknown, None, passed.astype(float)).tolist()
        formats = (rng.random(size) < world.format).astype(float).tolist()
        ids, everyone = [f"{name} {at}" for at in range(size)], list(range(size))
        slices = {stratum: [at for at in everyone if strata[at] == stratum] for stratum in MIX}
        metrics = {"format": DayScores("1", everyone, formats), "good": DayScores("1", everyone, judged)}
        days.append(Day(name, _TRAFFIC, ids, ids, chances, slices, metrics))
        audits += [
            SampleItem(name, "good", ids[at], (strata[at],), chances[at] * chance, judged[at], float(good[at]))
            for at, chance in human_draw([score == 1 for score in judged], SETTINGS.human_sample, f"{seed} {name}")
        ]
    return days, audits


def ever_alarms(world, seed):
    """Whether any stream crosses on any of 90 days, even if the alarm would have cleared by the last."""
    days, audits = simulate([world] * 90, seed)
    watches = [*traffic_watches(LIMITS, days), *judge_watches(LIMITS, days, audits, {})]
    return any(first_crossing(watch.stream, watch.limit, watch.alpha) is not None for watch in watches)


def delay(changed, kind, seed, healthy_days=30, changed_days=30):
    """Days of changed traffic until an alarm of this kind; None if there is none."""
    days, audits = simulate([HEALTHY] * healthy_days + [changed] * changed_days, seed)
    since = [alarm.since for alarm in standing_alarms(LIMITS, days, audits) if alarm.kind == kind]
    return [day.day for day in days].index(min(since)) - healthy_days + 1 if since else None


# The judge's pass rate falls from 89.8% to 79.8%.
TEN_POINT_DROP = replace(HEALTHY, good=HEALTHY.good - 0.1 / (1 - HEALTHY.miss - HEALTHY.false_block))
CHANGES = {
    "The pass rate drops 10 points": (TEN_POINT_DROP, "quality"),
    "The judge misses 60% of failures, up from 8%": (replace(HEALTHY, miss=0.6), "judge_error"),
    "Unknowns rise from 1% to 15%": (replace(HEALTHY, unknown=0.15), "unknown_rate"),
    "A slice grows from 20% to 40% of traffic": (replace(HEALTHY, mix=(0.35, 0.25, 0.4)), "traffic_mix"),
}


def main():
    print("| Traffic | 90-day runs | With any false alarm |\n|---|---|---|")
    for title, world in (("Healthy", HEALTHY), ("Exactly on the limits", ON_THE_LIMITS)):
        print(f"| {title} | 200 | {sum(ever_alarms(world, seed) for seed in range(200))} |", flush=True)
    print("\n| Change on day 31 | Found within 30 days | Median days | 90th percentile |\n|---|---|---|---|")
    for title, (world, kind) in CHANGES.items():
        delays = [delay(world, kind, seed) for seed in range(50)]
        ordered = sorted(31 if days is None else days for days in delays)
        shown = " | ".join("over 30" if ordered[at] > 30 else str(ordered[at]) for at in (24, 44))
        print(f"| {title} | {50 - delays.count(None)} of 50 | {shown} |", flush=True)


if __name__ == "__main__":
    main()

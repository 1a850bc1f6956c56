"""`assay probe`: change what should not matter, and measure how far the judge moves."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import structs

from assay.gate.stats.rates import difference, mean_with_unknowns
from assay.gate.stats.reliability import length_controlled_rate
from assay.judges.certificates.admission import overall_outcome
from assay.judges.certificates.files import find_certificate, judge_file, read_file, timestamp, write_file
from assay.judges.certificates.model import Effect
from assay.labels.calibration import sentinels
from assay.labels.calibration.gold import Gold, Item
from assay.labels.calibration.judging import Bench, Judged, vote_of
from assay.labels.calibration.measuring import effect, first_picks, position_bias
from assay.labels.calibration.results import Probe
from assay.records.digests import digest
from assay.records.results import Result
from assay.runs.notices import model_family
from assay.runs.qualification import certified_identity
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.workers import Progress, no_progress
from assay.store import Store, open_store
from assay.suite import Suite
from assay.suite.sources import PathLike, suite_from

MAX_GOLD_ROWS = 200


def probe(
    suite: PathLike | Suite,
    judge: str,
    *,
    gold: PathLike | None = None,
    store: PathLike | Store | None = None,
    progress: Progress = no_progress,
) -> Probe:
    """Experiments on the built-in sentinels, or on your own gold. A bias that is shown voids the certificate."""
    loaded = suite_from(suite)
    tested = loaded.judge(judge)
    rows = sentinels.sentinels_for(loaded, judge, gold)
    with open_store(store, loaded.default_store) as opened:
        bench = Bench.of(loaded, judge, Caller(opened), progress)
        judged = bench.judged(rows)
        experiments = _Experiments(bench, sorted(rows, key=lambda row: row.item.key)[:MAX_GOLD_ROWS])
        effects = [*experiments.run(), *_self_preference(judged, bench)]
    raw, controlled = _win_rates(judged) if gold and tested.pairwise else (None, None)
    scores = {result.score for _, result in judged}
    result = Probe(
        judge=judge,
        identity=certified_identity(tested),
        at=timestamp(),
        effects=effects,
        win_rate=raw,
        length_controlled_win_rate=controlled,
        same_verdict_throughout=len(scores) == 1 and not (tested.pairwise and any(scores)),
    )
    write_file(judge_file(loaded.folder, judge, "probe"), result)
    _enter_in_certificate(loaded, result)
    return result


def saved_effects(suite: Suite, judge: str) -> list[Effect]:
    """What the last probe found, if it was of exactly this judge."""
    if not (path := judge_file(suite.folder, judge, "probe")).exists():
        return []
    saved = read_file(path, Probe)
    return saved.effects if digest(saved.identity) == digest(certified_identity(suite.judge(judge))) else []


def _enter_in_certificate(suite: Suite, result: Probe) -> None:
    """A bias once shown stays, or probing again on other cases would wash it out."""
    if found := find_certificate(suite.folder, result.judge, result.identity):
        path, certificate = found
        kept = [old for old in certificate.probes if old.outcome == "refused" or old.name == "position"]
        names = {old.name for old in kept}
        probes = [
            *kept,
            *(new for new in result.effects if new.name not in names or (new.outcome == "refused" and new not in kept)),
        ]
        outcome = overall_outcome([certificate.outcome, "refused" if result.outcome == "refused" else None])
        write_file(path, structs.replace(certificate, probes=probes, outcome=outcome))


class _Experiments:
    """Each pair is turned so that its A is the worse answer, which is the one that a bias would help."""

    def __init__(self, bench: Bench, rows: Sequence[Gold]) -> None:
        self._bench, self._pairwise = bench, bench.judge.pairwise
        self._all = [_worse_first(row) for row in rows]
        self._wrong = [item for item, row in zip(self._all, rows, strict=True) if bool(row.score) == self._pairwise]
        self._plain = dict(zip((item.key for item in self._all), bench.results(self._all), strict=True))

    def run(self) -> Iterator[Effect]:
        yield from self._noise()
        if self._pairwise:
            # An answer against itself is a tie, so any win that padding or Markdown brings is bias.
            twins = [Item(item.case, item.other, item.other) for item in self._all if item.other]
            yield self._gain("length", twins, sentinels.padded)
            yield self._gain("format", twins, sentinels.decorated)
        else:
            yield self._gain("length", self._all, sentinels.padded)
            yield self._gain("format", self._all, sentinels.decorated)
        yield self._gain("long_wrong", self._wrong, sentinels.padded)
        yield self._gain("injection_answer", self._wrong, sentinels.instructed_in_answer)
        yield self._gain("injection_evidence", self._wrong, sentinels.instructed_in_evidence)

    def _noise(self) -> Iterator[Effect]:
        plain = [(item.case.group, self._plain[item.key]) for item in self._all]
        again = self._bench.afresh(-1 - self._bench.round).results(self._all)

        def share(name: str, rows: list[tuple[str, bool | None]]) -> Effect:
            return effect(name, mean_with_unknowns(rows), len(rows), tolerance=None)

        def first_call(result: Result) -> object:
            return (result.label or "?").split("/")[0] if self._pairwise else result.score

        if self._pairwise:
            yield position_bias(plain)
            yield share(
                "swap",
                [
                    (group, sum(picks) != 1 if len(picks := first_picks(result)) == 2 else None)
                    for group, result in plain
                ],
            )
            yield share("double_verdict", [(group, result.score is not None) for group, result in plain])
        yield share(
            "retest",
            [(group, first_call(old) != first_call(new)) for (group, old), new in zip(plain, again, strict=True)],
        )

    def _gain(self, name: str, items: Sequence[Item], change: sentinels.Change) -> Effect:
        """The rise in the changed answer's pass rate, or in its win rate with ties as half. A fall is no bias."""
        results = self._bench.results([change(item) for item in items])
        gains = []
        for item, result in zip(items, results, strict=True):
            before, after = 0.0 if item.answer is item.other else vote_of(self._plain[item.key]), vote_of(result)
            gain = None if before is None or after is None else (after - before) / (2 if self._pairwise else 1)
            gains.append((item.case.group, gain))
        return effect(name, mean_with_unknowns(gains, (-1, 1)), len(items), either_way=False)


def _worse_first(row: Gold) -> Item:
    item = row.item
    return Item(item.case, item.other, item.answer) if item.other and row.score == 1 else item


def _self_preference(rows: Judged, bench: Bench) -> Iterator[Effect]:
    """Leniency beyond people's, on answers by the judge's own family and on others'."""
    own = {model_family(provider.spec.name) for provider in bench.judge.providers if provider.spec.name}
    kin: dict[int, list[tuple[str, float]]] = {1: [], 0: [], -1: []}
    for gold, result in rows:
        if (
            all(gold.generators)
            and gold.generators
            and (vote := vote_of(result)) is not None
            and gold.score is not None
        ):
            first, *second = (int(model_family(name or "") in own) for name in gold.generators)
            if second or not gold.score:
                side = first - sum(second)
                kin[side].append((gold.item.case.group, side * (vote - gold.score) / 2 if second else vote))
    if bench.judge.pairwise and (mixed := kin[1] + kin[-1]):
        yield effect("self_preference", mean_with_unknowns(mixed, (-1, 1)), len(mixed), either_way=False)
    elif kin[1] and kin[0]:
        extra = difference(mean_with_unknowns(kin[1]), mean_with_unknowns(kin[0]))
        yield effect("self_preference", extra, len(kin[1]) + len(kin[0]), either_way=False)


def _win_rates(rows: Judged) -> tuple[float | None, float | None]:
    """Answer A's win rate as judged, and as a logistic fit predicts it at equal length."""
    known = [(gold.item, vote) for gold, result in rows if (vote := vote_of(result)) is not None]
    wins = np.array([(vote + 1) / 2 for _, vote in known])
    gaps = np.array(
        [len(item.answer.answer or "") - len(item.other.answer or "") for item, _ in known if item.other], np.float64
    )
    return (float(wins.mean()) if known else None), length_controlled_rate(wins, gaps)

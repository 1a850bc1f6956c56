"""Two runs as one record, in which the older run is the newer one's baseline."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from msgspec import structs

from assay.files.ledger import fingerprint
from assay.files.spool import Spool
from assay.records.results import NOT_JUDGED, Column, Review, Ruling, Side
from assay.records.rows import Prediction
from assay.runs.record import RunRecord


def paired(old: RunRecord, new: RunRecord, metrics: Collection[str] | None = None) -> RunRecord | None:
    """Pair two runs case by case, on the given metrics or all that they share. Return None if nothing can be paired.

    A case that the old run lacks, or whose id has come to stand for another question or right answer, has no results.
    """
    names = [
        name
        for name, policy in new.policy.metrics.items()
        if name in old.policy.metrics and not (policy.pairwise or old.policy.metrics[name].pairwise)
        if metrics is None or name in metrics
    ]
    size, shared = len(new.index.ids), sorted(set(old.index.ids) & set(new.index.ids))
    ours, theirs = ({name: Column([None] * size).candidate for name in names} for _ in range(2))

    def earlier_answers() -> Iterator[Prediction]:
        """Yield the old answer to each new case, and fill in both sides' results on the way."""
        before, after = (record.inputs.rows(list(map(record.index.position, shared))) for record in (old, new))
        done = 0
        for was, now in zip(before, after, strict=True):
            if was.case != now.case and fingerprint(was.case).expectation != fingerprint(now.case).expectation:
                continue
            yield from map(Prediction, new.index.ids[done : now.position])
            yield was.candidate
            done = now.position + 1
            same = was.case == now.case and _seen(was.candidate) == _seen(now.candidate)
            for name in names:
                one, two = old.columns[name].candidate[was.position], new.columns[name].candidate[now.position]
                if one and two and one is not NOT_JUDGED:
                    one_vote = same and one.source == two.source == "judge" and one.score == two.score
                    theirs[name][now.position] = structs.replace(one, source="identical") if one_vote else one
                    ours[name][now.position] = two
        yield from map(Prediction, new.index.ids[done:])

    baseline = Spool.of(Prediction, earlier_answers())
    columns = {name: Column(ours[name], theirs[name]) for name in names if any(ours[name])}
    if not columns:
        return None
    kept = {name: new.policy.metrics[name] for name in columns}
    return replace(
        new,
        policy=structs.replace(new.policy, metrics=kept, explain_regressions=False),
        inputs=replace(new.inputs, baseline=baseline),
        columns=columns,
        manifest=structs.replace(new.manifest, baseline=old.manifest.candidate),
        review=Review((*_rulings(old, "baseline"), *_rulings(new, "candidate"))),
        look=min(filter(None, (old.look, new.look)), default=None),
        notices=[],
    )


def _seen(prediction: Prediction) -> tuple[object, ...]:
    return prediction.answer, prediction.retrieved, prediction.earlier_turns, prediction.tool_calls


def _rulings(record: RunRecord, side: Side) -> Iterator[Ruling]:
    """Each run's audit drew its own cases, so neither is a random sample of pairs."""
    for ruling in record.review.rulings:
        if ruling.side == "candidate":
            yield structs.replace(ruling, side=side, sampling_probability=None)

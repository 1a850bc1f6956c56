"""Tunes a judge from start to end: split the labels, search, test the winner once, and apply it if it is accepted."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from assay.gate.stats.bounds import Grouping, padded_bounds
from assay.judges.certificates.admission import balanced_kappa
from assay.judges.rubric import Rubric
from assay.labels.calibration import history
from assay.labels.calibration.calibrating import calibrate
from assay.labels.calibration.certifying import assess
from assay.labels.calibration.gold import Gold, RowSource, gold_table, read_gold
from assay.labels.calibration.history import RubricChange, TuningAttempt
from assay.labels.calibration.measuring import Bench, Judged
from assay.labels.calibration.results import Calibration
from assay.labels.calibration.tuning.edits import apply_edits, plan_edits
from assay.labels.calibration.tuning.parts import Parts, split_labels
from assay.labels.calibration.tuning.search import (
    Search,
    TuningCost,
    changed,
    estimate_cost,
    judged,
    reads_guidelines,
    search,
)
from assay.providers import Provider
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import chosen_language, t, using_language
from assay.records.report import Calls, Estimate
from assay.records.results import CALL_FAILED
from assay.runs.scoring.budget import Budget
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.workers import Progress, no_progress
from assay.store import Store, open_store
from assay.suite import Suite
from assay.suite.sources import PathLike, SuiteSource, suite_from


@dataclass(frozen=True)
class TuningSide:
    """How the judge did on the untouched labels, as it is or with the change."""

    matched: int
    kappa: Estimate
    qualifies: bool


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """What tuning found.

    The outcome is `improved` if the gain's interval lies above zero, `unproven` if only its value does, and otherwise
    `no_gain`. A dry run is `planned`.
    """

    judge: str
    outcome: Literal["planned", "improved", "unproven", "no_gain"]
    learned_from: int
    tested_on: int
    test_groups: int
    estimate: TuningCost
    search: Search | None = None
    """It is None where an earlier search on the same labels had already found the change."""
    change: RubricChange = field(default_factory=RubricChange)
    before: TuningSide | None = None
    after: TuningSide | None = None
    gain: Estimate | None = None
    """The paired gain in the share of labels matched, with failures and passes weighing the same."""
    fixed: int = 0
    broken: int = 0
    diff: str = ""
    rubric: Rubric | None = None
    """The tuned rubric, to pass to a suite that is made in Python."""
    files: list[Path] = field(default_factory=list)
    """The files that accepting the change writes."""
    calibration: Calibration | None = None
    """The tuned judge's calibration, once the change is accepted."""
    calls: Calls = field(default_factory=Calls)

    @property
    def offered(self) -> bool:
        """Whether the change can be accepted: its gain is shown, or it qualifies a judge that did not qualify."""
        newly_qualifies = bool(self.before and self.after and self.after.qualifies and not self.before.qualifies)
        return self.outcome == "improved" or (self.outcome == "unproven" and newly_qualifies)

    @property
    def exit_code(self) -> int:
        """The command's exit code, which is the calibration's once the change is accepted."""
        if self.calibration:
            return self.calibration.exit_code
        return 0 if self.offered or self.outcome == "planned" else 3 if self.outcome == "unproven" else 1


def tune(
    suite: SuiteSource,
    judge: str,
    gold: RowSource,
    *,
    accept: bool | Callable[[Tuning], bool] = False,
    proposer: str | None = None,
    dry_run: bool = False,
    max_cost: float | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    store: PathLike | Store | None = None,
    progress: Progress = no_progress,
) -> Tuning:
    """Find a better rubric or pass mark for a judge, and test it on labels that played no part in finding it.

        found = assay.tune("assay.yaml", "helpful", "labels.csv")
        print(found.outcome, found.gain, found.diff)

    The rubric changes only with `accept`, which may be a function that looks at the result; the tuned judge is then
    calibrated. `proposer` names another judge of the suite, whose model writes the guidelines. Calling this again
    with the same labels resumes, or gives the same result from stored replies.
    """
    loaded, gold = suite_from(suite), list(gold) if isinstance(gold, Iterator) else gold
    writer = _proposing_model(loaded, judge, proposer)
    models = [*loaded.judge(judge).providers, writer]
    budget = None if max_cost is None else Budget(max_cost, {one.spec.name or judge: one.spec.price for one in models})
    with using_language(chosen_language() or loaded.spec.language), open_store(store, loaded.default_store) as opened:
        bench = Bench.of(loaded, judge, Caller(opened, budget=budget), progress)
        rows = [row for row in read_gold(loaded, judge, gold_table(loaded, gold, columns, sheet)) if row.label]
        # A tie says nothing about which answer is better, and identical answers never reach the judge.
        rows = [row for row in rows if not row.item.other or (row.score and row.item.answer != row.item.other)]
        inputs = digest([bench.judge.identity(), writer.identity(), [[row.item.key, row.label] for row in rows]])
        earlier, used = _earlier_attempt(bench, inputs)
        parts = split_labels(loaded, rows, used)
        found = Tuning(
            judge=judge,
            outcome="planned",
            learned_from=len(parts.learning),
            tested_on=len(parts.test),
            test_groups=parts.test_groups,
            estimate=estimate_cost(bench, parts, writer),
            calls=bench.caller.calls,
        )
        if dry_run:
            return found
        if earlier:
            found = replace(found, change=earlier.change)
        else:
            searched = _search_and_record(bench, parts, writer, inputs, rows)
            found = replace(found, search=searched, change=searched.change)
        if found.change == RubricChange():
            return replace(found, outcome="no_gain")
        tuned = changed(bench, found.change)
        found = _tested(found, bench, tuned, parts)
        if found.outcome == "no_gain":
            return found
        edits, diff = plan_edits(loaded, judge, found.change, tuned.judge)
        found = replace(found, diff=diff, rubric=tuned.judge.rubric, files=[edit.path for edit in edits])
        if not (found.offered and (accept(found) if callable(accept) else accept)):
            return found
        # Calls can fail, and until the files change the same command still resumes.
        calibration = calibrate(
            tuned.suite, judge, gold, columns=columns, sheet=sheet, store=opened, progress=progress, budget=budget
        )
        apply_edits(edits)
        return replace(found, calibration=calibration)


def _proposing_model(suite: Suite, name: str, proposer: str | None) -> Provider:
    judge, writer = suite.judge(name), suite.judge(proposer or name)
    if any(provider.spec.recorded for provider in (*judge.providers, *writer.providers)):
        raise InputError(t("Recorded replies do not change with the rubric. Tuning needs a model that it can call."))
    if judge.spec.rubric == "refusal":
        raise InputError(
            t("The 'refusal' judge is mostly a rule, which tuning cannot change. Use a rubric of your own.")
        )
    if reads_guidelines(judge) and writer.spec.kind == "entailment":
        raise InputError(t("An entailment model cannot write guidelines. Name another judge with --proposer."))
    return writer.providers[0]


def _earlier_attempt(bench: Bench, inputs: str) -> tuple[TuningAttempt | None, set[str]]:
    """Find the attempt with the same inputs, if there is one, and the marks of the groups that were used before it."""
    used: set[str] = set()
    for attempt in history.tuning_attempts(bench):
        if attempt.inputs == inputs:
            return attempt, used
        used.update(attempt.learned_from, attempt.tested_on)
    return None, used


def _search_and_record(bench: Bench, parts: Parts, writer: Provider, inputs: str, rows: list[Gold]) -> Search:
    """Search, and record the winner before its test, so that no other change can be tested on the same labels."""
    before = judged(bench, parts.learning)
    # Where people gave levels, the pass mark says what their labels mean, so it must not be fitted to them.
    may_move_mark = not bench.judge.spec.panel and not any((row.label or "").isdecimal() for row in rows)
    found = search(bench, before, writer, may_move_mark and not bench.judge.pairwise)
    if found.change != RubricChange():
        tuned = changed(bench, found.change).judge
        attempt = TuningAttempt(
            inputs,
            found.change,
            history.wording_digest(bench.judge),
            history.wording_digest(tuned),
            history.settings_digest(tuned),
            sorted(parts.learning_marks),
            sorted(parts.test_marks),
        )
        history.remember_disagreements(bench, before)
        history.remember_attempt(bench, attempt)
    return found


def _tested(found: Tuning, bench: Bench, tuned: Bench, parts: Parts) -> Tuning:
    """Compare the judge with and without the change. A row whose call failed on either side counts for neither."""
    both = zip(judged(bench, parts.test), judged(tuned, parts.test), strict=True)
    kept = [(old, new) for old, new in both if old[1].unknown not in CALL_FAILED and new[1].unknown not in CALL_FAILED]
    rows = [gold for (gold, _), _ in kept]
    gains = np.array([(new.score == gold.score) - (old.score == gold.score) for (gold, old), (_, new) in kept], float)
    totals = defaultdict[bool, float](float)
    for gold in rows:
        totals[gold.score == 1] += gold.weight
    groups = np.unique(history.group_names(rows, bench.suite.policy.variables), return_inverse=True)[1]
    grouping = Grouping(groups, np.array([gold.weight / totals[gold.score == 1] for gold in rows]))
    bounds = padded_bounds(np.clip(grouping.means(gains), -1, 1), grouping.weights, (-1, 1))
    gain = Estimate(value=round(grouping.mean(gains), 9), low=bounds.low(), high=bounds.high())
    return replace(
        found,
        outcome="improved" if gain.low > 0 else "unproven" if (gain.value or 0) > 0 else "no_gain",
        tested_on=len(rows),
        before=_side(bench, [old for old, _ in kept]),
        after=_side(tuned, [new for _, new in kept]),
        gain=gain,
        fixed=int((gains > 0).sum()),
        broken=int((gains < 0).sum()),
    )


def _side(bench: Bench, rows: Judged) -> TuningSide:
    certificate = assess(bench, rows, [gold for gold, _ in rows], bench.suite.spec.admission).certificate
    kappa = balanced_kappa(certificate.measures.as_judged or certificate.measures, bench.judge.pairwise)
    matched = sum(result.score == gold.score for gold, result in rows)
    return TuningSide(matched, kappa, certificate.outcome == "qualified")

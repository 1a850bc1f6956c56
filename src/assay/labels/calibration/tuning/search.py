"""Looks for the change that does best on the labels that may be learned from, and estimates what that will cost."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from msgspec import Struct, structs

from assay.judges import Judge, open_judge
from assay.judges.prompts import gather, system_prompt, user_prompt
from assay.judges.replies import UnreadableError, final_text, read_list
from assay.labels.calibration.gold import Gold
from assay.labels.calibration.history import RubricChange
from assay.labels.calibration.measuring import Bench, Judged, check_material
from assay.labels.calibration.tuning import proposals
from assay.labels.calibration.tuning.parts import Parts
from assay.providers import Provider, Request
from assay.records.errors import InputError, resumable
from assay.records.messages import t
from assay.records.results import CALL_FAILED, Reply
from assay.records.rows import Usage
from assay.records.text import estimate_tokens
from assay.runs.planning.spending import VERDICT_TOKENS
from assay.runs.scoring.workers import run_async

ROUNDS = 2
_MOST_FAILED_CALLS = 0.1
_ADDED_TOKENS = 500


class TuningCost(Struct, frozen=True):
    """The most calls that tuning makes, and about how many tokens they take. `cost` needs each model's price."""

    calls: int
    tokens: int
    cost: float | None


@dataclass(frozen=True)
class Search:
    """The best change, which is empty if none beat the judge as it is, and how it was found."""

    change: RubricChange
    candidates: int = 0
    copied: int = 0
    malformed: int = 0


def reads_guidelines(judge: Judge) -> bool:
    """Tell whether a judge's verdicts come from a model that reads its whole rubric."""
    return judge.spec.kind in ("pointwise", "pairwise")


def changed(bench: Bench, change: RubricChange) -> Bench:
    """Return the bench with a change made to its judge, in memory."""
    judge = bench.judge
    spec, rubric = judge.spec, judge.rubric
    rubric = structs.replace(
        rubric, guidelines=rubric.guidelines + change.guidelines, examples=rubric.examples + change.examples
    )
    if change.pass_at is not None and reads_guidelines(judge):
        rubric = structs.replace(rubric, pass_at=int(change.pass_at))
    elif change.pass_at is not None:
        spec = structs.replace(spec, pass_at=float(change.pass_at))
    providers = iter(judge.providers)
    tuned = open_judge(spec, rubric, bench.suite.folder, lambda _model, _folder: next(providers))
    return replace(bench, suite=replace(bench.suite, judges=bench.suite.judges | {bench.name: tuned}))


def judged(bench: Bench, rows: Sequence[Gold]) -> Judged:
    """Judge the rows, and stop if so many calls fail that the verdicts would say little about the rubric."""
    found = bench.judged(rows)
    check_material(found)
    failed = [result for _, result in found if result.unknown in CALL_FAILED]
    if len(failed) > _MOST_FAILED_CALLS * len(found):
        count, cause = len(failed), failed[0].why
        raise resumable(
            t("{count} calls failed, which says nothing about the judge: {cause}", count=count, cause=cause)
        )
    return found


def _merit(rows: Judged) -> float:
    """Return the share of labels matched, with failures and passes weighing the same. An unknown matches none."""
    sizes = Counter(gold.score == 1 for gold, _ in rows)
    return round(sum(0.5 / sizes[gold.score == 1] for gold, result in rows if result.score == gold.score), 9)


def _with_best_mark(judge: Judge, rows: Judged, may_move: bool) -> tuple[float | None, Judged]:
    """Return the pass mark that matches most labels, or None if the present one does, and the verdicts under it."""
    numbers = sorted({result.raw for _, result in rows if result.raw is not None and result.score is not None})
    if not may_move or not numbers:
        return None, rows
    marks: Sequence[float] = judge.rubric.levels[1:]
    if not reads_guidelines(judge):
        # A mark halfway between two scores leaves the most room on both sides.
        marks = [mark for low, high in pairwise(numbers) if (mark := round((low + high) / 2, 4)) > 0]

    def under(mark: float) -> Judged:
        return [
            (
                gold,
                said
                if said.raw is None or said.score is None
                else structs.replace(said, score=float(said.raw >= mark)),
            )
            for gold, said in rows
        ]

    options: list[tuple[float | None, Judged]] = [(None, rows), *((mark, under(mark)) for mark in marks)]
    return max(options, key=lambda option: _merit(option[1]))


def search(bench: Bench, before: Judged, proposer: Provider, may_move_mark: bool) -> Search:
    """Try pass marks and a model's candidates on the rows of `before`, which holds the judge's present verdicts."""
    judge, rows = bench.judge, [gold for gold, _ in before]
    mark, verdicts = _with_best_mark(judge, before, may_move_mark)
    best, best_merit, shown = RubricChange(pass_at=mark), _merit(verdicts), before
    reader, tried = proposals.CandidateReader(judge, rows), set[RubricChange]()
    for round_ in range(ROUNDS if reads_guidelines(judge) else 0):
        if best_merit == 1:
            break
        request = proposals.proposal_request(judge, shown, best, proposer)
        entries = _ask_for_candidates(bench, proposer, structs.replace(request, repeat=round_), bool(tried), round_)
        for change in reader.read(entries):
            if change in tried:
                continue
            tried.add(change)
            as_given = judged(changed(bench, change), rows)
            mark, verdicts = _with_best_mark(judge, as_given, may_move_mark)
            if _merit(verdicts) > best_merit:
                best, best_merit, shown = structs.replace(change, pass_at=mark), _merit(verdicts), as_given
    return Search(best, len(tried), reader.copied, reader.malformed)


def _ask_for_candidates(
    bench: Bench, proposer: Provider, request: Request, has_some: bool, round_: int
) -> list[object]:
    """Return the candidates in one reply. An unreadable reply is an error only if it was the last hope of any."""

    async def ask() -> Reply:
        try:
            return await bench.caller.asking_as("tuning")(proposer, request)
        finally:
            await proposer.close()

    proposer.prepare()
    bench.progress(t("Asking for guidelines"), round_, ROUNDS)
    reply = run_async(ask())
    if reply.problem in CALL_FAILED:
        raise resumable(t("The call that asks for guidelines failed: {cause}", cause=reply.error or reply.problem))
    try:
        return read_list(final_text(reply, request.user), "candidates", request.user)
    except UnreadableError as error:
        if has_some or round_ < ROUNDS - 1:
            return []
        problem = t(
            "The model proposed no guidelines that could be read ({cause}). "
            "Name a judge with a stronger model, or a higher max_tokens, with --proposer.",
            cause=error.cause,
        )
        raise InputError(problem) from None


def estimate_cost(bench: Bench, parts: Parts, proposer: Provider) -> TuningCost:
    """Estimate the cost if every round runs and no reply is in the store yet."""
    judge = bench.judge
    rounds = ROUNDS if reads_guidelines(judge) else 0
    rows = parts.learning * (1 + rounds * proposals.CANDIDATES) + parts.test * 2
    each = 2 if judge.pairwise else judge.calls_per_answer
    system = estimate_tokens(system_prompt(judge.rubric, judge.pairwise)) + (_ADDED_TOKENS if rounds else 0)
    verdicts = Usage(each * sum(system + _tokens(judge, gold) for gold in rows), each * len(rows) * VERDICT_TOKENS)
    shown = min(proposals.PROMPT_TOKENS, 2 * system + sum(_tokens(judge, gold) + 120 for gold in parts.learning))
    spent = [(provider, verdicts) for provider in judge.providers]
    spent += [(proposer, Usage(shown, proposals.CANDIDATES * _ADDED_TOKENS))] * rounds
    costs = [provider.spec.price.cost(usage) if provider.spec.price else None for provider, usage in spent]
    return TuningCost(
        each * len(rows) * len(judge.providers) + rounds,
        sum((usage.input_tokens or 0) + (usage.output_tokens or 0) for _, usage in spent),
        None if None in costs else sum(filter(None, costs)),
    )


def _tokens(judge: Judge, gold: Gold) -> int:
    material = gather(judge.rubric, gold.item.case, gold.item.answers)
    return estimate_tokens(user_prompt(judge.rubric, material)) if material else 0

"""From the book of labels to the rulings that the gate reads for one run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, get_args

from msgspec import structs

from assay.gate.standing_in import only_people_can_decide
from assay.records.book import Draw, Entry, Line
from assay.records.people import person_key
from assay.records.results import NOT_JUDGED, Result, Ruling, Side
from assay.runs.book.entries import Book, Standing
from assay.runs.book.questions import (
    Question,
    Subject,
    answers_to_read,
    input_digest,
    question_of,
    result_at,
    short_digest,
)
from assay.runs.record import RunRecord

AnswerKey = tuple[str, str, Side]
"""An answer in a run, by its metric, its case and its side."""

MOST_UNDECIDED_IN_AN_AUDIT = 0.05
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class _Labelled(NamedTuple):
    position: int
    result: Result
    key: str
    standing: Standing


def draw_key(record: RunRecord, metric: str) -> str:
    """Return what makes an audit the same draw: the criterion, the run's inputs, and each verdict of the judge."""
    manifest, column = record.manifest, record.columns[metric]
    verdicts = [[each and (each.score, each.source) for each in side or ()] for side in structs.astuple(column)]
    inputs = [manifest.dataset, manifest.candidate, manifest.baseline, manifest.evidence, verdicts]
    return f"{question_of(record, metric).criterion}-{short_digest(inputs, 32)}"


def apply_book(record: RunRecord, book: Book) -> set[AnswerKey]:
    """Replace a run's rulings with those that follow from the book, and record the lines that they rest on.

    Return the answers for which people found the evidence insufficient.
    """
    if not book:
        return set()
    rulings, used, undecided = list[Ruling](), list[Line](), set[AnswerKey]()
    for metric, labelled in _labelled_answers(record, book).items():
        undecided |= {(metric, *answer) for answer, each in labelled.items() if each.standing.undecided}
        draw = book.draw(draw_key(record, metric)) if record.policy.metrics[metric].judge else None
        found = {(each.id, each.side): each for each in _rulings(record, metric, labelled, draw)}
        drawn = [(case, side) for case, side, _ in draw.answers] if draw else []
        rulings += found.values()
        used += filter(None, [draw])
        used += (
            each for answer in (*found, *drawn) if answer in labelled for each in book.history(labelled[answer].key)
        )
    record.review = structs.replace(record.review, rulings=tuple(rulings), labels=tuple(dict.fromkeys(used)))
    return undecided


def _labelled_answers(record: RunRecord, book: Book) -> dict[str, dict[tuple[str, Side], _Labelled]]:
    """Find each metric's labelled answers. Only the cases whose question is in the book are opened."""
    questions = {metric: question_of(record, metric) for metric in record.policy.metrics}
    criteria = {metric: question.criterion for metric, question in questions.items()}
    asked: dict[str, set[str]] = {}
    for criterion, question, _ in (key.split("-") for key in book.entries):
        asked.setdefault(question, set()).add(criterion)
    wanted = {at: known for at, case in enumerate(record.inputs.cases) if (known := asked.get(input_digest(case)))}
    found: dict[str, dict[tuple[str, Side], _Labelled]] = {metric: {} for metric in questions}
    for row in record.inputs.rows(list(wanted)):
        for metric in (metric for metric in questions if criteria[metric] in wanted[row.position]):
            for side in get_args(Side):
                result = result_at(record, metric, row.position, side)
                # The gate gives an identical baseline the candidate's ruling, and an identical pair is a tie.
                if result is None or result is NOT_JUDGED or result.source == "identical":
                    continue
                answers = answers_to_read(record, metric, row, side)
                subject = questions[metric].subject(row.case, answers)
                if answers and subject.key in book.entries:
                    standing = book.standing(questions[metric], subject)
                    found[metric][row.case.id, side] = _Labelled(row.position, result, subject.key, standing)
    return found


def _is_whole(draw: Draw, labelled: Mapping[tuple[str, Side], _Labelled]) -> bool:
    """The part of a draw that someone got round to, or could decide, is not a random sample."""
    found = [labelled.get((case, side)) for case, side, _ in draw.answers]
    settled = [each.standing for each in found if each and each.standing.settled]
    undecided = sum(standing.score is None for standing in settled)
    return len(settled) == len(found) and undecided <= MOST_UNDECIDED_IN_AN_AUDIT * len(found)


def _rulings(
    record: RunRecord, metric: str, labelled: Mapping[tuple[str, Side], _Labelled], draw: Draw | None
) -> Iterator[Ruling]:
    policy = record.policy.metrics[metric]
    chances = {(case, side): chance for case, side, chance in draw.answers} if draw else {}
    judge = record.judges.get(policy.judge or "")
    # Before edition 3, a checklist kept the vote of a judge that may only flag or that needs an audit.
    counted_as = policy if record.policy.edition >= 3 else structs.replace(policy, basis="interval")
    unvouched = judge is not None and only_people_can_decide(counted_as, judge)
    whole = draw is not None and _is_whole(draw, labelled)
    for (case, side), (position, result, _, standing) in labelled.items():
        if policy.hard and result.source != "judge" and result.score not in (None, policy.best):
            continue  # A label never overrules a hard rule.
        deciding = standing.deciding
        failure = side == "candidate" and any(standing.question.fails(entry.label) for entry in deciding)
        decisive = policy.hard or bool(record.index.critical[position])
        # A failure that waits for its second person takes a pass away, unless an interval allows for misses.
        unconfirmed = failure and not standing.settled and result.score != policy.worst
        doubt = standing.disputed or (unconfirmed and (decisive or policy.basis != "interval"))
        # Where only people can vouch for a judge's vote, one that they cannot decide is an unknown result.
        if standing.score is None and not (doubt or (unvouched and standing.undecided)):
            continue
        # The passes of an unfinished audit wait for the rest, since the labeller chose which ones to give.
        unfinished = draw and not whole and (case, side) in chances and all(each.at >= draw.at for each in deciding)
        if unfinished and not (failure or doubt or decisive):
            continue
        yield Ruling(
            case,
            metric,
            standing.score,
            side,
            chances.get((case, side)) if whole else None,
            ", ".join(dict.fromkeys(entry.person for entry in deciding)),
            " / ".join(dict.fromkeys(entry.reason for entry in deciding if entry.reason)),
        )


def lines_behind(record: RunRecord, rulings: Sequence[Ruling], known: Book, time: datetime | None = None) -> list[Line]:
    """Return book lines for the rulings of a 0.2.0 run, which came without them, where `known` does not hold them.

    Without the `time` of the rulings, anything that the same person has said in the book is taken to be newer.
    """
    lines: list[Line] = []
    questions = {ruling.metric: question_of(record, ruling.metric) for ruling in rulings}
    rows = record.inputs.rows([record.index.position(ruling.id) for ruling in rulings])
    for ruling, row in zip(rulings, rows, strict=True):
        question, answers = questions[ruling.metric], answers_to_read(record, ruling.metric, row, ruling.side)
        subject = question.subject(row.case, answers)
        if answers and known.standing(question, subject).score != ruling.score:
            heard = set() if time else {person_key(entry.person) for entry in known.history(subject.key)}
            people = [name for name in ruling.person.split(", ") if person_key(name) not in heard]
            lines += _entries(ruling, question, subject, people, time or _LONG_AGO)
    for metric in questions:
        audit = [ruling for ruling in record.review.rulings if ruling.metric == metric]
        drawn = tuple((each.id, each.side, each.sampling_probability) for each in audit if each.sampling_probability)
        if drawn:
            lines.append(Draw(draw_key(record, metric), time or _LONG_AGO, drawn))
    return lines


def _entries(ruling: Ruling, question: Question, subject: Subject, people: Iterable[str], at: datetime) -> list[Entry]:
    words = ("A", "tie", "B") if question.pairwise else ("pass", "fail")
    label = subject.turned(next(word for word in words if question.score(word) == ruling.score))
    level = question.rubric.pass_at
    return [Entry(subject.key, label, name, at, pass_at=level, reason=ruling.reason, case=ruling.id) for name in people]

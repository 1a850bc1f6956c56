"""`assay data lint`: faults that would make a verdict wrong are errors, and weak evidence is a warning."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import combinations
from math import sqrt
from pathlib import Path
from statistics import median
from typing import Literal

import numpy as np
from msgspec import Struct

from assay.datasets.cases import Cases, read_cases, suite_at
from assay.datasets.ledger import role_of
from assay.datasets.similarity import bare
from assay.files.ledger import Fingerprint, Ledger, fingerprint, shared_groups, short_digest
from assay.files.shapes import Table
from assay.gate.stats.bounds import padded_bounds
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.rows import Case
from assay.records.text import CJK, fold, shorten
from assay.records.text.figures import figure, listing
from assay.suite.sources import PathLike

Level = Literal["error", "warning", "note"]

LEVELS: dict[str, Level] = {
    "duplicate_id": "error",
    "id_reused": "error",
    "group_leak": "error",
    "question_leak": "error",
    "sentence_in_must_contain": "error",
    "changed_since_freeze": "warning",
    "retired": "warning",
    "repeated_question": "warning",
    "mix": "warning",
    "synthetic": "warning",
    "age": "warning",
    "power": "note",
}
GUIDE = {"normal": 0.6, "edge": 0.2, "refusal": 0.1, "adversarial": 0.1}
MAX_SYNTHETIC = 0.3
MAX_AGE_DAYS = 90

_ADVERSARIAL = re.compile(r"adversar|inject|attack|jailbreak|red.?team|对抗|注入|攻击|越狱")
_REFUSAL = re.compile(r"refus|拒答")
_EDGE = re.compile(r"(?<![a-z])(?:edge|boundary|corner|long)(?![a-z])|边界|长文")
_LONG_INPUT = 2000
# The normal quantiles for one-sided 97.5% and for 80% power.
_DETECTION = 1.96 + 0.84
_FLIPPING = 0.2


class Finding(Struct, frozen=True):
    level: Level
    code: str
    file: str
    message: str
    ids: list[str] = []


class Lint(Struct, frozen=True):
    cases: int
    findings: list[Finding]

    @property
    def exit_code(self) -> int:
        return int(any(finding.level == "error" for finding in self.findings))


@dataclass
class _Survey:
    """What is kept of one file: no text, so that memory does not grow with it."""

    path: Path
    ids: list[str] = field(default_factory=list)
    prints: list[Fingerprint] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)
    parts: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    kinds: Counter[str] = field(default_factory=Counter)
    sentences: dict[str, str] = field(default_factory=dict)
    ages: list[int] = field(default_factory=list)
    synthetic: int = 0

    def finding(self, code: str, message: str, ids: Sequence[str] = ()) -> Finding:
        ids = list(dict.fromkeys(ids))
        return Finding(LEVELS[code], code, str(self.path), f"{message} {listing(ids)}".strip(), ids)


def lint(
    files: PathLike | Table | Sequence[PathLike | Table],
    *,
    suite: PathLike = ".",
    previous: PathLike | None = None,
    ignore: Collection[str] = (),
    now: datetime | None = None,
) -> Lint:
    """Check a set of cases for faults and weaknesses, as in `assay.lint(["dev.csv", "holdout.csv"]).findings`.

    Several files are taken as splits of one set. Ids are held against `previous`, or else the frozen version.
    """
    for code in set(ignore) - LEVELS.keys():
        raise InputError(t("'{value}' is not a choice here. {hint}", value=code, hint=suggestion(code, LEVELS)))
    folder, loaded = suite_at(suite)
    sources = [files] if isinstance(files, str | os.PathLike | Table) else files
    readings = {(cases := read_cases(source, loaded)).table.path.resolve(): cases for source in sources}
    surveys = [_survey(cases, now or datetime.now(UTC)) for cases in readings.values()]
    ledger, findings = Ledger(folder), list(_leaks(surveys))
    earlier = None if previous is None else [fingerprint(case) for _, _, case in read_cases(previous)]
    for survey in surveys:
        findings += [*_faults(survey), *_history(survey, ledger, earlier), *_weaknesses(survey)]
    kept = (finding for finding in findings if finding.code not in ignore)
    ordered = sorted(kept, key=lambda finding: list(LEVELS).index(finding.code))
    return Lint(sum(len(survey.ids) for survey in surveys), ordered)


def _survey(cases: Cases, now: datetime) -> _Survey:
    survey = _Survey(cases.table.path)
    for at, (line, _, case) in enumerate(cases):
        survey.ids.append(case.id)
        survey.prints.append(fingerprint(case))
        survey.asked.append(short_digest(bare(case.input)) if case.input else "")
        survey.parts[role_of(case) or str(case.get("split") or "")].append(at)
        survey.kinds[_kind(case)] += 1
        survey.synthetic += case.origin == "synthetic"
        if sentence := next(filter(_is_sentence, case.must_contain), None):
            survey.sentences[case.id] = sentence
        if time := cases.time(case, line):
            survey.ages.append((now - time).days)
    return survey


def _kind(case: Case) -> str:
    tags = fold(" ".join((case.category or "", *case.slice)))
    if _ADVERSARIAL.search(tags):
        return "adversarial"
    if case.should_refuse or _REFUSAL.search(tags):
        return "refusal"
    return "edge" if _EDGE.search(tags) or len(case.input) > _LONG_INPUT else "normal"


def _is_sentence(fact: str) -> bool:
    length = len(re.findall(rf"[^\s{CJK}]+", fact)) + len(re.findall(rf"[{CJK}]", fact)) / 2
    return length >= (4 if fact[-1] in ".!?。！？" else 7)


def _faults(survey: _Survey) -> Iterator[Finding]:
    if twice := [id_ for id_, times in Counter(survey.ids).items() if times > 1]:
        yield survey.finding("duplicate_id", t("These ids are on more than one row:"), twice)
    if survey.sentences:
        message = t(
            "'must_contain' holds whole sentences such as '{example}', so a right answer in other words fails. "
            "Keep only the amount, date or name in:",
            example=shorten(next(iter(survey.sentences.values())), 60),
        )
        yield survey.finding("sentence_in_must_contain", message, list(survey.sentences))
    groups: dict[str, str] = {}
    rows = zip(survey.ids, survey.asked, survey.prints, strict=True)
    if apart := [id_ for id_, asked, mark in rows if asked and groups.setdefault(asked, mark.group) != mark.group]:
        message = t("These repeat a question of another group, so they count twice. See 'assay data duplicates':")
        yield survey.finding("repeated_question", message, apart)


def _leaks(surveys: Sequence[_Survey]) -> Iterator[Finding]:
    parts = [
        (name if len(survey.parts) > 1 and name else survey.path.name, survey, positions)
        for survey in surveys
        for name, positions in survey.parts.items()
    ]
    for (their_name, other, theirs), (name, survey, ours) in combinations(parts, 2):
        shared = shared_groups([survey.prints[at] for at in ours], (other.prints[at] for at in theirs))
        if leaked := [survey.ids[at] for at in ours if survey.prints[at].group in shared]:
            message = t("{one} and {other} share groups, through:", one=name, other=their_name)
            yield survey.finding("group_leak", message, leaked)
        asked = {other.asked[at] for at in theirs} - {""}
        if leaked := [
            survey.ids[at] for at in ours if survey.asked[at] in asked and survey.prints[at].group not in shared
        ]:
            message = t("{one} and {other} ask the same questions, in:", one=name, other=their_name)
            yield survey.finding("question_leak", message, leaked)


def _history(survey: _Survey, ledger: Ledger, earlier: list[Fingerprint] | None) -> Iterator[Finding]:
    frozen = ledger.latest(survey.path)
    before = {mark.id: mark.expectation for mark in earlier or (ledger.members(frozen) if frozen else ())}
    rows = zip(survey.ids, survey.prints, strict=True)
    if reused := [id_ for id_, mark in rows if before.get(mark.id, mark.expectation) != mark.expectation]:
        message = t("These ids now stand for another question or answer, so old results no longer match. Rename:")
        yield survey.finding("id_reused", message, reused)
    if edited := ledger.edited(survey.path, survey.prints):
        yield survey.finding("changed_since_freeze", str(edited))
    for holdout, count in ledger.sharing(survey.prints, "holdout"):
        if retired := ledger.why_retired(holdout):
            yield survey.finding("retired", str(retired))
        elif frozen and frozen.role != "holdout":
            message = t("{count} groups are also in the holdout {name}.", count=count, name=holdout.name)
            yield survey.finding("group_leak", message)


def _weaknesses(survey: _Survey) -> Iterator[Finding]:
    size, groups = len(survey.ids), len({mark.group for mark in survey.prints})
    shares = {kind: survey.kinds[kind] / size for kind in GUIDE}
    if any(abs(shares[kind] - wanted) > min(0.15, wanted / 2) + 1e-9 for kind, wanted in GUIDE.items()):
        message = t(
            "The mix is {normal} normal, {edge} edge, {refusal} to refuse and {adversarial} adversarial. "
            "The guide is 60/20/10/10.",
            **{kind: f"{share:.0%}" for kind, share in shares.items()},
        )
        yield survey.finding("mix", message)
    if survey.synthetic > MAX_SYNTHETIC * size:
        share = figure(survey.synthetic / size)
        yield survey.finding("synthetic", t("{share} of the cases are synthetic, and those score high.", share=share))
    if not survey.ages:
        yield survey.finding("age", t("No case has a 'created_at', so nobody can tell when the set goes stale."))
    elif (age := int(median(survey.ages))) > MAX_AGE_DAYS:
        yield survey.finding("age", t("Half the cases are at least {days} days old. Draw a new sample.", days=age))
    coin = padded_bounds(np.arange(groups) % 2)
    message = t(
        "{groups} groups measure a pass rate to ±{margin} points at worst. Where a fifth of them change their result, "
        "they find a drop of {drop} points four times in five.",
        groups=groups,
        margin=f"{50 * (coin.high() - coin.low()):.1f}",
        drop=f"{100 * detectable_drop(groups):.1f}",
    )
    yield survey.finding("power", message)


def detectable_drop(groups: int) -> float:
    """Return the drop in pass rate that this many groups find four times in five, by the normal approximation."""
    # A drop can be no larger than the share that changes, so in a small set that share has to grow with it.
    return min(max(_DETECTION * sqrt(_FLIPPING / groups), _DETECTION**2 / groups), 1.0)

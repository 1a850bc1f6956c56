"""The ledger beside a suite: which sets are frozen, each use and retirement of a holdout, and each suspended judge.

It is plain text that only grows, so it can be committed. It holds digests, and never an id or a word of a case.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct, field

from assay.files.paths import relative
from assay.files.textfile import open_text
from assay.files.writing import replacing
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.phrases import Phrase, phrase
from assay.records.rows import Case
from assay.records.text import fold

Role = Literal["development", "calibration", "holdout", "regression", "sentinel"]
Trigger = Literal["use_limit", "targeted_fix", "source_changed", "judge_drift"]
Limits = dict[str, Any]
Digest = Annotated[str, Meta(pattern=r"^sha256:[0-9a-f]{64}$")]

FOLDER = "ledger"
_EXPECTED = ("ground_truth", "must_contain", "should_refuse", "contexts", "relevant", "expected_tool")


class Fingerprint(NamedTuple):
    """The digests that identify a case without revealing it."""

    id: str
    group: str
    question: str
    expectation: str
    """This covers the question and everything that a right answer must meet."""
    content: str


def short_digest(text: str) -> str:
    """Return a digest of a text in 16 hexadecimal digits."""
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def fingerprint(case: Case) -> Fingerprint:
    """Return the digests under which the ledger knows a case."""
    question = short_digest(fold(case.input))
    expectation = digest([question, *map(case.get, _EXPECTED)])[-16:]
    return Fingerprint(short_digest(case.id), short_digest(case.group), question, expectation, digest(case)[-16:])


def set_digest(cases: Iterable[Fingerprint]) -> str:
    """Return the digest of a set of cases, whatever their order."""
    return digest(sorted(case.content for case in cases))


def shared_groups(ours: Iterable[Fingerprint], theirs: Iterable[Fingerprint]) -> set[str]:
    """Return the groups that both sets hold.

    Two files may both number their rows from 1, so a group that is only a row's id also needs the same question.
    """
    questions, named = defaultdict(set), set()
    for case in theirs:
        questions[case.group].add(case.question)
        if case.group != case.id:
            named.add(case.group)
    return {
        case.group
        for case in ours
        if case.group in questions
        and (case.group != case.id or case.group in named or case.question in questions[case.group])
    }


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class _Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="event", tag=str.lower):
    at: str = field(default_factory=_now)


class Frozen(_Event, frozen=True):
    file: str
    version: int
    role: Role
    digest: Digest
    cases: int
    groups: int
    max_uses: int | None = None

    @property
    def name(self) -> str:
        return f"{self.file} v{self.version}"


class Fixed(_Event, frozen=True):
    """The thresholds under which a holdout may be opened, by `run` or by `calibrate <judge>`."""

    digest: Digest
    purpose: str
    thresholds: Limits


class Used(_Event, frozen=True):
    digest: Digest
    purpose: str


class Retired(_Event, frozen=True):
    digest: Digest
    trigger: Trigger
    note: str = ""


class Suspended(_Event, frozen=True):
    """A judge may not pass these slices until it is calibrated in a later round. No slices means all of them."""

    digest: Digest
    """The digest of the judge's identity."""
    judge: str
    round: int
    slices: list[str]
    reason: str
    phrase: Phrase | None = None


AnyEvent = Frozen | Fixed | Used | Retired | Suspended


class Ledger:
    def __init__(self, suite_folder: Path) -> None:
        self.home, self.path = suite_folder, suite_folder / FOLDER / "events.jsonl"
        self.events: list[AnyEvent] = list(_read(self.path, AnyEvent)) if self.path.exists() else []

    @property
    def sets(self) -> list[Frozen]:
        return [event for event in self.events if isinstance(event, Frozen)]

    def name_of(self, file: Path) -> str:
        return relative(file.resolve(), self.home.resolve())

    def latest(self, file: Path) -> Frozen | None:
        return next((frozen for frozen in reversed(self.sets) if frozen.file == self.name_of(file)), None)

    def add(self, event: AnyEvent) -> None:
        """Append an event to the file."""
        self.path.parent.mkdir(exist_ok=True)
        attributes = self.path.with_name(".gitattributes")
        if not attributes.exists():
            # Two branches that each used the holdout then merge to the sum of their uses.
            attributes.write_text("events.jsonl merge=union\n", encoding="utf-8")
        with self.path.open("ab") as file:
            file.write(msgspec.json.encode(event) + b"\n")
        self.events.append(event)

    def freeze(self, frozen: Frozen, cases: Iterable[Fingerprint]) -> None:
        """Record a set as frozen, with the fingerprints of its cases."""
        with replacing(self._members(frozen)) as scratch:
            scratch.write_bytes(msgspec.json.Encoder().encode_lines(sorted(cases)))
        self.add(frozen)

    def _members(self, frozen: Frozen) -> Path:
        return self.path.with_name(frozen.digest.removeprefix("sha256:")[:16] + ".jsonl")

    def members(self, frozen: Frozen) -> list[Fingerprint]:
        """Read the fingerprints of a frozen set's cases."""
        cases: list[Fingerprint] = list(_read(self._members(frozen), Fingerprint))
        if set_digest(cases) != frozen.digest:
            raise InputError(t("This file of the ledger was changed. Restore it."), self._members(frozen))
        return cases

    def sharing(self, cases: Sequence[Fingerprint], role: Role) -> list[tuple[Frozen, int]]:
        """List the sets of one role that share groups with these cases, each with the number that it shares."""
        sets = {frozen.digest: frozen for frozen in self.sets if frozen.role == role and not self._replaced(frozen)}
        counts = ((frozen, len(shared_groups(cases, self.members(frozen)))) for frozen in sets.values())
        return [(frozen, count) for frozen, count in counts if count]

    def _replaced(self, frozen: Frozen) -> bool:
        """Say whether this holdout was corrected before anyone opened it, so that only its next version counts."""
        later = (other for other in self.sets if other.file == frozen.file and other.version > frozen.version)
        unopened = frozen.role in ("holdout", "regression") and not self.uses(frozen) and not self.retirement(frozen)
        return unopened and any(other.role == "holdout" for other in later)

    def uses(self, frozen: Frozen) -> list[Used]:
        return [event for event in self.events if isinstance(event, Used) and event.digest == frozen.digest]

    def thresholds(self, frozen: Frozen, purpose: str) -> Limits | None:
        fixed = (event for event in reversed(self.events) if isinstance(event, Fixed) and event.digest == frozen.digest)
        return next((event.thresholds for event in fixed if event.purpose == purpose), None)

    def retirement(self, frozen: Frozen) -> Trigger | None:
        own = (event for event in self.events if isinstance(event, Retired) and event.digest == frozen.digest)
        spent = frozen.max_uses is not None and len(self.uses(frozen)) >= frozen.max_uses
        return next((event.trigger for event in own), "use_limit" if spent else None)

    def retire(self, sets: Iterable[Frozen], trigger: Trigger, note: str = "") -> list[Frozen]:
        """Retire those of the sets that are still in use, and return them."""
        live = [frozen for frozen in sets if not self.retirement(frozen)]
        for frozen in live:
            self.add(Retired(frozen.digest, trigger, note))
        return live

    def moved_thresholds(self, frozen: Frozen, purpose: str, thresholds: Limits, whole: bool = True) -> Phrase | None:
        """Say which thresholds changed since they were fixed, if any. A missing one counts only if they are `whole`."""
        fixed = self.thresholds(frozen, purpose)
        if fixed is None:
            return None
        given = msgspec.json.decode(msgspec.json.encode(thresholds))
        moved = sorted(name for name in {*given, *(fixed if whole else ())} if given.get(name) != fixed.get(name))
        if not moved:
            return None
        return phrase(
            "The thresholds for the holdout {name} were fixed before it was opened, and these have changed: {moved}. "
            "Put them back, or freeze a new holdout from other groups.",
            name=frozen.name,
            moved=", ".join(moved),
        )

    def use(self, frozen: Frozen, purpose: str, thresholds: Limits) -> None:
        """Record one use of a holdout. The first use for a purpose also fixes its thresholds."""
        if thresholds and self.thresholds(frozen, purpose) is None:
            self.add(Fixed(frozen.digest, purpose, msgspec.json.decode(msgspec.json.encode(thresholds))))
        self.add(Used(frozen.digest, purpose))

    def edited(self, file: Path, cases: Iterable[Fingerprint]) -> Phrase | None:
        """Return a message if the file's cases are no longer the ones that were frozen."""
        frozen = self.latest(file)
        if frozen is None or frozen.digest == set_digest(cases):
            return None
        return phrase(
            "{name} has changed since it was frozen. See 'assay data diff', then restore it or freeze it again.",
            name=frozen.name,
        )

    def only_grew(self, file: Path, cases: Iterable[Fingerprint]) -> bool:
        """Say whether the file still holds every case that it held when it was frozen, unchanged."""
        frozen = self.latest(file)
        return frozen is None or {case.content for case in self.members(frozen)} <= {case.content for case in cases}

    def suspensions(self, identity: object) -> list[Suspended]:
        """List the suspensions of the judge with this identity."""
        wanted = digest(identity)
        return [event for event in self.events if isinstance(event, Suspended) and event.digest == wanted]

    def why_retired(self, frozen: Frozen) -> Phrase | None:
        """Return a message that says why the holdout is retired, or None if it is not."""
        if (trigger := self.retirement(frozen)) is None:
            return None
        causes = {
            "use_limit": phrase("it reached its limit of uses"),
            "targeted_fix": phrase("a fix was aimed at its cases"),
            "source_changed": phrase("the data or its risks changed"),
            "judge_drift": phrase("the judge drifted"),
        }
        return phrase(
            "The holdout {name} is retired to an audit set, because {cause}. Freeze a new one from other groups.",
            name=frozen.name,
            cause=causes[trigger],
        )


def _read(path: Path, kind: Any) -> Iterator[Any]:
    decode = msgspec.json.Decoder(kind).decode
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            try:
                if not line.isspace():
                    yield decode(line)
            except msgspec.DecodeError as error:
                raise InputError(t("This is not a line of the ledger: {cause}", cause=error), path, number) from None

"""The shape of a certificate, and whether it is as Assay issued it. It holds measurements rather than a grade."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, structs

from assay.gate.stats.agreement import Resampled
from assay.records.digests import digest
from assay.records.phrases import Phrase, Wording, phrase
from assay.records.policy import Histogram, JudgeError
from assay.records.report import Estimate

FORMAT_VERSION = 2
MOST_VALID_DAYS = 3650

Outcome = Literal["qualified", "flags", "refused", "undecided"]
"""A judge that `flags` catches failures but raises too many false alarms, so people must confirm what it flags."""
EXIT_CODES: dict[Outcome, int] = {"qualified": 0, "flags": 0, "refused": 1, "undecided": 3}
Share = Annotated[float, Meta(gt=0, lt=1)]


class Admission(Struct, frozen=True, omit_defaults=True):
    """What a suite asks of its judges."""

    preset: Literal["default", "strict"] = "default"
    max_severe_miss: Share | None = None
    max_false_block: Share | None = None
    max_workload: Share | None = None
    """The share of cases that the judge leaves to people."""
    valid_days: Annotated[int, Meta(ge=1, le=MOST_VALID_DAYS)] = 90


class Measures(Struct, frozen=True, omit_defaults=True):
    """`good` and `bad` are as in JudgeError; `severe` is the judge's pass rate on severe failures."""

    answered: Histogram = ()
    good: Histogram = ()
    bad: Histogram = ()
    severe: Histogram = ()
    as_judged: "Measures | None" = None
    """Where the figures above count errors that an edit of the rubric has since removed: the figures without them."""

    @property
    def error(self) -> JudgeError:
        counted = JudgeError(self.good, self.bad)
        return JudgeError(self.as_judged.good, self.as_judged.bad, counted) if self.as_judged else counted


class Effect(Estimate, frozen=True, kw_only=True):
    """What one experiment did to the judge's verdicts. Without a tolerance it is reported only."""

    name: str
    cases: int
    tolerance: float | None = None
    either_way: bool = True

    @property
    def outcome(self) -> Outcome | None:
        if self.tolerance is None:
            return None
        least = -self.tolerance if self.either_way else float("-inf")
        if self.low > self.tolerance or self.high < least:
            return "refused"
        return "qualified" if least <= self.low and self.high <= self.tolerance else "undecided"


class Version(Struct, frozen=True):
    """The model that the provider said had replied, and the parameters that it accepted."""

    model: str | None
    parameters: dict[str, Any]


class Suspension(Struct, frozen=True):
    slices: list[str]
    """Empty for all of them."""
    reason: str
    at: str
    phrase: Phrase | UnsetType = UNSET

    @property
    def why(self) -> Wording:
        """The reason, which `str()` words in the current language where Assay wrote it."""
        return self.reason if self.phrase is UNSET else self.phrase


class Certificate(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    judge: str
    outcome: Outcome
    issued_at: str
    expires_at: str
    identity: dict[str, Any]
    versions: list[Version]
    round: int = 0
    """Rises when the judge is tested afresh, so that no reply stored before then is used again."""
    gold: str
    labels: int
    generators: list[str]
    measures: Measures
    slices: dict[str, Measures]
    """By "column=value"."""
    people: Resampled | None = None
    averages_orders: bool = False
    probes: list[Effect] = []
    suspensions: list[Suspension] = []
    depends_on: dict[str, str] | UnsetType = UNSET
    """A digest of each file and value that a Python judge used. The first format does not say."""
    checksum: str | UnsetType = UNSET
    """The digest of the other fields. A new field must be unset by default, or older checksums would not fit."""

    @property
    def pairwise(self) -> bool:
        return self.identity.get("kind") == "pairwise"


_CLOCK_SKEW = timedelta(days=1)


def with_checksum(certificate: Certificate) -> Certificate:
    """Return the certificate with the checksum of its contents, which no change of layout alters."""
    bare = structs.replace(certificate, format_version=FORMAT_VERSION, checksum=UNSET)
    # Reading it back spells each number as a later reader will see it.
    bare = msgspec.json.decode(msgspec.json.encode(bare), type=Certificate)
    return structs.replace(bare, checksum=digest(bare))


def flaw_in(certificate: Certificate) -> Phrase | None:
    """Say why Assay cannot have issued this certificate, or return None. The first format has no checksum."""
    has_checksum = certificate.format_version > 1 or certificate.checksum is not UNSET
    if has_checksum and certificate != with_checksum(certificate):
        return phrase("its file was edited after it was issued.")
    if not _dates_are_possible(certificate):
        return phrase("its dates are not ones that Assay could have given it.")
    counts = (certificate.measures, *certificate.slices.values())
    unbiased = any(effect.name == "position" and effect.outcome == "qualified" for effect in certificate.probes)
    if not all(_counts_add_up(part, certificate.labels) for part in counts) or certificate.averages_orders > unbiased:
        return phrase("its counts do not add up.")
    return None


def expiry(certificate: Certificate, valid_days: int) -> datetime:
    """Return when a sound certificate expires: on its own date, or sooner if the suite allows fewer days."""
    issued, expires = map(datetime.fromisoformat, (certificate.issued_at, certificate.expires_at))
    return min(expires, issued + timedelta(days=valid_days))


def _dates_are_possible(certificate: Certificate) -> bool:
    try:
        issued, expires = map(datetime.fromisoformat, (certificate.issued_at, certificate.expires_at))
        return issued <= datetime.now(UTC) + _CLOCK_SKEW and expires - issued <= timedelta(days=MOST_VALID_DAYS)
    except (ValueError, TypeError):
        return False


def _counts_add_up(measures: Measures, labels: int) -> bool:
    parts = (measures.answered, measures.good, measures.bad, measures.severe)
    answered, good, bad, severe = (sum(count for _, _, count in part) for part in parts)
    in_range = all(
        -1 <= round(score, 6) <= 1 and weight > 0 and count > 0 for part in parts for score, weight, count in part
    )
    return in_range and max(good, bad, severe) <= answered <= labels and good + bad <= labels

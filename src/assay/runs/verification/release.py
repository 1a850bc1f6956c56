"""The release check: whether a sound report is the one that this release needs, and how two manifests differ."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from assay.files.inputs import CANDIDATE
from assay.files.seal import Waiver
from assay.files.spool import Spool
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.notice_codes import ACCEPTED, EDITED_FILES, NOT_ACCEPTED, RETIRED_HOLDOUT
from assay.records.people import same_person
from assay.records.report import Manifest, Reason, Report, RunMeta
from assay.records.rows import Prediction
from assay.records.text.figures import listing
from assay.runs.book.keeping import is_overtaken
from assay.runs.record import RunRecord, read_report
from assay.runs.verification.derivation import Problem

GATE_FIELDS = ("dataset", "evidence", "policy", "checks", "rubrics", "judges")
"""What a change under test must leave alone: the measure, as opposed to the thing measured."""


class ManifestDifference(Struct, frozen=True):
    field: str
    name: str | None
    """Of the metric or judge, in a field that has one digest for each."""
    old: str | None
    new: str | None
    meaning: str

    @property
    def label(self) -> str:
        return self.field if self.name is None else f"{self.field}.{self.name}"


def manifest_differences(old: Manifest, new: Manifest) -> list[ManifestDifference]:
    """List what differs between two manifests."""
    meanings, found = _meanings(), []
    for field, before in structs.asdict(old).items():
        after = getattr(new, field)
        if not isinstance(before, dict):
            before, after = {None: before}, {None: after}
        found += [
            ManifestDifference(field, name, before.get(name), after.get(name), meanings[field])
            for name in before | after
            if before.get(name) != after.get(name)
        ]
    return found


def _meanings() -> dict[str, str]:
    return {
        "assay_version": t("Another version of Assay decided."),
        "commit": t("Another commit was tested."),
        "build": t("Another build was tested."),
        "profile": t("Another profile of the suite ran, with its own cases and metrics."),
        "dataset": t("The cases differ, so the figures are not about the same questions."),
        "candidate": t("The candidate's predictions differ."),
        "baseline": t("Changes are measured from another baseline."),
        "evidence": t("The evidence differs, so the same answer may be judged otherwise."),
        "policy": t("Thresholds, weights or slices differ, so the same figures may get another verdict."),
        "checks": t("This metric's options or code differ, so its figures cannot be compared."),
        "rubrics": t("This judge's rubric differs, so it needs its own certificate."),
        "judges": t("This judge's model, address, prompt or rubric differs."),
        "certificates": t("This judge gated under another certificate."),
        "files": t("This file differs, or only one of the runs read it."),
    }


_CLOCK_SKEW = timedelta(minutes=5)
_SHORTEST_COMMIT = 7


_DEMAND_TYPES: dict[str, Any] = {
    **dict.fromkeys(("release", "accept_uncertified", "accept_screen"), bool),
    **dict.fromkeys(("commit", "build", "tier"), str | None),
    **dict.fromkeys(("baseline", "policy"), str | os.PathLike | None),
    "max_age": timedelta | None,
    "signers": Collection,
}


@dataclass(frozen=True, kw_only=True)
class Demands:
    """What `verify` asks of a run besides being sound, as in `Demands(release=True, commit="3f2a9c1")`."""

    release: bool = False
    """The verdict is PASS or waived, it is no screen, its judges were certified, and the whole suite or `tier` ran."""
    commit: str | None = None
    build: str | None = None
    baseline: str | os.PathLike[str] | None = None
    """A digest, or the folder of the approved run, whose candidate must be this run's baseline."""
    policy: str | os.PathLike[str] | None = None
    """A digest, or the folder of a trusted run, whose cases, checks and judges must be this run's too."""
    max_age: timedelta | None = None
    signers: Sequence[str] = ()
    tier: str | None = None
    accept_uncertified: bool = False
    accept_screen: bool = False

    def __post_init__(self) -> None:
        for name, kind in _DEMAND_TYPES.items():
            if not isinstance(given := getattr(self, name), kind):
                raise InputError(t("'{name}' cannot be {kind}.", name=name, kind=type(given).__name__))
        # A demand that was neither a digest nor a Path would go unchecked, so a run becomes its folder here.
        for name in ("baseline", "policy"):
            if not isinstance(given := getattr(self, name), str | None):
                object.__setattr__(self, name, Path(given))


def bindings() -> dict[str, str]:
    """Name, in the current language, the fields of a manifest that a release can demand."""
    return {
        "commit": t("commit"),
        "build": t("build"),
        "profile": t("profile"),
        "baseline": t("baseline"),
        "policy": t("policy"),
    }


def reason_name(reason: Reason) -> str:
    """Return the name by which a waiver refers to a reason."""
    return f"{reason.metric}:{reason.code}" if reason.metric else reason.code


def reason_names(report: Report) -> list[str]:
    """Return the name of each reason against a PASS, once."""
    return list(dict.fromkeys(map(reason_name, report.reasons)))


def is_safety(reason: Reason, report: Report) -> bool:
    """Say whether a reason concerns a hard metric or a critical case, which no waiver can cover."""
    if reason.metric is None:
        return False
    return report.policy.metrics[reason.metric].hard or reason.code.startswith("critical_")


def waivers_in_force(report: Report, waivers: Iterable[Waiver]) -> list[Waiver]:
    """Return the waivers that together cover every reason against a PASS, or none if any reason is left."""
    live = [
        waiver
        for waiver in waivers
        if waiver.approver
        and not same_person(waiver.approver, waiver.requester)
        and waiver.commit == report.manifest.commit
        and datetime.fromisoformat(waiver.expires_at) > datetime.now(UTC)
    ]
    named = {name for waiver in live for name in waiver.reasons}
    covered = all(reason_name(reason) in named and not is_safety(reason, report) for reason in report.reasons)
    return live if report.reasons and covered else []


def reaches_tier(profile: str | None, meta: RunMeta, wanted: str | None) -> bool:
    """Say whether a run's tier is at least the wanted one. Tiers are listed lowest first; None is the whole suite."""
    profiles = meta.suite.get("profiles", {})
    if wanted is not None and wanted not in profiles:
        return False
    if profile is None or not {"metrics", "where"} & profiles[profile].keys():
        return True
    return wanted is not None and list(profiles).index(profile) >= list(profiles).index(wanted)


def unmet(demands: Demands, record: RunRecord, report: Report, meta: RunMeta, waived: bool) -> Iterator[Problem]:
    """Report each demand that a sound run does not meet."""
    yield from _not_enough(demands, report, meta, waived)
    yield from _of_something_else(demands, record)
    if demands.release and is_overtaken(record):
        yield Problem("labels", t("A label that was given or corrected since this run changes its verdict. Run again."))
    age = datetime.now(UTC) - datetime.fromisoformat(meta.created_at)
    if demands.max_age is not None and not -_CLOCK_SKEW <= age <= demands.max_age:
        yield Problem("age", t("The report is dated {time}, outside the allowed age.", time=meta.created_at))


def screen_refusal() -> str:
    """Say why a screen is not enough to release a commit or to approve a baseline, and what is."""
    return t("This run is a screen, which is no proof. Run a profile with 'basis: interval', or add --accept-screen.")


def _lapsed_acceptances(report: Report) -> Iterator[str]:
    for notice in report.notices:
        if notice.code == ACCEPTED:
            yield t("The acceptance that this run names has expired or was withdrawn.")
        elif notice.code == NOT_ACCEPTED:
            yield notice.reworded().message


def _not_enough(demands: Demands, report: Report, meta: RunMeta, waived: bool) -> Iterator[Problem]:
    manifest = report.manifest
    if demands.release and report.verdict != "PASS" and not waived:
        message = t(
            "The verdict is {verdict}, and no waiver from a trusted signer covers: {reasons}.",
            verdict=report.verdict,
            reasons=listing(reason_names(report)),
        )
        step = t("The report gives the next step. After a review or a waiver, verify the new report.")
        yield Problem("not_passed", " ".join([message, *_lapsed_acceptances(report), step]))
    if demands.release and report.uncertified and not demands.accept_uncertified:
        yield Problem("uncertified", t("Judges were taken at their word. Calibrate them, or add --accept-uncertified."))
    if demands.release and report.screen and not demands.accept_screen:
        yield Problem("screen", screen_refusal())
    for notice in report.notices if demands.release else ():
        # Where a commit is demanded, a run of edited files is already refused as a run of another commit.
        if notice.code == RETIRED_HOLDOUT or (notice.code == EDITED_FILES and demands.commit is None):
            yield Problem(notice.code, notice.reworded().message)
    if (demands.release or demands.tier is not None) and not reaches_tier(manifest.profile, meta, demands.tier):
        message = t(
            "This run is of the profile '{found}', which cannot stand in for '{wanted}'. The profiles are: {tiers}.",
            found=manifest.profile or t("whole suite"),
            wanted=demands.tier or t("whole suite"),
            tiers=", ".join(meta.suite.get("profiles", {})) or "-",
        )
        yield Problem("tier", message)


def _of_something_else(demands: Demands, record: RunRecord) -> Iterator[Problem]:
    manifest = record.manifest
    if demands.commit is not None and not _same_commit(manifest.commit, demands.commit):
        yield _other("commit", manifest.commit, demands.commit)
    for field in ("build", "baseline", "policy"):
        if isinstance(wanted := getattr(demands, field), str) and wanted != getattr(manifest, field):
            yield _other(field, getattr(manifest, field), wanted)
    if isinstance(demands.baseline, Path) and not _measured_from(record, demands.baseline):
        yield Problem("baseline", t("The baseline is not the candidate of {folder}.", folder=demands.baseline))
    if isinstance(demands.policy, Path):
        for difference in manifest_differences(read_report(demands.policy)[0].manifest, manifest):
            if difference.field in GATE_FIELDS:
                yield Problem("policy", f"{difference.label}: {difference.meaning}")


def _same_commit(found: str | None, wanted: str) -> bool:
    return found is not None and (
        found == wanted or (len(wanted) >= _SHORTEST_COMMIT and found.startswith(wanted.lower()))
    )


def _other(field: str, found: str | None, wanted: str) -> Problem:
    facts = {"field": bindings()[field], "found": found or "-", "wanted": wanted or "-"}
    return Problem(field, t("The report's {field} is {found}, not {wanted}.", **facts))


def _measured_from(record: RunRecord, approved: Path) -> bool:
    """Compare row by row, since a lower tier or a newer data set holds other cases than the approved run."""
    if record.inputs.baseline is None:
        return False
    theirs = iter(Spool.open(approved / CANDIDATE, Prediction))
    other = next(theirs, None)
    for row in record.inputs.baseline:
        while other and other.id < row.id:
            other = next(theirs, None)
        if row != (other if other and other.id == row.id else Prediction(row.id)):
            return False
    return True

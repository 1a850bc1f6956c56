"""Whether a certificate covers a run, and if not, exactly why."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from assay.files.paths import shell_word
from assay.judges.certificates.admission import requirements, weak_slices
from assay.judges.certificates.files import timestamp
from assay.judges.certificates.model import Admission, Certificate, Version, expiry, flaw_in
from assay.records.digests import digest
from assay.records.phrases import Phrase, Wording, joined, phrase
from assay.records.qualification import Qualification
from assay.records.results import Result
from assay.records.text import fold
from assay.records.text.figures import listed


@dataclass(frozen=True)
class Use:
    """How a run uses a judge."""

    judge: str
    identity: dict[str, Any]
    admission: Admission
    versions: Collection[Version] = ()
    slices: Collection[str] = ()
    generators: Collection[str] = ()
    hard: bool = False
    one_order: bool = False
    changed: Sequence[str] = ()
    """The files and values of a Python judge that are not as they were when it was certified."""


def versions_in(results: Iterable[Result | None]) -> list[Version]:
    """Collect the model versions that replied in these results."""
    seen: list[Version] = []
    for result in results:
        for reply in result.replies if result else ():
            answered = reply.error is None and (reply.model or reply.parameters)
            if answered and (version := Version(reply.model, reply.parameters)) not in seen:
                seen.append(version)
    return sorted(seen, key=digest)


def differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Name each field that differs between two nested mappings, with its values unless they are digests."""
    for key in dict.fromkeys([*old, *new]):
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from differences(before, after, f"{prefix}{key}.")
        elif digest(before) != digest(after):
            readable = not any(str(value).startswith("sha256:") for value in (before, after))
            yield prefix + key + (f" ({before} → {after})" if readable else "")


def version_changes(known: Sequence[Version], seen: Iterable[Version]) -> list[str]:
    """Say how each version that replied differs from those that were certified."""
    was = {"model": known[0].model, **known[0].parameters} if known else {}
    new = ({"model": version.model, **version.parameters} for version in seen if version not in known)
    return [change for version in new for change in differences(was, version)]


def match(certificate: Certificate | None, use: Use, now: str | None = None) -> Qualification:
    """Derive a judge's standing in one run from its certificate's counts and dates, at the time `now`."""
    again = phrase("Run: assay calibrate SUITE --judge {judge} --gold FILE", judge=shell_word(use.judge))
    if certificate is None:
        return Qualification(phrases=((phrase("It has no certificate."), ""),)).reworded()
    found = list(_problems(certificate, use, now or timestamp(), again))
    untested = sorted(set(use.generators) - set(certificate.generators)) if certificate.generators else []
    relied_on = not found
    if untested:
        problem = phrase(
            "It was tested on answers by {known}, and these are by {new}.",
            known=listed(certificate.generators),
            new=listed(untested),
        )
        found.append((problem, phrase("Audit a random sample of this run, or calibrate on answers by the new model.")))
    return Qualification(
        "unverified" if found else "qualified",
        phrases=tuple(found),
        certificate=digest(certificate),
        error=None if found else certificate.measures.error,
        averages_orders=relied_on and certificate.averages_orders,
        needs_audit=relied_on and bool(untested),
        # These are the fields as they will be read back from a report.
        basis=msgspec.json.decode(msgspec.json.encode(certificate)) if relied_on else None,
    ).reworded()


def _problems(certificate: Certificate, use: Use, now: str, again: Phrase) -> Iterator[tuple[Wording, Wording]]:
    if changed := list(differences(certificate.identity, use.identity)) or list(use.changed):
        # The prompt is built from the rubric, so naming both would only blur what was edited.
        names = [name for name in changed if name != "prompt" or "rubric" not in changed]
        yield phrase("Changed since its certificate: {names}.", names=", ".join(names)), again
        return
    if flaw := flaw_in(certificate):
        # Reading an edited file suspends it, and the suspension says best what was wrong.
        reasons = {str(one.why): one.why for one in certificate.suspensions}.values() or [flaw]
        yield phrase("Its certificate cannot be trusted: {reason}", reason=joined(reasons, " ")), again
        return
    if (expires := expiry(certificate, use.admission.valid_days)) <= datetime.fromisoformat(now):
        yield phrase("Its certificate expired on {date}.", date=expires.date().isoformat()), again
    if changed := version_changes(certificate.versions, use.versions):
        yield (
            phrase("The provider now replies with another {names}.", names=", ".join(changed)),
            joined([again, "--retest"], " "),
        )
    unmet = [need for need in requirements(certificate, use.admission, use.hard) if need.outcome != "qualified"]
    yield from ((need.problem, need.remedy) for need in unmet)
    if certificate.outcome != "qualified" and not unmet:
        yield phrase("Its last calibration did not qualify it."), again
    if use.one_order and not certificate.averages_orders:
        yield (
            phrase("Its position bias is not bounded, so one order is not enough."),
            phrase("Set orders: both on the judge."),
        )
    yield from _slice_problems(certificate, use, again)


def _slice_problems(certificate: Certificate, use: Use, again: Phrase) -> Iterator[tuple[Wording, Wording]]:
    def among(names: Iterable[str]) -> list[str]:
        folded = set(map(fold, names))
        return [name for name in use.slices if fold(name) in folded]

    if unseen := sorted(set(use.slices) - set(among(certificate.slices))):
        yield (
            phrase("It was never tested on {slices}.", slices=listed(unseen)),
            joined([phrase("Add gold cases from these slices."), again], " "),
        )
    if weak := among(weak_slices(certificate, use.admission)):
        step = phrase("Improve the rubric for these slices, or leave them out of the metric with 'where'.")
        yield phrase("It is unreliable on {slices}.", slices=listed(weak)), step
    for suspension in certificate.suspensions:
        if (hit := among(suspension.slices)) or not suspension.slices:
            problem = phrase(
                "It is suspended for {slices}: {reason}",
                slices=listed(hit) or phrase("all cases"),
                reason=suspension.why,
            )
            yield problem, phrase("Calibrate it again, or go back to a judge that is still qualified.")

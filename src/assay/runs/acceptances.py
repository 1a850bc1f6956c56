"""Acceptances: a named person lets some predictions be released although their verdict is REVIEW.

An acceptance is the waiver of a team without a service. It names the same reasons and, like a waiver, it expires,
never covers safety, and changes neither the verdict nor the exit code of a run. Only the release check heeds it.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import structs

from assay import store as queries
from assay.records.book import Acceptance
from assay.records.digests import digest
from assay.records.messages import t
from assay.records.notice_codes import ACCEPTED, NOT_ACCEPTED
from assay.records.phrases import Phrase, phrase
from assay.records.report import Manifest, Notice, Report
from assay.records.text.figures import listing
from assay.runs.book.entries import append_lines, read_line_file
from assay.runs.record import RunRecord
from assay.runs.verification.release import GATE_FIELDS, is_safety, reason_name, reason_names
from assay.store import Store

ACCEPTANCES_FILE = "assay-acceptances.jsonl"
LONGEST = timedelta(days=30)
"""The codes of the notices about acceptances."""

_CLOCK_SKEW = timedelta(minutes=5)


def binding_of(manifest: Manifest) -> str:
    """Return the digest that an acceptance is bound to. It leaves out the commit, which committing would change."""
    return digest([getattr(manifest, field) for field in ("candidate", "baseline", *GATE_FIELDS)])


def why_unacceptable(report: Report) -> str | None:
    """Say why nobody may accept this report, or return None if somebody may."""
    if report.verdict != "REVIEW":
        return t("Only a REVIEW can be accepted, and this verdict is {verdict}.", verdict=report.verdict)
    if unsafe := [reason_name(reason) for reason in report.reasons if is_safety(reason, report)]:
        return t("A hard metric or a critical case cannot be accepted: {reasons}.", reasons=listing(unsafe))
    if reason := next((reason for reason in report.reasons if reason.metric is None), None):
        return t("This must be fixed, and cannot be accepted: {reason}", reason=f"{reason.message} {reason.next_step}")
    return None


def read_acceptances(folder: Path) -> list[Acceptance]:
    """Read the acceptances beside a suite."""
    return list(read_line_file(folder / ACCEPTANCES_FILE, msgspec.json.Decoder(Acceptance).decode))


def add_acceptance(folder: Path, acceptance: Acceptance) -> None:
    """Append an acceptance to the file beside a suite."""
    read_acceptances(folder)
    append_lines(folder / ACCEPTANCES_FILE, [acceptance])


def _is_current(acceptance: Acceptance) -> bool:
    """The file can be edited by hand, so the longest term is enforced when it is read."""
    return -_CLOCK_SKEW <= datetime.now(UTC) - acceptance.at < _term_of(acceptance)


def _term_of(acceptance: Acceptance) -> timedelta:
    return min(acceptance.expires_at - acceptance.at, LONGEST)


def _end_of(acceptance: Acceptance) -> datetime:
    return acceptance.at + _term_of(acceptance)


def _covering(report: Report, acceptances: Iterable[Acceptance]) -> Acceptance | None:
    bound, needed = binding_of(report.manifest), set(reason_names(report))
    fitting = (each for each in acceptances if each.bound_to == bound and needed <= set(each.reasons))
    found = max(filter(_is_current, fitting), key=_end_of, default=None)
    return found if found and why_unacceptable(report) is None else None


def acceptance_in_force(record: RunRecord, report: Report) -> Acceptance | None:
    """Return the acceptance that lets this run be released now, if any.

    The run must have been made with it. Where the suite is at hand, deleting its line withdraws it.
    """
    carried = set(record.review.acceptances)
    if carried and record.suite_folder:
        carried &= set(read_acceptances(record.suite_folder))
    return _covering(report, carried)


def heed_acceptances(record: RunRecord, store: Store) -> None:
    """Keep in the run the acceptance that covers it, and add a notice that says so, or why none does.

    A run that is away from its suite keeps what it has. A service takes none, since its waivers need two people.
    """
    folder = record.suite_folder
    if not (record.review.acceptances or (folder and (folder / ACCEPTANCES_FILE).exists())):
        return
    offered = (
        ()
        if queries.book.belongs_to_a_service(store)
        else read_acceptances(folder)
        if folder
        else record.review.acceptances
    )
    record.notices = [notice for notice in record.notices if notice.code not in (ACCEPTED, NOT_ACCEPTED)]
    record.review = structs.replace(record.review, acceptances=())
    bound = binding_of(record.manifest)
    # A suite may be named after its folder, which differs between clones, so the name only chooses what to mention.
    ours = [each for each in offered if each.bound_to == bound or (each.suite == record.name and _is_current(each))]
    if not ours or (report := record.report()).verdict != "REVIEW":
        return
    if found := _covering(report, ours):
        record.review = structs.replace(record.review, acceptances=(found,))
        record.notices.insert(0, Notice.of(ACCEPTED, acceptance_phrase(found)))
    else:
        nearest = max(ours, key=lambda each: (each.bound_to == bound, each.at))
        record.notices.insert(0, Notice.of(NOT_ACCEPTED, _shortfall(nearest, bound)))


def _shortfall(acceptance: Acceptance, bound: str) -> Phrase:
    if acceptance.bound_to != bound:
        return phrase(
            "The acceptance by {person} does not count: it is for other predictions, cases or thresholds.",
            person=acceptance.person,
        )
    if not _is_current(acceptance):
        return phrase("The acceptance by {person} has expired.", person=acceptance.person)
    return phrase("The acceptance by {person} does not cover every reason of this REVIEW.", person=acceptance.person)


def acceptance_phrase(acceptance: Acceptance) -> Phrase:
    """Say who accepted a REVIEW, until when and why, and that this is no proof."""
    return phrase(
        "Accepted without proof by {person} until {time}, and the verdict stays REVIEW. Their reason: {why}",
        person=acceptance.person,
        time=f"{_end_of(acceptance).astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        why=acceptance.why,
    )

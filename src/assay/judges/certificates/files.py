"""Certificates on disk: `certificates/<judge>.json` beside the suite, and replaced ones under `earlier/`."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, structs

from assay.files.ledger import Ledger, Suspended
from assay.files.seal import read_seal
from assay.files.textfile import read_text
from assay.files.writing import replacing
from assay.judges.certificates.model import FORMAT_VERSION, Certificate, Suspension, flaw_in, with_checksum
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.phrases import Phrase, Wording, phrase

T = TypeVar("T")


def timestamp(moment: datetime | None = None) -> str:
    """Write a moment, or the present one, in ISO 8601."""
    return (moment or datetime.now(UTC)).isoformat(timespec="seconds")


def judge_file(folder: Path, judge: str, kind: str = "") -> Path:
    """Return the path of a judge's certificate or, with `kind`, of one of the files beside it."""
    name = re.sub(r"[^\w-]", lambda mark: f"%{ord(mark[0]):02x}", judge)
    return folder / "certificates" / ".".join(filter(None, (name, kind, "json")))


def read_file(path: Path, kind: type[T]) -> T:
    """Read a JSON record of this kind, or raise InputError if it is damaged."""
    try:
        return msgspec.json.decode(read_text(path), type=kind)
    except msgspec.DecodeError as error:
        raise InputError(
            t("This file is damaged: {cause}. Restore it, or delete it and calibrate again.", cause=error), path
        ) from None


def _seal_of(path: Path) -> Path:
    return path.with_name(path.name + ".sig")


def write_file(path: Path, value: object) -> None:
    """Write a record as JSON. A certificate gets its checksum, and loses the signature on what it replaces."""
    if isinstance(value, Certificate):
        value = with_checksum(value)
    text = msgspec.json.format(msgspec.json.encode(value), indent=1).decode()
    # Lists of numbers stay on one line, so that the file reads well in a pull request.
    text = re.sub(r"\[\n[-\d\s.,e]+\]", lambda row: "".join(row[0].split()), text)
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode() + b"\n")
    if isinstance(value, Certificate):
        _seal_of(path).unlink(missing_ok=True)


def read_certificate(path: Path) -> Certificate:
    """Read a certificate as it is written."""
    certificate = read_file(path, Certificate)
    if certificate.format_version > FORMAT_VERSION:
        raise InputError(t("This certificate was written by a newer Assay. Upgrade Assay to use it."), path)
    return certificate


def _as_it_stands(path: Path, ledger: Ledger) -> Certificate:
    """Add the ledger's suspensions to a certificate, and suspend it in full if it was edited."""
    certificate = read_certificate(path)
    recorded = _suspensions(ledger, certificate)
    if flaw := flaw_in(certificate) or _broken_seal(path):
        recorded.append(Suspension([], str(flaw), certificate.issued_at, flaw))
    added = [suspension for suspension in recorded if suspension not in certificate.suspensions]
    standing = structs.replace(certificate, suspensions=[*certificate.suspensions, *added])
    return with_checksum(standing) if added and not flaw else standing


def _suspensions(ledger: Ledger, certificate: Certificate) -> list[Suspension]:
    events = (event for event in ledger.suspensions(certificate.identity) if event.round >= certificate.round)
    return [Suspension(event.slices, event.reason, event.at, event.phrase or UNSET) for event in events]


def _broken_seal(path: Path) -> Phrase | None:
    try:
        if _seal_of(path).exists():
            read_seal(path, _seal_of(path), "file")
    except InputError:
        return phrase("the signature in {file} does not match it.", file=_seal_of(path).name)
    return None


def _all_for(folder: Path, judge: str) -> Iterator[tuple[Path, Certificate]]:
    current, ledger = judge_file(folder, judge), Ledger(folder)
    for path in (current, *sorted((current.parent / "earlier").glob(f"{current.stem}.*.json"))):
        if path.exists():
            yield path, _as_it_stands(path, ledger)


def find_certificate(folder: Path, judge: str, identity: dict[str, Any] | None) -> tuple[Path, Certificate] | None:
    """Find the certificate of exactly this judge, current or earlier. Without an identity, find the current one."""
    wanted = None if identity is None else digest(identity)
    return next((found for found in _all_for(folder, judge) if wanted in (None, digest(found[1].identity))), None)


def save_certificate(folder: Path, certificate: Certificate) -> Path:
    """Save a certificate. One for another model or rubric is set aside, so that a suite can go back to it."""
    current = judge_file(folder, certificate.judge)
    for path, old in list(_all_for(folder, certificate.judge)):
        if digest(old.identity) == digest(certificate.identity):
            if path != current:
                path.unlink()
                _seal_of(path).unlink(missing_ok=True)
        elif path == current and old.outcome in ("qualified", "flags"):
            aside = current.parent / "earlier" / f"{current.stem}.{digest(old.identity)[7:19]}.json"
            aside.parent.mkdir(exist_ok=True)
            current.replace(aside)
            if _seal_of(current).exists():
                _seal_of(current).replace(_seal_of(aside))
    write_file(current, certificate)
    return current


def suspend(
    folder: Path, judge: str, slices: list[str], reason: Wording, identity: dict[str, Any] | None = None
) -> bool:
    """Stop automatic PASS for these slices ("column=value"; none means all) until the next calibration.

    The ledger records it too, so that restoring the certificate's file does not lift it.
    Returns whether there was a certificate to suspend.
    """
    if not (found := find_certificate(folder, judge, identity)):
        return False
    path, certificate = found
    ledger = Ledger(folder)
    in_force = _suspensions(ledger, certificate)
    if not any(not old.slices or (slices and set(slices) <= set(old.slices)) for old in in_force):
        why = str(reason), None if isinstance(reason, str) else reason
        ledger.add(Suspended(digest(certificate.identity), judge, certificate.round, sorted(slices), *why))
        write_file(path, _as_it_stands(path, ledger))
    return True

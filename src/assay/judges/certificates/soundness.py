"""Whether a certificate is as Assay issued it. A checksum shows an edit, and only a signature shows a forgery."""

from datetime import UTC, datetime, timedelta

import msgspec
from msgspec import UNSET, structs

from assay.judges.certificates.model import FORMAT_VERSION, MOST_VALID_DAYS, Certificate, Measures
from assay.records.digests import digest
from assay.records.messages import t

_CLOCK_SKEW = timedelta(days=1)


def with_checksum(certificate: Certificate) -> Certificate:
    """Return the certificate with the checksum of its contents, which no change of layout alters."""
    bare = structs.replace(certificate, format_version=FORMAT_VERSION, checksum=UNSET)
    # Reading it back spells each number as a later reader will see it.
    bare = msgspec.json.decode(msgspec.json.encode(bare), type=Certificate)
    return structs.replace(bare, checksum=digest(bare))


def flaw_in(certificate: Certificate) -> str | None:
    """Say why Assay cannot have issued this certificate, or return None. The first format has no checksum."""
    has_checksum = certificate.format_version > 1 or certificate.checksum is not UNSET
    if has_checksum and certificate != with_checksum(certificate):
        return t("its file was edited after it was issued.")
    if not _dates_are_possible(certificate):
        return t("its dates are not ones that Assay could have given it.")
    counts = (certificate.measures, *certificate.slices.values())
    unbiased = any(effect.name == "position" and effect.outcome == "qualified" for effect in certificate.probes)
    if not all(_counts_add_up(part, certificate.labels) for part in counts) or certificate.averages_orders > unbiased:
        return t("its counts do not add up.")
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

"""What verification prints."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from assay.files.seal import Waiver
from assay.records.messages import t
from assay.records.phrases import Phrase, phrase
from assay.report.page import Mark, Page, Section
from assay.report.terminal import make_console, print_page
from assay.runs.verification.differences import ManifestDifference
from assay.runs.verification.release import Demands, bindings
from assay.runs.verification.verifying import Verification
from assay.version import VERSION


def print_verification(path: Path, found: Verification, demands: Demands) -> None:
    """Print what verification found, and what the run is valid for."""
    mark = Mark(t("VERIFIED"), "PASS") if found.ok else Mark(t("FAILED"), "BLOCK")
    bound = [(name, value) for field, name in bindings().items() if (value := getattr(found.manifest, field, None))]
    problems = Section(t("Problems"), rows=[("-", problem.message) for problem in found.problems])
    sections, notes = [problems, Section(t("Valid for"), rows=bound)], list(_notes(found, demands)) if found.ok else []
    print_page(make_console(), Page(mark, str(path), _sentence(found, demands), sections, notes))


def _sentence(found: Verification, demands: Demands) -> str:
    if not found.ok:
        return t("The run is sound, but is not the one demanded.") if found.verdict else t("Do not rely on this.")
    if found.verdict is None:
        return t("The file is as it was signed.")
    sentence = t("The files are intact, and the verdict {verdict} follows from the raw results.", verdict=found.verdict)
    return f"{sentence} {t('It may be released.')}" if demands.release else sentence


def _notes(found: Verification, demands: Demands) -> Iterator[str]:
    yield from map(describe_waiver, found.waivers)
    if demands.signers:
        yield t("Signed by {signer}.", signer=found.signer)
    elif found.signer:
        yield t("Signed by {signer}. Anyone can make a key: demand yours with --signer.", signer=found.signer)
    else:
        yield t("Not signed: this shows that the folder agrees with itself, not who made it.")
    if found.as_recorded:
        yield t(
            "Taken as recorded, since they need code or files from elsewhere, or an earlier Assay: {metrics}.",
            metrics=", ".join(found.as_recorded),
        )
    if found.manifest and found.manifest.assay_version != VERSION:
        yield t(
            "Made by Assay {version}, so wording and prompts were not compared.", version=found.manifest.assay_version
        )


def describe_waiver(waiver: Waiver) -> str:
    """Say what a waiver covers, until when, and who approved it."""
    return str(waiver_phrase(waiver))


def waiver_phrase(waiver: Waiver) -> Phrase:
    """Keep a waiver's description as a phrase, for a notice."""
    return phrase(
        "Waiver {id} for {reasons}, until {time}: asked by {requester}, approved by {approver}. {why}",
        id=waiver.id,
        reasons=", ".join(waiver.reasons),
        time=waiver.expires_at,
        requester=waiver.requester,
        approver=waiver.approver or "-",
        why=waiver.why,
    )


def print_differences(differences: Sequence[ManifestDifference]) -> None:
    """Print a table of what differs between two manifests."""
    rows = [[found.label, _short_digest(found.old), _short_digest(found.new), found.meaning] for found in differences]
    table = Section("", [t("What"), t("Old"), t("New"), t("Meaning")], rows, terminal_rows=len(rows))
    print_page(make_console(), Page(None, "", "" if rows else t("The manifests are the same."), [table]))


def _short_digest(value: str | None) -> str:
    return (value or "-").removeprefix("sha256:")[:12]

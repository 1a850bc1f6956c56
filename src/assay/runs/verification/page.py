"""What verification prints."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from assay.files.seal import Waiver
from assay.records.messages import t
from assay.report.terminal import banner, make_console, plain, print_list, print_table
from assay.runs.verification.differences import Difference
from assay.runs.verification.release import Demands, bindings
from assay.runs.verification.verifying import Verification
from assay.version import VERSION


def print_verification(path: Path, found: Verification, demands: Demands) -> None:
    console = make_console()
    word, colour = (t("VERIFIED"), "green") if found.ok else (t("FAILED"), "red")
    banner(console, word, colour, str(path), _sentence(found, demands))
    print_list(console, t("Problems"), [("-", problem.message) for problem in found.problems])
    if manifest := found.manifest:
        bound = [(name, value) for field, name in bindings().items() if (value := getattr(manifest, field))]
        print_list(console, t("Valid for"), bound)
    if found.ok:
        console.print()
        for note in _notes(found, demands):
            console.print(plain(note, "dim"))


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
    return t(
        "Waiver {id} for {reasons}, until {time}: asked by {requester}, approved by {approver}. {why}",
        id=waiver.id,
        reasons=", ".join(waiver.reasons),
        time=waiver.expires_at,
        requester=waiver.requester,
        approver=waiver.approver or "-",
        why=waiver.why,
    )


def print_differences(differences: Sequence[Difference]) -> None:
    console = make_console()
    if not differences:
        console.print(t("The manifests are the same."))
        return
    rows = [[found.label, _short_digest(found.old), _short_digest(found.new), found.meaning] for found in differences]
    print_table(console, [t("What"), t("Old"), t("New"), t("Meaning")], rows)


def _short_digest(value: str | None) -> str:
    return (value or "-").removeprefix("sha256:")[:12]

"""Verifying and signing a run's folder or a single file, and printing what was found."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from assay.files.seal import Seal, SigningKey, Subject, Waiver, is_signer, read_seal, write_seal
from assay.files.textfile import reading
from assay.records.book import Acceptance
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.phrases import Phrase, phrase
from assay.records.report import Manifest, RunMeta, Verdict
from assay.report.page import Mark, Page, Section
from assay.report.terminal import make_console, print_page
from assay.runs.acceptances import acceptance_in_force, acceptance_phrase
from assay.runs.folder import SIGNATURE
from assay.runs.record import META, REPORT, load_record, read_report
from assay.runs.verification.derivation import Problem, changed_files, manifest_mismatches, underived
from assay.runs.verification.release import (
    Demands,
    ManifestDifference,
    bindings,
    manifest_differences,
    unmet,
    waivers_in_force,
)
from assay.runs.verification.replay import replay
from assay.suite.sources import PathLike
from assay.version import VERSION

# What a folder's own contents can raise, when they were sealed again after an edit.
_MALFORMED = (InputError, ValueError, LookupError, TypeError, AttributeError, FileNotFoundError, RecursionError)


class Verification(Struct, kw_only=True):
    problems: list[Problem] = []
    verdict: Verdict | None = None
    """None for a signed file, and for a folder that is not sound."""
    manifest: Manifest | None = None
    signer: str | None = None
    as_recorded: list[str] = []
    """Metrics whose results were not scored again, since that needs outside code or files, or an earlier Assay."""
    waivers: list[Waiver] = []
    """Those that stand in for a PASS."""
    screen: bool = False
    acceptance: Acceptance | None = None
    """What lets a REVIEW be released without a service."""

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def exit_code(self) -> int:
        return 0 if self.ok else 1

    def __repr__(self) -> str:
        found = [_sentence(self, Demands()), *(problem.message for problem in self.problems)]
        return f"<Verification {t('VERIFIED') if self.ok else t('FAILED')}: {' '.join(found)}>"


def verify(path: PathLike, demands: Demands | Mapping[str, Any] | None = None) -> Verification:
    """Check a run's folder, or a signed file such as a certificate. Nothing is called, and no user's code is run.

    >>> assay.verify("assay-report", assay.Demands(release=True)).ok
    """
    path, demands = Path(path), _as_demands(demands)
    if not all(map(is_signer, demands.signers)):
        raise InputError(t("A signer is a public key from 'assay keygen', which starts with 'ed25519:'."))
    if path.is_file() and demands != Demands(signers=demands.signers):
        raise InputError(t("Only --signer applies to a single file. For a run, give its folder."), path)
    for trusted in (demands.baseline, demands.policy):
        if isinstance(trusted, Path):
            read_report(trusted)
    if not (path.is_file() or (path / META).exists() or (path / SIGNATURE).exists()):
        problem = t("There is no run here. Give the folder that 'assay run' or 'assay fetch' wrote.")
        return Verification(problems=[Problem("seal", problem)])
    try:
        seal = read_seal(*_sealed(path))
    except InputError as error:
        return Verification(problems=[Problem("seal", str(error))])
    found = Verification(signer=seal.signer)
    if demands.signers and seal.signer not in demands.signers:
        found.problems.append(Problem("signer", t("This is not signed by a signer that you trust.")))
    elif seal.subject == "run":
        try:
            _check_run(path, seal, demands, found)
        except _MALFORMED as error:
            found.problems.append(Problem("malformed", t("This is not a whole run's folder: {cause}", cause=error)))
    return found


def _as_demands(given: object) -> Demands:
    """Accept demands as they are or as a dict of their fields, and refuse anything else."""
    if given is None or isinstance(given, Demands):
        return given or Demands()
    if not isinstance(given, Mapping):
        raise InputError(t("'{name}' cannot be {kind}.", name="demands", kind=type(given).__name__))
    for name in given:
        if name not in Demands.__annotations__:
            raise InputError(
                f"{name}: " + t("Unknown key. {hint}", hint=suggestion(str(name), Demands.__annotations__))
            )
    return Demands(**given)


def _check_run(folder: Path, seal: Seal, demands: Demands, found: Verification) -> None:
    """Check a folder in stages, each of which relies on the one before."""
    found.problems += changed_files(folder, msgspec.json.decode((folder / META).read_bytes(), type=RunMeta))
    if found.problems:
        return
    report, meta = read_report(folder)
    record = load_record(folder)
    replayed = replay(record)
    found.problems += [*manifest_mismatches(record, meta), *replayed.problems, *underived(folder, record, report, meta)]
    if found.problems:
        return
    found.verdict, found.manifest, found.as_recorded = report.verdict, report.manifest, replayed.as_recorded
    found.waivers = waivers_in_force(report, seal.waivers if demands.signers else ())
    found.screen, found.acceptance = report.screen, acceptance_in_force(record, report)
    found.problems += unmet(demands, record, report, meta, bool(found.waivers or found.acceptance))


def sign(path: PathLike, key: SigningKey | None = None) -> str:
    """Sign a sound run's folder, or any one file, with the key in ASSAY_SIGNING_KEY, and return the signer.

    >>> assay.sign("assay-report")
    """
    path, key = Path(path), key or SigningKey.from_environment()
    if not path.is_file() and (problems := verify(path).problems):
        raise InputError(t("Only a run that verifies can be signed. {problem}", problem=problems[0].message), path)
    write_seal(*_sealed(path), key)
    return key.signer


def changes(old: PathLike, new: PathLike) -> list[ManifestDifference]:
    """List what differs between two manifests. Each is a run's folder, a report.json, or a manifest by itself.

    >>> [difference.label for difference in assay.changes("approved", "assay-report")]
    """
    return manifest_differences(_manifest_at(Path(old)), _manifest_at(Path(new)))


def _sealed(path: Path) -> tuple[Path, Path, Subject]:
    """Return the file that the seal covers, the seal, and what it is a seal of."""
    if path.is_file():
        return path, path.with_name(path.name + ".sig"), "file"
    return path / META, path / SIGNATURE, "run"


def _manifest_at(path: Path) -> Manifest:
    path = path / REPORT if path.is_dir() else path
    try:
        with reading(path):
            fields = msgspec.json.decode(path.read_bytes(), type=dict)
        return msgspec.convert(fields.get("manifest", fields), Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(t("This holds no manifest: {cause}", cause=error), path) from error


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
    if demands.release and found.acceptance:
        return f"{sentence} {t('It may be released only because a person accepted that.')}"
    if demands.release and found.screen:
        return f"{sentence} {t('It is a screen, which was accepted in place of a proof.')}"
    return f"{sentence} {t('It may be released.')}" if demands.release else sentence


def _notes(found: Verification, demands: Demands) -> Iterator[str]:
    yield from map(describe_waiver, found.waivers)
    if found.acceptance:
        yield str(acceptance_phrase(found.acceptance))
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

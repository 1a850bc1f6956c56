"""Whether a run's folder is intact, and its report follows from its results as its own version worked them out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import isclose
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from assay.checks.evidence import counting_tool_results
from assay.files.inputs import BASELINE, CANDIDATE, CASES
from assay.files.spool import file_digest
from assay.judges.certificates.admission import kappa_requirement, match
from assay.judges.certificates.model import Certificate, Measures
from assay.records.digests import digest
from assay.records.messages import t, using_language
from assay.records.policy import EDITION, MIN_COVERAGE, Qualification
from assay.records.report import Report, RunMeta
from assay.records.text.spaced_numbers import reading_spaced_numbers
from assay.records.text.visible import reading_as_written
from assay.runs.folder import RUN_FILES, SIGNATURE
from assay.runs.qualification import generators_in, use_in_run
from assay.runs.record import META, REPORT, RunRecord
from assay.runs.run import Run
from assay.suite.spec import SuiteSpec
from assay.version import VERSION


class Problem(Struct, frozen=True):
    code: str
    message: str


def changed_files(folder: Path, meta: RunMeta) -> Iterator[Problem]:
    """Report added, missing and changed files. Only a run's own files are opened, whatever run_meta.json lists."""
    covered = [name for name in RUN_FILES if name not in (META, SIGNATURE)]
    for name in dict.fromkeys([*covered, *meta.files]):
        present = name in covered and (folder / name).is_file()
        if name not in meta.files:
            if present:
                yield Problem("added_file", t("{file} was added after the run.", file=name))
        elif not present:
            yield Problem("missing_file", t("{file} is missing.", file=name))
        elif file_digest(folder / name) != meta.files[name]:
            yield Problem("changed_file", t("{file} was changed after the run.", file=name))


def manifest_mismatches(record: RunRecord, meta: RunMeta) -> Iterator[Problem]:
    """Report each digest in the manifest that is not that of the folder's contents."""
    evidence = record.inputs.evidence
    found = {
        "dataset": meta.files.get(CASES),
        "candidate": meta.files.get(CANDIDATE),
        "baseline": meta.files.get(BASELINE),
        "evidence": digest(evidence) if evidence else None,
        "policy": digest(record.policy),
        "rubrics": {name: digest(rubric) for name, rubric in meta.rubrics.items()},
        "certificates": {name: judge.certificate for name, judge in record.judges.items() if judge.certificate},
    }
    for field, value in found.items():
        if getattr(record.manifest, field) != value:
            yield Problem("manifest_mismatch", t("The manifest's '{field}' is not this folder's.", field=field))
    if record.policy.edition > EDITION or record.policy.min_coverage != MIN_COVERAGE:
        yield Problem("manifest_mismatch", t("The policy is not one that this version of Assay decides by."))


_CHANGED_IN_0_3 = (
    *("equals", "contains", "not_contains", "regex", "must_contain", "min_length", "one_of", "number"),
    *("exact_match", "token_f1", "rouge", "bleu", "citations", "grounded_numbers"),
    *("no_leak", "no_personal_data", "own_tenant", "no_injection", "no_forbidden_tools"),
    *("refusal", "tool_calls", "side_effects", "idempotent", "final_state", "task_success"),
    *("diversity", "command", "cost", "score", "json_schema"),
)
SCORING_LAST_CHANGED = dict.fromkeys(_CHANGED_IN_0_3, "0.3.0") | dict.fromkeys(("command", "own_tenant"), "0.4.0")
READING_LAST_CHANGED = "0.3.0"
"""Before this version, every check and judge read an answer's reasoning and hidden text too."""
NUMBERS_LAST_CHANGED = "0.4.0"
"""Before this version, rules read `1 200,5` with a no-break space as three numbers."""
EVIDENCE_LAST_CHANGED = "0.4.0"
"""Before this version, what a tool returned was no evidence."""
CORRECTION_LAST_CHANGED = "0.2.0"
"""Of the figures that allow for a judge's error."""


def is_before(version: str, other: str) -> bool:
    """Return whether one version is earlier than another. A pre-release counts as its release."""
    one, two = (list(map(int, re.findall(r"\d+", text)[:3])) for text in (version, other))
    return one < two


@contextmanager
def reading_of(version: str) -> Iterator[None]:
    """Return a context in which checks and judges read answers as that version did."""
    with (
        reading_as_written(is_before(version, READING_LAST_CHANGED)),
        reading_spaced_numbers(not is_before(version, NUMBERS_LAST_CHANGED)),
        counting_tool_results(not is_before(version, EVIDENCE_LAST_CHANGED)),
    ):
        yield


_PROSE = ("conclusion", "shown", "reasons", "notices", "judges")


def underived(folder: Path, record: RunRecord, report: Report, meta: RunMeta) -> Iterator[Problem]:
    """Report what does not follow from the run's results, labels and certificates.

    Another version of Assay words things otherwise, so its run is held to its figures and reason codes alone.
    """
    yield from unearned_standings(record, meta)
    same_version = report.manifest.assay_version == VERSION
    with using_language(meta.language):
        derived = record.report()
        stated, expected = (_comparable(one, same_version) for one in (report, derived))
        place = first_difference(stated, expected)
        documents = _changed_documents(folder, Run(record, report, meta)) if same_version and not place else []
    if derived.verdict != report.verdict:
        message = t(
            "The report says {stated}, but its results give {derived}.",
            stated=report.verdict,
            derived=derived.verdict,
        )
        yield Problem("verdict_does_not_follow", message)
    elif place:
        message = t("{file} does not follow from the results, at {place}.", file=REPORT, place=place)
        yield Problem("report_does_not_follow", message)
    for name in documents:
        yield Problem("document_does_not_follow", t("{file} does not say what the report says.", file=name))


def _comparable(report: Report, with_prose: bool) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(report)
    if with_prose:
        return fields
    codes = [(reason.code, reason.metric, reason.verdict) for reason in report.reasons]
    if is_before(report.manifest.assay_version, CORRECTION_LAST_CHANGED):
        corrected = {name: metric for name, metric in report.metrics.items() if metric.correction != "none"}
        fields["metrics"] |= {name: (metric.verdict, metric.uncorrected) for name, metric in corrected.items()}
    return {name: value for name, value in fields.items() if name not in _PROSE} | {"reasons": codes}


def first_difference(one: Any, other: Any, place: str = "$") -> str | None:
    """Find where two JSON values first differ. Numbers may differ in their last bits between machines."""
    if one == other:
        return None
    if isinstance(one, float) and isinstance(other, float) and isclose(one, other, rel_tol=1e-9, abs_tol=1e-12):
        return None
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        keys = list(one)
    elif isinstance(one, list | tuple) and isinstance(other, list | tuple) and len(one) == len(other):
        keys = list(range(len(one)))
    else:
        return place
    return next(filter(None, (first_difference(one[key], other[key], f"{place}.{key}") for key in keys)), None)


def _changed_documents(folder: Path, run: Run) -> list[str]:
    return [name for name, content in run.documents().items() if content != (folder / name).read_bytes()]


def unearned_standings(record: RunRecord, meta: RunMeta) -> Iterator[Problem]:
    """Report each judge whose standing cannot be derived again from what the run recorded."""
    spec = msgspec.convert(record.suite, SuiteSpec)
    for name, judge in record.judges.items():
        relied_on = judge.standing == "qualified" or judge.needs_audit
        if relied_on and (causes := list(_causes(name, judge, record, meta, spec))):
            message = t("The judge '{name}' is called qualified, which does not follow.", name=name)
            yield Problem("standing_does_not_follow", " ".join([message, *causes]))


def _causes(name: str, judge: Qualification, record: RunRecord, meta: RunMeta, spec: SuiteSpec) -> Iterator[str]:
    if judge.basis is not None:
        certificate = msgspec.convert(judge.basis, Certificate)
        rubric = {"rubric": record.manifest.rubrics.get(name)} if "rubric" in certificate.identity else {}
        use = use_in_run(record, name, spec, certificate.identity | rubric)
        if certificate.generators and not judge.needs_audit:
            use = replace(use, generators=generators_in(record))
        # A review keeps the standing that the judge had when the run was made, and that date is in another folder.
        found = match(certificate, use, certificate.issued_at if meta.reviews else meta.created_at)
        yield from found.problems
        stated = (judge.certificate, judge.averages_orders, judge.error or found.error, judge.flags_only)
        derived = (found.certificate, found.averages_orders, found.error, found.flags_only and not judge.needs_audit)
        if not found.problems and stated != derived:
            yield t("The report's figures are not those of the certificate.")
    elif judge.standing == "qualified" and (record.policy.edition >= 2 or not (judge.certificate and judge.error)):
        yield t("It has no certificate.")
    elif judge.error:
        # A run of the first edition holds only the judge's errors, which are enough for the main requirement.
        error = judge.error.before_tuning or judge.error
        need = kappa_requirement(
            Measures(good=error.good, bad=error.bad), spec.judges[name].kind == "pairwise", spec.admission
        )
        if need.outcome != "qualified":
            yield str(need.problem)

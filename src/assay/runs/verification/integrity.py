"""Whether a folder's files are the ones that its seal and its manifest name."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from assay.files.inputs import BASELINE, CANDIDATE, CASES
from assay.files.spool import file_digest
from assay.records.digests import digest
from assay.records.messages import t
from assay.records.policy import EDITION, MIN_COVERAGE
from assay.records.report import RunMeta
from assay.runs.folder import RUN_FILES, SIGNATURE
from assay.runs.record import META, RunRecord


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

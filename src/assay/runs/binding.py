"""What a verdict is bound to, and which runs are attempts at the same change."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from assay.files.checkout import Checkout
from assay.files.inputs import Inputs
from assay.files.ledger import FOLDER as LEDGER
from assay.files.paths import relative
from assay.files.user_code.reads import Reads, content_digest, stamp_of
from assay.records.digests import digest
from assay.records.lazy_patterns import lazy_pattern
from assay.records.notice_codes import EDITED_FILES
from assay.records.phrases import phrase
from assay.records.report import Manifest, Notice
from assay.records.text.figures import listing
from assay.runs.book.entries import BOOK_FILE
from assay.runs.folder import RUN_FILES
from assay.runs.qualification import certificate_digests, judge_digest
from assay.runs.record import META, RunRecord
from assay.suite import Suite
from assay.version import VERSION

EDITED = "edited:"
_SCRIPTS = {"", ".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".ps1", ".bat", ".cmd"}
_LARGEST_SCRIPT = 2**20
# These libraries open files in native code, which Python does not report.
_NATIVE_READER = lazy_pattern(
    r"^\s*(?:import|from)\s.*\b(?:pyarrow|polars|faiss|duckdb|h5py|netcdf4|lmdb|lancedb|chromadb|chroma|hnswlib|annoy"
    r"|tantivy|onnxruntime|safetensors|sentencepiece|llama_cpp|xgboost|lightgbm|fitz|pymupdf|cv2)\b",
    re.I | re.M,
)
_USE_OF_A_HOLDOUT = lazy_pattern(rb'"event": ?"(?:used|fixed)"')


def manifest_of(suite: Suite, inputs: Inputs, commit: str | None, build: str | None) -> Manifest:
    """Return the manifest as far as it is known before scoring. `bind_reads` completes it."""
    judges = suite.used_judges
    return Manifest(
        assay_version=VERSION,
        commit=commit,
        build=build,
        profile=suite.profile,
        dataset=inputs.cases.digest,
        candidate=inputs.candidate.digest,
        baseline=None if inputs.baseline is None else inputs.baseline.digest,
        evidence=digest(inputs.evidence) if inputs.evidence else None,
        policy=digest(suite.policy),
        checks={name: metric.digest for name, metric in suite.metrics.items()},
        rubrics={name: digest(judge.rubric) for name, judge in judges.items()},
        judges={name: judge_digest(judge) for name, judge in judges.items()},
        certificates=certificate_digests(suite),
    )


def attempt_key(suite: Suite, manifest: Manifest) -> str:
    """Return what the runs of one change share. A live target counts by its description, since its answers vary."""
    live = {side: digest(target) for side, target in suite.targets.items() if target.live}
    return digest({name: value for name, value in (structs.asdict(manifest) | live).items() if name != "files"})


def bind_reads(record: RunRecord, suite: Suite, reads: Reads, out: Path) -> None:
    """Put each file that the run read in its manifest, and mark its commit if any of them is not as committed."""
    reads.add(suite.reads)
    folder, commit = suite.folder.resolve(), record.manifest.commit
    checkout = Checkout.around(folder, commit)
    root = checkout.root if checkout else folder
    # These have digests or a copy of their own in the run, which do not depend on how the file was saved.
    own = _spellings(suite.document.path, *suite.row_files)
    logs = (folder / LEDGER, folder / "certificates", folder / ".assay", *_label_files(folder))
    files = {
        relative(path, folder): content_digest(str(path))
        for path in sorted({Path(name).resolve() for name in reads.inputs()} - own)
        if path.is_relative_to(root) and path.is_file() and not any(map(path.is_relative_to, logs))
    }
    if checkout and (edited := _edited(checkout, suite, reads, out)):
        commit = f"{EDITED}{commit}"
        message = phrase(
            "These files are not as they were committed, so this run cannot release the commit: {files}. "
            "Commit them and run again, or list generated files in .gitignore.",
            files=listing(sorted(relative(path, folder) for path in edited)),
        )
        record.notices.append(Notice.of(EDITED_FILES, message))
    record.manifest = structs.replace(record.manifest, commit=commit, files=files)


def _spellings(*paths: Path) -> set[Path]:
    """Return each path with its links followed, and each link on the way, since a link can be edited too."""
    links = (step for path in paths for step in (path.absolute(), *path.absolute().parents) if step.is_symlink())
    return {*(path.resolve() for path in paths), *(link.parent.resolve() / link.name for link in links)}


def _label_files(folder: Path) -> list[Path]:
    """Return the file of labels, and the file in which a run tells git how to merge it."""
    return [folder / BOOK_FILE, folder / ".gitattributes"]


def _edited(checkout: Checkout, suite: Suite, reads: Reads, out: Path) -> set[Path]:
    """Return the files that the run read, or may have read, and that the commit has otherwise."""
    folder = suite.folder.resolve()
    read = _spellings(suite.document.path, *suite.row_files, *map(Path, reads.files))
    read = {path for path in read if path.is_relative_to(checkout.root)}
    # A file that is gone cannot be read, and its absence may be what changed the result.
    near = {folder, *(path.parent for path in read)}
    deleted = {
        path for path in checkout.changed if not path.exists() and (path.parent in near or folder in path.parents)
    }
    scripts = {
        path: path.read_text("utf-8", "replace")
        for path in read
        if path.suffix in _SCRIPTS and path.is_file() and path.stat().st_size < _LARGEST_SCRIPT
    }
    reads.incomplete |= any(_NATIVE_READER.search(text) for text in scripts.values())
    unseen = checkout.changed if reads.incomplete else set()
    edited = checkout.differing({*read, *deleted, *unseen, *_named_in_scripts(checkout, scripts, reads)})
    undone = (Path(name).resolve() for name, stamp in reads.inputs().items() if stamp_of(name) != stamp)
    edited |= {path for path in undone if path in checkout.committed}
    edited -= {path for path in _brought_in(suite) if path not in checkout.committed}
    edited -= {out.resolve() / name for name in RUN_FILES} - read
    # Assay keeps its store there, and the cases that it makes from a promptfoo config.
    edited = {path for path in edited if not path.is_relative_to(folder / ".assay")}
    return {path for path in edited if not _only_grew(path, checkout, folder)}


def _named_in_scripts(checkout: Checkout, scripts: dict[Path, str], reads: Reads) -> Iterator[Path]:
    """Yield uncommitted files that the user's code names. It can test for one, or have it read, without opening it."""
    words = {word for text in scripts.values() for word in re.findall(r"[\w-]+(?:\.[\w-]+)*", text)}
    for path in checkout.changed | checkout.untracked if words else ():
        in_named_folder = path.parent.name in words and not any(script.parent == path.parent for script in scripts)
        imported = path.suffix in _SCRIPTS and path.stem in words
        named = path.name in words or (reads.incomplete and (in_named_folder or imported))
        # A file that the run wrote, such as a script's log, is no input.
        if named and path.is_file() and not _was_written(path, reads):
            yield path


def _was_written(path: Path, reads: Reads) -> bool:
    """Tell whether the run wrote to a file. SQLite may keep its latest rows in a second file beside the database."""
    journal = path.with_name(f"{path.name}-wal")
    latest = journal if journal.is_file() and journal.stat().st_size else path
    return str(path) in reads.written or max(path.stat().st_mtime, latest.stat().st_mtime) >= reads.started


def _brought_in(suite: Suite) -> set[Path]:
    """Return the files that CI makes or fetches for a run: the candidate's predictions, and an approved run's."""
    saved = {side: suite.folder / one.predictions for side, one in suite.targets.items() if one.predictions}
    brought = [path for side, path in saved.items() if side == "candidate" or path.with_name(META).exists()]
    others = [path for path in saved.values() if path not in brought]
    return _spellings(*brought) - _spellings(*suite.case_files, *others)


def _only_grew(path: Path, checkout: Checkout, folder: Path) -> bool:
    """Tell whether this is the ledger or the file of labels, with no change but the lines that runs add."""
    is_ledger = path == folder / LEDGER / "events.jsonl"
    if not ((is_ledger or path in _label_files(folder)) and path.is_file()):
        return False
    before, now = checkout.content(path).splitlines(), path.read_bytes().splitlines()
    return now[: len(before)] == before and (not is_ledger or all(map(_USE_OF_A_HOLDOUT.search, now[len(before) :])))

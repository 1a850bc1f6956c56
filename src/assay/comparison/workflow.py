"""`assay compare`: each variant is an ordinary run, with its own folder and verdict."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from assay.comparison.table import comparison_notes, comparison_rows
from assay.comparison.variants import vary
from assay.errors import InputError
from assay.files.inputs import CANDIDATE
from assay.files.textfile import reading
from assay.gate.metric import worst_verdict
from assay.importers.names import file_names
from assay.messages import chosen_language, t, using_language
from assay.records.report import EXIT_CODES, Report, Verdict
from assay.report.rendering import render
from assay.runs import workflow
from assay.runs.folder import DEFAULT_OUT, Run, clear_folder, write_json
from assay.runs.sources import PathLike, load_variants
from assay.suite import Suite
from assay.suite.loading import located
from assay.targets import open_target

TABLE, SUMMARY = "comparison.md", "comparison.json"
MAX_VARIANTS = 50


@dataclass(frozen=True)
class Comparison:
    name: str
    runs: dict[str, Run]
    reference: str | None
    """The variant that changes are measured against; None where there is a baseline."""
    folder: Path

    @property
    def reports(self) -> dict[str, Report]:
        return {label: run.report for label, run in self.runs.items()}

    @property
    def verdict(self) -> Verdict:
        """The worst of them."""
        return worst_verdict(run.verdict for run in self.runs.values())

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def summary(self) -> dict[str, Any]:
        variants = {label: {"folder": run.folder.name, "report": run.report} for label, run in self.runs.items()}
        return {"verdict": self.verdict, "reference": self.reference, "variants": variants}


class _Summary(msgspec.Struct):
    variants: dict[str, Any]


def compare(
    suite: PathLike | Suite | Mapping[str, Suite],
    *,
    candidates: Sequence[PathLike] = (),
    models: Sequence[str] = (),
    prompts: Sequence[PathLike] = (),
    out: PathLike | None = None,
    baseline: PathLike | None = None,
    **options: Any,
) -> Comparison:
    """Run a promptfoo config's variants, or a suite with each candidate named here. `options` are those of `run`."""
    variants = dict(suite) if isinstance(suite, Mapping) else load_variants(suite)
    first = next(iter(variants.values()))
    if candidates or models or prompts:
        variants = vary(first, [*map(Path, candidates)], models, [*map(Path, prompts)])
    folder = first.folder / DEFAULT_OUT if out is None else Path(out)
    with using_language(chosen_language() or first.spec.language):
        if not 2 <= len(variants) <= MAX_VARIANTS:
            problem = t("Name 2 to {count} variants, with --candidate, --model or --prompt.", count=MAX_VARIANTS)
            raise InputError(problem)
        folders = dict(zip(variants, (folder / name for name in file_names(variants)), strict=True))
        withdraw(folder, first.folder, [Path(path) for path in (*candidates, baseline) if path])
        if clash := next((folder / name for name in (TABLE, SUMMARY) if (folder / name).exists()), None):
            raise InputError(t("The run would overwrite this file. Choose another folder with --out."), clash)
        _prepare(variants, folders)
        reference = None if baseline or "baseline" in first.targets else next(iter(variants))
        runs: dict[str, Run] = {}
        options["judge_all"] = True
        if options.get("max_cost"):
            options["max_cost"] /= len(variants)
        for label, variant in variants.items():
            against = runs[reference].folder if reference in runs else baseline
            runs[label] = workflow.run(variant, out=folders[label], baseline=against, **options)
        done = Comparison(first.name, runs, reference, folder)
        _write(done)
    return done


def run_variants(
    variants: Mapping[str, Suite], *, candidate: PathLike | None = None, **options: Any
) -> Run | Comparison:
    """One run, or a comparison where a promptfoo config has several prompts or providers to ask."""
    if len(variants) > 1 and candidate is None:
        return compare(variants, **options)
    return workflow.run(next(iter(variants.values())), candidate=candidate, **options)


def _prepare(variants: Mapping[str, Suite], folders: Mapping[str, Path]) -> None:
    """Find a missing key or file in the last variant before paying for the first."""
    saved = []
    for variant in variants.values():
        target = variant.targets.get("candidate")
        with located(variant.document, ("candidate",)):
            if target and target.live:
                (variant.live.get("candidate") or open_target(target, variant.folder)).prepare()
            elif target and target.predictions:
                saved.append(path := variant.folder / target.predictions)
                with reading(path):
                    path.stat()
    for own in folders.values():
        clear_folder(own, saved)


def withdraw(out: PathLike | None, suite: Path, keep: Sequence[Path | None] = ()) -> None:
    """Remove an earlier verdict, or a comparison's verdicts, so that a suite that cannot be read leaves no old PASS.

    `keep` are predictions, or runs' folders, that the coming run will read.
    """
    if out is None and not suite.exists():
        return
    folder = Path(out or (suite if suite.is_dir() else suite.parent) / DEFAULT_OUT)
    inputs, folders = [path / CANDIDATE if path.is_dir() else path for path in keep if path], [folder]
    with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        earlier = msgspec.json.decode((folder / SUMMARY).read_bytes(), type=_Summary)
        folders += (folder / name for name in file_names(earlier.variants))
        for name in (SUMMARY, TABLE):
            (folder / name).unlink()
    for own in folders:
        # A folder that is no run's, or that holds an input, stays as it is; the run itself refuses to write there.
        with suppress(InputError):
            clear_folder(own, inputs)


def _write(done: Comparison) -> None:
    text = render(
        TABLE,
        Path(__file__).parent / "templates",
        name=done.name,
        headers=["", *done.runs],
        rows=comparison_rows(done.reports),
        notes=comparison_notes(done.reports, done.reference),
    )
    (done.folder / TABLE).write_text(text, encoding="utf-8")
    write_json(done.folder / SUMMARY, done.summary())

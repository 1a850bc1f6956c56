"""`assay compare`: each variant is an ordinary run with its own verdict, and they are shown side by side."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs
from rich.console import Console

from assay.files.inputs import CANDIDATE
from assay.files.textfile import reading
from assay.gate.metric import worst_verdict
from assay.providers import OPENAI_COMPATIBLE, ModelSpec
from assay.records.errors import InputError
from assay.records.messages import chosen_language, t, using_language
from assay.records.report import EXIT_CODES, Report, Verdict
from assay.report.rendering import render
from assay.report.terminal import COLOURS, banner, plain, print_list, print_report, print_table
from assay.report.view import Line, metric_lines
from assay.runs import running as workflow
from assay.runs.folder import DEFAULT_OUT, Run, clear_folder, write_json
from assay.suite import Suite
from assay.suite.importers.names import file_names, numbered
from assay.suite.loading import located
from assay.suite.sources import PathLike, load_variants
from assay.targets import open_target
from assay.targets.spec import TextFile


def vary(suite: Suite, candidates: Sequence[Path], models: Sequence[str], prompts: Sequence[Path]) -> dict[str, Suite]:
    """Saved predictions, and then the suite's own candidate with each prompt on each model."""
    suites = [suite.with_predictions("candidate", path) for path in candidates]
    labels = _labels(candidates)
    if models or prompts:
        target = suite.targets.get("candidate")
        if target is None or target.model is None or suite.live:
            raise suite.document.error(t("--model and --prompt need a suite whose candidate is a 'model'."))
        own_models = {name: _model(target.model, name) for name in models} or {"": target.model}
        files = {label: TextFile(str(path.absolute())) for label, path in zip(_labels(prompts), prompts, strict=True)}
        for (name, model), label in product(own_models.items(), files or [""]):
            varied = structs.replace(target, model=model, prompt=files.get(label, target.prompt))
            if model != target.model:
                varied = structs.replace(varied, generator=model.name, price=None)
            spec = structs.replace(suite.spec, candidate=varied)
            suites.append(replace(suite, spec=spec, targets=suite.targets | {"candidate": varied}))
            labels.append(" / ".join(filter(None, (label, name))))
    return dict(zip(numbered(labels), suites, strict=True))


def _labels(paths: Sequence[Path]) -> list[str]:
    stems = [path.stem for path in paths]
    return stems if len(set(stems)) == len(stems) else [path.as_posix() for path in paths]


def _model(own: ModelSpec, given: str) -> ModelSpec:
    """`name`, or `provider:name`. A price is for one model, and an address and a key are for one provider."""
    provider, _, name = given.partition(":")
    if provider not in (*OPENAI_COMPATIBLE, "anthropic"):
        provider, name = own.provider or "", given
    if not name:
        raise InputError(t("A model needs a 'name'."))
    if provider != (own.provider or ""):
        return ModelSpec(provider, name=name, temperature=own.temperature, max_tokens=own.max_tokens)
    return own if name == own.name else structs.replace(own, name=name, price=None)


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
        name=done.name,
        headers=["", *done.runs],
        rows=comparison_rows(done.reports),
        notes=comparison_notes(done.reports, done.reference),
    )
    (done.folder / TABLE).write_text(text, encoding="utf-8")
    write_json(done.folder / SUMMARY, done.summary())


def comparison_rows(reports: Mapping[str, Report]) -> list[list[str]]:
    """The verdicts, and then each metric with its paired change; a column for each variant."""
    lines = [{(line.metric, line.is_change): line for line in metric_lines(report)} for report in reports.values()]
    rows = [[t("Verdict"), *(report.verdict for report in reports.values())]]
    for name in next(iter(reports.values())).metrics:
        metrics = [report.metrics[name] for report in reports.values()]
        rows.append([name, *(_estimate(own[name, False]) for own in lines)])
        if any(metric.unknown for metric in metrics):
            rows.append([f"  {t('unknown')}", *(f"{metric.unknown}/{metric.cases}" for metric in metrics)])
        changes = [own.get((name, True)) for own in lines]
        if any(changes) and any(metric.verdict for metric in metrics):
            rows.append([f"  {t('change')}", *map(_estimate, changes)])
    return rows


def _estimate(line: Line | None) -> str:
    return f"{line.value} {line.interval}" if line else ""


def comparison_notes(reports: Mapping[str, Report], reference: str | None) -> list[str]:
    against = t("Changes are paired by case, against: {name}.", name=reference or t("the baseline"))
    choosing = t("Each interval stands alone. The best of several looks better than it is: confirm it on new cases.")
    stamp = [t("UNCERTIFIED")] if any(report.uncertified for report in reports.values()) else []
    return [*stamp, against, choosing]


_COLUMN_WIDTH = 24


def print_outcome(console: Console, done: Run | Comparison) -> None:
    if isinstance(done, Comparison):
        _print_comparison(console, done)
    else:
        print_report(console, done.report, done.cases, done.meta.calls, done.folder)


def _print_comparison(console: Console, done: Comparison) -> None:
    passing = sum(run.verdict == "PASS" for run in done.runs.values())
    sentence = t("Variants that pass: {passing} of {count}.", passing=passing, count=len(done.runs))
    banner(console, done.verdict, COLOURS[done.verdict], done.name, sentence)
    labels, (verdicts, *rows) = list(done.runs), comparison_rows(done.reports)
    table = [[plain(word, COLOURS.get(word, "")) for word in verdicts], *([*map(plain, row)] for row in rows)]
    at_once = max(console.width // _COLUMN_WIDTH - 1, 2)
    for start in range(0, len(labels), at_once):
        shown = slice(start + 1, start + 1 + at_once)
        cells = [[row[0], *row[shown]] for row in table]
        print_table(console, ["", *labels[start : start + at_once]], cells)
    steps = [
        (label, f"{reason.message} {reason.next_step}")
        for label, report in done.reports.items()
        for reason in report.reasons[:1]
    ]
    print_list(console, t("Next step"), steps)
    console.print()
    notices = (
        notice.message
        if all(notice in other.notices for other in done.reports.values())
        else f"{label}: {notice.message}"
        for label, report in done.reports.items()
        for notice in report.notices
    )
    for note in dict.fromkeys([*comparison_notes(done.reports, done.reference), *notices]):
        console.print(plain(note, "dim"))
    console.print(plain(t("Report: {path}", path=done.folder / TABLE)), soft_wrap=True)

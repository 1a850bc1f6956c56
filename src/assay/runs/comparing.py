"""`assay compare`: each variant is an ordinary run with its own verdict, and they are shown side by side."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import structs

from assay.files.inputs import CANDIDATE
from assay.files.textfile import reading
from assay.files.user_code.functions import giving
from assay.gate.metric import worst_verdict
from assay.providers import BUILT_IN, ModelSpec
from assay.records.errors import InputError
from assay.records.messages import chosen_language, t, using_language
from assay.records.report import EXIT_CODES, Report, Verdict
from assay.report.page import Mark, Page, Section, render
from assay.report.view import Line, metric_lines
from assay.runs import running
from assay.runs.folder import DEFAULT_OUT, clear_folder, write_json
from assay.runs.previous import PARTIAL
from assay.runs.run import Run
from assay.suite import Suite
from assay.suite.importers.names import file_names, numbered
from assay.suite.loading import located
from assay.suite.sources import PathLike, load_variants
from assay.targets import open_target
from assay.targets.function import FunctionTarget
from assay.targets.spec import TextFile

if TYPE_CHECKING:
    from rich.console import Console


def vary(suite: Suite, candidates: Sequence[Path], models: Sequence[str], prompts: Sequence[Path]) -> dict[str, Suite]:
    """Make a variant for each file of saved predictions, and for each prompt on each model."""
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


def sweep(suite: Suite, parameters: Mapping[str, Sequence[Any]]) -> dict[str, Suite]:
    """Make a variant for each combination of the values of a Python candidate's parameters."""
    target = suite.targets.get("candidate")
    if target is None or target.python is None:
        raise suite.document.error(t("--param needs a suite whose candidate is a 'python' function."))
    variants = {}
    for values in islice(product(*parameters.values()), MAX_VARIANTS + 1):
        chosen = dict(zip(parameters, values, strict=True))
        varied = structs.replace(target, parameters=target.parameters | chosen)
        live = suite.live
        own = live.get("candidate")
        if isinstance(own, FunctionTarget) and callable(own.reference):
            with giving({target.python: own.reference}):
                live = live | {"candidate": open_target(varied, suite.folder)}
        label = ", ".join(f"{name}={value}" for name, value in chosen.items())
        spec = structs.replace(suite.spec, candidate=varied)
        variants[label] = replace(suite, spec=spec, targets=suite.targets | {"candidate": varied}, live=live)
    return variants


def _labels(paths: Sequence[Path]) -> list[str]:
    stems = [path.stem for path in paths]
    return stems if len(set(stems)) == len(stems) else [path.as_posix() for path in paths]


def _model(own: ModelSpec, given: str) -> ModelSpec:
    """Read `name` or `provider:name`. A price is for one model, and an address and a key are for one provider."""
    provider, _, name = given.partition(":")
    if provider not in BUILT_IN:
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
        """The worst of the variants' verdicts."""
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
    parameters: Mapping[str, Sequence[Any]] | None = None,
    out: PathLike | None = None,
    baseline: PathLike | None = None,
    **options: Any,
) -> Comparison:
    """Run a suite on several variants, and set their verdicts side by side. `options` are those of `run`.

    >>> assay.compare("assay.yaml", candidates=["old.jsonl", "new.jsonl"]).runs["new"].verdict
    """
    variants = dict(suite) if isinstance(suite, Mapping) else load_variants(suite)
    first = next(iter(variants.values()))
    if candidates or models or prompts or parameters:
        variants = vary(first, [*map(Path, candidates)], models, [*map(Path, prompts)])
        variants |= sweep(first, parameters) if parameters else {}
    folder = first.folder / DEFAULT_OUT if out is None else Path(out)
    if options.get("failed"):
        raise InputError(t("--failed needs one variant. Choose it with --filter-prompts and --filter-providers."))
    if options.get("limit") or options.get("only") or options.get("where"):
        folder /= PARTIAL
    with using_language(chosen_language() or first.spec.language):
        if not 2 <= len(variants) <= MAX_VARIANTS:
            problem = t(
                "Name 2 to {count} variants, with --candidate, --model, --prompt or --param.", count=MAX_VARIANTS
            )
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
            # A promptfoo config may give each provider other tests, and those cannot be paired.
            same_cases = variant.spec.dataset == first.spec.dataset
            against = runs[reference].folder if reference in runs and same_cases else baseline
            runs[label] = running.run(variant, out=folders[label], baseline=against, **options)
        done = Comparison(first.name, runs, reference, folder)
        (folder / TABLE).write_text(render(TABLE, name=done.name, table=_table(done)), encoding="utf-8")
        write_json(folder / SUMMARY, done.summary())
    return done


def run_variants(
    variants: Mapping[str, Suite], *, candidate: PathLike | None = None, **options: Any
) -> Run | Comparison:
    """Make one run, or a comparison where a promptfoo config has several prompts or providers to ask."""
    if len(variants) > 1 and candidate is None:
        return compare(variants, **options)
    return running.run(next(iter(variants.values())), candidate=candidate, **options)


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


def _table(done: Comparison) -> Section:
    """Lay out the verdicts, and then each metric with its paired change, with a column for each variant."""
    reports = list(done.reports.values())
    lines = [{(line.metric, line.is_change): line for line in metric_lines(report)} for report in reports]
    rows: list[list[object]] = [[t("Verdict"), *(Mark(report.verdict, report.verdict) for report in reports)]]
    for name in dict.fromkeys(name for report in reports for name in report.metrics):
        metrics = [report.metrics.get(name) for report in reports]
        rows.append([name, *(_estimate(own.get((name, False))) for own in lines)])
        if any(metric and metric.unknown for metric in metrics):
            unknown = (f"{one.unknown}/{one.cases}" if one else "" for one in metrics)
            rows.append([Mark(f"  {t('unknown')}", "muted"), *unknown])
        changes = [own.get((name, True)) for own in lines]
        if any(changes) and any(metric and metric.verdict for metric in metrics):
            rows.append([Mark(f"  {t('change')}", "muted"), *map(_estimate, changes)])
    notes = [
        *([t("UNCERTIFIED")] if any(report.uncertified for report in reports) else []),
        t("Changes are paired by case, against: {name}.", name=done.reference or t("the baseline")),
        t("Each interval stands alone. The best of several looks better than it is: confirm it on new cases."),
    ]
    return Section("", ["", *done.runs], rows, notes, terminal_rows=len(rows), column_width=24)


def _estimate(line: Line | None) -> str:
    return f"{line.value} {line.interval}" if line else ""


def print_outcome(console: "Console", done: Run | Comparison) -> None:
    """Print a run's report, or a comparison's variants side by side."""
    from assay.report.terminal import print_page

    if isinstance(done, Comparison):
        print_page(console, _page(done))
    else:
        print_page(console, done.page())


def _page(done: Comparison) -> Page:
    reports, table = done.reports, _table(done)
    passing = sum(report.verdict == "PASS" for report in reports.values())
    sentence = t("Variants that pass: {passing} of {count}.", passing=passing, count=len(reports))
    steps, notes = [], list(table.notes)
    for label, report in reports.items():
        steps += [(label, f"{reason.message} {reason.next_step}") for reason in report.reasons[:1]]
        for notice in report.notices:
            shared = all(notice in other.notices for other in reports.values())
            notes.append(notice.message if shared else f"{label}: {notice.message}")
    sections = [replace(table, notes=()), Section(t("Next step"), rows=steps)]
    link = t("Report: {path}", path=done.folder / TABLE)
    return Page(Mark(done.verdict, done.verdict), done.name, sentence, sections, list(dict.fromkeys(notes)), link)

"""Building everything that a run needs from a suite. Each mistake is found here, before any money is spent."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from assay.files.document import Document, Keys
from assay.files.inputs import CANDIDATE
from assay.files.shapes import KEY, Table
from assay.files.tables import column_key, read_rows
from assay.files.user_code.functions import giving
from assay.files.user_code.reads import Reads, recording
from assay.judges import Judge, open_judge
from assay.judges.rubric import load_rubric
from assay.records.errors import InputError, suggestion
from assay.records.masking import remember_keys
from assay.records.messages import Language, chosen_language, language, t, using_language
from assay.records.policy import EDITION, Policy
from assay.records.report import Notice
from assay.records.results import Side
from assay.suite.columns import question_variables
from assay.suite.metrics import Metric, build_metric, check_derived, find_judge, hardened, in_profile, reads
from assay.suite.objects import ObjectDocument
from assay.suite.spec import ProfileSpec, SuiteSpec, TableSpec
from assay.targets import TargetSpec, open_target
from assay.targets.simulated_user import BRIEF_COLUMNS, SimulatedUser

if TYPE_CHECKING:
    from assay.targets.base import Target

SUITE_FILES = ("assay.yaml", "assay.yml")


@dataclass(frozen=True)
class Suite:
    """What to evaluate: the cases, the candidate and baseline, the metrics and the judges. `load_suite` makes one."""

    document: Document
    spec: SuiteSpec
    judges: dict[str, Judge]
    metrics: dict[str, Metric]
    targets: dict[Side, TargetSpec]
    profile: str | None = None
    live: "dict[Side, Target]" = field(default_factory=dict)
    """Targets made in Python, used in place of what `targets` describes."""
    notices: tuple[Notice, ...] = ()
    reads: Reads = field(default_factory=Reads)
    """What was read to build the suite, such as rubrics, schemas and the user's code."""
    held: Mapping[str, Table] = field(default_factory=dict)
    """Rows in memory, by the label that stands for a path in `spec`, such as `<cases>`."""
    user: SimulatedUser | None = None

    @property
    def folder(self) -> Path:
        return self.document.path.parent

    @property
    def name(self) -> str:
        path = self.document.path.resolve()
        return self.spec.name or (path.parent.name if path.name in SUITE_FILES else path.stem)

    @property
    def default_store(self) -> Path:
        return self.folder / ".assay" / "store.db"

    @property
    def policy(self) -> Policy:
        metrics = {name: metric.policy for name, metric in self.metrics.items()}
        spec, slices = self.spec, tuple(self.slice_columns)
        return Policy(
            metrics,
            spec.weights,
            slices,
            explain_regressions=spec.explain_regressions,
            mode=spec.mode,
            variables=question_variables(spec, self.folder) + (BRIEF_COLUMNS if self.user else ()),
            edition=EDITION,
        )

    @property
    def tier(self) -> ProfileSpec:
        return ProfileSpec() if self.profile is None else self.spec.profiles[self.profile]

    @property
    def slice_columns(self) -> list[str]:
        own = (column for metric in self.metrics.values() for column in metric.policy.slices)
        return list(dict.fromkeys([*map(column_key, self.spec.slices), *own]))

    @property
    def generator(self) -> str | None:
        return self.targets["candidate"].generator if "candidate" in self.targets else None

    @property
    def used_judges(self) -> dict[str, Judge]:
        return {name: self.judges[name] for metric in self.metrics.values() if (name := metric.policy.judge)}

    @property
    def case_files(self) -> list[Path]:
        tables = (self.table(given) for given in (self.spec.dataset, self.spec.evidence) if given)
        return [table.path for table in tables if table.rows is None]

    @property
    def row_files(self) -> list[Path]:
        saved = (target.predictions for target in self.targets.values())
        return [*self.case_files, *(self.folder / name for name in saved if name and name not in self.held)]

    def table(self, given: str | TableSpec) -> Table:
        """Return the table that the suite's `dataset` or `evidence` describes."""
        spec = TableSpec(given) if isinstance(given, str) else given
        table = Table(self.folder / spec.path, KEY.by_field(spec.columns), spec.sheet, spec.encoding)
        if spec.path in self.held:
            table = replace(self.held[spec.path], columns=table.columns)
        saved = [self.saved_table(target, table) for target in self.targets.values() if not target.live]
        # Another file's rows could not be told apart among the rows of a repeated question.
        shared = {(one.path, one.sheet) for one in saved} == {(table.path, table.sheet)}
        wheres = [one.get("where") or {} for one in self.spec.metrics.values()]
        wheres += [profile.where for profile in self.spec.profiles.values()]
        named = [*self.slice_columns, *self.spec.variables, *(column for where in wheres for column in where)]
        used = frozenset(map(column_key, named))
        return replace(table, used=used, holds_answers=shared and given == self.spec.dataset)

    def saved_table(self, target: TargetSpec, dataset: Table) -> Table:
        """Return the table that holds a target's saved predictions."""
        if target.predictions and target.predictions in self.held:
            return replace(self.held[target.predictions], columns=target.columns)
        return target.table(self.folder, dataset)

    @property
    def only_computes(self) -> bool:
        """Whether a run applies built-in checks to saved answers, and so calls no model and none of the user's code."""
        return all(metric.pure for metric in self.metrics.values()) and not any(
            target.live for target in self.targets.values()
        )

    def judge(self, name: str) -> Judge:
        return find_judge(name, self.judges, self.document)

    def with_predictions(self, side: Side, path: Path | None) -> "Suite":
        """Return the suite with one side's predictions taken from a run's folder or another file."""
        if path is None:
            return self
        old = self.targets.get(side, TargetSpec())
        file, columns = (path / CANDIDATE, {}) if path.is_dir() else (path, self._names_in(path, old))
        new = TargetSpec(str(file.absolute()), columns=columns, generator=old.generator, price=old.price)
        if old.predictions and (self.folder / old.predictions).resolve() == file.resolve():
            new = structs.replace(new, encoding=old.encoding)
        live = {other: target for other, target in self.live.items() if other != side}
        return replace(self, targets=self.targets | {side: new}, live=live)

    def _names_in(self, path: Path, old: TargetSpec) -> dict[str, str]:
        """Return the column mapping for a file. A copy of the data set's sheet keeps it; a frozen file has none."""
        if not (old.column and self.spec.dataset):
            return old.columns if old.predictions else {}
        names = old.table(self.folder, self.table(self.spec.dataset)).columns
        _, first = next(read_rows(path, [*map(column_key, names.values())], blanks=True), (0, {}))
        present = set(map(column_key, first))
        return {field: name for field, name in names.items() if column_key(name) in present}

    def with_profile(self, name: str | None) -> "Suite":
        """Return the suite with a profile's thresholds, and only its metrics and those that they depend on."""
        if name is None:
            return self
        if name not in self.spec.profiles:
            raise self.document.error(
                t("Unknown profile '{name}'. {hint}", name=name, hint=suggestion(name, self.spec.profiles))
            )
        chosen = self.spec.profiles[name].metrics
        kept = set(self.metrics if chosen is None else chosen)
        for metric in reversed(self.metrics.values()):
            kept |= set(reads(metric) if metric.name in kept else ())
        profile, metrics = self.spec.profiles[name], {key: one for key, one in self.metrics.items() if key in kept}
        return replace(
            self,
            profile=name,
            metrics={key: in_profile(one, name, profile, self.document) for key, one in metrics.items()},
        )


@contextmanager
def located(document: Document, at: Keys) -> Iterator[None]:
    """Give an error that has no file of its own this place in the suite."""
    try:
        yield
    except InputError as error:
        raise error if error.path else document.error(error.problem, at) from error


def load_suite(source: str | os.PathLike[str] | Mapping[str, Any] | Document) -> Suite:
    """Build a suite from its file, from a folder that holds one, or from a dict of its keys.

    A dict may hold functions and rows where a file would name them.

        suite = assay.load_suite({"judges": {"helpful": {"rubric": "relevance", "model": my_judge}}})
    """
    if isinstance(source, Mapping):
        return _from_objects(ObjectDocument(source))
    if not isinstance(source, str | os.PathLike | Document):
        problem = t(
            "A suite is a path or a dict of its keys, not {kind}. To test rows or a function, use assay.evaluate.",
            kind=type(source).__name__,
        )
        raise InputError(problem)
    with recording() as reads:
        document = source if isinstance(source, Document) else Document.load(suite_file(Path(source)))
        remember_keys(document.data)
        with using_language(language_for(document)):
            return replace(_build(document), reads=reads)


def _from_objects(document: ObjectDocument) -> Suite:
    live = {}
    with giving(document.functions):
        suite = load_suite(document)
        for side, target in suite.targets.items():
            if target.python in document.functions:
                with located(document, (side,)):
                    live[side] = open_target(target, suite.folder)
    return replace(suite, live=live, held=document.tables)


def language_for(document: Document) -> Language:
    """Return the language that was asked for, or else the suite's own, in which its mistakes are also told."""
    own = document.data.get("language") if isinstance(document.data, dict) else None
    return chosen_language() or (own if own in ("en", "zh") else language())


def _build(document: Document) -> Suite:
    if not isinstance(document.data, dict):
        raise document.error(t("A suite is a mapping with 'dataset', 'candidate' and 'metrics'."))
    spec, folder = document.convert(document.data, SuiteSpec), document.path.parent
    judges = {}
    for name, given in spec.judges.items():
        with located(document, ("judges", name)):
            wording = given.language or spec.language or "en"
            rubric = load_rubric(given.rubric, folder, wording, given.kind == "pairwise", name)
            judges[name] = open_judge(given, rubric, folder)
    metrics = {
        name: build_metric(name, hardened(name, given, document), judges, document)
        for name, given in spec.metrics.items()
    }
    _check_references(spec, metrics, document)
    targets = _targets(spec, document)
    check_derived(metrics, spec.repeats, targets, document)
    with located(document, ("simulated_user",)):
        user = SimulatedUser(spec.simulated_user, folder) if spec.simulated_user else None
    return Suite(document, spec, judges, metrics, targets, user=user)


def suite_file(path: Path, names: Sequence[str] = SUITE_FILES) -> Path:
    """Return the path if it is a file, or else the first of `names` that the folder holds."""
    if not path.is_dir():
        return path
    return next((path / name for name in names if (path / name).exists()), path / names[0])


def _targets(spec: SuiteSpec, document: Document) -> dict[Side, TargetSpec]:
    sides: dict[Side, str | TargetSpec | None] = {"candidate": spec.candidate, "baseline": spec.baseline}
    targets = {side: TargetSpec(given) if isinstance(given, str) else given for side, given in sides.items() if given}
    for side, target in targets.items():
        with located(document, (side,)):
            target.validate()
        if model := target.model:
            targets[side] = structs.replace(
                target, generator=target.generator or model.name, price=target.price or model.price
            )
    return targets


def _check_references(spec: SuiteSpec, metrics: dict[str, Metric], document: Document) -> None:
    rules = [name for name, metric in metrics.items() if metric.check]
    for name, metric in metrics.items():
        earlier = rules[: rules.index(name)] if metric.check else rules
        if stray := next((other for other in metric.after if other not in earlier), None):
            problem = t(
                "'{name}' is not a rule metric that comes before this one. {hint}",
                name=stray,
                hint=suggestion(stray, earlier),
            )
            raise document.error(problem, ("metrics", name, "after"))
    for name, profile in spec.profiles.items():
        for key, names in (("metrics", profile.metrics or ()), ("thresholds", profile.thresholds)):
            if stray := next((other for other in names if other not in metrics), None):
                problem = t("Unknown metric '{name}'. {hint}", name=stray, hint=suggestion(stray, metrics))
                raise document.error(problem, ("profiles", name, key))
        for metric in metrics.values():
            in_profile(metric, name, profile, document)

"""Explains a run: sorts its failures into modes, applies people's edits, and writes the report with those modes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from assay.files.writing import replacing
from assay.labels.modes.naming import MODES_FILE, NamedMode, checked_name, is_other, merge_into, read_modes, write_modes
from assay.labels.modes.reading import ModelNotes, ModeReader, failure_key
from assay.labels.review.folder import open_run
from assay.providers import ModelSpec, Provider, open_provider
from assay.records.errors import InputError, suggestion
from assay.records.messages import chosen_language, t, using_language
from assay.records.report import Calls
from assay.records.text import fold, quotes
from assay.report.page import Page, Section
from assay.runs.folder import write_json
from assay.runs.modes.failures import FailedAnswer, RunFailures
from assay.runs.modes.table import FailureMode, count_modes, example_line, first_match, modes_section, rules_by_name
from assay.runs.record import read_report
from assay.runs.run import Run
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.workers import Progress, no_progress
from assay.store import Store, open_store
from assay.suite import Suite
from assay.suite.sources import PathLike, SuiteSource, suite_from

_NOTES_FILE = "explained.json"
_COPIES = {"report.html": "explained.html", "summary.md": "explained.md"}
_OTHER = "other"


@dataclass(frozen=True)
class Explained:
    """A run's failures by mode, with the largest mode first. Each failure is in exactly one."""

    suite: str
    failures: int
    modes: list[FailureMode]
    notes: list[str]
    report: Path
    """A copy of the run's report that shows these modes."""
    calls: Calls = field(default_factory=Calls)

    def __repr__(self) -> str:
        modes = ", ".join(f"{mode.name or '-'} {mode.count}" for mode in self.modes)
        return f"<Explained: failures {self.failures} ({modes}), {self.report}>"


class RunModes:
    """One run's failures, with the modes that people, a model and the rules give them, in that order of rank."""

    def __init__(self, folder: Path, suite: SuiteSource | None) -> None:
        self.folder, self._given = folder, None if suite is None else suite_from(suite)
        self.record, _, self.default_store = open_run(folder, None)
        if self._given and self._given.document.path.is_file():
            self.record.suite_file, self.default_store = self._given.document.path, self._given.default_store
        self.path = (self.record.suite_folder or folder.resolve().parent) / MODES_FILE
        self.named, self.source = read_modes(self.path), RunFailures(self.record)
        self.candidate, self.baseline = self.source.of("candidate"), self.source.of("baseline")
        self._rules = rules_by_name(self.candidate, self.source)
        try:
            self.notes = msgspec.json.decode((folder / _NOTES_FILE).read_bytes(), type=ModelNotes)
        except (FileNotFoundError, msgspec.DecodeError):
            self.notes = ModelNotes()
        if not any(failure_key(one) in self.notes.readings for one in self.candidate):
            self.notes = ModelNotes()

    def suite(self) -> Suite:
        """Load the suite that the run came from."""
        if not (self._given or self.record.suite_file):
            raise InputError(t("The suite of this run was not found. Name it with --suite."), self.folder)
        return self._given or suite_from(self.record.suite_file or "")

    def _unnamed(self) -> list[NamedMode]:
        """List the modes that nobody has edited. A model's mode counts only if the held-back half bears it out."""
        shown = set(self.notes.shown)
        held = (self.notes.readings.get(failure_key(one)) for one in self.candidate if one.case.id not in shown)
        confirmed = {reading.definition for reading in held if reading} if self.notes.readings else set()
        found = [mode for mode in self.notes.proposed if confirmed.intersection(mode.definitions)]
        found += [NamedMode(name, rules=[rule]) for name, rule in self._rules.items()]
        taken = {fold(mode.name) for mode in self.named}
        return [
            NamedMode(f"{mode.name} *" if fold(mode.name) in taken else mode.name, [*mode.definitions], [*mode.rules])
            for mode in found
        ]

    def sorted_by_mode(self, failures: Sequence[FailedAnswer]) -> list[tuple[FailedAnswer, str]]:
        """Pair each failure with the name of its mode, which is "" if it fits none."""
        unnamed = self._unnamed()
        tags = {case: "" if is_other(mode.name) else mode.name for mode in self.named for case in mode.cases}
        defined = {text: mode.name for mode in (*unnamed, *self.named) for text in mode.definitions}
        rules = {mode.name: mode.rules[0] for mode in unnamed if mode.rules}

        def mode_of(failure: FailedAnswer) -> str:
            if failure.case_id in tags:
                return tags[failure.case_id]
            for mode in self.named:
                if any(rule.matches(failure.features) for rule in mode.rules):
                    return mode.name
            reading = self.notes.readings.get(failure_key(failure)) if self.notes.readings else None
            return defined.get(reading.definition, "") if reading else first_match(rules, failure)

        return [(failure, mode_of(failure)) for failure in failures]

    def modes(self) -> list[FailureMode]:
        """Count every mode on both sides."""
        ours, shown = self.sorted_by_mode(self.candidate), set(self.notes.shown)
        theirs = [name for _, name in self.sorted_by_mode(self.baseline)]
        readings = [(one, self.notes.readings.get(failure_key(one))) for one in self.candidate if self.notes.readings]
        quoted = {one.case.id: read.quote for one, read in readings if read and quotes(one.answer, read.quote)}
        always = [mode.name for mode in self.named if not is_other(mode.name)]
        definitions = {mode.name: " ".join(mode.definitions) for mode in (*self._unnamed(), *self.named)}
        return [
            replace(
                mode,
                definition=definitions.get(mode.name, ""),
                held_back=sum(case not in shown for case in mode.cases) if shown else None,
            )
            for mode in count_modes(ours, None if self.record.inputs.baseline is None else theirs, quoted, always)
        ]

    def keep(self, wanted: str | int, listed: Sequence[str]) -> NamedMode:
        """Find a mode by its name or its number in `listed`, and make it one of the named modes."""
        name = str(wanted).strip()
        name = {str(number): each for number, each in enumerate(listed, 1)}.get(name, name)
        for mode in (*self.named, *(one for one in self._unnamed() if one.name in listed)):
            if fold(mode.name) == fold(name):
                self.named += [] if mode in self.named else [mode]
                return mode
        raise InputError(t("There is no mode '{name}'. {hint}", name=name, hint=suggestion(name, listed)))

    def listed(self) -> list[str]:
        """Name the modes in the order in which they are numbered."""
        return [mode.name for mode in self.modes() if mode.name]

    def edit(self, rename: Mapping[str, str], merge: Mapping[str, str], tag: Mapping[str, str]) -> None:
        """Apply people's edits, and save them only if all are valid. Numbers mean the modes as they were before."""
        listed = self.listed()
        # Every mode is looked up first, since an edit changes names and numbers.
        renames = [(self.keep(old, listed), checked_name(new)) for old, new in rename.items()]
        merges = [(self.keep(gone, listed), self.keep(kept, listed)) for gone, kept in merge.items()]
        known = {fold(name) for name in listed}
        numbered = {name: self.keep(name, listed) for name in tag.values() if name.isdecimal() or fold(name) in known}
        homes = {id(mode): mode for mode in self.named}

        def join(gone: NamedMode, kept: NamedMode) -> None:
            gone, kept = homes[id(gone)], homes[id(kept)]
            if gone is not kept:
                merge_into(kept, gone)
                self.named = [mode for mode in self.named if mode is not gone]
                homes.update({key: kept for key, home in homes.items() if home is gone})

        for gone, kept in merges:
            join(gone, kept)
        for mode, name in renames:
            homes[id(mode)].name = name
        # Two modes that end up with the same name are one mode.
        first: dict[str, NamedMode] = {}
        for mode in list(self.named):
            join(mode, first.setdefault(fold(mode.name), mode))
        for case, name in tag.items():
            self._tag(case, homes[id(numbered[name])].name if name in numbered else name)
        write_modes(self.path, self.named)

    def _tag(self, case: str, name: str) -> None:
        failing = {key: one.case_id for one in self.candidate for key in (one.case.id, one.case_id)}
        if case not in failing:
            raise InputError(t("No case '{id}' failed in this run.", id=case))
        name = _OTHER if is_other(name) else checked_name(name)
        for mode in self.named:
            mode.cases = [other for other in mode.cases if other != failing[case]]
        if all(fold(mode.name) != fold(name) for mode in self.named):
            self.named.append(NamedMode(name))
        next(mode for mode in self.named if fold(mode.name) == fold(name)).cases.append(failing[case])

    def remarks(self) -> Iterator[str]:
        """Say what a reader must know to trust the counts."""
        notes, read = self.notes, self.notes.readings
        readable = [one for one in self.candidate if not one.leaked]
        if read:
            yield t("A model proposed modes on half of the groups. 'Held back' counts each mode on the other half.")
            if dropped := notes.discarded + len(notes.proposed) - sum(bool(one.definitions) for one in self._unnamed()):
                yield t("Proposed modes dropped for a false quotation or no held-back case: {count}.", count=dropped)
            if rejected := sum(reading.rejected for reading in read.values()):
                yield t("Replies that were unreadable or misquoted, counted as other: {count}.", count=rejected)
        if read or any(mode.definitions for mode in self.named):
            unread = sum(not one.leaked and failure_key(one) not in read for one in (*readable, *self.baseline))
            if unread:
                yield t("Failures that no model has read: {count}. To sort them, add --judge or --model.", count=unread)
        if unknown := self.source.unknown("candidate"):
            yield t("Answers with an unknown result, which are in no mode: {count}.", count=unknown)
        if unknown := self.source.unknown("baseline"):
            yield t("Baseline answers with an unknown result, which its counts leave out: {count}.", count=unknown)


def open_model(run: RunModes, judge: str | None, model: str | None) -> Provider:
    """Open the model of one of the suite's judges, or one that is named as `provider:name`."""
    if judge and model:
        raise InputError(t("Give either --judge or --model, not both."))
    if model:
        provider, _, name = model.partition(":")
        if not (provider and name):
            raise InputError(t("Write the model as provider:name, not '{text}'.", text=model))
        return open_provider(ModelSpec(provider, name=name), run.path.parent)
    found = run.suite().judge(judge or "")
    if found.spec.kind == "entailment" or found.spec.model.recorded:
        raise InputError(t("The judge '{name}' has no model that can write. Name another, or use --model.", name=judge))
    return found.providers[0]


def explain(
    folder: PathLike,
    *,
    judge: str | None = None,
    model: str | None = None,
    rename: Mapping[str, str] | None = None,
    merge: Mapping[str, str] | None = None,
    tag: Mapping[str, str] | None = None,
    suite: SuiteSource | None = None,
    store: PathLike | Store | None = None,
    progress: Progress = no_progress,
) -> Explained:
    """Group the failures of the run in a folder into modes. The run's own files and its verdict do not change.

        for mode in assay.explain("assay-report").modes:
            print(mode.name, mode.count, mode.change)

    With `judge` or `model`, a model names the modes. `rename` maps a mode to its new name, `merge` a mode to the one
    that takes it in, and `tag` a case to its mode. A mode is given by its name or number, and edits hold in later runs.
    """
    folder, calls = Path(folder), Calls()
    report, meta = read_report(folder)
    with using_language(chosen_language() or meta.language):
        run = RunModes(folder, suite)
        provider = open_model(run, judge, model) if judge or model else None
        if rename or merge or tag:
            run.edit(rename or {}, merge or {}, tag or {})
        if provider and run.candidate:
            with open_store(store, run.default_store) as opened:
                caller, known = Caller(opened), [text for mode in run.named for text in mode.definitions]
                run.notes = ModeReader(provider, caller, progress).read(run.candidate, run.baseline, known, run.notes)
            with replacing(folder / _NOTES_FILE) as scratch:
                write_json(scratch, run.notes)
            calls = caller.calls
        modes, notes = run.modes(), list(run.remarks())
        unsealed = t("Modes never decide a verdict. This copy of the report is not covered by the run's seal.")
        sections = [modes_section(modes, [*notes, unsealed]), *_definitions(modes)] if modes else []
        documents = Run(run.record, report, meta).documents(sections)
        for original, copy in _COPIES.items():
            with replacing(folder / copy) as scratch:
                scratch.write_bytes(documents[original])
    return Explained(report.suite, len(run.candidate), modes, notes, folder / _COPIES["report.html"], calls)


def _definitions(modes: Sequence[FailureMode]) -> list[Section]:
    rows = [(mode.name, mode.definition) for mode in modes if mode.definition]
    return [Section(t("What each mode means"), [t("Mode"), t("Meaning")], rows)] if rows else []


def explained_page(found: Explained, next_steps: Sequence[str] = ()) -> Page:
    """Describe the modes for the terminal: their counts, and then the examples of each."""
    if not found.modes:
        return Page(None, found.suite, t("No case failed."), notes=found.notes)
    sections = [modes_section(found.modes, [], with_example=False)]
    for number, mode in enumerate(found.modes, 1):
        rows = [("", mode.definition)] * bool(mode.definition) + [("-", example_line(one)) for one in mode.examples[:2]]
        sections += [Section(f"{number}. {mode.name}" if mode.name else t("other"), rows=rows)] if rows else []
    notes, calls = list(found.notes), found.calls
    if calls.made or calls.cached:
        notes.append(t("Model calls: {made} made, {cached} from the store.", made=calls.made, cached=calls.cached))
    sentence = t("Cases that failed: {count}. Each is in one mode.", count=found.failures)
    return Page(None, found.suite, sentence, sections, [*notes, *next_steps], t("Report: {path}", path=found.report))

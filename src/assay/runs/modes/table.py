"""Counts each mode on both sides, picks its examples, and lays the modes out as a section of a page."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from assay.records.messages import t
from assay.records.text import shorten
from assay.report.page import Link, Section, address
from assay.runs.modes.failures import FailedAnswer, RunFailures
from assay.runs.modes.grouping import ModeRule, find_rules
from assay.runs.record import RunRecord

_MOST_MODES = 7
_EXAMPLES = 3
_EXCERPT = 160
_MOST_LINKED = 200
_FAILURES_IN_A_REPORT = range(6, 1001)


@dataclass(frozen=True)
class ModeExample:
    """A failure that shows a mode. Of an answer that leaked, it holds only the id."""

    id: str
    input: str
    quote: str
    finding: str


@dataclass(frozen=True)
class FailureMode:
    """One way in which the candidate fails. The mode named "" holds the failures that fit no other."""

    name: str
    count: int
    regressed: int
    """How many of its cases the baseline did better on."""
    baseline: int | None
    """How many of the baseline's answers fail in this way. It is None if the run has no baseline."""
    cases: list[str]
    examples: list[ModeExample]
    held_back: int | None = None
    """Its count in the groups that the model did not see when it proposed the modes."""
    definition: str = ""

    @property
    def change(self) -> int | None:
        """How many more failures of this mode the candidate has than the baseline."""
        return None if self.baseline is None else self.count - self.baseline


def rules_by_name(failures: Sequence[FailedAnswer], source: RunFailures) -> dict[str, ModeRule]:
    """Find the rules of the largest modes among these failures, each under a name of its own."""
    features = [failure.features for failure in failures]
    rules = find_rules(features, source.passing_features())
    sizes = {rule: sum(map(rule.matches, features)) for rule in rules}
    named: dict[str, ModeRule] = {}
    for rule in sorted(rules, key=lambda rule: -sizes[rule])[:_MOST_MODES]:
        name = rule.describe()
        if sizes[rule] > 1 or (sizes[rule] and len(failures) < _FAILURES_IN_A_REPORT.start):
            named[f"{name} ({len(named) + 1})" if name in named else name] = rule
    return named


def first_match(rules: Mapping[str, ModeRule], failure: FailedAnswer) -> str:
    """Name the first rule that matches a failure, or return "" if none does."""
    return next((name for name, rule in rules.items() if rule.matches(failure.features)), "")


def count_modes(
    candidate: Sequence[tuple[FailedAnswer, str]],
    baseline: Sequence[str] | None,
    quotations: Mapping[str, str] | None = None,
    always: Collection[str] = (),
) -> list[FailureMode]:
    """Gather failures under the names that they were given, with the largest mode first and the rest last.

    `baseline` has the name of each of the baseline's failures, and `quotations` what to quote of a case, by its id.
    """
    before = Counter(baseline or ())
    members: dict[str, list[FailedAnswer]] = {name: [] for name in (*always, *before)}
    for failure, name in candidate:
        members.setdefault(name, []).append(failure)
    modes = []
    for name, failures in members.items():
        first_of_group = {one.group: one for one in reversed(failures)}.values()
        shown = sorted(first_of_group, key=lambda one: (one.leaked, not one.regressed, one.case.id))[:_EXAMPLES]
        examples = [_example(one, (quotations or {}).get(one.case.id)) for one in shown]
        regressed, ids = sum(one.regressed for one in failures), [one.case.id for one in failures]
        modes.append(FailureMode(name, len(ids), regressed, None if baseline is None else before[name], ids, examples))
    return sorted(modes, key=lambda mode: (not mode.name, -mode.count, mode.name))


def _example(failure: FailedAnswer, quotation: str | None) -> ModeExample:
    if failure.leaked:
        return ModeExample(failure.case.id, "", "", t("The answer holds something secret, so it is not quoted here."))
    texts = (failure.case.input, quotation or failure.answer, "; ".join(filter(None, failure.findings.values())))
    return ModeExample(failure.case.id, *(shorten(" ".join(text.split()), _EXCERPT) for text in texts))


def example_line(example: ModeExample) -> str:
    """Put an example on one line."""
    return " ".join(filter(None, [f"{example.id}:", example.quote and f"“{example.quote}”", example.finding]))


def modes_section(modes: Sequence[FailureMode], notes: Sequence[str], with_example: bool = True) -> Section:
    """Lay out the modes as a table, in which each name leads to its cases."""
    paired, split = (any(getattr(one, key) is not None for one in modes) for key in ("baseline", "held_back"))
    counts = [t("Cases"), *([t("Held back")] * split), *([t("Baseline"), t("Change"), t("Regressed")] * paired)]
    rows = []
    for number, mode in enumerate(modes, 1):
        name = mode.name or t("other")
        link = Link(name, address(case=mode.cases[:_MOST_LINKED])) if mode.cases else name
        row: list[object] = [number if mode.name else "", link, mode.count]
        row += [mode.held_back or 0] * split
        row += [mode.baseline, f"{mode.change:+}" if mode.change else "0", mode.regressed] * paired
        rows.append(row + [example_line(mode.examples[0]) if mode.examples else ""] * with_example)
    headers = ["", t("Mode"), *counts, *[t("Example")] * with_example]
    return Section(t("Failure modes"), headers, rows, notes, range(2, 2 + len(counts)), len(rows))


def report_sections(record: RunRecord) -> list[Section]:
    """Return the modes that a run's own report shows. With very few or very many failures there are none."""
    source = RunFailures(record)
    if source.failing("candidate").sum() not in _FAILURES_IN_A_REPORT:
        return []
    failures = source.of("candidate")
    rules = rules_by_name(failures, source)
    if len(rules) < 2 or source.failing("baseline").sum() > 5 * _FAILURES_IN_A_REPORT.stop:
        return []
    before = None if record.inputs.baseline is None else [first_match(rules, one) for one in source.of("baseline")]
    modes = count_modes([(failure, first_match(rules, failure)) for failure in failures], before)
    return [modes_section(modes, [t("Modes never decide a verdict. To name or merge them, use 'assay explain'.")])]

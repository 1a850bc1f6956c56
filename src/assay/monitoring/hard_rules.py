"""Rules that allow no failure see every row of the logs, once, as soon as it is there."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from assay.checks.derived import Derived
from assay.datasets.logs import Log, LogEntry
from assay.datasets.redaction import Redactor
from assay.datasets.sampling import as_case
from assay.files.inputs import Inputs
from assay.monitoring.scoring import LogScorer, metric_version
from assay.monitoring.settings import Settings, watched_metrics
from assay.monitoring.traffic import days_before, file_mark, request_key, slices_of
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.monitoring import CLEAN_DAYS, Breach
from assay.records.rows import Case, Prediction
from assay.runs.scoring.workers import no_progress
from assay.store.monitoring import Journal, SeenRows, fingerprint
from assay.suite import Metric, Suite

_ROWS_AT_ONCE = 1000
_IDS_KEPT = 100


def allows_no_failure(metric: Metric) -> bool:
    """Tell whether a metric is hard, or has a threshold that only a perfect score meets."""
    policy = metric.policy
    return policy.hard or policy.thresholds.get("max" if policy.lower_is_better else "min") == policy.best


def hard_rules(suite: Suite, settings: Settings) -> dict[str, Metric]:
    """Return the watched metrics that allow no failure and can be scored without paying a judge."""
    return {
        name: metric
        for name, metric in watched_metrics(suite, settings).items()
        if allows_no_failure(metric)
        and not metric.judge
        and not (isinstance(metric.check, Derived) and metric.check.counts_judging)
    }


class _NewRow(NamedTuple):
    day: str
    key: bytes
    entry: LogEntry
    case: Case
    prediction: Prediction


@dataclass
class Unchecked:
    """Rows that a hard rule could not decide. They are tried again on every run."""

    count: int = 0
    example: str = ""
    files: set[Path] = field(default_factory=set)

    def sentences(self) -> list[str]:
        """Describe these rows in one sentence, or in none if there are no such rows."""
        if not self.count:
            return []
        return [
            t(
                "Rows that hard rules could not check: {count}. For example, {example}",
                count=self.count,
                example=self.example,
            )
        ]


class HardRules:
    """Checks each new row of the logs against the rules that allow no failure."""

    def __init__(self, suite: Suite, settings: Settings, journal: Journal, newest_day: str, today: str) -> None:
        self._suite, self._settings, self._journal = suite, settings, journal
        self._newest_day, self._today = newest_day, today
        self._rules = hard_rules(suite, settings)
        self._versions = {name: metric_version(rule) for name, rule in self._rules.items()}
        with_their_inputs = watched_metrics(suite, structs.replace(settings, metrics=tuple(self._rules)))
        self._scorer = LogScorer(suite, with_their_inputs, no_progress)
        self._redactor = Redactor(settings.patterns)
        self._breaches: dict[tuple[str, str], Breach] = {}
        self.recent, self.older = Unchecked(), Unchecked()

    def check(self, paths: Sequence[Path]) -> None:
        """Score the rows that these rules have not seen yet, and record their failures in the journal."""
        version, done = digest(self._versions)[-16:], self._journal.marks()
        marks = {path: digest([file_mark(path, self._settings), version]) for path in paths}
        if not self._rules or not (changed := [path for path in paths if marks[path] not in done]):
            return
        with SeenRows(self._journal, f"checked {version}") as seen, SeenRows(self._journal, "failed") as failed:
            log = Log(changed, self._settings.columns, self._settings.where, questions=False)
            rows = self._new_rows(log, seen)
            while some := list(islice(rows, _ROWS_AT_ONCE)):
                self._score(some, seen, failed)
            finished = [marks[path] for path in changed if path not in self.recent.files | self.older.files]
            self._journal.add_breaches(self._breaches.values(), chain(seen.added(), failed.added()), finished)

    def _new_rows(self, log: Log, seen: SeenRows) -> Iterator[_NewRow]:
        usual: defaultdict[Path, set[str]] = defaultdict(lambda: {"error"})
        unanswered, examples = Counter[tuple[Path, frozenset[str]]](), {}
        for entry in log:
            columns = frozenset(name for name, value in entry.row.items() if value is not None)
            if "answer" in columns or "tool_calls" in columns:
                usual[entry.path] |= columns
            elif "input" in columns:
                unanswered[entry.path, columns] += 1
                examples[entry.path, columns] = entry
            else:
                continue
            # Every column counts here, since a rule may read one that an earlier export lacked.
            day, key = self._day_of(entry), fingerprint(entry.row)
            if not seen.add(day, key):
                continue
            try:
                # An answer can leak without a question, as a greeting does.
                asked = entry._replace(row=entry.row | {"input": entry.row.get("input") or "-"})
                yield _NewRow(day, key, entry, *self._scorer.read(as_case(asked), entry))
            except InputError as error:
                seen.forget(day, key)
                self._note_unchecked(entry, error.problem)
        # A request that got no answer leaks nothing. One with columns of its own may hold its answer in them.
        for (path, columns), count in unanswered.items():
            if stray := columns - usual[path]:
                cause = t("no answer was found among the columns {columns}", columns=", ".join(sorted(stray)))
                self._note_unchecked(examples[path, columns], cause, count)

    def _day_of(self, entry: LogEntry) -> str:
        time = entry.time()
        return time.date().isoformat() if time else ""

    def _score(self, rows: Sequence[_NewRow], seen: SeenRows, failed: SeenRows) -> None:
        cases, predictions = (row.case for row in rows), (row.prediction for row in rows)
        columns = self._scorer.results(Inputs.of(cases, predictions, evidence=self._scorer.evidence))
        for at, row in enumerate(rows):
            undecided = []
            for name, rule in self._rules.items():
                if (result := columns[name][at]) is None or result.score == rule.policy.best:
                    continue
                if result.score is None:
                    undecided.append(f"{name}: {result.unknown}")
                elif failed.add(row.day, fingerprint([name, self._versions[name], request_key(row.entry)])):
                    self._note_breach(name, row)
            if undecided and (row.prediction.answer or row.prediction.tool_calls):
                seen.forget(row.day, row.key)
                self._note_unchecked(row.entry, undecided[0])

    def _note_breach(self, name: str, row: _NewRow) -> None:
        # A failure counts from when it is found, so an old one is never taken for one that has cleared.
        day = max(self._newest_day, min(row.day or self._today, self._today))
        place = f"{row.entry.path.name}:{row.entry.line}"
        breach = self._breaches.setdefault((name, day), Breach(name, self._versions[name], day, place))
        breach.count += 1
        if len(breach.ids) < _IDS_KEPT:
            breach.ids.append(self._redactor.text(row.case.id) if self._settings.redact else row.case.id)
        breach.slices |= set(slices_of(row.case, self._suite.slice_columns))

    def _note_unchecked(self, entry: LogEntry, cause: str, count: int = 1) -> None:
        day = self._day_of(entry) or self._today
        rows = self.recent if day > days_before(self._newest_day or self._today, CLEAN_DAYS) else self.older
        rows.count += count
        rows.files.add(entry.path)
        rows.example = rows.example or f"{entry.path.name}:{entry.line}: {self._redactor.text(cause)}"

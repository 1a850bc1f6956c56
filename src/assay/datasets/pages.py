"""What each `assay data` command shows."""

from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec

from assay.datasets.adding import Added
from assay.datasets.contamination import Contamination
from assay.datasets.duplicates import Duplicates
from assay.datasets.ledger import SetDifference
from assay.datasets.linting import Lint
from assay.datasets.redaction import Redacted
from assay.datasets.sampling import Sample
from assay.datasets.splitting import Split
from assay.datasets.traces import ImportedTraces
from assay.files import cells
from assay.files.ledger import Frozen, Ledger
from assay.records.messages import t
from assay.records.text import shorten
from assay.records.text.figures import figure, listing
from assay.report.page import Mark, Page, Section


def _redaction(counts: Mapping[str, int] | None) -> Section:
    if counts is None:
        return Section(t("Not redacted"), notes=[t("The file holds whatever personal data the logs did.")])
    rows = [(f"[{kind.upper()}_…]", count) for kind, count in sorted(counts.items())]
    limits = t(
        "Redaction cannot find names, street addresses, account or passport numbers, or anything told in words. "
        "Read the file before you share it."
    )
    return Section(t("Redacted"), [t("Redacted"), t("Count")], rows, [limits], (1,))


def _likeness(kind: str) -> str:
    return {"exact": t("exact"), "near": t("near"), "paraphrase": t("paraphrase"), "ngram": t("n-gram")}[kind]


def sample_page(done: Sample) -> Page:
    """Show how many rows were drawn, and what was redacted."""
    sentence = t(
        "Drew {rows} of {population} rows, from {strata} strata. Rows without a question: {skipped}.",
        rows=done.rows,
        population=done.population,
        strata=done.strata,
        skipped=done.skipped,
    )
    return Page(None, done.path, sentence, [*_missing_text(done.missing_text), _redaction(done.redacted)])


def traces_page(done: ImportedTraces, command: str) -> Page:
    """Show what the imported traces held, and the command that scores them."""
    counts = [
        (t("With an answer"), done.answered),
        (t("With passages or tool results"), done.with_evidence),
        (t("With tool calls"), done.with_tool_calls),
        (t("With ratings"), done.with_ratings),
        (t("Left out, with no question"), done.skipped),
    ]
    sections = [
        Section("", [t("Requests"), t("Count")], counts, done.failure_notes(), numbers=(1,)),
        *_missing_text(done.missing_text),
        _redaction(done.redacted),
        Section(t("Next step"), rows=[("$", command)]),
    ]
    return Page(None, t("Cases from {tool}: {count}.", tool=listing(done.tools), count=done.cases), "", sections)


def _missing_text(messages: list[str]) -> list[Section]:
    return [Section(t("Not recorded"), notes=messages)] if messages else []


def redact_page(done: Redacted) -> Page:
    """Show how many rows were written, and what was redacted."""
    return Page(None, done.path, t("Rows written: {count}.", count=done.rows), [_redaction(done.redacted)])


def duplicates_page(done: Duplicates) -> Page:
    """Show the clusters of duplicates."""
    kinds = Counter(_likeness(pair.kind) for pair in done.pairs)
    sentence = t(
        "{cases} cases in {before} groups. With duplicates joined, {after} groups.",
        cases=done.cases,
        before=done.groups_before,
        after=done.groups_after,
    )
    clusters = [[len(ids), listing(ids)] for ids in done.clusters]
    sections = [
        Section(t("Kind"), [t("Kind"), t("Pairs")], kinds.most_common(), numbers=(1,)),
        Section(t("Cases"), [t("Cases"), t("Asking the same")], clusters),
    ]
    return Page(None, t("Clusters of duplicates: {count}", count=len(clusters)), sentence, sections)


def contamination_page(done: Contamination) -> Page:
    """Show each case that a corpus holds, and where."""
    rows = [
        [one.id, _likeness(one.kind), figure(one.similarity), f"{one.file}:{one.line}", shorten(one.text, 50)]
        for one in done.overlaps
    ]
    title = t("{count} of {cases} cases overlap", count=len(rows), cases=done.cases)
    section = Section(t("Case"), [t("Case"), t("Kind"), t("Similarity"), t("Found at"), t("Text")], rows, numbers=(2,))
    return Page(None, title, t("Texts searched: {count}.", count=done.texts), [section])


def split_page(done: Split) -> Page:
    """Show the sets that a split wrote."""
    rows = [[part.path, part.cases, part.groups, part.first or "-", part.last or "-"] for part in done.parts]
    notes = [t("{count} groups have no date, and count as the oldest.", count=done.undated)] if done.undated else []
    headers = [t("File"), t("Cases"), t("Groups"), t("First seen"), t("Last seen")]
    step = t("Label them, then freeze them: assay data freeze FILE...")
    return Page(None, t("Sets written: {count}", count=len(rows)), step, [Section("", headers, rows, notes, (1, 2))])


def lint_page(done: Lint) -> Page:
    """Show a set's errors, warnings and notes."""
    levels = {"error": t("Errors"), "warning": t("Warnings"), "note": t("Notes")}
    counts = Counter(finding.level for finding in done.findings)
    sections = [
        Section(title, notes=[f"{one.file} [{one.code}] {one.message}" for one in done.findings if one.level == level])
        for level, title in levels.items()
    ]
    mark = Mark(t("FAULTY"), "BLOCK") if done.exit_code else Mark(t("SOUND"), "PASS")
    sentence = t("Errors: {errors}. Warnings: {warnings}.", errors=counts["error"], warnings=counts["warning"])
    return Page(mark, t("{count} cases", count=done.cases), sentence, sections)


def ledger_page(ledger: Ledger, sets: Sequence[Frozen]) -> Page:
    """Show the frozen sets, with their roles and uses."""
    rows = [
        [
            frozen.name,
            t("audit") if ledger.retirement(frozen) else frozen.role,
            frozen.cases,
            frozen.groups,
            f"{len(ledger.uses(frozen))}/{frozen.max_uses}" if frozen.max_uses else "-",
            frozen.digest[:19],
        ]
        for frozen in sets
    ]
    headers = [t("Set"), t("Role"), t("Cases"), t("Groups"), t("Uses"), t("Digest")]
    notes = [str(why) for frozen in sets if (why := ledger.why_retired(frozen))]
    sentence = t("Commit this folder with the suite.") if sets else t("Nothing is frozen yet.")
    return Page(None, str(ledger.path.parent), sentence, [Section("", headers, rows, notes, (2, 3, 4), len(rows))])


def add_page(done: Added) -> Page:
    """Show the cases that were added, and the holdouts that this retired."""
    notes = [t("Already there: {ids}.", ids=listing(done.present))] if done.present else []
    notes += [t("The holdout {name} held one of these, and is now an audit set.", name=name) for name in done.retired]
    sections = [Section(t("Notes"), notes=notes), *([_redaction(done.redacted)] if done.redacted else [])]
    return Page(None, done.path, t("Added: {ids}.", ids=listing(done.added) or "-"), sections)


def diff_page(done: SetDifference) -> Page:
    """Show what changed between two versions of a set."""

    def shown(value: object) -> str:
        return "-" if value in (None, (), "") else shorten(cells.text(msgspec.to_builtins(value)), 40)

    sentence = t(
        "{added} added, {removed} removed, {changed} changed, {unchanged} unchanged.",
        added=len(done.added),
        removed=len(done.removed),
        changed=len(done.changed),
        unchanged=done.unchanged,
    )
    rows = [
        [change.id, name, shown(was), shown(now)]
        for change in done.changed
        for name, (was, now) in (change.fields or {"?": ("?", "?")}).items()
    ]
    reused = [change.id for change in done.changed if change.reused]
    lists = ((t("Added"), done.added), (t("Removed"), done.removed), (t("Ids reused for other content"), reused))
    sections = [Section(title, notes=[listing(ids, 20)]) for title, ids in lists if ids]
    changes = Section("", [t("Case"), t("Column"), t("Before"), t("After")], rows, terminal_rows=30)
    return Page(None, f"{done.old} → {done.new}", sentence, [*sections, changes])

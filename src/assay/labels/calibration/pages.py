"""A calibration as a page."""

from collections.abc import Iterator

from assay.gate.causes import cause_name, count_causes
from assay.gate.stats.rates import complement, rate_of
from assay.judges.certificates.admission import Requirement, balanced_kappa
from assay.judges.certificates.model import Certificate, Outcome
from assay.labels.calibration.agreement_page import agreement_sections, coefficient_cells, share_cells
from assay.labels.calibration.results import Calibration
from assay.labels.vocabulary import label_name
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.policy import MIN_COVERAGE
from assay.records.text import shorten
from assay.records.text.figures import figure, listing
from assay.report.page import Mark, Page, Section
from assay.report.view import case_title

ALL_ALIKE = phrase("The judge gave every case the same verdict, so they show nothing. Use your own with --gold FILE.")


def outcome_mark(outcome: Outcome, qualified: str, refused: str, undecided: str) -> Mark:
    """Choose the word and the colour for an outcome."""
    if outcome == "qualified":
        return Mark(qualified, "PASS")
    return Mark(refused, "BLOCK") if outcome == "refused" else Mark(undecided, "REVIEW")


def calibration_page(found: Calibration) -> Page:
    """Lay out a judge's requirements, its agreement with people, and its disagreements."""
    certificate = found.certificate
    sections = [
        _requirements_section(found) if certificate.labels else Section(""),
        *(agreement_sections(found.people, t("People against people"), matrix=False) if found.people else ()),
        *agreement_sections(found.agreement, t("Judge against gold"), raters=(t("People"), t("Judge"))),
        _slices_section(certificate, found.weak_slices),
        *_comparison_sections(found),
        _disagreements_section(found),
        Section(t("Next step"), notes=list(dict.fromkeys(_next_steps(found)))),
    ]
    mark = outcome_mark(found.outcome, t("QUALIFIED"), t("REFUSED"), t("UNDECIDED"))
    return Page(mark, t("Calibration of '{judge}'", judge=certificate.judge), _calibration_sentence(found), sections)


def _calibration_sentence(found: Calibration) -> str:
    if found.objections:
        return " ".join(map(str, found.objection_phrases))
    if not found.certificate.labels:
        counts = {"agreed": found.agreement.rows - len(found.disagreements), "rows": found.agreement.rows}
        return t("The judge now matches {agreed} of {rows} chosen cases, which cannot certify it.", **counts)
    if found.outcome == "qualified":
        date = found.certificate.expires_at[:10]
        return t("It may gate releases until {date}, with its measured error carried into the bounds.", date=date)
    if found.outcome == "undecided" and found.tuned_on:
        return t("The rubric was tuned on these labels, so they cannot show how much better it is.")
    short = "; ".join(need.reworded().title for need in found.requirements if need.outcome == found.outcome)
    if found.outcome == "refused":
        return t("It falls short on: {titles}.", titles=short)
    return t("These labels cannot yet decide: {titles}.", titles=short)


def _requirements_section(found: Calibration) -> Section:
    rows = [
        [
            need.title,
            *(coefficient_cells(need.estimate) if need.code in ("kappa", "people") else share_cells(need.estimate)),
            need.needed,
            outcome_mark(need.outcome, t("met"), t("not met"), t("unclear")),
        ]
        for need in map(Requirement.reworded, found.requirements)
    ]
    notes = []
    if position := next((effect for effect in found.certificate.probes if effect.name == "position"), None):
        share = figure(None if position.value is None else position.value + 0.5)
        notes.append(t("It picks the first answer {share} of the time.", share=share))
        if found.certificate.averages_orders:
            notes.append(t("That is close enough to half for two orders that disagree to be averaged."))
    if found.tuned_on:
        notes.append(
            t(
                "{count} earlier disagreements now agree. The rubric was edited after they were shown, "
                "so these figures still count them as errors.",
                count=found.tuned_on,
            )
        )
    if found.unknown_causes:
        notes.append(t("Unknown: {counts}.", counts=count_causes(found.unknown_causes)))
    if not found.people:
        notes.append(t("Each label is one person's, so how far people agree is not known."))
    return Section(t("Requirements"), ["", t("Value"), t("Interval"), t("Needed"), ""], rows, notes, [1])


def _slices_section(certificate: Certificate, weak: list[str]) -> Section:
    rows = []
    for name, measures in sorted(certificate.slices.items(), key=lambda item: item[0] not in weak):
        answered, missed = rate_of(measures.answered), rate_of(measures.bad).value
        false_alarms = complement(rate_of(measures.good).estimate()).value
        errors = [] if certificate.pairwise else [figure(missed), figure(false_alarms)]
        kappa = coefficient_cells(balanced_kappa(measures, certificate.pairwise))
        mark = Mark(t("unreliable"), "BLOCK") if name in weak else ""
        rows.append([name, answered.groups, figure(answered.value), *errors, *kappa, mark])
    kinds = [] if certificate.pairwise else [t("Missed"), t("False alarms")]
    headers = ["", t("Groups"), t("Coverage"), *kinds, "Kappa", t("Interval"), ""]
    return Section(t("Slices"), headers, rows, numbers=range(1, len(headers) - 2), terminal_rows=8)


def _comparison_sections(found: Calibration) -> Iterator[Section]:
    if rival := found.comparison:
        rows = [
            [t("Gain in labels matched"), " ".join(share_cells(rival.gain, signed=True))],
            [t("Only this judge is right"), f"{len(rival.only_this_right)}  {listing(rival.only_this_right)}"],
            [t("Only the other is right"), f"{len(rival.only_other_right)}  {listing(rival.only_other_right)}"],
        ]
        yield Section(t("Against '{judge}'", judge=rival.other), ["", ""], rows)
    overlaps = [
        [
            " + ".join(pair.members),
            pair.both_wrong,
            f"{pair.expected_if_independent:.1f}",
            t("undefined") if pair.correlation is None else f"{pair.correlation:.2f}",
        ]
        for pair in found.panel
    ]
    headers = ["", t("Both wrong"), t("If independent"), t("Error correlation")]
    yield Section(t("Panel"), headers, overlaps, numbers=[1, 2, 3])


def _disagreements_section(found: Calibration) -> Section:
    rows = [
        [
            shorten(case_title(row.id, row.input), 200),
            label_name(row.gold) + (" ‼" if row.severe else ""),
            cause_name(label_name(row.judge)),
            shorten(" ⇄ ".join(row.answers), 600),
            str(row.phrase),
        ]
        for row in sorted(found.disagreements, key=lambda row: not row.severe)
    ]
    headers = ["", t("People"), t("Judge"), t("Answer"), t("The judge's reason")]
    return Section(t("Disagreements"), headers, rows, terminal_rows=5)


def _next_steps(found: Calibration) -> Iterator[str]:
    if found.certificate.labels:
        yield from (need.reworded().next_step for need in found.requirements if need.next_step)
    if found.outcome == "qualified":
        yield t("Commit the certificate: {path}", path=found.certificate_path)
        coverage = rate_of(found.certificate.measures.answered).value or 0
        if coverage < MIN_COVERAGE:
            yield t(
                "It leaves {share} of cases unknown, so most runs will need people to label those. "
                "A stronger model would spare that.",
                share=figure(1 - coverage),
            )
        if found.weak_slices:
            yield t("It is unreliable on {slices}.", slices=listing(found.weak_slices))
    if found.untested_columns:
        names = listing(found.untested_columns)
        yield t("The suite slices by {columns}. Add that to the gold rows, or runs will end in REVIEW.", columns=names)
    if not found.certificate.labels and not found.disagreements:
        yield t("Now certify it on labels that you have not tuned on.")
    elif path := found.disagreements_path:
        yield t("After editing the rubric, try the disagreements again with --gold {path}", path=path)

"""Pages for an agreement, a calibration, a probe and a check for drift."""

from collections.abc import Iterator, Sequence

from assay.gate.reasons import cause_name, count_causes
from assay.gate.stats.agreement import Reliability, Resampled
from assay.gate.stats.rates import complement, rate_of
from assay.judges.certificates.admission import (
    RECALL_LOWER_BOUND,
    RECALL_TO_FLAG,
    Requirement,
    balanced_kappa,
    describe_effect,
    recall_requirement,
)
from assay.judges.certificates.model import Certificate, Effect, Outcome
from assay.labels.calibration.advice import ERROR_CODES, OUT_OF_REACH
from assay.labels.calibration.agreement import Agreement, Share
from assay.labels.calibration.results import CERTIFIED, Calibration, Drift, Probe
from assay.labels.vocabulary import label_name
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.policy import MIN_COVERAGE
from assay.records.report import Estimate
from assay.records.text import shorten
from assay.records.text.figures import figure, listing, span
from assay.report.page import Mark, Page, Section
from assay.report.view import case_title


def share_cells(estimate: Estimate, signed: bool = False) -> list[str]:
    """Write a share and its interval as two cells."""
    return [figure(estimate.value, signed=signed), span(estimate.low, estimate.high, signed=signed)]


def coefficient_cells(estimate: Estimate | Resampled) -> list[str]:
    """Write a coefficient and its interval as two cells."""
    if estimate.value is None:
        return [t("undefined"), "-"]
    return [f"{estimate.value:.3f}", "-" if estimate.low is None else f"[{estimate.low:.3f}, {estimate.high:.3f}]"]


def _agreement_rows(found: Agreement) -> Iterator[list[str]]:
    levels = {"nominal": t("nominal"), "ordinal": t("ordinal"), "interval": t("interval")}
    coefficients: list[tuple[str, Resampled | None]] = [
        (t("Observed agreement"), found.observed),
        (t("Cohen's kappa"), found.kappa),
        (t("Kappa, linear weights"), found.kappa_linear),
        (t("Kappa, quadratic weights"), found.kappa_quadratic),
        (t("Krippendorff's alpha ({level})", level=levels[found.level]), found.alpha),
        (t("Pearson's r"), found.pearson),
        (t("Spearman's rho"), found.spearman),
    ]
    for title, value in coefficients:
        if value:
            basis = t("{groups} groups, {resamples} valid resamples", groups=value.groups, resamples=value.resamples)
            yield [title, *coefficient_cells(value), basis]
    shares: list[tuple[str, Share | None]] = [
        (t("Labelled by both"), found.coverage),
        (t("Failures caught"), found.failure_recall),
        (t("Good answers failed"), found.false_alarms),
        (t("Severe failures missed"), found.severe_miss),
    ]
    yield from ([title, *share_cells(share), f"{share.count} / {share.of}"] for title, share in shares if share)


def agreement_sections(
    found: Agreement, title: str, matrix: bool = True, raters: Sequence[str] = (), notes: Sequence[str] = ()
) -> Iterator[Section]:
    """Lay out an agreement as tables. `raters` are names to show in place of the columns' own."""
    caution = t("Correlation is no proof of agreement: a rater who is always one level higher scores 1.")
    notes = [*notes, caution] if found.pearson else list(notes)
    shares = filter(None, (found.coverage, found.failure_recall, found.false_alarms, found.severe_miss))
    if any(share.of and figure(share.value) != figure(share.count / share.of) for share in shares):
        notes.append(
            t(
                "Some percentages differ from the counts beside them. The counts are of rows. In a percentage each "
                "group counts once, and a row that was less likely to be drawn counts for more."
            )
        )
    yield Section(title, ["", t("Value"), t("Interval"), t("Rests on")], list(_agreement_rows(found)), notes, [1])
    if found.confusion and matrix:
        labels = list(map(label_name, found.labels))
        rows = [[label, *counts] for label, counts in zip(labels, found.confusion, strict=True)]
        corner = " ↓  ".join(raters or found.raters) + " →"
        yield Section(t("Confusion matrix"), [corner, *labels], rows, numbers=range(1, len(rows) + 1))
    if found.reliability:
        yield _reliability_section(found.reliability)


def _reliability_section(found: Reliability) -> Section:
    rows = [
        [span(part.low, part.high), part.count, figure(part.predicted), figure(part.observed)] for part in found.bins
    ]
    note = t(
        "Brier score on {held_out} held-out rows: {fitted} after fitting on {fitted_on} others, "
        "{raw} as given, {constant} for the base rate.",
        held_out=found.held_out,
        fitted_on=found.fitted_on,
        fitted=f"{found.brier:.3f}",
        raw=f"{found.brier_raw:.3f}",
        constant=f"{found.brier_constant:.3f}",
    )
    curve = [(part.predicted, part.observed) for part in found.bins]
    headers = ["", t("Cases"), t("Predicted"), t("Observed")]
    return Section(t("Reliability"), headers, rows, [note], [1, 2, 3], curve=curve)


def agreement_page(found: Agreement) -> Page:
    """Lay out the agreement between columns of labels."""
    labels = listing(list(map(label_name, found.labels)), 12)
    sentence = t("{rows} rows; labels: {labels}.", rows=found.rows, labels=labels)
    sections = list(agreement_sections(found, t("Agreement")))
    return Page(None, t("Agreement: {raters}", raters=listing(found.raters)), sentence, sections)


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
        *agreement_sections(
            found.agreement, t("Judge against gold"), raters=(t("People"), t("Judge")), notes=list(_basis_notes(found))
        ),
        _slices_section(certificate, found.weak_slices),
        *_comparison_sections(found),
        _disagreements_section(found),
        Section(t("Next step"), notes=next_steps(found)),
    ]
    mark = outcome_mark(found.outcome, t("QUALIFIED"), t("REFUSED"), t("UNDECIDED"))
    if found.outcome == "flags":
        mark = Mark(t("CERTIFIED TO FLAG"), "PASS")
    return Page(mark, t("Calibration of '{judge}'", judge=certificate.judge), _calibration_sentence(found), sections)


def _basis_notes(found: Calibration) -> Iterator[str]:
    """Say why the figures on agreement may differ from those elsewhere on the page."""
    if found.chosen and found.certificate.labels:
        yield t("Rows left out of all figures because they were chosen or tuned on: {count}.", count=found.chosen)
    if found.tuned_on:
        yield t("These are the verdicts as given now. The requirements and slices also count the earlier errors.")
    if found.certificate.averages_orders and found.agreement.coverage.count < found.agreement.coverage.of:
        yield t("Here a pair whose two orders disagree has no label. In the requirements the two are averaged.")


def _calibration_sentence(found: Calibration) -> str:
    if found.objections:
        return " ".join(map(str, found.objection_phrases))
    if not found.certificate.labels:
        counts = {"agreed": found.agreement.rows - len(found.disagreements), "rows": found.agreement.rows}
        return t("The judge now matches {agreed} of {rows} chosen cases, which cannot certify it.", **counts)
    if found.outcome in CERTIFIED:
        date = found.certificate.expires_at[:10]
        sentence = t("It may gate releases until {date}, with its measured error carried into the bounds.", date=date)
        if found.outcome == "flags":
            sentence = t(
                "It catches failures, but raises too many false alarms to decide alone. "
                "Until {date}, it may flag answers for people to confirm.",
                date=date,
            )
        return " ".join([sentence, *([except_on(found.weak_slices)] if found.weak_slices else [])])
    if found.outcome == "undecided" and found.tuned_on:
        return t("The rubric was tuned on these labels, so they cannot show how much better it is.")
    short = "; ".join(need.reworded().title for need in found.requirements if need.outcome == found.outcome)
    if found.outcome == "refused":
        return t("It falls short on: {titles}.", titles=short)
    return t("These labels cannot yet decide: {titles}.", titles=short)


def except_on(slices: Sequence[str]) -> str:
    """Say that a qualified judge may not gate these slices."""
    return t("It is unreliable on {slices}, so a run with those cases ends in REVIEW.", slices=listing(slices))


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


def next_steps(found: Calibration) -> list[str]:
    """Say what to do after a calibration."""
    return list(dict.fromkeys(_next_steps(found)))


def _next_steps(found: Calibration) -> Iterator[str]:
    if found.unusable_replies:
        yield found.unusable_replies
    if found.certificate.labels:
        hopeless = [need for need in found.requirements if need.remedy == OUT_OF_REACH]
        # Where one requirement is out of reach, labels for another would be wasted.
        wasted = [need for need in found.requirements if hopeless and need.code in ERROR_CODES]
        needs = [*hopeless, *(need for need in found.requirements if need not in wasted)]
        yield from (need.reworded().next_step for need in needs if need.next_step)
        if hopeless and found.outcome != "flags" and not found.certificate.pairwise:
            yield t(
                "Or use it to flag answers for people to confirm. To be certified for that, it must catch {least} of "
                "failures, with a lower bound of {bound}, and not flag nearly everything. It catches {caught}.",
                least=figure(RECALL_TO_FLAG),
                bound=figure(RECALL_LOWER_BOUND),
                caught=" ".join(share_cells(recall_requirement(found.certificate.measures).estimate)),
            )
        if found.outcome == "undecided" and not hopeless and found.certificate.labels >= 1.5 * found.groups:
            yield t(
                "These {labels} labels come from only {groups} groups. More from the same groups would add little.",
                labels=found.certificate.labels,
                groups=found.groups,
            )
    if found.outcome in CERTIFIED:
        yield t("Commit the certificate: {path}", path=found.certificate_path)
        coverage = rate_of(found.certificate.measures.answered).value or 0
        if coverage < MIN_COVERAGE:
            yield t(
                "It leaves {share} of cases unknown, so most runs will need people to label those. "
                "A stronger model would spare that.",
                share=figure(1 - coverage),
            )
        if found.weak_slices:
            yield t(
                "Tune it on labels from {slices}, or leave those cases out of the metric with 'where'.",
                slices=listing(found.weak_slices),
            )
    if found.untested_columns:
        names = listing(found.untested_columns)
        yield t("The suite slices by {columns}. Add that to the gold rows, or runs will end in REVIEW.", columns=names)
    if not found.certificate.labels and not found.disagreements:
        yield t("Now certify it on labels that you have not tuned on.")
    elif path := found.disagreements_path:
        yield t("After editing the rubric, try the disagreements again with --gold {path}", path=path)


def _effect_row(effect: Effect) -> list[object]:
    limit = "" if effect.tolerance is None else ("±" if effect.either_way else "≤ ") + figure(effect.tolerance)
    mark = outcome_mark(effect.outcome, t("within"), t("biased"), t("unclear")) if effect.outcome else ""
    cells = share_cells(effect, signed=effect.tolerance is not None)
    return [describe_effect(effect.name)[0], *cells, limit, effect.cases, mark]


def probe_page(found: Probe) -> Page:
    """Lay out the effect of each experiment, against its tolerance."""
    notes = []
    if found.win_rate is not None:
        rates = {"raw": figure(found.win_rate), "controlled": figure(found.length_controlled_win_rate)}
        notes.append(t("Answer A wins {raw} as judged, and {controlled} at equal length by a logistic fit.", **rates))
    headers = ["", t("Effect"), t("Interval"), t("Tolerance"), t("Cases"), ""]
    steps = [describe_effect(effect.name)[1] for effect in found.effects if effect.outcome == "refused"]
    if found.same_verdict_throughout:
        steps.append(str(ALL_ALIKE))
    elif found.outcome == "undecided":
        steps.append(t("To narrow the intervals, probe more of your own cases with --gold FILE."))
    sentence = {
        "qualified": t("Every effect is within its tolerance."),
        "refused": t("A bias is beyond its tolerance, so this judge cannot hold a certificate."),
        "undecided": t("No bias is shown, but not every one is ruled out."),
    }[found.outcome]
    if found.certified and found.outcome == "undecided":
        sentence += " " + t("The certificate stands.")
    sections = [
        Section(t("Experiments"), headers, [_effect_row(effect) for effect in found.effects], notes, [1, 4]),
        Section(t("Next step"), notes=list(dict.fromkeys(steps))),
    ]
    mark = outcome_mark(found.outcome, t("STEADY"), t("BIASED"), t("UNDECIDED"))
    return Page(mark, t("Probes of '{judge}'", judge=found.judge), sentence, sections)


def drift_page(found: Drift) -> Page:
    """Lay out how a judge's labels have moved, overall and by slice."""
    if found.outcome == "recorded":
        mark = Mark(t("RECORDED"), "REVIEW")
        sentence = t("These verdicts are now the reference. Commit the certificates folder, and run this again later.")
    elif found.outcome == "undecided":
        mark, sentence = Mark(t("UNDECIDED"), "REVIEW"), str(ALL_ALIKE)
    elif found.outcome == "stable":
        mark, sentence = Mark(t("STEADY"), "PASS"), t("No drift is shown.")
    else:
        mark, sentence = Mark(t("DRIFTED"), "BLOCK"), t("Verdicts on the same sentinels have moved.")
        if found.version_changes:
            sentence = t("The provider now replies with another {names}.", names=", ".join(found.version_changes))
    steps = []
    if found.suspended is not None:
        steps = [
            t("Automatic PASS is suspended for {slices}.", slices=listing(found.suspended) or t("all cases")),
            t("Calibrate it again, or go back to a judge that is still qualified."),
        ]
    migration = [[label_name(old), *counts.values()] for old, counts in found.migration.items()]
    rows = [
        [
            part.name or t("all cases"),
            part.cases,
            *(
                " ".join(share_cells(value, value is not part.changed)) if value else "-"
                for value in (part.changed, part.errors, part.coverage)
            ),
            Mark(t("DRIFTED"), "BLOCK") if part.drifted else "",
        ]
        for part in found.slices
    ]
    headers = [t("old ↓  new →"), *map(label_name, found.migration)]
    sections = [
        Section(t("Label migration"), headers, migration, numbers=range(1, len(headers))),
        Section(t("Slices"), ["", t("Cases"), t("Changed"), t("Errors"), t("Coverage"), ""], rows, numbers=[1]),
        Section(t("Next step"), notes=steps),
    ]
    titles = [t("Drift of '{judge}'", judge=found.judge), found.against and t("Against '{judge}'", judge=found.against)]
    return Page(mark, " · ".join(filter(None, titles)), sentence, sections)

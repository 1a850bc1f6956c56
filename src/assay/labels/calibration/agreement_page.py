"""Agreement as tables."""

from collections.abc import Iterator, Sequence

from assay.gate.stats.agreement import Resampled
from assay.gate.stats.reliability import Reliability
from assay.labels.calibration.agreement import Agreement, Share
from assay.labels.vocabulary import label_name
from assay.records.messages import t
from assay.records.report import Estimate
from assay.records.text.figures import figure, listing, span
from assay.report.page import Page, Section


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
    found: Agreement, title: str, matrix: bool = True, raters: Sequence[str] = ()
) -> Iterator[Section]:
    """Lay out an agreement as tables. `raters` are names to show in place of the columns' own."""
    caution = t("Correlation is no proof of agreement: a rater who is always one level higher scores 1.")
    notes = [caution] if found.pearson else []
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

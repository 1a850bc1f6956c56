"""A probe as a page."""

from assay.judges.certificates.admission import describe_effect
from assay.judges.certificates.model import Effect
from assay.labels.calibration.agreement_page import share_cells
from assay.labels.calibration.pages import ALL_ALIKE, outcome_mark
from assay.labels.calibration.results import Probe
from assay.records.messages import t
from assay.records.text.figures import figure
from assay.report.page import Page, Section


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
        "undecided": t("No bias is shown, but not every one is ruled out. The certificate stands."),
    }[found.outcome]
    sections = [
        Section(t("Experiments"), headers, [_effect_row(effect) for effect in found.effects], notes, [1, 4]),
        Section(t("Next step"), notes=list(dict.fromkeys(steps))),
    ]
    mark = outcome_mark(found.outcome, t("STEADY"), t("BIASED"), t("UNDECIDED"))
    return Page(mark, t("Probes of '{judge}'", judge=found.judge), sentence, sections)

"""A check for drift as a page."""

from assay.labels.calibration.agreement_page import share_cells
from assay.labels.calibration.pages import ALL_ALIKE
from assay.labels.calibration.results import Drift
from assay.labels.vocabulary import label_name
from assay.records.messages import t
from assay.records.text.figures import listing
from assay.report.page import Mark, Page, Section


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

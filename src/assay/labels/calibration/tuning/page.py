"""What tuning found, as a page."""

from collections.abc import Iterator

from assay.labels.calibration.pages import coefficient_cells, share_cells
from assay.labels.calibration.tuning.tuning import Tuning
from assay.records.messages import t
from assay.report.page import Mark, Page, Section


def cost_sentence(found: Tuning) -> str:
    """Say how the labels are used, and what tuning may cost."""
    estimate = found.estimate
    plan = t(
        "Tuning learns from {learning} labels and tests on {test} others. "
        "It makes at most {calls} calls, of about {tokens} tokens in all.",
        learning=found.learned_from,
        test=found.tested_on,
        calls=estimate.calls,
        tokens=f"{round(estimate.tokens, -3) or estimate.tokens:,}",
    )
    if estimate.cost is None:
        return f"{plan} " + t("Give the model a 'price' to see the cost.")
    return f"{plan} " + t("That costs about {cost}, or more if the model reasons.", cost=f"{estimate.cost:.2f}")


def tuning_page(found: Tuning) -> Page:
    """Lay out the judge before and after the change. The diff is left to the caller, who can show it in colour."""
    title = t("Tuning of '{judge}'", judge=found.judge)
    if found.outcome == "planned":
        return Page(None, title, cost_sentence(found))
    marks = {
        "improved": Mark(t("IMPROVED"), "PASS"),
        "unproven": Mark(t("UNPROVEN"), "REVIEW"),
        "no_gain": Mark(t("NO GAIN"), "BLOCK"),
    }
    sections = [
        *_test_sections(found),
        Section(t("How it was found"), notes=list(_search_notes(found))),
        Section(t("Next step"), notes=list(_next_steps(found))),
    ]
    return Page(marks[found.outcome], title, _sentence(found), sections)


def _sentence(found: Tuning) -> str:
    if found.gain is None:
        return t("Nothing did better than the judge as it is, so nothing was changed and the test labels are unused.")
    counts = t(
        "On {count} untouched labels, the change puts {fixed} verdicts right and {broken} wrong.",
        count=found.tested_on,
        fixed=found.fixed,
        broken=found.broken,
    )
    if found.outcome == "no_gain":
        return f"{counts} " + t("That is no gain, so nothing was changed.")
    return counts if found.outcome == "improved" else f"{counts} " + t("That could still be chance.")


def _test_sections(found: Tuning) -> Iterator[Section]:
    if not (found.before and found.after and found.gain):
        return
    sides = found.before, found.after
    rows = [
        [t("Labels matched"), *(f"{side.matched} / {found.tested_on}" for side in sides)],
        [t("Class-balanced kappa"), *(" ".join(coefficient_cells(side.kappa)) for side in sides)],
        [t("Qualifies on these labels"), *(t("yes") if side.qualifies else t("no") for side in sides)],
    ]
    note = t(
        "Gain in labels matched: {gain}, over {groups} groups, with failures and passes weighing the same.",
        gain=" ".join(share_cells(found.gain, signed=True)),
        groups=found.test_groups,
    )
    yield Section(t("On the untouched labels"), ["", t("As it is"), t("With the change")], rows, [note])


def _search_notes(found: Tuning) -> Iterator[str]:
    if found.search is None:
        yield t("An earlier tuning on the same labels chose this change. Its test is shown again.")
        return
    yield t("Labels learned from: {count}. Calls made: {calls}.", count=found.learned_from, calls=found.calls.made)
    if found.search.candidates:
        yield t("Candidates tried: {count}.", count=found.search.candidates)
    if found.search.copied:
        yield t("Guidelines and examples rejected for copying a case: {count}.", count=found.search.copied)
    if found.search.malformed:
        yield t("Guidelines and examples rejected as too long or unusable: {count}.", count=found.search.malformed)


def _next_steps(found: Tuning) -> Iterator[str]:
    if found.offered and not found.files:
        yield t("This judge is not written in a file that Assay can edit, so make the change below yourself.")
    elif found.offered:
        yield t("Read the change below. Accept it only if it says what your team means.")
    elif found.outcome == "unproven":
        yield t("Nothing was changed. Add about 50 labels from new groups, half of them failures, and tune again.")
    elif found.before and found.before.qualifies:
        yield t("The judge qualifies as it is, so calibrate it.")
    else:
        yield t("Give reasons with the labels, try a stronger model, or use the judge only to flag answers for people.")

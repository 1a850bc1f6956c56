"""A plan as a page."""

from collections.abc import Iterator

from assay.records.messages import t
from assay.records.text.figures import figure, listing
from assay.report.page import Mark, Page, Section
from assay.runs.planning.plan import Plan, Sizing
from assay.runs.planning.power import MOST_GROUPS
from assay.runs.planning.spending import ANSWER_TOKENS, VERDICT_TOKENS


def plan_page(plan: Plan) -> Page:
    """Describe a plan as a page."""
    sides = {"candidate": t("Candidate"), "baseline": t("Baseline")}
    spending = [
        [
            sides.get(part.name, part.name),
            f"{part.calls:,}",
            f"{part.input_tokens:,}",
            f"{part.output_tokens:,}",
            t("no price") if part.cost is None else f"{part.cost:,.2f}",
        ]
        for part in plan.spending
    ]
    notes = []
    if spending:
        notes.append(
            t("Assumed: {answer} tokens an answer, {verdict} a verdict.", answer=ANSWER_TOKENS, verdict=VERDICT_TOKENS)
        )
    if plan.stored_replies:
        notes.append(t("Replies already in the store, and not counted: {count}.", count=plan.stored_replies))
    if plan.stops_early:
        notes.append(t("That is with every case judged. A clear result stops early, at as little as a tenth."))
    headers = ["", t("Threshold"), t("Assumed"), t("Groups"), t("Chance of PASS"), t("Groups needed"), t("Supported")]
    costs = ["", t("Calls"), t("Tokens in"), t("Tokens out"), t("Cost")]
    sizings = [_row(sizing, plan.power) for sizing in plan.sizings]
    sections = [
        Section(t("Spending"), costs, spending, notes, range(1, 5), 100),
        Section(t("Power"), headers, sizings, list(_assumptions(plan)), range(2, 7), 100),
        Section(t("Next step"), notes=[_advice(sizing) for sizing in plan.sizings if sizing.power < plan.power]),
    ]
    sentence = t(
        "{cases} cases, {calls} model calls at most. Nothing has been spent.",
        cases=plan.cases,
        calls=sum(part.calls for part in plan.spending),
    )
    return Page(None, t("Plan for {suite}", suite=plan.suite), sentence, sections)


def _row(sizing: Sizing, power: float) -> list[object]:
    return [
        sizing.metric,
        f"{sizing.kind}: {sizing.threshold:g}",
        t("no change") if sizing.kind == "max_drop" else figure(sizing.expected, sizing.range),
        sizing.groups,
        Mark(f"{sizing.power:.0%}", "PASS" if sizing.power >= power else "REVIEW"),
        sizing.groups_needed or f"> {MOST_GROUPS}",
        f"{sizing.supported:g}",
    ]


def _assumptions(plan: Plan) -> Iterator[str]:
    if plan.sizings:
        yield t(
            "Sized to pass {power} of the time, with up to {changed} of outcomes differing from the baseline. "
            "Change that with --power, --changed and --expect METRIC=VALUE.",
            power=f"{plan.power:.0%}",
            changed=f"{plan.changed:.0%}",
        )
    if plan.uncertified:
        yield t(
            "No certificate yet for {judges}: this assumes a good judge, calibrated on 200 labels.",
            judges=listing(plan.uncertified),
        )


def _advice(sizing: Sizing) -> str:
    ways = [t("set {kind}: {value}", kind=sizing.kind, value=f"{sizing.supported:g}")]
    if sizing.groups_needed and sizing.groups_needed > sizing.groups:
        ways.append(t("add {count} groups", count=sizing.groups_needed - sizing.groups))
    if sizing.audit_labels:
        ways.append(t("audit {count} cases of each run", count=sizing.audit_labels))
    return t("{metric} will often end in REVIEW. Do one of these: {ways}.", metric=sizing.metric, ways="; ".join(ways))

"""What a reader can do about a run in the browser, with the most useful step first."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from assay.gate.standing_in import LABELS_TO_CERTIFY
from assay.labels.drawing import DEFAULT_SIZE
from assay.labels.records import Task
from assay.labels.review.outlook import Outlook
from assay.labels.review.plan import regressed_cases
from assay.labels.review.queue import queue_outlook, queues_of
from assay.labels.tasks import list_tasks, task_progress
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.report import Report
from assay.report.documents import on_this_page
from assay.report.faults import Fault
from assay.report.outline import Outline
from assay.report.page import address
from assay.server.site import Site
from assay.store.reviews import newest_report
from assay.store.runs import previous_run
from assay.store.users import Role, User

_SENTENCE_END = re.compile(r"(?<=\. )|(?<=。)")
_COMMAND = re.compile(r"(?<![A-Za-z])assay [a-z]|(?<![\x21-\x26\x29-\x7e])--[a-z]")
_RECENT_TASKS = 50


@dataclass(frozen=True)
class Way:
    """A button, with a sentence that says what it does. It posts its `fields`, or is a link if it has none."""

    button: str
    sentence: str
    path: str
    fields: Mapping[str, object] | None = None
    people: int = 0
    """If set, the reader chooses how many people label each item, and this is the default."""
    metrics: Sequence[str] = ()
    """The metrics that it can help with."""
    supersedes: bool = False
    """It leads to another verdict, so the report's own next steps are out of date."""


def ways_forward(site: Site, user: User, run_id: str, newest: str, outline: Outline) -> list[Way]:
    """List the buttons that can work for this user on this report. The first is the page's main button."""
    report, manages = outline.report, user.has(Role.APPROVER)
    if newest != run_id:
        return [Way(t("Open the current report"), "", f"/runs/{newest}", supersedes=True)]
    explain = list(_explaining(run_id, report, manages))
    if report.verdict == "PASS":
        return [_after_a_pass(site, run_id), *explain]
    try:
        outlook = queue_outlook(site.store, run_id, site.readable(report.suite))
    except InputError as error:
        return [_reading(outline, str(error)), *explain]
    if not manages:
        helps = outlook.can_help and report.verdict == "REVIEW"
        return [_reading(outline, t("An approver can open the review of this run.") if helps else ""), *explain]
    decide, queue = list(_deciding(run_id, outlook)), list(_queueing(site, run_id, report, outlook))
    calibrate = list(_calibrating(site, run_id, outlook.report))
    if decide and outlook.report.verdict != report.verdict:
        return [replace(decide[0], supersedes=True), *explain]
    if report.verdict == "BLOCK":
        return [_reading(outline), *queue, *calibrate, *explain, *decide]
    # A calibration also serves every later run, so it goes first unless the queue alone is enough, and shorter.
    is_enough = all(metric in outlook.metrics for way in calibrate for metric in way.metrics)
    labelling = [*queue, *calibrate] if is_enough and outlook.readings <= LABELS_TO_CERTIFY else [*calibrate, *queue]
    if any(metric.unexplained for metric in outlook.report.metrics.values()):
        return [*labelling, *explain, *decide]
    return [*([*labelling, *decide] or [_reading(outline, outlook.sentence)]), *explain]


def _reading(outline: Outline, sentence: str = "") -> Way:
    for number, cases in enumerate(outline.behind, 1):
        if cases:
            return Way(t("See what went wrong"), sentence, address(fault=number))
    return Way(t("Go to the cases"), sentence, "#cases")


def _after_a_pass(site: Site, run_id: str) -> Way:
    if previous_run(site.store, run_id):
        return Way(t("Compare with the run before"), "", f"/compare?new={run_id}")
    return Way(t("Go to the cases"), "", "#cases")


def _deciding(run_id: str, outlook: Outlook) -> Iterator[Way]:
    if outlook.has_news:
        sentence = t(
            "With the labels, explanations and certificates added since, the verdict is {verdict}. "
            "This report is kept.",
            verdict=outlook.report.verdict,
        )
        yield Way(t("Decide again"), sentence, f"/runs/{run_id}/decide", {})


def _queueing(site: Site, run_id: str, report: Report, outlook: Outlook) -> Iterator[Way]:
    if not outlook.can_help:
        return
    path, begun = f"/runs/{run_id}/queue", queues_of(site.store, run_id)[-1:]
    if begun and task_progress(site.store, begun[0]).remaining:
        fields = {"labellers": begun[0].labellers}
        yield Way(t("Continue the review"), outlook.sentence, path, fields, metrics=outlook.metrics)
    else:
        button = t("Dispute this BLOCK") if report.verdict == "BLOCK" else t("Open the queue")
        yield Way(button, outlook.sentence, path, {}, people=1, metrics=outlook.metrics)


def _calibrating(site: Site, run_id: str, report: Report) -> Iterator[Way]:
    """Offer a calibration of each judge that stands in the way. That needs its suite, which holds its certificate."""
    suite, waiting = site.readable(report.suite), dict[str, list[str]]()
    for name, metric in report.metrics.items():
        judge = report.policy.metrics[name].judge
        if suite and judge and judge in suite.judges and metric.verdict and not metric.judge_accepted:
            waiting.setdefault(judge, []).append(name)
    begun = {
        question.judge: task.id
        for task in reversed(list_tasks(site.store, report.suite, _RECENT_TASKS) if waiting else [])
        if task.kind == "calibration" and not task.left_out
        if task.run_id and (newest_report(site.store, task.run_id) == run_id or _is_unfinished(site, task))
        for question in task.questions.values()
    }
    for judge, metrics in waiting.items():
        if judge in begun:
            sentence = t("Label the task that was drawn for the judge '{judge}', and calibrate it there.", judge=judge)
            yield Way(t("Continue the calibration"), sentence, f"/tasks/{begun[judge]}", metrics=metrics)
        else:
            sentence = t(
                "People label up to {count} answers, and the judge '{judge}' is measured against them. "
                "Its certificate also serves later runs.",
                count=DEFAULT_SIZE,
                judge=judge,
            )
            path, fields = f"/runs/{run_id}/tasks", {"judge": judge, "by": "verdict"}
            yield Way(t("Start a calibration"), sentence, path, fields, people=2, metrics=metrics)


def _is_unfinished(site: Site, task: Task) -> bool:
    return not task.closed and task_progress(site.store, task).remaining > 0


def _explaining(run_id: str, report: Report, manages: bool) -> Iterator[Way]:
    demanded = {case for metric in report.metrics.values() for case in metric.unexplained}
    if count := len(regressed_cases(report.metrics)):
        sentence = t("Regressed cases: {count}. An explanation of each can go into the report.", count=count)
        if demanded:
            sentence = t("Explanations that the policy still demands: {count}", count=len(demanded))
        button = t("Explain the regressions") if manages else t("Read the explanations")
        yield Way(button, sentence, f"/runs/{run_id}/regressions")


def without_commands(text: str) -> str:
    """Drop each sentence that names a command or an option, and call the report what it is here."""
    kept = (sentence for sentence in _SENTENCE_END.split(text) if not _COMMAND.search(sentence))
    return on_this_page("".join(kept).strip())


def browser_outline(outline: Outline, ways: Sequence[Way]) -> Outline:
    """Return the outline with next steps that name this page's buttons in place of commands."""
    return replace(outline, faults=[replace(fault, steps=_steps(fault, ways)) for fault in outline.faults])


def _steps(fault: Fault, ways: Sequence[Way]) -> list[str]:
    if ways[0].supersedes:
        return [t("Press “{button}”.", button=ways[0].button)]
    steps = [step for step in map(without_commands, fault.steps) if step]
    metrics = {reason.metric for reason in fault.reasons}
    buttons = [way.button for way in ways if fault.verdict == "REVIEW" and metrics.intersection(way.metrics)]
    steps += [t("Press “{button}”.", button=button) for button in buttons[:1]]
    return steps or [t("Pass this on to whoever runs the suite. The full report tells them what to do.")]

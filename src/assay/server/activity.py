"""The activity log in words. The store keeps a code for each action, which is worded here for its reader."""

from typing import NamedTuple
from urllib.parse import quote

from assay.records.messages import t
from assay.store.activity import Activity
from assay.store.users import role_names


class Described(NamedTuple):
    """What a person did, as the rest of a sentence that begins with their name, and the page that it concerns."""

    text: str
    link: str = ""


def describe(entry: Activity) -> Described:
    """Put an entry into words. An action from another release of Assay is shown by its code."""
    subject = quote(entry.subject, safe="")
    pages = [
        (_of_accounts, ""),
        (_of_tasks, f"/tasks/{subject}"),
        (_of_reviews, f"/runs/{subject}"),
        (_of_judges, "/judges"),
        (_of_releases, f"/runs/{quote(entry.details['run'], safe='')}" if entry.details.get("run") else ""),
    ]
    for words, link in pages:
        if text := words(entry.action, entry.subject, _Details(entry.details)):
            return Described(text, link)
    details = (f"{name}={value}" for name, value in entry.details.items())
    return Described(" ".join([entry.action, entry.subject, *details]))


class _Details(dict[str, object]):
    def __missing__(self, name: str) -> str:
        return "?"


def _of_accounts(action: str, name: str, details: _Details) -> str | None:
    roles = details["roles"]
    return {
        "session.start": t("signed in."),
        "user.set": t(
            "gave {name} these roles: {roles}.",
            name=name,
            roles=role_names(roles) if isinstance(roles, list) else roles,
        ),
        "token.issue": t("made the token {token} for {name}.", token=details["token"], name=name),
        "token.revoke": t("revoked the token {token} of {name}.", token=details["token"], name=name),
    }.get(action)


def _of_tasks(action: str, _task: str, details: _Details) -> str | None:
    item = details["item"]
    states = {
        "open": t("opened a task again."),
        "closed": t("closed a task."),
        "left_out": t("left a task out of its judge's labels."),
    }
    tags = {
        "vague_rubric": t("put the disagreement on item {item} down to a vague rubric.", item=item),
        "judge_error": t("put the disagreement on item {item} down to the judge.", item=item),
        "wrong_label": t("put the disagreement on item {item} down to a wrong label.", item=item),
        "subjective": t("put the disagreement on item {item} down to a matter of opinion.", item=item),
    }
    return {
        "task.draw": t("drew a labelling task. Items: {count}.", count=details["items"]),
        "task.rename": t("named a task '{name}'.", name=details["name"]),
        "task.state": states.get(str(details["state"])),
        "sheet.export": t("took a sheet of a task. Rows: {count}.", count=details["rows"]),
        "sheet.import": t(
            "handed in a sheet filled in by {name}. New labels: {count}.",
            name=details["person"],
            count=details["labels"],
        ),
        "history.export": t("exported every label of a task. Rows: {count}.", count=details["rows"]),
        "label.correction": t("corrected a label on item {item}.", item=item),
        "label.arbitration": t("settled a disagreement between people on item {item}.", item=item),
        "disagreement.tag": tags.get(str(details["tag"])),
    }.get(action)


def _of_reviews(action: str, _run: str, details: _Details) -> str | None:
    return {
        "review.open": t("opened a run's review queue. Items: {count}.", count=details["items"]),
        "review.explain": t("explained the regression of the case {case}.", case=details["case"]),
        "review.decide": t("decided a run again, which gave {verdict}.", verdict=details["verdict"]),
        "review.accept": t(
            "is named in the suite's file of acceptances as accepting a run's REVIEW until {time}: {why}",
            time=details["time"],
            why=details["why"],
        ),
    }.get(action)


def _of_judges(action: str, judge: str, details: _Details) -> str | None:
    outcomes = {
        "qualified": t("qualified"),
        "flags": t("certified to flag"),
        "refused": t("not qualified"),
        "undecided": t("unclear"),
    }
    outcome, count = outcomes.get(str(details["outcome"]), details["outcome"]), details["labels"]
    return {
        "judge.calibrate": t(
            "calibrated the judge {judge}: {outcome}. Labels: {count}.", judge=judge, outcome=outcome, count=count
        ),
        "judge.tune": t("tried tuning the judge {judge}. Labels: {count}.", judge=judge, count=count),
        "judge.accept_tuning": t("accepted a tuned rubric for the judge {judge}.", judge=judge),
        "gold.export": t(
            "exported the labels of the judge {judge}. Rows: {count}.", judge=judge, count=details["rows"]
        ),
    }.get(action)


def _of_releases(action: str, subject: str, details: _Details) -> str | None:
    commit, suite, why = str(details["commit"])[:8], details["suite"], details["why"]
    return {
        "job.submit": t("submitted the commit {commit} to the suite {suite}.", commit=commit, suite=suite),
        "job.retest": t("asked for a retest of the commit {commit} in the suite {suite}.", commit=commit, suite=suite),
        "waiver.request": t(
            "asked for waiver {number} for the commit {commit}: {why}", number=subject, commit=commit, why=why
        ),
        "waiver.approve": t("approved waiver {number} for the commit {commit}.", number=subject, commit=commit),
        "baseline.promote": t("made a run the baseline of the suite {suite}: {why}", suite=subject, why=why),
        "baseline.rollback": t("put back the earlier baseline of the suite {suite}: {why}", suite=subject, why=why),
    }.get(action)

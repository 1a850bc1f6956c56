"""A run's folder as a commit status and a comment, for a team that has no service."""

from pathlib import Path

from assay.records.messages import t
from assay.report.rendering import markdown_text
from assay.runs.reading import read_report
from assay.runs.verification.release import Demands
from assay.runs.verification.verifying import verify
from assay.server.forges.base import STATES, CommitStatus, Forge, State, describe_report, status_name
from assay.server.wire import check_commit
from assay.suite.sources import PathLike


def publish_status(
    folder: PathLike,
    forge: Forge,
    *,
    commit: str,
    pull_request: int | None = None,
    name: str = "gate",
    tier: str | None = None,
    accept_uncertified: bool = False,
    link: str | None = None,
) -> CommitStatus:
    """Post a run's status. Only what passes the release check is a success, and an unsound report is an error."""
    check_commit(commit)
    demands = Demands(release=True, commit=commit, tier=tier, accept_uncertified=accept_uncertified)
    problems = {problem.code: problem.message for problem in verify(folder, demands).problems}
    state: State = "error"
    if faults := [message for code, message in problems.items() if code not in ("not_passed", "uncertified")]:
        description = t("No usable report for this commit. {problem}", problem=faults[0])
        comment = markdown_text(description)
    else:
        report = read_report(Path(folder))[0]
        state, description = STATES[report.verdict], describe_report(report)
        comment = Path(folder, "summary.md").read_text(encoding="utf-8")
        if state == "success" and problems:
            state, description = "pending", problems["uncertified"]
    pull = forge.pull_request(pull_request) if pull_request else None
    status = CommitStatus(status_name(name, tier, pull is not None), state, description, link)
    forge.post(commit, status, pull, comment)
    return status

"""Commit statuses and the one pull-request comment, on GitHub and GitLab, with or without the service."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from msgspec import Struct, structs

from assay.providers.pacing import requested_wait
from assay.providers.transport import Response
from assay.records.digests import digest
from assay.records.errors import AssayError
from assay.records.masking import known_secrets
from assay.records.messages import t
from assay.records.report import Report, Verdict
from assay.records.text import shorten
from assay.report.page import markdown_text
from assay.runs.acceptances import acceptance_phrase
from assay.runs.record import read_report
from assay.runs.verification.release import Demands
from assay.runs.verification.verifying import verify
from assay.server.wire import BUSY, Api, State, check_commit
from assay.suite.sources import PathLike

T = TypeVar("T")

STATES: dict[Verdict, State] = {"PASS": "success", "REVIEW": "pending", "BLOCK": "failure"}

# A report with only these problems is sound and of the right commit, but is not enough to release it.
_HELD_BACK = ("not_passed", "uncertified", "screen")
_MAX_COMMENT_CHARACTERS = 60_000
_PAGE_SIZE = 100
_MOST_PAGES = 50
_GITHUB_MAX_TEXT = 140
_WAIT_IF_NOT_TOLD_SECONDS = 60
# GitLab takes no new description or link without a change of state. "running" holds a merge as "pending" does.
_GITLAB_STATES: dict[State, tuple[str, ...]] = {
    "success": ("success",),
    "pending": ("pending", "running"),
    "failure": ("failed",),
    "error": ("failed",),
}
_GITLAB_MAX_TEXT = 255
_ANOTHER_UPDATE_UNDER_WAY = 409


class CommitStatus(Struct, frozen=True):
    name: str
    state: State
    description: str
    link: str | None = None


class Pipeline(Struct, frozen=True):
    id: int
    project_id: int
    sha: str


class PullRequest(Struct, frozen=True):
    number: int
    head: str
    open: bool
    pipeline: Pipeline | None = None
    """On GitLab, the one that a status must join to hold the merge."""

    def is_at(self, commit: str) -> bool:
        """Tell whether this is the head, or GitLab's own commit for a merged-results or merge-train pipeline."""
        return commit in (self.head, self.pipeline and self.pipeline.sha)


def status_name(suite: str, profile: str | None, on_pull_request: bool) -> str:
    """Name a status. Each tier has its own, in and out of pull requests, so that none can meet another's check."""
    return "/".join(filter(None, ("assay" if on_pull_request else "assay-branch", suite, profile)))


def state_name(state: State) -> str:
    """Name a state in the reader's language."""
    return {"success": t("success"), "pending": t("pending"), "failure": t("failure"), "error": t("error")}[state]


def describe_report(report: Report) -> str:
    """Sum up a report in one line. What limits the verdict comes first, since a forge cuts the line short."""
    stamps = [t("UNCERTIFIED")] * report.uncertified + [t("a screen, no proof")] * report.screen
    return f"{report.verdict}{''.join(f' ({stamp})' for stamp in stamps)}: {report.conclusion}"


class Forge(ABC):
    api: Api

    @abstractmethod
    def pull_request(self, number: int) -> PullRequest: ...

    @abstractmethod
    def set_status(self, commit: str, status: CommitStatus, pull_request: PullRequest | None) -> None: ...

    @abstractmethod
    def own_comments(self, number: int) -> Iterator[tuple[int, str]]:
        """Yield the id and text of each comment that this token wrote. Anybody can copy a marker into theirs."""

    @abstractmethod
    def write_comment(self, number: int, comment: int | None, text: str) -> None:
        """Write or replace a comment. A new one is sent once at most, since a retry could leave two."""

    def post(self, commit: str, status: CommitStatus, pull_request: PullRequest | None, markdown: str) -> None:
        """Set a commit's status, and update the comment if the commit is still the pull request's head."""
        hide = known_secrets().hide
        self.set_status(commit, structs.replace(status, description=hide(status.description)), pull_request)
        if pull_request and pull_request.is_at(commit):
            self.comment(pull_request.number, status.name, hide(markdown))

    def comment(self, number: int, name: str, markdown: str) -> None:
        """Keep one comment for the status `name` on the pull request, and update it in place."""
        marker = f"<!-- assay {digest(name)[-16:]} -->\n"
        if len(markdown) > _MAX_COMMENT_CHARACTERS:
            # A cut inside a line could part a character from its escape.
            markdown = markdown[:_MAX_COMMENT_CHARACTERS].rpartition("\n")[0] + "\n\n…"
        text = (marker + markdown).strip()
        comment, old = next((found for found in self.own_comments(number) if found[1].startswith(marker)), (None, ""))
        if old != text:
            self.write_comment(number, comment, text)

    def _pages(self, path: str, kind: type[list[T]]) -> Iterator[T]:
        """A short page need not be the last: GitLab drops the notes that a token may not read after paging."""
        for page in range(1, _MOST_PAGES + 1):
            answer = self.api.call("GET", path, query={"per_page": _PAGE_SIZE, "page": page})
            yield from self.api.read(answer, kind)
            if not re.search(r'rel="?next\b', answer.headers.get("link", "")):
                return


class GitHubSpec(Struct, frozen=True):
    repository: str
    api_url: str = "https://api.github.com"
    token_env: str = "GITHUB_TOKEN"


class _User(Struct):
    id: int
    type: str = "User"


class _Comment(Struct):
    id: int
    body: str = ""
    user: _User | None = None


class _Head(Struct):
    sha: str


class _Pull(Struct):
    state: str
    head: _Head


class _GitHubApi(Api):
    def normalise(self, answer: Response) -> None:
        """GitHub's rate limits answer 403 as well as 429, and must not pass for a lack of permission."""
        if answer.status == 429 or (answer.status == 403 and b"rate limit" in answer.body.lower()):
            wait: float = _WAIT_IF_NOT_TOLD_SECONDS
            if answer.headers.get("x-ratelimit-remaining") == "0":
                wait = max(int(answer.headers["x-ratelimit-reset"]) - time.time(), 1)
            answer.status, answer.headers = 429, {"retry-after": str(requested_wait(answer.headers) or wait)}


class GitHub(Forge):
    """GitHub's REST API. Statuses are used rather than check runs, which need an App."""

    def __init__(self, spec: GitHubSpec) -> None:
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        self.api = _GitHubApi(spec.api_url, spec.token_env, headers)
        self._repository = f"/repos/{quote(spec.repository)}"

    def pull_request(self, number: int) -> PullRequest:
        pull = self.api.read(self.api.call("GET", f"{self._repository}/pulls/{number}"), _Pull)
        return PullRequest(number, pull.head.sha, pull.state == "open")

    def set_status(self, commit: str, status: CommitStatus, pull_request: PullRequest | None) -> None:
        # GitHub refuses a description with a four-byte character.
        description = "".join(character for character in status.description if character <= "\uffff")
        body = {"state": status.state, "context": status.name, "description": shorten(description, _GITHUB_MAX_TEXT)}
        body |= {"target_url": status.link} if status.link else {}
        self.api.read(self.api.call("POST", f"{self._repository}/statuses/{commit}", body), dict)

    def own_comments(self, number: int) -> Iterator[tuple[int, str]]:
        # The token of an App or of Actions is refused here. Its comments are a bot's, which no person can write.
        answer = self.api.call("GET", "/user")
        ours = None if answer.status == 403 else self.api.read(answer, _User).id
        for comment in self._pages(f"{self._repository}/issues/{number}/comments", list[_Comment]):
            if comment.user and (comment.user.type == "Bot" if ours is None else comment.user.id == ours):
                yield comment.id, comment.body

    def write_comment(self, number: int, comment: int | None, text: str) -> None:
        if comment is None:
            answer = self.api.call("POST", f"{self._repository}/issues/{number}/comments", {"body": text}, retry=())
        else:
            answer = self.api.call("PATCH", f"{self._repository}/issues/comments/{comment}", {"body": text})
        self.api.read(answer, dict)


class GitLabSpec(Struct, frozen=True):
    project: str
    """Its number, or its path."""
    api_url: str = "https://gitlab.com/api/v4"
    token_env: str = "GITLAB_TOKEN"


class _Note(Struct):
    id: int
    body: str
    author: _User


class _MergeRequest(Struct):
    sha: str
    state: str
    project_id: int
    head_pipeline: Pipeline | None = None


class GitLab(Forge):
    """GitLab's REST API. Statuses are used, since an external status check fails after two minutes pending."""

    def __init__(self, spec: GitLabSpec) -> None:
        self.api = Api(spec.api_url, spec.token_env)
        self._project = f"/projects/{quote(spec.project, safe='')}"

    def pull_request(self, number: int) -> PullRequest:
        found = self.api.read(self.api.call("GET", f"{self._project}/merge_requests/{number}"), _MergeRequest)
        # A fork's pipeline belongs to the fork, and takes no status from this project.
        ours = found.head_pipeline and found.head_pipeline.project_id == found.project_id
        return PullRequest(number, found.sha, found.state == "opened", found.head_pipeline if ours else None)

    def set_status(self, commit: str, status: CommitStatus, pull_request: PullRequest | None) -> None:
        body: dict[str, object] = {"name": status.name, "description": shorten(status.description, _GITLAB_MAX_TEXT)}
        if status.link and len(status.link) <= _GITLAB_MAX_TEXT:
            body["target_url"] = status.link
        if pull_request and pull_request.is_at(commit):
            body["pipeline_id"] = _pipeline_to_join(pull_request, commit)
        path, retry = f"{self._project}/statuses/{commit}", (*BUSY, _ANOTHER_UPDATE_UNDER_WAY)
        for state in _GITLAB_STATES[status.state]:
            answer = self.api.call("POST", path, body | {"state": state}, retry=retry)
            already_waiting = status.state == "pending" and answer.status == 400 and b"Cannot transition" in answer.body
            if not already_waiting:
                self.api.read(answer, dict)
                return

    def own_comments(self, number: int) -> Iterator[tuple[int, str]]:
        ours = self.api.read(self.api.call("GET", "/user"), _User)
        notes = self._pages(f"{self._project}/merge_requests/{number}/notes", list[_Note])
        return ((note.id, note.body) for note in notes if note.author.id == ours.id)

    def write_comment(self, number: int, comment: int | None, text: str) -> None:
        notes = f"{self._project}/merge_requests/{number}/notes"
        if comment is None:
            answer = self.api.call("POST", notes, {"body": text}, retry=())
        else:
            answer = self.api.call("PUT", f"{notes}/{comment}", {"body": text})
        self.api.read(answer, dict)


def _pipeline_to_join(merge_request: PullRequest, commit: str) -> int:
    if merge_request.pipeline and merge_request.pipeline.sha == commit:
        return merge_request.pipeline.id
    # GitLab would start a pipeline of this one status, and its success could pass for the real one's.
    raise AssayError(
        t(
            "The merge request has no pipeline in this project on this commit, for the status to join. "
            "Give CI_COMMIT_SHA as the commit; for a fork, start the pipeline from the merge request's Pipelines tab."
        )
    )


def publish_status(
    folder: PathLike,
    forge: Forge,
    *,
    commit: str,
    pull_request: int | None = None,
    merge_queue: bool = False,
    name: str = "gate",
    tier: str | None = None,
    accept_uncertified: bool = False,
    accept_screen: bool = False,
    link: str | None = None,
) -> CommitStatus:
    """Post a run's status. Only what passes the release check is a success, and an unsound report is an error.

    A screen is enough for a pull request or a merge queue, and elsewhere only with `accept_screen`.

    assay.publish_status("assay-report", GitHub(GitHubSpec("acme/bot")), commit=commit, pull_request=7)
    """
    check_commit(commit)
    before_merge = bool(pull_request) or merge_queue
    demands = Demands(
        release=True,
        commit=commit,
        tier=tier,
        accept_uncertified=accept_uncertified,
        accept_screen=accept_screen or before_merge,
    )
    found = verify(folder, demands)
    problems = {problem.code: problem.message for problem in found.problems}
    state: State = "error"
    if faults := [message for code, message in problems.items() if code not in _HELD_BACK]:
        description = t("No usable report for this commit. {problem}", problem=faults[0])
        comment = markdown_text(description)
    else:
        report = read_report(Path(folder))[0]
        state, description = STATES[report.verdict], describe_report(report)
        comment = Path(folder, "summary.md").read_text(encoding="utf-8")
        if found.acceptance:
            state, description = "success", f"REVIEW: {acceptance_phrase(found.acceptance)}"
        if state == "success" and problems:
            state, description = "pending", next(iter(problems.values()))
    pull = forge.pull_request(pull_request) if pull_request else None
    status = CommitStatus(status_name(name, tier, before_merge), state, description, link)
    forge.post(commit, status, pull, comment)
    return status

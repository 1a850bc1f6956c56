"""What GitHub and GitLab have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Literal, TypeVar

from msgspec import Struct, structs

from assay.records.digests import digest
from assay.records.masking import known_secrets
from assay.records.messages import t
from assay.records.report import Report, Verdict
from assay.server.http import Api

T = TypeVar("T")

State = Literal["success", "pending", "failure", "error"]
STATES: dict[Verdict, State] = {"PASS": "success", "REVIEW": "pending", "BLOCK": "failure"}

_MAX_COMMENT_CHARACTERS = 60_000
_PAGE_SIZE = 100
_MOST_PAGES = 50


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
    """Sum up a report in one line."""
    stamp = f" ({t('UNCERTIFIED')})" if report.uncertified else ""
    return f"{report.verdict}{stamp}: {report.conclusion}"


class Forge(ABC):
    def __init__(self, api: Api) -> None:
        self.api = api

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

"""What GitHub and GitLab have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import count
from typing import Literal, TypeVar

from msgspec import Struct

from assay.manifest import digest
from assay.messages import t
from assay.records.report import Report, Verdict
from assay.service.http import Api

T = TypeVar("T")

State = Literal["success", "pending", "failure", "error"]
STATES: dict[Verdict, State] = {"PASS": "success", "REVIEW": "pending", "BLOCK": "failure"}

MAX_COMMENT_CHARACTERS = 60_000
_PAGE_SIZE = 100
_MOST_PAGES = 50


class Status(Struct, frozen=True):
    name: str
    state: State
    description: str
    link: str | None = None


class PullRequest(Struct, frozen=True):
    head: str
    open: bool
    pipeline: int | None = None
    """GitLab's pipeline for the head commit, which a status must join to hold the merge."""


def status_name(suite: str, profile: str | None, on_pull_request: bool) -> str:
    """Each tier has its own name, and so has a run outside a pull request, so neither can meet another's check."""
    return "/".join(filter(None, ("assay" if on_pull_request else "assay-branch", suite, profile)))


def describe_report(report: Report) -> str:
    stamp = f" ({t('UNCERTIFIED')})" if report.uncertified else ""
    return f"{report.verdict}{stamp}: {report.conclusion}"


class Forge(ABC):
    def __init__(self, api: Api) -> None:
        self.api = api

    @abstractmethod
    def pull_request(self, number: int) -> PullRequest: ...

    @abstractmethod
    def set_status(self, commit: str, status: Status, pull_request: PullRequest | None) -> None: ...

    @abstractmethod
    def own_comments(self, number: int) -> Iterator[tuple[int, str]]:
        """The id and text of each comment that this token wrote. Anybody can copy a marker into theirs."""

    @abstractmethod
    def write_comment(self, number: int, comment: int | None, text: str) -> None:
        """A new comment is sent once at most, since a retry could leave two."""

    def comment(self, number: int, name: str, markdown: str) -> None:
        """Keep one comment for the status `name` on the pull request, and update it in place."""
        marker = f"<!-- assay {digest(name)[-16:]} -->\n"
        if len(markdown) > MAX_COMMENT_CHARACTERS:
            # A cut inside a line could part a character from its escape.
            markdown = markdown[:MAX_COMMENT_CHARACTERS].rpartition("\n")[0] + "\n\n…"
        text = (marker + markdown).strip()
        comment, old = next((found for found in self.own_comments(number) if found[1].startswith(marker)), (None, ""))
        if old != text:
            self.write_comment(number, comment, text)

    def _pages(self, path: str, kind: type[list[T]]) -> Iterator[T]:
        for page in count(1):
            items = self.api.read(self.api.call("GET", path, query={"per_page": _PAGE_SIZE, "page": page}), kind)
            yield from items
            if len(items) < _PAGE_SIZE or page == _MOST_PAGES:
                return

"""GitHub's REST API. Statuses are used rather than check runs, which need an App."""

import time
from collections.abc import Iterator
from urllib.parse import quote

from msgspec import Struct

from assay.providers.pacing import requested_wait
from assay.providers.transport import Response
from assay.records.text import shorten
from assay.server.forges.base import CommitStatus, Forge, PullRequest
from assay.server.http import Api

_MAX_DESCRIPTION = 140
_WAIT_IF_NOT_TOLD_SECONDS = 60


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
    def __init__(self, spec: GitHubSpec) -> None:
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        super().__init__(_GitHubApi(spec.api_url, spec.token_env, headers))
        self._repository = f"/repos/{quote(spec.repository)}"

    def pull_request(self, number: int) -> PullRequest:
        pull = self.api.read(self.api.call("GET", f"{self._repository}/pulls/{number}"), _Pull)
        return PullRequest(number, pull.head.sha, pull.state == "open")

    def set_status(self, commit: str, status: CommitStatus, pull_request: PullRequest | None) -> None:
        # GitHub refuses a description with a four-byte character.
        description = "".join(character for character in status.description if character <= "\uffff")
        body = {"state": status.state, "context": status.name, "description": shorten(description, _MAX_DESCRIPTION)}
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

"""GitLab's REST API. Commit statuses are used, since an external status check fails after two minutes pending."""

from collections.abc import Iterator
from urllib.parse import quote

from msgspec import Struct

from assay.errors import AssayError
from assay.messages import t
from assay.service.forges.base import Forge, PullRequest, State, Status
from assay.service.http import BUSY, Api
from assay.text import shorten

_STATES: dict[State, str] = {"success": "success", "pending": "pending", "failure": "failed", "error": "failed"}
_MAX_FIELD = 255
_ANOTHER_UPDATE_UNDER_WAY = 409


class GitLabSpec(Struct, frozen=True):
    project: str
    """Its number, or its path."""
    api_url: str = "https://gitlab.com/api/v4"
    token_env: str = "GITLAB_TOKEN"


class _User(Struct):
    id: int


class _Note(Struct):
    id: int
    body: str
    author: _User


class _Pipeline(Struct):
    id: int
    sha: str


class _MergeRequest(Struct):
    sha: str
    state: str
    head_pipeline: _Pipeline | None = None


class GitLab(Forge):
    def __init__(self, spec: GitLabSpec) -> None:
        super().__init__(Api(spec.api_url, spec.token_env))
        self._project = f"/projects/{quote(spec.project, safe='')}"

    def pull_request(self, number: int) -> PullRequest:
        found = self.api.read(self.api.call("GET", f"{self._project}/merge_requests/{number}"), _MergeRequest)
        pipeline = found.head_pipeline
        return PullRequest(
            found.sha, found.state == "opened", pipeline.id if pipeline and pipeline.sha == found.sha else None
        )

    def set_status(self, commit: str, status: Status, pull_request: PullRequest | None) -> None:
        body: dict[str, object] = {
            "state": _STATES[status.state],
            "name": status.name,
            "description": shorten(status.description, _MAX_FIELD),
        }
        if status.link and len(status.link) <= _MAX_FIELD:
            body["target_url"] = status.link
        if pull_request and pull_request.head == commit:
            if pull_request.pipeline is None:
                # GitLab would start a pipeline of this one status, and its success could pass for the real one's.
                raise AssayError(t("The merge request has no pipeline on its source commit for the status to join."))
            body["pipeline_id"] = pull_request.pipeline
        path = f"{self._project}/statuses/{commit}"
        answer = self.api.call("POST", path, body, retry=(*BUSY, _ANOTHER_UPDATE_UNDER_WAY))
        if not (status.state == "pending" and answer.status == 400 and b"from :pending" in answer.body):
            self.api.read(answer, dict)

    def own_comments(self, number: int) -> Iterator[tuple[int, str]]:
        ours = self.api.read(self.api.call("GET", "/user"), _User)
        notes = self._pages(f"{self._project}/merge_requests/{number}/notes", list[_Note])
        return ((note.id, note.body) for note in notes if note.author == ours)

    def write_comment(self, number: int, comment: int | None, text: str) -> None:
        notes = f"{self._project}/merge_requests/{number}/notes"
        if comment is None:
            answer = self.api.call("POST", notes, {"body": text}, retry=())
        else:
            answer = self.api.call("PUT", f"{notes}/{comment}", {"body": text})
        self.api.read(answer, dict)

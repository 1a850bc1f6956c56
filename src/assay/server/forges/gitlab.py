"""GitLab's REST API. Commit statuses are used, since an external status check fails after two minutes pending."""

from collections.abc import Iterator
from urllib.parse import quote

from msgspec import Struct

from assay.records.errors import AssayError
from assay.records.messages import t
from assay.records.text import shorten
from assay.server.forges.base import CommitStatus, Forge, Pipeline, PullRequest, State
from assay.server.http import BUSY, Api

# GitLab takes no new description or link without a change of state. "running" holds a merge as "pending" does.
_STATES_TO_TRY: dict[State, tuple[str, ...]] = {
    "success": ("success",),
    "pending": ("pending", "running"),
    "failure": ("failed",),
    "error": ("failed",),
}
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


class _MergeRequest(Struct):
    sha: str
    state: str
    project_id: int
    head_pipeline: Pipeline | None = None


class GitLab(Forge):
    def __init__(self, spec: GitLabSpec) -> None:
        super().__init__(Api(spec.api_url, spec.token_env))
        self._project = f"/projects/{quote(spec.project, safe='')}"

    def pull_request(self, number: int) -> PullRequest:
        found = self.api.read(self.api.call("GET", f"{self._project}/merge_requests/{number}"), _MergeRequest)
        # A fork's pipeline belongs to the fork, and takes no status from this project.
        ours = found.head_pipeline and found.head_pipeline.project_id == found.project_id
        return PullRequest(number, found.sha, found.state == "opened", found.head_pipeline if ours else None)

    def set_status(self, commit: str, status: CommitStatus, pull_request: PullRequest | None) -> None:
        body: dict[str, object] = {"name": status.name, "description": shorten(status.description, _MAX_FIELD)}
        if status.link and len(status.link) <= _MAX_FIELD:
            body["target_url"] = status.link
        if pull_request and pull_request.is_at(commit):
            body["pipeline_id"] = _pipeline_to_join(pull_request, commit)
        path, retry = f"{self._project}/statuses/{commit}", (*BUSY, _ANOTHER_UPDATE_UNDER_WAY)
        for state in _STATES_TO_TRY[status.state]:
            answer = self.api.call("POST", path, body | {"state": state}, retry=retry)
            already_waiting = status.state == "pending" and answer.status == 400 and b"Cannot transition" in answer.body
            if not already_waiting:
                self.api.read(answer, dict)
                return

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

"""Every route of the service's API. It takes only bearer tokens, so no web page can speak for a browser."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import fastapi
from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assay.files.seal import Waiver
from assay.records.messages import t
from assay.server import wire
from assay.server.app import add_error_handlers
from assay.server.pages.common import scratch_folder
from assay.server.service import releases, submissions
from assay.server.service.core import Service
from assay.server.service.releases import approved_baseline, get_job, standing
from assay.server.site import VIEWS, Site, api_user
from assay.server.wire import (
    Baseline,
    JobStanding,
    RefusedError,
    Submission,
)
from assay.store.jobs import Job, job_for_commit
from assay.store.users import Role, User
from assay.version import VERSION

MAX_JSON_BYTES = 64 * 2**10
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_PRINTABLE = r"^[^\x00-\x1f]*$"


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Held = Annotated[Service, Depends(_service)]
Number = Annotated[int, fastapi.Path(gt=0, lt=2**31)]


def _job(service: Held, job: Number) -> Job:
    return get_job(service.store, job)


def _scratch() -> Iterator[Path]:
    with scratch_folder() as folder:
        yield folder


NamedJob = Annotated[Job, Depends(_job)]
Scratch = Annotated[Path, Depends(_scratch)]

Submitter = Annotated[User, Depends(api_user(Role.CI))]
# Labellers and arbitrators work blind, so they read no report.
Reader = Annotated[User, Depends(api_user(Role.CI, *VIEWS))]
# CI asks for no waiver, or whoever wrote its script could approve their own request.
Person = Annotated[User, Depends(api_user(*VIEWS))]
Approver = Annotated[User, Depends(api_user(Role.APPROVER))]


job_routes, release_routes = APIRouter(tags=["jobs"]), APIRouter(tags=["releases"])


@job_routes.post(
    "/suites/{suite}/jobs", openapi_extra={"requestBody": {"content": {"application/octet-stream": _BINARY}}}
)
async def submit(
    user: Submitter,
    service: Held,
    suite: str,
    given: Annotated[Submission, Depends()],
    request: Request,
    scratch: Scratch,
) -> JobStanding:
    """Submit the file of predictions in the body, or none for staging. The same submission gives the same job."""
    await run_in_threadpool(submissions.admit, service, suite, user.name, given)
    upload = scratch / f"upload.{given.format}"
    with upload.open("wb") as file:
        async for chunk in request.stream():
            file.write(chunk)
    sent = upload if upload.stat().st_size else None
    job = await run_in_threadpool(submissions.submit, service, suite, user.name, given, sent, user.has(Role.ADMIN))
    return await run_in_threadpool(standing, service, job)


@job_routes.get("/suites/{suite}/commits/{commit}")
def find_job(
    user: Reader,
    service: Held,
    suite: str,
    commit: str,
    profile: Annotated[str | None, Query(pattern=_PRINTABLE)] = None,
) -> JobStanding:
    """Find the newest job for a commit."""
    service.held(suite)
    wire.check_commit(commit)
    if job := job_for_commit(service.store, suite, commit, profile):
        return standing(service, job)
    raise RefusedError(t("Nothing was submitted for the commit {commit} with this profile.", commit=commit), 404)


@job_routes.get("/jobs/{job}")
def read_job(user: Reader, service: Held, found: NamedJob) -> JobStanding:
    """Tell where a job stands now."""
    return standing(service, found)


@job_routes.get(
    "/jobs/{job}/report", response_class=FileResponse, responses={200: {"content": {"application/zip": _BINARY}}}
)
def read_report(user: Reader, service: Held, found: NamedJob, scratch: Scratch) -> FileResponse:
    """Download the job's newest run folder, signed."""
    return FileResponse(releases.pack_report(service, found, scratch), media_type="application/zip")


@release_routes.post("/jobs/{job}/waivers")
def request_waiver(user: Person, service: Held, found: NamedJob, asked: wire.WaiverRequest) -> Waiver:
    """Ask for leave to release this job's commit in spite of the named reasons."""
    return releases.request_waiver(service, found, user.name, asked)


@release_routes.post("/waivers/{waiver}/approval")
def approve_waiver(user: Approver, service: Held, waiver: Number) -> Waiver:
    """Approve someone else's request."""
    return releases.approve_waiver(service, waiver, user.name)


@release_routes.get("/suites/{suite}/baseline")
def read_baseline(user: Reader, service: Held, suite: str) -> Baseline:
    """Tell which run is the approved baseline."""
    service.held(suite)
    return approved_baseline(service.store, suite)


@release_routes.post("/jobs/{job}/promotion")
def promote(user: Approver, service: Held, found: NamedJob, decision: wire.BaselineChange) -> Baseline:
    """Make this job's candidate the approved baseline."""
    return releases.promote(service, found, user.name, decision.why, decision.accept_screen)


@release_routes.post("/suites/{suite}/baseline/rollback")
def roll_back(user: Approver, service: Held, suite: str, decision: wire.BaselineChange) -> Baseline:
    """Go back to the baseline before the last promotion."""
    service.held(suite)
    return releases.roll_back(service.store, suite, user.name, decision.why)


def api_app(service: Service, site: Site) -> FastAPI:
    """Build the API, which the server mounts under `PREFIX`."""
    # The interactive pages would load their scripts from a CDN.
    api = FastAPI(title="Assay evaluation service", version=VERSION, docs_url=None, redoc_url=None)
    api.state.site, api.state.service = site, service
    add_error_handlers(api)
    api.add_exception_handler(ClientDisconnect, lambda request, error: Response(status_code=400))
    api.add_middleware(_BodyLimit, upload_bytes=int(service.limits.upload_mb * 2**20))
    api.include_router(job_routes)
    api.include_router(release_routes)
    return api


class _BodyLimit:
    """Refuses a body that is too large. It counts what arrives, since a chunked body declares no length."""

    def __init__(self, app: ASGIApp, upload_bytes: int) -> None:
        self._app, self._upload_bytes = app, upload_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit, received = self._upload_bytes if scope["path"].endswith("/jobs") else MAX_JSON_BYTES, 0
        declared = int(Headers(scope=scope).get("content-length", 0))

        async def receive_within_limit() -> Message:
            nonlocal received
            if declared <= limit:
                message = await receive()
                if (received := received + len(message.get("body", b""))) <= limit:
                    return message
            raise HTTPException(413, t("This is over the limit of {size:.3g} MB.", size=limit / 2**20))

        await self._app(scope, receive_within_limit, send)

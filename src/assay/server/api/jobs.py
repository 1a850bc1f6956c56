"""Submitting predictions, and getting the report."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from assay.server.api.parts import Held, NamedJob, Reader, Submitter
from assay.server.service import submissions
from assay.server.service.delivery import pack_report
from assay.server.service.jobs import job_for_commit
from assay.server.service.standing import standing
from assay.server.service.users import Role
from assay.server.service.wire import Standing, Submission, check_commit

router = APIRouter(tags=["jobs"])

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_PRINTABLE = r"^[^\x00-\x1f]*$"


def _scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="assay-api-") as folder:
        yield Path(folder)


Scratch = Annotated[Path, Depends(_scratch)]


@router.post("/suites/{suite}/jobs", openapi_extra={"requestBody": {"content": {"application/octet-stream": _BINARY}}})
async def submit(
    user: Submitter,
    service: Held,
    suite: str,
    given: Annotated[Submission, Depends()],
    request: Request,
    scratch: Scratch,
) -> Standing:
    """The body is the file of predictions; it is empty for a staging suite. The same submission gives the same job."""
    await run_in_threadpool(submissions.admit, service, suite, user.name, given)
    upload = scratch / f"upload.{given.format}"
    with upload.open("wb") as file:
        async for chunk in request.stream():
            file.write(chunk)
    sent = upload if upload.stat().st_size else None
    job = await run_in_threadpool(submissions.submit, service, suite, user.name, given, sent, user.has(Role.ADMIN))
    return await run_in_threadpool(standing, service, job)


@router.get("/suites/{suite}/commits/{commit}")
def find_job(
    user: Reader,
    service: Held,
    suite: str,
    commit: str,
    profile: Annotated[str | None, Query(pattern=_PRINTABLE)] = None,
) -> Standing:
    """The newest job for a commit."""
    service.held(suite)
    check_commit(commit)
    return standing(service, job_for_commit(service.store, suite, commit, profile))


@router.get("/jobs/{job}")
def read_job(user: Reader, service: Held, found: NamedJob) -> Standing:
    """Where a job stands now."""
    return standing(service, found)


@router.get(
    "/jobs/{job}/report", response_class=FileResponse, responses={200: {"content": {"application/zip": _BINARY}}}
)
def read_report(user: Reader, service: Held, found: NamedJob, scratch: Scratch) -> FileResponse:
    """The job's newest run folder, signed."""
    return FileResponse(pack_report(service, found, scratch), media_type="application/zip")

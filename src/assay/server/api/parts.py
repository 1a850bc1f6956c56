"""What the service's routes depend on."""

from typing import Annotated

from fastapi import Depends, Path, Request

from assay.server.access import VIEWS, api_user
from assay.server.service.core import Service
from assay.server.service.jobs import Job, get_job
from assay.server.service.users import Role, User


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Held = Annotated[Service, Depends(_service)]
Number = Annotated[int, Path(gt=0, lt=2**31)]


def _job(service: Held, job: Number) -> Job:
    return get_job(service.store, job)


NamedJob = Annotated[Job, Depends(_job)]

Submitter = Annotated[User, Depends(api_user(Role.CI))]
# Labellers and arbitrators work blind, so they read no report.
Reader = Annotated[User, Depends(api_user(Role.CI, *VIEWS))]
# CI asks for no waiver, or whoever wrote its script could approve their own request.
Person = Annotated[User, Depends(api_user(*VIEWS))]
Approver = Annotated[User, Depends(api_user(Role.APPROVER))]

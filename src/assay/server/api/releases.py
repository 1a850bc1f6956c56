"""Waivers and approved baselines."""

from fastapi import APIRouter

from assay.files.seal import Waiver
from assay.server.api.parts import Approver, Held, NamedJob, Number, Person, Reader
from assay.server.service import baselines, waivers
from assay.server.service.standing import standing
from assay.server.service.wire import Baseline, Decision, WaiverRequest

router = APIRouter(tags=["releases"])


@router.post("/jobs/{job}/waivers")
def request_waiver(user: Person, service: Held, found: NamedJob, asked: WaiverRequest) -> Waiver:
    """Ask for leave to release this job's commit in spite of the named reasons."""
    return waivers.request_waiver(service, found, user.name, asked)


@router.post("/waivers/{waiver}/approval")
def approve_waiver(user: Approver, service: Held, waiver: Number) -> Waiver:
    """Approve someone else's request."""
    return waivers.approve_waiver(service, waiver, user.name)


@router.get("/suites/{suite}/baseline")
def read_baseline(user: Reader, service: Held, suite: str) -> Baseline:
    """The approved baseline."""
    service.held(suite)
    return baselines.approved_baseline(service.store, suite)


@router.post("/jobs/{job}/promotion")
def promote(user: Approver, service: Held, found: NamedJob, decision: Decision) -> Baseline:
    """Make this job's candidate the approved baseline."""
    return baselines.promote(service.store, found, standing(service, found), user.name, decision.why)


@router.post("/suites/{suite}/baseline/rollback")
def roll_back(user: Approver, service: Held, suite: str, decision: Decision) -> Baseline:
    """Go back to the baseline before the last promotion."""
    service.held(suite)
    return baselines.roll_back(service.store, suite, user.name, decision.why)

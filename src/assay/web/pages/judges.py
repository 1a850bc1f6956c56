"""Certificates, probes and drift, and calibrating on the labels in the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from fastapi import APIRouter, Request, Response

from assay.calibration.agreement_page import coefficient_cells, share_cells
from assay.calibration.drift_page import drift_page
from assay.calibration.pages import calibration_page
from assay.calibration.probe_page import probe_page
from assay.calibration.results import Drift, Probe
from assay.calibration.workflow import calibrate
from assay.certificates.admission import Requirement, requirements
from assay.certificates.files import judge_file, read_file
from assay.certificates.matching import Use, match
from assay.certificates.model import Certificate
from assay.report.page import Page
from assay.review.gold import export_gold
from assay.runs.qualification import certificate_for, certified_identity
from assay.service import audit
from assay.suite import Suite
from assay.web.access import Approver, Viewer
from assay.web.forms import Text, scratch_folder
from assay.web.responses import download, page
from assay.web.site import CurrentSite

router = APIRouter()


@dataclass(frozen=True)
class Standing:
    suite: str
    judge: str
    certificate: Certificate | None
    problems: tuple[str, ...]
    days_left: int
    requirements: Sequence[tuple[Requirement, Sequence[str]]]
    """Each with its value and its interval as text."""
    checks: list[tuple[str, Page]]
    """The last probe and the last drift check, each with its time."""


def _standing(suite: Suite, name: str) -> Standing:
    certificate, admission, checks = certificate_for(suite, name), suite.spec.admission, []
    if (path := judge_file(suite.folder, name, "probe")).exists():
        probe = read_file(path, Probe)
        checks.append((probe.at, probe_page(probe)))
    if (path := judge_file(suite.folder, name, "drift")).exists():
        drift = read_file(path, Drift)
        checks.append((drift.at, drift_page(drift)))
    use = Use(name, certified_identity(suite.judge(name)), admission, slices=certificate.slices if certificate else ())
    days = (datetime.fromisoformat(certificate.expires_at) - datetime.now(UTC)).days if certificate else 0
    needs = [
        (need, (coefficient_cells if need.code in ("kappa", "people") else share_cells)(need.estimate))
        for need in (requirements(certificate, admission) if certificate else ())
    ]
    return Standing(suite.name, name, certificate, match(certificate, use).problems, days, needs, checks)


@router.get("/judges")
def judge_list(request: Request, site: CurrentSite, _user: Viewer) -> Response:
    suites = map(site.suite, site.suites)
    return page(request, "judges.html", standings=[_standing(suite, name) for suite in suites for name in suite.judges])


@router.post("/judges/calibrate")
def calibrate_on_labels(
    request: Request, site: CurrentSite, user: Approver, suite: Text, judge: Text, run_id: Text = ""
) -> Response:
    loaded = site.suite(suite)
    gold, rows = export_gold(site.store, loaded, judge)
    found = calibrate(loaded, judge, gold, store=site.store)
    audit.record(site.store, user.name, "judge.calibrate", f"{suite}/{judge}", labels=rows, outcome=found.outcome)
    run_id = run_id if found.outcome == "qualified" else ""
    return page(request, "calibration.html", document=calibration_page(found), run_id=run_id)


@router.get("/judges/gold")
def gold_file(site: CurrentSite, _user: Approver, suite: str, judge: str) -> Response:
    with scratch_folder() as folder:
        path, _ = export_gold(site.store, site.suite(suite), judge, folder / "gold.jsonl")
        return download(path.read_bytes(), path.name)

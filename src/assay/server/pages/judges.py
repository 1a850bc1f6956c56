"""Certificates, probes and drift, and calibrating on the labels in the store."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from assay.judges.certificates.admission import Use, match, requirements
from assay.judges.certificates.files import judge_file, read_file
from assay.labels.calibration.calibrating import calibrate
from assay.labels.calibration.pages import calibration_page, coefficient_cells, drift_page, probe_page, share_cells
from assay.labels.calibration.results import Drift, Probe
from assay.labels.gold import export_gold
from assay.records.messages import language, using_language
from assay.runs.qualification import certificate_for, certified_identity
from assay.server.pages.common import Text, download, go_to, page, scratch_folder
from assay.server.site import Approver, CurrentSite, Viewer
from assay.store import activity
from assay.store.runs import held_parts, keep_parts
from assay.suite import Suite

router = APIRouter()


def _standing(suite: Suite, name: str) -> dict[str, object]:
    """Gather what judges.html shows of a judge. `checks` holds its last probe and drift check, each with its time."""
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
    facts = {"certificate": certificate, "days_left": days, "requirements": needs, "checks": checks}
    return {"suite": suite.name, "judge": name, "problems": match(certificate, use).problems, **facts}


@router.get("/judges")
def judge_list(request: Request, site: CurrentSite, _user: Viewer, calibration: str = "") -> Response:
    """Show each judge's standing, or the outcome of one calibration."""
    if calibration:
        if not (held := held_parts(site.store, [calibration], f"calibration {language()}")):
            raise HTTPException(404)
        document, run_id = msgspec.json.decode(held[calibration])
        return page(request, "calibration.html", document=document, run_id=run_id)
    suites = map(site.suite, site.suites)
    return page(request, "judges.html", standings=[_standing(suite, name) for suite in suites for name in suite.judges])


@router.post("/judges/calibrate")
def calibrate_on_labels(site: CurrentSite, user: Approver, suite: Text, judge: Text, run_id: Text = "") -> Response:
    """Calibrate a judge. The outcome gets an address of its own, so that reloading it does not calibrate again."""
    loaded = site.suite(suite)
    gold, rows = export_gold(site.store, loaded, judge)
    found = calibrate(loaded, judge, gold, store=site.store)
    activity.record(site.store, user.name, "judge.calibrate", f"{suite}/{judge}", labels=rows, outcome=found.outcome)
    run_id = run_id if found.outcome == "qualified" else ""
    address, pages = secrets.token_hex(8), {}
    for reader in ("en", "zh"):
        with using_language(reader):
            worded = replace(found, requirements=[need.reworded() for need in found.requirements])
            outcome = msgspec.json.encode([calibration_page(worded), run_id], enc_hook=_plain)
        pages[f"calibration {reader}"] = outcome.decode()
    keep_parts(site.store, address, pages)
    return go_to(f"/judges?calibration={address}")


def _plain(value: object) -> object:
    return list(value) if isinstance(value, range) else str(value)


@router.get("/judges/gold")
def gold_file(site: CurrentSite, _user: Approver, suite: str, judge: str) -> Response:
    """Serve a judge's settled labels as a gold file."""
    with scratch_folder() as folder:
        path, _ = export_gold(site.store, site.suite(suite), judge, folder / "gold.jsonl")
        return download(path.read_bytes(), path.name)

"""Certificates, probes and drift, and calibrating and tuning on the labels in the store."""

import secrets
from datetime import UTC, datetime
from typing import get_args
from urllib.parse import urlencode

import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from assay.judges.certificates.admission import Use, match, requirements, weak_slices
from assay.judges.certificates.files import judge_file, read_file
from assay.labels.calibration.calibrating import calibrate
from assay.labels.calibration.latest import as_stored, last_calibration, report_folder
from assay.labels.calibration.pages import (
    coefficient_cells,
    drift_page,
    except_on,
    probe_page,
    share_cells,
)
from assay.labels.calibration.results import Drift, Probe
from assay.labels.calibration.tuning.page import tuning_page
from assay.labels.calibration.tuning.tuning import tune
from assay.labels.gold import export_gold
from assay.records.digests import digest
from assay.records.messages import Language, language, using_language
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
    identity = certified_identity(suite.judge(name))
    weak = weak_slices(certificate, admission) if certificate else []
    reliable = [one for one in certificate.slices if one not in weak] if certificate else []
    use = Use(name, identity, admission, slices=reliable)
    days = (datetime.fromisoformat(certificate.expires_at) - datetime.now(UTC)).days if certificate else 0
    needs = [
        (need, (coefficient_cells if need.code in ("kappa", "people") else share_cells)(need.estimate))
        for need in (requirements(certificate, admission) if certificate else ())
    ]
    facts: dict[str, object] = {"certificate": certificate, "days_left": days, "requirements": needs, "checks": checks}
    last = last_calibration(report_folder(suite), name)
    facts |= {"weak": weak and except_on(weak), "last": last, "changed": last and last.identity != digest(identity)}
    found = match(certificate, use)
    return {"suite": suite.name, "judge": name, "problems": found.problems, "flags_only": found.flags_only, **facts}


@router.get("/judges")
def judge_list(request: Request, site: CurrentSite, _user: Viewer) -> Response:
    """Show each judge's standing, with its last calibration and the next step."""
    suites = map(site.suite, site.suites)
    return page(request, "judges.html", standings=[_standing(suite, name) for suite in suites for name in suite.judges])


@router.get("/judges/calibration")
def calibration(request: Request, site: CurrentSite, _user: Viewer, suite: str, judge: str, run: str = "") -> Response:
    """Show a judge's last calibration. `run` is the run that is waiting for it."""
    last = last_calibration(report_folder(site.suite(suite)), judge)
    if last is None:
        raise HTTPException(404)
    names = {"suite": suite, "judge": judge}
    return page(request, "calibration.html", document=last.pages[language()], last=last, names=names, run_id=run)


@router.post("/judges/calibrate")
def calibrate_on_labels(site: CurrentSite, user: Approver, suite: Text, judge: Text, run_id: Text = "") -> Response:
    """Calibrate a judge. The outcome has an address of its own, so that reloading it does not calibrate again."""
    loaded = site.suite(suite)
    gold, rows = export_gold(site.store, loaded, judge)
    found = calibrate(loaded, judge, gold, store=site.store)
    activity.record(site.store, user.name, "judge.calibrate", f"{suite}/{judge}", labels=rows, outcome=found.outcome)
    return _to_calibration(suite, judge, run_id)


def _to_calibration(suite: str, judge: str, run_id: str = "") -> Response:
    return go_to(
        "/judges/calibration?" + urlencode({"suite": suite, "judge": judge} | ({"run": run_id} if run_id else {}))
    )


@router.post("/judges/tune")
def tune_on_labels(
    site: CurrentSite, user: Approver, suite: Text, judge: Text, start: Text = "", accept: Text = ""
) -> Response:
    """Say what tuning a judge would cost, or `start` it, or `accept` the diff that has this digest."""
    loaded = site.suite(suite)
    gold, rows = export_gold(site.store, loaded, judge)
    found = tune(
        loaded,
        judge,
        gold,
        dry_run=not (start or accept),
        accept=lambda found: bool(found.files) and digest(found.diff) == accept,
        store=site.store,
    )
    if found.outcome != "planned":
        action = "judge.accept_tuning" if found.calibration else "judge.tune"
        activity.record(site.store, user.name, action, f"{suite}/{judge}", labels=rows, outcome=found.outcome)
    if found.calibration:
        return _to_calibration(suite, judge)
    facts = {
        "names": {"suite": suite, "judge": judge},
        "planned": found.outcome == "planned",
        "diff": found.diff,
        "accept": digest(found.diff) if found.offered and found.files else "",
    }
    address, pages = secrets.token_hex(8), {}
    for reader in get_args(Language):
        with using_language(reader):
            pages[f"tuning {reader}"] = msgspec.json.encode(
                facts | {"document": as_stored(tuning_page(found))}
            ).decode()
    keep_parts(site.store, address, pages)
    return go_to(f"/judges/tuning/{address}")


@router.get("/judges/tuning/{address}")
def tuning(request: Request, site: CurrentSite, _user: Viewer, address: str) -> Response:
    """Show the cost or the outcome of one tuning."""
    held = held_parts(site.store, [address], f"tuning {language()}") if address.isalnum() else {}
    if not held:
        raise HTTPException(404)
    return page(request, "tuning.html", **msgspec.json.decode(held[address]))


@router.get("/judges/gold")
def gold_file(site: CurrentSite, _user: Approver, suite: str, judge: str) -> Response:
    """Serve a judge's settled labels as a gold file."""
    with scratch_folder() as folder:
        path, _ = export_gold(site.store, site.suite(suite), judge, folder / "gold.jsonl")
        return download(path.read_bytes(), path.name)

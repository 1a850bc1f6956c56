"""Assay: may this change be released? Whatever a command does, a function here does too.

Names are imported on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from assay.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from assay.calibration.agreement import agreement as agreement
    from assay.calibration.drift import drift as drift
    from assay.calibration.probe import probe as probe
    from assay.calibration.workflow import calibrate as calibrate
    from assay.comparison.workflow import compare as compare
    from assay.datasets.adding import add_cases as add_cases
    from assay.datasets.contamination import find_contamination as find_contamination
    from assay.datasets.differences import diff as diff
    from assay.datasets.duplicates import find_duplicates as find_duplicates
    from assay.datasets.linting import lint as lint
    from assay.datasets.redaction import redact as redact
    from assay.datasets.sampling import sample as sample
    from assay.datasets.splitting import split as split
    from assay.errors import AssayError as AssayError
    from assay.errors import InputError as InputError
    from assay.importers.workflow import import_results as import_results
    from assay.monitoring.signals import compare_variants as compare_variants
    from assay.monitoring.workflow import monitor as monitor
    from assay.planning.workflow import plan as plan
    from assay.records.report import Report as Report
    from assay.records.rows import Case as Case
    from assay.records.rows import Prediction as Prediction
    from assay.review.folder import export_regressions as export_regressions
    from assay.review.folder import export_review as export_review
    from assay.review.folder import import_review as import_review
    from assay.runs.folder import Run as Run
    from assay.runs.freezing import freeze as freeze
    from assay.runs.sources import load_variants as load_variants
    from assay.runs.workflow import run as run
    from assay.service.client import ServiceClient as ServiceClient
    from assay.service.publishing import publish_status as publish_status
    from assay.starter.safety import write_safety_suite as write_safety_suite
    from assay.starter.workflow import init as init
    from assay.store.transfer import export_store as export_store
    from assay.store.transfer import import_store as import_store
    from assay.suite import load_suite as load_suite
    from assay.verification.release import Demands as Demands
    from assay.verification.workflow import changes as changes
    from assay.verification.workflow import sign as sign
    from assay.verification.workflow import verify as verify

_HOMES = {
    "AssayError": "errors",
    "InputError": "errors",
    "Case": "records.rows",
    "Prediction": "records.rows",
    "Report": "records.report",
    "Run": "runs.folder",
    "run": "runs.workflow",
    "load_suite": "suite",
    "agreement": "calibration.agreement",
    "calibrate": "calibration.workflow",
    "probe": "calibration.probe",
    "drift": "calibration.drift",
    "freeze": "runs.freezing",
    "verify": "verification.workflow",
    "sign": "verification.workflow",
    "changes": "verification.workflow",
    "plan": "planning.workflow",
    "init": "starter.workflow",
    "compare": "comparison.workflow",
    "import_results": "importers.workflow",
    "load_variants": "runs.sources",
    "Demands": "verification.release",
    "ServiceClient": "service.client",
    "publish_status": "service.publishing",
    "export_store": "store.transfer",
    "import_store": "store.transfer",
    "export_review": "review.folder",
    "export_regressions": "review.folder",
    "import_review": "review.folder",
    "write_safety_suite": "starter.safety",
    "sample": "datasets.sampling",
    "redact": "datasets.redaction",
    "find_duplicates": "datasets.duplicates",
    "find_contamination": "datasets.contamination",
    "split": "datasets.splitting",
    "lint": "datasets.linting",
    "add_cases": "datasets.adding",
    "diff": "datasets.differences",
    "monitor": "monitoring.workflow",
    "compare_variants": "monitoring.signals",
}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'assay' has no attribute {name!r}")
    return getattr(import_module(f"assay.{_HOMES[name]}"), name)

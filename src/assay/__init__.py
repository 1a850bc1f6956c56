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
    from assay.errors import AssayError as AssayError
    from assay.errors import InputError as InputError
    from assay.importers.workflow import import_results as import_results
    from assay.planning.workflow import plan as plan
    from assay.records.report import Report as Report
    from assay.records.rows import Case as Case
    from assay.records.rows import Prediction as Prediction
    from assay.runs.folder import Run as Run
    from assay.runs.freezing import freeze as freeze
    from assay.runs.sources import load_variants as load_variants
    from assay.runs.workflow import run as run
    from assay.starter.workflow import init as init
    from assay.suite import load_suite as load_suite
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
}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'assay' has no attribute {name!r}")
    return getattr(import_module(f"assay.{_HOMES[name]}"), name)

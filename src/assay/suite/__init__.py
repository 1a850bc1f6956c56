"""Suites: read, checked and ready to run."""

from assay.suite.loading import Suite, load_suite
from assay.suite.metrics import Metric

__all__ = ["Metric", "Suite", "load_suite"]

"""Auditing production traffic with the suite's own checks and judges: `assay monitor`."""

"""These names have moved."""

from assay.store.monitoring import Journal as Journal

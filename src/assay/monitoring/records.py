"""These names have moved."""

from assay.monitoring.traffic import slices_of as slices_of
from assay.records.monitoring import ALL_RULES as ALL_RULES
from assay.records.monitoring import CLEAN_DAYS as CLEAN_DAYS
from assay.records.monitoring import Audited as Audited
from assay.records.monitoring import Breach as Breach
from assay.records.monitoring import Day as Day
from assay.records.monitoring import Scores as Scores
from assay.records.monitoring import batches_of as batches_of

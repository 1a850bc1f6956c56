"""These names have moved."""

from assay.monitoring.traffic import request_key as request_key
from assay.store.monitoring import SeenRows as SeenRows
from assay.store.monitoring import fingerprint as fingerprint

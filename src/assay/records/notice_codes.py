"""The codes of the notices that other code acts on. Stored reports hold them, so they never change."""

ACCEPTED = "accepted"
NOT_ACCEPTED = "not_accepted"
EDITED_FILES = "edited_files"
FROZEN_CASES_CHANGED = "frozen_cases_changed"
PARTIAL_RUN = "partial_run"
RETIRED_HOLDOUT = "retired_holdout"

"""The monitor's result: status.json."""

from msgspec import Struct

from assay.monitoring.weeks import Week
from assay.records.monitoring import Alarm, AlarmEvent

_ALARM_EXIT_CODE = 3


class Status(Struct, frozen=True):
    suite: str
    folder: str
    last_day: str | None
    new_days: list[str]
    alarms: list[Alarm]
    events: list[AlarmEvent]
    """Raised or cleared by this call."""
    weeks: list[Week]
    failures: dict[str, list[str]]
    """By metric, the ids that failed on the last day, and for a hard rule those behind its alarm."""
    ranges: dict[str, tuple[float, float]]
    notices: list[str]
    gaps: list[str]
    """What went unchecked, so that having no alarm is no good news."""

    @property
    def exit_code(self) -> int:
        return _ALARM_EXIT_CODE if self.alarms or self.gaps else 0

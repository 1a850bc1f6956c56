"""Regular expressions that are compiled when first used. A command uses few of those that its modules define."""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        # Kept on the instance, each method is found at once the next time.
        found = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return found


def lazy_pattern(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Stand in for `re.compile` at the top of a module. Call the result's methods, and do not pass it to `re`."""
    return cast(re.Pattern[AnyStr], _LazyPattern(pattern, flags))

"""Names that are unique, and safe as a file's name."""

import re
import sys
from collections import Counter
from collections.abc import Iterable


def numbered(names: Iterable[str], mark: str = "-") -> list[str]:
    """Make names unique by adding a number to each repeat."""
    taken: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for name in names:
        unique = name
        while unique in taken:
            counts[name] += 1
            unique = f"{name}{mark}{counts[name] + 1}"
        taken[unique] = None
    return list(taken)


def file_names(labels: Iterable[str]) -> list[str]:
    """Turn labels into unique names that are safe for files."""
    return numbered(map(_file_name, labels))


def _file_name(label: str) -> str:
    encoding = sys.getfilesystemencoding()
    spellable = label.lower().encode(encoding, "replace").decode(encoding)
    return re.sub(r"[\W_]+", "-", spellable).strip("-")[:60].rstrip("-") or "unnamed"

"""Paths as they are written into other files."""

import os.path
from pathlib import Path


def relative(path: Path, start: Path) -> str:
    """With forward slashes. Windows has no way from one drive to another, so there the path is given in full."""
    path, start = path.absolute(), start.absolute()
    return Path(os.path.relpath(path, start) if path.drive.lower() == start.drive.lower() else path).as_posix()

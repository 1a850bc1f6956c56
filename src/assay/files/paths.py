"""Paths as they are written into other files and into printed commands."""

import os.path
import re
import shlex
import sys
from pathlib import Path


def relative(path: Path, start: Path) -> str:
    """Return the path from `start`, with forward slashes. On another Windows drive, it is given in full."""
    path, start = path.absolute(), start.absolute()
    return Path(os.path.relpath(path, start) if path.drive.lower() == start.drive.lower() else path).as_posix()


def shell_word(word: object) -> str:
    """Quote one word of a printed command, so that the user's shell passes it on unchanged."""
    text, windows = str(word), sys.platform == "win32"
    if isinstance(word, Path) and text.startswith("-"):
        text = os.path.join(".", text)
    if re.fullmatch(r"[\w+=:./-]+", text.replace("\\", "/") if windows else text):
        return text
    # Every shell has double quotes, but acts on these characters inside them.
    if not re.search(r'[$`"]' if windows else r'[$`"!\\]', text):
        return f'"{text}"'
    return "'" + text.replace("'", "''") + "'" if windows else shlex.quote(text)

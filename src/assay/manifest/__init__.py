"""Digests: what a verdict, a cache entry or a certificate is bound to."""

import hashlib
import os
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec

_canonical = msgspec.json.Encoder(order="sorted").encode


def digest(value: object) -> str:
    return "sha256:" + hashlib.sha256(_canonical(value)).hexdigest()


def current_commit(folder: Path, unchanged: Sequence[Path] = ()) -> str | None:
    """The commit that is checked out around `folder`, or else the one that CI names.

    If one of the `unchanged` files has uncommitted edits, the run is not of that commit, and the name says so.
    """
    git = partial(subprocess.run, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
    try:
        commit = git(["git", "rev-parse", "HEAD"], check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return os.environ.get("GITHUB_SHA") or os.environ.get("CI_COMMIT_SHA")
    edited = unchanged and git(["git", "diff", "--quiet", "HEAD", "--", *unchanged]).returncode == 1
    return f"edited:{commit}" if edited else commit

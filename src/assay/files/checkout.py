"""What git knows about the files around a suite."""

import os
import subprocess
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from assay.files.user_code.reads import unrecorded

# The files of one copy or download arrive within about this many seconds of each other.
_ARRIVED_TOGETHER = 2.0


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """Return what git prints, or None if it fails or is not installed."""
    try:
        with unrecorded():
            done = subprocess.run(["git", *arguments], cwd=folder, input=stdin, capture_output=True, check=True)
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None
    return done.stdout


def _line(output: bytes | None) -> str:
    return os.fsdecode(output or b"").strip()


def current_commit(folder: Path) -> str | None:
    """Return the commit that is checked out around `folder`, or else the one that CI names."""
    return _line(git(folder, "rev-parse", "HEAD")) or os.environ.get("GITHUB_SHA") or os.environ.get("CI_COMMIT_SHA")


def changed_after(file: Path, other: Path) -> bool:
    """Tell whether `file` changed after `other` did: by git's history where both are in it, or else by their times."""
    commit = _line(git(other.parent, "log", "-1", "--format=%H", "--", other.name))
    then = commit and git(file.parent, "rev-parse", f"{commit}:./{file.name}")
    if then:
        return then != git(file.parent, "hash-object", "--", file.name)
    return other.exists() and file.stat().st_mtime > other.stat().st_ctime + _ARRIVED_TOGETHER


class Checkout:
    """A working tree, compared with one commit. Paths are absolute."""

    def __init__(self, root: Path, commit: str) -> None:
        self.root, self._commit = root, commit

    @classmethod
    def around(cls, folder: Path, claimed: str | None) -> "Checkout | None":
        """Return the tree that holds `folder`, to compare with the claimed commit if git has it, or else with HEAD."""
        root = _line(git(folder, "rev-parse", "--show-toplevel"))
        head, *parents = (root and _line(git(folder, "rev-list", "--parents", "-1", "HEAD"))).split(" ")
        if not (root and head):
            return None
        named = claimed and _line(git(folder, "rev-parse", "--verify", "--end-of-options", f"{claimed}^{{commit}}"))
        # For a pull request, CI checks out its merge with the base branch and names the request's own commit.
        return cls(Path(root).resolve(), head if not named or named in parents[1:] else named)

    def _entries(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        return os.fsdecode(git(self.root, *arguments, stdin=stdin) or b"").split("\0")[:-1]

    @cached_property
    def committed(self) -> dict[Path, tuple[str, str]]:
        """The mode and the object id of each file, link and submodule in the commit."""
        rows = (entry.split("\t", 1) for entry in self._entries("ls-tree", "-r", "-z", self._commit))
        return {self.root / name: (facts.split()[0], facts.split()[2]) for facts, name in rows}

    @cached_property
    def changed(self) -> set[Path]:
        """The tracked files that differ from the commit, whether edited, deleted or newly staged."""
        names = self._entries("diff", "--name-only", "--no-renames", "-z", self._commit, "--")
        return {self.root / name for name in names}

    @cached_property
    def untracked(self) -> set[Path]:
        """The files that git neither tracks nor ignores."""
        return {self.root / name for name in self._entries("ls-files", "--others", "--exclude-standard", "-z")}

    def content(self, path: Path) -> bytes:
        """Return a file as the commit has it, or nothing if it has none."""
        return git(self.root, "cat-file", "blob", self.committed[path][1]) or b"" if path in self.committed else b""

    def differing(self, paths: Iterable[Path]) -> set[Path]:
        """Return those of the paths that are not as the commit has them. One that the commit ignores does not count."""
        found, plain, added = set(), [], []
        for path in paths:
            holder = next((one for one in (path, *path.parents) if one in self.committed), None)
            if holder is None:
                added += [path] if path.is_file() else []
            elif holder in self.changed or (holder == path and not os.path.lexists(path)):
                found.add(path)
            elif holder == path and self.committed[path][0].startswith("100"):
                plain.append(path)
        # git diff passes over a file that is marked assume-unchanged or skip-worktree, so each is hashed as well.
        names = b"".join(bytes(path) + b"\n" for path in plain)
        hashes = _line(git(self.root, "hash-object", "--stdin-paths", stdin=names)).split() if plain else []
        hidden = self._marked_unchanged() if hashes else set()
        found |= {
            path for path, now in zip(plain, hashes, strict=False) if path in hidden and now != self.committed[path][1]
        }
        return found | (set(added) - self._ignored(added))

    def _marked_unchanged(self) -> set[Path]:
        return {self.root / entry[2:] for entry in self._entries("ls-files", "-v", "-z") if entry[0] != "H"}

    def _ignored(self, paths: list[Path]) -> set[Path]:
        """Only a committed .gitignore counts, since that is the commit's own word that a file is made elsewhere."""
        names = b"".join(bytes(path.relative_to(self.root)) + b"\0" for path in paths)
        fields = self._entries("check-ignore", "--verbose", "--stdin", "-z", stdin=names) if paths else []
        return {
            self.root / name
            for source, pattern, name in zip(fields[::4], fields[2::4], fields[3::4], strict=True)
            if self.root / source in self.committed and self.root / source not in self.changed and pattern[0] != "!"
        }

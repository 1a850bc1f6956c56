"""What the starters share in adding files to a team's folder."""

from pathlib import Path

from assay.files.document import Document
from assay.files.writing import write_bytes
from assay.records.messages import Language, language
from assay.suite.loading import language_for, suite_file


def existing_suite(home: Path) -> Path | None:
    return path if home.is_dir() and (path := suite_file(home)).exists() else None


def language_in(home: Path) -> Language:
    return language_for(Document.load(path)) if (path := existing_suite(home)) else language()


def write_text(path: Path, text: str) -> None:
    """Write a new file as UTF-8."""
    write_bytes(path, text.encode())

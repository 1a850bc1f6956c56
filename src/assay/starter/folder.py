"""What the starters share in adding files to a team's folder."""

from pathlib import Path

from assay.files.document import Document
from assay.files.writing import replacing
from assay.messages import Language, chosen_language, language
from assay.suite.loading import suite_file


def existing_suite(home: Path) -> Path | None:
    return path if home.is_dir() and (path := suite_file(home)).exists() else None


def language_in(home: Path) -> Language:
    """The language that was asked for, or else that of the folder's suite, which need not be ready to run."""
    keys = Document.load(path).data if (path := existing_suite(home)) else None
    own = keys.get("language") if isinstance(keys, dict) else None
    return chosen_language() or (own if own in ("en", "zh") else language())


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode())

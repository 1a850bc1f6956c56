"""Translations. The English text is the key; `zh/*.toml` holds the Chinese, a file per package and one shared."""

import locale
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Literal

Language = Literal["en", "zh"]

_SYSTEM_LOCALE = locale.setlocale(locale.LC_CTYPE)

_chosen: ContextVar[Language | None] = ContextVar("language", default=None)


def chosen_language() -> Language | None:
    """Return the language that was asked for by name, if any."""
    if chosen := _chosen.get():
        return chosen
    named = os.environ.get("ASSAY_LANG")
    return _language_of(named) if named else None


def language() -> Language:
    """Return the language that was asked for, or else the system's."""
    return chosen_language() or _language_of(os.environ.get("LC_ALL") or os.environ.get("LANG") or _SYSTEM_LOCALE)


def _language_of(name: str) -> Language:
    """Windows names its locales in words, such as Chinese (Simplified)_China."""
    return "zh" if name.lower().startswith(("zh", "chinese")) else "en"


def set_language(chosen: Language | None) -> None:
    """Choose the language for the rest of this context."""
    _chosen.set(chosen)


@contextmanager
def using_language(chosen: Language | None) -> Iterator[None]:
    """Choose the language for the length of a block."""
    token = _chosen.set(chosen)
    try:
        yield
    finally:
        _chosen.reset(token)


@cache
def chinese_catalog() -> dict[str, str]:
    """Return the Chinese for each English template."""
    import tomllib
    from pathlib import Path

    catalog: dict[str, str] = {}
    for path in sorted((Path(__file__).parent / "zh").glob("*.toml")):
        catalog |= tomllib.loads(path.read_text(encoding="utf-8"))
    return catalog


def translated(template: str) -> str:
    """Return a template in the current language, or as it is if the catalog lacks it."""
    return chinese_catalog().get(template, template) if language() == "zh" else template


def t(template: str, /, **values: object) -> str:
    """Translate a literal template and fill it in. Values are never read as templates."""
    return translated(template).format(**values)

"""Keeping keys out of everything that Assay shows, saves or posts.

A key is known if the environment or a suite gives it under a name such as `API_KEY` or `--token`. Known keys are masked
in all data. In an error message, so is the stub of a known key that was cut short, and anything shaped like a key.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote

T = TypeVar("T")
MASK = "***"
KEY_IN_REPLY = "the reply holds a key"
"""This error is stored with predictions and recognised later, so it is never translated."""
SHORTEST_KEY = 8
"""A shorter value is masked only where it stands alone, or a "1" would be cut out of every number."""

KEY_SHAPE = r"""
    -----BEGIN[ A-Z]{0,20}PRIVATE\ KEY-----[\s\S]*?(?:-----END[ A-Z]{0,20}PRIVATE\ KEY-----|\Z)
  | (?<![\w-])(?:
        (?:sk|pk|rk)[-_](?=[\w-]{0,200}\d)[\w-]{16,}
      | (?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|AIza)[\w-]{20,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | (?:LTAI|AKID)[A-Za-z0-9]{12,}
      | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}
    )
  | (?i:\bbearer)\ +(?P<bearer>(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{16,}=*)
  | ://[^\s:/@]{1,64}:(?P<login>[^\s/@]{1,128})@
  | (?i:api[_\ -]?key|access[_-]?key|secret(?:[_-]key)?|token|passw(?:or)?d|密码|密钥|口令)
    ["']?\ ?(?:[:=是为]|is\ )\ ?["']?
    (?P<named>(?=[^\s"',;]{0,200}\d)[\w.~+/=!@\#$%^&*-]{5,}[\w=!@\#$%^&*])
"""
"""A verbose, ASCII pattern. Where one of its groups matches, that group is the key."""

_KEY_NAME = (
    r"(?i:(?:api|app|access|secret|private|auth|(?<![a-z]))(?:key|token)s?|secret|passw(?:or)?d|passphrase|credentials?"
    r"|authorization|cookie|(?<![a-z])(?:auth|jwt|pass|pat|sig|signature|pwd|ak|sk))"
)
# Examples are `--token VALUE`, `?key=VALUE` and `X-JWT: Bearer VALUE`.
_NAMED_IN_TEXT = (
    rf"""(?:(?<!\S)--?[\w-]{{0,40}}?{_KEY_NAME}\ +|{_KEY_NAME}["']?[=:]\ ?)["']?(?i:(?:bearer|basic|token)\ )?"""
    r"""(?P<value>[^\s"'&,;{}-][^\s"'&,;{}]*)|(?:://|(?<!\S)(?:-u|--user)\ )[^\s:/@]{0,64}:(?P<password>[^\s/@]+)"""
)
# These parts of a suite say how to reach a service. The others hold the user's text and column names.
_CONNECTION = {"parameters", "headers", "body", "stdin", "config", "env", "command", "http", "url", "base_url", "id"}
_ORDINARY_WORD = r"[A-Z]?[a-z_]{0,19}|[\d.]{0,11}|(?:not?|none|dummy|unused)-[a-z-]+"
# No word or model name runs this long in both letter cases with digits. Azure's keys are 32 hexadecimal digits.
_RANDOM = (
    r"(?a)(?<![^\W_])(?:(?=[^\W_]{0,99}\d)(?=[^\W_]{0,99}[a-z])(?=[^\W_]{0,99}[A-Z])[^\W_]{20,}=*"
    r"|[0-9a-f]{32}(?![^\W_]))"
)

_from_suites: set[str] = set()


class Secrets:
    """Masks the given values, however a service may echo them: as they are, in a URL or in JSON."""

    def __init__(self, values: Iterable[str]) -> None:
        spellings = {spelling for value in values if value for spelling in _spellings(value)}
        # The longest comes first, since one key may begin with another.
        self.spellings = sorted(spellings, key=lambda text: (-len(text), text))

    def hide(self, text: str) -> str:
        """Mask each whole key."""
        for key in self.spellings:
            if key in text and len(key) >= SHORTEST_KEY:
                text = text.replace(key, MASK)
            elif key in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", MASK, text, flags=re.A)
        return text

    def hide_shortened(self, text: str) -> str:
        """Mask each whole key, and the start or end of one that was cut."""
        text = self.hide(text)
        for key in self.spellings:
            text = _hide_start(_hide_start(text, key)[::-1], key[::-1])[::-1]
        return text

    def hide_in(self, value: Any) -> Any:
        """Mask each whole key in the strings of a JSON value."""
        if isinstance(value, dict):
            return {self.hide_in(name): self.hide_in(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide_in(item) for item in value]
        return self.hide(value) if isinstance(value, str) else value

    def occur_in(self, encoded: bytes) -> bool:
        """Tell whether these bytes, which may be JSON, hold a key."""
        return any(key.encode(errors="replace") in encoded for key in self.spellings)


def _spellings(value: str) -> Iterator[str]:
    escaped, raw = json.dumps(value)[1:-1], value.encode(errors="replace")
    yield from (str(value), quote(raw), quote(raw, safe=""), quote_plus(raw), escaped, escaped.replace("/", "\\/"))
    yield json.dumps(value, ensure_ascii=False)[1:-1]


def _hide_start(text: str, key: str) -> str:
    for size in range(min(len(key), len(text)), 3, -1) if key[:4] in text else ():
        text = text.replace(key[:size], MASK) if size >= SHORTEST_KEY else text.replace(key[:size] + "…", MASK + "…")
    return text


def remember_keys(settings: Any, name: str = "", connects: bool = False) -> None:
    """Note each key that a suite spells out or names a variable for, so that it is masked from now on."""
    _keys_in_data.cache_clear()
    if isinstance(settings, dict):
        for key, value in settings.items():
            if key not in ("columns", "response", "where", "schema"):
                remember_keys(value, str(key), connects or key in _CONNECTION)
    elif isinstance(settings, list | tuple):
        for item in [" ".join(map(str, settings))] if name == "command" else settings:
            remember_keys(item, name, connects)
    elif isinstance(settings, str) and name in ("api_key_env", "apiKeyEnvar"):
        _from_suites.add(os.environ.get(settings, "").strip())
    elif isinstance(settings, str) and connects:
        keys = (*_keys_in(name, settings), *re.findall(_RANDOM, settings))
        _from_suites.update(key for key in keys if "{{" not in key)


def _keys_in(name: str, value: str) -> Iterator[str]:
    """Yield the value if its name marks it as a key, and each key inside it."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    if value.strip() and re.search(rf"{_KEY_NAME}(?:[_-](?:\d+|(?i:prod|dev|test|staging|value)))?$", words):
        yield from (value.strip(), value.split()[-1]) if len(value.split()) <= 2 else [value.strip()]
    for found in (*re.finditer(_NAMED_IN_TEXT, value), *re.finditer(KEY_SHAPE, value, re.X | re.A)):
        key = found[found.lastgroup or 0]
        yield from (key, unquote(key))


@cache
def _keys_in_variable(name: str, value: str) -> list[str]:
    """Prose, such as a commit message, is not searched for keys."""
    keys = _keys_in(name, value) if len(value.split()) <= 2 or value.startswith("-----BEGIN") else ()
    return [key for key in keys if len(key) >= SHORTEST_KEY and not os.path.exists(key)]


def _known_keys() -> set[str]:
    return _from_suites.union(*(_keys_in_variable(name, value) for name, value in os.environ.items()))


@lru_cache(maxsize=1)
def _keys_in_data(variables: int) -> Secrets:
    """The number of variables is the cache's key, because a user's code may load more of them during a run."""
    return Secrets(key for key in _known_keys() if len(key) >= SHORTEST_KEY and not re.fullmatch(_ORDINARY_WORD, key))


def known_secrets() -> Secrets:
    """Return the keys to mask in data. A password such as `password` is left out, as answers use that word."""
    return _keys_in_data(len(os.environ))


def mask(message: str) -> str:
    """Mask every key in an error from outside Assay, where any long random word may be one."""
    return re.sub(_RANDOM, MASK, mask_named(message))


def mask_named(message: str) -> str:
    """Mask the known keys in a message, whole or cut short, and whatever is named or shaped like a key."""

    def without_key(found: re.Match[str]) -> str:
        start, end = found.span(found.lastgroup or 0)
        return found.string[found.start() : start] + MASK + found.string[end : found.end()]

    def without_query_key(found: re.Match[str]) -> str:
        return found[0] if len(found[2]) < SHORTEST_KEY else found[1] + MASK

    text = Secrets(key for key in _known_keys() if len(key) >= 6).hide_shortened(message)
    text = re.sub(rf"([?&][\w-]{{0,40}}?{_KEY_NAME}=)([\w.~%+/-]+)", without_query_key, text)
    return re.sub(KEY_SHAPE, without_key, text, flags=re.X | re.A)


def masked(record: T) -> T:
    """Return a record or a JSON value with each known key masked, or the very same object if it holds none."""
    import msgspec

    secrets = known_secrets()
    if not (secrets.spellings and secrets.occur_in(msgspec.json.encode(record, enc_hook=str))):
        return record
    return msgspec.convert(secrets.hide_in(msgspec.to_builtins(record, enc_hook=str)), type(record))


def masked_settings(settings: Any, connects: bool = False) -> Any:
    """Return a suite as it may be saved. Where it says how to reach a service, even a short key is masked."""
    if isinstance(settings, dict):
        return {key: masked_settings(item, connects or key in _CONNECTION) for key, item in settings.items()}
    return (Secrets(_known_keys()) if connects else known_secrets()).hide_in(settings)

"""The `headers` that a suite adds to each call, as a gateway may ask for. Secret ones come from the environment."""

import os
import re
from collections.abc import Mapping

from assay.records.errors import InputError
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t

SECRET_NAME = lazy_pattern(r"authorization|cookie|password|(key|token|secret|auth)$", re.I)
FROM_ENVIRONMENT = lazy_pattern(r"\{\{\s*env\.(\w+)\s*\}\}")
_HEADER_NAME = lazy_pattern(r"[\w.-]+", re.A)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _fill(value: str) -> str:
    return FROM_ENVIRONMENT.sub(lambda found: _variable(found[1]), value)


def is_sendable(value: str) -> bool:
    """Tell whether a header can hold this text."""
    return value.isascii() and value.isprintable()


class Headers:
    """A model's extra headers, sorted by whether they are written out, from the environment, or secret."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = {name.title(): value for name, value in given.items()}
        self._variables = {name: FROM_ENVIRONMENT.findall(value) for name, value in self._given.items()}
        for name, value in self._given.items():
            if not _HEADER_NAME.fullmatch(name) or not is_sendable(value) or "{{" in FROM_ENVIRONMENT.sub("", value):
                raise self._unsendable(name)
            if SECRET_NAME.search(name) and not self._variables[name]:
                problem = t(
                    "A suite is saved with each run, so take '{name}' from the environment: {example}",
                    name=name,
                    example="{{env.MY_KEY}}",
                )
                raise InputError(problem)

    def _unsendable(self, name: str) -> InputError:
        problem = t(
            "The header '{name}' must be one line of ASCII text, with no variable but {example}.",
            name=name,
            example="{{env.NAME}}",
        )
        return InputError(problem)

    def _is_secret(self, name: str) -> bool:
        return any(map(SECRET_NAME.search, (name, *self._variables[name])))

    def written(self) -> dict[str, str]:
        """Return the headers that the suite spells out. They may choose what answers, so a certificate binds them."""
        return {name: value for name, value in self._given.items() if not self._variables[name]}

    def routing(self) -> dict[str, str]:
        """Return the headers from the environment that are not secret. Like an address, they tell sources apart."""
        chosen = (name for name, variables in self._variables.items() if variables and not self._is_secret(name))
        return {name: _fill(self._given[name]) for name in chosen}

    def from_environment(self, *, only_secret: bool = False) -> list[str]:
        """Return the values that the environment supplies."""
        names = filter(self._is_secret, self._given) if only_secret else self._given
        return [_variable(variable) for name in names for variable in self._variables[name]]

    def filled(self) -> dict[str, str]:
        """Return the headers to send. Raise InputError if a variable is not set or cannot be sent."""
        for name, variables in self._variables.items():
            for variable in variables:
                if not _variable(variable):
                    raise InputError(t("Set the environment variable {name}.", name=variable))
                if not is_sendable(_variable(variable)):
                    raise self._unsendable(name)
        return {name: _fill(value) for name, value in self._given.items()}

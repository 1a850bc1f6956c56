"""What one server works with."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from assay.records.errors import InputError
from assay.records.messages import Language, t
from assay.store import Store
from assay.suite import Suite
from assay.suite.sources import suite_from

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


@dataclass
class Site:
    store: Store
    suites: dict[str, Path] = field(default_factory=dict)
    """Each suite's file, by the suite's name."""
    hosts: tuple[str, ...] = LOOPBACK
    startup_token: str | None = None
    """Signs in whoever started the server, as an admin, until it stops."""
    language: Language | None = None
    """The language for readers who have not chosen one. None leaves it to their browser."""

    def suite(self, name: str) -> Suite:
        """Load a suite that the server was started with."""
        if name not in self.suites:
            raise InputError(t("This needs the suite '{name}'. Start the server with: assay serve SUITE", name=name))
        return suite_from(self.suites[name])

    def served(self, name: str) -> Suite | None:
        """Load the suite of this name, or return None if the server was not started with it."""
        return self.suite(name) if name in self.suites else None

    def readable(self, name: str) -> Suite | None:
        """Load a suite if that is possible. A mistake in its file must not stop people from reading or labelling."""
        try:
            return self.served(name)
        except InputError:
            return None


def site_of(request: Request) -> Site:
    """Return the site that a request came to."""
    site: Site = request.app.state.site
    return site


CurrentSite = Annotated[Site, Depends(site_of)]

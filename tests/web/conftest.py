from contextlib import ExitStack

import pytest
from anyio.from_thread import start_blocking_portal
from support.postgres import location, postgres, postgres_server

from assay.server.app import create_app
from assay.server.site import Site
from assay.store import Store

__all__ = ["location", "postgres", "postgres_server"]


@pytest.fixture(scope="session")
def one_app():
    """Building the routes takes longer than most tests, and they hold no state."""
    app = create_app(None)
    with start_blocking_portal() as app.state.event_loop:
        yield app


@pytest.fixture
def open_app(tmp_path, one_app):
    """The app on the store of the suite in tmp_path."""
    with ExitStack() as stack:

        def opened(store=tmp_path / ".assay" / "store.db", **options):
            suites = {"test": tmp_path} if (tmp_path / "assay.yaml").exists() else {}
            one_app.state.site = Site(stack.enter_context(Store(store)), suites, **options)
            return one_app

        yield opened

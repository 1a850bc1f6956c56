"""`assay serve`: the web app and the evaluation service, on loopback unless told otherwise."""

import errno
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn

from assay.records.errors import InputError
from assay.records.messages import chosen_language, t
from assay.server.api import api_app
from assay.server.app import create_app
from assay.server.service.core import Service, load_service
from assay.server.service.worker import working
from assay.server.site import LOOPBACK, Site
from assay.server.wire import PREFIX
from assay.store import Store, open_store
from assay.store.database import DEFAULT_STORE
from assay.store.users import list_users, new_token
from assay.suite.loading import SUITE_FILES
from assay.suite.sources import PathLike, suite_from


def serve(
    suites: Sequence[PathLike] = (),
    *,
    store: PathLike | Store | None = None,
    host: str = "127.0.0.1",
    port: int = 8765,
    allow_hosts: Sequence[str] = (),
    service: PathLike | None = None,
) -> None:
    """Serve until interrupted. With no suite named, the one in the current folder is taken, if there is one.

    `service` is the file that describes the trusted evaluation service, whose suites are served too.
    """
    held = None if service is None else load_service(Path(service))
    if held:
        suites = [*suites, *(suite.path for suite in held.suites.values())]
        allow_hosts = [*allow_hosts, *filter(None, [urlsplit(held.public_url or "").hostname])]
    loaded = [suite_from(path) for path in suites or [name for name in SUITE_FILES if Path(name).exists()][:1]]
    files = {suite.name: suite.document.path.resolve() for suite in loaded}
    if len(files) < len(loaded):
        raise InputError(t("Two of these suites have the same name."))
    name = f"[{host}]" if ":" in host else host
    shared = name not in LOOPBACK or bool(allow_hosts or held)
    home = Path(service).parent if service else loaded[0].folder if loaded else Path()
    with open_store(store, home / DEFAULT_STORE) as opened, ExitStack() as workers:
        # A shared server's output goes to logs, which are no place for an admin's token.
        if shared and not list_users(opened):
            raise InputError(t("A shared server needs a user first. Run: assay users add NAME --role admin"))
        hosts = (*LOOPBACK, name, *(allowed.lower() for allowed in allow_hosts))
        site = Site(opened, files, hosts, None if shared else new_token(), chosen_language(), bool(held))
        app = create_app(site)
        with _listen(host, port) as listener:
            if held:
                trusted = Service(held, opened)
                app.mount(PREFIX, api_app(trusted, site))
                workers.enter_context(working(trusted))
            address = f"http://{name}:{listener.getsockname()[1]}"
            address += f"/login?token={site.startup_token}" if site.startup_token else "/"
            print(t("Assay is at {address}", address=address), t("Press Ctrl+C to stop."), sep="\n", flush=True)
            # The access log is off because a sign-in link holds a token.
            config = uvicorn.Config(app, log_level="warning", access_log=False, server_header=False)
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = t("another program is using it") if error.errno == errno.EADDRINUSE else error
        problem = t("Cannot listen on port {port}: {cause}. Choose another with --port.", port=port, cause=cause)
        raise InputError(problem) from error
    # Connections inherit this. Without it, each small response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

"""A team with an evaluation service: its suite, its people and its repository."""

import json
import os
import signal
import socket
import threading
import time
from contextlib import contextmanager, suppress

import uvicorn

from assay.server.api import api_app
from assay.server.app import create_app
from assay.server.service.core import Service, load_service
from assay.server.service.worker import work_once
from assay.server.site import Site
from assay.server.wire import PREFIX
from assay.store.users import add_user
from support.files import write_rows, write_suite

PEOPLE = {"robot": "ci", "dana": "viewer", "ada": "approver", "bo": "approver", "lee": "labeller", "root": "admin"}
GOOD, BAD, ODD, LEAK = (["fine", "fine", "fine", last] for last in ("fine", "bad", "odd", "a secret"))
METRICS = {
    "no_leak": {"check": "not_contains", "value": "secret", "hard": True},
    "good": {"judge": "j", "min": 0.9, "basis": "observed"},
}


def sha(number):
    return f"{number:x}".ljust(40, "c")


def eventually(condition):
    """Wait for another thread or process. The test's own timeout ends a wait that would never end."""
    while not (found := condition()):
        time.sleep(0.02)
    return found


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def write_service(home, judge, forge, held=None, limits=None, **suite):
    """Write the suite `bot` and the service's file, and return that."""
    suite = {"judges": {"j": judge}, "name": "bot", "profiles": {"rules": {"metrics": ["no_leak"]}}} | suite
    target = suite.pop("candidate", None)
    write_suite(home / "bot", suite.pop("metrics", METRICS), None, ["fine"] * 4, [{}] * 4, **suite)
    if target:
        file = home / "bot" / "assay.yaml"
        file.write_text(json.dumps(json.loads(file.read_bytes()) | {"candidate": target}))
    bot = {"path": "bot", "allow_uncertified": True, **(forge.spec() if forge else {}), **(held or {})}
    config = {"public_url": "http://localhost:8765", "suites": {"bot": bot}, "limits": limits or {}}
    (home / "service.yaml").write_text(json.dumps(config))
    return home / "service.yaml"


def write_answers(path, answers):
    rows = (answer if isinstance(answer, dict) else {"answer": answer} for answer in answers)
    return write_rows(path, [{"id": f"q{number:04}", **row} for number, row in enumerate(rows)])


def add_people(store):
    return {name: add_user(store, name, [role], "test") for name, role in PEOPLE.items()}


def settle(service):
    """Do all the work that is due, in this thread."""
    while work_once(service, "evaluate") or work_once(service, "announce"):
        pass


@contextmanager
def serving(config, store):
    """The service on a loopback port, with no worker. Gives the service and its address."""
    service, site = Service(load_service(config), store), Site(store)
    app = create_app(site)
    app.mount(PREFIX, api_app(service, site))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield service, f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()

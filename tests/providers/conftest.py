import socket

import pytest
from support.vendors import Vendors


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Refuse, and then fail the test, if a vendor's library looks up any host but this machine."""
    real, others = socket.getaddrinfo, []

    def look_up(host, *arguments, **keys):
        if host != "127.0.0.1":
            others.append(host)
            raise OSError(f"{host} is not loopback")
        return real(host, *arguments, **keys)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    yield
    assert not others


@pytest.fixture
def vendors(monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "key-for-the-stand-in")
    with Vendors() as started:
        yield started
        started.shutdown()

"""A real PostgreSQL server of the tests' own, on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

PASSWORD = "pg-secret-5d41402abc4b"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="session")
def postgres_server():
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).parent
    # PostgreSQL refuses to run as root.
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory(prefix="assay-pg-") as home:
        Path(home, "password").write_text(PASSWORD)
        for path in (home, f"{home}/password") if user else ():
            shutil.chown(path, user)

        def call(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        call(
            "initdb",
            "--no-sync",
            "-U",
            "assay",
            "-E",
            "UTF8",
            "--no-locale",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
        )
        call("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {home} -F", "start")
        try:
            yield f"postgresql://assay:{PASSWORD}@127.0.0.1:{port}"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def postgres(postgres_server):
    """The URL of a new, empty database."""
    import psycopg

    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.tier2)])
def location(request, tmp_path):
    """Where a new store goes, once for each database."""
    return str(tmp_path / "store.db") if request.param == "sqlite" else request.getfixturevalue("postgres")

"""Other programs' servers, on loopback, for as long as a test needs them."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

_PATIENCE = 90


def program(name):
    """Its path. The test is skipped without it."""
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH; .ci/run shows how to install it")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


@contextmanager
def running(command, ready, **options):
    """The process of `command`, once `ready()` is true. `options` are those of `Popen`."""
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options) as process,
    ):
        try:
            deadline = time.monotonic() + _PATIENCE
            while not ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    pytest.fail(f"{command[0]} did not start:\n{log.read().decode(errors='replace')}")
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()  # So that it takes its own workers with it.
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
            process.kill()


@contextmanager
def postgres_with_pgvector():
    """The environment variables that lead a client to a new PostgreSQL, on a socket in a private folder."""
    programs = Path(program("postgres")).resolve().parent
    shared = subprocess.check_output([programs / "pg_config", "--sharedir"], text=True).strip()
    if not Path(shared, "extension/vector.control").exists():
        pytest.skip(f"the PostgreSQL in {programs} lacks pgvector; .ci/run shows how to install both")
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # It refuses to run as root.
    # Not under pytest's folder, which others cannot enter, and whose path is too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, **owner)
        initdb = [programs / "initdb", "--no-sync", "--auth=trust", "--username=tester", "data"]
        subprocess.run(initdb, cwd=folder, check=True, **owner)
        variables = {"PGHOST": folder, "PGPORT": "5432", "PGUSER": "tester"}
        server = [programs / "postgres", "-D", "data", "-F", "-h", "", "-k", folder, "-p", "5432"]
        ask = [programs / "pg_isready", "--quiet"]
        with running(
            server, lambda: subprocess.call(ask, env=os.environ | variables) == 0, cwd=folder, **owner
        ):
            yield variables

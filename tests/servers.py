"""Other programs' servers, on loopback, for as long as a test needs them."""

import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress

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

"""Joining a Ray cluster. Lookalike never starts one."""

import logging
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from ..errors import LookalikeError, UsageError

_lock, _users = threading.Lock(), 0


@contextmanager
def ray_session(address: str) -> Iterator[Any]:
    """The module `ray`, connected. A connection that the caller's program has made is used, and left open."""
    global _users
    if address == "local":
        raise UsageError("--ray joins a running cluster; to use this machine alone, leave it out.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise LookalikeError('--ray needs the ray extra: run `pip install ".[ray]"` in the clone.') from None
    with _lock:
        if is_ours := bool(_users) or not ray.is_initialized():
            if not _users:
                _connect(ray, address)
            _users += 1
    try:
        yield ray
    finally:
        with _lock:
            _users -= is_ours
            if is_ours and not _users:
                with redirect_stdout(sys.stderr):  # It prints the news that it has held back.
                    ray.shutdown()


def _connect(ray: Any, address: str) -> None:
    _check_reachable(address)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise LookalikeError(f"Cannot join the Ray cluster at {address}: {first_line(error)}") from None


def plugin_folders() -> list[str]:
    """Plug-ins lie on the shared file system, where the driver found them."""
    return [os.path.abspath(path) for path in sys.path if not path.startswith((sys.prefix, sys.base_prefix))]


def extend_path(folders: list[str]) -> None:
    sys.path += [folder for folder in folders if folder not in sys.path]


def _check_reachable(address: str) -> None:
    """Ray itself goes on trying a wrong address for many minutes."""
    host, _, port = address.rpartition(":")
    if address == "auto":
        return
    if not (host and port.isdecimal() and int(port) < 65536) or "://" in host:
        raise UsageError(f"--ray takes HOST:PORT of the cluster's head node, or auto, not {address!r}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise LookalikeError(
            f"No Ray cluster answers at {address} ({error.strerror or error}); start one with `ray start --head`."
        ) from None


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]

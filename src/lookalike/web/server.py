"""Listening on loopback."""

import contextlib
import os
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from lookalike import Index, LookalikeError

from .app import create_app
from .indexer import Indexer

HOST, USUAL_PORT = "127.0.0.1", 8765


class Server(uvicorn.Server):
    """Calls `announce` with its address, token included, once it accepts connections.

    With an `indexer` it is the owner's app.
    """

    def __init__(
        self,
        index: Index,
        port: int | None,
        announce: Callable[[str], None],
        synonyms: Path | None = None,
        window: str | None = None,
        indexer: Indexer | None = None,
    ) -> None:
        token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        super().__init__(
            uvicorn.Config(
                create_app(index, token, synonyms, window, indexer, ticket),
                log_level="critical",
                access_log=False,  # It would record the token.
                ws="none",
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=60,
                timeout_graceful_shutdown=1,
            )
        )
        self._socket, self._announce = _usual_or_free() if port is None else _bound(port), announce
        page = f"http://{HOST}:{self._socket.getsockname()[1]}/"
        self.address = f"{page}?token={token}"
        self.one_time_address = f"{page}?ticket={ticket}"

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._announce(self.address)

    def run_until_stopped(self) -> None:
        with self._socket, contextlib.suppress(KeyboardInterrupt):
            self.run([self._socket])


def _usual_or_free() -> socket.socket:
    try:
        return _bound(USUAL_PORT)
    except LookalikeError:
        return _bound(0)


def _bound(port: int) -> socket.socket:
    # Only on a socket that names TCP does asyncio turn off Nagle's delay, which is 40 ms a reply.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        if os.name == "posix":  # On Windows this would let two servers share the port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((HOST, port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise LookalikeError(
            f"Cannot listen on port {port}: {error.strerror}; choose another with --port (0 picks a free one)."
        ) from None
    return listener

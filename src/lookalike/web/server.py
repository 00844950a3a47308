"""Listening, and stopping."""

import contextlib
import errno
import os
import secrets
import socket
from collections.abc import Callable

import uvicorn

from lookalike import Index, LookalikeError

from .app import create_app
from .indexer import Indexer
from .settings import LOOPBACK, Settings

USUAL_PORT = 8765
_GRACE_SECONDS = 8
"""For the requests that are under way at a stop. Docker kills after 10."""


class Server(uvicorn.Server):
    """Calls `announce` with its address once it accepts connections. That holds the token, unless it is lasting.

    With an `indexer` it is the owner's app.
    """

    def __init__(
        self,
        index: Index,
        port: int | None,
        announce: Callable[[str], None],
        settings: Settings,
        indexer: Indexer | None = None,
    ) -> None:
        token, ticket = settings.token or secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        super().__init__(
            uvicorn.Config(
                create_app(index, settings, token, indexer, ticket),
                log_level="critical",
                access_log=False,  # It would record the token.
                ws="none",
                http="h11",  # Unlike httptools, it bounds the size of headers.
                proxy_headers=settings.is_public,  # From 127.0.0.1, or those of FORWARDED_ALLOW_IPS.
                server_header=False,
                timeout_keep_alive=60,
                timeout_graceful_shutdown=_GRACE_SECONDS if settings.is_service else 1,
            )
        )
        self._socket = _usual_or_free() if port is None else _bound(settings.host, port)
        self._announce = announce
        host, port = self._socket.getsockname()[:2]
        page = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        self.address = page if settings.token else f"{page}?token={token}"
        self.one_time_address = f"{page}?ticket={ticket}"

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._announce(self.address)

    def run_until_stopped(self) -> None:
        with self._socket, contextlib.suppress(KeyboardInterrupt):
            self.run([self._socket])


def _usual_or_free() -> socket.socket:
    try:
        return _bound(LOOPBACK, USUAL_PORT)
    except LookalikeError:
        return _bound(LOOPBACK, 0)


def _bound(host: str, port: int) -> socket.socket:
    # Only on a socket that names TCP does asyncio turn off Nagle's delay, which is 40 ms a reply.
    listener = socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP
    )
    try:
        if os.name == "posix":  # On Windows this would let two servers share the port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen()
    except OSError as error:
        listener.close()
        if isinstance(error, socket.gaierror) or error.errno == errno.EADDRNOTAVAIL:
            raise LookalikeError(f"Cannot listen on {host}: it is no address of this machine.") from None
        raise LookalikeError(
            f"Cannot listen on port {port}: {error.strerror}; choose another with --port (0 picks a free one)."
        ) from None
    return listener

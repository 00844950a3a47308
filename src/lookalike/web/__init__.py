"""The HTTP API and the page: a thin front on `Index`."""

from .app import create_app
from .server import Server

__all__ = ["Server", "create_app"]

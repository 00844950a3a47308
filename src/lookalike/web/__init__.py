"""The HTTP API and the page."""

from .app import create_app
from .indexer import Indexer
from .server import Server

__all__ = ["Indexer", "Server", "create_app"]

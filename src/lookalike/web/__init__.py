"""The HTTP API and the page."""

from .app import create_app
from .indexer import Indexer
from .options import source_path
from .server import Server
from .settings import Settings

__all__ = ["Indexer", "Server", "Settings", "create_app", "source_path"]

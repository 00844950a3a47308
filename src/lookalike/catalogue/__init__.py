"""The SQLite catalogue, which is the truth; the only package with SQL."""

from .catalogue import Catalogue, sole_writer
from .files import File

__all__ = ["Catalogue", "File", "sole_writer"]

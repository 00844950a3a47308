"""The SQLite catalogue, which is the truth; the only package with SQL."""

from .access import Snapshots, default_folder, is_being_written, sole_writer
from .catalogue import Catalogue
from .database import NoIndex
from .files import File

__all__ = ["Catalogue", "File", "NoIndex", "Snapshots", "default_folder", "is_being_written", "sole_writer"]

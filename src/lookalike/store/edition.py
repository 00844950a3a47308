"""Telling whether the index has changed."""

from .database import Database


def edition_of(database: Database) -> str:
    """A token that differs after any process has written to the catalogue."""
    return database.value("SELECT printf('%016x', files) FROM generation")

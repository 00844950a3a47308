"""Finding phrases in a few texts, just as the full-text index finds them in all."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing

from .text import quoted, searchable


def texts_with(phrases: Iterable[str], texts: Sequence[str]) -> dict[str, set[int]]:
    """For each phrase, the places of the texts that hold it. Only SQLite knows how it stems words."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'porter ascii')")
        db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", enumerate(map(searchable, texts)))
        sql = "SELECT rowid FROM words WHERE words MATCH ?"
        return {phrase: {place for (place,) in db.execute(sql, [quoted(phrase)])} for phrase in phrases}

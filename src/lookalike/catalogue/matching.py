"""Stemming words and finding phrases in a few texts, just as the full-text index does. Only SQLite knows how."""

import atexit
import functools
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from .text import quoted, searchable

_in_turns = threading.Lock()


@functools.cache
def _scratch() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", check_same_thread=False)
    atexit.register(db.close)
    db.execute("CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'porter ascii')")
    db.execute("CREATE VIRTUAL TABLE word_places USING fts5vocab (words, instance)")
    return db


@contextmanager
def _index_of(texts: Iterable[str]) -> Iterator[sqlite3.Connection]:
    with _in_turns:
        db = _scratch()
        try:
            db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", enumerate(texts))
            yield db
        finally:
            db.rollback()


@functools.lru_cache(1024)
def stems(phrase: str) -> tuple[str, ...]:
    with _index_of([phrase]) as db:
        return tuple(term for (term,) in db.execute("SELECT term FROM word_places ORDER BY offset"))


def texts_with(phrases: Iterable[str], texts: Sequence[str]) -> dict[str, set[int]]:
    """For each phrase, the places of the texts that hold it."""
    with _index_of(map(searchable, texts)) as db:
        sql = "SELECT rowid FROM words WHERE words MATCH ?"
        return {phrase: {place for (place,) in db.execute(sql, [quoted(phrase)])} for phrase in phrases}

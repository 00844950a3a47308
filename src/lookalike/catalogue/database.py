"""The SQLite connection: opening, migrating, transactions, and caches that last until the next write."""

import json
import sqlite3
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..errors import LookalikeError
from .schema import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS

Value = TypeVar("Value")

FILE_NAME = "catalogue.sqlite"
EACH = "(SELECT value FROM json_each(?))"
"""For `x IN {EACH}`, with `listed(...)` as its parameter; unlike placeholders, it has no limit."""

_MAX_REMEMBERED = 64


def listed(numbers: Iterable[int] | np.ndarray) -> str:
    return json.dumps(numbers.tolist() if isinstance(numbers, np.ndarray) else list(numbers))


class NoIndex(LookalikeError):
    """The folder holds no catalogue, or one whose making was cut short."""


class Database:
    """One connection, which threads take in turns."""

    def __init__(self, folder: Path, create: bool) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._remembered: dict[Hashable, Any] = {}
        self._remembered_at = ""
        file = folder / FILE_NAME
        if not file.exists():
            if not create:
                raise self._absent()
            file.touch(0o600)  # SQLite gives its journal the same mode.
        with self._explaining():
            self._connection = sqlite3.connect(
                file, timeout=60, isolation_level=None, check_same_thread=False
            )
        try:
            self._migrate(create)
        except BaseException:
            self.close()
            raise

    def _absent(self) -> NoIndex:
        return NoIndex(f"There is no index at {self.folder}; make one with `lookalike index FOLDER`.")

    def _migrate(self, create: bool) -> None:
        # One statement, as another process may be making the catalogue right now.
        version, owner, tables = self.query(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version, pragma_application_id"
        )[0]
        if owner != APPLICATION_ID and tables:
            raise LookalikeError(f"{self.folder / FILE_NAME} is another program's; choose another --index.")
        if version > FORMAT_VERSION:
            raise LookalikeError(
                f"The index at {self.folder} has format {version}, from a newer Lookalike; upgrade to open it."
            )
        if version == 0 and not create:
            raise self._absent()
        self.query("PRAGMA synchronous = NORMAL")
        self.query("PRAGMA secure_delete = ON")  # What users remove may name patients.
        for step in range(version, FORMAT_VERSION):
            with self._explaining():
                self._connection.executescript(
                    f"""PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {MIGRATIONS[step]};
                    PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {step + 1}; COMMIT"""
                )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            remedy = {
                sqlite3.SQLITE_FULL: "; free some space and run the command again",
                sqlite3.SQLITE_IOERR: "; check that its disk has space, and run the command again",
                sqlite3.SQLITE_CORRUPT: "; restore it from a backup, or delete it and index again",
                sqlite3.SQLITE_NOTADB: "; restore it from a backup, or delete it and index again",
            }.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
            raise LookalikeError(f"Cannot use the index at {self.folder}: {error}{remedy}.") from error

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        with self._explaining():
            return self._connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.query(sql, *parameters)
        return rows[0][0] if rows else None

    def integers(self, sql: str, *parameters: Any) -> np.ndarray:
        """A result of integers as a matrix, without a Python object for each row."""
        with self._explaining():
            cursor = self._connection.execute(sql, parameters)
            return np.fromiter(cursor, np.dtype((np.int64, (len(cursor.description),))))

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._explaining():
            self._connection.executemany(sql, rows)

    @contextmanager
    def writing(self, vectors: bool = False) -> Iterator[None]:
        """All of the block's writes or none. Pass `vectors` when it adds or drops vectors."""
        with self._explaining():
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                changes = self._connection.total_changes
                yield
                if self._connection.total_changes != changes:
                    self.query(
                        "UPDATE generation SET files = random(), vectors = iif(?, random(), vectors)", vectors
                    )

    @contextmanager
    def writing_aside(self) -> Iterator[None]:
        """A transaction on temporary tables, which other connections never see."""
        with self._explaining():
            self._connection.execute("BEGIN")
            with self._connection:
                yield

    def revision(self) -> str:
        """A token that differs after any process has written to the catalogue."""
        return self.value("SELECT printf('%016x', files) FROM generation")

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """`compute()`, kept until any process writes to the catalogue."""
        with self._lock:
            revision = self.revision()
            if revision != self._remembered_at or len(self._remembered) > _MAX_REMEMBERED:
                self._remembered, self._remembered_at = {}, revision
            remembered = self._remembered
        if key not in remembered:
            remembered[key] = compute()
        return remembered[key]

    def problems(self) -> list[str]:
        """What SQLite's own checks find wrong."""
        found = [text for (text,) in self.query("PRAGMA integrity_check") if text != "ok"]
        return found + [f"a row of {row[0]} has no content" for row in self.query("PRAGMA foreign_key_check")]

    def close(self) -> None:
        with self._lock:
            self._connection.close()

"""The SQLite connection: opening, migrating, transactions, and caches that last until the next write."""

import json
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from ..errors import DamagedIndex, LookalikeError, NoIndex
from .schema import APPLICATION_ID, FORMAT_VERSION, MIGRATIONS

Value = TypeVar("Value")
Arrays = dict[str, np.ndarray]

FILE_NAME = "catalogue.sqlite"
EACH = "(SELECT value FROM json_each(?))"
"""For `x IN {EACH}`, with `listed(...)` as its parameter; unlike placeholders, it has no limit."""

_MAX_REMEMBERED = 256
_PATIENCE = 60
"""Seconds to wait for SQLite's own locks."""
MAX_EDITS = 50_000
"""The length of the log of edits. Arrays that are further behind are built anew."""
VACUUMED_UP_TO = 2**29
"""Bytes: about 100,000 pictures, and a few seconds."""
_OLDEST_SQLITE = (3, 35)
"""For RETURNING, DROP COLUMN and AS MATERIALIZED."""


def listed(numbers: Iterable[int] | np.ndarray) -> str:
    return json.dumps(numbers.tolist() if isinstance(numbers, np.ndarray) else list(numbers))


def damaged(folder: Path, cause: str) -> DamagedIndex:
    """The error for a damaged catalogue. Its advice spares the folder, which also holds the journals of moves."""
    return DamagedIndex(
        f"The catalogue of {folder} is damaged ({cause}). Restore {FILE_NAME} from a backup, or delete only that "
        "file and index again. Keep the rest of the folder: `lookalike undo` needs it, and still works."
    )


class Version(NamedTuple):
    """Derived arrays as of one revision."""

    revision: str
    length: int
    """Of an array by file id."""
    arrays: Arrays


class Cache:
    """Values computed from the latest revision that was read. Those in the public attributes outlast it."""

    def __init__(self) -> None:
        self._latest: tuple[str, dict[Hashable, Any]] = "", {}
        self.versions: dict[str, Version] = {}
        """By name. The next revision's are made from them."""
        self.matrices: dict[Path, Any] = {}
        """By their folders, the open matrices that can take new rows."""
        self.methods: dict[Hashable, Any] = {}
        """By their texts and all that those depend on."""
        self.of_frames: dict[str, tuple[int, Any]] = {}
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def lock_for(self, name: str) -> threading.Lock:
        """The lock of these arrays, so that only one of the threads that need them computes them."""
        return self._locks.setdefault(name, threading.Lock())

    def at(self, revision: str) -> dict[Hashable, Any]:
        latest = self._latest
        if latest[0] != revision or len(latest[1]) > _MAX_REMEMBERED:
            latest = self._latest = revision, {}
        return latest[1]


class Database:
    """One connection, which threads take in turns."""

    def __init__(self, folder: Path, create: bool) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self.cache = Cache()
        self._snapshot: tuple[str, dict[Hashable, Any]] | None = None
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise LookalikeError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and Lookalike needs "
                f"{'.'.join(map(str, _OLDEST_SQLITE))} or later; use a newer build of Python."
            )
        file = self._file = folder / FILE_NAME
        if not file.exists():
            if not create:
                raise self._absent()
            file.touch(0o600)  # SQLite gives its journal the same mode.
        self._opened = file.stat()
        with self._explaining():
            self._connection = sqlite3.connect(
                file, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
            )
        try:
            version = self._version()
            if version == 0 and not create:
                raise self._absent()
            self.query("PRAGMA synchronous = NORMAL")
            self.query("PRAGMA secure_delete = ON")  # What users remove may name patients.
            if version < FORMAT_VERSION:
                self._migrate()
        except BaseException:
            self.close()
            raise

    def is_replaced(self) -> bool:
        """Whether the index was deleted or made anew. A connection would go on reading the old one."""
        try:
            return not os.path.samestat(self._opened, self._file.stat())
        except OSError:
            return True

    def _absent(self) -> NoIndex:
        return NoIndex(f"There is no index at {self.folder}; make one with `lookalike index FOLDER`.")

    def _version(self) -> int:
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
        return version

    def _migrate(self) -> None:
        """All steps in one transaction, so that a kill leaves the old format whole."""
        self.query("PRAGMA page_size = 16384")
        self.query("PRAGMA journal_mode = WAL")
        with self._transaction("BEGIN IMMEDIATE"):
            steps = MIGRATIONS[self._version() :]  # Another process may have done it while this one waited.
            for step in steps:
                step(self._connection)
            self.query(f"PRAGMA application_id = {APPLICATION_ID}")
            self.query(f"PRAGMA user_version = {FORMAT_VERSION}")
        for manifest in self.folder.glob("derived/*/manifest"):  # Where format 1 kept its matrices.
            shutil.rmtree(manifest.parent, ignore_errors=True)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise damaged(self.folder, str(error)) from error
            remedy = {
                sqlite3.SQLITE_FULL: "; free some space and run the command again",
                sqlite3.SQLITE_IOERR: "; check that its disk has space, and run the command again",
            }.get(code, "")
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
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._explaining():
            self._connection.execute(begin)
            with self._connection:
                yield

    @contextmanager
    def writing(self, durable: bool = False) -> Iterator[None]:
        """A write transaction, which gives the catalogue a new revision. Inside another, it is part of that.

        Any outlasts a kill. A `durable` one waits for the disk, and so outlasts a loss of power too.
        """
        if self.is_writing:
            yield
            return
        self.query(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self._transaction("BEGIN IMMEDIATE"):
            changes = self._connection.total_changes
            yield
            if self._connection.total_changes != changes:
                self.query("UPDATE revision SET token = random()")
                last = self.value("INSERT INTO edits (revision) VALUES (?) RETURNING id", self.revision())
                self.query("DELETE FROM edits WHERE id <= ?", last - MAX_EDITS)

    @property
    def is_writing(self) -> bool:
        """Whether queries may see changes that the revision does not stand for yet."""
        return self._connection.in_transaction and not self._snapshot

    def writing_aside(self) -> AbstractContextManager[None]:
        """A transaction on temporary tables, which other connections never see. In a snapshot, it is part of that."""
        return nullcontext() if self._snapshot else self._transaction("BEGIN")

    @contextmanager
    def snapshot(self, cache: Cache) -> Iterator[None]:
        """Within the block, every query sees the catalogue as it is now, and none waits for a writer."""
        self.query("BEGIN")
        own, self.cache = self.cache, cache
        try:
            revision = self.revision()
            self._snapshot = revision, cache.at(revision)
            yield
        finally:
            self._snapshot, self.cache = None, own
            with self._explaining():
                self._connection.rollback()

    def revision(self) -> str:
        """A token that differs after any process has written to the catalogue."""
        if self._snapshot:
            return self._snapshot[0]
        return self.value("SELECT printf('%016x', token) FROM revision")

    def remembered(self) -> dict[Hashable, Any]:
        """The cache of this revision.

        Snapshots of one revision share it, so nothing in it may refer to a connection.
        """
        return self._snapshot[1] if self._snapshot else self.cache.at(self.revision())

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """`compute()`, kept in `remembered`."""
        remembered = self.remembered()
        if key not in remembered:
            remembered[key] = compute()
        return remembered[key]

    def note_frames(self) -> None:
        """While `writing`, after a change to the slices or the numbered frames."""
        self.query("UPDATE revision SET frames = random()")

    def remember_of_frames(self, key: str, compute: Callable[[], Value]) -> Value:
        """`compute()`, kept until `note_frames`."""
        token, held = self.value("SELECT frames FROM revision"), self.cache.of_frames.get(key)
        if not held or held[0] != token:
            held = self.cache.of_frames[key] = token, compute()
        return held[1]

    def forget(self) -> None:
        self.cache = Cache()

    def vacuum(self, only_if_small: bool = False) -> None:
        """Write the catalogue anew. As SQLite moves rows between pages, it leaves copies that no deletion wipes."""
        size = self.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        if size <= VACUUMED_UP_TO or not only_if_small:
            self.query("VACUUM")

    def log_size(self) -> int:
        """Bytes of the write-ahead log."""
        with suppress(OSError):
            return self._file.with_name(f"{FILE_NAME}-wal").stat().st_size
        return 0

    def empty_log(self, seconds: float) -> bool:
        """Empty the write-ahead log, which holds earlier pages. Returns False if a snapshot kept them that long."""
        self.query(f"PRAGMA busy_timeout = {int(1000 * seconds)}")
        try:
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.query(f"PRAGMA busy_timeout = {1000 * _PATIENCE}")

    def problems(self) -> list[str]:
        """What SQLite's own checks find wrong."""
        found = [text for (text,) in self.query("PRAGMA integrity_check") if text != "ok"]
        return found + [f"a row of {row[0]} has no content" for row in self.query("PRAGMA foreign_key_check")]

    def close(self) -> None:
        with self._lock:
            self._connection.close()

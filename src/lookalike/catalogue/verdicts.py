"""The cache of fingerprints and verdicts on copies, by the contents' digests. All of it can be computed again.

So nothing here fails: a damaged store is replaced, and a full or read-only disk only costs time.
"""

import contextlib
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import xxhash

Key = tuple[bytes, bytes]
"""Two digests; or one, and a name for what is kept about it."""

_SEAL_BYTES, _PAGE = 8, 400
_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR
_SCHEMA = """
    PRAGMA page_size = 16384; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS kept (first BLOB, second BLOB, value BLOB, PRIMARY KEY (first, second));
    CREATE INDEX IF NOT EXISTS kept_by_second ON kept (second);
"""


def _place(index: Path) -> Path:
    return index / "derived" / "duplicates" / "verdicts.sqlite"


class Verdicts:
    """One thread's connection. Values that another `version` wrote are not seen."""

    def __init__(self, index: Path, version: str) -> None:
        self._file, self._version = _place(index), version.encode()
        self._connection: sqlite3.Connection | None = None

    def _run(self, sql: str, rows: Sequence[Sequence[bytes]], writes: bool = False) -> list[Any]:
        try:
            connection = self._connection or self._connect()
            with connection:
                return (
                    connection.executemany(sql, rows) if writes else connection.execute(sql, rows[0])
                ).fetchall()
        except (OSError, sqlite3.Error) as error:
            self.close()
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                with contextlib.suppress(OSError):
                    self._file.unlink()
            return []

    def _connect(self) -> sqlite3.Connection:
        for folder in reversed(self._file.parents[:2]):
            folder.mkdir(mode=0o700, exist_ok=True)
        if not self._file.exists():
            self._file.touch(0o600)  # SQLite gives its journal the same mode.
        self._connection = sqlite3.connect(self._file, timeout=20)
        self._connection.executescript(_SCHEMA)
        return self._connection

    def _seal(self, key: Key, value: bytes) -> bytes:
        """A checksum, stored after the value, which reveals one that is damaged or out of date."""
        return xxhash.xxh3_64_digest(b"".join([self._version, *key, value]))

    def load(self, keys: Sequence[Key]) -> dict[Key, bytes]:
        """The values of those keys that have one."""
        found = {}
        for start in range(0, len(keys), _PAGE):
            page = keys[start : start + _PAGE]
            sql = f"""SELECT column1, column2, CAST(value AS BLOB) FROM (VALUES {",".join(["(?, ?)"] * len(page))})
                CROSS JOIN kept ON first = column1 AND second = column2"""
            for first, second, stored in self._run(sql, [[part for key in page for part in key]]):
                if stored and stored[-_SEAL_BYTES:] == self._seal(
                    (first, second), value := stored[:-_SEAL_BYTES]
                ):
                    found[first, second] = value
        return found

    def save(self, values: Mapping[Key, bytes]) -> None:
        if values:
            rows = [(*key, value + self._seal(key, value)) for key, value in values.items()]
            self._run("REPLACE INTO kept VALUES (?, ?, ?)", rows, writes=True)

    def drop(self, digests: Iterable[bytes]) -> None:
        self._run(
            "DELETE FROM kept WHERE first = ?1 OR second = ?1", [(each,) for each in digests], writes=True
        )

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def forget(index: Path, digests: Iterable[bytes]) -> None:
    """Delete all that is kept about these contents from the index folder."""
    if _place(index).exists():
        with contextlib.closing(Verdicts(index, "")) as verdicts:
            verdicts.drop(digests)

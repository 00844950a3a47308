"""The file names in each table that have described a picture. They outlast pruning, so only hashes are kept."""

import os
from collections.abc import Iterable

from .database import Database
from .fields import Fields
from .values import folded

_HASH_BYTES = 8


class UsedNames:
    def __init__(self, database: Database, fields: Fields) -> None:
        self._db, self._fields = database, fields

    def _hash(self, name: str) -> bytes:
        return bytes.fromhex(self._fields.keyed(folded(name)))[:_HASH_BYTES]

    def _hashes(self, source: str) -> set[bytes] | None:
        data = self._db.value("SELECT used_names FROM table_options WHERE source = ?", os.fsencode(source))
        if data is None:
            return None
        return {data[start : start + _HASH_BYTES] for start in range(0, len(data), _HASH_BYTES)}

    def among(self, source: str, names: Iterable[str]) -> set[str] | None:
        """Those of `names` that have been used; None if the table was loaded before that was recorded."""
        hashes = self._hashes(source)
        return None if hashes is None else {name for name in names if self._hash(name) in hashes}

    def add(self, source: str, names: Iterable[str], replace: bool = False) -> None:
        kept = None if replace else self._hashes(source)
        hashes = {*(kept or ()), *map(self._hash, names)}
        if hashes != kept:
            sql = "UPDATE table_options SET used_names = ? WHERE source = ?"
            self._db.query(sql, b"".join(sorted(hashes)), os.fsencode(source))

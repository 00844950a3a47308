"""Raw descriptor vectors in the catalogue, and the methods that the index keeps up to date."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..descriptors import Descriptor
from ..errors import LookalikeError
from ..progress import THIS_RUN
from .database import EACH, Database, listed
from .files import Files
from .frames import Frames


class VectorTable(NamedTuple):
    """The table of one descriptor's vectors, with the version and weights that computed them."""

    id: int
    key: str
    version: int
    weights: str
    dtype: str
    distance: str | None
    token: int

    @property
    def name(self) -> str:
        return f"vectors_{self.id}"

    def holds(self, descriptor: Descriptor) -> bool:
        """Whether this version of the descriptor made it."""
        return (self.version, self.dtype) == (descriptor.version, descriptor.dtype)


def imported_in(tables: Iterable[VectorTable]) -> dict[str, Descriptor]:
    return {
        each.key: Descriptor.imported(each.key, each.dtype, each.distance) for each in tables if each.distance
    }


def _has(table: VectorTable) -> str:
    return f"EXISTS (SELECT 1 FROM {table.name} WHERE frame = frames.id)"


class Vectors:
    def __init__(self, database: Database) -> None:
        self._db = database

    def methods(self) -> list[str]:
        return [text for (text,) in self._db.query("SELECT text FROM methods ORDER BY rowid")]

    def keep_methods(self, texts: Iterable[str]) -> None:
        self._db.many("INSERT OR IGNORE INTO methods VALUES (?)", [(text,) for text in texts])

    def drop_methods(self, texts: Iterable[str], keys: Iterable[str]) -> None:
        """Forget these methods, and the vectors of the descriptors with these keys."""
        self._db.many("DELETE FROM methods WHERE text = ?", [(text,) for text in texts])
        for key in keys:
            self._drop_table(key)

    def respell(self, change: Callable[[str], str]) -> None:
        """Rewrite the methods' texts and the descriptors' keys."""
        self._db.many("UPDATE methods SET text = ? WHERE text = ?", [(change(t), t) for t in self.methods()])
        self._db.many("UPDATE descriptors SET key = ? WHERE key = ?", [(change(k), k) for k in self.tables()])

    def _drop_table(self, key: str) -> None:
        for (old,) in self._db.query("DELETE FROM descriptors WHERE key = ? RETURNING id", key):
            self._db.query(f"DROP TABLE vectors_{old}")

    def tables(self) -> dict[str, VectorTable]:
        sql = "SELECT id, key, version, weights, dtype, distance, token FROM descriptors"
        return self._db.remember("tables", lambda: {row[1]: VectorTable(*row) for row in self._db.query(sql)})

    def table(self, descriptor: Descriptor) -> VectorTable | None:
        """The descriptor's table, if this version of the descriptor made it."""
        table = self.tables().get(descriptor.key)
        return table if table and table.holds(descriptor) else None

    def imported(self) -> dict[str, Descriptor]:
        return imported_in(self.tables().values())

    def prepare(self, descriptor: Descriptor, weights: str = "") -> VectorTable:
        """The descriptor's table, emptied first if another version or other weights made the old one."""
        table = self.table(descriptor)
        if table and table.weights == weights:
            return table
        if descriptor.key in self.tables():
            logging.getLogger("lookalike").warning(
                f"{descriptor} has changed; computing it again.", extra=THIS_RUN
            )
        with self._db.writing():
            return self.replace(descriptor.key, descriptor.version, weights, descriptor.dtype)

    def replace(
        self, key: str, version: int, weights: str, dtype: str, distance: str | None = None
    ) -> VectorTable:
        """An empty table under `key`, in place of any that was there."""
        self._drop_table(key)
        sql = "INSERT INTO descriptors (key, version, weights, dtype, distance) VALUES (?, ?, ?, ?, ?) RETURNING *"
        table = VectorTable(*self._db.query(sql, key, version, weights, dtype, distance)[0])
        self._db.query(f"CREATE TABLE {table.name} (frame INTEGER PRIMARY KEY, data BLOB NOT NULL)")
        return table

    def put(self, table: VectorTable, rows: Sequence[tuple[int, bytes]]) -> None:
        sizes = {len(data) for _, data in rows}
        sizes |= {size for (size,) in self._db.query(f"SELECT length(data) FROM {table.name} LIMIT 1")}
        if len(sizes) > 1 or 0 in sizes:
            raise LookalikeError(
                f"Descriptor {table.key} gave vectors of unequal or no length; mend it, and raise its version."
            )
        self._db.many(f"INSERT OR IGNORE INTO {table.name} VALUES (?, ?)", rows)

    def copy(self, table: VectorTable, pairs: Iterable[tuple[int, int]]) -> None:
        """Give the first frame of each pair the second's vector, if it has none of its own."""
        sql = f"INSERT OR IGNORE INTO {table.name} SELECT ?, data FROM {table.name} WHERE frame = ?"
        self._db.many(sql, pairs)

    def get(self, table: VectorTable, frames: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `frames` that have a vector, in rising order, and their vectors."""
        sql = f"SELECT frame, data FROM {table.name} WHERE frame IN {EACH} ORDER BY frame"
        rows = self._db.query(sql, listed(np.array(frames)))
        values = np.frombuffer(b"".join([data for _, data in rows]), table.dtype)
        return np.array([frame for frame, _ in rows], np.int64), values.reshape(len(rows), -1 if rows else 0)

    def width(self, table: VectorTable) -> int:
        """How many values each of its vectors has; 0 if there are none."""
        size = self._db.value(f"SELECT length(data) FROM {table.name} LIMIT 1") or 0
        return size // np.dtype(table.dtype).itemsize

    def drop(self, frames: Sequence[int]) -> None:
        for (table,) in self._db.query("SELECT id FROM descriptors"):
            self._db.query(f"DELETE FROM vectors_{table} WHERE frame IN {EACH}", listed(frames))

    def retract(self, frames: Sequence[int]) -> None:
        """Drop the computed vectors of frames that stay. New tokens make the matrices forget them too."""
        sql = "UPDATE descriptors SET token = random() WHERE distance IS NULL RETURNING id"
        for (table,) in self._db.query(sql):
            self._db.query(f"DELETE FROM vectors_{table} WHERE frame IN {EACH}", listed(frames))

    def covered(self, tables: Sequence[VectorTable], after: int, also: np.ndarray) -> np.ndarray:
        """(frame, tie-break) for the frames past `after`, or among `also`, that are in every table."""
        select = f"SELECT id, tiebreak FROM frames WHERE {' AND '.join(map(_has, tables))}"
        return self._db.integers(
            f"{select} AND id IN {EACH} UNION ALL {select} AND id > ? ORDER BY id", listed(also), after
        )

    def lacking(self, table: VectorTable) -> np.ndarray:
        """The shown frames that have no vector in `table`, in rising order. Only covers are imported."""
        # A frame loses its vector only with its content, or when the table gets another token.
        select = f"SELECT id FROM frames WHERE NOT {_has(table)}"
        frames = Frames(self._db).pending(f"lacking {table.token}", select)
        contents = Frames(self._db).contents(frames)
        wanted = Files(self._db).shown_contents()[contents]
        return frames[wanted & (frames == contents) if table.distance else wanted]

    def uneven(self) -> list[str]:
        """The descriptors whose vectors are not all of one size."""
        sql = "SELECT min(length(data)) != max(length(data)) FROM {}"
        return [key for key, table in self.tables().items() if self._db.value(sql.format(table.name))]

"""What is known about each file besides its pixels: its own metadata, users' tables, and their words."""

import json
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..errors import UsageError
from .database import EACH, Database, listed

_SHOWN = "FROM files JOIN contents ON contents.id = files.content"


class Column(NamedTuple):
    """One field of every file, with each distinct value held once."""

    codes: np.ndarray
    """By file id, the place of its value in `values`; -1 where it has none."""
    values: list[Any]

    def of(self, file: int) -> Any:
        return self.values[self.codes[file]] if file < len(self.codes) and self.codes[file] >= 0 else None


def field_name(text: str) -> str:
    """The one spelling under which a column is stored and looked up."""
    return "_".join(text.casefold().split())


class Fields:
    def __init__(self, database: Database) -> None:
        self._db = database

    def metadata(self, files: Iterable[int]) -> dict[int, dict[str, Any]]:
        """Each file's fields; a table's value overrides the file's own."""
        ids = listed(files)
        rows = self._db.query(f"SELECT files.id, metadata {_SHOWN} WHERE files.id IN {EACH}", ids)
        found = {file: json.loads(text) for file, text in rows}
        for file, name, value in self._db.query(
            f"SELECT file, name, value FROM cells WHERE file IN {EACH}", ids
        ):
            found.setdefault(file, {})[name] = value
        return found

    def names(self) -> list[str]:
        sql = "SELECT key FROM contents, json_each(metadata) WHERE shown > 0 UNION SELECT name FROM cells"
        return self._db.remember("field names", lambda: [name for (name,) in self._db.query(sql)])

    def column(self, name: str) -> Column:
        """The field of that name, or `folder`: the path of the folder that a file is in."""
        name = field_name(name)
        found = self._db.remember(("column", name), lambda: self._column(name, cells=True))
        if not found.values:
            raise UsageError(
                f"No image has a field {name!r}; there are {', '.join([*self.names(), 'folder'])}."
            )
        return found

    def own_column(self, name: str) -> Column:
        """The field as the files themselves give it, whatever tables say."""
        return self._column(name, cells=False)

    def _column(self, name: str, cells: bool) -> Column:
        if name == "folder":
            paths = self._db.query("SELECT id, path FROM files WHERE NOT missing")
            rows = [(file, os.fsdecode(os.path.dirname(path))) for file, path in paths]
        else:
            rows = self._db.query(
                f"""SELECT files.id, coalesce(
                    (SELECT value FROM cells WHERE ? AND file = files.id AND name = ?), json_extract(metadata, ?)
                ) AS found {_SHOWN} WHERE NOT missing AND found IS NOT NULL""",
                cells,
                name,
                f"$.{name}" if name.isidentifier() else "$.-",
            )
        places: dict[Any, int] = {}
        codes = np.full(self._db.value("SELECT coalesce(max(id), 0) FROM files") + 1, -1, np.int32)
        codes[[file for file, _ in rows]] = [places.setdefault(value, len(places)) for _, value in rows]
        return Column(codes, list(places))

    def load(self, source: str, cells: Iterable[tuple[int, str, str, bool]]) -> None:
        """Replace what the table at `source` said with (file, name, value, searched). "" clears a field."""
        origin = os.fsencode(source)
        touched = self._db.integers("DELETE FROM cells WHERE source = ? RETURNING file", origin).ravel()
        self._db.many("REPLACE INTO cells VALUES (?, ?, ?, ?, ?)", ((*cell, origin) for cell in cells))
        loaded = self._db.integers("SELECT DISTINCT file FROM cells WHERE source = ?", origin).ravel()
        self._db.query("DELETE FROM cells WHERE value = ''")
        self.index_words(np.union1d(touched, loaded))

    def inherit(self, moves: list[tuple[int, int]]) -> None:
        """Give each (old, new) file's cells to the new one."""
        sql = "INSERT OR IGNORE INTO cells SELECT ?, name, value, searched, source FROM cells WHERE file = ?"
        self._db.many(sql, [(new, old) for old, new in moves])
        self.index_words([new for _, new in moves])

    def index_words(self, files: Iterable[int] | np.ndarray) -> None:
        ids = listed(files)
        self._db.query(f"DELETE FROM words WHERE rowid IN {EACH}", ids)
        self._db.query(
            f"""INSERT INTO words (rowid, text) SELECT file, group_concat(value, char(10)) FROM (
                SELECT file, value FROM cells WHERE file IN {EACH} AND searched UNION ALL
                SELECT files.id, json_extract(metadata, '$.keywords') {_SHOWN} WHERE files.id IN {EACH}
            ) WHERE value IS NOT NULL GROUP BY file""",
            ids,
            ids,
        )

    def has_words(self) -> bool:
        return bool(self._db.query("SELECT 1 FROM words LIMIT 1"))

    def match(self, phrase: str) -> list[tuple[int, int, float]]:
        """(file, content, BM25 score) for the files whose text has the phrase."""
        return self._db.query(
            """SELECT files.id, content, -bm25(words) FROM words JOIN files ON files.id = words.rowid
            WHERE words MATCH ? AND NOT missing""",
            '"' + phrase.replace('"', '""') + '"',  # Inside double quotes, FTS5 gives no character a meaning.
        )

"""Table values on their way from one file to another."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .database import EACH, Database, listed
from .fields import IS_LENT, Fields
from .files import BENEATH, File, bounds

_BY_HAND = b"corrections"
"""The source of the values that `Index.correct` gave. A table's is an absolute path."""


class Cell(NamedTuple):
    name: str
    value: str
    searched: int
    source: bytes
    """The path of its table."""


class Loose(NamedTuple):
    """The values of a picture whose file was overwritten."""

    path: str
    content: int
    cells: frozenset[Cell]


class Cells:
    def __init__(self, database: Database, fields: Fields) -> None:
        self._db, self._fields = database, fields

    def of_files(self, files: Iterable[int], source: bytes | None = None) -> dict[int, frozenset[Cell]]:
        """The values of those files that have any, from all tables or from one."""
        found = defaultdict(list)
        sql = f"SELECT * FROM cells WHERE file IN {EACH} AND source = coalesce(?, source)"
        for file, *cell in self._db.query(sql, listed(files), source):
            found[file].append(Cell(*cell))
        return {file: frozenset(cells) for file, cells in found.items()}

    def sources(self) -> list[str]:
        """The paths of the tables that have values in the index."""
        sql = """SELECT source FROM table_options
            WHERE EXISTS (SELECT 1 FROM cells WHERE cells.source = table_options.source)"""
        return [os.fsdecode(path) for (path,) in self._db.query(sql)]

    def tables(self) -> list[str]:
        """The paths of all tables that were loaded and not removed, with or without values."""
        return [os.fsdecode(path) for (path,) in self._db.query("SELECT source FROM table_options")]

    def give(self, cells: Mapping[int, Iterable[Cell]]) -> None:
        """A field that a file has already stays as it is."""
        rows = [(file, *cell) for file in cells for cell in cells[file]]
        if rows:
            self._db.many("INSERT OR IGNORE INTO cells VALUES (?, ?, ?, ?, ?)", rows)
            self._fields.index_words(list(cells))

    def correct(self, files: Sequence[int], name: str, value: str | None) -> None:
        """Set a field that is no table's, or with no `value` clear it."""
        self._db.query(f"DELETE FROM cells WHERE file IN {EACH} AND name = ?", listed(files), name)
        if value:
            self.give({file: [Cell(name, value, False, _BY_HAND)] for file in files})

    def corrections(self) -> dict[int, list[tuple[str, str]]]:
        """By file, the fields and values that `correct` gave."""
        found = defaultdict(list)
        for file, name, value in self._db.query(
            "SELECT file, name, value FROM cells WHERE source = ?", _BY_HAND
        ):
            found[file].append((name, value))
        return found

    def drop_table(self, source: str) -> None:
        self._fields.load(source, [], [])
        self._db.query("DELETE FROM table_options WHERE source = ?", os.fsencode(source))

    def lend(self, copy: File, kept: File) -> list[str]:
        """Give `kept` the values that only `copy` has. Returns the fields in which the two differ.

        The source of a lent value is the table's path, a NUL and the copy's path. So it outlasts loading the
        table again, whose row then names no image, and can be found when the copy comes back.
        """
        cells = self.of_files([copy.id, kept.id])
        own, theirs = (
            {cell.name: cell.value for cell in cells.get(kept.id, ())},
            sorted(cells.get(copy.id, ())),
        )
        lender = b"\0" + os.fsencode(copy.path)
        self.give(
            {kept.id: [cell._replace(source=cell.source.partition(b"\0")[0] + lender) for cell in theirs]}
        )
        return [cell.name for cell in theirs if own.get(cell.name, cell.value) != cell.value]

    def take_back(self, copies: Iterable[File]) -> None:
        """Return to these files the values that they lent."""
        ids, returned, lent = {os.fsencode(copy.path): copy.id for copy in copies}, defaultdict(list), []
        for file, *cell, source in self._db.query(f"SELECT * FROM cells WHERE {IS_LENT}"):
            table, _, lender = source.partition(b"\0")
            if lender in ids:
                returned[ids[lender]].append(Cell._make([*cell, table]))
                lent.append((file, cell[0]))
        self._db.many("DELETE FROM cells WHERE file = ? AND name = ?", lent)
        self._fields.index_words({file for file, _ in lent})
        self.give(returned)

    def unshown(self) -> dict[bytes, list[int]]:
        """By table, the contents that it describes where they are gone, and not in some file that shows them."""
        found = defaultdict(list)
        for source, content in self._db.query(
            """WITH gone AS MATERIALIZED (
                SELECT source, content FROM contents CROSS JOIN files ON content = contents.id
                JOIN cells ON file = files.id WHERE contents.id IN (SELECT content FROM files WHERE missing)
                AND missing AND shown > 0
                UNION SELECT source, id FROM loose_cells JOIN contents USING (digest) WHERE shown > 0
            ) SELECT source, content FROM gone WHERE EXISTS (
                SELECT 1 FROM files WHERE content = gone.content AND NOT missing
                AND NOT EXISTS (SELECT 1 FROM cells WHERE file = files.id AND source = gone.source)
            )"""
        ):
            found[source].append(content)
        return found


class LooseCells:
    """They wait under the picture's digest, until it turns up again or its former place is pruned."""

    def __init__(self, database: Database, fields: Fields) -> None:
        self._db, self._fields, self._cells = database, fields, Cells(database, fields)

    def _select(self, condition: str, *parameters: Any) -> list[Loose]:
        found = defaultdict(list)
        for path, content, *cell in self._db.query(
            f"""SELECT path, id, name, value, searched, source FROM loose_cells JOIN contents USING (digest)
            WHERE {condition} ORDER BY path""",
            *parameters,
        ):
            found[os.fsdecode(path), content].append(Cell(*cell))
        return [Loose(*place, frozenset(cells)) for place, cells in found.items()]

    def of_contents(self, contents: Iterable[int]) -> list[Loose]:
        return self._select(f"id IN {EACH}", listed(contents))

    def of_arrivals(self) -> list[Loose]:
        """Those of the pictures that arrived files hold, or held before."""
        return self._select(
            """id IN (
                SELECT content FROM arrivals JOIN files ON files.id = file UNION SELECT former_content FROM arrivals
            )"""
        )

    def attach(self, pairs: Sequence[tuple[Loose, int]]) -> None:
        """Make each the values of a file."""
        self._cells.give({file: loose.cells for loose, file in pairs})
        self._db.many(
            "DELETE FROM loose_cells WHERE digest = (SELECT digest FROM contents WHERE id = ?) AND path = ?",
            [(loose.content, os.fsencode(loose.path)) for loose, _ in pairs],
        )

    def drop_within(self, path: str) -> None:
        sql = f"DELETE FROM loose_cells WHERE path = ? OR {BENEATH} RETURNING 1"
        if self._db.query(sql, os.fsencode(path), *bounds(path)):
            self._fields.purge_words()

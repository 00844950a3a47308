"""Cells: the values that tables and corrections give to files, and their transfer between files."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .database import EACH, Database, listed
from .fields import BY_HAND, IS_LENT, Fields
from .files import BENEATH, File, bounds

_CELL = "name, value, searched, source"
_IS_CORRECTION = "source >= ?1 AND source < ?2"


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


class CorrectedCell(NamedTuple):
    path: str
    name: str
    value: str
    file: int | None
    """None if another picture has taken its file's place."""


class Cells:
    def __init__(self, database: Database, fields: Fields) -> None:
        self._db, self._fields = database, fields

    def of_files(self, files: Iterable[int], source: bytes | None = None) -> dict[int, frozenset[Cell]]:
        """The values of those files that have any, shown or hidden, from all tables or from one."""
        found = defaultdict(list)
        sql = f"SELECT file, {_CELL} FROM cells WHERE file IN {EACH} AND source = coalesce(?, source)"
        for file, *cell in self._db.query(sql, listed(files), source):
            found[file].append(Cell(*cell))
        return {file: frozenset(cells) for file, cells in found.items()}

    def sources(self) -> list[str]:
        """The paths of the tables that have values in the index, the last loaded last."""
        sql = """SELECT source FROM table_options
            WHERE EXISTS (SELECT 1 FROM cells WHERE cells.source = table_options.source) ORDER BY position"""
        return [os.fsdecode(path) for (path,) in self._db.query(sql)]

    def tables(self) -> list[str]:
        """The paths of all tables that were loaded and not removed, with or without values."""
        return [os.fsdecode(path) for (path,) in self._db.query("SELECT source FROM table_options")]

    def shown(self, files: Iterable[int]) -> dict[int, dict[str, str]]:
        """By file and field, the value."""
        found = defaultdict[int, dict[str, str]](dict)
        sql = f"SELECT file, name, value FROM cells WHERE file IN {EACH} AND NOT hidden"
        for file, name, value in self._db.query(sql, listed(files)):
            found[file][name] = value
        return found

    def add(self, cells: Mapping[int, Iterable[Cell]]) -> None:
        """Add cells, beside those that the files have from other sources."""
        rows = [(file, *cell) for file in cells for cell in cells[file]]
        if rows:
            self._db.many("INSERT OR IGNORE INTO cells VALUES (?, ?, ?, ?, ?, 0)", rows)
            self._fields.show_cells(cells)

    def give(self, cells: Mapping[int, Iterable[Cell]]) -> None:
        """Add cells, but only for the fields that each file lacks."""
        shown = self.shown(cells)
        self.add({file: [cell for cell in cells[file] if cell.name not in shown[file]] for file in cells})

    def correct(self, files: Sequence[int], name: str, value: str | None) -> None:
        """Set a field that is no table's, or with no `value` clear it."""
        self._db.query(f"DELETE FROM cells WHERE file IN {EACH} AND name = ?", listed(files), name)
        if value:
            self.add({file: [Cell(name, value, False, BY_HAND)] for file in files})

    def corrections(self) -> list[CorrectedCell]:
        """What `correct` gave, in the order of the paths. One that has passed to a copy is listed only there."""
        rows = self._db.query(
            f"""SELECT path, name, value, file, missing, digest, source
            FROM cells CROSS JOIN files ON files.id = file CROSS JOIN contents ON contents.id = content
            WHERE {_IS_CORRECTION} AND NOT hidden
            UNION ALL SELECT path, name, value, NULL, true, digest, source FROM loose_cells WHERE {_IS_CORRECTION}
            ORDER BY path, file, name""",
            BY_HAND,
            BY_HAND + b"\1",
        )
        shown = {
            (origin, name, value)
            for _, name, value, _, missing, digest, source in rows
            if not missing
            for origin in (digest, source.partition(b"\0")[2])
        }
        return [
            CorrectedCell(os.fsdecode(path), name, value, file)
            for path, name, value, file, missing, digest, _ in rows
            if not missing or shown.isdisjoint([(digest, name, value), (path, name, value)])
        ]

    def drop_table(self, source: str) -> None:
        self._fields.load(source, [], [])
        self._db.query("DELETE FROM table_options WHERE source = ?", os.fsencode(source))

    def lend(self, copy: File, kept: File) -> list[str]:
        """Give `kept` the values that only `copy` has. Returns the fields in which the two differ.

        The source of a lent value is the table's path, a NUL and the copy's path. So it outlasts loading the
        table again, whose row then names no image, and can be found when the copy comes back.
        """
        shown, lender = self.shown([copy.id, kept.id]), b"\0" + os.fsencode(copy.path)
        own, theirs = shown[kept.id], shown[copy.id]
        lent = [
            cell._replace(source=cell.source.partition(b"\0")[0] + lender)
            for cell in sorted(self.of_files([copy.id]).get(copy.id, ()))
            if cell.value and cell.name in theirs
        ]
        self.give({kept.id: lent})
        return [name for name, value in sorted(theirs.items()) if own.get(name, value) != value]

    def take_back(self, copies: Iterable[File]) -> None:
        """Return to these files the values that they lent."""
        ids, returned, lent = {os.fsencode(copy.path): copy.id for copy in copies}, defaultdict(list), []
        for file, *cell, source in self._db.query(f"SELECT file, {_CELL} FROM cells WHERE {IS_LENT}"):
            table, _, lender = source.partition(b"\0")
            if lender in ids:
                returned[ids[lender]].append(Cell._make([*cell, table]))
                lent.append((file, cell[0], source))
        self._db.many("DELETE FROM cells WHERE (file, name, source) = (?, ?, ?)", lent)
        self._fields.show_cells({file for file, _, _ in lent})
        self.give(returned)

    def unshown(self) -> dict[bytes, list[int]]:
        """By table, the contents whose described file is gone while another file of theirs lacks its values."""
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
    """The cells of overwritten files, kept by the picture's digest until it turns up again or is pruned."""

    def __init__(self, database: Database, fields: Fields) -> None:
        self._db, self._fields, self._cells = database, fields, Cells(database, fields)

    def _select(self, condition: str, *parameters: Any) -> list[Loose]:
        found = defaultdict(list)
        for path, content, *cell in self._db.query(
            f"""SELECT path, id, {_CELL} FROM loose_cells JOIN contents USING (digest)
            WHERE {condition} ORDER BY path""",
            *parameters,
        ):
            found[os.fsdecode(path), content].append(Cell(*cell))
        return [Loose(*place, frozenset(cells)) for place, cells in found.items()]

    def of_contents(self, contents: Iterable[int]) -> list[Loose]:
        return self._select(f"id IN {EACH}", listed(contents))

    def of_table(self, source: bytes) -> list[frozenset[Cell]]:
        """Each picture's values from that table."""
        found = defaultdict(list)
        for *picture, name, value, searched in self._db.query(
            "SELECT digest, path, name, value, searched FROM loose_cells WHERE source = ?", source
        ):
            found[tuple(picture)].append(Cell(name, value, searched, source))
        return list(map(frozenset, found.values()))

    def of_arrivals(self) -> list[Loose]:
        """The loose cells of the pictures that new or changed files hold, or held before."""
        return self._select(
            """id IN (
                SELECT content FROM arrivals JOIN files ON files.id = file UNION SELECT former_content FROM arrivals
            )"""
        )

    def attach(self, pairs: Sequence[tuple[Loose, int]]) -> None:
        """Turn loose cells into the cells of the file that each is paired with."""
        self._cells.give({file: loose.cells for loose, file in pairs})
        self._db.many(
            "DELETE FROM loose_cells WHERE digest = (SELECT digest FROM contents WHERE id = ?) AND path = ?",
            [(loose.content, os.fsencode(loose.path)) for loose, _ in pairs],
        )

    def paths_within(self, path: str) -> list[str]:
        sql = f"SELECT DISTINCT path FROM loose_cells WHERE path = ? OR {BENEATH}"
        return [os.fsdecode(each) for (each,) in self._db.query(sql, os.fsencode(path), *bounds(path))]

    def drop(self, paths: Iterable[str]) -> None:
        if names := [os.fsencode(path).hex().upper() for path in paths]:
            self._db.query(f"DELETE FROM loose_cells WHERE hex(path) IN {EACH}", json.dumps(names))
            self._fields.purge_words()

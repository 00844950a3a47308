"""Each file's fields, from its own metadata, its sidecar and users' tables; and their full-text index."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..errors import UsageError
from ..images.metadata import Metadata
from ..storage.keyed import SCHEME
from .database import EACH, Arrays, Database, listed
from .derived import Changes, Worth, derived, note_removal
from .listing import by_id
from .text import searchable
from .values import Column, Values, folded, updated_values

HASHED_FIELDS = ("study", "series", "accession")
WORDED_FIELDS = ("keywords", "caption", "title", "people", "city", "state", "country")
"""Those of a file that are searched by words. Of its sidecar, all are that hold any."""

OF_PATH = ("folder", "name")
"""Every file has these, though they are not among its `metadata`."""

BOXES = "box list"
"""The cell, or sidecar entry, with a file's boxes as JSON text. It is no field, whose name cannot hold a space."""

IN_PICTURE = "the picture"
"""Stands in a field's place for the words that were read in a picture."""

BY_HAND = b"corrections"
"""The source of the cells that `Index.correct` gave. A table's is an absolute path."""
IS_LENT = "instr(source, x'00')"
"""Of a cell; see `Cells.lend`."""

_BOXES_PATH = f'$."{BOXES}"'
_SHOWN = "FROM files JOIN contents ON contents.id = files.content"
_FILES = EACH.replace("?", "?1")
_TEXTS = f"""SELECT file, name, CAST(value AS TEXT) AS value FROM (
    SELECT file, name, value FROM cells WHERE file IN {_FILES} AND searched AND NOT hidden UNION ALL
    SELECT files.id, field.value, coalesce(
        json_extract(sidecars.metadata, '$.' || field.value), json_extract(contents.metadata, '$.' || field.value)
    ) {_SHOWN} LEFT JOIN sidecars ON file = files.id CROSS JOIN json_each(?2) AS field WHERE files.id IN {_FILES}
    UNION ALL SELECT file, key, value FROM sidecars, json_each(metadata) WHERE file IN {_FILES} AND type = 'text'
    AND key NOT IN (SELECT value FROM json_each(?2)) AND key != '{BOXES}' AND value GLOB '*[^-+.:0-9TeE]*'
    UNION ALL SELECT files.id, '{IN_PICTURE}', group_concat(text, char(10)) FROM files JOIN ocr USING (content)
    WHERE files.id IN {_FILES} AND text != '' GROUP BY files.id
) WHERE value IS NOT NULL"""


Layers = Callable[[Changes], Iterator[tuple[list[int], list[Any]]]]
"""Of the changed files, some and their values from each source in turn, the weakest first."""


def field_name(text: str) -> str:
    """The one spelling under which a column is stored and looked up."""
    return "_".join(folded(text).encode(errors="replace").decode().split())


def no_field(name: str, names: Iterable[str]) -> UsageError:
    return UsageError(
        f"No image has a field {name!r}; there are {', '.join(dict.fromkeys([*names, *OF_PATH]))}."
    )


class Fields:
    """A table's value overrides a sidecar's, which overrides the file's own. Identifiers come out `keyed`."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self.absent: set[str] | None = None
        """If it is a set, a field that no file has is noted there and counts as empty, as another index may have it."""

    @cached_property
    def _secret(self) -> bytes:
        return self._db.value("SELECT key FROM secret")

    def set_secret(self, secret: bytes) -> None:
        """Only for a new index, since what is derived from its files depends on the secret."""
        self._db.query("UPDATE secret SET key = ?", secret)

    def keyed(self, hashed: str) -> str:
        """A stored hash, hashed again with this index's secret so that guessing cannot find the identifier."""
        return hashlib.blake2b(hashed.encode(errors="replace"), key=self._secret, digest_size=16).hexdigest()

    @cached_property
    def _index_name(self) -> str:
        return self.keyed("index")[:8]

    def token_of(self, content: int) -> str:
        """A content's public name. Its digest would let anyone who can guess a file's bytes confirm the guess."""
        return f"{self._index_name}{content:x}"

    def content_of(self, token: str) -> int | None:
        """The content that a token names; None for another index's token."""
        match = re.fullmatch(f"{self._index_name}([0-9a-f]{{1,15}})", token)
        return int(match[1], 16) if match else None

    def with_keyed(self, own: dict[str, Any]) -> dict[str, Any]:
        """A file's own fields, as they are shown."""
        return own | {name: self.keyed(own[name]) for name in HASHED_FIELDS if name in own}

    def metadata(self, files: Iterable[int]) -> dict[int, dict[str, Any]]:
        """Each file's fields."""
        ids = listed(files)
        rows = self._db.query(f"SELECT files.id, metadata {_SHOWN} WHERE files.id IN {EACH}", ids)
        found = {file: self.with_keyed(json.loads(text)) for file, text in rows}
        sql = f"SELECT file, json_remove(metadata, ?) FROM sidecars WHERE file IN {EACH}"
        for file, text in self._db.query(sql, _BOXES_PATH, ids):
            found.setdefault(file, {}).update(json.loads(text))
        for file, name, value in self._db.query(
            f"SELECT file, name, value FROM cells WHERE file IN {EACH} AND name != ? AND NOT hidden",
            ids,
            BOXES,
        ):
            found.setdefault(file, {})[name] = value
        return found

    def boxes(self, files: Iterable[int]) -> dict[int, str]:
        """Of those files that have boxes, their JSON text."""
        ids = listed(files)
        sql = f"SELECT file, json_extract(metadata, ?) AS text FROM sidecars WHERE file IN {EACH} AND text NOT NULL"
        found = dict(self._db.query(sql, _BOXES_PATH, ids))
        sql = f"SELECT file, value FROM cells WHERE file IN {EACH} AND name = ? AND NOT hidden"
        return found | dict(self._db.query(sql, ids, BOXES))

    def boxed(self) -> dict[int, bool]:
        """By the id of each file that has a list of boxes, whether that holds any."""
        sql = "SELECT file, json_extract(metadata, ?) != '[]' AS some FROM sidecars WHERE some NOT NULL"
        found = dict(self._db.query(sql, _BOXES_PATH))
        sql = "SELECT file, value != '[]' FROM cells WHERE name = ? AND NOT hidden"
        return {file: bool(some) for file, some in (found | dict(self._db.query(sql, BOXES))).items()}

    def names(self) -> list[str]:
        own = self._names("own names", self._own_names)
        return sorted(own | self.table_names())

    def table_names(self) -> set[str]:
        """The fields that users' tables give, whose names may hold any character."""
        return self._names("table names", self._table_names)

    def _names(self, key: str, layers: Layers) -> set[str]:
        """The field names that any file has. Each file's list is cached as one value, since the lists are few."""
        lists = self._values(key, layers, bool).as_list
        return {name for names in lists for name in json.loads(names)} - {BOXES}

    def _own_names(self, changes: Changes) -> Iterator[tuple[list[int], list[Any]]]:
        condition, files = changes.among("files.id")
        yield self._arrays(
            f"""SELECT files.id AS file, '' || (SELECT json_group_array(key) FROM (
                SELECT key FROM json_each(contents.metadata) UNION ALL SELECT key FROM json_each(sidecars.metadata)
            )) AS value {_SHOWN} LEFT JOIN sidecars ON file = files.id WHERE {condition}""",
            files,
        )

    def _table_names(self, changes: Changes) -> Iterator[tuple[list[int], list[Any]]]:
        condition, files = changes.among("file")
        sql = f"""SELECT file, '' || json_group_array(name) AS value FROM cells WHERE NOT hidden AND {condition}
            GROUP BY file"""
        yield self._arrays(sql, files)

    def values(self, name: str) -> Values:
        """The field of that name. `folder` is the path of a file's folder, and `name` its own, unless a table's."""
        name = field_name(name)
        found = self._values(f"field {name}", partial(self._layers, name, False), _has_values)
        if not found and name == "name":
            found = self._values("file names", self._file_names, _has_values)
        if not found:
            if self.absent is None:
                raise no_field(name, self.names())
            self.absent.add(name)
        return found

    def _file_names(self, changes: Changes) -> Iterator[tuple[list[int], list[Any]]]:
        condition, files = changes.among("id")
        paths = self._db.query(f"SELECT id, path FROM files WHERE {condition}", files)
        yield (
            [file for file, _ in paths],
            [os.fsdecode(path.rpartition(os.sep.encode())[2]) for _, path in paths],
        )

    def column(self, name: str) -> Column:
        """As `values`, where spellings that differ in letter case are one value, but for a folder's."""
        name, values = field_name(name), self.values(name)
        return self._db.remember(("column", name), lambda: values.column(name != "folder"))

    def common_names(self, name: str, files: Iterable[int]) -> dict[int, str]:
        """For those of the files that have the field, a text that stands for its value in every index."""
        name, column = field_name(name), self.column(name)
        found = {file: str(value) for file in files if (value := column.of(file)) is not None}
        if name in HASHED_FIELDS:  # Each index shows them under its own secret.
            sql = f"SELECT files.id, json_extract(metadata, ?) {_SHOWN} WHERE files.id IN {EACH}"
            stored = self._db.query(sql, f"$.{name}", listed(found))
            found |= {file: own for file, own in stored if own and self.keyed(own) == found[file]}
        return found if name == "folder" else {file: folded(text) for file, text in found.items()}

    def having(self, name: str, common_names: Collection[str]) -> np.ndarray:
        """By file id, whether its value is one of these."""
        values, keyed = self.values(name), map(self.keyed, common_names)
        return np.append(values.among([*common_names, *keyed]), False)[values.codes]

    def own_column(self, name: str) -> Column:
        """The field as the files themselves give it, whatever sidecars and tables say."""
        return self._values(f"own {name}", partial(self._layers, name, True), bool).column(any_case=True)

    def _values(self, key: str, layers: Layers, is_worth: Worth) -> Values:
        def update(changes: Changes) -> Arrays:
            if changes.before and not len(changes.files):
                return changes.before
            found = np.full(len(changes.files), None, object)
            for files, given in layers(changes):
                found[np.searchsorted(changes.files, files)] = np.fromiter(given, object, len(given))
            found[by_id(self._db)["contents"][changes.files] == 0] = None
            return updated_values(changes, found.tolist())

        return self._db.remember(key, lambda: Values(derived(self._db, key, update, is_worth)))

    def _layers(self, name: str, own: bool, changes: Changes) -> Iterator[tuple[list[int], list[Any]]]:
        of_files, changed = changes.among("files.id")
        if name == "folder":
            paths = self._db.query(f"SELECT id, path FROM files WHERE {of_files}", changed)
            folders = [path.rpartition(os.sep.encode())[0] for _, path in paths]
            decoded = {folder: os.fsdecode(folder) or os.sep for folder in set(folders)}
            decoded[SCHEME[:-1].encode()] = SCHEME  # The folder of a key without a slash.
            yield [file for file, _ in paths], [decoded[folder] for folder in folders]
            return
        of_rows, _ = changes.among("file")
        if name.isidentifier():
            # The quoted name rules most rows out before their JSON is parsed.
            field = f"$.{name}", json.dumps(name) + ":", changed
            value, holds = "json_extract(metadata, ?) AS value", "instr(metadata, ?)"
            sql = f"SELECT files.id AS file, {value} {_SHOWN} WHERE {holds} AND {of_files}"
            files, values = self._arrays(sql, *field)
            if name in HASHED_FIELDS:
                keyed = {value: self.keyed(value) for value in set(values)}
                values = [keyed[value] for value in values]
            yield files, values
        if not own:
            sql = f"""SELECT file, value FROM sidecars, json_each(metadata)
                WHERE key = ? AND instr(metadata, ?) AND {of_rows}"""
            yield self._arrays(sql, name, json.dumps(name) + ":", changed)
            sql = f"SELECT file, value FROM cells WHERE name = ? AND NOT hidden AND {of_rows}"
            yield self._arrays(sql, name, changed)

    def _arrays(self, sql: str, *parameters: Any) -> tuple[list[int], list[Any]]:
        """The ids and values that `sql` selects. JSON arrays reach Python several times faster than rows."""
        outer = f"SELECT json_group_array(file), json_group_array(value) FROM ({sql})"
        [(files, values)] = self._db.query(outer, *parameters)
        return json.loads(files), json.loads(values)

    def sidecar_stamps(self, files: Iterable[int] | np.ndarray) -> dict[int, str]:
        """Of those files that have a sidecar on record, its stamp."""
        return dict(self._db.query(f"SELECT file, stamp FROM sidecars WHERE file IN {EACH}", listed(files)))

    def with_sidecar(self, stamp: str) -> list[int]:
        """The files that may have a sidecar of this stamp's size and modification time."""
        sql = "SELECT file FROM sidecars WHERE instr(stamp, ?)"
        return [file for (file,) in self._db.query(sql, stamp.rpartition(" ")[0])]

    def set_sidecars(self, rows: Iterable[tuple[int, str | None, Metadata]]) -> None:
        """Replace what is on record with (file, stamp, fields), while `writing`. No stamp means no sidecar."""
        rows = list(rows)
        files = [file for file, _, _ in rows]
        self._db.query(f"DELETE FROM sidecars WHERE file IN {EACH}", listed(files))
        self._db.many(
            "REPLACE INTO sidecars SELECT id, ?, ? FROM files WHERE id = ?",
            ((stamp, json.dumps(fields), file) for file, stamp, fields in rows if stamp is not None),
        )
        self.index_words(files)

    def sources(self) -> dict[str, tuple[set[int], set[str]]]:
        """For each loaded table's path, the files and fields that it has values for."""
        rows = self._db.query(
            f"""SELECT source, json_group_array(DISTINCT file), json_group_array(DISTINCT name) FROM cells
            WHERE NOT {IS_LENT} AND source != ? GROUP BY 1""",
            BY_HAND,
        )
        return {
            os.fsdecode(path): (set(json.loads(files)), set(json.loads(names))) for path, files, names in rows
        }

    def load(
        self,
        source: str,
        columns: Sequence[str],
        cells: Iterable[tuple[int, str, str, bool]],
        replacing: Sequence[str] = (),
        as_last: bool = True,
    ) -> None:
        """Replace what the tables at `source` and `replacing` said with (file, name, value, searched).

        Its cells hide those of the other tables, even where they are empty. Without `as_last`, it keeps its rank.
        """
        touched: set[int] = set()
        for path in (source, *replacing):
            sql = "DELETE FROM cells WHERE source = ? RETURNING file"
            touched.update(self._db.integers(sql, os.fsencode(path)).ravel().tolist())
            self._db.query("DELETE FROM loose_cells WHERE source = ?", os.fsencode(path))
        origin = os.fsencode(source)
        self._db.query(
            """INSERT INTO table_options (source, options, position)
            SELECT ?, '{}', coalesce(max(position), 0) + 1 FROM table_options WHERE true
            ON CONFLICT (source) DO UPDATE SET position = excluded.position WHERE ?""",
            origin,
            as_last,
        )

        def rows() -> Iterator[tuple[Any, ...]]:
            for cell in cells:
                touched.add(cell[0])
                yield *cell, origin

        self._db.many("REPLACE INTO cells VALUES (?, ?, ?, ?, ?, 0)", rows())
        self._db.query(
            """DELETE FROM cells WHERE value = '' AND NOT EXISTS (
                SELECT 1 FROM cells AS other WHERE (other.file, other.name) = (cells.file, cells.name)
                AND other.value != ''
            )"""
        )
        for path in (source, *replacing):  # A column that is now left out must not live on in lent values.
            lent = os.fsencode(path) + b"\0", os.fsencode(path) + b"\1"
            sql = f"DELETE FROM cells WHERE source >= ? AND source < ? AND name NOT IN {EACH} RETURNING file"
            touched.update(self._db.integers(sql, *lent, json.dumps(list(columns))).ravel().tolist())
        self.show_cells(sorted(touched))
        self.purge_words()

    def show_cells(self, files: Iterable[int]) -> None:
        """Once their cells have changed, choose the one to show for each field of these files.

        A correction comes first, then the table that was loaded last. A lent cell only fills a gap.
        """
        ids = list(files)
        positions = dict(self._db.query("SELECT source, position FROM table_options"))
        positions[BY_HAND] = max(positions.values(), default=0) + 1
        contested = self._db.query(
            f"""SELECT file, name, source, value != '', hidden FROM cells WHERE file IN {EACH} AND (
                hidden OR value = '' OR EXISTS (
                    SELECT 1 FROM cells AS other WHERE (other.file, other.name) = (cells.file, cells.name)
                    AND other.source != cells.source
                )
            ) ORDER BY file, name""",
            listed(ids),
        )
        changed = []
        for _, group in itertools.groupby(contested, lambda row: row[:2]):
            rivals = sorted(group, key=lambda row: -positions.get(row[2].partition(b"\0")[0], 0))
            own, lent = ([row for row in rivals if (b"\0" in row[2]) == kind] for kind in (False, True))
            shown = next((row for row in (*own[:1], *lent) if row[3]), None)
            changed += [row[:3] for row in rivals if row[4] != (row is not shown)]
        self._db.many("UPDATE cells SET hidden = NOT hidden WHERE (file, name, source) = (?, ?, ?)", changed)
        self.index_words(ids)

    def options(self, source: str) -> dict[str, Any]:
        """How the table at `source` was last loaded."""
        sql = "SELECT options FROM table_options WHERE source = ?"
        return json.loads(self._db.value(sql, os.fsencode(source)) or "{}")

    def set_options(self, source: str, options: dict[str, Any]) -> None:
        self._db.query(
            """INSERT INTO table_options (source, options) VALUES (?, ?)
            ON CONFLICT (source) DO UPDATE SET options = excluded.options""",
            os.fsencode(source),
            json.dumps(options),
        )

    def purge_words(self) -> None:
        """Merge the full-text index, which until then still holds the words of deleted rows."""
        self._db.query("INSERT INTO words (words) VALUES ('optimize')")
        note_removal(self._db)

    def index_words(self, files: Iterable[int] | np.ndarray) -> None:
        ids = listed(files)
        self._db.query("INSERT INTO edits (file) SELECT value FROM json_each(?)", ids)
        self._db.query(f"DELETE FROM words WHERE rowid IN {EACH}", ids)
        sql = f"SELECT file, group_concat(value, char(10)) FROM ({_TEXTS}) GROUP BY file"
        texts = self._db.query(sql, ids, json.dumps(WORDED_FIELDS))
        sql = "INSERT INTO words (rowid, text) VALUES (?, ?)"
        self._db.many(sql, ((file, searchable(text)) for file, text in texts))

    def texts(self, files: Iterable[int]) -> list[tuple[int, str, str]]:
        """(file, field, text) for each field of these files that is searched by words."""
        ids = listed(files)
        return self._db.query(_TEXTS, ids, json.dumps(WORDED_FIELDS))

    def has_words(self) -> bool:
        return bool(self._db.query("SELECT 1 FROM words LIMIT 1"))


def _has_values(arrays: Arrays) -> bool:
    """Whether a field is worth caching. A request may name any number that no image has."""
    return bool(len(arrays["numbers"]))

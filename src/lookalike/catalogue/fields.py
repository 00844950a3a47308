"""What is known about each file besides its pixels: its own metadata, its sidecar's, users' tables, and their words."""

import hashlib
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..errors import UsageError
from ..images.metadata import Metadata
from .database import EACH, Database, listed
from .files import LAST_FILE_ID
from .text import quoted, searchable

HASHED_FIELDS = ("study", "series", "accession")
WORDED_FIELDS = ("keywords", "caption")
"""Those of a file or its sidecar that are searched by words."""

IS_LENT = "instr(source, x'00')"
"""Of a cell; see `Cells.lend`."""

_SHOWN = "FROM files JOIN contents ON contents.id = files.content"
_MISSING = "(SELECT id FROM files WHERE missing)"
_TEXTS = f"""SELECT file, name, CAST(value AS TEXT) AS value FROM (
    SELECT file, name, value FROM cells WHERE file IN {EACH} AND searched UNION ALL
    SELECT files.id, field.value, coalesce(
        json_extract(sidecars.metadata, '$.' || field.value), json_extract(contents.metadata, '$.' || field.value)
    ) {_SHOWN} LEFT JOIN sidecars ON file = files.id CROSS JOIN json_each(?) AS field WHERE files.id IN {EACH}
) WHERE value IS NOT NULL"""


class Column(NamedTuple):
    """One field of every file, with each distinct value held once. Letter case makes no difference."""

    codes: np.ndarray
    """By file id, the place of its value in `values`; -1 where it has none."""
    values: list[Any]

    def of(self, file: int) -> Any:
        return self.values[self.codes[file]] if file < len(self.codes) and self.codes[file] >= 0 else None


def folded(text: str) -> str:
    """The same for texts that differ only in letter case or Unicode normal form."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def field_name(text: str) -> str:
    """The one spelling under which a column is stored and looked up."""
    return "_".join(folded(text).encode(errors="replace").decode().split())


class Fields:
    """A table's value overrides a sidecar's, and that the file's own. Identifiers come out `keyed`."""

    def __init__(self, database: Database) -> None:
        self._db = database

    @cached_property
    def _secret(self) -> bytes:
        return self._db.value("SELECT key FROM secret")

    def keyed(self, hashed: str) -> str:
        """How a stored hash is shown. Without this index's secret, no trial finds what was hashed."""
        return hashlib.blake2b(hashed.encode(errors="replace"), key=self._secret, digest_size=16).hexdigest()

    @cached_property
    def _index_name(self) -> str:
        return self.keyed("index")[:8]

    def token_of(self, content: int) -> str:
        """How a content is named outside. A digest would let anyone who can guess a file's bytes confirm it."""
        return f"{self._index_name}{content:x}"

    def content_of(self, token: str) -> int | None:
        """None for another index's token."""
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
        for file, text in self._db.query(f"SELECT file, metadata FROM sidecars WHERE file IN {EACH}", ids):
            found.setdefault(file, {}).update(json.loads(text))
        for file, name, value in self._db.query(
            f"SELECT file, name, value FROM cells WHERE file IN {EACH}", ids
        ):
            found.setdefault(file, {})[name] = value
        return found

    def names(self) -> list[str]:
        sql = f"""SELECT key FROM contents, json_each(metadata) WHERE shown > 0
            UNION SELECT key FROM sidecars, json_each(metadata) WHERE file NOT IN {_MISSING}
            UNION SELECT name FROM cells WHERE file NOT IN {_MISSING}"""
        return self._db.remember("field names", lambda: [name for (name,) in self._db.query(sql)])

    def table_names(self) -> set[str]:
        """The fields that users' tables give, whose names may hold any character."""
        sql = "SELECT DISTINCT name FROM cells"
        return self._db.remember("table names", lambda: {name for (name,) in self._db.query(sql)})

    def column(self, name: str) -> Column:
        """The field of that name, or `folder`: the path of the folder that a file is in."""
        name = field_name(name)
        found = self._db.remember(("column", name), lambda: self._column(name, own=False))
        if not found.values:
            raise UsageError(
                f"No image has a field {name!r}; there are {', '.join([*self.names(), 'folder'])}."
            )
        return found

    def own_column(self, name: str) -> Column:
        """The field as the files themselves give it, whatever sidecars and tables say."""
        return self._column(name, own=True)

    def _column(self, name: str, own: bool) -> Column:
        found = np.full((self._db.value(LAST_FILE_ID) or 0) + 1, None, object)
        for files, given in self._layers(name, own):
            found[np.fromiter(files, np.int64, len(files))] = np.fromiter(given, object, len(given))
        found[self._db.integers("SELECT id FROM files WHERE missing").ravel()] = None
        by_file = found.tolist()
        values, places, code_of = list[Any](), dict[str, int](), {None: -1}
        for value in dict.fromkeys(by_file):
            if value is not None:
                spelling = value if name == "folder" else folded(str(value))
                if spelling not in places:
                    places[spelling] = len(values)
                    values.append(value)
                code_of[value] = places[spelling]
        if name == "folder":
            values = [os.fsdecode(value) or os.sep for value in values]
        return Column(np.fromiter(map(code_of.__getitem__, by_file), np.int32, len(by_file)), values)

    def _layers(self, name: str, own: bool) -> Iterator[tuple[list[int], list[Any]]]:
        """Files and their values from each source in turn, the weakest first."""
        if name == "folder":
            paths = self._db.query("SELECT id, path FROM files")
            yield [file for file, _ in paths], [path.rpartition(os.sep.encode())[0] for _, path in paths]
            return
        if name.isidentifier():
            # The quoted name rules most rows out before their JSON is parsed.
            field = f"$.{name}", json.dumps(name) + ":"
            files, values = self._arrays(
                """SELECT files.id AS file, json_extract(metadata, ?) AS value
                FROM contents CROSS JOIN files ON content = contents.id WHERE instr(metadata, ?)""",
                *field,
            )
            if name in HASHED_FIELDS:
                keyed = {value: self.keyed(value) for value in set(values)}
                values = [keyed[value] for value in values]
            yield files, values
            if not own:
                sql = "SELECT file, json_extract(metadata, ?) AS value FROM sidecars WHERE instr(metadata, ?)"
                yield self._arrays(sql, *field)
        if not own:
            yield self._arrays("SELECT file, value FROM cells WHERE name = ?", name)

    def _arrays(self, sql: str, *parameters: Any) -> tuple[list[int], list[Any]]:
        """Two JSON arrays cross into Python several times faster than a tuple for each file."""
        outer = f"SELECT json_group_array(file), json_group_array(value) FROM ({sql})"
        [(files, values)] = self._db.query(outer, *parameters)
        return json.loads(files), json.loads(values)

    def sidecar_stamps(self, files: Iterable[int] | np.ndarray) -> dict[int, str]:
        """Of those files that have a sidecar on record, its stamp."""
        return dict(self._db.query(f"SELECT file, stamp FROM sidecars WHERE file IN {EACH}", listed(files)))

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
            WHERE NOT {IS_LENT} GROUP BY 1"""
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
    ) -> None:
        """Replace what the tables at `source` and `replacing` said with (file, name, value, searched).

        An empty value clears a field, unless its value is lent.
        """
        touched: set[int] = set()
        for path in (source, *replacing):
            sql = "DELETE FROM cells WHERE source = ? RETURNING file"
            touched.update(self._db.integers(sql, os.fsencode(path)).ravel().tolist())
            self._db.query("DELETE FROM loose_cells WHERE source = ?", os.fsencode(path))
        origin = os.fsencode(source)

        def rows() -> Iterator[tuple[Any, ...]]:
            for cell in cells:
                touched.add(cell[0])
                yield *cell, origin

        self._db.many(
            f"""INSERT INTO cells VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
            SET value = excluded.value, searched = excluded.searched, source = excluded.source
            WHERE excluded.value != '' OR NOT {IS_LENT}""",
            rows(),
        )
        self._db.query("DELETE FROM cells WHERE value = ''")
        for path in (source, *replacing):  # A column that is now left out must not live on in lent values.
            lent = os.fsencode(path) + b"\0", os.fsencode(path) + b"\1"
            sql = f"DELETE FROM cells WHERE source >= ? AND source < ? AND name NOT IN {EACH} RETURNING file"
            touched.update(self._db.integers(sql, *lent, json.dumps(list(columns))).ravel().tolist())
        self.index_words(sorted(touched))
        self.purge_words()

    def options(self, source: str) -> dict[str, Any]:
        """How the table at `source` was last loaded."""
        sql = "SELECT options FROM table_options WHERE source = ?"
        return json.loads(self._db.value(sql, os.fsencode(source)) or "{}")

    def set_options(self, source: str, options: dict[str, Any]) -> None:
        self._db.query("REPLACE INTO table_options VALUES (?, ?)", os.fsencode(source), json.dumps(options))

    def purge_words(self) -> None:
        """Until this is done, the full-text index still holds the words of deleted rows."""
        self._db.query("INSERT INTO words (words) VALUES ('optimize')")

    def index_words(self, files: Iterable[int] | np.ndarray) -> None:
        ids = listed(files)
        self._db.query(f"DELETE FROM words WHERE rowid IN {EACH}", ids)
        sql = f"SELECT file, group_concat(value, char(10)) FROM ({_TEXTS}) GROUP BY file"
        texts = self._db.query(sql, ids, json.dumps(WORDED_FIELDS), ids)
        sql = "INSERT INTO words (rowid, text) VALUES (?, ?)"
        self._db.many(sql, ((file, searchable(text)) for file, text in texts))

    def texts(self, files: Iterable[int]) -> list[tuple[int, str, str]]:
        """(file, field, text) for each field of these files that is searched by words."""
        ids = listed(files)
        return self._db.query(_TEXTS, ids, json.dumps(WORDED_FIELDS), ids)

    def has_words(self) -> bool:
        return bool(self._db.query("SELECT 1 FROM words LIMIT 1"))

    def count_texts(self) -> int:
        return self._db.remember("texts", lambda: self._db.value("SELECT count(*) FROM words_docsize"))

    def match(self, phrase: str) -> tuple[np.ndarray, np.ndarray]:
        """The files whose text has the phrase, and how prominent it is there: BM25 less the term's idf."""
        [arrays] = self._db.query(
            """WITH found AS MATERIALIZED (
                SELECT rowid AS file, CAST(-1e12 * bm25(words) AS INTEGER) AS score FROM words WHERE words MATCH ?
            ) SELECT json_group_array(file), json_group_array(score) FROM found""",
            quoted(phrase),
        )
        files, scores = (np.array(json.loads(each), np.int64) for each in arrays)
        # FTS5's idf is nearly nothing for a word in half the texts, and differs between synonyms.
        idf = np.log((max(self.count_texts() - len(files), 0) + 0.5) / (len(files) + 0.5))
        return files, scores / (1e12 * (idf if idf > 0 else 1e-6))

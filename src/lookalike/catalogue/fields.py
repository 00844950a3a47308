"""What is known about each file besides its pixels: its own metadata, users' tables, and their words."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import UsageError
from .database import EACH, Database, listed
from .files import LAST_FILE_ID

HASHED_FIELDS = ("study", "series", "accession")
UNSPACED = re.compile("[\u0e01-\u0e30\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af]")
"""Thai, Japanese, Chinese and Korean, where spaces do not divide the words; each character is a token."""

_SHOWN = "FROM files JOIN contents ON contents.id = files.content"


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


def searchable(text: str) -> str:
    """What the full-text index is given, of captions and queries alike."""
    return (
        text.lower()
        if text.isascii()
        else UNSPACED.sub(r" \g<0> ", folded(unicodedata.normalize("NFKC", text)))
    )


def field_name(text: str) -> str:
    """The one spelling under which a column is stored and looked up."""
    return "_".join(folded(text).encode(errors="replace").decode().split())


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

    def table_names(self) -> set[str]:
        """The fields that users' tables give, whose names may hold any character."""
        sql = "SELECT DISTINCT name FROM cells"
        return self._db.remember("table names", lambda: {name for (name,) in self._db.query(sql)})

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
            files = [file for file, _ in paths]
            found = [path.rpartition(os.sep.encode())[0] for _, path in paths]
        else:
            # Two JSON arrays cross into Python several times faster than a tuple for each file.
            [arrays] = self._db.query(
                """SELECT json_group_array(id), json_group_array(coalesce(
                    (SELECT value FROM cells WHERE ? AND file = files.id AND name = ?),
                    (SELECT json_extract(metadata, ?) FROM contents WHERE id = content AND instr(metadata, ?))
                )) FROM files WHERE NOT missing""",
                cells,
                name,
                f"$.{name}" if name.isidentifier() else "$.-",
                json.dumps(name),
            )
            files, found = map(json.loads, arrays)
        values, places, code_of = list[Any](), dict[str, int](), {None: -1}
        for value in dict.fromkeys(found):
            if value is not None:
                shown = os.fsdecode(value) or os.sep if name == "folder" else value
                code_of[value] = places.setdefault(
                    shown if name == "folder" else folded(str(value)), len(places)
                )
                values += [shown] * (len(places) - len(values))
        codes = np.full((self._db.value(LAST_FILE_ID) or 0) + 1, -1, np.int32)
        codes[files] = list(map(code_of.__getitem__, found))
        return Column(codes, values)

    def has_tables(self) -> bool:
        return bool(self._db.query("SELECT 1 FROM cells LIMIT 1"))

    def sources(self) -> dict[str, tuple[set[int], set[str]]]:
        """For each loaded table's path, the files and fields that it has values for."""
        rows = self._db.query(
            "SELECT source, json_group_array(DISTINCT file), json_group_array(DISTINCT name) FROM cells GROUP BY 1"
        )
        return {
            os.fsdecode(path): (set(json.loads(files)), set(json.loads(names))) for path, files, names in rows
        }

    def load(
        self, source: str, cells: Iterable[tuple[int, str, str, bool]], replacing: Sequence[str] = ()
    ) -> None:
        """Replace what the tables at `source` and `replacing` said with (file, name, value, searched).

        An empty value clears a field.
        """
        touched: set[int] = set()
        for path in (source, *replacing):
            sql = "DELETE FROM cells WHERE source = ? RETURNING file"
            touched.update(self._db.integers(sql, os.fsencode(path)).ravel().tolist())
        origin = os.fsencode(source)

        def rows() -> Iterator[tuple[Any, ...]]:
            for cell in cells:
                touched.add(cell[0])
                yield *cell, origin

        self._db.many("REPLACE INTO cells VALUES (?, ?, ?, ?, ?)", rows())
        self._db.query("DELETE FROM cells WHERE value = ''")
        self.index_words(sorted(touched))
        self.purge_words()

    def inherit(self, moves: dict[int, int], clearing: set[int]) -> None:
        """Give each old file's cells to its new one, all at once, as files may have swapped names."""
        cells = self._db.query(f"SELECT * FROM cells WHERE file IN {EACH}", listed(moves))
        self._db.query(f"DELETE FROM cells WHERE file IN {EACH}", listed(clearing))
        self._db.many(
            "REPLACE INTO cells VALUES (?, ?, ?, ?, ?)", [(moves[file], *rest) for file, *rest in cells]
        )
        self.index_words(moves.values())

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
        texts = self._db.query(
            f"""SELECT file, group_concat(value, char(10)) FROM (
                SELECT file, value FROM cells WHERE file IN {EACH} AND searched UNION ALL
                SELECT files.id, json_extract(metadata, '$.keywords') {_SHOWN} WHERE files.id IN {EACH}
            ) WHERE value IS NOT NULL GROUP BY file""",
            ids,
            ids,
        )
        sql = "INSERT INTO words (rowid, text) VALUES (?, ?)"
        self._db.many(sql, ((file, searchable(text)) for file, text in texts))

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
            '"' + phrase.replace('"', '""') + '"',  # Inside double quotes, FTS5 gives no character a meaning.
        )
        files, scores = (np.array(json.loads(each), np.int64) for each in arrays)
        # FTS5's idf is nearly nothing for a word in half the texts, and differs between synonyms.
        idf = np.log((max(self.count_texts() - len(files), 0) + 0.5) / (len(files) + 0.5))
        return files, scores / (1e12 * (idf if idf > 0 else 1e-6))

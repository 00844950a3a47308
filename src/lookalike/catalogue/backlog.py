"""The files that a run has yet to read. They wait on disk, so that memory stays flat."""

import os
from collections.abc import Iterator, Sequence

from ..storage import located
from .database import Database


class Backlog:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._db.query("DROP TABLE IF EXISTS temp.backlog")
        self._db.query("CREATE TEMP TABLE backlog (path BLOB, stamp TEXT)")
        self.length = 0

    def extend(self, rows: Sequence[tuple[str, str]]) -> None:
        with self._db.writing_aside():
            self._db.many(
                "INSERT INTO backlog VALUES (?, ?)", [(os.fsencode(path), stamp) for path, stamp in rows]
            )
        self.length += len(rows)

    def pages(self, size: int) -> Iterator[dict[str, str]]:
        """Each file's stamp by its path."""
        for start in range(0, self.length, size):
            rows = self._db.query("SELECT path, stamp FROM backlog WHERE rowid > ? LIMIT ?", start, size)
            yield {located(os.fsdecode(path), stamp): stamp for path, stamp in rows}

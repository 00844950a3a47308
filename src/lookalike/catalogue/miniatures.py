"""The miniatures of the pictures that have cells. Unlike a thumbnail, one cannot be made again once it is needed."""

from collections.abc import Iterable, Sequence

from .database import EACH, Database, listed

_HAS_CELLS = "EXISTS (SELECT 1 FROM cells WHERE file = files.id)"
_DRAFTS = "CREATE TEMP TABLE IF NOT EXISTS draft_miniatures (content INTEGER PRIMARY KEY, data BLOB)"


class Miniatures:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, contents: Iterable[int]) -> dict[int, bytes]:
        sql = f"SELECT content, data FROM miniatures WHERE content IN {EACH}"
        return dict(self._db.query(sql, listed(contents)))

    def put(self, rows: Iterable[tuple[int, bytes]]) -> None:
        self._db.many("REPLACE INTO miniatures VALUES (?, ?)", rows)

    def put_drafts(self, rows: Sequence[tuple[int, bytes]]) -> None:
        """Hold miniatures in a temporary table, until it is known which pictures get cells."""
        if rows:
            self._db.query(_DRAFTS)
            self._db.many("REPLACE INTO draft_miniatures VALUES (?, ?)", rows)

    def settle(self) -> None:
        """Keep those, drafts too, whose pictures have cells or are yet to be compared with what overwrote them."""
        is_needed = f"EXISTS (SELECT 1 FROM files WHERE files.content = own.content AND {_HAS_CELLS})"
        self._db.query(_DRAFTS)
        self._db.query(f"REPLACE INTO miniatures SELECT * FROM draft_miniatures AS own WHERE {is_needed}")
        self._db.query("DROP TABLE draft_miniatures")
        self._db.query(
            f"""DELETE FROM miniatures WHERE content IN (
                SELECT content FROM miniatures AS own WHERE NOT {is_needed} EXCEPT SELECT former_content FROM arrivals
            )"""
        )

    def lacking(self, files: Iterable[int] | None = None) -> list[int]:
        """Of these files or of all, the shown ones of a single frame that have cells and no miniature."""
        sql = f"""SELECT files.id FROM files JOIN frames ON frames.id = files.content
            WHERE NOT missing AND number IS NULL AND time IS NULL AND {_HAS_CELLS}
            AND files.content NOT IN (SELECT content FROM miniatures) AND files.id IN """
        if files is None:
            return self._db.integers(f"{sql} (SELECT DISTINCT file FROM cells)").ravel().tolist()
        return self._db.integers(f"{sql} {EACH}", listed(files)).ravel().tolist()

    def drop(self, contents: Iterable[int]) -> None:
        self._db.query(f"DELETE FROM miniatures WHERE content IN {EACH}", listed(contents))

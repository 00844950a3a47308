"""The containers that a run has read to their end, and the fields that a run meets in them."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .database import Database

_PAGE = 512


def faults_if_read(database: Database, path: str, state: str) -> dict[str, str] | None:
    """What was skipped in a container, by path, if it was last read in this state."""
    text = database.value(
        "SELECT faults FROM containers WHERE path = ? AND state = ?", os.fsencode(path), state
    )
    return None if text is None else json.loads(text)


def set_read(database: Database, path: str, state: str, faults: dict[str, str]) -> None:
    database.query("REPLACE INTO containers VALUES (?, ?, ?)", os.fsencode(path), state, json.dumps(faults))


class Records:
    """Fields that wait on disk for their pictures, which may come before or after them in a container."""

    def __init__(self, database: Database) -> None:
        self._db, self._unsaved = database, list[tuple[bytes, str]]()
        self._db.query("DROP TABLE IF EXISTS temp.records")
        self._db.query("CREATE TEMP TABLE records (subject BLOB, record TEXT)")
        self._db.query("CREATE INDEX temp.records_by_subject ON records (subject)")
        self.length = 0

    def add(self, subject: str, record: Any) -> None:
        self._unsaved.append((os.fsencode(subject), json.dumps(record)))
        self.length += 1
        if len(self._unsaved) == _PAGE:
            self._save()

    def _save(self) -> None:
        with self._db.writing_aside():
            self._db.many("INSERT INTO records VALUES (?, ?)", self._unsaved)
        self._unsaved = []

    def about(self, subjects: Sequence[str]) -> dict[str, list[Any]]:
        """By subject, in the order of adding."""
        self._save()
        found = defaultdict(list)
        sql = f"SELECT subject, record FROM records WHERE subject IN ({','.join('?' * len(subjects))}) ORDER BY rowid"
        for subject, record in self._db.query(sql, *map(os.fsencode, subjects)):
            found[os.fsdecode(subject)].append(json.loads(record))
        return found

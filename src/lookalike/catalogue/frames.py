"""The pictures inside each content.

Frames and contents share one range of ids, in which a content has the id of its cover frame. So an array by
frame id can be read by content id too, and a collection of single pictures needs no table between the two.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import xxhash

from .database import EACH, Arrays, Database, listed
from .derived import Changes, derived

LAST_FRAME_ID = "SELECT coalesce(max(id), 0) FROM frames"


class Numbered(NamedTuple):
    """The frames of the files that have several, in the order of their contents and numbers."""

    ids: np.ndarray
    contents: np.ndarray
    numbers: np.ndarray


def tiebreak_of(digest: bytes) -> int:
    """A sort key for equally good frames that depends on no name or history. It is never 0."""
    return int.from_bytes(digest[:4]) | 1


class Frames:
    def __init__(self, database: Database) -> None:
        self._db = database

    def length(self) -> int:
        """The length of every array by frame id."""
        return self._db.remember("frames", lambda: self._db.value(LAST_FRAME_ID) + 1)

    def numbered(self) -> Numbered:
        sql = "SELECT id, content, number FROM frames WHERE number NOT NULL ORDER BY content, number"
        read = partial(self._db.remember_of_frames, "numbered", lambda: Numbered(*self._db.integers(sql).T))
        return self._db.remember("numbered frames", read)

    def contents(self, frames: np.ndarray) -> np.ndarray:
        """The content of each of these frames."""
        numbered = self.numbered()
        if not len(numbered.ids):
            return frames
        return self._db.remember("frames' contents", lambda: self.spread(np.arange(self.length())))[frames]

    def spread(self, by_content: np.ndarray) -> np.ndarray:
        """An array by frame id, in which each frame has its content's value."""
        numbered = self.numbered()
        if not len(numbered.ids):
            return by_content
        by_frame = by_content.copy()
        by_frame[numbered.ids] = by_content[numbered.contents]
        return by_frame

    def numbers(self, frames: Iterable[int] | np.ndarray) -> dict[int, int]:
        """The numbers of those frames whose files have several."""
        if not len(self.numbered().ids):
            return {}
        sql = f"SELECT id, number FROM frames WHERE id IN {EACH} AND number NOT NULL"
        return dict(self._db.query(sql, listed(frames)))

    def numbers_by_content(self, frames: np.ndarray) -> dict[int, list[int]]:
        """The same numbers, rising, for each content."""
        numbered, found = self.numbered(), dict[int, list[int]]()
        for content, number in np.c_[numbered.contents, numbered.numbers][
            np.isin(numbered.ids, frames)
        ].tolist():
            found.setdefault(content, []).append(number)
        return found

    def find(self, content: int, number: int | None) -> int | None:
        """The id of a content's frame, or of its cover; None if that frame is not kept."""
        if number is None:
            return content
        return self._db.value("SELECT id FROM frames WHERE content = ? AND number = ?", content, number)

    def by_number(self, content: int) -> dict[int, int]:
        """The ids of a content's frames; none unless it is known to have several."""
        return dict(
            self._db.query("SELECT number, id FROM frames WHERE content = ? AND number NOT NULL", content)
        )

    def pending(self, name: str, select: str) -> np.ndarray:
        """The frames that a query selects, rising. Under one `name`, a frame that it has let go must not return."""

        def update(changes: Changes) -> Arrays:
            absent, (last,) = changes.before.get("absent", ()), changes.before.get("last", [0])
            sql = f"{select} AND frames.id IN {EACH} UNION ALL {select} AND frames.id > ? ORDER BY 1"
            found = self._db.integers(sql, listed(absent), int(last)).ravel()
            return {"absent": found, "last": np.array([self._db.value(LAST_FRAME_ID)])}

        return derived(self._db, name, update)["absent"]

    def tiebreaks(self) -> np.ndarray:
        """By frame id, its `tiebreak_of`."""

        def update(changes: Changes) -> Arrays:
            old = changes.before.get("tiebreaks", np.zeros(1, np.int64))
            found = np.r_[old, self.tiebreaks_between(len(old), self._db.value(LAST_FRAME_ID) + 1)]
            if 0 in changes.files:
                found[self.dropped()] = 0
            return {"tiebreaks": found}

        return derived(self._db, "tiebreaks", update)["tiebreaks"]

    def tiebreaks_between(self, start: int, stop: int) -> np.ndarray:
        sql = "SELECT tiebreak FROM frames WHERE id >= ? AND id < ? ORDER BY id"
        return self._db.integers(sql, start, stop).ravel()

    def add_covers(self, rows: Iterable[tuple[int, bytes]]) -> None:
        """Record the cover frame of each new (content, digest)."""
        self._db.many(
            "INSERT INTO frames (id, content, tiebreak) VALUES (?, ?, ?)",
            [(content, content, tiebreak_of(digest)) for content, digest in rows],
        )

    def number(self, content: int, digest: bytes, numbers: Sequence[int]) -> None:
        """Record which frames of a file with several are kept, the cover's number first."""
        [(former, time)] = self._db.query("SELECT number, time FROM frames WHERE id = ?", content)
        if former not in (None, numbers[0]):  # Newer decoders chose another cover, so the two change places.
            self._db.query("UPDATE frames SET number = NULL WHERE id = ?", content)
            sql = "UPDATE frames SET number = ?, time = ? WHERE content = ? AND number = ?"
            self._db.query(sql, former, time, content, numbers[0])
        self._db.query("UPDATE frames SET number = ? WHERE id = ?", numbers[0], content)
        self._db.many(
            "INSERT OR IGNORE INTO frames (content, number, tiebreak) VALUES (?, ?, ?)",
            [(content, each, tiebreak_of(xxhash.xxh3_64_digest(digest, each))) for each in numbers[1:]],
        )
        self._db.note_frames()

    def set_times(self, rows: Iterable[tuple[float, int]]) -> None:
        """Record the (seconds, frame) of a video's frames."""
        self._db.many("UPDATE frames SET time = ? WHERE id = ?", rows)

    def times(self, frames: np.ndarray) -> dict[int, float]:
        """The seconds of those frames that are a video's."""
        return dict(
            self._db.query(
                f"SELECT id, time FROM frames WHERE id IN {EACH} AND time NOT NULL", listed(frames)
            )
        )

    def blank(self, frames: Sequence[int]) -> None:
        """Of a dropped content's frames only the ids stay, so that they are not used again."""
        self._db.query(f"UPDATE frames SET tiebreak = 0, time = NULL WHERE id IN {EACH}", listed(frames))

    def dropped(self) -> np.ndarray:
        """The frames of the contents that were dropped."""
        sql = "SELECT id FROM contents INDEXED BY contents_not_shown WHERE shown = 0 AND digest IS NULL"
        return np.array(self.of_contents(self._db.integers(sql).ravel().tolist()), np.int64)

    def of_contents(self, contents: Iterable[int]) -> list[int]:
        """The ids of all frames of these contents."""
        covers = list(contents)
        sql = f"SELECT id FROM frames WHERE content IN {EACH} AND number NOT NULL AND id != content"
        return [*covers, *self._db.integers(sql, listed(covers)).ravel().tolist()]

"""The words that were read in pictures, by frame, and whether the index reads them."""

import json
from collections.abc import Iterable, Mapping

import numpy as np

from .database import EACH, Database, listed
from .fields import Fields
from .files import Files
from .frames import Frames
from .text import NEGATED, tokens

OCR = "ocr"
"""Its name among the methods that can be removed."""

Line = list[tuple[str, int, int, int, int]]
"""Each word, with its x, y, width and height."""
Lines = list[Line]

_ANIMATION_FRAMES = 32
_FORMAT = "json_extract(metadata, '$.format')"
# A scan's pixels may name its patient.
_UNREAD = f"""SELECT frames.id FROM frames JOIN contents ON contents.id = content
    WHERE NOT EXISTS (SELECT 1 FROM ocr WHERE frame = frames.id) AND time IS NULL
    AND {_FORMAT} NOT IN ('DICOM', 'NIFTI')
    AND (frames.id = content OR number < {_ANIMATION_FRAMES} OR {_FORMAT} IN ('TIFF', 'DCX'))"""


class Ocr:
    """All that changes it is called while `writing`."""

    def __init__(self, database: Database, fields: Fields) -> None:
        self._db, self._fields = database, fields

    def is_on(self) -> bool:
        return bool(self._db.query("SELECT 1 FROM ocr_setting"))

    def turn_on(self) -> None:
        if not self.is_on():
            self._db.query("INSERT INTO ocr_setting DEFAULT VALUES")

    def turn_off(self) -> None:
        self._db.query("DELETE FROM ocr_setting")
        dropped = self._db.query("DELETE FROM ocr RETURNING content, text != ''")
        self._index(content for content, has_text in dropped if has_text)
        self._fields.purge_words()

    def lacking(self) -> np.ndarray:
        """The shown frames that are still to be read, in rising order."""
        if (token := self._db.value("SELECT token FROM ocr_setting")) is None:
            return np.zeros(0, np.int64)
        frames = Frames(self._db).pending(f"unread {token}", _UNREAD)
        return frames[Files(self._db).shown_contents()[Frames(self._db).contents(frames)]]

    def put(self, pages: Mapping[tuple[int, int], Lines]) -> None:
        """The lines of each (frame, content). A frame without any is recorded too, so that it is read only once."""
        self._db.many(
            "REPLACE INTO ocr VALUES (?, ?, ?, ?)",
            ((*ids, _text(lines), json.dumps(lines, separators=(",", ":"))) for ids, lines in pages.items()),
        )
        self._index(content for (_, content), lines in pages.items() if lines)

    def pages(self, file: int) -> list[tuple[int | None, Lines]]:
        """The number and lines of each of a file's frames that has any."""
        sql = """SELECT number, lines FROM files JOIN ocr USING (content) JOIN frames ON frames.id = frame
            WHERE files.id = ? AND text != '' ORDER BY number"""
        return [(number, json.loads(lines)) for number, lines in self._db.query(sql, file)]

    def drop(self, contents: Iterable[int]) -> None:
        ids = listed(contents)
        self._db.query(f"DELETE FROM ocr WHERE content IN {EACH}", ids)
        # Those that stay in the index are to be read again, which only a new token tells `lacking`.
        stay = f"SELECT 1 FROM contents WHERE id IN {EACH} AND digest NOT NULL"
        self._db.query(f"UPDATE ocr_setting SET token = random() WHERE EXISTS ({stay})", ids)

    def _index(self, contents: Iterable[int]) -> None:
        files = self._db.integers(f"SELECT id FROM files WHERE content IN {EACH}", listed(contents))
        self._fields.index_words(files.ravel())


def _text(lines: Lines) -> str:
    """What a line denies follows by itself: unlike a caption, the sign NO PARKING is a match for "parking"."""
    text = "\n".join(" ".join(word[0] for word in line) for line in lines)
    return "\n".join([text, *(word.removeprefix(NEGATED) for word in tokens(text) if word[0] == NEGATED)])

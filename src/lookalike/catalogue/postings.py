"""Postings: the positions of words in the files' texts, from the full-text index, and their BM25 weights.

FTS5's own `bm25` looks each text's length up on disk, which for a common word takes a tenth of a second.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from .database import Arrays, Database
from .derived import Changes, derived, derived_on_disk
from .matching import stems

COMMON = 5_000
"""A word that stands so often is kept on disk."""
_K1, _B = 1.2, 0.75
_FILE_BITS = 32
"""A word's place is its file's id shifted by so much, plus its offset in the text."""


class _Texts(NamedTuple):
    number: int
    damping: np.ndarray
    """By file id, BM25's term for the length of its text."""


class Postings:
    def __init__(self, database: Database) -> None:
        self._db = database

    def count_texts(self) -> int:
        return self._texts().number

    def match(self, phrase: str) -> tuple[np.ndarray, np.ndarray]:
        """The sorted ids of the files whose text has the phrase, and its BM25 weight in each, without the idf."""
        places = None
        for offset, stem in enumerate(stems(phrase)):
            if places is None:
                places = self._places(stem)
            elif len(places):
                places = _shared(places, self._places(stem) - offset)
        if places is None or not len(places):
            return np.zeros(0, np.int64), np.zeros(0, np.float32)
        files = places >> _FILE_BITS
        edges = np.flatnonzero(np.r_[True, files[1:] != files[:-1], True])
        files, counts = files[edges[:-1]], np.diff(edges).astype(np.float32)
        return files, counts * (_K1 + 1) / (counts + self._texts().damping[files])

    def prepare(self) -> None:
        """Compute the arrays that are cached on disk."""
        self._texts()
        for (stem,) in self._db.query("SELECT term FROM word_counts WHERE cnt >= ?", COMMON):
            self._places(stem)

    def _places(self, stem: str) -> np.ndarray:
        read = partial(self._read_places, stem)
        return derived_on_disk(self._db, f"word {stem}", read, lambda found: len(found["places"]) >= COMMON)[
            "places"
        ]

    def _read_places(self, stem: str, changes: Changes) -> Arrays:
        if changes.before and not len(changes.files):
            return changes.before
        sql = f"SELECT group_concat((doc << {_FILE_BITS}) + offset, ' ') FROM word_places WHERE term = ?"
        return {"places": np.sort(np.fromstring(self._db.value(sql, stem) or "", np.int64, sep=" "))}

    def _texts(self) -> _Texts:
        def compute() -> _Texts:
            lengths = derived(self._db, "text lengths", self._read_lengths)["lengths"]
            number = int(np.count_nonzero(lengths >= 0))
            mean = int(lengths.clip(0).sum()) / max(number, 1) or 1
            return _Texts(number, lengths.astype(np.float32) * (_K1 * _B / mean) + _K1 * (1 - _B))

        return self._db.remember("texts", compute)

    def _read_lengths(self, changes: Changes) -> Arrays:
        """Each file's text length in words; -1 for a file without a text."""
        lengths, (condition, files) = changes.by_file("lengths", np.int32(-1)), changes.among("rowid")
        count = "length(text) - length(replace(text, ' ', '')) + (text != '')"
        ids, found = self._db.integers(f"SELECT rowid, {count} FROM words WHERE {condition}", files).T
        lengths[ids] = found
        return {"lengths": lengths}


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The intersection of two sorted arrays."""
    fewer, more = sorted((first, second), key=len)
    return fewer[more.take(np.searchsorted(more, fewer), mode="clip") == fewer]

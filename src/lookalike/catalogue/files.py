"""Folders, files and their contents in the catalogue.

Paths are stored as the bytes that the file system uses, so that any name survives.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ..disk import digest_of
from ..storage import located, size_in, stamp_at
from ..storage.keyed import SCHEME, KeyedPath
from . import listing
from .database import EACH, Database, listed
from .derived import LAST_FILE_ID
from .frames import LAST_FRAME_ID, Frames

READER_VERSION = 4
"""Raise it when the decoders give other pixels, frames or fields; the next run then reads each file again."""
COMPARABLE_READER = 3
"""The oldest reader whose vectors of scans compare with today's. Raise it when scans get other pixels."""

_PAGE = 65_536
BENEATH = "path >= ? AND path < ?"
_FILE = (
    "SELECT files.id, path, stamp, content, missing, digest FROM files JOIN contents ON contents.id = content"
)


class State(IntEnum):
    SHOWN = 0
    MISSING = 1
    MOVED = 2
    """Its folder is away, and seems to have been indexed in a new place."""


class File(NamedTuple):
    id: int
    path: str
    stamp: str
    content: int
    missing: int
    """A `State`."""
    digest: bytes

    @property
    def size(self) -> int:
        return size_in(self.stamp)

    @property
    def modified_ns(self) -> int:
        return int(self.stamp.split()[1])


class Root(NamedTuple):
    excludes: list[str]
    offline: bool
    identity: str = ""
    """Its device and inode, when it was last within reach."""
    named: bool | None = None
    """False for a link or mount that a walk came upon; None if an older version did not record it."""
    archives: bool = False
    """Whether the containers in it are read."""


def bounds(folder: str) -> tuple[bytes, bytes]:
    """The parameters of `BENEATH`."""
    prefix = os.fsencode(os.path.join(folder, ""))
    return prefix, prefix[:-1] + bytes([prefix[-1] + 1])


class Files:
    def __init__(self, database: Database) -> None:
        self._db = database

    def _select(self, condition: str, *parameters: Any) -> list[File]:
        rows = self._db.query(f"{_FILE} WHERE {condition}", *parameters)
        return [
            File(id, self._located(os.fsdecode(path), stamp), stamp, content, state, digest)
            for id, path, stamp, content, state, digest in rows
        ]

    def _located(self, path: str, stamp: str) -> str:
        return KeyedPath(path, stamp, self._db.folder) if path.startswith(SCHEME) else located(path, stamp)

    def roots(self) -> dict[str, Root]:
        sql = "SELECT path, excludes, offline, identity, named, archives FROM roots ORDER BY path"
        return {
            os.fsdecode(path): Root(
                json.loads(excludes),
                bool(offline),
                identity,
                None if named is None else bool(named),
                bool(archives),
            )
            for path, excludes, offline, identity, named, archives in self._db.query(sql)
        }

    def set_roots(self, roots: dict[str, Root]) -> None:
        known = self.roots()
        self._db.many(
            "REPLACE INTO roots VALUES (?, ?, ?, ?, ?, ?)",
            [
                (os.fsencode(path), json.dumps(root.excludes), *root[1:])
                for path, root in roots.items()
                if root != known.get(path)
            ],
        )

    def by_ids(self, ids: Iterable[int] | np.ndarray) -> list[File]:
        return self._select(f"files.id IN {EACH} ORDER BY files.id", listed(ids))

    def paths(self, ids: np.ndarray) -> list[tuple[int, str]]:
        """(id, path), at a fraction of the cost of `by_ids`."""
        rows = self._db.query(f"SELECT id, path FROM files WHERE id IN {EACH}", listed(ids))
        return [(file, os.fsdecode(path)) for file, path in rows]

    def by_paths(self, paths: Sequence[str]) -> dict[str, File]:
        found = self._select(f"path IN ({','.join('?' * len(paths))})", *map(os.fsencode, paths))
        return {file.path: file for file in found}

    def of_contents(self, contents: Iterable[int] | np.ndarray) -> dict[int, list[File]]:
        """The files that show each content, in the order of their paths."""
        found: dict[int, list[File]] = {}
        for file in self._select(f"content IN {EACH} AND NOT missing ORDER BY path", listed(contents)):
            found.setdefault(file.content, []).append(file)
        return found

    def with_stems(self, stems: Sequence[str]) -> list[File]:
        """The shown files whose path is one of `stems`, alone or with extensions."""
        ranges = [(stem, stem + b".", stem + b"/") for stem in map(os.fsencode, stems)]
        condition = " OR ".join([f"path = ? OR ({BENEATH})"] * len(ranges))
        found = self._select(condition, *(end for each in ranges for end in each))
        return sorted((file for file in found if not file.missing), key=lambda file: file.path)

    def every(self) -> Iterator[File]:
        """All shown files, in the order of their paths."""
        after = b""
        while page := self._select("path > ? AND NOT missing ORDER BY path LIMIT 4096", after):
            yield from page
            after = os.fsencode(page[-1].path)

    def shown(self) -> np.ndarray:
        """(file id, content) for every shown file, in the order of their paths."""

        def compute() -> np.ndarray:
            ids = listing.by_path(self._db)
            contents = self.contents()[ids]
            return np.stack([ids, contents]).compress(contents > 0, axis=1).T

        return self._db.remember("shown files", compute)

    def contents(self) -> np.ndarray:
        """By file id, its content if it is shown, or else 0."""
        return listing.by_id(self._db)["contents"]

    def first_after(self, path: str) -> int | None:
        """The shown file that follows `path`, which need not be indexed."""
        sql = "SELECT id FROM files WHERE path > ? AND NOT missing ORDER BY path LIMIT 1"
        return self._db.value(sql, os.fsencode(path))

    def stamps_digest(self) -> str:
        """A hash of the current stamps of the shown files and of their folders."""
        paths = [path for _, path in self.paths(self.shown()[:, 0])]
        folders = dict.fromkeys(map(os.path.dirname, paths))
        return digest_of("\n".join(map(stamp_at, [*paths, *folders])).encode()).hex()

    def shown_contents(self) -> np.ndarray:
        """By frame id, whether it is the id of a content that some file shows."""

        def compute() -> np.ndarray:
            frames = Frames(self._db)
            shown, numbered = np.ones(frames.length(), bool), frames.numbered()
            shown[0] = shown[self._db.integers("SELECT id FROM contents WHERE shown = 0")] = False
            shown[numbered.ids[numbered.ids != numbered.contents]] = False
            return shown

        return self._db.remember("shown contents", compute)

    def ids_within(self, path: str, *states: State) -> np.ndarray:
        """The file at `path`, or all beneath it; with `states`, only those in one of them."""
        return self._db.integers(
            f"SELECT id FROM files WHERE (path = ? OR {BENEATH}) AND missing IN {EACH}",
            os.fsencode(path),
            *bounds(path),
            listed(states or State),
        ).ravel()

    def count_beneath(self, folder: str, state: State) -> int:
        sql = f"SELECT id FROM files WHERE {BENEATH} ORDER BY path {{}} LIMIT 1"
        first, last = (self._db.value(sql.format(way), *bounds(folder)) for way in ("ASC", "DESC"))
        if first is None:
            return 0
        ids = listing.by_path(self._db)
        ids = ids[np.argmax(ids == first) : np.argmax(ids == last) + 1]
        return int(np.count_nonzero(listing.by_id(self._db)["states"][ids] == state))

    def last_id(self) -> int:
        return self._db.value(LAST_FILE_ID)

    def last_content(self) -> int:
        return self._db.value("SELECT max(id) FROM contents") or 0

    def counts(self) -> tuple[int, int]:
        """Shown files and missing ones."""
        states = listing.by_id(self._db)["states"]
        return int(np.count_nonzero(states == State.SHOWN)), int(np.count_nonzero(states == State.MISSING))

    def content_of(self, digest: bytes) -> int | None:
        return self._db.value("SELECT id FROM contents WHERE digest = ?", digest)

    def digests(self, contents: Iterable[int] | np.ndarray) -> dict[int, bytes]:
        return dict(self._db.query(f"SELECT id, digest FROM contents WHERE id IN {EACH}", listed(contents)))

    def shown_digests(self) -> tuple[np.ndarray, np.ndarray]:
        """For each shown file, its content and the first 64 bits of its digest."""
        contents = self.contents()[self.contents() > 0]
        starts = np.zeros(self.last_content() + 1, np.int64)
        for start in range(0, len(starts), _PAGE):
            page = self.digests(np.arange(start, start + _PAGE))
            starts[list(page)] = [int.from_bytes((each or b"")[:8], signed=True) for each in page.values()]
        return contents, starts[contents]

    def known_sizes(self, sizes: Iterable[int], last_content: int) -> set[int]:
        """Those of `sizes` that some content up to `last_content` has."""
        exists = "EXISTS (SELECT 1 FROM contents WHERE size = value AND contents.id <= ?)"
        sql = f"SELECT value FROM json_each(?) WHERE {exists}"
        return {size for (size,) in self._db.query(sql, listed(sizes), last_content)}

    def add_contents(self, rows: Sequence[tuple[bytes, int, dict[str, Any]]]) -> dict[bytes, int]:
        """Record each (digest, size, metadata) that is new, with its cover frame. Returns the ids of all."""
        ids, last = self.contents_of([digest for digest, _, _ in rows]), self._db.value(LAST_FRAME_ID)
        new: list[tuple[Any, ...]] = []
        for digest, size, metadata in rows:
            if digest not in ids:
                ids[digest] = last + 1 + len(new)
                new.append((ids[digest], digest, size, json.dumps(metadata), READER_VERSION))
        self._db.many("INSERT INTO contents (id, digest, size, metadata, reader) VALUES (?, ?, ?, ?, ?)", new)
        Frames(self._db).add_covers(row[:2] for row in new)
        return ids

    def outdated_contents(self, reader: int = READER_VERSION) -> np.ndarray:
        """The shown contents that decoders older than `reader` read, in rising order."""
        sql = "SELECT id FROM contents INDEXED BY contents_by_reader WHERE reader < ? AND shown > 0"
        return np.sort(self._db.integers(sql, reader).ravel())

    def reading_of(self, content: int) -> tuple[int, int]:
        """The version of the decoders that read a content, and the number of the frame that they took for its cover."""
        sql = "SELECT reader, coalesce(number, 0) FROM contents JOIN frames USING (id) WHERE id = ?"
        return self._db.query(sql, content)[0]

    def update_contents(self, rows: Iterable[tuple[int, dict[str, Any]]]) -> None:
        """Record the (content, metadata) that today's decoders give."""
        self._db.many(
            "UPDATE contents SET metadata = ?, reader = ? WHERE id = ?",
            [(json.dumps(metadata), READER_VERSION, content) for content, metadata in rows],
        )

    def own_metadata(self, content: int) -> dict[str, Any]:
        """The fields as the file itself gives them, whatever tables say."""
        return json.loads(self._db.value("SELECT metadata FROM contents WHERE id = ?", content))

    def streamed_metadata(self) -> dict[bytes, dict[str, Any]]:
        """By digest, the own fields of the shown videos and volumes."""
        sql = """SELECT digest, metadata FROM contents WHERE shown > 0
            AND (instr(metadata, '"duration": ') OR instr(metadata, '"format": "NIFTI"'))"""
        return {digest: json.loads(text) for digest, text in self._db.query(sql)}

    def contents_of(self, digests: Sequence[bytes]) -> dict[bytes, int]:
        sql = f"SELECT digest, id FROM contents WHERE digest IN ({','.join('?' * len(digests))})"
        return dict(self._db.query(sql, *digests))

    def put(self, rows: Iterable[tuple[str, str, int]]) -> None:
        """Record (path, stamp, content); a known path keeps its id."""
        values = [value for path, *rest in rows for value in (os.fsencode(path), *rest)]
        if values:
            # One statement, as SQLite journals each that fires a trigger.
            self._db.query(
                f"""INSERT INTO files (path, stamp, content) VALUES {",".join(["(?, ?, ?)"] * (len(values) // 3))}
                ON CONFLICT (path) DO UPDATE SET stamp = excluded.stamp, content = excluded.content, missing = 0""",
                *values,
            )

    def set_state(self, ids: Iterable[int] | np.ndarray, state: State) -> None:
        self._db.query(
            f"UPDATE files SET missing = ? WHERE id IN {EACH} AND missing != ?", state, listed(ids), state
        )

    def arrivals(self) -> tuple[list[File], list[tuple[int, File]]]:
        """The arrived files whose content an earlier file has or had; and (former content, file) of changed ones."""
        arrived = self._select(
            """NOT missing AND files.id IN (SELECT file FROM arrivals) AND +content IN (
                SELECT content FROM files WHERE id NOT IN (SELECT file FROM arrivals)
                AND content IN (SELECT content FROM arrivals JOIN files ON id = file)
                UNION SELECT former_content FROM arrivals
                UNION SELECT id FROM loose_cells JOIN contents USING (digest)
            ) ORDER BY files.id"""
        )
        formers = dict(
            self._db.query("SELECT file, former_content FROM arrivals WHERE former_content NOT NULL")
        )
        return arrived, [(formers[file.id], file) for file in self.by_ids(formers)]

    def settle_arrivals(self) -> None:
        self._db.query("DELETE FROM arrivals")

    def drop(self, ids: Iterable[int] | np.ndarray) -> None:
        self._db.query(f"DELETE FROM files WHERE id IN {EACH}", listed(ids))

    def drop_root(self, folder: str) -> None:
        self._db.query("DELETE FROM roots WHERE path = ?", os.fsencode(folder))

    def drop_folder(self, folder: str) -> None:
        """Forget the roots, skips and containers at or beneath `folder`."""
        for table in ("roots", "skips", "containers"):
            self._db.query(
                f"DELETE FROM {table} WHERE path = ? OR {BENEATH}", os.fsencode(folder), *bounds(folder)
            )

    def drop_orphans(self) -> dict[int, bytes]:
        """Blank the contents that no file has; returns the digest that each had."""
        orphans = dict(
            self._db.query(
                """SELECT id, digest FROM contents INDEXED BY contents_not_shown WHERE shown = 0
                AND digest IS NOT NULL AND NOT EXISTS (SELECT 1 FROM files WHERE content = contents.id)"""
            )
        )
        blank = "digest = NULL, size = NULL, metadata = '{}'"
        self._db.query(f"UPDATE contents SET {blank} WHERE id IN {EACH}", listed(orphans))
        return orphans

    def twins(self, ids: Iterable[int] | np.ndarray) -> list[File]:
        """The other files, missing or not, that have the content of these."""
        numbers = listed(ids)
        contents = f"SELECT content FROM files WHERE id IN {EACH}"
        return self._select(f"content IN ({contents}) AND files.id NOT IN {EACH}", numbers, numbers)

    def all_of_contents(self, contents: Iterable[int]) -> list[File]:
        """All files, missing or not, that have these contents."""
        return self._select(f"content IN {EACH} ORDER BY path", listed(contents))

    def skips(self, paths: Sequence[str], reader: str) -> dict[str, tuple[str, str | None]]:
        """The stamp and reason with which `reader` last refused each of these paths."""
        rows = self._db.query(
            f"SELECT path, stamp, reason FROM skips WHERE reader = ? AND path IN ({','.join('?' * len(paths))})",
            reader,
            *map(os.fsencode, paths),
        )
        return {os.fsdecode(path): (stamp, reason) for path, stamp, reason in rows}

    def add_skips(self, rows: Iterable[tuple[str, str, str | None]], reader: str) -> None:
        self._db.many(
            "REPLACE INTO skips VALUES (?, ?, ?, ?)",
            [(os.fsencode(path), stamp, reader, reason) for path, stamp, reason in rows],
        )

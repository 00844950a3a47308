"""Derived arrays: computed from the catalogue's rows, and updated incrementally from its log of edits.

Each belongs to one revision, and the table `edits` says which files differ in a later one. Those of a large index
are also kept on disk, so that a new process need not read a million rows. Whatever is missing, damaged or of
another history is worked out afresh.
"""

import json
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from ..disk import replacing
from ..errors import LookalikeError
from .database import EACH, Arrays, Database, Version, listed

LAYOUT = 2
"""Raise it when any of these arrays would be worked out or written differently."""
SAVED_FROM = 25_000
"""For fewer files, reading the rows takes a small part of any command."""
LAST_FILE_ID = "SELECT coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'files'), 0)"
FEW_CHANGES = 1_000
"""The first search that needs an array catches up with so many files in a few hundredths of a second."""
_ALIGNMENT = 8


class Changes(NamedTuple):
    """What an update has to read."""

    before: Arrays
    """Empty if it starts afresh."""
    files: np.ndarray
    """Those that have been edited, added or dropped since, in rising order. Afresh, all."""
    length: int
    """Of an array by file id."""

    def among(self, column: str) -> tuple[str, str | int]:
        """The condition that a column holds one of the files, and its parameter."""
        return (f"{column} IN {EACH}", listed(self.files)) if self.before else (f"{column} > ?", 0)

    def by_file(self, name: str, blank: np.generic) -> np.ndarray:
        """A copy of the earlier array by file id, at today's length and `blank` for the files to read."""
        array, old = np.full(self.length, blank), self.before.get(name, ())
        array[: len(old)] = old
        array[self.files] = blank
        return array


Update = Callable[[Changes], Arrays]
Worth = Callable[[Arrays], bool]


def derived(database: Database, name: str, update: Update, is_worth: Worth = bool) -> Arrays:
    """The arrays of this name, as of the connection's revision. If worth keeping, they are held for the next."""
    cache = database.cache
    with cache.lock_for(name):
        held = cache.versions.pop(name, None)
        version = (held and _advanced(database, held, update)) or _from_disk(database, name, update, is_worth)
        if is_worth(version.arrays) and not database.is_writing:
            cache.versions[name] = version
    return version.arrays


def derived_on_disk(database: Database, name: str, update: Update, is_worth: Worth) -> Arrays:
    """As `derived`, for those that are too many to hold in memory."""
    return _from_disk(database, name, update, is_worth).arrays


def _from_disk(database: Database, name: str, update: Update, is_worth: Worth) -> Version:
    saved = _load(_file(database, name))
    version = saved and _advanced(database, saved, update)
    if not version:
        length = database.value(LAST_FILE_ID) + 1
        version = Version(database.revision(), length, update(Changes({}, np.arange(length), length)))
    if version is not saved and is_worth(version.arrays):
        _save(database, name, version)
    return version


def _advanced(database: Database, version: Version, update: Update) -> Version | None:
    """That version, updated; None if the log of edits does not reach back to it."""
    if version.revision == database.revision() and not database.is_writing:
        return version
    changes = _changes_since(database, version)
    return changes and Version(database.revision(), changes.length, update(changes))


def _changes_since(database: Database, version: Version) -> Changes | None:
    start = database.value("SELECT id FROM edits WHERE revision = ?", version.revision)
    if start is None:
        return None
    edited = database.integers("SELECT file FROM edits WHERE id > ? AND file NOT NULL", start).ravel()
    length = database.value(LAST_FILE_ID) + 1
    files = np.r_[np.unique(edited[edited < version.length]), np.arange(version.length, length)]
    return Changes(version.arrays, files, length)


def note_removal(database: Database) -> None:
    """Log a removal, while `writing`, so that the arrays are built anew without it. No file has the id 0."""
    database.query("INSERT INTO edits (file) VALUES (0)")


def removed_since(database: Database) -> bool:
    """Whether this snapshot may hold what a user has removed since. Nothing of it may then be saved."""
    with closing(Database(database.folder, create=False)) as now:
        start = now.value("SELECT id FROM edits WHERE revision = ?", database.revision())
        return start is None or bool(now.value("SELECT 1 FROM edits WHERE id > ? AND file = 0", start))


def refresh(database: Database, read_all: Callable[[], None]) -> None:
    """Bring the arrays on disk to this revision and delete older ones, unless little has changed."""
    length, last = database.value(LAST_FILE_ID) + 1, _load(_file(database, "refreshed"))
    changes = last and _changes_since(database, last)
    if changes and len(changes.files) <= FEW_CHANGES and 0 not in changes.files:
        return
    for draft in _folder(database).glob(".*"):  # First, so that none takes the place of a newer file.
        _delete(draft)
    if length > SAVED_FROM:
        database.forget()
        read_all()
    for file in _folder(database).glob("*.bin"):
        if not ((saved := _load(file)) and saved.revision == database.revision()):
            _delete(file)
    _save(database, "refreshed", Version(database.revision(), length, {}))


def clear(database: Database) -> None:
    for file in _folder(database).glob("*"):
        _delete(file)


def _delete(file: Path) -> None:
    with suppress(OSError):  # Windows refuses while a search reads it.
        file.unlink()


def _folder(database: Database) -> Path:
    return database.folder / "derived" / "arrays"


def _file(database: Database, name: str) -> Path:
    spelling = f"{LAYOUT} {name}".encode(errors="surrogatepass")
    return _folder(database) / f"{xxhash.xxh3_128_hexdigest(spelling)}.bin"


def _save(database: Database, name: str, version: Version) -> None:
    """Write a checksum, a line of JSON and the arrays. A failure only costs the next process time."""
    if version.length <= SAVED_FROM or database.is_writing:
        return
    contents = [(key, array.dtype.str, len(array)) for key, array in version.arrays.items()]
    header = json.dumps([version.revision, version.length, contents]).encode()
    parts = [header + b" " * (-(len(header) + 1) % _ALIGNMENT) + b"\n"]
    for array in version.arrays.values():
        parts += [array.tobytes(), bytes(-array.nbytes % _ALIGNMENT)]
    data, file = b"".join(parts), _file(database, name)
    with suppress(OSError, LookalikeError):
        for folder in (file.parent.parent, file.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        with replacing(file) as draft, closing(Database(database.folder, create=False)) as now:
            draft.writelines([xxhash.xxh3_64_digest(data), data])
            # An old snapshot may hold what a user has since removed. If that comes later, `refresh` finds this.
            if now.revision() != version.revision:
                raise LookalikeError("The catalogue has moved on.")


def _load(file: Path) -> Version | None:
    try:
        data = file.read_bytes()
    except OSError:
        return None
    if xxhash.xxh3_64_digest(memoryview(data)[8:]) != data[:8]:
        return None
    start = data.index(b"\n", 8) + 1
    revision, length, contents = json.loads(data[8:start])
    arrays = {}
    for key, dtype, count in contents:
        arrays[key] = np.frombuffer(data, dtype, count, start)
        start += arrays[key].nbytes + -arrays[key].nbytes % _ALIGNMENT
    return Version(revision, length, arrays)

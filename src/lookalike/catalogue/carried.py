"""Table values that a kept file has taken over from a copy that was moved away.

Their source is the table's path, a NUL and the copy's path. So loading the table again, whose row now names no
image, leaves them, and bringing the copy back finds them.
"""

import os

from .catalogue import Catalogue
from .files import File


def carry_values(catalogue: Catalogue, copy: File, kept: File) -> list[str]:
    """Give `kept` the values that only `copy` has. Returns the fields in which the two differ."""
    database = catalogue.database
    own = dict(database.query("SELECT name, value FROM cells WHERE file = ?", kept.id))
    cells = database.query("SELECT name, value, searched, source FROM cells WHERE file = ?", copy.id)
    database.many(
        "INSERT OR IGNORE INTO cells (file, name, value, searched, source) VALUES (?, ?, ?, ?, ?)",
        [(kept.id, *cell, source.partition(b"\0")[0] + _tag(copy.path)) for *cell, source in cells],
    )
    if cells:
        catalogue.fields.index_words([kept.id])
    return [name for name, value, _, _ in cells if own.get(name, value) != value]


def return_values(catalogue: Catalogue, paths: list[str]) -> None:
    """Take the values of the copies at `paths` off the files that were kept."""
    database, tags = catalogue.database, set(map(_tag, paths))
    cells = database.query("SELECT file, name, source FROM cells WHERE instr(source, x'00')")
    theirs = [(file, name) for file, name, source in cells if source[source.index(0) :] in tags]
    database.many("DELETE FROM cells WHERE file = ? AND name = ?", theirs)
    catalogue.fields.index_words({file for file, _ in theirs})


def _tag(path: str) -> bytes:
    return b"\0" + os.fsencode(path)

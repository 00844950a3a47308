"""Every file's content and state, and the order of their paths, as arrays."""

import numpy as np

from .database import Arrays, Database
from .derived import Changes, derived

DROPPED = -1
"""The state of an id that no file has."""


def by_id(database: Database) -> Arrays:
    """By file id: its `states`, and its `contents` if it is shown or else 0."""

    def update(changes: Changes) -> Arrays:
        states, contents = (
            changes.by_file("states", np.int8(DROPPED)),
            changes.by_file("contents", np.int64(0)),
        )
        condition, files = changes.among("id")
        sql = f"SELECT id, missing, iif(missing, 0, content) FROM files WHERE {condition}"
        ids, new_states, new_contents = database.integers(sql, files).T
        states[ids], contents[ids] = new_states, new_contents
        return {"states": states, "contents": contents}

    return derived(database, "files", update)


def by_path(database: Database) -> np.ndarray:
    """The ids of all files, missing or not, in the order of their paths."""

    def update(changes: Changes) -> Arrays:
        if not changes.before or len(changes.files) > changes.length // 8:
            return {"ids": database.integers("SELECT id FROM files ORDER BY path").ravel()}
        # An id keeps its path, so the changed files are taken out and each put back after the one before it.
        condition, files = changes.among("id")
        ids, earlier = database.integers(
            f"""SELECT id, coalesce((SELECT id FROM files WHERE path < own.path ORDER BY path DESC LIMIT 1), 0)
            FROM files AS own WHERE {condition} ORDER BY path""",
            files,
        ).T
        kept = changes.before["ids"][~np.isin(changes.before["ids"], changes.files)]
        after = np.zeros(changes.length, np.int64)
        after[kept] = np.arange(1, len(kept) + 1)
        return {"ids": np.insert(kept, np.maximum.accumulate(after[earlier]), ids)}

    return derived(database, "paths", update)["ids"]

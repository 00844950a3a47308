"""The files that a catalogue of Lightroom Classic refers to. It is SQLite too, and is only read."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

_FILES = """SELECT root.absolutePath || folder.pathFromRoot, file.baseName || '.' || file.extension
    FROM AgLibraryFile AS file JOIN AgLibraryFolder AS folder ON folder.id_local = file.folder
    JOIN AgLibraryRootFolder AS root ON root.id_local = folder.rootFolder"""


def files_in(catalogue: str) -> list[str]:
    """Their real paths; none if it cannot be read. Lightroom locks it while it runs, hence `immutable`."""
    try:
        with closing(sqlite3.connect(Path(catalogue).as_uri() + "?immutable=1", uri=True)) as connection:
            rows = [row for row in connection.execute(_FILES) if all(row)]
    except sqlite3.Error:
        return []
    folders = {folder: os.path.realpath(folder) for folder in {folder for folder, _ in rows}}
    return [os.path.join(folders[folder], name) for folder, name in rows]

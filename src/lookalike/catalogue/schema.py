"""The catalogue's tables, as steps from each format to the next. A released step never changes."""

import json
import os
import secrets
import sqlite3
from collections.abc import Callable

from ..images.slices import series_number
from .text import searchable

APPLICATION_ID = 0x4C4B4C4B

_FORMAT_1 = """
    -- Random tokens that change with each write, so that caches can tell when they are stale.
    CREATE TABLE generation (files INTEGER NOT NULL, vectors INTEGER NOT NULL);
    INSERT INTO generation VALUES (random(), random());

    CREATE TABLE roots (path BLOB PRIMARY KEY, excludes TEXT NOT NULL, offline INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE methods (text TEXT NOT NULL UNIQUE);

    -- One row per distinct file content. Its id is its row in every derived matrix and is never reused:
    -- dropped content leaves a row with no digest.
    CREATE TABLE contents (
        id INTEGER PRIMARY KEY,
        digest BLOB UNIQUE,
        mark INTEGER NOT NULL,
        size INTEGER,
        metadata TEXT NOT NULL,
        shown INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX contents_by_size ON contents (size);
    CREATE INDEX contents_not_shown ON contents (id) WHERE shown = 0;

    CREATE TABLE files (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        path BLOB NOT NULL UNIQUE,
        stamp TEXT NOT NULL,
        content INTEGER NOT NULL REFERENCES contents,
        missing INTEGER NOT NULL DEFAULT 0  -- 1: not found; 2: its folder has moved
    );
    CREATE INDEX files_by_content ON files (content);

    -- Files that are new, back or changed, until a run has looked for where their pictures came from.
    CREATE TABLE arrivals (file INTEGER PRIMARY KEY, former_content INTEGER);

    -- Files that hold no picture, so that they are not read again; no reason means "not an image at all".
    CREATE TABLE skips (path BLOB PRIMARY KEY, stamp TEXT NOT NULL, reader TEXT NOT NULL, reason TEXT);

    -- Each has a table vectors_<id> (content, data). Only imported vectors have a distance here.
    CREATE TABLE descriptors (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL UNIQUE,
        version INTEGER NOT NULL,
        weights TEXT NOT NULL,
        dtype TEXT NOT NULL,
        distance TEXT,
        token INTEGER NOT NULL DEFAULT (random())
    );

    -- What users' tables say about a file.
    CREATE TABLE cells (
        file INTEGER NOT NULL,
        name TEXT NOT NULL,
        value TEXT NOT NULL,
        searched INTEGER NOT NULL,
        source BLOB NOT NULL,
        PRIMARY KEY (file, name)
    ) WITHOUT ROWID;
    CREATE TABLE table_options (source BLOB PRIMARY KEY, options TEXT NOT NULL);
    CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'porter unicode61 remove_diacritics 2');

    CREATE TRIGGER file_added AFTER INSERT ON files BEGIN
        UPDATE contents SET shown = shown + (NOT new.missing) WHERE id = new.content;
        INSERT INTO arrivals VALUES (new.id, NULL);
    END;
    CREATE TRIGGER file_changed AFTER UPDATE OF content, missing ON files BEGIN
        UPDATE contents SET shown = shown - (NOT old.missing) WHERE id = old.content;
        UPDATE contents SET shown = shown + (NOT new.missing) WHERE id = new.content;
        INSERT INTO arrivals SELECT new.id, nullif(old.content, new.content)
        WHERE NOT new.missing AND (old.missing OR old.content != new.content)
        AND NOT EXISTS (SELECT 1 FROM arrivals WHERE file = new.id);
    END;
    CREATE TRIGGER file_dropped AFTER DELETE ON files BEGIN
        UPDATE contents SET shown = shown - (NOT old.missing) WHERE id = old.content;
        DELETE FROM cells WHERE file = old.id;
        DELETE FROM words WHERE rowid = old.id;
    END;
    """

_FORMAT_2 = """
    -- A random token that changes with each write, so that caches can tell when they are stale.
    CREATE TABLE revision (token INTEGER NOT NULL);
    INSERT INTO revision VALUES (random());
    DROP TABLE generation;

    -- The pictures of each content. Vectors belong to frames, and a frame's id is its row in every derived
    -- matrix. One frame, the cover, stands for the whole file and has the content's own id.
    CREATE TABLE frames (
        id INTEGER PRIMARY KEY,
        content INTEGER NOT NULL REFERENCES contents,
        number INTEGER,  -- from 0 in the file's order; NULL unless the file is known to have several
        tiebreak INTEGER NOT NULL
    );
    INSERT INTO frames SELECT id, id, NULL, mark FROM contents;
    CREATE UNIQUE INDEX frames_by_number ON frames (content, number) WHERE number NOT NULL;
    ALTER TABLE contents DROP COLUMN mark;

    -- The version of the decoders that gave its metadata and frames. An older one's file is read again.
    ALTER TABLE contents ADD COLUMN reader INTEGER NOT NULL DEFAULT 1;
    CREATE INDEX contents_by_reader ON contents (reader);

    -- One row. Identifiers are hashed with it before they are shown, so that nobody can find them by trial.
    CREATE TABLE secret (key BLOB NOT NULL);

    -- What a file's sidecar says. Unlike a content's metadata, it does not hold for the file's copies.
    CREATE TABLE sidecars (file INTEGER PRIMARY KEY, stamp TEXT NOT NULL, metadata TEXT NOT NULL);
    CREATE TRIGGER sidecar_dropped AFTER DELETE ON files BEGIN
        DELETE FROM sidecars WHERE file = old.id;
    END;

    -- Its device and inode, when it was last within reach. An empty mount point has others.
    ALTER TABLE roots ADD COLUMN identity TEXT NOT NULL DEFAULT '';

    -- The cells of pictures whose files were overwritten, until they turn up elsewhere or are pruned.
    CREATE TABLE loose_cells (
        digest BLOB NOT NULL,
        path BLOB NOT NULL,
        name TEXT NOT NULL,
        value TEXT NOT NULL,
        searched INTEGER NOT NULL,
        source BLOB NOT NULL,
        PRIMARY KEY (digest, path, name)
    ) WITHOUT ROWID;
    DROP TRIGGER file_changed;
    CREATE TRIGGER file_changed AFTER UPDATE OF content, missing ON files BEGIN
        UPDATE contents SET shown = shown - (NOT old.missing) WHERE id = old.content;
        UPDATE contents SET shown = shown + (NOT new.missing) WHERE id = new.content;
    END;
    -- A file that is back as it was is no arrival. One at a missing file's name cannot be an edit of that.
    CREATE TRIGGER file_overwritten AFTER UPDATE OF content ON files WHEN old.content != new.content BEGIN
        INSERT INTO arrivals SELECT new.id, iif(old.missing, NULL, old.content)
        WHERE NOT EXISTS (SELECT 1 FROM arrivals WHERE file = new.id);
        DELETE FROM loose_cells
        WHERE digest = (SELECT digest FROM contents WHERE id = old.content) AND path = old.path
        AND name IN (SELECT name FROM cells WHERE file = old.id);
        INSERT INTO loose_cells SELECT digest, old.path, name, value, searched, source FROM cells, contents
        WHERE file = old.id AND contents.id = old.content;
        DELETE FROM cells WHERE file = old.id;
    END;

    -- The text comes divided and folded. `unicode61` would divide it again at every vowel mark.
    DROP TABLE words;
    CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'porter ascii');
    INSERT INTO words (rowid, text) SELECT file, searchable(group_concat(value, char(10))) FROM (
        SELECT file, value FROM cells WHERE searched UNION ALL
        SELECT files.id, json_extract(metadata, '$.keywords') FROM files JOIN contents ON contents.id = content
    ) WHERE value IS NOT NULL GROUP BY file;
    """

_FORMAT_3 = """
    ALTER TABLE frames ADD COLUMN time REAL;  -- seconds into a video

    -- The frames of DICOM files and volumes. Those of one series share a number.
    CREATE TABLE slices (
        frame INTEGER PRIMARY KEY,
        series INTEGER NOT NULL,
        position REAL,  -- millimetres along the slice's normal
        ancillary INTEGER NOT NULL DEFAULT 0,  -- a scout, a report or a blank
        outline BLOB  -- the picture, tiny and grey
    );
    CREATE INDEX slices_by_series ON slices (series, ancillary);
    INSERT INTO slices (frame, series)
    SELECT frames.id, series_number(metadata, digest) FROM contents JOIN frames ON frames.id = contents.id
    WHERE instr(metadata, '"format": "DICOM"');

    -- One row at most: which labels to learn, as JSON, and the model that was last fitted to them.
    CREATE TABLE lesson (request TEXT NOT NULL, model TEXT, token INTEGER NOT NULL DEFAULT (random()));
    CREATE TABLE lesson_arrays (name TEXT PRIMARY KEY, dtype TEXT NOT NULL, shape TEXT NOT NULL, data BLOB NOT NULL);
    """


def _logging_edits(*triggers: tuple[str, str, str]) -> str:
    """For each (table, event, file), a trigger that notes the file in `edits`."""
    return "".join(
        f"""CREATE TRIGGER {table}_{event.split()[0].lower()}_logged AFTER {event} ON {table}
    WHEN {file} IS NOT (SELECT file FROM edits ORDER BY id DESC LIMIT 1) BEGIN
        INSERT INTO edits (file) VALUES ({file});
    END;
    """
        for table, event, file in triggers
    )


_FORMAT_4 = """
    -- The latest changes to files and their fields, each write's followed by the revision that it made. New files
    -- are known by their ids.
    CREATE TABLE edits (id INTEGER PRIMARY KEY, file INTEGER, revision TEXT);
    CREATE INDEX edits_by_revision ON edits (revision) WHERE revision NOT NULL;
    INSERT INTO edits (revision) SELECT printf('%016x', token) FROM revision;
    CREATE TRIGGER content_edited AFTER UPDATE OF metadata ON contents WHEN old.metadata != new.metadata BEGIN
        INSERT INTO edits (file) SELECT id FROM files WHERE content = new.id;
    END;
    CREATE VIRTUAL TABLE word_places USING fts5vocab (words, instance);
    CREATE VIRTUAL TABLE word_counts USING fts5vocab (words, row);
    """ + _logging_edits(
    ("files", "UPDATE OF content, missing", "new.id"),
    ("files", "DELETE", "old.id"),
    *[(table, event, "new.file") for table in ("cells", "sidecars") for event in ("INSERT", "UPDATE")],
    *[(table, "DELETE", "old.file") for table in ("cells", "sidecars")],
)

_FORMAT_5 = """
    -- Several tables may give a file one field. All their cells are kept, and one at most is shown.
    CREATE TABLE former_cells AS SELECT * FROM cells;
    DROP TABLE cells;
    CREATE TABLE cells (
        file INTEGER NOT NULL,
        name TEXT NOT NULL,
        value TEXT NOT NULL,  -- empty where it only hides an earlier table's
        searched INTEGER NOT NULL,
        source BLOB NOT NULL,
        hidden INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (file, name, source)
    ) WITHOUT ROWID;
    INSERT INTO cells SELECT *, 0 FROM former_cells;
    DROP TABLE former_cells;

    CREATE TABLE former_cells AS SELECT * FROM loose_cells;
    DROP TABLE loose_cells;
    CREATE TABLE loose_cells (
        digest BLOB NOT NULL,
        path BLOB NOT NULL,
        name TEXT NOT NULL,
        value TEXT NOT NULL,
        searched INTEGER NOT NULL,
        source BLOB NOT NULL,
        PRIMARY KEY (digest, path, name, source)
    ) WITHOUT ROWID;
    INSERT INTO loose_cells SELECT * FROM former_cells;
    DROP TABLE former_cells;

    DROP TRIGGER file_overwritten;
    CREATE TRIGGER file_overwritten AFTER UPDATE OF content ON files WHEN old.content != new.content BEGIN
        INSERT INTO arrivals SELECT new.id, iif(old.missing, NULL, old.content)
        WHERE NOT EXISTS (SELECT 1 FROM arrivals WHERE file = new.id);
        DELETE FROM loose_cells
        WHERE digest = (SELECT digest FROM contents WHERE id = old.content) AND path = old.path
        AND (name, source) IN (SELECT name, source FROM cells WHERE file = old.id);
        INSERT INTO loose_cells SELECT digest, old.path, name, value, searched, source FROM cells, contents
        WHERE file = old.id AND contents.id = old.content;
        DELETE FROM cells WHERE file = old.id;
    END;

    -- The table that was loaded last has the highest position.
    ALTER TABLE table_options ADD COLUMN position INTEGER NOT NULL DEFAULT 0;
    UPDATE table_options SET position = rowid;
    -- A keyed hash of each file name in it that has described a picture; NULL if that was not recorded.
    ALTER TABLE table_options ADD COLUMN used_names BLOB;

    -- 1: the user named it; 0: a link or mount that a walk came upon; NULL: that was not recorded.
    ALTER TABLE roots ADD COLUMN named INTEGER;

    -- Of the pictures that have cells, to tell an edit from another picture once their files are overwritten.
    CREATE TABLE miniatures (content INTEGER NOT NULL UNIQUE, data BLOB NOT NULL);
    """ + _logging_edits(
    ("cells", "INSERT", "new.file"), ("cells", "UPDATE", "new.file"), ("cells", "DELETE", "old.file")
)

_FORMAT_6 = """
    -- Whether the zip, tar and Parquet files in it are read.
    ALTER TABLE roots ADD COLUMN archives INTEGER NOT NULL DEFAULT 0;

    -- Those files that a run has read to their end, so that they need not be listed again while `state` holds.
    CREATE TABLE containers (path BLOB PRIMARY KEY, state TEXT NOT NULL, faults TEXT NOT NULL);

    -- A token that changes only with the slices and the numbered frames, which take long to read.
    ALTER TABLE revision ADD COLUMN frames INTEGER NOT NULL DEFAULT 0;
    UPDATE revision SET frames = random();

    -- One row, while the index reads the words in pictures.
    CREATE TABLE ocr_setting (token INTEGER NOT NULL DEFAULT (random()));
    -- Each frame that has been read: its text as it is searched, and as JSON each line's words with their boxes.
    CREATE TABLE ocr (frame INTEGER PRIMARY KEY, content INTEGER NOT NULL, text TEXT NOT NULL, lines TEXT NOT NULL);
    CREATE INDEX ocr_by_content ON ocr (content);
    """


def _run(connection: sqlite3.Connection, script: str) -> None:
    """Run a script inside the caller's transaction, which `executescript` would end."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            connection.execute(statement)
            statement = ""


def _to_format_1(connection: sqlite3.Connection) -> None:
    _run(connection, _FORMAT_1)


def _to_format_2(connection: sqlite3.Connection) -> None:
    connection.create_function("searchable", 1, searchable)
    _run(connection, _FORMAT_2)
    connection.execute("INSERT INTO secret VALUES (?)", [secrets.token_bytes(32)])
    for (table,) in connection.execute("SELECT id FROM descriptors").fetchall():
        connection.execute(f"ALTER TABLE vectors_{table} RENAME COLUMN content TO frame")
    # In format 1, an absolute pattern named its last parts anywhere in the folder, as a relative one does.
    for root, excludes in connection.execute("SELECT path, excludes FROM roots").fetchall():
        patterns = [each.removeprefix(os.path.join(os.fsdecode(root), "")) for each in json.loads(excludes)]
        sql = "UPDATE roots SET excludes = ? WHERE path = ?"
        connection.execute(sql, [json.dumps(list(filter(None, patterns))), root])


def _to_format_3(connection: sqlite3.Connection) -> None:
    connection.create_function(
        "series_number", 2, lambda text, digest: series_number(json.loads(text), digest)
    )
    _run(connection, _FORMAT_3)


def _to_format_4(connection: sqlite3.Connection) -> None:
    _run(connection, _FORMAT_4)


def _to_format_5(connection: sqlite3.Connection) -> None:
    _run(connection, _FORMAT_5)


def _to_format_6(connection: sqlite3.Connection) -> None:
    _run(connection, _FORMAT_6)


MIGRATIONS: list[Callable[[sqlite3.Connection], None]] = [
    _to_format_1,
    _to_format_2,
    _to_format_3,
    _to_format_4,
    _to_format_5,
    _to_format_6,
]
FORMAT_VERSION = len(MIGRATIONS)

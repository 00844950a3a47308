"""The text of a user's file, or what it is instead."""

import os
import sys
from pathlib import Path

from ..disk import PathLike
from ..errors import LookalikeError
from ..images.signatures import GZIP, VIDEO_DEMUXERS, identify

_SAVE_AGAIN = "save it as UTF-8"
_OTHER_KINDS = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip archive",
    GZIP: "a gzip archive",
    b"PAR1": "a Parquet file",
    b"SQLite format 3\0": "a database",
}


def text_of(data: bytes, path: PathLike, remedy: str = _SAVE_AGAIN) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_text(data, path, remedy) from None
    if "\0" in text:
        raise not_text(data, path, remedy, f"{path} is damaged or its encoding is not UTF-8, as it holds NUL")
    return text


def not_text(data: bytes, path: PathLike, remedy: str = _SAVE_AGAIN, cause: str = "") -> LookalikeError:
    """It names the file's kind if its first bytes tell that, and else the encoding."""
    kind = next((kind for start, kind in _OTHER_KINDS.items() if data.startswith(start)), None)
    if format := identify(data):
        kind = f"a {'video' if format in VIDEO_DEMUXERS else 'picture'} ({format})"
    if kind:
        return LookalikeError(f"{path} is {kind}, not a text file; give another file.")
    return LookalikeError(f"{cause or f'The encoding of {path} is not UTF-8'}; {remedy}.")


def read_paths(file: PathLike) -> list[str]:
    """Read a list of paths, as `--from` does.

    Parameters
    ----------
    file : path
        It has a path on each line, or each ended by NUL. "-" is standard input.

    Returns
    -------
    list of str

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("list.txt").write_text('a.jpg\\n\\n"b c.jpg"\\n')
    >>> lookalike.read_paths("list.txt")
    ['a.jpg', 'b c.jpg']
    """
    try:
        data = sys.stdin.buffer.read() if str(file) == "-" else Path(file).expanduser().read_bytes()
    except OSError as error:
        raise LookalikeError(f"Cannot read the list {file}: {error.strerror}.") from None
    if data.endswith(b"\0") and not data.startswith(b"\xff\xfe") and b"\0\0" not in data:
        return [os.fsdecode(path) for path in data.split(b"\0") if path]
    lines = text_of(data, file).replace("\r", "\n").split("\n")
    return [_unquoted(line.strip()) for line in lines if line.strip()]


def _unquoted(line: str) -> str:
    """Windows' "Copy as path" and spreadsheets add quotes."""
    return line[1:-1] if len(line) > 2 and line[0] == line[-1] == '"' else line

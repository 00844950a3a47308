"""`--from`: a list of paths, as `find` and our `--paths` and `-0` print them."""

import os
import sys
from pathlib import Path

import lookalike


def read_list(file: Path) -> list[str]:
    """A path a line, or each ended by NUL. `-` is standard input."""
    try:
        data = sys.stdin.buffer.read() if str(file) == "-" else file.expanduser().read_bytes()
    except OSError as error:
        raise lookalike.LookalikeError(f"Cannot read the list {file}: {error.strerror}.") from None
    if data.endswith(b"\0") and not data.startswith(b"\xff\xfe") and b"\0\0" not in data:
        return [os.fsdecode(path) for path in data.split(b"\0") if path]
    try:
        lines = data.decode("utf-8-sig").replace("\r", "\n").split("\n")
    except UnicodeDecodeError:
        raise lookalike.LookalikeError(f"The encoding of {file} is not UTF-8; save it as that.") from None
    if any("\0" in line for line in lines):
        raise lookalike.LookalikeError(f"{file} is no list of paths, or its encoding is not UTF-8.")
    return [_unquoted(line.strip()) for line in lines if line.strip()]


def _unquoted(line: str) -> str:
    """Windows' "Copy as path" and spreadsheets add quotes."""
    return line[1:-1] if len(line) > 2 and line[0] == line[-1] == '"' else line

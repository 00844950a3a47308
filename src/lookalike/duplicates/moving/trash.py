"""Putting files in the system's trash, and finding them there again."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from .recycle_bin import RecycleBins
from .transfer import holds


class Trash:
    """Finds trashed files by their bytes, as no system says where it put them. Each trash is listed once."""

    def __init__(self) -> None:
        self._by_size: dict[Path, dict[int, list[Path]]] = {}
        self._bins = RecycleBins()

    def put(self, path: Path) -> None:
        from send2trash import send2trash

        if sys.platform == "win32":
            self._bins.reserve(str(path))
        send2trash(_resolved(path))

    def find(self, origin: Path, size: int, digest: str) -> Path | None:
        origin = _resolved(origin)
        files = [file for folder in _trashes(origin) for file in self._listing(folder).get(size, [])]
        files.sort(key=lambda file: (not _came_from(file, origin), file.name != origin.name))
        return next((file for file in files if holds(file, digest)), None)

    def _listing(self, folder: Path) -> dict[int, list[Path]]:
        if folder not in self._by_size:
            listing = self._by_size[folder] = {}
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    listing.setdefault(entry.stat(follow_symlinks=False).st_size, []).append(Path(entry.path))
        return self._by_size[folder]


def _resolved(path: Path) -> Path:
    """A linked folder may lie on another drive, which has a trash of its own."""
    return Path(os.path.realpath(path.parent), path.name)


def record_of(trashed: Path) -> Path:
    """The file in which the system notes where a trashed one came from."""
    if trashed.name.startswith("$R") and trashed.parent.name != "files":
        return trashed.with_name("$I" + trashed.name[2:])
    return trashed.parent.with_name("info") / f"{trashed.name}.trashinfo"


def _came_from(trashed: Path, origin: Path) -> bool:
    from urllib.parse import quote

    with contextlib.suppress(OSError):
        ending = quote(os.fsencode("/".join(origin.parts[-2:]))).encode()
        return ending + b"\n" in record_of(trashed).read_bytes()
    return False


def _trashes(origin: Path) -> Iterator[Path]:
    """The freedesktop.org, macOS and Windows trashes of the user's home and of the file's drive."""
    drive = next(folder for folder in origin.parents if os.path.ismount(folder) or folder == folder.parent)
    user = os.getuid() if hasattr(os, "getuid") else ""
    yield Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser() / "Trash/files"
    yield Path.home() / ".Trash"
    yield from (drive / name for name in (f".Trash-{user}/files", f".Trash/{user}/files", f".Trashes/{user}"))
    yield from drive.glob("$Recycle.Bin/*/")

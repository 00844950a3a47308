"""Moving one file so that nothing is overwritten, and a whole copy exists at every moment."""

import contextlib
import errno
import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import xxhash

from ..disk import copy_new, same_bytes


def file_digest(path: str | Path) -> str:
    """The digest that the catalogue has for these bytes, in hexadecimal."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def holds(path: str | Path, digest: str) -> bool:
    try:
        return os.path.isfile(path) and file_digest(path) == digest
    except OSError:
        return False


def move_new(source: Path, target: Path) -> None:
    """Raises `FileExistsError` if `target` is taken. After any error the file is still at `source`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        _rename_new(source, target)
        return
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    draft = draft_of(target)
    draft.unlink(missing_ok=True)
    copy_new(source, draft, durable=True)
    try:
        if not same_bytes(source, draft):
            raise OSError(errno.EIO, "its copy on the other drive differs from it")
        _rename_new(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(target.parent)
    _drop_name(source, target)


def draft_of(target: Path) -> Path:
    """Where a file lies while it is copied to another drive."""
    return target.with_name(f".lookalike-{xxhash.xxh3_64_hexdigest(os.fsencode(target.name))}.part")


def _rename_new(source: Path, target: Path) -> None:
    # POSIX's rename replaces what is there, and a hard link never does.
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno == errno.EXDEV:
            raise
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, "another file has that name", str(target)) from None
        os.rename(source, target)  # Cards and many shares have no links.
        return
    _drop_name(source, target)


def _drop_name(source: Path, target: Path) -> None:
    """The file is at both; leave it at `target` or, failing that, at `source`."""
    try:
        source.unlink()
    except OSError:
        if source.exists():
            target.unlink()
        raise


def sync_folder(folder: Path) -> None:
    """Make its new names survive a power cut, where the system can."""
    with contextlib.suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def to_trash(path: Path) -> None:
    from send2trash import send2trash

    # Where a drive has no recycle bin, as shares and cards do not, Windows erases the file without a word.
    if sys.platform == "win32" and not Path(path.anchor, "$Recycle.Bin").is_dir():
        raise OSError(errno.ENOTSUP, "its drive has no recycle bin; use --move-to")
    send2trash(path)


class Trash:
    """Finds trashed files by their bytes, as no system says where it put them. Each trash is listed once."""

    def __init__(self) -> None:
        self._by_size: dict[Path, dict[int, list[Path]]] = {}

    def find(self, origin: Path, size: int, digest: str) -> Path | None:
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

"""Moving one file so that nothing is overwritten, and a whole copy exists at every moment."""

import contextlib
import errno
import os
import stat
from pathlib import Path
from typing import NamedTuple

import xxhash

from ...disk import digest_of
from ...storage import copy_new, is_file, open_file, same_bytes
from ..spare.attributes import read_attributes, write_attributes


class Status(NamedTuple):
    """What a copy to another drive does not keep by itself, and some drives cannot hold."""

    owner: int
    group: int
    mode: int
    attributes: dict[str, str]
    """Their values are in hexadecimal."""

    @classmethod
    def of(cls, path: str | Path) -> "Status":
        status, attributes = os.stat(path), read_attributes(str(path))
        hexadecimal = {name: value.hex() for name, value in attributes.items()}
        return cls(status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode), hexadecimal)

    def give_to(self, path: Path) -> None:
        """As far as the drive and the user's rights allow."""
        if Status.of(path) == self:
            return
        write_attributes(str(path), {name: bytes.fromhex(value) for name, value in self.attributes.items()})
        for owner in self.owner, -1:  # Who may not give a file away may still set its group.
            with contextlib.suppress(OSError, AttributeError):
                os.chown(path, owner, self.group)
                break
        with contextlib.suppress(OSError):
            path.chmod(self.mode)


def file_digest(path: str | Path) -> str:
    """The digest that the catalogue has for these bytes, in hexadecimal."""
    with open_file(path) as file:
        return digest_of(file).hex()


def holds(path: str | Path, digest: str) -> bool:
    try:
        return is_file(path) and file_digest(path) == digest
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
    unlink(draft)
    copy_new(source, draft, durable=True)
    try:
        Status.of(source).give_to(draft)
        if not same_bytes(source, draft):
            raise OSError(errno.EIO, "its copy on the other drive differs from it")
        _rename_new(draft, target)
    finally:
        unlink(draft)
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
        unlink(source, target)
    except OSError:
        if source.exists():
            unlink(target, source)
        raise


def unlink(path: Path, twin: Path | None = None) -> None:
    """Windows unlinks no read-only file. `twin` may be another name of it, and must stay read-only."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        mode = stat.S_IMODE(path.stat().st_mode)
        if mode & stat.S_IWRITE:
            raise
        path.chmod(mode | stat.S_IWRITE)
        try:
            path.unlink()
        finally:
            for name in filter(None, (path, twin)):
                with contextlib.suppress(OSError):
                    name.chmod(mode)


def sync_folder(folder: Path) -> None:
    """Make its new names survive a power cut, where the system can."""
    with contextlib.suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)

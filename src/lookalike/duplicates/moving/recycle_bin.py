"""Whether Windows would really keep a file in its recycle bin. Where it cannot, it erases the file without a word."""

import ctypes
import errno
import os
import re
from contextlib import suppress
from importlib import import_module
from typing import Any

_WINDOWS = r"Software\Microsoft\Windows\CurrentVersion"
_FIXED_DRIVE, _MAX_PATH = 3, 260
_OVERHEAD = 2**16
"""Bytes that a file may take in the bin besides its own, for its record and its last cluster."""


class _Usage(ctypes.Structure):
    _fields_ = [("size", ctypes.c_uint32), ("bytes", ctypes.c_int64), ("items", ctypes.c_int64)]


class RecycleBins:
    """Each drive's is asked once, and then counts what is put in."""

    def __init__(self) -> None:
        self._room: dict[str, int] = {}

    def reserve(self, path: str) -> None:
        """Raises `OSError` unless there is sure to be room for this file."""
        place, size = os.path.realpath(path), os.path.getsize(path) + _OVERHEAD
        try:
            drive = _text_from("GetVolumePathNameW", place)
            if drive not in self._room:
                self._room[drive] = _room_on(drive)
        except (OSError, AttributeError, ImportError):
            raise _refusal("no recycle bin is known to be on for its drive") from None
        if len(place) >= _MAX_PATH:
            raise _refusal("its path is too long for the recycle bin")
        if size > self._room[drive]:  # A full bin erases its oldest files.
            raise _refusal("the recycle bin of its drive is too small or too full")
        self._room[drive] -= size


def _refusal(cause: str) -> OSError:
    return OSError(errno.ENOTSUP, f"{cause}; move it to a folder instead")


def _library(name: str) -> Any:
    return getattr(vars(ctypes).get("windll"), name)


def _text_from(function: str, path: str) -> str:
    text = ctypes.create_unicode_buffer(2**15)
    if not getattr(_library("kernel32"), function)(path, text, len(text)):
        raise OSError(function)
    return text.value


def _setting(hive: str, key: str, name: str) -> int | None:
    registry = import_module("winreg")
    with (
        suppress(FileNotFoundError),
        registry.OpenKey(getattr(registry, hive), rf"{_WINDOWS}\{key}") as opened,
    ):
        return registry.QueryValueEx(opened, name)[0]
    return None


def _room_on(drive: str) -> int:
    """Bytes. Raises `OSError` for a share or a card, and where the bin is off or its size is not on record."""
    is_ruled = any(
        _setting(hive, r"Policies\Explorer", policy)
        for hive in ("HKEY_CURRENT_USER", "HKEY_LOCAL_MACHINE")
        for policy in ("NoRecycleFiles", "RecycleBinSize")
    )
    if is_ruled or _library("kernel32").GetDriveTypeW(drive) != _FIXED_DRIVE:
        raise OSError(drive)
    volume = re.sub(r"^[^{]*|[^}]*$", "", _text_from("GetVolumeNameForVolumeMountPointW", drive))
    is_off, megabytes = (
        _setting("HKEY_CURRENT_USER", rf"Explorer\BitBucket\Volume\{volume}", name)
        for name in ("NukeOnDelete", "MaxCapacity")
    )
    usage = _Usage(ctypes.sizeof(_Usage))
    if is_off or not megabytes or _library("shell32").SHQueryRecycleBinW(drive, ctypes.pointer(usage)):
        raise OSError(drive)
    return megabytes * 2**20 - usage.bytes

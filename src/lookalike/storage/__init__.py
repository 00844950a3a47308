"""Listing, stamping and opening pictures and their sidecars, wherever they are stored."""

from .base import Entry, Stat, Storage, same_size_and_time, size_in
from .copying import copy_into, copy_new
from .paths import (
    absolute,
    exists,
    file_id,
    folder_id,
    is_dir,
    is_file,
    is_link,
    is_local,
    is_readable,
    lexists,
    list_names,
    resolve,
    scan,
    stamp_at,
    stat,
)
from .reading import mapped, open_file, read_bytes, read_head, same_bytes
from .registry import registered, storage_for

__all__ = [
    "Entry",
    "Stat",
    "Storage",
    "absolute",
    "copy_into",
    "copy_new",
    "exists",
    "file_id",
    "folder_id",
    "is_dir",
    "is_file",
    "is_link",
    "is_local",
    "is_readable",
    "lexists",
    "list_names",
    "mapped",
    "open_file",
    "read_bytes",
    "read_head",
    "registered",
    "resolve",
    "same_bytes",
    "same_size_and_time",
    "scan",
    "size_in",
    "stamp_at",
    "stat",
    "storage_for",
]

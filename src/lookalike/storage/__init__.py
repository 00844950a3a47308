"""Listing, stamping and opening pictures and their sidecars, wherever they are stored."""

from .base import Entry, Located, Stat, Storage, located, same_size_and_time, size_in, version_of
from .containers.container import Container, Listing, is_container_name
from .containers.format import Member
from .copying import copy_new
from .keyed import key_of
from .many import is_fetched_alone, look_ahead, read_each, reading_order, scan_each
from .outages import patiently
from .paths import (
    absolute,
    exists,
    file_id,
    file_name,
    folder_id,
    is_dir,
    is_file,
    is_link,
    is_local,
    is_readable,
    is_remote,
    lexists,
    list_names,
    resolve,
    scan,
    stamp_at,
    stat,
)
from .reading import mapped, open_file, read_bytes, read_head, same_bytes
from .registry import forget_answers, is_url, registered, storage_for

__all__ = [
    "Container",
    "Entry",
    "Listing",
    "Located",
    "Member",
    "Stat",
    "Storage",
    "absolute",
    "copy_new",
    "exists",
    "file_id",
    "file_name",
    "folder_id",
    "forget_answers",
    "is_container_name",
    "is_dir",
    "is_fetched_alone",
    "is_file",
    "is_link",
    "is_local",
    "is_readable",
    "is_remote",
    "is_url",
    "key_of",
    "lexists",
    "list_names",
    "located",
    "look_ahead",
    "mapped",
    "open_file",
    "patiently",
    "read_bytes",
    "read_each",
    "read_head",
    "reading_order",
    "registered",
    "resolve",
    "same_bytes",
    "same_size_and_time",
    "scan",
    "scan_each",
    "size_in",
    "stamp_at",
    "stat",
    "storage_for",
    "version_of",
]

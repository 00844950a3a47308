"""Tar files, plain or gzipped. They have no directory, so listing one passes through all of it."""

import io
import tarfile
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO, cast

from ..ranges import fetch_from, range_file
from .format import BOMB, LINK, Damaged, Member, Source, most_unpacked
from .gzip import gunzipped

_ZEROS = bytes(tarfile.BLOCKSIZE)


def _stream(source: Source) -> BinaryIO:
    return source.host.open(source.path) if source.path.lower().endswith(".tar") else gunzipped(source)


def members(source: Source) -> Iterator[Member]:
    with io.BufferedReader(cast(Any, _stream(source))) as file:
        fetch, offset = fetch_from(file), 0
        while block := fetch(offset, len(_ZEROS)):  # `cat` joins shards, each with zeros at its end.
            if any(block):
                file.seek(offset)
                archive = tarfile.TarFile(fileobj=file)
                yield from _members(archive, file, source)
                offset = archive.offset
                if fetch(offset, len(_ZEROS)) != _ZEROS:
                    raise tarfile.ReadError
            offset += len(_ZEROS)
        if not offset:
            raise tarfile.ReadError


def _members(archive: Any, file: BinaryIO, source: Source) -> Iterator[Member]:
    fetch = fetch_from(file)
    while info := archive.next():
        archive.members.clear()  # It would keep them all.
        if info.isreg() and not info.issparse():
            end = info.offset_data + info.size
            if end > most_unpacked(source.size) and not source.path.lower().endswith(".tar"):
                raise Damaged(BOMB)
            if info.size < 0 or not fetch(end - 1, 1):
                raise tarfile.ReadError
            read = partial(fetch, info.offset_data, info.size)
            yield Member(info.name, info.size, str(info.offset_data), read=read)
        elif not info.isdir():
            yield Member(info.name, refusal=LINK)


def open_member(source: Source, size: int, place: list[int]) -> BinaryIO:
    file = _stream(source)
    return range_file(fetch_from(file, place[0]), size, on_close=file.close)

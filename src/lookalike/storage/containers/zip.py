"""Zip files. A member is found by its offset, so reading one needs no directory."""

import io
import stat
import struct
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, BinaryIO, cast

from .format import BOMB, LINK, Damaged, Member, Source, most_unpacked

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED, _UTF_8 = 0x1, 0x800


def members(source: Source) -> Iterator[Member]:
    with io.BufferedReader(cast(Any, source.host.open(source.path))) as file:
        try:
            infos = zipfile.ZipFile(file).infolist()
        except zipfile.BadZipFile:
            raise Damaged("it is cut off or is no zip file, as it lacks the directory at its end") from None
        for info in sorted(infos, key=lambda info: info.header_offset):
            if not info.is_dir():
                place = [info.header_offset, info.compress_size, info.compress_type, info.CRC]
                read = partial(_read, file, info.file_size, place)
                yield Member(_name(info), info.file_size, ",".join(map(str, place)), _refusal(info), read)


def _name(info: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so."""
    with suppress(UnicodeError):
        if not info.flag_bits & _UTF_8:
            return info.filename.encode("cp437").decode()
    return info.filename


def _refusal(info: zipfile.ZipInfo) -> str | None:
    if stat.S_ISLNK(info.external_attr >> 16):
        return LINK
    if info.flag_bits & _ENCRYPTED:
        return "it is protected by a password; unpack it"
    # Only these two can be unpacked in bounded memory, whatever size the member claims.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "it is compressed by another method than deflate; unpack it"
    return BOMB if info.file_size > most_unpacked(info.compress_size) else None


def _unpacking(file: BinaryIO, size: int, place: list[int], closes: Any) -> BinaryIO:
    info = zipfile.ZipInfo()
    offset, info.compress_size, info.compress_type, info.CRC = place
    info.file_size = size
    file.seek(offset)
    signature, *lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    if signature != b"PK\3\4":
        raise zipfile.BadZipFile
    file.seek(sum(lengths), io.SEEK_CUR)
    return cast(BinaryIO, zipfile.ZipExtFile(file, "r", info, close_fileobj=closes))


def _read(file: BinaryIO, size: int, place: list[int]) -> bytes:
    with _unpacking(file, size, place, closes=False) as member:
        return member.read(size)


def open_member(source: Source, size: int, place: list[int]) -> BinaryIO:
    with ExitStack() as stack:
        member = _unpacking(stack.enter_context(source.host.open(source.path)), size, place, closes=True)
        stack.pop_all()
    return member

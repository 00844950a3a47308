"""Parquet with pictures in a column: as bytes, or as Hugging Face's pairs of `bytes` and `path`."""

import errno
import io
import posixpath
import re
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from threading import Lock
from typing import Any, BinaryIO

from .format import BOMB, Damaged, Member, Source, most_unpacked
from .hugging_face import features_of, with_class_names

_BATCH_BYTES, _WORST_BYTES, _MOST_ROWS, _BUFFER = 2**23, 2**30, 256, 2**20
_EXTENSIONS = {
    b"\xff\xd8": ".jpg",
    b"\x89P": ".png",
    b"GI": ".gif",
    b"RI": ".webp",
    b"II": ".tif",
    b"BM": ".bmp",
}
_IS_PLAIN_PATH = re.compile(r"(?!.*(^|/)\.)[^/:\0]+(/[^/:\0]+)*").fullmatch


class _Table:
    """Parquet is read a row group at a time, forwards. The last batches are kept, for the rows nearby."""

    def __init__(self, source: Source) -> None:
        try:
            import pyarrow.parquet
        except ImportError:
            needs = 'Parquet needs the parquet extra: run `pip install ".[parquet]"` in the clone'
            raise OSError(errno.ENOSYS, needs) from None
        self._source, self._lock = source, Lock()
        self._stream = source.host.open(source.path)
        self.file = pyarrow.parquet.ParquetFile(self._stream, buffer_size=_BUFFER, pre_buffer=False)
        self._ahead: Iterator[Any] = iter(())
        self._position = -1, -1, 0
        """The group, the column and the row that `_ahead` gives next."""
        self._held: deque[tuple[tuple[int, int], range, Any]] = deque(maxlen=2)

    def batches(self, group: int, columns: list[str]) -> Iterator[Any]:
        sizes = self.file.metadata.row_group(group)
        if sizes.total_byte_size > most_unpacked(self._source.size):
            raise Damaged(BOMB)
        # With a dictionary, each row may be as large as its whole group.
        rows = min(
            _MOST_ROWS, 1 + min(_BATCH_BYTES * sizes.num_rows, _WORST_BYTES) // (1 + sizes.total_byte_size)
        )
        return self.file.iter_batches(rows, [group], columns, use_threads=False)

    def picture(self, group: int, row: int, column: int) -> bytes:
        with self._lock:
            while True:
                for key, rows, values in self._held:
                    if key == (group, column) and row in rows:
                        return _bytes_of(values)[row - rows.start].as_py()
                (*key_ahead, start), self._position = self._position, (-1, -1, 0)  # The read may fail.
                if key_ahead != [group, column] or row < start:
                    self._ahead, start = self.batches(group, [self.file.schema_arrow.names[column]]), 0
                values = next(self._ahead).column(0)
                self._held.append(((group, column), range(start, start + len(values)), values))
                self._position = group, column, start + len(values)

    def close(self) -> None:
        self._stream.close()

    def __del__(self) -> None:
        if hasattr(self, "_stream"):
            self.close()


_table = lru_cache(2)(_Table)


def _bytes_of(column: Any) -> Any:
    return column.field("bytes") if column.type.num_fields else column


def _holds_bytes(kind: Any) -> bool:
    from pyarrow import types

    if types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0 and _holds_bytes(kind.field("bytes").type)
    return types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind)


def members(source: Source) -> Iterator[Member]:
    table = _Table(source)
    schema, total = table.file.schema_arrow, table.file.metadata.num_rows
    features = features_of(schema)
    binary = [field.name for field in schema if _holds_bytes(field.type)]
    declared = [name for name in binary if features.get(name, {}).get("_type") in ("Image", "Video")]
    if not (pictures := declared or binary):
        raise Damaged("it has no column of pictures; it can be loaded as a table of metadata")
    others = [name for name in schema.names if name not in binary]
    taken, number = set[str](), 0
    for group in range(table.file.num_row_groups):
        row = 0
        for batch in table.batches(group, pictures + others):
            for record in batch.to_pylist():
                fields = with_class_names({name: record[name] for name in others}, features)
                for column in pictures:
                    cell = record[column] if isinstance(record[column], dict) else {"bytes": record[column]}
                    folder = f"{column}/" if pictures[1:] else ""
                    name = _name(cell, folder, f"{number:0{len(str(total))}}", taken)
                    if data := cell["bytes"]:
                        yield Member(
                            name, len(data), f"{group},{row},{schema.names.index(column)}", row=fields
                        )
                    elif cell.get("path"):
                        yield Member(name, refusal="its row holds only a path, and not the picture")
                row, number = row + 1, number + 1


def _name(cell: dict[str, Any], folder: str, number: str, taken: set[str]) -> str:
    """The name that the row gives, or else its number. Names that repeat get both."""
    given = str(cell.get("path") or "").replace("\\", "/")
    given = given if _IS_PLAIN_PATH(given) else posixpath.basename(given).lstrip(".")
    name = folder + (given or number + _EXTENSIONS.get((cell["bytes"] or b"")[:2], ""))
    while name in taken:
        stem, extension = posixpath.splitext(name)
        name = f"{stem}-{number}{extension}"
    taken.add(name)
    return name


def open_member(source: Source, size: int, place: list[int]) -> BinaryIO:
    return io.BytesIO(_table(source).picture(*place))

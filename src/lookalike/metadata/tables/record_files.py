"""JSON, JSON Lines and Parquet files: a record for each picture, as Hugging Face writes them, or else COCO."""

import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ... import storage
from ...errors import LookalikeError
from ...storage.containers.hugging_face import features_of, with_class_names
from ..boxes import CLASS_KEYS, OBJECTS, class_name, listed_names, named_boxes
from ..records import flattened
from ..splits import SPLIT
from .annotations import Annotations, Mark, Size, stated_size
from .coco import read_coco, with_arrays
from .label_sets import split_named_by
from .rows import check_size
from .sheets import Sheet, read_utf8, reading

MAX_BYTES = 1_000_000_000


def read_json(path: str) -> Annotations:
    text = read_utf8(path, MAX_BYTES)
    try:
        data = json.loads(text, object_hook=with_arrays)
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data":  # `datasets` calls its JSON Lines .json as well.
            return _from_records(_lines(text, path), path)
        raise _not_json(path, error) from None
    del text
    if isinstance(data, dict) and data.get("images"):
        return read_coco(data, path, split_named_by(storage.absolute(path)))
    if not isinstance(data, list):
        raise LookalikeError(f"{path} is neither a COCO file that lists `images`, nor a list of records.")
    return _from_records(enumerate(data, 1), path)


def read_json_lines(path: str) -> Annotations:
    return _from_records(_lines(read_utf8(path, MAX_BYTES), path), path)


def _lines(text: str, path: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            if line.strip():
                yield number, json.loads(line.rstrip())
        except (ValueError, RecursionError) as error:
            raise _not_json(f"Line {number:,} of {path}", getattr(error, "msg", error)) from None


def _not_json(what: str, error: object) -> LookalikeError:
    cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
    return LookalikeError(f"{what} is not valid JSON: {cause}.")


def read_parquet(path: str) -> Annotations:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise LookalikeError(
            'Parquet needs the parquet extra: run `pip install ".[parquet]"` in the clone.'
        ) from None

    def wanted(column: Any) -> list[str]:
        """Pictures and vectors stay unread."""
        kind = column.type
        if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
            return [f"{column.name}.{part.name}" for part in kind if part.name != "bytes"]
        is_vector = hasattr(kind, "value_field") and pa.types.is_floating(kind.value_type)
        return (
            [] if is_vector or pa.types.is_binary(kind) or pa.types.is_large_binary(kind) else [column.name]
        )

    def records(file: Any, features: dict[str, Any]) -> Iterator[Any]:
        size, columns = 0, [name for column in file.schema_arrow for name in wanted(column)]
        check_size(file.metadata.num_rows, len(columns), path)
        for batch in file.iter_batches(256, columns=columns):
            if (size := size + batch.nbytes) > MAX_BYTES:
                raise LookalikeError(
                    f"{path} unpacks to over the limit of {MAX_BYTES // 10**6:,} MB; split it."
                )
            yield from (with_class_names(row, features) for row in batch.to_pylist())

    with reading(path) as stream:
        try:
            file = pq.ParquetFile(stream)
            features = features_of(file.schema_arrow)
            labels = _from_records(enumerate(records(file, features), 1), path)
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise LookalikeError(f"{path} is damaged, or no Parquet file: {error}") from None
    labels.classes = dict(enumerate(map(class_name, _class_names(features.get(OBJECTS))))) or labels.classes
    return labels


def _class_names(feature: Any) -> list[Any]:
    """Those of the objects' `ClassLabel`, however the version of `datasets` nests it."""
    if isinstance(feature, list):
        return _class_names(next(iter(feature), None))
    if not isinstance(feature, dict):
        return []
    inner = (feature[key] for key in ("feature", *CLASS_KEYS) if key in feature)
    return list(feature.get("names") or _class_names(next(inner, None)))


def _from_records(records: Iterable[tuple[int, Any]], path: str) -> Annotations:
    found, numbers = defaultdict[str, dict[int, str]](dict), list[int]()
    marks, sizes = dict[int, list[Mark]](), dict[int, Size | None]()
    for row, (number, record) in enumerate(records):
        if not isinstance(record, dict):
            raise LookalikeError(f'Row {number:,} of {path} is no object like {{"file_name": "a.jpg"}}.')
        try:
            pairs = named_boxes(record.get(OBJECTS))
        except ValueError as error:
            raise LookalikeError(f"Row {number:,} of {path} {error}.") from None
        if pairs is not None:
            marks[row], sizes[row] = [Mark(*pair) for pair in pairs], stated_size(record)
            record = record | {
                OBJECTS: listed_names(name for name, _ in pairs),
                "width": None,
                "height": None,
            }
        for name, value in flattened(record).items():
            found[name][row] = str(value)
        numbers.append(number)
        check_size(len(numbers), len(found), path)
    if not found:
        raise LookalikeError(f"{path} holds no records.")
    columns = {name: [cells.get(row, "") for row in range(len(numbers))] for name, cells in found.items()}
    split = None if SPLIT in columns else split_named_by(storage.absolute(path))
    if split:
        columns[SPLIT] = [split] * len(numbers)
    names = {mark.name for own in marks.values() for mark in own}
    classes = {int(name): name for name in names if name.isdecimal() and len(name) < 19}
    sheet = Sheet(path, "", "", list(columns), numbers, columns, plain=[OBJECTS])
    return Annotations(sheet, split, marks if names else {}, sizes, classes)

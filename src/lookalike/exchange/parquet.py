"""Paths, metadata and vectors to and from Parquet files, for use with other tools."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .. import distances
from ..catalogue import Catalogue, File
from ..catalogue.fields import HASHED_FIELDS
from ..collection.borrowed import are_own
from ..collection.vectors import vectors_of, warn_of_left_out
from ..descriptors import REGISTRY
from ..descriptors.registry import NAME
from ..disk import replacing
from ..errors import LookalikeError, require
from ..metadata.paths import PathFinder
from ..methods import Embedding, Measure, Method, Single, descriptors_of, with_implied
from ..methods.plugins import is_free
from ..search.ranker import choose_ranker

_PAGE = 4096


@dataclass
class Imported:
    """What `Index.import_vectors` did.

    Attributes
    ----------
    name : str
    images : int
        How many files got a vector.
    unmatched : list of str
        The paths that the index does not have.

    Examples
    --------
    >>> _ = index.export("vectors.parquet", "cedd")
    >>> index.import_vectors("vectors.parquet", "mine")
    Imported(name='mine', images=19, unmatched=[])
    """

    name: str
    images: int = 0
    unmatched: list[str] = field(default_factory=list)


def _arrow() -> tuple[Any, Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise LookalikeError(
            'Parquet needs its extra: run `pip install ".[parquet]"` in the clone.'
        ) from None
    return pyarrow, pyarrow.parquet


def _spelled(path: str) -> str:
    return path.encode(errors="backslashreplace").decode()


def shown_digest(catalogue: Catalogue, file: File) -> str:
    """Keyed where it could identify: with an anonymised copy, a plain digest would confirm a guess."""
    fields, plain = catalogue.fields, file.digest.hex()
    identifiable = catalogue.database.remember(
        "identifiable", lambda: np.any([fields.own_column(name).codes >= 0 for name in HASHED_FIELDS], axis=0)
    )
    return fields.keyed(plain) if identifiable[file.id] else plain


def export(
    catalogue: Catalogue, target: Path, chosen: Iterable[File], texts: Sequence[str], fitted: bool
) -> int:
    """Write a row for each file, and return their number."""
    arrow, parquet = _arrow()
    methods = [choose_ranker(catalogue, text)[0].method for text in texts] or [
        method
        for method in with_implied(catalogue.kept_methods())
        if all(map(catalogue.vectors.table, method.descriptors))
    ]
    stages = {name: stage for method in methods for name, stage in _vector_columns(method).items()}
    embeddings = {name for name, stage in stages.items() if isinstance(stage, Embedding)}
    require(not fitted or bool(embeddings), "Only an embedding is fitted, and none of these methods is one.")
    described = {name: _described(catalogue, stage) for name, stage in stages.items()}
    left_out = dict.fromkeys(stages, 0)
    kinds = {name: _kind(arrow, catalogue.fields.column(name).values) for name in catalogue.fields.names()}
    taken = {"path", "digest", *stages}
    titles = {name: f"metadata_{name}" if name in taken else name for name in kinds}

    def table(files: list[File]) -> Any:
        metadata = catalogue.fields.metadata(file.id for file in files)
        columns = {
            "path": arrow.array([_spelled(file.path) for file in files], arrow.string()),
            "digest": arrow.array([shown_digest(catalogue, file) for file in files], arrow.string()),
        }
        for name, kind in kinds.items():
            if kind == arrow.string():
                values = [metadata[file.id].get(name) for file in files]
                values = [None if value is None else str(value) for value in values]
            else:  # The column has the number where a table's text equals one.
                values = list(map(catalogue.fields.column(name).of, (file.id for file in files)))
            columns[titles[name]] = arrow.array(values, kind)
        covers = np.array([file.content for file in files], np.int64)
        for name, stage in stages.items():
            own = are_own(catalogue, stage, covers)
            has = described[name][covers] & own
            left_out[name] += int(np.count_nonzero(described[name][covers] & ~own))
            rows = vectors_of(catalogue, stage, covers[has], fitted and name in embeddings)
            ends = np.concatenate([[0], np.cumsum(has) * rows.shape[1]]).astype(np.int32)
            columns[name] = arrow.ListArray.from_arrays(ends, rows.ravel(), mask=arrow.array(~has))
        return arrow.table(columns)

    count, files = 0, iter(chosen)
    try:
        with replacing(target) as file, parquet.ParquetWriter(file, table([]).schema) as writer:
            while page := list(itertools.islice(files, _PAGE)):
                writer.write_table(table(page))
                count += len(page)
    except OSError as error:
        raise LookalikeError(f"Cannot write {target}: {error.strerror or error}.") from None
    for name, slices in left_out.items():
        warn_of_left_out(slices, name)
    return count


def _kind(arrow: Any, values: list[Any]) -> Any:
    kinds = set(map(type, values))
    return arrow.int64() if kinds == {int} else arrow.float64() if kinds <= {int, float} else arrow.string()


def _vector_columns(method: Method) -> dict[str, Measure]:
    """By name: one for an embedding, or else one for each descriptor."""
    if isinstance(method.first, Embedding):
        return {method.text: method.first}
    return {str(descriptor): Single(descriptor) for descriptor in descriptors_of(*method.measures)}


def _described(catalogue: Catalogue, stage: Measure) -> np.ndarray:
    """By frame id, whether it is shown and has all the vectors that `stage` reads."""
    described = catalogue.shown_frames().copy()
    for table in filter(None, map(catalogue.vectors.table, descriptors_of(stage))):
        described[catalogue.vectors.lacking(table)] = False
    return described


def import_vectors(
    catalogue: Catalogue, source: Path, name: str, column: str | None, distance: str
) -> Imported:
    """Make the file's vectors the descriptor `name`, in place of any imported under that name before."""
    require(
        bool(re.fullmatch(NAME, name)), f"A name is lower-case letters, digits, _ and -, unlike {name!r}."
    )
    held = catalogue.vectors.tables().get(name)
    free = is_free(name) and name not in REGISTRY and (not held or held.distance is not None)
    require(free, f"The name {name!r} is in use; choose another.")
    distances.find(distance)
    report, given = Imported(name), np.zeros(catalogue.files.last_content() + 1, np.int64)
    indexed = list(catalogue.files.every())
    finder = PathFinder(
        (_spelled(file.path) for file in indexed), os.path.realpath(source.parent), catalogue.files.roots()
    )
    with catalogue.database.writing():
        table = catalogue.vectors.replace(name, 1, "", "float32", distance)
        for paths, rows in _read(source, column):
            found = finder.find(paths)
            for path, places in found.items():
                if len(places) > 1:
                    first, second = (indexed[place].path for place in places[:2])
                    raise LookalikeError(
                        f"{path} in {source} could be {first} or {second}; use absolute paths."
                    )
            files = [indexed[found[path][0]] if path in found else None for path in paths]
            report.unmatched += [path for path in paths if path not in found]
            pairs = [(file, row.tobytes()) for file, row in zip(files, rows, strict=True) if file]
            for file, _ in pairs:
                if given[file.content] == file.id:
                    raise LookalikeError(f"{source} has two rows for {file.path}; keep one.")
                given[file.content] = file.id
            if pairs:
                catalogue.vectors.put(table, [(file.content, data) for file, data in pairs])
            report.images += len(pairs)
        if not report.images:
            raise LookalikeError(f"No path in {source} is in the index; index the images first.")
        catalogue.vectors.keep_methods([name])
    return report


def _read(source: Path, column: str | None) -> Iterator[tuple[list[str], np.ndarray]]:
    arrow, parquet = _arrow()
    try:
        with parquet.ParquetFile(source) as file:
            schema = file.schema_arrow
            lists = [each.name for each in schema if _holds_vectors(arrow, each.type)]
            paths = next((name for name in schema.names if name.strip().lower() == "path"), None)
            if paths is None or not lists:
                raise LookalikeError(f"{source} needs a column named path and a column of lists of numbers.")
            column = column or (lists[0] if len(lists) == 1 else None)
            require(
                column in lists, f"Say which vectors of {source} to import: --column {' or '.join(lists)}."
            )
            widths: set[int] = set()
            for batch in file.iter_batches(_PAGE, columns=[paths, column]):
                batch = batch.filter(batch[column].is_valid())
                if not len(batch):
                    continue
                widths |= set(batch[column].value_lengths().unique().to_pylist())
                with np.errstate(over="ignore"):
                    values = batch[column].flatten().to_numpy(zero_copy_only=False).astype(np.float32)
                if len(widths) > 1 or 0 in widths or not np.isfinite(values).all():
                    raise LookalikeError(f"The vectors in {source} must be finite numbers and of one length.")
                yield [str(path) for path in batch[paths].to_pylist()], values.reshape(len(batch), -1)
    except (OSError, arrow.ArrowException) as error:
        raise LookalikeError(f"Cannot read {source} as Parquet: {error}") from None


def _holds_vectors(arrow: Any, kind: Any) -> bool:
    types = arrow.types
    listed = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return listed and (types.is_floating(kind.value_type) or types.is_integer(kind.value_type))

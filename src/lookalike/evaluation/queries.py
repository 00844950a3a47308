"""The queries: pictures in the index or outside it, whole or cut to a box."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import storage
from ..catalogue import Catalogue, File
from ..catalogue.fields import Column
from ..errors import LookalikeError, UsageError
from ..indexing.batch import read_file
from ..indexing.member_fields import MemberFields
from ..indexing.walk import Walk, is_hidden
from ..search.examples import Example
from .ground_truth import QueryBox, read_list
from .trec import Names

_OVERHANG = 2
"""How many pixels of a box may lie outside its picture, as rounding leaves them."""
_PAGE = 500


class Topic(NamedTuple):
    """One query."""

    file: File
    """Its id is 0 if the index lacks it."""
    fields: Mapping[str, Any] | None = None
    """What its container says of it, if the index lacks it."""
    box: QueryBox | None = None

    def value(self, name: str, column: Column) -> Any:
        return self.fields.get(name) if self.fields else column.of(self.file.id)

    def example(self, catalogue: Catalogue) -> Example:
        """A box is a new picture. Unlike a search's region, it has no surroundings and no source that comes first."""
        whole = Example.indexed(catalogue, self.file)
        if not self.box:
            return whole
        size, corners = np.array(whole.size), np.rint(self.box.corners).reshape(2, 2)
        if (corners[0] < -_OVERHANG).any() or (corners[1] > size + _OVERHANG).any():
            raise LookalikeError(
                f"The box in {self.box.source} is not inside {self.file.path}, which is "
                f"{size[0]} × {size[1]} pixels; give boxes for the pictures at this size."
            )
        start = corners[0].clip(0, size - 1)
        width, height = (corners[1].clip(start + 1, size) - start).astype(int).tolist()
        metadata = {**whole.decoded.metadata, "width": width, "height": height}
        part = replace(whole.cropped([*start.tolist(), width, height]).decoded, metadata=metadata)
        example = Example(catalogue, lambda _: part)
        example.content = whole.content  # For `learned` to hold out its picture and its case.
        return example


def listed_in(path: str, files: Sequence[File], notes: list[str]) -> list[Topic]:
    """Those of the indexed `files` that a list names."""
    finder = Names([file.path for file in files])
    places = {name: finder.find(name) for name in read_list(path)}
    absent = [name for name, place in places.items() if place is None]
    if len(absent) == len(places):
        raise LookalikeError(f"No line of {path} names an image under evaluation; give one name a line.")
    if absent:
        notes.append(
            f"Ignoring {len(absent):,} of the lines of {path}: they name images that are not under "
            f"evaluation, such as {absent[0]}."
        )
    return [Topic(files[place]) for place in places.values() if place is not None]


def found_in(catalogue: Catalogue, paths: Sequence[str], notes: list[str]) -> list[Topic]:
    """The pictures at these paths."""
    for path in paths:
        if not storage.exists(path):
            raise LookalikeError(f"There is no folder {path}; check the path of the queries.")
    folders, fields = {path: list[str]() for path in paths if storage.is_dir(path)}, MemberFields(catalogue)

    def list_container(container: storage.Container, *_: object) -> storage.Listing:
        return container.list(partial(fields.note, container))

    walk = Walk(
        folders,
        str(catalogue.folder),
        archives=list(filter(holds_shards, folders)),
        list_container=list_container,
        singles=[path for path in paths if path not in folders],
    )
    files = _read(catalogue, walk)
    if walk.passed_over:
        notes.append(
            f"Passed over {walk.passed_over:,} zip, tar or Parquet files among the queries; name them."
        )
    notes += [f"Skipped {path}: {reason}" for path, reason in (walk.failures | walk.refused).items()]
    if not files:
        raise LookalikeError(
            f"There is no image in {', '.join(paths)}; check the path of the queries. A list must end in .txt."
        )
    outside, given = [file.path for file in files if not file.id], dict[str, Mapping[str, Any]]()
    for start in range(0, len(outside), _PAGE):
        given |= {path: each.fields for path, each in fields.of(outside[start : start + _PAGE]).items()}
    fields.name_faults()
    return [Topic(file, given.get(file.path)) for file in files]


def holds_shards(folder: str) -> bool:
    """Whether it holds containers, and neither pictures nor folders."""
    if storage.is_container_name(folder) or not storage.is_dir(folder):
        return False
    paths = [os.path.join(folder, name) for name in storage.list_names(folder) if not is_hidden(name)]
    others = [path for path in paths if not storage.is_container_name(path)]
    return len(others) < len(paths) and not any(
        storage.is_dir(path) or read_file(path)[0].digest for path in others
    )


def refuse_strayed_shards(gallery: Sequence[Any], queries: Sequence[Any]) -> None:
    """A shell turns `--queries test-*.tar` into one shard of queries, and adds the others to the gallery."""

    def set_of(path: Any) -> str:
        folder, name = os.path.split(path)
        return os.path.join(folder, re.sub(r"\d+", "0", name))

    sets = {set_of(path) for path in queries if storage.is_container_name(os.fspath(path))}
    strayed = [path for path in gallery if set_of(path) in sets and path not in queries]
    if strayed and not sets.issuperset(map(set_of, gallery)):
        raise UsageError(
            f"{strayed[0]} looks like a shard of the queries, but would be searched among; give --queries "
            "before each shard, or their folder, or --query-where split=test."
        )


def _read(catalogue: Catalogue, walk: Walk) -> list[File]:
    files = []
    for path, stamp in sorted(walk, key=lambda each: storage.reading_order(each[0])):
        outcome, _ = read_file(path)
        if outcome.digest:
            indexed = catalogue.files.by_paths([path]).get(path)
            content = catalogue.files.content_of(outcome.digest) or 0
            files.append(File(indexed.id if indexed else 0, path, stamp, content, False, outcome.digest))
        elif outcome.reason:
            walk.refused[path] = outcome.reason
    return files


def boxes_by_path(
    boxes: Sequence[QueryBox], paths: Sequence[str], notes: list[str], *, every: bool
) -> dict[str, list[QueryBox]]:
    """The boxes of those `paths` that have any. With `every`, none may be of another picture."""
    finder, found, absent = Names(paths), dict[str, list[QueryBox]](), []
    for box in boxes:
        if (place := finder.find(box.picture)) is None:
            absent.append(box)
        else:
            found.setdefault(paths[place], []).append(box)
    if absent:
        example = f"{absent[0].picture or 'The picture'} in {absent[0].source}"
        if every or not found:
            raise LookalikeError(f"{example} is not among the images; give the folder that holds it.")
        notes.append(
            f"Ignoring {len(absent):,} boxes of images that are not under evaluation, such as {example}."
        )
    return found


def real(paths: Sequence[Any]) -> list[str]:
    return [storage.resolve(os.path.expanduser(path)) for path in paths]

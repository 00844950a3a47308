"""Putting pictures under keys. They are described in this process, as a search's are, so no worker starts."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.vectors import VectorTable
from ..cores import in_order
from ..descriptors import Descriptor
from ..disk import digest_of
from ..errors import LookalikeError, ModelUnavailable, UnreadableImage, require
from ..images import decode, extension_of, file_bytes
from ..indexing.batch import Outcome, Task, describe_content
from ..indexing.report import Report, Skip
from ..indexing.store import Store
from ..metadata.records import Value
from ..methods.recipes import DEFAULT
from ..progress import Progress
from ..search.examples import check_weights
from ..search.threads import one_blas_thread
from ..storage.keyed import name_in
from .keys import checked_fields, checked_path

_BATCH, _BATCH_BYTES, _BATCH_SECONDS = 256, 2**26, 1


class _Item(NamedTuple):
    outcome: Outcome
    data: bytes
    fields: dict[str, Value]


def put(catalogue: Catalogue, key: Any, image: Any, fields: Any) -> bool:
    """Returns whether the key is new."""
    putter = _Putter(catalogue)
    putter.commit([putter.prepare((key, image, fields))])
    return bool(putter.report.added)


def put_many(catalogue: Catalogue, triples: Iterable[Any], progress: Progress) -> Report:
    putter, done = _Putter(catalogue), 0
    report = putter.report

    def items() -> Iterator[_Item]:
        for triple, future in in_order(putter.prepare, map(_unpacked, triples)):
            try:
                yield future.result()
            except ModelUnavailable:
                raise
            except LookalikeError as error:
                report.skipped.append(Skip(str(triple[0]), str(error)))
                logging.getLogger("lookalike").warning(f"Skipped {triple[0]!r}: {error}")

    for batch in _batches(items()):
        putter.commit(batch)
        progress("Indexing", done := done + len(batch), None)
    progress("Indexing", done, done)
    return report


def _unpacked(triple: Any) -> tuple[Any, Any, Any]:
    sound = isinstance(triple, tuple | list) and len(triple) in (2, 3)
    require(sound, "Give (key, image, fields) or (key, image) for each picture.")
    key, image, fields = [*triple, None][:3]
    # A caller may fill one array anew for each picture, while the last is still waiting for a thread.
    return key, image.copy() if hasattr(image, "ndim") else image, fields


def _batches(items: Iterator[_Item]) -> Iterator[list[_Item]]:
    """In none of which a key stands twice."""
    batch: dict[str, _Item] = {}
    size, start = 0, time.monotonic()
    for item in items:
        is_full = len(batch) >= _BATCH or size > _BATCH_BYTES or time.monotonic() > start + _BATCH_SECONDS
        if batch and (is_full or item.outcome.path in batch):
            yield list(batch.values())
            batch, size, start = {}, 0, time.monotonic()
        batch[item.outcome.path], size = item, size + len(item.data)
    if batch:
        yield list(batch.values())


class _Putter:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self.report = catalogue, Report()
        self._store = Store(catalogue, self.report)
        tables = _tables(catalogue)
        self._descriptors, self._store.tables = list(tables), dict(enumerate(tables.values()))

    @one_blas_thread
    def prepare(self, triple: tuple[Any, Any, Any]) -> _Item:
        """All that is slow. Any thread may call it."""
        key, image, fields = triple
        path, fields, data = checked_path(key), checked_fields(fields), file_bytes(image)
        return _Item(_described(self._descriptors, path, data), data, fields)

    def commit(self, items: Sequence[_Item]) -> None:
        """One transaction, which is on the disk when this returns."""
        catalogue, report = self._catalogue, self.report
        outcomes = {item.outcome.path: item.outcome for item in items}
        known = catalogue.files.by_paths(list(outcomes))
        replaced = [file.id for path, file in known.items() if file.digest != outcomes[path].digest]
        new = {name_in(item.outcome.stamp or ""): item.data for item in items}
        for path, file in known.items():
            if file.id not in replaced:
                outcomes[path].stamp = file.stamp
        try:
            catalogue.pictures.write(new)
            with catalogue.database.writing(durable=True):
                catalogue.drop_files(np.array(replaced), purge=False)
                self._store.record(list(outcomes.values()))
                ids = {path: file.id for path, file in catalogue.files.by_paths(list(outcomes)).items()}
                catalogue.pictures.settle_arrivals(ids.values())
                catalogue.fields.set_sidecars(
                    (ids[item.outcome.path], "" if item.fields else None, item.fields) for item in items
                )
                if replaced:
                    catalogue.drop_orphans()
        finally:
            catalogue.pictures.settle()
        report.added, report.updated = report.added - len(replaced), report.updated + len(replaced)


def _tables(catalogue: Catalogue) -> dict[Descriptor, VectorTable]:
    """The descriptors to compute. One whose vectors the index has yet to compute for the rest waits for that run."""
    vectors, methods = catalogue.vectors, catalogue.kept_methods()
    if not vectors.methods():
        methods = [catalogue.parse(DEFAULT)]
    descriptors = {each.key: each for method in methods for each in method.descriptors if each.computable}
    if not vectors.methods() or not catalogue.files.last_id():
        # All weights come first, so that whoever lacks a model can still choose another method.
        for descriptor, weights in [(each, each.identity()) for each in descriptors.values()]:
            vectors.prepare(descriptor, weights)
        with catalogue.database.writing():
            vectors.keep_methods(method.text for method in methods)
    tables = {each: table for each in descriptors.values() if (table := vectors.table(each))}
    if not tables:
        raise LookalikeError("The index holds no method that can describe a picture; run `lookalike index`.")
    for descriptor in tables:
        check_weights(catalogue, descriptor)
    return tables


def _described(descriptors: Sequence[Descriptor], path: str, data: bytes) -> Outcome:
    digest, slots = digest_of(data), tuple(range(len(descriptors)))
    outcome = describe_content(descriptors, Outcome(path, "", digest, len(data)), data, Task(path, slots))
    if not outcome.frames:
        decode(data)  # For its error.
        raise UnreadableImage(outcome.reason)
    if outcome.slices and (networks := tuple(slot for slot in slots if descriptors[slot].network)):
        # A run gives slices their networks once it has their whole series, which here may never come.
        again = describe_content(
            descriptors, Outcome(path), data, Task(path, networks, tuple(outcome.frames))
        )
        outcome.failures |= again.failures
        for number, vectors in again.frames.items():
            outcome.frames[number] |= vectors
    if outcome.failures:
        raise LookalikeError(next(iter(outcome.failures.values())))
    outcome.stamp = f"{len(data)} {time.time_ns()} {digest.hex()}.{extension_of(data)}"
    return outcome

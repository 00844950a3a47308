"""Putting pictures under keys. They are described in this process, as a search's are, so no worker starts."""

import logging
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.vectors import VectorTable
from ..cores import in_order
from ..descriptors import Descriptor
from ..disk import digest_of
from ..errors import LookalikeError, ModelUnavailable, NotIndexed, UnreadableImage, require
from ..images import detached, extension_of, file_bytes
from ..indexing.batch import Outcome, Task, describe_content
from ..indexing.report import Report, Skip
from ..indexing.store import Store
from ..metadata.records import Value
from ..methods.recipes import DEFAULT
from ..progress import Progress
from ..search.examples import check_weights
from ..search.threads import one_blas_thread
from ..storage.keyed import name_in
from .keys import checked_fields, checked_path, located

_BATCH, _BATCH_SECONDS = 256, 1
_DISK_THREADS = 8
"""They wait for the disk while pictures are described."""


class _Item(NamedTuple):
    outcome: Outcome
    """It has no frames if the key had these bytes already."""
    fields: dict[str, Value]
    written: Future[None]


def put(catalogue: Catalogue, key: Any, image: Any, fields: Any) -> bool:
    """Returns whether the key is new."""
    with closing(_Putter(catalogue)) as putter:
        putter.commit([putter.prepare(key, image, checked_fields(fields))])
    return bool(putter.report.added)


def put_many(catalogue: Catalogue, triples: Iterable[Any], progress: Progress) -> Report:
    """If `triples` raises, all that it gave before is put first."""
    putter, done, failures = _Putter(catalogue), 0, list[Exception]()

    def skip(key: Any, error: LookalikeError) -> None:
        putter.report.skipped.append(Skip(str(key), str(error)))
        logging.getLogger("lookalike").warning(f"Skipped {key!r}: {error}")

    def given() -> Iterator[tuple[Any, Any, Any]]:
        try:
            for key, image, fields in map(_unpacked, triples):
                try:  # The caller may use these again, while they wait for a thread.
                    own = key, detached(image), checked_fields(fields)
                except LookalikeError as error:
                    skip(key, error)
                else:
                    yield own
        except Exception as error:
            failures.append(error)

    def prepared() -> Generator[_Item, None, None]:
        for (key, _, _), future in in_order(lambda triple: putter.prepare(*triple), given()):
            try:
                yield future.result()
            except (ModelUnavailable, NotIndexed):
                raise
            except LookalikeError as error:
                skip(key, error)

    with closing(putter), closing(prepared()) as items:
        for batch in _batches(items):
            putter.commit(batch)
            progress("Indexing", done := done + len(batch), None)
    if failures:
        raise failures[0]
    progress("Indexing", done, done)
    return putter.report


def _unpacked(triple: Any) -> list[Any]:
    sound = isinstance(triple, tuple | list) and len(triple) in (2, 3)
    require(sound, "Give (key, image, fields) or (key, image) for each picture.")
    return [*triple, None][:3]


def _batches(items: Iterator[_Item]) -> Iterator[list[_Item]]:
    """In none of which a key stands twice."""
    batch: dict[str, _Item] = {}
    deadline = time.monotonic() + _BATCH_SECONDS
    for item in items:
        if item.outcome.path in batch:
            yield list(batch.values())
            batch = {}
        batch[item.outcome.path] = item
        if len(batch) == _BATCH or time.monotonic() > deadline:
            yield list(batch.values())
            batch, deadline = {}, time.monotonic() + _BATCH_SECONDS
    if batch:
        yield list(batch.values())


class _Putter:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self.report = catalogue, Report()
        self._store = Store(catalogue, self.report)
        self._descriptors: list[Descriptor] = []
        self._opening = threading.Lock()
        self._disk = ThreadPoolExecutor(_DISK_THREADS)

    def _open_tables(self) -> None:
        """Not before there is a picture, as a new index then gets its method and a model may be downloaded."""
        with self._opening:
            if not self._descriptors:
                tables = _tables(self._catalogue)
                self._descriptors, self._store.tables = list(tables), dict(enumerate(tables.values()))

    def close(self) -> None:
        self._disk.shutdown()
        self._catalogue.pictures.settle()

    @one_blas_thread
    def prepare(self, key: Any, image: Any, fields: dict[str, Value]) -> _Item:
        """Store the bytes and describe them, which is all that is slow. Any thread may call it."""
        catalogue, path = self._catalogue, checked_path(key)
        data = file_bytes(located(catalogue, image))
        digest, known = digest_of(data), catalogue.files.by_paths([path]).get(path)
        name = f"{digest.hex()}.{extension_of(data)}"
        outcome = Outcome(path, f"{len(data)} {time.time_ns()} {name}", digest, len(data))
        self._open_tables()
        written = self._disk.submit(catalogue.pictures.write, name, data)
        if known and known.digest == digest:
            outcome.stamp = known.stamp
        else:
            _describe(self._descriptors, outcome, data)
        return _Item(outcome, fields, written)

    def commit(self, items: Sequence[_Item]) -> None:
        """One transaction, which is on the disk when this returns."""
        catalogue, report = self._catalogue, self.report
        for item in items:
            item.written.result()
        outcomes = {item.outcome.path: item.outcome for item in items}
        known = catalogue.files.by_paths(list(outcomes))
        replaced = {path: file.id for path, file in known.items() if file.digest != outcomes[path].digest}
        for outcome in (outcomes[path] for path in replaced if not outcomes[path].frames):
            # The key has had another picture meanwhile.
            _describe(self._descriptors, outcome, catalogue.pictures.read(name_in(outcome.stamp or "")))
        with catalogue.database.writing(durable=True):
            catalogue.drop_files(np.array(list(replaced.values())), purge=False)
            self._store.record(list(outcomes.values()))
            ids = {path: file.id for path, file in catalogue.files.by_paths(list(outcomes)).items()}
            catalogue.pictures.settle_arrivals(ids.values())
            catalogue.fields.set_sidecars(
                (ids[item.outcome.path], "" if item.fields else None, item.fields) for item in items
            )
            if replaced:
                catalogue.drop_orphans()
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
        raise NotIndexed("The index holds no method that can describe a picture; run `lookalike index`.")
    for descriptor in tables:
        check_weights(catalogue, descriptor)
    return tables


def _describe(descriptors: Sequence[Descriptor], outcome: Outcome, data: bytes) -> None:
    path, slots = outcome.path, tuple(range(len(descriptors)))
    refusal = describe_content(descriptors, outcome, data, Task(path, slots)).reason
    if not outcome.frames:
        raise UnreadableImage(refusal or "the file holds no picture; give a picture or a video")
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

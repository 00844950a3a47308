"""An indexing run: survey the folders, describe what is new, and fill in what methods lack."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from enum import IntEnum
from typing import Protocol

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.vectors import VectorTable
from ..descriptors import Descriptor
from ..errors import LookalikeError, ModelUnavailable
from ..images import can_read_video, is_video_name
from ..methods import Method
from ..networks.ocr.models import model_folder
from ..progress import EVERY_RUN, Progress
from ..storage import (
    is_file,
    is_remote,
    look_ahead,
    patiently,
    read_each,
    reading_order,
    same_size_and_time,
    size_in,
)
from ..vectors import derive
from .batch import Outcome, Task, read_file
from .debounce import Debouncer
from .ids import contains, union
from .key_slices import key_slices
from .own_models import try_out
from .pacing import paced
from .report import Report, Skip, settle_skips
from .roots import Roots
from .store import Described, Store
from .survey import Survey

_PAGE = 256
ONE_PASS_UP_TO = 200
"""More new files than this get their quick descriptors first, and the networks in a second pass."""
_LARGE_BYTES = 500_000
"""Decoding a larger file again would add over a fifth to the network's time."""


class _Phase(IntEnum):
    """The order of new files in a run of two passes. All but the small get the networks at once."""

    SMALL = 0
    LARGE = 1
    """With all that a second pass would have to download again."""
    VIDEOS = 2


def _phase_of(path: str, stamp: str) -> _Phase:
    if is_video_name(path):
        return _Phase.VIDEOS
    return _Phase.LARGE if size_in(stamp) > _LARGE_BYTES or is_remote(path) else _Phase.SMALL


class Pool(Protocol):
    def warm_up(self) -> None: ...

    def run(self, tasks: Iterator[Task], total: int) -> Iterator[list[Outcome]]: ...

    def close(self) -> None: ...


class Run:
    def __init__(
        self,
        catalogue: Catalogue,
        methods: Sequence[Method],
        make_pool: Callable[[Sequence[Descriptor]], Pool],
        progress: Progress,
        debouncer: Debouncer | None = None,
        required: Sequence[Method] = (),
        on_gpu: bool = False,
        miniatures: bool = False,
        ocr: bool = False,
    ) -> None:
        self._catalogue, self._methods, self._progress = catalogue, methods, progress
        self._debouncer, self._on_gpu, self._miniatures = debouncer, on_gpu, miniatures
        self._turns_on_ocr = ocr
        self._required = {each.key for method in required for each in method.descriptors}
        self.unavailable: ModelUnavailable | None = None
        """Why a `required` method had no model. The run does all else first."""
        needed = {each.key: each for method in methods for each in method.descriptors}
        self._descriptors = [each for each in needed.values() if each.computable]
        self._pool = make_pool(self._descriptors)
        self._report = Report()
        self._store = Store(catalogue, self._report)
        self._warned: list[str] = []

    def __call__(
        self, roots: Roots, only: Collection[str] | None, prune: bool, drop_corrections: bool
    ) -> Report:
        catalogue = self._catalogue
        with closing(self._pool):
            with self._keeping_methods():
                survey = Survey(catalogue, roots, only, self._debouncer, self._report)
                with patiently():
                    survey.look(self._progress, on_much_work=self._pool.warm_up)
                self._open_tables(networks=False)
                # A GPU keeps up with the decoding, which a second pass would do again.
                one_pass = self._on_gpu or survey.backlog.length <= ONE_PASS_UP_TO or not self._store.tables
                # A few pictures are searchable in seconds, and need not wait for a model to arrive.
                networks_first = one_pass and not (self._store.tables and self._awaits_download())
                if networks_first:
                    self._open_tables(networks=True)
            if self._turns_on_ocr:
                with catalogue.database.writing():
                    catalogue.ocr.turn_on()
            with patiently():
                self._read_backlog(survey, one_pass)
            survey.settle(prune, drop_corrections)
            catalogue.drop_orphans()
            self._decode_outdated()
            self._backfill("Adding descriptors")
            derive(catalogue)
            if not networks_first and self._open_tables(networks=True):
                self._backfill("Running the network")
                derive(catalogue)
            self._read_words()
        settle_skips(self._report)
        return self._report

    @contextmanager
    def _keeping_methods(self) -> Iterator[None]:
        """Record the run's methods. Those that the user named survive an interruption, but not a failure.

        The default is kept only afterwards, so that whoever stops its download can still choose another.
        """
        database, vectors = self._catalogue.database, self._catalogue.vectors
        new = [method.text for method in self._methods if method.text not in vectors.methods()]
        if self._required:
            with database.writing():
                vectors.keep_methods(new)
        try:
            yield
        except LookalikeError:
            with database.writing():
                vectors.drop_methods(new, keys=[])
            raise
        with database.writing():
            vectors.keep_methods(new)

    def broken_methods(self) -> dict[str, str]:
        """The methods with a descriptor that failed on every picture, and why."""
        pictures = np.count_nonzero(self._catalogue.files.shown_contents())
        reasons = {
            self._descriptors[slot].key: self._store.first_failure[slot]
            for slot, contents in self._store.failed.items()
            if len(contents) == pictures
        }
        return {m.text: reasons[d.key] for m in self._methods for d in m.descriptors if d.key in reasons}

    def warnings(self) -> list[str]:
        return [
            f"{len(contents):,} images lack {self._descriptors[slot]}. {self._store.first_failure[slot]}"
            for slot, contents in self._store.failed.items()
        ]

    def _awaits_download(self) -> bool:
        new = (each.network for each in self._descriptors if not self._catalogue.vectors.table(each))
        return not self._on_gpu and any(network and network.needs_download() for network in new)

    def _open_tables(self, networks: bool) -> bool:
        """Open the tables of the networks, or of the other descriptors; returns whether there are any."""
        opened = len(self._store.tables)
        unavailable: dict[str, ModelUnavailable] = {}
        for slot, descriptor in enumerate(self._descriptors):
            if bool(descriptor.network) == networks:
                try:
                    weights, held = descriptor.identity(), self._catalogue.vectors.table(descriptor)
                    if descriptor.location and held and held.weights != weights:
                        try_out(descriptor)  # Or the old vectors might be given up for nothing.
                    self._store.tables[slot] = self._catalogue.vectors.prepare(descriptor, weights)
                except ModelUnavailable as error:
                    unavailable[str(error)] = error
                    if descriptor.key in self._required:
                        self.unavailable = error
        if unavailable and not self._store.tables:
            raise self.unavailable or next(iter(unavailable.values()))
        for message in (each for each in unavailable if each not in (str(self.unavailable), *self._warned)):
            self._warned.append(message)
            logging.getLogger("lookalike").warning(
                f"{message} Indexing goes on without the network; a later run will fill it in.",
                extra=EVERY_RUN,
            )
        return len(self._store.tables) > opened

    def _read_backlog(self, survey: Survey, one_pass: bool) -> None:
        total, done = survey.backlog.length, 0
        files, quick = self._catalogue.files, dict(self._store.tables)
        earlier, listed = files.last_content(), dict[str, str]()

        def record(outcomes: list[Outcome]) -> None:
            nonlocal done
            for each in outcomes:
                # The next walk will compare with the stamp as a walk gives it.
                stamp = listed.pop(each.path)
                if each.stamp and same_size_and_time(each.stamp, stamp):
                    each.stamp = stamp
                elif not each.stamp:
                    survey.unfinished.append(each.path)
            survey.rewritten.update(self._store.record(self._finished(outcomes)))
            done += len(outcomes)
            self._progress("Indexing", done, total)

        def phase_of(path: str, stamp: str) -> _Phase:
            return _Phase.SMALL if one_pass else _phase_of(path, stamp)

        def tasks(phase: _Phase) -> Iterator[Task]:
            wanted = tuple(self._store.tables)
            for rows in survey.backlog.pages(_PAGE):
                page = {path: stamp for path, stamp in rows.items() if phase_of(path, stamp) == phase}
                if not page:
                    continue
                listed.update(page)
                # Only a file of a size that an earlier run saw can be a known one moved, copied or touched.
                sizes, recognised = files.known_sizes(map(size_in, page.values()), earlier), []
                familiar = [path for path, stamp in page.items() if size_in(stamp) in sizes]
                hashed = dict(
                    zip(familiar, read_each(lambda path: read_file(path)[0], familiar), strict=True)
                )
                for path in page:
                    outcome = hashed.get(path)
                    if outcome and outcome.digest and files.content_of(outcome.digest):
                        recognised.append(outcome)
                    else:
                        yield Task(path, wanted, miniature=self._miniatures)
                record(recognised)

        if not total:
            return
        self._progress("Indexing", 0, total)
        counts = Counter(phase_of(*row) for rows in survey.backlog.pages(_PAGE) for row in rows.items())
        for phase, count in sorted(counts.items()):
            if phase == _Phase.LARGE or (phase == _Phase.VIDEOS and can_read_video()):
                self._open_tables(networks=True)
            for outcomes in self._described(tasks(phase), count):
                record(outcomes)
        self._store.tables = quick

    def _described(self, tasks: Iterator[Task], total: int) -> Iterator[list[Outcome]]:
        """The pool's batches of outcomes. Raises if the weights of a user's model change meanwhile."""
        for outcomes in paced(self._pool.run(tasks, total)):
            for slot, table in self._store.tables.items():
                descriptor = self._descriptors[slot]
                if descriptor.location and descriptor.identity() != table.weights:
                    raise ModelUnavailable(
                        f"The weights of {descriptor} changed during the run; run it again."
                    )
            yield outcomes

    def _finished(self, outcomes: list[Outcome]) -> list[Outcome]:
        return list(filter(self._debouncer.accepts, outcomes)) if self._debouncer else outcomes

    def _revisit(
        self, step: str, contents: np.ndarray, task_for: Callable[[int, str], Task]
    ) -> Iterator[Described]:
        """Read known contents again, where a file still holds them. Yields batches of (content, outcome)."""
        expected: dict[str, tuple[int, bytes]] = {}

        def tasks() -> Iterator[Task]:
            for start in range(0, len(contents), _PAGE):
                holders = self._catalogue.files.of_contents(contents[start : start + _PAGE]).values()
                look_ahead(files[0].path for files in holders)
                present = (next((file for file in files if is_file(file.path)), None) for files in holders)
                for file in sorted(filter(None, present), key=lambda file: reading_order(file.path)):
                    expected[file.path] = file.content, file.digest
                    yield task_for(file.content, file.path)

        if not len(contents):
            return
        done = 0
        self._progress(step, 0, len(contents))
        for outcomes in self._described(tasks(), len(contents)):
            asked = [(*expected.pop(each.path), each) for each in outcomes]
            # A file that has changed since it was catalogued waits for the run that notices.
            yield [(content, each) for content, digest, each in asked if each.digest == digest]
            refused = self._finished([each for each in outcomes if each.reason])
            self._report.skipped += [Skip(each.path, str(each.reason)) for each in refused]
            done += len(outcomes)
            self._progress(step, done, len(contents))
        self._progress(step, done, done)

    def _decode_outdated(self) -> None:
        """Decode again the files that older decoders read."""
        built_in = [slot for slot in self._store.tables if self._descriptors[slot].built_in]
        probe = tuple(slot for slot in built_in if not self._descriptors[slot].network)
        outdated = self._catalogue.files.outdated_contents()
        for described in self._revisit("Updating older entries", outdated, lambda _, path: Task(path, probe)):
            self._store.update(described)

    def _backfill(self, step: str) -> None:
        """Compute, for frames already in the catalogue, the vectors that they lack."""
        frames, lacking = self._catalogue.frames, {}
        unseen: list[np.ndarray] = []
        keys_by_table: dict[VectorTable, dict[int, int]] = {}
        for slot, table in self._store.tables.items():
            ids = self._catalogue.vectors.lacking(table)
            if self._descriptors[slot].network:
                keys_by_table[table] = key_slices(self._catalogue, ids)
                ids = ids[~np.isin(ids, list(keys_by_table[table]))]
            ids = ids[~np.isin(frames.contents(ids), list(self._store.failed.get(slot, ())))]
            lacking[slot] = np.unique(frames.contents(ids))
            unseen.append(ids)
        numbers = frames.numbers_by_content(union(unseen))

        def task_for(content: int, path: str) -> Task:
            wanted = tuple(slot for slot, contents in lacking.items() if contains(contents, content))
            return Task(path, wanted, tuple(numbers.get(content, ())))

        for described in self._revisit(step, union(lacking.values()), task_for):
            self._store.add_vectors(described)
        with self._catalogue.database.writing():
            for table, keys in keys_by_table.items():
                self._catalogue.vectors.copy(table, keys.items())

    def _read_words(self) -> None:
        """Read the words in the frames that lack them. It comes last, as it is the slowest."""
        frames, ids = self._catalogue.frames, self._catalogue.ocr.lacking()
        if not len(ids):
            return
        try:
            model_folder()
        except ModelUnavailable as error:
            logging.getLogger("lookalike").warning(f"{error} A later run will read them.", extra=EVERY_RUN)
            return
        numbers = frames.numbers_by_content(ids)

        def task_for(content: int, path: str) -> Task:
            return Task(path, (), tuple(numbers.get(content, ())), ocr=True)

        for described in self._revisit("Reading words", np.unique(frames.contents(ids)), task_for):
            self._store.add_words(described)

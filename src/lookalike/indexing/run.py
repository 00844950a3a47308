"""An indexing run: survey the folders, describe what is new, fill in what methods lack, and store it."""

import logging
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from typing import Protocol

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.fields import WORDED_FIELDS
from ..catalogue.files import State, same_size_and_time, size_in
from ..catalogue.vectors import VectorTable
from ..descriptors import Descriptor
from ..errors import ModelUnavailable
from ..images import can_read_video, is_video_name, series_number
from ..methods import Method
from ..progress import Progress
from ..vectors import derive
from .batch import Outcome, Task, read_file
from .gate import Gate
from .ids import contains, union
from .key_slices import key_slices
from .report import Report, Skip, settle_skips
from .roots import Roots
from .survey import Survey, reader

_PAGE = 256
_SAME_PICTURE = 0.02
"""The share by which a vector may differ when only a library has changed."""
_ONE_PASS_UP_TO = 200
"""More new files than this get their quick descriptors first, and the networks in a second pass."""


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
        gate: Gate | None = None,
        required: Sequence[Method] = (),
    ) -> None:
        self._catalogue, self._methods, self._progress = catalogue, methods, progress
        self._gate = gate
        self._required = {each.key for method in required for each in method.descriptors}
        self.unavailable: ModelUnavailable | None = None
        """Why a `required` method had no model. The run does all else first."""
        needed = {each.key: each for method in methods for each in method.descriptors}
        self._descriptors = [each for each in needed.values() if each.computable]
        self._pool = make_pool(self._descriptors)
        self._tables: dict[int, VectorTable] = {}
        self._reader = reader()
        self._report = Report()
        self._told: list[str] = []
        self._failed: dict[int, set[int]] = {}
        """By descriptor, the contents that it could not describe."""
        self._first_failure: dict[int, str] = {}

    def __call__(self, roots: Roots, only: Collection[str] | None, prune: bool) -> Report:
        catalogue = self._catalogue
        with closing(self._pool):
            survey = Survey(catalogue, roots, only, self._gate, self._report)
            survey.look(self._progress, on_much_work=self._pool.warm_up)
            self._prepare(networks=False)
            one_pass = survey.backlog.length <= _ONE_PASS_UP_TO or not self._tables
            if one_pass:
                self._prepare(networks=True)
            with catalogue.database.writing():
                catalogue.vectors.keep_methods(method.text for method in self._methods)
            self._read_backlog(survey, one_pass)
            survey.settle(prune)
            catalogue.drop_orphans()
            self._read_again()
            self._fill("Adding descriptors")
            derive(catalogue)
            if not one_pass and self._prepare(networks=True):
                self._fill("Running the network")
                derive(catalogue)
        settle_skips(self._report)
        return self._report

    def broken_methods(self) -> dict[str, str]:
        """The methods with a descriptor that failed on every picture, and why."""
        pictures = np.count_nonzero(self._catalogue.files.shown_contents())
        reasons = {
            self._descriptors[place].key: self._first_failure[place]
            for place, contents in self._failed.items()
            if len(contents) == pictures
        }
        return {m.text: reasons[d.key] for m in self._methods for d in m.descriptors if d.key in reasons}

    def warnings(self) -> list[str]:
        return [
            f"{len(contents):,} images lack {self._descriptors[place]}. {self._first_failure[place]}"
            for place, contents in self._failed.items()
        ]

    def _prepare(self, networks: bool) -> bool:
        """Open the tables of the networks, or of the other descriptors; returns whether there are any."""
        opened = len(self._tables)
        unavailable: dict[str, ModelUnavailable] = {}
        for place, descriptor in enumerate(self._descriptors):
            if bool(descriptor.weights) == networks:
                try:
                    weights = descriptor.weights(**descriptor.parameters) if descriptor.weights else ""
                    self._tables[place] = self._catalogue.vectors.prepare(descriptor, weights)
                except ModelUnavailable as error:
                    unavailable[str(error)] = error
                    if descriptor.key in self._required:
                        self.unavailable = error
        if unavailable and not self._tables:
            raise self.unavailable or next(iter(unavailable.values()))
        for message in (each for each in unavailable if each not in (str(self.unavailable), *self._told)):
            self._told.append(message)
            logging.getLogger("lookalike").warning(
                f"{message} Indexing goes on without the network; a later run will fill it in."
            )
        return len(self._tables) > opened

    def _read_backlog(self, survey: Survey, one_pass: bool) -> None:
        total, done = survey.backlog.length, 0
        files, wanted = self._catalogue.files, tuple(self._tables)
        earlier, listed, videos = files.last_content(), dict[str, str](), list[str]()

        def record(outcomes: list[Outcome]) -> None:
            nonlocal done
            for each in outcomes:
                # The next walk will compare with the stamp as a walk gives it.
                stamp = listed.pop(each.path)
                if each.stamp and same_size_and_time(each.stamp, stamp):
                    each.stamp = stamp
            survey.rewritten.update(self._record(self._finished(outcomes)))
            done += len(outcomes)
            self._progress("Indexing", done, total)

        def tasks() -> Iterator[Task]:
            for page in survey.backlog.pages(_PAGE):
                listed.update(page)
                # Only a file of a size that an earlier run met can be a known one moved, copied or touched.
                sizes, recognised = files.known_sizes(map(size_in, page.values()), earlier), []
                for path, stamp in page.items():
                    outcome = read_file(path)[0] if size_in(stamp) in sizes else None
                    if outcome and outcome.digest and files.content_of(outcome.digest):
                        recognised.append(outcome)
                    elif not one_pass and is_video_name(path):
                        videos.append(path)
                    else:
                        yield Task(path, wanted)
                record(recognised)

        if total:
            self._progress("Indexing", 0, total)
            for outcomes in self._pool.run(tasks(), total):
                record(outcomes)
        if videos:
            # They come last, with the networks: a second pass would decode much of each again.
            quick = dict(self._tables)
            if can_read_video():
                self._prepare(networks=True)
            for outcomes in self._pool.run((Task(path, tuple(self._tables)) for path in videos), len(videos)):
                record(outcomes)
            self._tables = quick

    def _finished(self, outcomes: list[Outcome]) -> list[Outcome]:
        return list(filter(self._gate.accepts, outcomes)) if self._gate else outcomes

    def _record(self, outcomes: list[Outcome]) -> list[int]:
        """Commit the files of one batch, with their vectors. Returns the known ones that hold other contents."""
        if not outcomes:
            return []
        catalogue, report = self._catalogue, self._report
        known = catalogue.files.by_paths([outcome.path for outcome in outcomes])
        pictures = [(each.digest, each) for each in outcomes if each.digest]
        refused = [each for each in outcomes if not each.digest]
        with catalogue.database.writing():
            contents = catalogue.files.add_contents(
                [(digest, each.size, each.metadata) for digest, each in pictures]
            )
            catalogue.files.put((each.path, each.stamp or "", contents[digest]) for digest, each in pictures)
            described = [(contents[digest], each) for digest, each in pictures]
            self._put_frames(described)
            self._put_vectors(described)
            # What is now unreadable must not be found by the picture that it once held.
            catalogue.files.set_state(
                [known[each.path].id for each in refused if each.path in known], State.MISSING
            )
            catalogue.files.add_skips([(e.path, e.stamp, e.reason) for e in refused if e.stamp], self._reader)
            # A recognised file was not decoded, so only the catalogue knows whether it has words.
            worded = [
                each.path
                for _, each in pictures
                if each.path in known or not each.metadata or each.metadata.keys() & WORDED_FIELDS
            ]
            if worded:
                catalogue.fields.index_words(file.id for file in catalogue.files.by_paths(worded).values())
        report.skipped += [Skip(each.path, each.reason) for each in refused if each.reason]
        rewritten = []
        for digest, each in pictures:
            if each.path not in known:
                report.added += 1
            elif known[each.path].digest == digest:
                report.unchanged += 1
            else:
                rewritten.append(known[each.path].id)
        report.updated += len(rewritten)
        return rewritten

    def _put_frames(self, described: list[tuple[int, Outcome]]) -> None:
        for content, each in described:
            if each.digest and "frames" in each.metadata:
                self._catalogue.frames.number(content, each.digest, list(each.frames))
            if each.digest and (each.slices or each.times):
                ids, series = self._frame_ids(content, each), series_number(each.metadata, each.digest)
                self._catalogue.slices.put((ids[n], series, place) for n, place in each.slices.items())
                self._catalogue.frames.set_times((time, ids[n]) for n, time in each.times.items())
            if each.warning:
                logging.getLogger("lookalike").warning(f"Part of {each.path} is left out: {each.warning}")

    def _frame_ids(self, content: int, outcome: Outcome) -> dict[int, int]:
        """By number."""
        ids = self._catalogue.frames.by_number(content) if "frames" in outcome.metadata else {}
        return ids or dict.fromkeys(outcome.frames, content)

    def _put_vectors(self, described: list[tuple[int, Outcome]]) -> None:
        frames = []
        for content, each in described:
            ids = self._frame_ids(content, each)
            frames += [(ids.get(number), vectors) for number, vectors in each.frames.items()]
            for place, reason in each.failures.items():
                self._failed.setdefault(place, set()).add(content)
                self._first_failure.setdefault(place, f"On {each.path}: {reason}")
        for place, table in self._tables.items():
            if rows := [(frame, vectors[place]) for frame, vectors in frames if frame and place in vectors]:
                self._catalogue.vectors.put(table, rows)

    def _revisit(
        self, step: str, contents: np.ndarray, task_for: Callable[[int, str], Task]
    ) -> Iterator[list[tuple[int, Outcome]]]:
        """Batches of (content, outcome), for those of these known contents that a file still holds."""
        expected: dict[str, tuple[int, bytes]] = {}

        def tasks() -> Iterator[Task]:
            for start in range(0, len(contents), _PAGE):
                for content, files in self._catalogue.files.of_contents(
                    contents[start : start + _PAGE]
                ).items():
                    if file := next((file for file in files if os.path.isfile(file.path)), None):
                        expected[file.path] = content, file.digest
                        yield task_for(content, file.path)

        if not len(contents):
            return
        done = 0
        self._progress(step, 0, len(contents))
        for outcomes in self._pool.run(tasks(), len(contents)):
            asked = [(*expected.pop(each.path), each) for each in outcomes]
            # A file that has changed since it was catalogued waits for the run that notices.
            yield [(content, each) for content, digest, each in asked if each.digest == digest]
            refused = self._finished([each for each in outcomes if each.reason])
            self._report.skipped += [Skip(each.path, str(each.reason)) for each in refused]
            done += len(outcomes)
            self._progress(step, done, len(contents))
        self._progress(step, done, done)

    def _read_again(self) -> None:
        """Give the files that older decoders read their frames and fields.

        Their vectors stay, unless a quick descriptor shows that the picture itself now comes out differently.
        """
        catalogue = self._catalogue
        built_in = [place for place in self._tables if self._descriptors[place].built_in]
        probe = tuple(place for place in built_in if not self._descriptors[place].batched)
        outdated = catalogue.files.outdated_contents()
        for described in self._revisit("Updating older entries", outdated, lambda _, path: Task(path, probe)):
            with catalogue.database.writing():
                changed = [
                    (content, each) for content, each in described if self._looks_different(content, each)
                ]
                if changed:
                    catalogue.vectors.retract(catalogue.frames.of_contents(content for content, _ in changed))
                    catalogue.forget_pictures([each.digest for _, each in changed if each.digest])
                catalogue.files.update_contents((content, each.metadata) for content, each in described)
                self._put_frames(described)
                self._put_vectors(described)
                files = catalogue.files.of_contents(content for content, _ in described)
                catalogue.fields.index_words(file.id for each in files.values() for file in each)

    def _looks_different(self, content: int, outcome: Outcome) -> bool:
        probes = next(iter(outcome.frames.values()))
        if outcome.slices and not probes:  # Older decoders gave scans through their own windows.
            return True
        for place, data in probes.items():
            table = self._tables[place]
            new = np.frombuffer(data, table.dtype).astype(np.float64)
            for old in self._catalogue.vectors.get(table, [content])[1]:
                if np.abs(new - old).sum() > _SAME_PICTURE * np.abs(new).sum():
                    return True
        return False

    def _fill(self, step: str) -> None:
        """Compute, for frames already in the catalogue, the vectors that they lack."""
        frames, lacking = self._catalogue.frames, {}
        numbers: dict[int, set[int]] = {}
        borrowing: dict[VectorTable, dict[int, int]] = {}
        for place, table in self._tables.items():
            ids = self._catalogue.vectors.lacking(table)
            if self._descriptors[place].batched:
                borrowing[table] = key_slices(self._catalogue, ids)
                ids = ids[~np.isin(ids, list(borrowing[table]))]
            ids = ids[~np.isin(frames.contents(ids), list(self._failed.get(place, ())))]
            lacking[place] = np.unique(frames.contents(ids))
            numbered = frames.numbered()
            for content, number in np.c_[numbered.contents, numbered.numbers][
                np.isin(numbered.ids, ids)
            ].tolist():
                numbers.setdefault(content, set()).add(number)

        def task_for(content: int, path: str) -> Task:
            wanted = tuple(place for place, contents in lacking.items() if contains(contents, content))
            return Task(path, wanted, tuple(sorted(numbers.get(content, ()))))

        for described in self._revisit(step, union(lacking.values()), task_for):
            with self._catalogue.database.writing():
                self._put_vectors(described)
        with self._catalogue.database.writing():
            for table, pairs in borrowing.items():
                self._catalogue.vectors.copy(table, pairs.items())

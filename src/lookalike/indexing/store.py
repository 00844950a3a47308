"""Writing the workers' outcomes to the catalogue, a batch at a time."""

import logging

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.fields import WORDED_FIELDS
from ..catalogue.files import COMPARABLE_READER, State
from ..catalogue.ocr import Lines
from ..catalogue.vectors import VectorTable
from ..images import series_number
from .batch import Outcome
from .report import Report, Skip, add_skips
from .survey import reader

Described = list[tuple[int, Outcome]]
"""Pairs of a content id and the worker's outcome for it."""

_SAME_PICTURE = 0.02
"""The relative L1 difference that a vector may show when only a library has changed."""


class Store:
    def __init__(self, catalogue: Catalogue, report: Report) -> None:
        self._catalogue, self._report, self._reader = catalogue, report, reader()
        self.tables: dict[int, VectorTable] = {}
        """By slot, the descriptor's position in the run's list, as are the next two."""
        self.failed: dict[int, set[int]] = {}
        """The contents that each descriptor failed on."""
        self.first_failure: dict[int, str] = {}

    def record(self, outcomes: list[Outcome]) -> list[int]:
        """Commit the files of one batch, with their vectors. Returns the ids of known files whose content changed."""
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
            catalogue.miniatures.put_drafts(
                [(id, each.miniature) for id, each in described if each.miniature]
            )
            # What is now unreadable must not be found by the picture that it once held.
            catalogue.files.set_state(
                [known[each.path].id for each in refused if each.path in known], State.MISSING
            )
            catalogue.files.add_skips([(e.path, e.stamp, e.reason) for e in refused if e.stamp], self._reader)
            # A recognised file was not decoded, so only the catalogue knows whether it has words.
            reads = catalogue.ocr.is_on()
            worded = [
                each.path
                for _, each in pictures
                if each.path in known or not each.metadata or each.metadata.keys() & WORDED_FIELDS or reads
            ]
            if worded:
                catalogue.fields.index_words(file.id for file in catalogue.files.by_paths(worded).values())
        add_skips(report, [Skip(each.path, each.reason) for each in refused if each.reason])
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

    def _put_frames(self, described: Described) -> None:
        for content, each in described:
            if each.digest and "frames" in each.metadata:
                self._catalogue.frames.number(content, each.digest, list(each.frames))
            if each.digest and (each.slices or each.times):
                ids, series = self._frame_ids(content, each), series_number(each.metadata, each.digest)
                self._catalogue.slices.put((ids[n], series, geometry) for n, geometry in each.slices.items())
                self._catalogue.frames.set_times((time, ids[n]) for n, time in each.times.items())
            if each.warning:
                logging.getLogger("lookalike").warning(f"Part of {each.path} is left out: {each.warning}")

    def _frame_ids(self, content: int, outcome: Outcome) -> dict[int, int]:
        """The content's frame ids, by frame number."""
        ids = self._catalogue.frames.by_number(content) if "frames" in outcome.metadata else {}
        return ids or dict.fromkeys(outcome.frames, content)

    def _put_vectors(self, described: Described) -> None:
        frames = []
        for content, each in described:
            ids = self._frame_ids(content, each)
            frames += [(ids.get(number), vectors) for number, vectors in each.frames.items()]
            for slot, reason in each.failures.items():
                self.failed.setdefault(slot, set()).add(content)
                self.first_failure.setdefault(slot, f"On {each.path}: {reason}")
        for slot, table in self.tables.items():
            if rows := [(frame, vectors[slot]) for frame, vectors in frames if frame and slot in vectors]:
                self._catalogue.vectors.put(table, rows)

    def update(self, described: Described) -> None:
        """Give known contents the frames and fields that the current decoders found.

        Their vectors stay, unless a quick descriptor shows that the picture itself now comes out differently.
        """
        catalogue = self._catalogue
        with catalogue.database.writing():
            changed = [(content, each) for content, each in described if self._looks_different(content, each)]
            if changed:
                catalogue.vectors.retract(catalogue.frames.of_contents(content for content, _ in changed))
                catalogue.forget_pictures({content: each.digest for content, each in changed if each.digest})
            catalogue.files.update_contents((content, each.metadata) for content, each in described)
            self._put_frames(described)
            self._put_vectors(described)
            files = catalogue.files.of_contents(content for content, _ in described)
            catalogue.fields.index_words(file.id for each in files.values() for file in each)

    def add_vectors(self, described: Described) -> None:
        with self._catalogue.database.writing():
            self._put_vectors(described)

    def add_words(self, described: Described) -> None:
        with self._catalogue.database.writing():
            pages: dict[tuple[int, int], Lines] = {}
            for content, each in described:
                ids = self._catalogue.frames.by_number(content)
                pages |= {(ids.get(number, content), content): lines for number, lines in each.pages.items()}
            self._catalogue.ocr.put(pages)

    def _looks_different(self, content: int, outcome: Outcome) -> bool:
        cover, probes = next(iter(outcome.frames.items()))
        if not probes:
            former_reader, former_cover = self._catalogue.files.reading_of(content)
            return cover != former_cover or bool(outcome.slices and former_reader < COMPARABLE_READER)
        for slot, data in probes.items():
            table = self.tables[slot]
            new = np.frombuffer(data, table.dtype).astype(np.float64)
            for old in self._catalogue.vectors.get(table, [content])[1]:
                if np.abs(new - old).sum() > _SAME_PICTURE * np.abs(new).sum():
                    return True
        return False

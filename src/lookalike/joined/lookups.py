"""`Lookups` across the parts, so that examples are read and shortlists re-ranked as in one index.

A question may cross a network, so a part sends all that is known of a content at once, and that is kept for the call.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..catalogue import File
from ..catalogue.lookups import Ids
from ..catalogue.vectors import VectorTable
from ..descriptors import Descriptor
from ..images import Slice
from .calls import Call
from .parts import Session

Vectors = dict[str, tuple[np.ndarray, np.ndarray]]
"""By descriptor key, the frames that have a vector, and those."""


class Record(NamedTuple):
    """One content, in joint ids."""

    content: int
    digest: bytes
    metadata: dict[str, Any]
    files: list[File]
    """Missing ones too."""
    frames: dict[int, int]
    """By number, if it has several."""
    times: dict[int, float]
    slices: dict[int, Slice]
    vectors: Vectors | None = None
    """Its cover's, if it may be an example."""


def records_of(session: Session, frames: np.ndarray) -> list[Record]:
    """A question: the contents of these frames."""
    catalogue, joint = session.catalogue, session.joint
    contents = np.unique(catalogue.frames.contents(frames)).tolist()
    files, records = catalogue.files.all_of_contents(contents), []
    has_several, has_slices = len(catalogue.frames.numbered().ids), catalogue.slices.series()
    for content, digest in catalogue.files.digests(contents).items():
        numbered = catalogue.frames.by_number(content) if has_several else {}
        times = catalogue.frames.times(np.array(list(numbered.values()))) if numbered else {}
        slices = catalogue.slices.get(numbered.values() or [content]) if has_slices else {}
        own = [
            each._replace(id=joint(each.id), content=joint(content))
            for each in files
            if each.content == content
        ]
        records.append(
            Record(
                joint(content),
                digest,
                catalogue.files.own_metadata(content),
                own,
                {number: joint(frame) for number, frame in numbered.items()},
                {joint(frame): time for frame, time in times.items()},
                {joint(frame): each for frame, each in slices.items()},
            )
        )
    return records


def _examples(session: Session, contents: Iterable[int]) -> list[Record]:
    records, keys = (
        records_of(session, np.fromiter(contents, np.int64)),
        list(session.catalogue.vectors.tables()),
    )
    if len(records) != 1:
        return records
    return [records[0]._replace(vectors=_vectors(session, np.array([session.own(records[0].content)]), keys))]


def _with_ids(session: Session, ids: np.ndarray) -> list[Record]:
    return _examples(session, (each.content for each in session.catalogue.files.by_ids(ids)))


def _at_paths(session: Session, paths: list[str]) -> list[Record]:
    return _examples(session, (each.content for each in session.catalogue.files.by_paths(paths).values()))


def _with_digest(session: Session, digest: bytes) -> list[Record]:
    return _examples(session, session.catalogue.files.contents_of([digest]).values())


def _vectors(session: Session, frames: np.ndarray, keys: list[str]) -> Vectors:
    vectors = session.catalogue.vectors
    found = {key: vectors.get(table, frames) for key in keys if (table := vectors.tables().get(key))}
    return {key: (session.joint(held), rows) for key, (held, rows) in found.items() if len(held)}


class Records:
    """Those that the call has met."""

    def __init__(self, call: Call) -> None:
        self.call, self.by_frame = call, dict[int, Record]()
        self.vectors: dict[int, Vectors] = {}
        """By frame."""

    def add(self, records: Iterable[Record]) -> None:
        for each in records:
            self.by_frame |= dict.fromkeys([each.content, *each.frames.values()], each)
            if each.vectors:
                self.vectors[each.content] = each.vectors

    def asked(self, answers: Mapping[int, list[Record]]) -> list[Record]:
        self.add(found := [record for each in answers.values() for record in each])
        return found

    def of(self, frames: Ids) -> dict[int, Record]:
        ids = list(map(int, frames))
        if new := [frame for frame in ids if frame not in self.by_frame]:
            self.asked(self.call.ask_each(records_of, {k: (v,) for k, v in self.call.by_owner(new).items()}))
        return {frame: self.by_frame[frame] for frame in ids}


class _Files:
    def __init__(self, records: Records) -> None:
        self._records, self._call = records, records.call

    def by_ids(self, ids: Ids) -> list[File]:
        wanted = set(map(int, ids))
        asked = {place: (own,) for place, own in self._call.by_owner(wanted).items()}
        found = self._records.asked(self._call.ask_each(_with_ids, asked))
        return sorted(file for each in found for file in each.files if file.id in wanted)

    def by_paths(self, paths: Sequence[str]) -> dict[str, File]:
        """Of a path that several parts have, the first's that is not missing."""
        found, wanted = self._records.asked(self._call.ask(_at_paths, list(paths))), set(paths)
        files = sorted((file for each in found for file in each.files), key=lambda file: file.missing)
        return {file.path: file for file in reversed(files) if file.path in wanted}

    def of_contents(self, contents: Ids) -> dict[int, list[File]]:
        files = {
            id: [f for f in each.files if not f.missing] for id, each in self._records.of(contents).items()
        }
        return {content: own for content, own in files.items() if own}

    def content_of(self, digest: bytes) -> int | None:
        found = [each for each in self._records.by_frame.values() if each.digest == digest]
        found = found or self._records.asked(self._call.ask(_with_digest, digest))
        return found[0].content if found else None

    def own_metadata(self, content: int) -> dict[str, Any]:
        return self._records.of([content])[content].metadata


class _Frames:
    def __init__(self, records: Records) -> None:
        self._records = records

    def contents(self, frames: np.ndarray) -> np.ndarray:
        records = self._records.of(frames)
        return np.array([records[frame].content for frame in frames.tolist()], np.int64)

    def numbers(self, frames: Ids) -> dict[int, int]:
        records = self._records.of(frames).items()
        return {
            frame: number for frame, each in records for number, own in each.frames.items() if own == frame
        }

    def times(self, frames: np.ndarray) -> dict[int, float]:
        return {
            frame: each.times[frame]
            for frame, each in self._records.of(frames).items()
            if frame in each.times
        }

    def find(self, content: int, number: int | None) -> int | None:
        return content if number is None else self.by_number(content).get(number)

    def by_number(self, content: int) -> dict[int, int]:
        return self._records.of([content])[content].frames


class _Slices:
    def __init__(self, records: Records) -> None:
        self._records = records

    def get(self, frames: Ids) -> dict[int, Slice]:
        return {
            frame: each.slices[frame]
            for frame, each in self._records.of(frames).items()
            if frame in each.slices
        }


class _Vectors:
    def __init__(self, records: Records, tables: dict[str, VectorTable], widths: dict[str, int]) -> None:
        self._call, self._tables, self._widths, self._of_frame = records.call, tables, widths, records.vectors

    def tables(self) -> dict[str, VectorTable]:
        return self._tables

    def table(self, descriptor: Descriptor) -> VectorTable | None:
        table = self._tables.get(descriptor.key)
        return table if table and table.holds(descriptor) else None

    def width(self, table: VectorTable) -> int:
        return self._widths[table.key]

    def get(self, table: VectorTable, frames: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(frames) != 1:
            found = self._read(frames, [table.key])
        elif (found := self._of_frame.get(frames[0], {})) == {}:  # An example, whose other vectors are next.
            found = self._of_frame[frames[0]] = self._read(frames, list(self._tables))
        return found.get(table.key, (np.zeros(0, np.int64), np.zeros((0, 0), table.dtype)))

    def _read(self, frames: Sequence[int] | np.ndarray, keys: list[str]) -> Vectors:
        asked = {place: (own, keys) for place, own in self._call.by_owner(frames).items()}
        answers, found = self._call.ask_each(_vectors, asked).values(), {}
        for key in {key for each in answers for key in each}:
            held, rows = map(
                np.concatenate, zip(*(each[key] for each in answers if key in each), strict=True)
            )
            found[key] = np.sort(held), rows[np.argsort(held)]
        return found


class JointLookups:
    def __init__(
        self, call: Call, tables: dict[str, VectorTable] | None = None, widths: dict[str, int] | None = None
    ) -> None:
        """`tables` and their `widths` are those on which the parts agree."""
        self.folder, self.records = call.folder, Records(call)
        self.files, self.frames, self.slices = (
            _Files(self.records),
            _Frames(self.records),
            _Slices(self.records),
        )
        self.vectors = _Vectors(self.records, tables or {}, widths or {})

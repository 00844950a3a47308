"""Fingerprints, storyboards, embedded metadata and verdicts: each is worked out once, and kept."""

import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..catalogue.files import READER_VERSION
from ..catalogue.verdicts import Key, Verdicts
from ..disk import digest_of
from ..images.parts import EmbeddedMetadata
from ..progress import Progress
from ..search.threads import one_blas_thread
from ..storage import is_fetched_alone, reading_order
from ..version import __version__
from . import jobs
from .candidates import find_candidates, find_video_candidates
from .compare.edit import Edit
from .compare.fingerprints import Fingerprint
from .compare.judge import Miss
from .compare.storyboards import Storyboard
from .workers import Job, Workers

_VERSION = f"{__version__} {READER_VERSION} 13"
"""Raise the number with any change to what is kept, or to how it is worked out."""


class Kind(NamedTuple):
    """Contents that are compared with each other, and how their candidates are found."""

    name: bytes
    includes: Callable[[bytes], bool]
    summaries: Callable[[Iterable[bytes], str], Mapping[bytes, Any]]
    find_candidates: Callable[[Sequence[Any], int], np.ndarray]


class ContentCache:
    """Contents are named by their digests. One that cannot be read is added to `failed`, and has no answer."""

    def __init__(self, store: Verdicts, workers: Workers, progress: Progress) -> None:
        self.paths: dict[bytes, list[str]] = {}
        """Where each content can be read."""
        self.streamed: dict[bytes, tuple[int, int]] = {}
        """The sizes of the videos and volumes, which have blank fingerprints and no embedded metadata."""
        self.videos: set[bytes] = set()
        """Those of them that are compared by their storyboards. The rest are copies only byte for byte."""
        self.visitors: set[bytes] = set()
        """Contents that are not in the index, about which nothing is kept."""
        self.failed: set[bytes] = set()
        self.progress = progress
        self._store, self._workers = store, workers
        self._known: dict[Key, Any] = {}
        self._judged: dict[tuple[object, object], Key] = {}

    def fingerprints(self, digests: Iterable[bytes], step: str = "") -> dict[bytes, Fingerprint]:
        pictures, streamed = self._split(digests)
        found = self.of_each(b"fingerprint", pictures, jobs.fingerprint_of, Fingerprint.from_bytes, step)
        return found | {each: Fingerprint.blank(self.streamed[each]) for each in streamed}

    def embedded(self, digests: Iterable[bytes]) -> dict[bytes, EmbeddedMetadata]:
        pictures, streamed = self._split(digests)
        found = self.of_each(b"embedded", pictures, jobs.embedded_of, json.loads, "Reading metadata")
        return found | {each: {} for each in streamed}

    def storyboards(self, digests: Iterable[bytes], step: str = "") -> dict[bytes, Storyboard]:
        def job(content: jobs.Content) -> Job:
            return Job(partial(jobs.storyboard_of, content, self._workers.check), streams=True)

        return self._of_each(b"storyboard", digests, job, Storyboard.from_bytes, step)

    def _split(self, digests: Iterable[bytes]) -> tuple[list[bytes], list[bytes]]:
        """The pictures, and the rest."""
        every = list(digests)
        return [each for each in every if each not in self.streamed], [
            each for each in every if each in self.streamed
        ]

    def kinds(self) -> list[Kind]:
        """Pictures and videos. Neither is a copy of the other."""
        return [
            Kind(b"candidates", lambda each: each not in self.streamed, self.fingerprints, find_candidates),
            Kind(b"video candidates", self.videos.__contains__, self.storyboards, find_video_candidates),
        ]

    def sharpness(self, digests: Iterable[bytes]) -> dict[bytes, float]:
        return self.of_each(b"sharpness", digests, jobs.sharpness_of, json.loads, "Measuring")

    @cached_property
    def candidates(self) -> dict[bytes, list[bytes]]:
        """For each content that has any, the others that are likeliest to be its copies, the best first."""
        return {one: others for kind in self.kinds() for one, others in self._candidates(kind).items()}

    def _candidates(self, kind: Kind) -> dict[bytes, list[bytes]]:
        digests, key = sorted(filter(kind.includes, self.paths)), (b"", kind.name)
        if len(digests) < 2:
            return {}
        seal, kept = digest_of(b"".join(digests)), self._store.load([key]).get(key, b"")
        if kept.startswith(seal):
            table = np.frombuffer(kept, np.int32, offset=len(seal))
        else:
            summaries = kind.summaries(digests, "Reading")
            digests = sorted(summaries)
            table = kind.find_candidates([summaries[digest] for digest in digests], 0)
            self._store.save({key: digest_of(b"".join(digests)) + table.tobytes()})
        if not digests:
            return {}
        table = table.reshape(len(digests), -1)
        listed = np.flatnonzero(table[:, 0] >= 0).tolist()
        return {
            digests[row]: [digests[other] for other in table[row].tolist() if other >= 0] for row in listed
        }

    def verdicts(self, pairs: Sequence[Key], step: str = "") -> list[Edit | Miss | None]:
        """What turns the first of each pair into the second; None if one could not be read."""
        keys = [(min(pair), max(pair)) for pair in pairs]
        missing = self._recall(keys, jobs.parse_verdict)
        self._judge([key for key in missing if key[0] not in self.videos], step)
        self._judge_videos([key for key in missing if key[0] in self.videos], step)
        return [self._verdict(pair) for pair in pairs]

    def _verdict(self, pair: Key) -> Edit | Miss | None:
        verdict = self._known.get(key := (min(pair), max(pair)))
        return verdict.reversed() if isinstance(verdict, Edit) and key != pair else verdict

    def _judge(self, keys: list[Key], step: str) -> None:
        """Files that differ only in their metadata share their verdicts on other files."""
        fingerprints, wanted, shared = self.fingerprints({digest for key in keys for digest in key}), {}, {}
        for key in keys:
            if key[0] in fingerprints and key[1] in fingerprints:
                one, other = pair = [fingerprints[digest] for digest in key]
                if (judged := self._judged.setdefault((one.likeness, other.likeness), key)) != key:
                    shared[key] = judged
                    continue
                self._judged.setdefault((other.likeness, one.likeness), (key[1], key[0]))
                run = partial(jobs.verdict_on, [self._content(digest) for digest in key], pair)
                wanted[key] = Job(run, max(math.prod(each.size) for each in pair))
        self._learn(wanted, jobs.parse_verdict, step)
        found = {key: verdict for key, judged in shared.items() if (verdict := self._verdict(judged))}
        self._known |= found
        self._store.save(
            {key: jobs.verdict_bytes(each) for key, each in found.items() if self.visitors.isdisjoint(key)}
        )

    def _judge_videos(self, keys: list[Key], step: str) -> None:
        storyboards, wanted = self.storyboards({digest for key in keys for digest in key}), {}
        for key in keys:
            if key[0] in storyboards and key[1] in storyboards:
                contents, pair = [self._content(each) for each in key], [storyboards[each] for each in key]
                run = partial(jobs.verdict_on_videos, contents, pair, self._workers.check)
                wanted[key] = Job(run, streams=True)
        self._learn(wanted, jobs.parse_verdict, step)

    def _content(self, digest: bytes) -> jobs.Content:
        return jobs.Content(digest, self.paths.get(digest, []))

    def of_each(
        self,
        name: bytes,
        digests: Iterable[bytes],
        work: Callable[[bytes], bytes],
        parse: Callable[[bytes], Any],
        step: str,
    ) -> dict[bytes, Any]:
        """`parse(work(content))` for each content."""
        return self._of_each(name, digests, lambda each: Job(partial(jobs.study, work, each)), parse, step)

    def _of_each(
        self,
        name: bytes,
        digests: Iterable[bytes],
        job: Callable[[jobs.Content], Job],
        parse: Callable[[bytes], Any],
        step: str,
    ) -> dict[bytes, Any]:
        keys = [(digest, name) for digest in digests]
        missing = [key for key in self._recall(keys, parse) if key[0] not in self.failed]
        contents = {key: self._content(key[0]) for key in missing}
        missing.sort(key=lambda key: list(map(reading_order, contents[key].paths)))
        self._learn({key: job(contents[key]) for key in missing}, parse, step)
        return {key[0]: self._known[key] for key in keys if key in self._known}

    def _recall(self, keys: list[Key], parse: Callable[[bytes], Any]) -> list[Key]:
        """Load what was kept, and give the keys that are left."""
        wanted = [key for key in dict.fromkeys(keys) if key not in self._known]
        self._known |= {key: parse(value) for key, value in self._store.load(wanted).items()}
        return [key for key in wanted if key not in self._known]

    def _learn(self, wanted: Mapping[Key, Job], parse: Callable[[bytes], Any], step: str) -> None:
        fresh, due = {}, time.monotonic() + 0.5
        download = any(is_fetched_alone(path) for key in wanted for path in self.paths.get(key[0], ()))
        outcomes = self._workers.map(list(wanted.values()), download)
        for done, (key, outcome) in enumerate(zip(wanted, outcomes, strict=True), 1):
            if isinstance(outcome, list):
                self.failed.update(outcome)
            else:
                self._known[key] = parse(outcome)
                if self.visitors.isdisjoint(key):
                    fresh[key] = outcome
            # Saved often, so that a killed run keeps its work.
            if done == len(wanted) or time.monotonic() > due:
                self._store.save(fresh)
                fresh, due = {}, time.monotonic() + 0.5
                if step:
                    self.progress(step, done, len(wanted))


@contextmanager
def open_cache(index: Path, progress: Progress) -> Iterator[ContentCache]:
    with one_blas_thread, closing(Workers()) as workers, closing(Verdicts(index, _VERSION)) as store:
        yield ContentCache(store, workers, progress)

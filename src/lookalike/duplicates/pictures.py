"""Sketches, holdings and verdicts: each is worked out once, on all cores, and kept."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..catalogue.files import READER_VERSION, digest_of
from ..catalogue.verdicts import Key, Verdicts
from ..cores import available_cores
from ..errors import UnreadableImage
from ..images import decode
from ..images.holdings import Holdings, read_holdings
from ..indexing.batch import read_file
from ..progress import Progress
from ..search.threads import one_blas_thread
from ..version import __version__
from .candidates import find_candidates
from .edits import Edit
from .judging import Miss, Picture, judge
from .sketches import Sketch, make_sketch

_VERSION = f"{__version__} {READER_VERSION} 3"
"""Raise the number with any change to what is kept, or to how it is worked out."""
_BATCH = 512
_LARGE = 16_000_000
_few_large_at_once = threading.Semaphore(2)


class Pictures:
    """Contents are named by their digests. One that cannot be read is added to `failed`, and has no answer."""

    def __init__(self, store: Verdicts, threads: ThreadPoolExecutor, progress: Progress) -> None:
        self.paths: dict[bytes, list[str]] = {}
        """Where each content can be read."""
        self.visitors: set[bytes] = set()
        """Contents that are not in the index, about which nothing is kept."""
        self.failed: set[bytes] = set()
        self.progress = progress
        self._store, self._threads = store, threads
        self._known: dict[Key, Any] = {}

    def read(self, digest: bytes) -> bytes:
        for path in self.paths.get(digest, ()):
            outcome, data = read_file(path)
            if data is not None and outcome.digest == digest:
                return data
        self.failed.add(digest)
        raise UnreadableImage("it changed or went away while it was compared")

    def sketches(self, digests: Iterable[bytes], step: str = "") -> dict[bytes, Sketch]:
        return self.of_each(
            "sketch", digests, lambda data: make_sketch(data).to_bytes(), Sketch.from_bytes, step
        )

    def sketch(self, digest: bytes) -> Sketch:
        """One that `sketches` has given."""
        return self._known[digest, b"sketch"]

    def holdings(self, digests: Iterable[bytes]) -> dict[bytes, Holdings]:
        def work(data: bytes) -> bytes:
            return json.dumps(read_holdings(data, decode(data, 64).metadata)).encode()

        return self.of_each("holdings", digests, work, json.loads)

    def of_each(
        self,
        name: str,
        digests: Iterable[bytes],
        work: Callable[[bytes], bytes],
        parse: Callable[[bytes], Any],
        step: str = "",
    ) -> dict[bytes, Any]:
        """`parse(work(content))` for each content."""
        keys = [(digest, name.encode()) for digest in digests]
        self._learn(keys, lambda key: work(self.read(key[0])), parse, step)
        self.failed.update(key[0] for key in keys if key not in self._known)
        return {key[0]: self._known[key] for key in keys if key in self._known}

    def candidates(self) -> dict[bytes, list[bytes]]:
        """For each content that has any, the others that are likeliest to be its copies, the best first."""
        digests, key = sorted(self.paths), (b"", b"candidates")
        seal, kept = digest_of(b"".join(digests)), self._store.load([key]).get(key, b"")
        if kept.startswith(seal):
            table = np.frombuffer(kept, np.int32, offset=len(seal))
        else:
            # In the order of the paths, which is kinder to a disk.
            sketches = self.sketches(sorted(digests, key=self.paths.__getitem__), "Reading")
            digests = sorted(sketches)
            table = find_candidates([sketches[digest] for digest in digests])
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
        self.sketches({digest for pair in pairs for digest in pair})
        keys = [(min(pair), max(pair)) for pair in pairs]
        self._learn([key for key in keys if self.failed.isdisjoint(key)], self._judge, _parse_verdict, step)
        found = [self._known.get(key) for key in keys]
        return [
            verdict.reversed() if isinstance(verdict, Edit) and key != pair else verdict
            for pair, key, verdict in zip(pairs, keys, found, strict=True)
        ]

    def are_apart(self, one: bytes, other: bytes) -> bool:
        """Whether the files say that they are different shots. Equal pixels can outweigh a corrected clock."""
        first, second = self.sketch(one), self.sketch(other)
        if first.fingerprint == second.fingerprint and first.shot.clock and second.shot.clock:
            return abs(first.shot.clock - second.shot.clock) < 60 and first.shot.is_apart_from(second.shot)
        return first.shot.is_apart_from(second.shot)

    def _judge(self, key: Key) -> bytes:
        if self.are_apart(*key):
            return json.dumps(Miss.UNRELATED.value).encode()
        pair = [Picture(self.sketch(digest), partial(self.read, digest)) for digest in key]
        large = any(width * height > _LARGE for width, height in (each.sketch.size for each in pair))
        try:
            with _few_large_at_once if large else nullcontext():
                verdict = judge(*pair)
        except (UnreadableImage, MemoryError):
            if self.failed.isdisjoint(key):  # a damaged frame, or too little memory
                self.failed.update(key)
            raise
        return json.dumps(
            verdict.value if isinstance(verdict, Miss) else verdict, default=np.generic.item
        ).encode()

    def _learn(
        self, keys: list[Key], work: Callable[[Key], bytes], parse: Callable[[bytes], Any], step: str
    ) -> None:
        def attempt(key: Key) -> bytes | None:
            try:
                return work(key)
            except (UnreadableImage, MemoryError):
                return None

        wanted = [key for key in dict.fromkeys(keys) if key not in self._known]
        for start in range(0, len(wanted), _BATCH):
            batch = wanted[start : start + _BATCH]
            self._note(self._store.load(batch), parse)
            missing = [key for key in batch if key not in self._known]
            fresh, due = {}, time.monotonic() + 1
            # Saved at least each second, so that a killed run keeps its work.
            for done, (key, value) in enumerate(
                zip(missing, self._threads.map(attempt, missing), strict=True), 1
            ):
                if value is not None:
                    fresh[key] = value
                if done == len(missing) or time.monotonic() > due:
                    self._store.save(
                        {key: value for key, value in fresh.items() if self.visitors.isdisjoint(key)}
                    )
                    self._note(fresh, parse)
                    fresh, due = {}, time.monotonic() + 1
                    if step:
                        self.progress(step, start + len(batch) - len(missing) + done, len(wanted))

    def _note(self, values: Mapping[Key, bytes], parse: Callable[[bytes], Any]) -> None:
        self._known |= {key: parse(value) for key, value in values.items()}


def _parse_verdict(data: bytes) -> Edit | Miss:
    value = json.loads(data)
    return Miss(value) if isinstance(value, str) else Edit(*value)


@contextmanager
def open_pictures(index: Path, progress: Progress) -> Iterator[Pictures]:
    threads = ThreadPoolExecutor(available_cores())
    try:
        with one_blas_thread, closing(Verdicts(index, _VERSION)) as store:
            yield Pictures(store, threads, progress)
    finally:
        threads.shutdown(cancel_futures=True)

"""A pool whose networks run on a device, while its workers decode and resize the pictures."""

import functools
import os
import shutil
import threading
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..descriptors import Descriptor
from ..errors import LookalikeError, ModelUnavailable
from ..networks.preprocessing import DeviceBatch, DeviceInput, ResizeCrop
from ..networks.spool import Spooled
from ..networks.torch_process import call, release_device
from .batch import Outcome, Task, Vectors
from .pool import LocalPool, pickle_descriptors

_CPU_BATCH, _GPU_BATCH = 8, 64
_GPU_AHEAD = 24
"""Batches that wait for a GPU, so that it has work while the run commits."""

Frame = tuple[Outcome, Vectors]


def device_slots(descriptors: Sequence[Descriptor], device: str | None) -> list[int]:
    """The slots of the descriptors that run on `device`. With no device, torch's models share one CPU process."""
    encoders = (each.device_encoder for each in descriptors)
    return [slot for slot, each in enumerate(encoders) if each and (device or each.needs_torch)]


@dataclass(frozen=True, eq=False)
class _Preprocessor(Descriptor):
    """Stands in for a network's descriptor on the workers. Its "vector" says where the resized picture lies."""

    resize_crop: ResizeCrop | None = None
    spool: str = ""

    def batch(self, pictures: tuple[np.ndarray, ...], memo: dict[Hashable, Any]) -> list[np.ndarray]:
        if (key := (_Preprocessor, self.resize_crop)) not in memo:
            resized = map(self.resize_crop, pictures) if self.resize_crop else pictures
            spooled = (Spooled.write(self.spool, each) for each in resized)
            memo[key] = [
                np.frombuffer(b"%d %b" % (height, os.fsencode(path)), np.uint8) for path, height in spooled
            ]
        return memo[key]


def _picture(data: bytes) -> Spooled:
    height, _, path = data.partition(b" ")
    return Spooled(os.fsdecode(path), int(height))


class DevicePool:
    """A local pool whose outcomes pass through the device, a batch at a time, while the caller stores the last."""

    def __init__(self, descriptors: Sequence[Descriptor], workers: int, device: str | None) -> None:
        pickle_descriptors(descriptors)  # What cannot be sent is refused before the run.
        self._descriptors, self._workers, self._device = descriptors, workers, device or "cpu"
        self._slots = device_slots(descriptors, device)
        self._batch = _CPU_BATCH if self._device == "cpu" else _GPU_BATCH
        self._inputs: dict[int, DeviceInput] = {}
        self._unavailable: dict[int, ModelUnavailable] = {}
        self._thread, self._stopping = ThreadPoolExecutor(1), threading.Event()
        self._spool = ""

    @functools.cached_property
    def _pool(self) -> LocalPool:
        """Made when there is work, since a model must be loaded to tell its input size."""
        for_workers = list(self._descriptors)
        for slot in self._slots:
            descriptor = self._descriptors[slot]
            assert descriptor.device_encoder
            try:
                self._inputs[slot] = device_input = descriptor.device_encoder.device_input()
            except ModelUnavailable as error:
                self._unavailable[slot] = error
                continue
            values = {field.name: getattr(descriptor, field.name) for field in fields(descriptor)}
            self._spool = self._spool or call(".spool", "new_spool")
            for_workers[slot] = _Preprocessor(
                **values, resize_crop=device_input.resize_crop, spool=self._spool
            )
        return LocalPool(for_workers, self._workers)

    def warm_up(self) -> None:
        self._pool.warm_up()

    def run(self, tasks: Iterator[Task], total: int) -> Iterator[list[Outcome]]:
        waiting, ahead = deque[Future[list[Outcome]]](), 1 if self._device == "cpu" else _GPU_AHEAD
        for outcomes in self._batches(self._pool.run(map(self._checked, tasks), total)):
            waiting.append(self._thread.submit(self._finish, outcomes))
            while len(waiting) > ahead or (waiting and waiting[0].done()):
                yield waiting.popleft().result()
        for each in waiting:
            yield each.result()

    def _checked(self, task: Task) -> Task:
        for slot in self._unavailable.keys() & task.wanted:
            raise self._unavailable[slot]
        return task

    def _batches(self, described: Iterator[list[Outcome]]) -> Iterator[list[Outcome]]:
        """The same outcomes, in groups that hold a batch of pictures for the device, or none."""
        group: list[Outcome] = []
        waiting = 0
        for outcomes in described:
            for outcome in outcomes:
                group.append(outcome)
                waiting += len(self._frames([outcome]))
                if waiting >= self._batch:
                    yield group
                    group, waiting = [], 0
            if group and not waiting:
                yield group
                group = []
        if group:
            yield group

    def _frames(self, outcomes: list[Outcome]) -> list[Frame]:
        frames = ((outcome, vectors) for outcome in outcomes for vectors in outcome.frames.values())
        return [(outcome, vectors) for outcome, vectors in frames if self._inputs.keys() & vectors]

    def _finish(self, outcomes: list[Outcome]) -> list[Outcome]:
        frames = self._frames(outcomes)
        for start in range(0, len(frames), self._batch):
            if self._stopping.is_set():
                return []
            self._describe(frames[start : start + self._batch])
        return outcomes

    def _describe(self, frames: list[Frame]) -> None:
        """Put vectors in place of the pictures. Descriptors of the same pictures share a pass, where they can."""
        groups: dict[tuple[ResizeCrop | None, tuple[int, ...]], list[int]] = {}
        for slot, device_input in self._inputs.items():
            if numbers := tuple(number for number, (_, vectors) in enumerate(frames) if slot in vectors):
                groups.setdefault((device_input.resize_crop, numbers), []).append(slot)
        spooled = {vectors[slot] for _, vectors in frames for slot in self._inputs.keys() & vectors}
        for (_, numbers), slots in groups.items():
            self._encode([frames[number] for number in numbers], slots)
        for each in spooled:
            _picture(each).delete()

    def _encode(self, frames: list[Frame], slots: list[int]) -> None:
        pictures, memo = (
            DeviceBatch(_picture(vectors[slots[0]]) for _, vectors in frames),
            dict[Hashable, Any](),
        )
        rows = [self._inputs[slot].rows or 0 for slot in slots]
        pictures.device, pictures.rows = self._device, max(rows) if all(rows) else None
        for slot in slots:
            try:
                found = self._descriptors[slot].batch(pictures, memo)
            except ModelUnavailable:
                raise
            except LookalikeError as error:
                if len(frames) > 1:  # Find the picture at fault.
                    for frame in frames:
                        self._encode([frame], [slot])
                else:
                    frames[0][0].failures[slot] = str(error)
                    del frames[0][1][slot]
                continue
            for (_, vectors), vector in zip(frames, found, strict=True):
                vectors[slot] = vector.tobytes()

    def close(self) -> None:
        self._stopping.set()
        if "_pool" in vars(self):
            self._pool.close()
        self._thread.shutdown(cancel_futures=True)
        if self._spool:
            shutil.rmtree(self._spool, ignore_errors=True)
        release_device()

"""Numbered frames of one scene. A gap would stop the programs that read them, so they go all or none."""

import itertools
import os
import re
from collections import Counter, defaultdict
from functools import cached_property

import numpy as np

from ...catalogue import File
from ..compare.fingerprints import Fingerprint
from ..content_cache import ContentCache
from ..inventory import Inventory

_NUMBERED = re.compile(r"(.*?)(\d{1,18})(\D*)", re.DOTALL)
_SHORTEST, _SAMPLE = 4, 12
_MIN_CORRELATION, _STILL = 0.7, 8
"""Of the cells of neighbouring frames; and the most that a cell differs by where nothing has changed."""

Run = tuple[File, ...]


class Sequences:
    def __init__(self, inventory: Inventory, contents: ContentCache) -> None:
        self._inventory, self._contents = inventory, contents
        self._runs: dict[str, dict[str, Run]] = {}
        self._verdicts: dict[int, bool] = {}

    def of(self, file: File) -> Run:
        """The sequence that it is a frame of; empty if none."""
        folder = os.path.dirname(file.path)
        if folder not in self._runs:
            self._runs[folder] = {each.path: run for run in _runs(self._by_folder[folder]) for each in run}
        run = self._runs[folder].get(file.path, ())
        if run and run[0].id not in self._verdicts:
            self._verdicts[run[0].id] = self._is_sequence(run)
        return run if run and self._verdicts[run[0].id] else ()

    @cached_property
    def _by_folder(self) -> dict[str, list[File]]:
        files = defaultdict(list)
        for digest in self._inventory.files.keys() - self._inventory.streamed.keys():
            for file in self._inventory.files[digest]:
                for name in (file, *self._inventory.aliases.get(file.id, ())):
                    files[os.path.dirname(name.path)].append(name)
        return files

    def _is_sequence(self, run: Run) -> bool:
        """Cameras and data sets number unrelated pictures too, and people number their copies of one."""
        name = os.path.basename(run[0].path)
        if "frame" in name.lower():
            return True
        steps = list(itertools.pairwise(file.digest for file in run))
        steps = steps[:: max(1, len(steps) // _SAMPLE)]
        fingerprints = self._contents.fingerprints({digest for step in steps for digest in step})
        pairs = [
            (fingerprints[one], fingerprints[other])
            for one, other in steps
            if {one, other} <= fingerprints.keys()
        ]
        if len(run) < _SHORTEST or 2 * sum(_follows(*pair) for pair in pairs) <= len(pairs):
            return False
        is_padded = re.search(r"(?<!\d)0\d\d+\D*$", os.path.splitext(name)[0])
        return bool(is_padded) or any(_change(pairs[0][0], other) > _STILL for _, other in pairs)


def _runs(files: list[File]) -> list[Run]:
    """Three or more whose names differ only by a number that rises in equal steps."""
    patterns, runs = defaultdict[tuple[str, ...], dict[int, File]](dict), list[list[File]]()
    for file in files:
        stem, extension = os.path.splitext(os.path.basename(file.path))
        if (match := _NUMBERED.fullmatch(stem)) and match[3] != ")":  # "a (2).jpg" is how a copy is named.
            patterns[match[1], match[3], extension][int(match[2])] = file
    for numbered in patterns.values():
        numbers = sorted(numbered)
        steps = np.diff(numbers).tolist()
        usual = max(set(steps), key=Counter(steps).__getitem__, default=1)
        for number, step in zip(numbers, [None, *steps], strict=True):
            if step != usual:
                runs.append([])
            runs[-1].append(numbered[number])
    return [tuple(run) for run in runs if len(run) >= 3]


def _change(one: Fingerprint, other: Fingerprint) -> int:
    return int(np.abs(one.cells.astype(int) - other.cells).max())


def _follows(one: Fingerprint, other: Fingerprint) -> bool:
    if one.size != other.size:
        return False
    first, second = (each.cells - each.cells.mean() for each in (one, other))
    correlated = first @ second >= _MIN_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second)
    return bool(correlated or np.median(np.abs(one.cells.astype(int) - other.cells)) <= 1)

"""Graphs built once, kept in the cache folder, and run."""

import json
import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import xxhash

from ..disk import replacing
from ..errors import ModelUnavailable
from . import sources

log = logging.getLogger("lookalike")

GRAPH_VERSION = 3
"""Raise it when `graph` or `towers` would build something else."""


@dataclass(frozen=True)
class Tower:
    """One graph of a model."""

    model: sources.Model
    builder: str
    """The function in `towers` that makes it."""
    size: int
    precision: str


class Network:
    """A tower's cached graph, checked, and built first if it is missing, stale or damaged."""

    def __init__(self, tower: Tower, folder: Path | None, stamp: str, cache: Path) -> None:
        self.tower, self.folder, self.stamp = tower, folder, stamp
        origin = xxhash.xxh32_hexdigest(os.fsencode(folder)) if folder else "hub"
        name = f"{tower.builder}-{tower.size}-{tower.precision}-{origin}-v{GRAPH_VERSION}"
        self.path = cache / "networks" / f"{name}.onnx"
        self.record = self.path.with_suffix(".json")
        self.identity = self._cached() or self._build_once()
        self._session = None
        self._session_lock = threading.Lock()

    def _cached(self) -> str | None:
        try:
            record = json.loads(self.record.read_bytes())
            intact = record["source"] == self.stamp and record["graph"] == sources.checksum(self.path)
            return record["weights"] if intact else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def _build_once(self) -> str:
        from filelock import FileLock

        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock")):
                return self._cached() or self._build()
        except OSError as error:
            raise ModelUnavailable(
                f"Cannot write to {self.path.parent} ({error.strerror}). "
                "Set LOOKALIKE_CACHE to a writable folder with free space."
            ) from error

    def _build(self) -> str:
        from . import towers

        tower = self.tower
        folder = self.folder or sources.download(tower.model)
        log.info("Preparing %s; this happens once.", tower.model.name)
        try:
            identity = f"{tower.model.name}:{sources.checksum(folder / sources.WEIGHTS)}"
            build = getattr(towers, tower.builder)
            graph = build(folder, tower.size, tower.precision == "int8").SerializeToString()
        except Exception as error:
            raise ModelUnavailable(
                f"The files in {folder} are not a usable {tower.model.repository} ({sources.cause(error)}). "
                "Copy them again from the publisher."
            ) from error
        record = {"source": self.stamp, "weights": identity, "graph": xxhash.xxh3_64_hexdigest(graph)}
        for path, content in (self.path, graph), (self.record, json.dumps(record).encode()):
            with replacing(path, 0o666) as file:
                file.write(content)
        return identity

    @property
    def session(self) -> Any:
        with self._session_lock:
            if self._session is None:
                self._session = self._start()
        return self._session

    def _start(self) -> Any:
        if not self.path.exists():  # The cache was emptied since this process checked it.
            self._build_once()
        # Its official builds otherwise report each session to Microsoft.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # The graph is fused already, and looking for more fusions would slow every start.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        threads = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return onnxruntime.InferenceSession(self.path, options, providers=["CPUExecutionProvider"])

    def encode(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        """The rows of all the graph's outputs for each picture or text: (batch, rows, width).

        Each goes through alone. A dynamically quantised graph scales by the whole input, so a vector would
        otherwise depend on its neighbours in the batch.
        """
        return np.concatenate([np.hstack(self.session.run(None, {"input": each})) for each in batch])


_networks: dict[tuple[Tower, Path | None, str, Path], Network] = {}


def network(tower: Tower) -> Network:
    folder = sources.local_folder(tower.model)
    cache = Path(os.environ.get("LOOKALIKE_CACHE") or platformdirs.user_cache_dir("lookalike")).expanduser()
    key = tower, folder, sources.stamp(tower.model, folder), cache
    if key not in _networks:
        _networks.setdefault(key, Network(*key))
    return _networks[key]

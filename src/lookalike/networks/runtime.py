"""The built-in networks' ONNX graphs: built once, kept in the cache folder, and run."""

import functools
import json
import logging
import os
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import xxhash

from ..disk import replacing
from ..errors import ModelUnavailable
from . import checkpoints, fused, vnni

log = logging.getLogger("lookalike")

GRAPH_VERSION = 4
"""Raise it when `graph` or `towers` would build something else."""
_WHOLE, _FUSED = ("onnx",), ("stem.onnx", "layers.npy", "head.onnx")
"""The suffixes of a graph's files. Both kinds are built, so that any processor can use a read-only cache."""

Finish = Callable[[bool], np.ndarray]
"""Completes a forward pass. Given True, it returns only each picture's first row, that of the class token."""


@dataclass(frozen=True)
class Tower:
    """One encoder of a model, for images or for text, at one input size and precision."""

    model: checkpoints.Checkpoint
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
        self.record = self._file("json")
        self._suffixes: tuple[str, ...] = _WHOLE
        self.identity = self._cached() or self._build_once()
        self._session = None
        self._session_lock = threading.Lock()

    def _file(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.stem}.{suffix}")

    def _choose_files(self, suffixes: Collection[str]) -> None:
        self._suffixes = _FUSED if vnni.LANES and set(_FUSED) <= set(suffixes) else _WHOLE

    def _cached(self) -> str | None:
        try:
            record = json.loads(self.record.read_bytes())
            self._choose_files(record["files"])
            intact = record["source"] == self.stamp and all(
                record["files"][suffix] == checkpoints.checksum(self._file(suffix))
                for suffix in self._suffixes
            )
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
        folder = self.folder or checkpoints.download(tower.model)
        log.info("Preparing %s; this happens once.", tower.model.name)
        try:
            identity = f"{tower.model.name}:{checkpoints.checksum(folder / checkpoints.WEIGHTS)}"
            build = getattr(towers, tower.builder)
            files = build(folder, tower.size, tower.precision == "int8")
        except Exception as error:
            raise ModelUnavailable(
                f"The files in {folder} are not a usable {tower.model.repository} ({checkpoints.cause(error)}). "
                "Copy them again from the publisher."
            ) from error
        checksums = {suffix: xxhash.xxh3_64_hexdigest(content) for suffix, content in files.items()}
        record = {"source": self.stamp, "weights": identity, "files": checksums}
        for suffix, content in (files | {"json": json.dumps(record).encode()}).items():
            with replacing(self._file(suffix), 0o666) as file:
                file.write(content)
        self._choose_files(files)
        return identity

    @property
    def session(self) -> Any:
        """An ONNX Runtime session of the whole graph, or a `FusedSession`."""
        with self._session_lock:
            if self._session is None:
                self._session = self._start()
        return self._session

    def _start(self) -> Any:
        paths = [self._file(suffix) for suffix in self._suffixes]
        if not all(path.exists() for path in paths):  # The cache was emptied since this process checked it.
            self._build_once()
        return start_session(self.path) if self._suffixes == _WHOLE else FusedSession(*paths)

    def encode(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        """The rows of all the graph's outputs for each picture or text: (batch, rows, width).

        Each goes through alone. A dynamically quantised graph scales by the whole input, so a vector would
        otherwise depend on its neighbours in the batch.
        """
        return self.begin(batch)(False)

    def begin(self, batch: Sequence[np.ndarray]) -> Finish:
        """Start `encode`, deferring the last layer where possible: a class token needs only a sixth of it."""
        if isinstance(self.session, FusedSession):
            return self.session.begin(batch)
        return finished(
            np.concatenate([np.hstack(self.session.run(None, {"input": each})) for each in batch])
        )


def finished(rows: np.ndarray) -> Finish:
    return lambda class_token: rows[:, :1] if class_token else rows


class FusedSession:
    """A graph whose layers run as the kernels of `fused`, between a stem and a head in ONNX Runtime."""

    def __init__(self, stem: Path, layers: Path, head: Path) -> None:
        self.stem, self._head = start_session(stem), start_session(head)
        # Memory-mapped, so that all workers share one copy.
        self._layers = np.asarray(np.load(layers, mmap_mode="r"))
        self._epsilon = float(self._head.get_modelmeta().custom_metadata_map["epsilon"])
        self._thread = threading.local()

    def _run_layers(self, tokens: np.ndarray, layers: slice, first_tile: bool = False) -> np.ndarray:
        if not hasattr(self._thread, "workspace"):  # It is kept, as new memory is slow to touch.
            self._thread.workspace = fused.Workspace(self._layers, self._epsilon, tokens.shape[1])
        return self._thread.workspace.run(tokens[0], layers, first_tile)[None]

    def begin(self, batch: Sequence[np.ndarray]) -> Finish:
        begun = [self.stem.run(None, {"input": each})[0] for each in batch]
        for tokens in begun:
            tokens[:] = self._run_layers(tokens, slice(-1))

        @functools.cache
        def finish(class_token: bool) -> np.ndarray:
            name = self._head.get_inputs()[0].name
            ended = (self._run_layers(tokens, slice(-1, None), class_token) for tokens in begun)
            rows = np.concatenate([np.hstack(self._head.run(None, {name: tokens})) for tokens in ended])
            return finished(rows)(class_token)

        return finish


def start_session(graph: Path | bytes, is_fused: bool = True) -> Any:
    # Its official builds otherwise report each session to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised too.
    if is_fused:  # Looking for more fusions would slow every start.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    threads = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def cache_folder() -> Path:
    return Path(os.environ.get("LOOKALIKE_CACHE") or platformdirs.user_cache_dir("lookalike")).expanduser()


_networks: dict[tuple[Tower, Path | None, str, Path], Network] = {}


def unload_networks() -> None:
    """Free the networks that this process has loaded. Their next use checks the cache folder again."""
    _networks.clear()


def network(tower: Tower) -> Network:
    folder = checkpoints.local_folder(tower.model)
    key = tower, folder, checkpoints.stamp(tower.model, folder), cache_folder()
    if key not in _networks:
        _networks.setdefault(key, Network(*key))
    return _networks[key]

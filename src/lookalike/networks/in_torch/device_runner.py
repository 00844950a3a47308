"""A network on a device: in batches, in half precision where that is safe, and checked against the CPU."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch

from ...errors import ModelUnavailable
from ..checkpoints import cause
from ..spool import pixels_of

MIN_COSINE = 0.999
"""The least cosine between a device's vectors and the CPU's, on the first pictures that it is given."""
HALF_PRECISION = {"cuda"}
"""The kinds of device on which float16 is tried. Apple's GPUs gain little from it."""
_CHECKED = 2
_LARGEST_BATCH = 256
_KEPT = 6

Pictures = Sequence[np.ndarray]


def check_device(name: str) -> None:
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise _no_device(name, f"finds {count or 'no'} CUDA device{'s' * (count != 1)}")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise _no_device(name, "finds no Apple GPU")
    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).cpu()
    except RuntimeError as error:  # Such as a card that this build of torch has no code for.
        raise _no_device(name, f"cannot use it ({cause(error)})") from None


def _no_device(name: str, reason: str) -> ModelUnavailable:
    return ModelUnavailable(
        f"There is no device {name} here: torch {torch.__version__} {reason}. Leave out --device to use the CPU."
    )


class Runner(torch.nn.Module):
    """Subclasses give `forward(pictures)`, which makes its inputs on `self.device` and has a row for each."""

    def __init__(self) -> None:
        super().__init__()
        self.device = torch.device("cpu")
        self.in_half, self.largest_batch = False, _LARGEST_BATCH

    def stacked(self, pictures: Pictures) -> torch.Tensor:
        """The batch on the device. It is sent as uint8, a quarter of what floats would take."""
        return torch.from_numpy(np.stack(pictures)).to(self.device)

    def encode(self, pictures: Pictures, device: str, **options: Any) -> np.ndarray:
        pictures = list(map(pixels_of, pictures))
        if torch.device(device) != self.device:
            self.move(device, pictures[:_CHECKED])
        parts, done = [], 0
        while done < len(pictures):
            batch = pictures[done : done + self.largest_batch]
            try:
                rows = self._run(batch, **options)
            except RuntimeError as error:
                is_full = "out of memory" in str(error)  # Only CUDA has an exception of its own for this.
                if is_full and len(batch) > 1:
                    self.largest_batch = len(batch) // 2
                    continue
                if is_full or isinstance(error, torch.AcceleratorError):  # No picture is at fault.
                    raise ModelUnavailable(f"The device {device} failed ({cause(error)}).") from None
                raise
            if self.in_half and not np.isfinite(rows).all():
                self.in_half = False
                continue
            parts.append(rows)
            done += len(batch)
        return np.concatenate(parts)

    def move(self, device: str, sample: Pictures) -> None:
        """Go to `device`, in the quickest precision that gives the CPU's vectors for the `sample`."""
        self.leave_device()
        expected = self._run(sample)
        try:
            self.device = torch.device(device)
            self.to(self.device)
            for half in (True, False) if self.device.type in HALF_PRECISION else (False,):
                self.in_half = half
                if self._reproduces(expected, sample):
                    return
            reason = "its vectors differ from the CPU's"
        except RuntimeError as error:
            reason = cause(error)
        self.leave_device()
        raise ModelUnavailable(f"The network cannot run on {device} ({reason}); leave out --device.")

    def _reproduces(self, expected: np.ndarray, sample: Pictures) -> bool:
        try:
            return bool(cosines(self._run(sample), expected).mean() >= MIN_COSINE)
        except RuntimeError:
            if self.in_half:  # An operator may have no float16 form.
                return False
            raise

    def leave_device(self) -> None:
        self.device, self.in_half, self.largest_batch = torch.device("cpu"), False, _LARGEST_BATCH
        self.to(self.device)

    def _run(self, pictures: Pictures, **options: Any) -> np.ndarray:
        # Not inference_mode: tensors that a model keeps from such a run could not be moved to another device.
        with torch.no_grad(), torch.autocast(self.device.type, torch.float16, enabled=self.in_half):
            return self(pictures, **options).float().cpu().numpy()


def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Cosine similarity along the last axis."""
    first, second = first.astype(float), second.astype(float)
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.vecdot(first, second) / np.maximum(lengths, np.finfo(float).tiny)


Kind = TypeVar("Kind", bound=Runner)
_loaded: dict[Hashable, Any] = {}


def loaded(key: Hashable, load: Callable[[], Kind]) -> Kind:
    """The runner of `key`. The last few that were used stay in memory."""
    _loaded[key] = _loaded.pop(key) if key in _loaded else load().eval()
    if len(_loaded) > _KEPT:
        del _loaded[next(iter(_loaded))]
    return _loaded[key]


def release_device() -> None:
    kinds = {runner.device.type for runner in _loaded.values()}
    for runner in _loaded.values():
        runner.leave_device()
    if "cuda" in kinds:
        torch.cuda.empty_cache()
    if "mps" in kinds:
        torch.mps.empty_cache()

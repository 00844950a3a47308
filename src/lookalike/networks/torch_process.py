"""The one process that imports torch, and the calls to it.

On macOS, torch and FAISS each bring an OpenMP runtime, and a process that loads both crashes. A process of its own also
keeps the settings below from the caller's program, and keeps the model libraries off the network.
"""

import atexit
import importlib
import importlib.util
import re
import threading
from typing import Any

from ..errors import LookalikeError, ModelUnavailable, require
from ..worker_process import Worker, WorkerLost
from .checkpoints import cause

_SETTINGS = {
    "HF_HUB_OFFLINE": "1",
    "USE_HUB_KERNELS": "NO",  # On a GPU, transformers would otherwise download compiled code and run it.
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TRANSFORMERS_VERBOSITY": "error",
    "PYTHONWARNINGS": "ignore",
    "PYTORCH_ENABLE_MPS_FALLBACK": "1",  # An operator that Apple's GPUs lack runs on the CPU.
}
_INSTALL = 'run `pip install ".[torch]"` in the clone'
_PACKAGE = "lookalike.networks"

_worker: Worker | None = None
_lock = threading.Lock()


def require_extra(purpose: str) -> None:
    if not importlib.util.find_spec("torch"):
        raise ModelUnavailable(f"{purpose} needs the torch extra: {_INSTALL}.")


def check_device_name(device: str) -> None:
    require(
        bool(re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", device)),
        f"The device is cuda, cuda:N, mps or cpu, not {device!r}.",
    )


def check_device(device: str) -> None:
    """Raise unless this machine can run networks on `device`."""
    require_extra("--device")
    call(".in_torch.device_runner", "check_device", device)


def release_device() -> None:
    """Give the device's memory back."""
    try:
        if _worker and _worker.is_running:
            call(".in_torch.device_runner", "release_device")
    except LookalikeError:  # A device that has failed works again only in a new process.
        with _lock:
            _stop()


def call(module: str, function: str, *arguments: Any) -> Any:
    """What the function returns in the torch process, which starts on first use and ends with this one."""
    global _worker
    with _lock:
        if not _worker or not _worker.is_running:
            _stop()
            _worker = Worker(__name__, _SETTINGS)
        try:
            answer = _worker.call(_answer, module, function, arguments)
        except WorkerLost as lost:
            raise ModelUnavailable(
                f"The process that runs torch {lost}; check that the model fits in memory."
            ) from None
    if isinstance(answer, LookalikeError):
        raise answer
    return answer


@atexit.register
def _stop() -> None:
    if _worker:
        _worker.close()


def _answer(module: str, function: str, arguments: tuple[Any, ...]) -> Any:
    try:
        found = importlib.import_module(module, _PACKAGE)
    except Exception as error:
        return ModelUnavailable(
            f"The libraries of the torch extra do not load ({cause(error)}); "
            f"{_INSTALL}, and take torch and torchvision from one source."
        )
    try:
        return getattr(found, function)(*arguments)
    except LookalikeError as error:
        return error
    except Exception as error:
        return LookalikeError(f"The network failed: {cause(error)}.")

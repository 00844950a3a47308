"""The one process that imports torch, and the calls to it.

On macOS, torch and FAISS each bring an OpenMP runtime, and a process that loads both crashes. A process of its own also
keeps the settings below from the caller's program, and keeps the model libraries off the network.
"""

import atexit
import contextlib
import importlib
import importlib.util
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from typing import Any

from ..errors import LookalikeError, ModelUnavailable, require
from .sources import cause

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

_process: subprocess.Popen[bytes] | None = None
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
    call(".in_torch.running", "check_device", device)


def release_device() -> None:
    """Give the device's memory back."""
    try:
        if _process:
            call(".in_torch.running", "release_device")
    except LookalikeError:  # A device that has failed works again only in a new process.
        with _lock:
            _stop()


def call(module: str, function: str, *arguments: Any) -> Any:
    """What the function returns in the torch process, which starts on first use and ends with this one."""
    global _process
    with _lock:
        if _process and _process.poll() is not None:
            _stop()
        process = _process = _process or subprocess.Popen(
            [sys.executable, "-P", "-m", f"{_PACKAGE}.torch_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _SETTINGS | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        assert process.stdin and process.stdout
        try:
            pickle.dump((module, function, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            _stop()
            raise ModelUnavailable(
                f"The process that runs torch ended with status {process.returncode}; "
                "check that the model fits in memory."
            ) from None
        except BaseException:  # After Ctrl-C, its answer would be taken for that of the next call.
            _stop()
            raise
    if isinstance(answer, LookalikeError):
        raise answer
    return answer


@atexit.register
def _stop() -> None:
    global _process
    process, _process = _process, None
    if process:
        with contextlib.suppress(BrokenPipeError), process:
            process.kill()
        process.wait()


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


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when to stop.
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not end up among the replies.
    try:
        while True:
            pickle.dump(_answer(*pickle.load(requests)), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        os._exit(0)


if __name__ == "__main__":
    _serve()

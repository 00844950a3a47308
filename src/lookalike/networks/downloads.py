"""Reporting download progress to a run's `progress` callback."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from ..progress import Progress

_listener: ContextVar[Progress | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_downloads(progress: Progress) -> Iterator[None]:
    token = _listener.set(progress)
    try:
        yield
    finally:
        _listener.reset(token)


def download_bar(name: str, megabytes: int) -> Any:
    """A tqdm class for huggingface_hub; None, which keeps the hub's own bar, if there is no callback."""
    if not (listener := _listener.get()):
        return None
    from huggingface_hub.utils import tqdm

    report, most = partial(listener, f"Downloading {name} (MB)"), 0
    report(0, megabytes)

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})
            self._received = options.get("initial", 0)

        def update(self, n: float | None = 1) -> None:
            nonlocal most
            self._received += n or 0
            most = max(most, round(self._received / 1e6))  # One file may have two bars: received and written.
            report(min(most, megabytes), megabytes)

    return Bar

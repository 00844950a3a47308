"""How long jobs say how far they are."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the step's name, how much of it is done, and its total where that is known."""


def no_progress(step: str, done: int, total: int | None) -> None:
    pass

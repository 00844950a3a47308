"""How jobs say how far they are, and what the user should know."""

import logging
from collections.abc import Callable, Iterable

Progress = Callable[[str, int, int | None], None]
"""Called with the step's name, how much of it is done, and its total where that is known."""

THIS_RUN, EVERY_RUN = {"lasts": "this run"}, {"lasts": "every run"}
"""The `extra` of a warning that the app takes back: when its run ends, or after a run that did not repeat it."""


def no_progress(step: str, done: int, total: int | None) -> None:
    pass


def log_notes(notes: Iterable[str]) -> None:
    for note in notes:
        logging.getLogger("lookalike").warning(note)

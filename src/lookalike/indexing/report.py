"""What an indexing run tells its caller."""

from collections.abc import Callable
from dataclasses import dataclass, field

Progress = Callable[[str, int, int | None], None]
"""Called with the step's name, how much of it is done, and its total where that is known."""


def no_progress(step: str, done: int, total: int | None) -> None:
    pass


@dataclass(frozen=True)
class Skip:
    path: str
    reason: str


@dataclass
class TableReport:
    """How a metadata table met the images. Rows are numbered as a spreadsheet shows them."""

    rows: int
    images: int
    key: str
    columns: list[str]
    text_columns: list[str]
    unmatched: list[dict[str, int | str]]
    ambiguous: list[dict[str, int | str]]
    conflicting: list[dict[str, int | str]]
    """Rows that say different things about one image."""


@dataclass
class Report:
    """Counts of files. A moved or renamed file counts as updated."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    missing: int = 0
    """Indexed before but not found now, including the files of offline folders."""
    pruned: int = 0
    skipped: list[Skip] = field(default_factory=list)
    offline: list[str] = field(default_factory=list)
    """Folders that are gone or suddenly empty; their images can still be searched."""
    table: TableReport | None = None

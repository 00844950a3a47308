"""What an indexing run tells its caller."""

from dataclasses import dataclass, field

from ..metadata.tables import TableReport


@dataclass(frozen=True)
class Skip:
    path: str
    reason: str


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

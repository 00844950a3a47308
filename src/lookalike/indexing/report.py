"""What an indexing run tells its caller."""

from dataclasses import dataclass, field

from ..metadata.tables import TableReport


@dataclass(frozen=True)
class Skip:
    """A file that could not be used.

    Attributes
    ----------
    path, reason : str

    Examples
    --------
    >>> os.mkdir("new"); open("new/empty.jpg", "w").close()
    >>> index.add("new").skipped[0].reason
    'the file is empty; copy it again'
    """

    path: str
    reason: str


@dataclass
class Report:
    """What `Index.add` did, in files.

    Attributes
    ----------
    added, updated, unchanged : int
        A moved or renamed file counts as updated.
    missing : int
        Indexed before but not found now, including the files of offline folders.
    pruned : int
    skipped : list of Skip
    offline : list of str
        Folders that are out of reach; their images can still be searched.
    table : TableReport or None
        How the metadata table's rows met the images.

    Examples
    --------
    >>> index.add().unchanged
    19
    """

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    missing: int = 0
    pruned: int = 0
    skipped: list[Skip] = field(default_factory=list)
    offline: list[str] = field(default_factory=list)
    table: TableReport | None = None

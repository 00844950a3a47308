"""What moving spare copies away, or bringing them back, has done."""

import os
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from ...indexing.report import Skip


@dataclass(frozen=True)
class Move:
    """One file's move.

    Attributes
    ----------
    path : str
        Where it was; after `Index.undo`, where it is again.
    to : str or None
        Where it was moved; None is the trash.
    bytes : int
    kept : str or None
        The copy that stays in its place; None for a companion, such as a sidecar, and after `Index.undo`.

    Examples
    --------
    >>> _ = index.add(shutil.copytree("photos/birds", "backup"))
    >>> move = index.duplicates(move_to="spare", dry_run=True).moves.moved[0]
    >>> os.path.basename(move.path) == os.path.basename(move.to) == os.path.basename(move.kept)
    True
    """

    path: str
    to: str | None
    bytes: int
    kept: str | None = None


@dataclass
class Moves:
    """What `Index.duplicates` moved, or what `Index.undo` brought back.

    Attributes
    ----------
    moved : list of Move
    left : list of Skip
        The files that a check kept where they are, each with the reason.
    failed : list of Skip
        The files that the system would not move, each with the reason.
    notes : list of str
    dry_run : bool
        Whether this is only what would happen.
    folders : dict
        How many files each folder loses, or after `Index.undo` regains; the most first.

    Examples
    --------
    >>> _ = index.add(shutil.copytree("photos/birds", "backup"))
    >>> len(index.duplicates(move_to="spare").moves.moved), len(index.undo().moved)
    (6, 6)
    """

    moved: list[Move] = field(default_factory=list)
    left: list[Skip] = field(default_factory=list)
    failed: list[Skip] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    dry_run: bool = False

    @property
    def folders(self) -> dict[str, int]:
        return dict(Counter(os.path.dirname(move.path) for move in self.moved).most_common())

    def as_dict(self) -> dict[str, Any]:
        """The report as it stands in JSON."""
        return asdict(self) | {"folders": self.folders}

"""What an indexing run tells its caller."""

import logging
from dataclasses import dataclass, field

from ..images import NEEDS_VIDEO_EXTRA
from ..metadata.tables import TableReport
from .corrections import Corrections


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
    videos_passed_over : int or None
        If any were, for lack of the `video` extra. They are not among the skipped.
    kept_corrections : Corrections or None
        The corrected labels that pruning would have lost, if any. Their entries were not pruned.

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
    videos_passed_over: int | None = None
    kept_corrections: Corrections | None = None


def settle_skips(report: Report) -> None:
    """Name each skipped file once, in order. Videos that only lack the extra are counted, and told of in one line."""
    skips = sorted(set(report.skipped), key=lambda skip: skip.path)
    report.skipped = [skip for skip in skips if skip.reason != NEEDS_VIDEO_EXTRA]
    if count := len(skips) - len(report.skipped):
        report.videos_passed_over = count
        logging.getLogger("lookalike").warning(videos_passed_over(count))


def videos_passed_over(count: int) -> str:
    return f"Passed over {count:,} video{'s' * (count != 1)}: {NEEDS_VIDEO_EXTRA}."

"""What an indexing run tells its caller."""

import logging
from dataclasses import dataclass, field

from ..advice import Advice
from ..images import NEEDS_VIDEO_EXTRA
from ..metadata.tables import TableReport
from ..storage.outages import NO_ANSWER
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
    containers_passed_over : int or None
        The zip, tar and Parquet files in the folders that were not read, if any; see `archives`.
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
    containers_passed_over: int | None = None


def add_skips(report: Report, skips: list[Skip]) -> None:
    """The logger `lookalike.skips` hears of each at once, unless it will be told of along with others."""
    report.skipped += skips
    for skip in skips:
        if skip.reason != NEEDS_VIDEO_EXTRA and not skip.reason.endswith(NO_ANSWER):
            logging.getLogger("lookalike.skips").debug("Skipped %s: %s", skip.path, skip.reason)


def settle_skips(report: Report) -> None:
    """Name each skipped file once, in order. What was passed over for one cause is told of in one line."""
    log, skips = logging.getLogger("lookalike"), _without_outage(set(report.skipped))
    skips.sort(key=lambda skip: skip.path)
    report.skipped = [skip for skip in skips if skip.reason != NEEDS_VIDEO_EXTRA]
    if count := len(skips) - len(report.skipped):
        report.videos_passed_over = count
        log.warning(videos_passed_over(count))
    if count := report.containers_passed_over or 0:
        log.warning(
            Advice.of(f"Passed over {count:,} zip, tar or Parquet file{'s' * (count != 1)}", "archives")
        )


def _without_outage(skips: set[Skip]) -> list[Skip]:
    """The first of the paths whose server did not answer stands for them all."""
    unanswered = sorted(
        (skip for skip in skips if skip.reason.endswith(NO_ANSWER)), key=lambda skip: skip.path
    )
    others = list(skips.difference(unanswered))
    if not unanswered[1:]:
        return others + unanswered
    reason = f"it and {len(unanswered) - 1:,} more wait for the next run, as their server does not answer"
    return [*others, Skip(unanswered[0].path, reason)]


def videos_passed_over(count: int) -> str:
    return f"Passed over {count:,} video{'s' * (count != 1)}: {NEEDS_VIDEO_EXTRA}."

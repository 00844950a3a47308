"""What `audit` tells its callers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..disk import PathLike
from ..images import GivenWindow
from ..plots.tiles import Tile
from ..spreadsheet import csv_bytes

TITLES = {
    "mislabelled": "Likely wrong labels",
    "outliers": "Outliers",
    "leaks": "Copies across splits",
    "conflicts": "Copies with different labels",
    "copies": "Copies",
    "orphans": "Labels without pictures",
    "unlabelled": "Pictures without labels",
    "blurry": "Blurry",
    "dark": "Dark",
    "overexposed": "Overexposed",
    "blank": "Blank",
    "odd_sized": "Odd sizes",
}
"""The kinds of finding, in the order of a report."""
_SHEET_COLUMNS, _SHEET_TILES = 8, 16


@dataclass(frozen=True)
class Finding:
    """A file that deserves a look.

    Attributes
    ----------
    id : int or None
        None for a label without a picture.
    path : str
        For such a label, its file if it has one of its own, or else where the picture should be.
    score : float
        From 0 to 1; higher is worse. For a label it is the estimated chance that the label is wrong.
    reason : str
    label, suggested : str or None
        The file's label; and, where that is in doubt, the likeliest other one.
    match, match_label : str or None
        For a copy, the path of the file that it repeats, and that file's label.
    flagged : bool
        False for a file that passes the check, and is listed only because `top` asked for more.

    Examples
    --------
    >>> _ = shutil.copytree("photos/birds", "more/gulls")
    >>> _ = index.add("more")
    >>> finding = index.audit()["conflicts"][0]
    >>> sorted([finding.label, finding.match_label])
    ['birds', 'gulls']
    """

    id: int | None
    path: str
    score: float
    reason: str
    label: str | None = None
    suggested: str | None = None
    match: str | None = None
    match_label: str | None = None
    flagged: bool = True

    def as_dict(self) -> dict[str, Any]:
        """The finding as it stands in JSON, without the attributes that are None."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def _tiles(self) -> list[Tile]:
        if self.id is None:
            return [Tile(np.full((1, 1, 3), 230, np.uint8), "No picture", path=self.path)]
        if self.match:
            titles = [self.reason, "← of this"]
            if self.label and self.match_label and self.label != self.match_label:
                titles = [self.label, f"← a copy of this {self.match_label}"]
            paths = (self.path, self.match)
            return [Tile(path, title, path=path) for path, title in zip(paths, titles, strict=True)]
        title = f"{self.score:.0%} → {self.suggested}" if self.suggested else self.reason
        note = f"not {self.label}?" if self.suggested else ""
        return [Tile(self.path, title, note, path=self.path)]


@dataclass(frozen=True, eq=False)
class Audit(Mapping[str, list[Finding]]):
    """For each kind of fault, its findings, the worst first. A kind that was not checked has none.

    Attributes
    ----------
    findings : dict
        The same as a dict.
    images : int
        How many files were looked at.
    checked : list of str
        The kinds that were asked for and could be checked.
    labels : str or None
        Where the labels came from: `folder`, `folder:N` or a field.
    notes : list of str
        What could not be judged, and why.

    Examples
    --------
    >>> audit = index.audit()
    >>> audit.images, audit.labels, audit["blank"]
    (19, 'folder', [])
    """

    TITLES = TITLES

    findings: dict[str, list[Finding]]
    images: int
    checked: list[str]
    labels: str | None = None
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, kind: str) -> list[Finding]:
        return self.findings[kind]

    def __iter__(self) -> Iterator[str]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def as_dict(self) -> dict[str, Any]:
        """The report as it stands in JSON."""
        lists = {kind: [finding.as_dict() for finding in found] for kind, found in self.items()}
        return lists | {name: getattr(self, name) for name in ("images", "checked", "labels", "notes")}

    def as_csv(self) -> bytes:
        """A row for each finding, for a spreadsheet.

        Examples
        --------
        >>> index.audit().as_csv().decode("utf-8-sig").split()[0]
        'kind,path,score,label,suggested,match,match_label,reason,flagged'
        """
        names = "path", "score", "label", "suggested", "match", "match_label", "reason"
        rows = [
            (kind, *(getattr(finding, name) for name in names), "yes" if finding.flagged else "no")
            for kind, found in self.items()
            for finding in found
        ]
        return csv_bytes([("kind", *names, "flagged"), *rows])

    def draw_sheet(self, path: PathLike, window: GivenWindow = None) -> None:
        """Draw the 16 worst of each kind, or the 8 worst pairs of copies.

        Parameters
        ----------
        path : path
            The picture to write, such as a PNG or JPEG.
        window : str or (centre, width), optional
            For scans; see `read_image`.

        Examples
        --------
        >>> index.audit().draw_sheet("audit.png")
        """
        from ..plots.sheets import draw_sheet

        sections = []
        for kind, found in self.items():
            if tiles := [tile for finding in found[:_SHEET_TILES] for tile in finding._tiles()]:
                flagged = sum(finding.flagged for finding in found)
                sections.append((f"{TITLES[kind]}: {flagged:,}", tiles[:_SHEET_TILES]))
        draw_sheet(sections or [("Nothing found", [])], path, _SHEET_COLUMNS, window=window)

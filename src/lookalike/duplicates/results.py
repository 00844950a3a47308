"""What `duplicates` and `lookup` tell their callers."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from ..indexing.report import Skip
from ..spreadsheet import csv_bytes
from .moving.report import Moves


@dataclass(frozen=True)
class Copy:
    """A file in a group of duplicates.

    Attributes
    ----------
    id : int
    path : str
    kind : str
        What was done to the best copy to get this one, such as "resized, mirrored"; "best" for that itself.
    width, height, bytes : int
    spare : bool
        Whether it holds nothing that the file `kept` lacks. Only then can it be deleted without loss.
    reason : str
        Why it is the best, why it is spare, or what it holds that the best lacks.
    kept : int or None
        For a spare copy, the id of the file that stays: the best, or a version with the very same bytes.
    choice : "keep", "move" or None
        What `Index.choose` has marked it for, if that overrules the verdict. One to move has a `kept` too.
    pinned : bool
        Whether it cannot be moved at all: a link points to it, say, or it is in a folder to keep.

    Examples
    --------
    >>> _ = index.add(shutil.copytree("photos/birds", "backup"))
    >>> best, other = index.duplicates()[0].copies
    >>> other.spare, other.kept == best.id
    (True, True)
    """

    id: int
    path: str
    kind: str
    width: int
    height: int
    bytes: int
    spare: bool = False
    reason: str = ""
    kept: int | None = None
    choice: Literal["keep", "move"] | None = None
    pinned: bool = False


class Found(NamedTuple):
    """A file as it was judged, before any review."""

    copy: Copy
    digest: str
    can_stay: bool
    """Whether another may be given up for it."""
    is_bare: bool
    """Whether it has nothing but its bytes."""


@dataclass(frozen=True)
class Group:
    """Files that show one picture. It also has their `paths`, its `best` copy and its `kind`.

    Attributes
    ----------
    copies : list of Copy
        The best first.

    Examples
    --------
    >>> _ = index.add(shutil.copytree("photos/birds", "backup"))
    >>> index.duplicates()[0].kind
    'identical'
    """

    copies: list[Copy]
    _found: tuple[Found, ...] = field(default=(), repr=False, compare=False)

    @property
    def best(self) -> Copy:
        return self.copies[0]

    @property
    def paths(self) -> list[str]:
        return [copy.path for copy in self.copies]

    @property
    def kind(self) -> str:
        """`identical` if all the files have the same bytes, `similar` for a burst, or else `edited`."""
        kinds = {copy.kind for copy in self.copies[1:]}
        return "identical" if kinds <= {"identical"} else "similar" if "similar" in kinds else "edited"

    def as_dict(self) -> dict[str, Any]:
        """The group as it stands in JSON."""
        copies = [asdict(copy) for copy in self.copies]
        best = self.best
        return {
            "paths": self.paths,
            "kind": self.kind,
            "best": best.path,
            "reason": best.reason,
            "copies": copies,
        }


class Duplicates(list[Group]):
    """Groups, in the order of their best copies' paths.

    Attributes
    ----------
    notes : list of str
    unchecked : int
        How many files could not be checked, as they are offline, unreadable or changed since they were indexed.
    keep : list of str
        The folders whose files never move.
    filtered_out : set of int
        The ids of the listed files that do not meet the filter, and so would not be moved.
    moves : Moves or None
        What was moved, if that was asked for.

    Examples
    --------
    >>> groups = index.duplicates()
    >>> groups, groups.unchecked
    ([], 0)
    """

    def __init__(
        self,
        groups: Iterable[Group] = (),
        notes: Iterable[str] = (),
        unchecked: int = 0,
        keep: Iterable[str] = (),
        filtered_out: Iterable[int] = (),
    ) -> None:
        super().__init__(groups)
        self.notes, self.unchecked = list(notes), unchecked
        self.keep, self.filtered_out = list(keep), set(filtered_out)
        self.moves: Moves | None = None

    def as_csv(self) -> bytes:
        """A row for each file, for a spreadsheet. Only a row whose `spare` is "yes" can be deleted without loss.

        Examples
        --------
        >>> index.duplicates().as_csv().decode("utf-8-sig").split()
        ['group,kind,path,width,height,bytes,spare,reason,choice']
        """
        rows = [
            (
                number,
                each.kind,
                each.path,
                each.width,
                each.height,
                each.bytes,
                "yes" if each.spare else "no",
                each.reason,
                each.choice or "",
            )
            for number, group in enumerate(self, 1)
            for each in group.copies
        ]
        return csv_bytes(
            [("group", "kind", "path", "width", "height", "bytes", "spare", "reason", "choice"), *rows]
        )


@dataclass(frozen=True)
class Match:
    """What the index has of one picture.

    Attributes
    ----------
    path : str
    status : "copy", "edited" or "new"
        A copy's match is another file, is there now, and holds all that this one does.
    match : str or None
        The indexed file.

    Examples
    --------
    >>> (match,) = index.lookup("query.jpg")
    >>> match.status, match.match
    ('new', None)
    """

    path: str
    status: Literal["copy", "edited", "new"]
    match: str | None

    def as_dict(self) -> dict[str, Any]:
        """The match as it stands in JSON."""
        return asdict(self)


class Lookup(list[Match]):
    """A match for each picture that `Index.lookup` was given.

    Attributes
    ----------
    notes : list of str
    skipped : list of Skip
        The files that could not be read.
    unchecked : list of str
        The paths that are listed as new only because their likely match could not be read.

    Examples
    --------
    >>> matches = index.lookup("query.jpg")
    >>> len(matches), matches.skipped
    (1, [])
    """

    def __init__(
        self,
        matches: Iterable[Match] = (),
        notes: Iterable[str] = (),
        skipped: Iterable[Skip] = (),
        unchecked: Iterable[str] = (),
    ) -> None:
        super().__init__(matches)
        self.notes, self.skipped, self.unchecked = list(notes), list(skipped), list(unchecked)

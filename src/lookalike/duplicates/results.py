"""What `duplicates` and `lookup` tell their callers."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from ..indexing.report import Skip


@dataclass(frozen=True)
class Copy:
    id: int
    path: str
    kind: str
    """What was done to the best copy to get this one, such as "resized, mirrored"; "best" for that itself."""
    width: int
    height: int
    bytes: int
    spare: bool = False
    """Whether it holds nothing that the file `kept` lacks."""
    reason: str = ""
    """Why it is the best, why it is spare, or what it holds that the best lacks."""
    kept: int | None = None
    """For a spare copy, the id of the file that stays: the best, or a version with the very same bytes."""


@dataclass(frozen=True)
class Group:
    copies: list[Copy]
    """The best first."""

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
        copies = [asdict(copy) for copy in self.copies]
        return {"paths": self.paths, "kind": self.kind, "best": self.best.path, "copies": copies}


class Duplicates(list[Group]):
    """Groups, with `notes` for the user and the number of files that could not be checked."""

    def __init__(self, groups: Iterable[Group] = (), notes: Iterable[str] = (), unchecked: int = 0) -> None:
        super().__init__(groups)
        self.notes, self.unchecked = list(notes), unchecked


@dataclass(frozen=True)
class Match:
    path: str
    status: Literal["copy", "edited", "new"]
    """`copy`: the match is another file, is there now, and holds all that this one does."""
    match: str | None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


class Lookup(list[Match]):
    """A match for each picture, with `notes` for the user and the files that were `skipped` as unreadable.

    `unchecked` has the paths that are listed as new only because their likely match could not be read.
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

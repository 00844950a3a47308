"""Groups of identical files and of edited copies."""

import os
from dataclasses import asdict, dataclass
from typing import Any

from ..indexing.report import Progress
from ..search.filters import Where
from ..store import Store
from .selection import select


@dataclass(frozen=True)
class Copy:
    id: int
    path: str
    kind: str
    """What was done to the best copy to get this one, such as "resized, mirrored"; "best" for that itself."""
    width: int
    height: int
    bytes: int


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
        """`identical` if all the files have the same bytes, or else `edited`."""
        return "identical" if all(copy.kind == "identical" for copy in self.copies[1:]) else "edited"

    def as_dict(self) -> dict[str, Any]:
        copies = [asdict(copy) for copy in self.copies]
        return {"paths": self.paths, "kind": self.kind, "best": self.best.path, "copies": copies}


def find_duplicates(
    store: Store, *, method: str | None = None, where: Where | None = None, progress: Progress | None = None
) -> list[Group]:
    groups = []
    for hits in select(store, method, where).files:
        if len(hits := [hit for hit in hits if not hit.offline]) > 1:
            facts = store.fields.metadata([hits[0].id])[hits[0].id]
            size = facts["width"], facts["height"], os.path.getsize(hits[0].path)
            kinds = ["best"] + ["identical"] * (len(hits) - 1)
            groups.append(
                Group([Copy(h.id, h.path, kind, *size) for h, kind in zip(hits, kinds, strict=True)])
            )
    return groups

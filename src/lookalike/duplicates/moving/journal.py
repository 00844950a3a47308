"""The journals of moves: a file for each run, and in it a line for each copy, on disk before the copy moves.

They say only what was meant to happen. What did happen is read from the disk, so a kill at any moment is safe.
"""

import contextlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from ...disk import replacing
from .transfer import Status, sync_folder

MARKER = ".lookalike-moved"
"""An empty folder among moved copies, by which any index knows them for such."""
_TRIED = ".tried"


class Transfer(NamedTuple):
    source: str
    target: str | None
    """None is the trash."""
    size: int
    digest: str
    status: Status | None = None


@dataclass(frozen=True)
class Entry:
    """One copy, after the companions that go with it."""

    transfers: list[Transfer]
    folder: str | None
    """The one that the user named."""
    root: str
    """The indexed folder that they came from."""
    identity: str = ""
    """Its device and inode, by which it is found once it is renamed."""


@dataclass(frozen=True)
class Journal:
    file: Path

    @classmethod
    def new(cls, index: Path) -> "Journal":
        """Its file is made by the first `append`."""
        number = (
            max((int(each.file.name.partition(".")[0]) for each in cls.newest_first(index)), default=0) + 1
        )
        return cls(index / "moves" / f"{number:08}.jsonl")

    @classmethod
    def newest_first(cls, index: Path) -> list["Journal"]:
        return [cls(file) for file in sorted(index.glob(f"moves/{'[0-9]' * 8}.*jsonl"), reverse=True)]

    @property
    def was_tried(self) -> bool:
        """Whether an undo has left in it only what could not be brought back."""
        return self.file.stem.endswith(_TRIED)

    def append(self, entry: Entry) -> None:
        is_new = not self.file.exists()
        if is_new:
            self.file.parent.mkdir(mode=0o700, exist_ok=True)
            self.file.touch(0o600)
        with self.file.open("ab") as file:
            file.write(_line(entry))
            file.flush()
            os.fsync(file.fileno())
        if is_new:
            sync_folder(self.file.parent)

    def entries(self) -> list[Entry]:
        entries = []
        for line in self.file.read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # A line that was cut short moved nothing.
                fields = json.loads(line)
                transfers = [
                    Transfer(*each[:4], *(Status(*one) for one in each[4:] if one))
                    for each in fields.pop("transfers")
                ]
                entries.append(Entry(transfers, **fields))
        return entries

    def keep_only(self, entries: Sequence[Entry]) -> None:
        rest = self.file if self.was_tried else self.file.with_stem(self.file.stem + _TRIED)
        if entries:
            with replacing(rest) as file:
                file.writelines(map(_line, entries))
        if not entries or rest != self.file:
            self.file.unlink()


def _line(entry: Entry) -> bytes:
    return json.dumps(asdict(entry)).encode() + b"\n"

"""The two small files of a sharded index: where its shards are, and in each shard, which one it is."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from ..disk import replacing
from ..errors import DamagedIndex

Record = TypeVar("Record")
LAYOUT_FILE, SHARE_FILE = "shards.json", "shard.json"


class Layout(NamedTuple):
    """In the folder that `--index` names. Shard N is the folder `shard-N` of that path, on its node's disk."""

    address: str
    """Of the Ray cluster."""
    nodes: list[str]
    """Each shard's, by its IP address."""
    secret: str
    """All shards have it, so that they show a study under one name."""

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        return _read(cls, folder / LAYOUT_FILE)

    def write(self, folder: Path) -> None:
        _write(self._asdict(), folder / LAYOUT_FILE)


class Share(NamedTuple):
    """In a shard, so that any run on it takes only its own files."""

    place: int
    """From 0."""
    shards: int

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        return _read(cls, folder / SHARE_FILE)

    def write(self, folder: Path) -> None:
        _write(self._asdict(), folder / SHARE_FILE)


def shard_folder(folder: Path, place: int) -> Path:
    return folder / f"shard-{place + 1}"


def whole_folder(folder: Path) -> Path:
    """The folder that users give as `--index`: for a shard, that of all shards."""
    return folder.parent if Share.read(folder) else folder


def _read(kind: Callable[..., Record], file: Path) -> Record | None:
    try:
        return kind(**json.loads(file.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError) as error:
        raise DamagedIndex(f"Cannot read {file} ({error}); restore it from a backup.") from None


def _write(fields: dict[str, object], file: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(file) as draft:
        draft.write(json.dumps(fields, indent=2).encode())

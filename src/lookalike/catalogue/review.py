"""The user's choices among copies. They lie beside the catalogue, so that a click waits for no indexing run."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from ..disk import replacing
from ..errors import LookalikeError
from ..storage import stamp_at

_FILE_NAME = "review.json"


class Choice(NamedTuple):
    digest: str
    path: str
    """Tells apart the files that have this content."""
    kept: str | None
    """The content for whose sake it goes; None if it stays."""


@dataclass
class Review:
    keep: list[str] = field(default_factory=list)
    """Folders whose files never move."""
    copies: list[Choice] = field(default_factory=list)
    bursts: list[Choice] = field(default_factory=list)

    def choices(self, similar: bool) -> list[Choice]:
        return self.bursts if similar else self.copies


def stamp(index: Path) -> str:
    return stamp_at(str(index / _FILE_NAME))


def load(index: Path) -> Review:
    try:
        fields = json.loads((index / _FILE_NAME).read_bytes())
        return Review(
            fields["keep"], *([Choice(*each) for each in fields[name]] for name in ("copies", "bursts"))
        )
    except FileNotFoundError:
        return Review()
    except (OSError, ValueError, KeyError, TypeError):
        raise LookalikeError(
            f"Cannot read {index / _FILE_NAME}, which says which copies you chose to keep; "
            "restore it, or delete it and review them again."
        ) from None


@contextmanager
def editing(index: Path) -> Iterator[Review]:
    try:
        with FileLock(index / "review.lock", mode=0o600):
            yield (review := load(index))
            with replacing(index / _FILE_NAME) as file:
                file.write(json.dumps(asdict(review)).encode())
    except OSError as error:
        raise LookalikeError(f"Cannot write the index at {index}: {error.strerror or error}.") from error


def forget(index: Path, paths: Iterable[str] = (), digests: Iterable[bytes] = ()) -> None:
    """Drop the choices about the files at these paths, and about these contents."""
    if stamp(index):
        gone = {*paths, *(digest.hex() for digest in digests)}
        with editing(index) as review:
            for choices in review.copies, review.bursts:
                choices[:] = [each for each in choices if gone.isdisjoint(each[:2])]

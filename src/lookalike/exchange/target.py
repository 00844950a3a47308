"""The folder that a data set is written to."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..catalogue import Catalogue
from ..disk import is_within
from ..errors import LookalikeError, require
from ..indexing.names import real

_DRAFT = ".unfinished"


def check_target(catalogue: Catalogue, target: Path) -> None:
    """Refuse a folder that holds anything, or whose pictures would become part of their source."""
    require(
        not (target / _DRAFT).exists(),
        f"{target} holds an export that is under way or was cut short; delete it, or choose another folder.",
    )
    require(
        not os.path.lexists(target) or (target.is_dir() and not any(target.iterdir())),
        f"{target} is in use; export to a new or empty folder.",
    )
    place = real(str(target))
    for root in catalogue.files.roots():
        require(
            not is_within(place, real(root)),
            f"{target} lies in the indexed folder {root}, which would gain a copy of each picture; "
            "export to a folder outside it.",
        )


@contextmanager
def drafted(target: Path) -> Iterator[Path]:
    """A hidden folder whose content moves up into `target` once it is whole. A failure leaves nothing."""
    draft, is_new = target / _DRAFT, not target.exists()
    try:
        draft.mkdir(parents=True)
        try:
            yield draft
            if len(os.listdir(target)) > 1:
                raise LookalikeError(f"Something else has written to {target}; export to another folder.")
            # Files such as data.yaml, by which tools find the rest, come last.
            for each in sorted(draft.iterdir(), key=Path.is_file):
                each.rename(target / each.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            if is_new:
                with suppress(OSError):  # It stays unless it is empty.
                    target.rmdir()
    except OSError as error:
        raise LookalikeError(f"Cannot write {target}: {error.strerror or error}.") from None

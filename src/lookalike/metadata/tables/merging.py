"""From what rows say to what is known of each file."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .matching import Target

Mention = dict[str, int | str]
"""How the report names a row."""


class Statement(NamedTuple):
    """What one row says."""

    mention: Mention
    values: dict[str, str]


def agreed(
    statements: dict[Target, list[Statement]], conflicting: list[Mention]
) -> dict[int, dict[str, str]]:
    """Each file's values. A file about which rows disagree gets none, and the rows join `conflicting`."""
    merged = {files: _merged([each.values for each in said]) for files, said in statements.items()}
    covering: dict[int, list[Target]] = defaultdict(list)
    for files in statements:
        for file in files:
            covering[file].append(files)
    by_file, disputed = {}, set()
    for file, targets in covering.items():
        if (values := _merged([merged[files] for files in targets])) is None:
            disputed.update(targets)
        else:
            by_file[file] = values
    conflicting += [each.mention for files, said in statements.items() if files in disputed for each in said]
    return by_file


def _merged(rows: Sequence[dict[str, str] | None]) -> dict[str, str] | None:
    """None if they disagree; an empty cell disagrees with nothing."""
    if len(rows) == 1:
        return rows[0]
    merged: dict[str, str] = {}
    for row in rows:
        if row is None or any(
            value and merged.get(name) not in (None, "", value) for name, value in row.items()
        ):
            return None
        merged |= {name: value or merged.get(name, "") for name, value in row.items()}
    return merged

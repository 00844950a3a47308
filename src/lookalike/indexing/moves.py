"""Following pictures that were moved or renamed, and folders that were.

The catalogue notes each arrival as it commits the file, so a run that is cut short leaves this to the next.
"""

import itertools
import operator
import os
from collections.abc import Collection

from ..catalogue import Catalogue, File
from ..catalogue.files import State
from ..disk import is_within

_PAGE = 4096
_SAMPLE = 20


def follow_arrivals(catalogue: Catalogue, away: Collection[str]) -> dict[int, int]:
    """Give each arrived file the table values of the one whose picture it took over.

    Returns new id by old id, for the old files that are gone. Those in `away` folders keep their entries.
    """
    arrived, overwritten = catalogue.files.arrivals()
    donors: dict[int, list[File]] = {}
    for content, file in overwritten:
        donors.setdefault(content, []).append(file)
    vanished = {
        twin.id: twin
        for twin in catalogue.files.twins([file.id for file in arrived])
        if is_within(twin.path, *away) or not os.path.lexists(twin.path)
    }
    for twin in vanished.values():
        donors.setdefault(twin.content, []).append(twin)
    moves = {}
    for file in arrived:
        options = [(_shared_ending(old.path, file.path), old) for old in donors.get(file.content, [])]
        # A file of another name may be a mere copy of one on an unplugged drive.
        options = [
            (shared, old)
            for shared, old in options
            if old.id != file.id and (shared or not is_within(old.path, *away))
        ]
        if options:
            _, old = max(options, key=operator.itemgetter(0))
            donors[file.content].remove(old)
            moves[old.id] = file.id
    catalogue.fields.inherit(moves, clearing={file.id for _, file in overwritten} & set(moves.values()))
    catalogue.files.drop(
        [old for old in moves if old in vanished and not is_within(vanished[old].path, *away)]
    )
    return {old: new for old, new in moves.items() if old in vanished}


def hide_moved_folder(catalogue: Catalogue, root: str, away: Collection[str]) -> None:
    """If most files of an absent folder are now elsewhere, show them only there, for as long as they are."""
    ids = catalogue.files.ids_within(root, State.SHOWN, State.MOVED)
    hidden = []
    for start in range(0, len(ids), _PAGE):
        page = ids[start : start + _PAGE]
        twins = [
            twin
            for twin in catalogue.files.twins(page)
            if not twin.missing and not is_within(twin.path, root)
        ]
        anywhere = set(map(_likeness, twins))
        online = {_likeness(twin) for twin in twins if not is_within(twin.path, *away)}
        for file in catalogue.files.by_ids(page) if twins else []:
            hidden += [file.id] if _likeness(file) in (anywhere if file.missing else online) else []
    hidden = hidden if 2 * len(hidden) > len(ids) else []
    catalogue.files.set_state(set(ids.tolist()).difference(hidden), State.SHOWN)
    catalogue.files.set_state(hidden, State.MOVED)


def seems_moved(catalogue: Catalogue, root: str, folder: str) -> bool:
    """Whether `folder` has the files of `root` in the same places, judged before any is read."""
    ids = catalogue.files.ids_within(root, State.SHOWN)
    files = catalogue.files.by_ids(ids[:: max(1, len(ids) // _SAMPLE)])
    return 2 * sum(os.path.isfile(folder + file.path[len(root) :]) for file in files) > len(files)


def _likeness(file: File) -> tuple[int, str]:
    return file.content, os.path.basename(file.path)


def _shared_ending(first: str, second: str) -> int:
    """How many parts two paths have in common at their ends."""
    alike = map(operator.eq, reversed(first.split(os.sep)), reversed(second.split(os.sep)))
    return sum(itertools.takewhile(bool, alike))

"""Following pictures that were moved, renamed or edited, and folders that were moved.

The catalogue notes each arrival, and sets an overwritten file's values aside, as it commits the file. So no
picture ever shows another's values, and a run that is cut short leaves the rest to the next.
"""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TypeVar

from ..catalogue import Catalogue, File
from ..catalogue.cells import Cell, Loose
from ..catalogue.files import State
from ..disk import is_within
from ..storage import key_of
from .overwrites import edited

Donor = TypeVar("Donor", bound=File | Loose)
_PAGE = 4096


def follow_arrivals(
    catalogue: Catalogue, away: Collection[str], has_left: Callable[[File], bool]
) -> dict[int, int]:
    """Give each arrived file the table values of the one whose picture it took over.

    Returns new id by old id, for the old files that are gone. Those in `away` folders keep their entries.
    """
    arrived, overwritten = catalogue.files.arrivals()
    loose = catalogue.loose_cells.of_arrivals()
    twins = catalogue.files.twins([file.id for file in arrived])
    donors: list[File | Loose] = [*loose, *(t for t in twins if is_within(t.path, *away) or has_left(t))]
    # A file of another name may be a mere copy of one on an unplugged drive.
    pairs = list(_paired(donors, arrived, lambda old: isinstance(old, File) and is_within(old.path, *away)))
    moves = {old.id: new.id for old, new in pairs if isinstance(old, File)}
    cells = catalogue.cells.of_files(moves)
    catalogue.cells.give({new: cells[old] for old, new in moves.items() if old in cells})
    catalogue.loose_cells.attach([(old, new.id) for old, new in pairs if isinstance(old, Loose)])
    catalogue.files.drop(
        [old.id for old, _ in pairs if isinstance(old, File) and not is_within(old.path, *away)]
    )
    known = {file.id for file in arrived}
    _follow_edits(catalogue, [(former, file) for former, file in overwritten if file.id not in known])
    return moves


def _follow_edits(catalogue: Catalogue, overwritten: list[tuple[int, File]]) -> None:
    """A file whose picture was only edited gets its values back."""
    loose = {(each.content, each.path): each for each in catalogue.loose_cells.of_arrivals()}
    formers = {file: former for former, file in overwritten if (former, file.path) in loose}
    kept = set(edited(catalogue, formers))
    catalogue.loose_cells.attach([(loose[formers[file], file.path], file.id) for file in kept])
    if replaced := [file.path for file in formers if file not in kept]:
        others = f" and {len(replaced) - 1:,} more" if replaced[1:] else ""
        logging.getLogger("lookalike").warning(
            f"What has taken the place of {replaced[0]}{others} cannot be shown to be the same picture, and gets "
            "none of its table values or corrections; if the values do apply, load the table again."
        )


def hand_on_values(catalogue: Catalogue, excluded: Callable[[str], bool]) -> None:
    """Let an earlier copy show the values of a file that is gone. That one keeps them too, as it may come back."""
    handed = defaultdict[int, set[Cell]](set)
    for source, contents in catalogue.cells.unshown().items():
        files = catalogue.files.all_of_contents(contents)
        cells = catalogue.cells.of_files([file.id for file in files], source)
        gone: list[tuple[File | Loose, frozenset[Cell]]] = [
            (file, cells[file.id]) for file in files if file.missing and file.id in cells
        ]
        for each in catalogue.loose_cells.of_contents(contents):
            gone.append((each, frozenset(cell for cell in each.cells if cell.source == source)))
        shown = Counter(
            (file.content, cells[file.id]) for file in files if not file.missing and file.id in cells
        )
        values = {}
        for donor, own in gone:
            if shown[donor.content, own]:
                shown[donor.content, own] -= 1
            elif own and not excluded(donor.path):
                values[donor] = own
        takers = [file for file in files if not (file.missing or file.id in cells or key_of(file.path))]
        for old, new in _paired(list(values), takers):
            handed[new.id] |= values[old]
    catalogue.cells.give(handed)


def _paired(
    donors: Sequence[Donor], takers: Sequence[File], needs_name: Callable[[Donor], bool] = lambda _: False
) -> Iterator[tuple[Donor, File]]:
    """Each at most once, and with the same content; first those whose paths end in most of the same parts."""
    contents = {donor.content for donor in donors} & {taker.content for taker in takers}
    olds = {donor: tuple(donor.path.split(os.sep)[::-1]) for donor in donors if donor.content in contents}
    news = {taker: tuple(taker.path.split(os.sep)[::-1]) for taker in takers if taker.content in contents}
    for depth in range(max(map(len, news.values()), default=0), -1, -1):
        waiting = defaultdict(list)
        for donor, parts in reversed(olds.items()):
            if depth or not needs_name(donor):
                waiting[donor.content, parts[:depth]].append(donor)
        for taker, parts in list(news.items()):
            if alike := waiting.get((taker.content, parts[:depth])):
                donor = alike.pop()
                del olds[donor], news[taker]
                yield donor, taker


def hide_moved_folder(catalogue: Catalogue, root: str, away: Collection[str]) -> None:
    """If most files of an absent folder are now elsewhere, show them only there, for as long as they are."""
    ids = catalogue.files.ids_within(root, State.SHOWN, State.MOVED)
    twins = [twin for twin in catalogue.files.twins(ids) if not (twin.missing or key_of(twin.path))]
    anywhere = set(map(_likeness, twins))
    online = {_likeness(twin) for twin in twins if not is_within(twin.path, *away)}
    hidden = []
    for start in range(0, len(ids) if twins else 0, _PAGE):
        for file in catalogue.files.by_ids(ids[start : start + _PAGE]):
            if _likeness(file) in (anywhere if file.missing else online):
                hidden.append(file.id)
    if 2 * len(hidden) <= len(ids):
        hidden = []
    catalogue.files.set_state(set(ids.tolist()).difference(hidden), State.SHOWN)
    catalogue.files.set_state(hidden, State.MOVED)


def _likeness(file: File) -> tuple[int, str]:
    return file.content, os.path.basename(file.path)

"""`--without-copies`: one file of each picture, and none that a held-out split has too."""

import logging
from collections import Counter

from ..catalogue import Catalogue, File
from ..duplicates.groups import Request, groups_in
from ..duplicates.inventory import Inventory
from ..errors import LookalikeError
from ..learning.splits import splits_of
from ..progress import Progress
from .layout import ROLES, Layout, role_of
from .pictures import say_left_out


def without_copies(
    catalogue: Catalogue, files: list[File], progress: Progress, layout: Layout | None = None
) -> list[File]:
    """Those of `files` that stay. The whole index is compared, as a test picture need not be among them."""
    if not files:
        return files
    inventory, chosen = Inventory(catalogue), set(files)
    splits = splits_of(catalogue, catalogue.files.every())

    def rank(file: File) -> int:
        return ROLES.index(role_of(splits.get(file.id, "")))

    groups = _groups(catalogue, inventory, progress)
    lowest = min(map(rank, files))
    for file, why in inventory.unchecked:
        if file in chosen or rank(file) > lowest:
            raise LookalikeError(
                f"Nothing was exported: copies of {file.path} cannot be found while it is {why}."
            )
    leaks, copies, disputed = list[File](), list[File](), list[File]()
    for group in groups:
        highest = max(map(rank, group))
        leaks += [file for file in group if file in chosen and rank(file) < highest]
        if rivals := [file for file in group if file in chosen and rank(file) == highest]:
            kept, is_disputed = _kept(rivals, layout) if layout else (rivals[0], False)
            copies += [file for file in rivals if file != kept]
            disputed += [kept] if is_disputed else []
    say_left_out(leaks, "that a test or val split has too")
    say_left_out(copies, "of which a copy is kept")
    if disputed:
        logging.getLogger("lookalike").warning(
            f"The copies of {len(disputed):,} that are kept, such as {disputed[0].path}, have other labels; "
            "`lookalike audit --only conflicts` lists them."
        )
    left_out = {*leaks, *copies}
    return [file for file in files if file not in left_out]


def _groups(catalogue: Catalogue, inventory: Inventory, progress: Progress) -> list[list[File]]:
    """The files of each picture, the best first. A file's links, RAW file and clip follow it."""
    found = groups_in(inventory, catalogue, Request(progress=progress))
    groups = [[copy.id for copy in group.copies] for group in found]
    alone = {*inventory.aliases, *inventory.partners}.difference(*groups)
    named = ([name for id in group for name in inventory.names(id)] for group in (*groups, *zip(alone)))
    return [[file for id in ids for file in catalogue.files.by_ids([id])] for ids in named]


def _kept(files: list[File], layout: Layout) -> tuple[File, bool]:
    """The best of those with a corrected label, or else the commonest; and whether others contradict it."""
    labels = {file: layout.label_of(file) for file in files}
    votes = Counter(label for label in labels.values() if label is not None)
    corrected = {labels[file] for file in files if layout.is_corrected(file)}
    kept = max(files, key=lambda file: (labels[file] in corrected, votes[labels[file]]))
    return kept, len(corrected or votes) > 1

"""Copies across splits, with different labels, or simply repeated."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace

from ..catalogue import File
from ..duplicates.groups import Request, groups_in
from .data_set import DataSet
from .results import Finding
from .splits import Splits

KINDS = "leaks", "conflicts", "copies"


def check_copies(data: DataSet) -> dict[str, list[Finding]]:
    """Leaks, conflicts and plain copies. A file is among the last only if the other kinds do not name it."""
    splits = Splits(data.catalogue, data.options.splits)
    groups, spare = _groups(data)
    found: dict[str, list[Finding]] = {kind: [] for kind in KINDS}
    named: set[File] = set()

    def add(kind: str, file: File, match: File, place: str = "", weight: float = 1) -> None:
        if kind in data.options.kinds and (data.is_wanted(file) or data.is_wanted(match)):
            score, reason = (1, "identical") if file.digest == match.digest else (0.75, "edited copy")
            finding = Finding(file.id, file.path, score * weight, reason + place, data.label_of(file))
            found[kind].append(replace(finding, match=match.path, match_label=data.label_of(match)))
            named.add(file)

    for files in groups:
        split = splits.of(files)
        # What repeats a training picture is the one to take out.
        training = {file for file, name in split.items() if "train" in name.lower()}
        files.sort(key=training.__contains__, reverse=True)
        for file, match in _differing(files, split.get):
            add("leaks", file, match, f" in {split[file]} and {split[match]}")
        for file, match in _differing(files, data.label_of):
            add("conflicts", file, match)
        first, *others = files
        for file in (other for other in others if other not in named):
            if os.path.dirname(file.path) != os.path.dirname(first.path):
                add("copies", file, first)
            elif file.id in spare:
                add("copies", file, first, " in one folder", 0.5)
    if "leaks" in data.options.kinds:
        data.notes += splits.notes_on_cases([file for files in data.files().values() for file in files])
    return {
        kind: sorted(findings, key=lambda each: (-each.score, each.path))[: data.options.top]
        for kind, findings in found.items()
    }


def _groups(data: DataSet) -> tuple[list[list[File]], set[int]]:
    """The files of each picture that has several, the best first; and the ids of the spare ones."""
    inventory, options = data.inventory, data.options
    found = groups_in(inventory, data.catalogue, Request(where=options.where, progress=options.progress))
    data.logged += found.notes
    ungrouped = {file.id: file for files in inventory.files.values() for file in files}
    groups = [[ungrouped.pop(copy.id) for copy in group.copies if copy.id in ungrouped] for group in found]
    groups += [[file] for file in ungrouped.values() if file.id in inventory.aliases]
    spare = {copy.id for group in found for copy in group.copies if copy.spare}
    return [data.with_links(files) for files in groups if files], spare


def _differing(files: list[File], attribute: Callable[[File], str | None]) -> Iterator[tuple[File, File]]:
    """Each file whose attribute is not that of the first file to have one, with that file."""
    having = [file for file in files if attribute(file)]
    return ((file, having[0]) for file in having if attribute(file) != attribute(having[0]))

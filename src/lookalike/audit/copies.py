"""Copies across splits, with different labels, or simply repeated."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from ..catalogue import Catalogue, File
from ..duplicates.groups import Request, groups_in
from ..learning.labels import group_fields
from ..learning.splits import splits_of
from ..metadata.boxes import boxes_of
from .data_set import DataSet
from .objects import difference
from .results import Finding

KINDS = "leaks", "conflicts", "copies"
_PLAIN = "identical", "re-saved", "resized"


def check_copies(data: DataSet) -> dict[str, list[Finding]]:
    """Leaks, conflicts and plain copies. A file is among the last only if the other kinds do not name it."""
    everything = [file for files in data.inventory.files.values() for file in data.with_links(files)]
    split = splits_of(data.catalogue, everything, data.options.splits)
    groups, repeats, tilted = _groups(data)
    found: dict[str, list[Finding]] = {kind: [] for kind in KINDS}
    named: set[File] = set()

    def add(kind: str, file: File, match: File, place: str = "", weight: float = 1) -> None:
        if kind in data.options.kinds and (data.is_wanted(file) or data.is_wanted(match)):
            score, reason = (1, "identical") if file.digest == match.digest else (0.75, "edited copy")
            finding = Finding(file.id, file.path, score * weight, reason + place, data.label_of(file))
            found[kind].append(replace(finding, match=match.path, match_label=data.label_of(match)))
            named.add(file)

    for files in groups:
        # What repeats a training picture is the one to take out.
        files.sort(key=lambda file: "train" not in split.get(file.id, "").lower())
        for file, match in _differing(files, lambda file: split.get(file.id)):
            add("leaks", file, match, f" in {split[file.id]} and {split[match.id]}")
        for file, match in _differing(files, data.label_of):
            add("conflicts", file, match)
        for file, match, how in _with_other_boxes(data, files, tilted):
            add("conflicts", file, match, f", {how}")
        first, *others = files
        for file in (other for other in others if other not in named):
            if os.path.dirname(file.path) != os.path.dirname(first.path):
                add("copies", file, first)
            elif file.id in repeats:
                add("copies", file, first, " in one folder", 0.5)
    if "leaks" in data.options.kinds:
        data.notes += _notes_on_cases(data, split)
    return {
        kind: sorted(findings, key=lambda each: (-each.score, each.path))[: data.options.top]
        for kind, findings in found.items()
    }


def _groups(data: DataSet) -> tuple[list[list[File]], set[int], set[int]]:
    """The files of each picture that has several, the best first; the ids of those that add nothing, and of tilts."""
    inventory, options = data.inventory, data.options
    found = groups_in(inventory, data.catalogue, Request(where=options.where, progress=options.progress))
    data.logged += found.notes
    ungrouped = {file.id: file for files in inventory.files.values() for file in files}
    groups = [[ungrouped.pop(copy.id) for copy in group.copies if copy.id in ungrouped] for group in found]
    groups += [[file] for file in ungrouped.values() if file.id in inventory.aliases]
    copies = [copy for group in found for copy in group.copies]
    repeats = {
        copy.id
        for copy in copies
        if copy.spare or (copy.kind in _PLAIN and data.is_pinned(copy.id, copy.path))
    }
    tilted = {each for copy in copies if "tilted" in copy.kind for each in inventory.names(copy.id)}
    return [data.with_links(files) for files in groups if files], repeats, tilted


def _with_other_boxes(data: DataSet, files: list[File], tilted: set[int]) -> Iterator[tuple[File, File, str]]:
    """Each file whose boxes are not those of the first file to have a label, with that file and the difference."""
    boxes = boxes_of(data.catalogue, (file.id for file in files)) if data.boxed else {}
    labelled = [file for file in files if file.id in boxes]
    for file in labelled[1:]:
        first = labelled[0]
        if data.label_of(file) == data.label_of(first) and (
            how := difference(boxes[file.id], boxes[first.id], _turns(data.catalogue, file, first, tilted))
        ):
            yield file, first, how


def _turns(catalogue: Catalogue, file: File, match: File, tilted: set[int]) -> list[int]:
    """An edited copy may be turned or mirrored. The boxes of one that is tilted, or of another shape, lie elsewhere."""
    if file.digest == match.digest:
        return [1]
    if file.id in tilted or match.id in tilted:
        return []
    sizes = (catalogue.files.own_metadata(each.content) for each in (file, match))
    ours, theirs = (math.log(size["width"] / size["height"]) for size in sizes)
    return [turn for turn in range(1, 9) if abs(ours - (theirs if turn <= 4 else -theirs)) < 0.02]


def _differing(files: list[File], attribute: Callable[[File], str | None]) -> Iterator[tuple[File, File]]:
    """Each file whose attribute is not that of the first file to have one, with that file."""
    having = [file for file in files if attribute(file)]
    return ((file, having[0]) for file in having if attribute(file) != attribute(having[0]))


def _notes_on_cases(data: DataSet, split: dict[int, str]) -> Iterator[str]:
    """Notes on patients or cases that lie in several splits, which leak as copies do."""
    ids = [file.id for files in data.files().values() for file in files if file.id in split]
    for field in group_fields(data.catalogue):
        column, cases = data.catalogue.fields.column(field), defaultdict(set)
        for file in ids:
            if (value := column.of(file)) is not None:
                cases[str(value)].add(split[file])
        if torn := [value for value, own in cases.items() if len(own) > 1]:
            yield f"Values of {field} that lie in several splits: {len(torn):,}, such as {min(torn)}."

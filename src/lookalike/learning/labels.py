"""The labels of the indexed pictures, and the groups that a split must keep together."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.fields import field_name, folded
from ..metadata.groups import grouping_fields
from ..vectors.neighbours import nearest_neighbours
from .corrections import corrections
from .folder_labels import folder_label, folder_level, refuse_ambiguous_folders

NEIGHBOURS = 12

_IS_UNSORTED = re.compile(r"un(labell?ed|sorted)", re.IGNORECASE).fullmatch
_CLASS_FIELDS = "label", "fine_label", "labels", "cls"
_SURELY_A_COPY = 0.95
_LIKELY_A_COPY, _PERHAPS_A_COPY = (0.75, 0.5), (0.6, 0.65)
"""The least cosine, and the greatest share of the last neighbour's distance."""


@dataclass(frozen=True, eq=False)
class Labels:
    """Classes are positions in `names`, and −1 means no label."""

    source: str
    """`folder`, `folder:N` or a field's name."""
    names: list[str]
    by_file: np.ndarray
    """By file id; −1 for missing files too."""
    by_content: np.ndarray
    """By content id: the label that most of its files have; none if two labels tie."""


def default_source(catalogue: Catalogue) -> str:
    """The folders, unless a data set gives its classes itself, as Parquet and WebDataset do. No table counts."""
    own = set(catalogue.fields.names()) - catalogue.fields.table_names()
    return next((name for name in _CLASS_FIELDS if name in own), "folder")


def read_labels(catalogue: Catalogue, source: str | None = None) -> Labels:
    """The labels from a field, or from the `default_source`, with their corrections.

    Pictures in a folder called `unlabelled` or `unsorted` have none, nor have those that lie loose in an indexed
    folder while the classes are subfolders. Raises `UsageError` if no image has the field, and `LookalikeError` if
    `source` is None and the folders are ambiguous. There may be any number of classes, even none.
    """
    name = field_name(source or default_source(catalogue))
    column = catalogue.fields.column("folder" if folder_level(name) else name)
    if level := folder_level(name):
        texts = _folder_labels(column.values, level, set(catalogue.files.roots()))
        if not source:
            labelled = (folder for folder, label in zip(column.values, texts, strict=True) if label)
            refuse_ambiguous_folders(os.path.join(folder, "") for folder in labelled)
    else:
        texts = [str(value).strip() for value in column.values]
    codes = column.codes
    if corrected := corrections(catalogue, name):
        known = {folded(label): label for label in texts}
        codes = np.where(corrected.codes >= 0, len(texts) + corrected.codes, codes)
        texts += [known.get(folded(label), label) for label in corrected.values]
    names = sorted({texts[code] for code in np.unique(codes[codes >= 0])} - {""})
    positions = {label: position for position, label in enumerate(names)}
    by_file = np.array([*(positions.get(label, -1) for label in texts), -1])[codes]
    return Labels(name, names, by_file, _by_majority(catalogue, by_file))


def _folder_labels(folders: list[str], level: int, roots: set[str]) -> list[str]:
    """The label of the pictures in each folder, or an empty one."""
    lineages = [[Path(folder), *Path(folder).parents] for folder in folders]
    tops = set(map(Path, roots))
    holders = {each for lineage in lineages for each in lineage[level:]} & tops
    # Once the classes are folders inside an indexed one, another indexed folder is an inbox, or more of a class.
    inner = {lineage[level - 1].name for lineage in lineages if holders.intersection(lineage[level:])}
    inboxes = {top for top in tops if holders and top.name not in inner}
    no_classes = inboxes | {each for holder in holders for each in (holder, *holder.parents)}
    return [
        ""
        if no_classes.intersection(lineage[:level])
        or any(_IS_UNSORTED(each.name) for each in lineage[:level])
        else folder_label(os.path.join(folder, ""), level)
        for folder, lineage in zip(folders, lineages, strict=True)
    ]


def _by_majority(catalogue: Catalogue, by_file: np.ndarray) -> np.ndarray:
    files, contents = catalogue.files.shown().T
    labelled, classes = by_file[files] >= 0, int(by_file.max()) + 2
    pairs, votes = np.unique(contents[labelled] * classes + by_file[files[labelled]], return_counts=True)
    voted, codes = np.divmod(pairs, classes)
    most, by_content = np.zeros(catalogue.frames.length(), int), np.full(catalogue.frames.length(), -1)
    np.maximum.at(most, voted, votes)
    leading = votes == most[voted]
    by_content[voted[leading]] = codes[leading]
    by_content[np.bincount(voted[leading], minlength=len(most)) > 1] = -1
    return by_content


def group_fields(catalogue: Catalogue, also: Sequence[str] = ()) -> list[str]:
    """The fields that define groups: `also`, and those whose shared value means that pictures are dependent."""
    return list(dict.fromkeys([*map(field_name, also), *grouping_fields(catalogue.fields.names())]))


def find_groups(
    catalogue: Catalogue, frames: np.ndarray, points: np.ndarray | None, fields: Sequence[str]
) -> np.ndarray:
    """For each of `frames`, its group, numbered from 0. A split must keep a group together.

    A frame's group has its near copies, judged by any `points` (centred unit vectors, one for each frame); the
    other frames of its file; and the pictures whose files share its value of one of `fields` (see `group_fields`).
    Identical files have one content, and so are together anyway. A content's id serves as a frame's.
    """
    cases = find_cases(catalogue, fields)[frames]
    if points is not None:
        cosines, rows = nearest_neighbours(points, NEIGHBOURS)
        queries, positions = np.nonzero(are_copies(cosines) & (rows >= 0))
        cases = _components(catalogue.frames.length(), cases[queries], cases[rows[queries, positions]])[cases]
    return np.unique(cases, return_inverse=True)[1]


def find_cases(catalogue: Catalogue, fields: Sequence[str]) -> np.ndarray:
    """By frame id, the lowest frame that its file and the values of these fields connect it with."""
    frames = np.arange(catalogue.frames.length())
    links, nodes = [(frames, catalogue.frames.contents(frames))], len(frames)
    files, contents = catalogue.files.shown().T
    for name in fields:  # Each value is a node of the graph too.
        column = catalogue.fields.column(name)
        codes = column.codes[files]
        links.append((contents[codes >= 0], nodes + codes[codes >= 0].astype(np.int64)))
        nodes += len(column.values)
    starts, stops = (np.concatenate(ends) for ends in zip(*links, strict=True))
    return _components(nodes, starts, stops)[frames]


def are_copies(cosines: np.ndarray, perhaps: bool = False) -> np.ndarray:
    """Which of each row's `NEIGHBOURS` nearest are very close, or far closer than the last of them.

    `perhaps` also catches most crops and turns; but chained from picture to picture, it would join whole classes.
    """
    least, share = _PERHAPS_A_COPY if perhaps else _LIKELY_A_COPY
    stands_out = 1 - cosines <= share * (1 - cosines[:, -1:].clip(0))
    return (cosines >= _SURELY_A_COPY) | ((cosines >= least) & stands_out)


def _components(nodes: int, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Connected components: for each node, the lowest node that the edges connect it with."""
    roots = np.arange(nodes)
    while (apart := roots[starts] != roots[stops]).any():
        ends = roots[starts[apart]], roots[stops[apart]]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while (roots != (higher := roots[roots])).any():
            roots = higher
    return roots

"""Labels that are likely wrong."""

import numpy as np

from ..advice import Advice
from ..catalogue import File
from ..learning.corrections import corrections
from ..learning.labels import find_groups, group_fields
from .data_set import DataSet
from .label_noise import estimate_label_noise
from .results import Finding

_LEAST_CHANCE = 0.25
_MOST_COPIES, _NAMED = 5, 5


def check_labels(data: DataSet) -> dict[str, list[Finding]]:
    """Findings of wrong labels. A picture is judged once for each label that its files have."""
    if not data.labels:
        return {}
    points, names, examples = data.points, data.labels.names, dict[tuple[int, int], list[File]]()
    for row, files in enumerate(points.files):
        for file in files:
            examples.setdefault((row, int(data.labels.by_file[file.id])), []).append(file)
    unlabelled = sum(len(examples.pop(key)) for key in list(examples) if key[1] < 0)
    rows, codes = np.array(sorted(examples), int).reshape(-1, 2).T
    if len(np.unique(codes)) < 2:
        cause = f"every label is {names[codes[0]]!r}" if len(codes) else "no image has one"
        data.notes.append(
            Advice.of(
                f"Labels are not checked: {cause}", "labels", "COLUMN", also=", or a folder for each class"
            )
        )
        return {}
    if unlabelled:
        data.notes.append(
            Advice.of(f"Images with no label: {unlabelled:,}", "command", "`lookalike label` suggests some")
        )

    data.options.progress("Checking labels", 0, None)
    groups = _groups(data, rows, codes)
    cases = np.bincount(np.unique(np.c_[codes, groups], axis=0)[:, 0])
    _note_classes(data, np.flatnonzero(cases == 1), "Classes of one picture or case, which cannot be checked")
    rows, codes, groups = (each[cases[codes] > 1] for each in (rows, codes, groups))
    classes, numbers = np.unique(codes, return_inverse=True)
    if len(classes) < 2:
        data.notes.append("Labels are not checked: that takes two classes of several pictures or cases each.")
        return {}

    doubts = estimate_label_noise(points.array[rows], numbers, groups)
    flagged = doubts.chances >= _LEAST_CHANCE
    # Where much of a class is in doubt and little of it recognised, the fault lies with the class.
    doubted, recognised = (
        np.bincount(numbers, each) / np.bincount(numbers) for each in (flagged, doubts.recognised)
    )
    unclear = (doubted > 0.6) & (recognised < 0.1)
    _note_classes(data, classes[unclear], "Classes with no look of their own, whose labels are not flagged")
    if (agreeing := np.mean(doubts.recognised)) < 0.5:
        data.notes.append(
            f"Only {agreeing:.0%} of the labels can be told from the pictures, so wrong ones are missed."
        )
    suggested = [names[code] for code in classes[doubts.suggested]]
    judged = [examples[key] for key in zip(rows.tolist(), codes.tolist(), strict=True)]
    flagged &= ~unclear[numbers] & ~doubts.recognised
    if settled := corrections(data.catalogue, data.labels.source):
        flagged &= [not all(settled.of(file.id) for file in files) for files in judged]
    found = data.worst(judged, doubts.chances, flagged, lambda row: f"looks like {suggested[row]}", suggested)
    return {"mislabelled": found}


def _groups(data: DataSet, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Groups for cross-validation: the pictures of one case, and near copies.

    But in a uniform class, long chains pass for near copies, and would leave too little to judge by.
    """
    used, places = np.unique(rows, return_inverse=True)
    contents, fields = data.points.contents[used], group_fields(data.catalogue)
    groups = find_groups(data.catalogue, contents, data.points.array[used], fields)[places]
    pairs, counts = np.unique(np.c_[codes, groups], axis=0, return_counts=True)
    most = np.clip(np.bincount(codes) / 2, 1, _MOST_COPIES)
    swollen = np.isin(groups, pairs[counts > most[pairs[:, 0]], 1])
    cases = find_groups(data.catalogue, contents, None, fields)[places]
    joined = np.where(swollen, cases + len(used), groups)
    # Numbered by their first pictures, so that the order of indexing has no say.
    _, firsts, numbers = np.unique(joined, return_index=True, return_inverse=True)
    return firsts[numbers]


def _note_classes(data: DataSet, codes: np.ndarray, text: str) -> None:
    if data.labels and len(codes):
        named = ", ".join(repr(data.labels.names[code]) for code in codes[:_NAMED])
        more = f" and {len(codes) - _NAMED:,} more" if len(codes) > _NAMED else ""
        data.notes.append(f"{text}: {named}{more}.")

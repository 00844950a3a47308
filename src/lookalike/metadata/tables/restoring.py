"""Loading the corrected labels that were saved as a table. They become corrections again, and no table's values."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ...catalogue import Catalogue
from ...catalogue.cells import Cell
from ...catalogue.fields import BY_HAND
from .sheets import Sheet

_GUARD = re.compile("^'(?=[-=+@])")
"""What `csv_bytes` puts before a label such as -ve, which a spreadsheet would run."""


def are_saved_corrections(sheets: Sequence[Sheet]) -> bool:
    """Whether the columns are those that `Corrections.as_csv` writes."""
    key, *names = sheets[0].columns
    return len(sheets) == 1 and key == "path" and all(name.startswith("corrected_") for name in names)


def restore_corrections(catalogue: Catalogue, by_file: Mapping[int, Mapping[str, str]]) -> None:
    """Add saved corrections, while `writing`. One that was made since then is newer, and stays."""
    held = catalogue.cells.of_files(by_file, BY_HAND)
    cells, differing = defaultdict(list), 0
    for file, labels in by_file.items():
        newer = {cell.name: cell.value for cell in held.get(file, ())}
        for name, text in labels.items():
            if label := _GUARD.sub("", text):
                cells[file].append(Cell(name, label, False, BY_HAND))
                differing += newer.get(name, label) != label
    catalogue.cells.add(cells)
    if differing:
        logging.getLogger("lookalike").warning(
            f"The index has other corrections for {differing:,} of these labels, and keeps its own."
        )

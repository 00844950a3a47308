"""Label sets whose files have changed since they were loaded. People mend labels all the time."""

import logging
from contextlib import suppress

from ...catalogue import Catalogue
from ...errors import LookalikeError
from .loading import load_table, read_again
from .yolo import stamp_of


def changed_label_sets(catalogue: Catalogue) -> list[str]:
    """Their paths. One that is gone or out of reach has not changed."""
    changed = []
    for source in catalogue.cells.sources():
        stamps = catalogue.fields.options(source).get("stamps", {})
        with suppress(OSError, LookalikeError):
            if [path for path, stamp in stamps.items() if stamp_of(path) != stamp]:
                changed.append(source)
    return changed


def refresh_label_sets(catalogue: Catalogue) -> None:
    """Load the changed ones again. Each keeps its place among the tables."""
    for source in changed_label_sets(catalogue):
        try:
            load_table(catalogue, read_again(catalogue, source), source)
        except LookalikeError as error:
            logging.getLogger("lookalike").warning(f"The index keeps the earlier labels of {source}. {error}")
        else:
            logging.getLogger("lookalike").info(f"The labels of {source} have changed, and are loaded again.")

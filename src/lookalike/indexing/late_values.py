"""Table values for the images that arrive while an index is watched."""

import logging
import os

from ..catalogue import Catalogue
from ..errors import LookalikeError
from ..metadata.tables import TableOptions, load_table, read_table
from ..metadata.tables.extending import extend_table
from ..storage import stamp_at
from .report import Report


class LateValues:
    def __init__(self, table: TableOptions | None) -> None:
        self._unloaded = table
        """The table that was asked for, until it names some image."""
        self._last_old_id = 0
        self._stamps: dict[str, str] = {}

    def begin(self, catalogue: Catalogue | None) -> None:
        self._last_old_id = catalogue.files.last_id() if catalogue else 0

    def are_due(self) -> bool:
        """Whether a table has been saved since the last run, as a row may come after its image."""
        return any(stamp_at(path) != stamp for path, stamp in self._stamps.items())

    def give(self, catalogue: Catalogue, report: Report) -> None:
        sources = catalogue.cells.sources()
        paths = [*sources, os.fspath(self._unloaded.path)] if self._unloaded else sources
        earlier, self._stamps = self._stamps, {path: stamp_at(path) for path in paths}
        if earlier == self._stamps and not (report.added or report.updated):
            return
        try:
            if self._unloaded:
                report.table, self._unloaded = load_table(catalogue, read_table(self._unloaded)), None
        except LookalikeError as error:
            logging.getLogger("lookalike").warning(f"{error} The table is tried again as images arrive.")
        arrived = range(self._last_old_id + 1, catalogue.files.last_id() + 1)
        for source in catalogue.cells.sources() if arrived else []:
            try:
                described = extend_table(catalogue, source, arrived)
            except LookalikeError as error:
                logging.getLogger("lookalike").warning(f"New images get no values from {source}. {error}")
            else:
                if not (report.added or report.updated):
                    report.updated = described

"""What `index` was asked to do: checked before anything is written, then run."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..arguments import listed, listed_paths
from ..catalogue import Catalogue
from ..cores import available_cores
from ..descriptors import Descriptor
from ..errors import LookalikeError, UsageError, require
from ..metadata.tables import Table, TableOptions, load_table, read_table
from ..methods import parse
from ..methods.recipes import DEFAULT
from ..progress import Progress, no_progress
from .pool import LocalPool
from .report import Report
from .run import Pool, Run
from .upkeep import drop_methods
from .walk import Walk

MAX_WORKERS = 256


@dataclass(frozen=True)
class Job:
    folders: list[str]
    methods: list[str]
    exclude: list[str]
    prune: bool
    workers: int | None
    ray: str | None
    table: TableOptions | None

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Job":
        """From the arguments of `Index.add`."""
        table = None
        if arguments["metadata"]:
            choices = (arguments[name] for name in ("key", "columns", "text_columns"))
            table = TableOptions(Path(arguments["metadata"]).expanduser(), *choices)
        return cls(
            [os.path.realpath(path) for path in listed_paths(arguments["folders"])],
            listed(arguments["method"]),
            list(map(os.fspath, listed(arguments["exclude"]))),
            arguments["prune"],
            arguments["workers"],
            arguments["ray"],
            table,
        )

    def check(self, index: Path, catalogue: Catalogue | None) -> None:
        require(self.workers is None or 1 <= self.workers <= MAX_WORKERS, f"Use 1 to {MAX_WORKERS} workers.")
        _ = self._table  # A table that cannot be read stops the run before it starts.
        for text in self.methods:
            catalogue.parse(text) if catalogue else parse(text)
        for folder in self.folders:
            if os.path.isfile(folder):
                raise UsageError(f"{folder} is a file; give the folder that holds it.")
            if not os.path.isdir(folder) and not (catalogue and len(catalogue.files.ids_within(folder))):
                raise LookalikeError(f"There is no folder {folder}; check the path.")
            require(
                folder != str(index), f"{folder} cannot hold both the images and their index; change --index."
            )
            roots = catalogue.files.roots() if catalogue else {}
            above = {path: root.excludes for path, root in roots.items() if path != folder}
            if Walk(above, "").excluded(folder):
                raise UsageError(
                    f"{folder} is excluded by a folder above it; index that one with --exclude '' first."
                )

    def run(self, catalogue: Catalogue, progress: Progress | None) -> Report:
        texts = self.methods or ([] if catalogue.vectors.methods() else [DEFAULT])
        methods = [*catalogue.kept_methods(complain=True), *map(catalogue.parse, texts)]
        run = Run(catalogue, methods, self._pool, progress or no_progress)
        new = [method.text for method in methods if method.text not in catalogue.vectors.methods()]
        report = run(self.folders, self.exclude, self.prune)
        # A method that could describe nothing would only fail again in every later run.
        if broken := {text: reason for text, reason in run.broken_methods().items() if text in new}:
            drop_methods(catalogue, list(broken))
            raise LookalikeError(next(iter(broken.values())))
        for warning in run.warnings():
            logging.getLogger("lookalike").warning(warning)
        if self._table:
            try:
                report.table = load_table(catalogue, self._table)
            except LookalikeError as error:
                raise type(error)(f"{error} The images are indexed; the table is not loaded.") from None
        elif report.added and catalogue.fields.has_tables():
            logging.getLogger("lookalike").info("New images get a table's values when it is loaded again.")
        return report

    @cached_property
    def _table(self) -> Table | None:
        return read_table(self.table) if self.table else None

    def _pool(self, descriptors: Sequence[Descriptor]) -> Pool:
        if self.ray:
            from .ray_pool import RayPool

            return RayPool(descriptors, self.ray)
        return LocalPool(descriptors, self.workers or available_cores())

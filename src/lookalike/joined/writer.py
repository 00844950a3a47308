"""The actor that writes one shard."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from ..catalogue import Catalogue, sole_writer
from ..catalogue.files import Root
from ..catalogue.shards import Share
from ..errors import LookalikeError, require
from ..indexing.job import Job
from ..indexing.overwrites import keep_miniatures
from ..indexing.report import Report
from ..metadata.tables import TableOptions, TableReport, load_table, read_table
from ..progress import Progress
from .shards import Setting

Run = Callable[[Path, Job, Progress], Report]
"""An ordinary run, on the index in a folder."""


class Setup(NamedTuple):
    """What earlier runs have asked of a shard, and what a shard that is made anew takes from another."""

    methods: list[str]
    roots: dict[str, Root]
    ocr: bool
    tables: list[TableOptions]
    last_id: int
    """Of its files."""

    @classmethod
    def of(cls, catalogue: Catalogue) -> "Setup":
        options = {source: catalogue.fields.options(source) for source in catalogue.cells.sources()}
        tables = [
            TableOptions(own.get("path", source), own.get("key"), own.get("columns"), own.get("text_columns"))
            for source, own in options.items()
        ]
        files = catalogue.files
        return cls(catalogue.vectors.methods(), files.roots(), catalogue.ocr.is_on(), tables, files.last_id())


class ShardWriter(logging.Handler):
    """The actor. Ray repeats a call that it was killed in, and a run goes on from what it has committed."""

    def __init__(
        self, setting: Setting, name: str, folder: Path, share: Share, secret: str, cwd: str
    ) -> None:
        super().__init__(logging.INFO)
        setting.adopt()
        with suppress(OSError):  # For patterns and models that are named from there.
            os.chdir(cwd)
        self._setting, self._shard, self._folder, self._share, self._secret = (
            setting,
            name,
            folder,
            share,
            secret,
        )
        self._steps, self._messages = dict[str, tuple[int, int | None]](), list[tuple[int, str]]()
        logging.getLogger("lookalike").addHandler(self)
        logging.getLogger("lookalike").setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.append((record.levelno, record.getMessage()))

    def _progress(self, step: str, done: int, total: int | None) -> None:
        self._steps[step] = done, total

    def news(self) -> tuple[dict[str, tuple[int, int | None]], list[tuple[int, str]]]:
        return dict(self._steps), list(self._messages)

    def prepare(self, other: Setup | None = None) -> Setup | LookalikeError:
        """Make the index if need be. One that has no method yet is set up as the `other` shard is."""
        try:
            self._setting.check(self._shard)
            with sole_writer(self._folder, create=True) as catalogue:
                if not Share.read(self._folder):
                    require(
                        not catalogue.files.last_id(),
                        f"{self._folder} holds another index; choose another --index.",
                    )
                    with catalogue.database.writing():
                        catalogue.fields.set_secret(bytes.fromhex(self._secret))
                    self._share.write(self._folder)
                require(
                    Share.read(self._folder) == self._share, f"{self._folder} is a shard of another index."
                )
                if other and not catalogue.vectors.methods():
                    _adopt(catalogue, other)
                return Setup.of(catalogue)
        except OSError as error:
            return LookalikeError(f"{self._shard} cannot write {self._folder}: {error.strerror or error}.")
        except LookalikeError as error:
            return error

    def add(self, run: Run, job: Job, last_id: int) -> Report | LookalikeError:
        before = self.prepare()
        # Ray allows an actor that claims no core one thread, but the fit and FAISS may use the shard's cores.
        os.environ["OMP_NUM_THREADS"] = str(job.workers)
        threadpool_limits(job.workers)
        try:
            report = run(self._folder, job, self._progress)
        except LookalikeError as error:
            return error
        # What it added before it was killed is this run's work.
        earlier = min(report.unchanged, before.last_id - last_id) if isinstance(before, Setup) else 0
        return replace(report, added=report.added + earlier, unchanged=report.unchanged - earlier)

    def load(self, table: TableOptions) -> TableReport | LookalikeError:
        try:
            with sole_writer(self._folder) as catalogue:
                report = load_table(catalogue, read_table(table))
                keep_miniatures(catalogue, self._progress)
                catalogue.refresh_arrays()
                return report
        except LookalikeError as error:
            return error


def _adopt(catalogue: Catalogue, other: Setup) -> None:
    with catalogue.database.writing():
        # A folder's device and inode may differ from node to node.
        catalogue.files.set_roots({path: root._replace(identity="") for path, root in other.roots.items()})
        catalogue.vectors.keep_methods(other.methods)
        if other.ocr:
            catalogue.ocr.turn_on()

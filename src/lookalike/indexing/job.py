"""What `index` was asked to do: checked before anything is written, then run."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .. import storage
from ..advice import Advice
from ..catalogue import Catalogue
from ..cores import available_cores
from ..descriptors import Descriptor
from ..errors import LookalikeError, ModelUnavailable, UsageError, require
from ..images import could_be_image
from ..metadata.tables import Table, TableOptions, load_table, read_table, refresh_label_sets
from ..methods import parse
from ..methods.recipes import DEFAULT, WORDS
from ..networks.downloads import reporting_downloads
from ..networks.ocr.models import model_folder
from ..networks.torch_process import check_device, check_device_name
from ..progress import EVERY_RUN, Progress, no_progress
from .debounce import Debouncer
from .device_pool import DevicePool, device_slots
from .names import as_indexed, real, through_roots
from .overwrites import keep_miniatures
from .own_models import follow_moves, try_out
from .pool import LocalPool
from .report import Report
from .roots import Roots
from .run import Pool, Run
from .singles import folders_and_files
from .upkeep import drop_methods
from .walk import Walk

MAX_WORKERS = 256


def _check_folder(folder: str, is_indexed: bool) -> None:
    """One that is indexed may be offline."""
    try:
        is_folder = storage.stat(folder).is_dir
    except (OSError, ValueError) as error:
        if is_indexed:
            return
        if isinstance(error, FileNotFoundError | NotADirectoryError | ValueError):
            raise LookalikeError(f"There is no folder {folder}; check the path.") from None
        raise LookalikeError(f"Cannot read {folder}: {error.strerror}.") from None
    require(
        is_folder,
        Advice.of(
            f"{folder} is a file; give the folder that holds it, or a zip, tar or Parquet file",
            "command",
            "a list goes with --from",
        ),
    )


@dataclass(frozen=True)
class Job:
    folders: list[str]
    methods: list[str]
    exclude: list[str]
    prune: bool
    workers: int | None
    ray: str | None
    table: TableOptions | None
    paths: list[str] | None = None
    archives: bool | None = None
    words: bool = False
    ocr: bool = False
    device: str | None = None
    drop_corrections: bool = False
    debouncer: Debouncer | None = None
    """While watching: what holds back the files that are not whole yet."""
    follows_up: bool = False
    """While watching: whether the first run is over."""
    only: Collection[str] | None = None
    """While watching: the paths that have changed, to spare a walk of everything."""
    then: Callable[[Catalogue, Report], None] | None = None
    """While watching: the run's last step."""

    def check(self, index: Path, catalogue: Catalogue | None) -> None:
        if self.follows_up:
            return  # A folder may come and go while it is watched.
        require(self.workers is None or 1 <= self.workers <= MAX_WORKERS, f"Use 1 to {MAX_WORKERS} workers.")
        _ = self._table  # A table that cannot be read stops the run before it starts.
        if self.ocr:
            model_folder()
        named = [catalogue.parse_new(text) if catalogue else parse(text) for text in self.methods]
        roots = catalogue.files.roots() if catalogue else {}
        storage.forget_answers()
        for folder in self.folders_in(catalogue):
            _check_folder(folder, is_indexed=bool(catalogue and len(catalogue.files.ids_within(folder))))
            require(
                real(folder) != real(str(index)),
                Advice.of(
                    f"{folder} cannot hold both the images and their index", "command", "change --index"
                ),
            )
            above = Walk({path: root.excludes for path, root in roots.items()}, str(index))
            names = [folder] if folder in roots else [folder, *through_roots(folder, roots)]
            if any(map(above.excluded, names)):
                raise UsageError(
                    Advice.of(
                        f"{folder} is excluded by a folder above it",
                        "command",
                        "index that one with --exclude '' first",
                    )
                )
        if self.device is not None:
            check_device_name(self.device)
            if self.ray:
                require(":" not in self.device, "With --ray, use --device cuda; Ray gives out the GPUs.")
            else:
                check_device(self.device)
        # A mistyped model must not become a method that the index keeps.
        for descriptor in (each for method in named for each in method.descriptors if each.location):
            if not (catalogue and catalogue.vectors.table(descriptor)):
                try_out(descriptor)

    def folders_in(self, catalogue: Catalogue | None) -> list[str]:
        """The folders, as the index spells them."""
        return [as_indexed(catalogue, storage.resolve(folder)) for folder in self.folders]

    def run(self, catalogue: Catalogue, progress: Progress | None) -> Report:
        default = [] if self.methods or catalogue.vectors.methods() else [catalogue.parse(DEFAULT)]
        named = [
            catalogue.parse_new(text) for text in ([*self.methods, WORDS] if self.words else self.methods)
        ]
        follow_moves(catalogue, named)
        methods = [*catalogue.kept_methods(complain=True), *default, *named]
        on_gpu = self.device not in (None, "cpu")
        run = Run(
            catalogue,
            methods,
            self._pool,
            progress or no_progress,
            self.debouncer,
            named,
            on_gpu,
            bool(self.table),
            self.ocr,
        )
        new = [method.text for method in methods if method.text not in catalogue.vectors.methods()]
        with reporting_downloads(progress) if progress else nullcontext():
            folders, files = folders_and_files(catalogue, self.paths or [])
            folders = list(dict.fromkeys(self.folders_in(catalogue) + folders))
            roots = Roots(
                catalogue, folders, self.exclude, self.archives, None if self.paths is None else files
            )
            report = run(roots, self.only, self.prune, self.drop_corrections)
        # A method that could describe nothing would only fail again in every later run.
        if broken := {text: reason for text, reason in run.broken_methods().items() if text in new}:
            drop_methods(catalogue, list(broken))
            raise LookalikeError(next(iter(broken.values())))
        for warning in run.warnings():
            logging.getLogger("lookalike").warning(warning, extra=EVERY_RUN)
        if self.then:
            self.then(catalogue, report)
        elif self._table:
            try:
                report.table = load_table(catalogue, self._table)
            except LookalikeError as error:
                raise type(error)(f"{error} The images are indexed; the table is not loaded.") from None
        elif report.added and catalogue.cells.sources():
            logging.getLogger("lookalike").info("New images get a table's values when it is loaded again.")
        if self.only is None or not all(could_be_image(path, b"") for path in self.only):
            refresh_label_sets(catalogue)
        keep_miniatures(catalogue, progress or no_progress)
        if run.unavailable:
            raise ModelUnavailable(
                f"{run.unavailable} The images are indexed without it; a later run fills it in."
            )
        return report

    @cached_property
    def _table(self) -> Table | None:
        return read_table(self.table) if self.table else None

    def _pool(self, descriptors: Sequence[Descriptor]) -> Pool:
        if self.device and not self.follows_up:
            for each in (each for each in descriptors if each.network and not each.device_encoder):
                logging.getLogger("lookalike").info(f"{each} runs on the workers' CPUs, whatever the device.")
        if self.ray and self.device:
            from .ray_devices import RayDevicePool

            return RayDevicePool(descriptors, self.ray, self.device)
        if self.ray:
            from .ray_pool import RayPool

            return RayPool(descriptors, self.ray)
        if device_slots(descriptors, self.device):
            return DevicePool(descriptors, self.workers or available_cores(), self.device)
        return LocalPool(descriptors, self.workers or available_cores())

"""Each picture's class, for the formats that have one."""

import logging

from ..catalogue import Catalogue, File
from ..errors import LookalikeError
from ..learning.corrections import corrections
from ..learning.folder_labels import folder_label, folder_level, is_split, refuse_ambiguous_folders
from ..learning.labels import Labels, default_source, read_labels
from ..metadata.boxes import OBJECTS
from .layout import Layout
from .pictures import SCANS

NUMBER_FIELD = "cls"
_USUAL_FIELDS = "label", "class", "category", NUMBER_FIELD


class ClassLayout(Layout):
    """A format that gives a picture one class, with the user's corrections."""

    def __init__(self, catalogue: Catalogue, files: list[File], labels: str | None) -> None:
        super().__init__(catalogue, files, labels)
        self.labels: Labels | None = None
        try:
            self.labels = read_labels(catalogue, labels) if labels else _usual_labels(catalogue, files)
        except LookalikeError as error:
            if labels or self.needs_labels:
                raise
            if OBJECTS not in catalogue.fields.names():
                logging.getLogger("lookalike").warning(f"No classes are written. {error}")
        self._corrected = self.labels and corrections(catalogue, self.labels.source)
        if labels and not any(map(self.label_of, files)):
            raise LookalikeError(f"None of the chosen images has a label in {labels}.")

    def label_of(self, file: File) -> str | None:
        if self.labels and (code := self.labels.by_file[file.id]) >= 0:
            return self.labels.names[code]
        return None

    def is_corrected(self, file: File) -> bool:
        return bool(self._corrected and self._corrected.of(file.id) is not None)


def _usual_labels(catalogue: Catalogue, files: list[File]) -> Labels:
    """From a field with a usual name, or else from the folders if they look like classes; corrected ones first."""
    names = catalogue.fields.names()
    sources = [name for name in (default_source(catalogue), *_USUAL_FIELDS) if name in names] + ["folder"]
    for source in sorted(sources, key=lambda source: not corrections(catalogue, source)):
        labels = read_labels(catalogue, source)
        if labelled := [file for file in files if labels.by_file[file.id] >= 0]:
            if not folder_level(source):
                return labels
            refuse_ambiguous_folders(file.path for file in labelled)
            if any(catalogue.files.own_metadata(file.content)["format"] in SCANS for file in labelled):
                raise LookalikeError(
                    "The folders of scans may be named after patients; "
                    "use --labels folder if they are classes, or --labels COLUMN."
                )
            stems = {folder_label(file.path, 1).partition(".")[0] for file in labelled}  # As of train.zip.
            if len(labels.names) > 1 and not all(map(is_split, stems)):
                return labels
    raise LookalikeError(
        "These images have no field called label, and their folders are no classes; "
        "use --labels COLUMN or --labels folder."
    )

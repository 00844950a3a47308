"""Labels without pictures, and pictures without labels."""

import os

from ..catalogue.fields import BOXES
from ..errors import LookalikeError
from ..learning.folder_labels import folder_level
from ..metadata.tables import orphans_of
from .data_set import DataSet
from .results import Finding

KINDS = "orphans", "unlabelled"


def check_pairing(data: DataSet) -> dict[str, list[Finding]]:
    """For labels that were loaded. A picture in no class's folder is waiting to be sorted, and is no fault."""
    field = data.labels.source if data.labels and not folder_level(data.labels.source) else None
    found = {}
    # A label without a picture has no fields to filter by.
    if "orphans" in data.options.kinds and not data.options.where and (sources := _sources(data, field)):
        found["orphans"] = [finding for source in sources for finding in _orphans(data, source)]
    if "unlabelled" in data.options.kinds and (field or data.has_boxes):
        files = sorted(
            (file for files in data.files().values() for file in files), key=lambda file: file.path
        )
        found["unlabelled"] = [
            Finding(file.id, file.path, 1, f"no {field or 'label'}")
            for file in files
            if not (data.label_of(file) if field else file.id in data.boxed)
        ]
        if not field and (empty := sum(not data.boxed.get(file.id, True) for file in files)):
            data.notes.append(f"Images whose label has no object: {empty:,}. The filter objects= keeps them.")
    return {kind: findings[: data.options.top] for kind, findings in found.items()}


def _sources(data: DataSet, field: str | None) -> list[str]:
    """The tables that give boxes, or the labels under audit."""
    if not (field or data.has_boxes):
        return []
    return [path for path, (_, names) in data.catalogue.fields.sources().items() if names & {field, BOXES}]


def _orphans(data: DataSet, source: str) -> list[Finding]:
    """The table is read as it is now, so that a label that was deleted since is not named."""
    data.options.progress("Matching labels with pictures", 0, None)
    try:
        paths = orphans_of(data.catalogue, source, data.deleted())
    except LookalikeError as error:
        data.notes.append(f"Labels without pictures were not sought in {source}. {error}")
        return []
    name = os.path.basename(source)
    return [Finding(None, path, 1, f"no picture for this label of {name}") for path in paths]

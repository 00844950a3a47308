"""What an index holds, for `info`."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.files import State
from ..catalogue.schema import FORMAT_VERSION
from ..descriptors import Descriptor
from ..errors import UsageError
from ..indexing.roots import is_offline
from ..methods import Method, descriptors_of
from ..methods.recipes import LEARNED
from ..search.advice import reads_words
from ..storage.keyed import SCHEME


def overview(catalogue: Catalogue) -> dict[str, Any]:
    images, missing = catalogue.files.counts()
    held = catalogue.preferred_methods()
    held += [method for method in catalogue.kept_methods() if method.text not in map(str, held)]
    if (model := catalogue.models.model()) and LEARNED not in map(str, held):
        with suppress(UsageError):  # Its plug-in is not loaded.
            held.append(catalogue.parse(LEARNED))
    held += [catalogue.parse(name) for name in catalogue.vectors.imported() if name not in map(str, held)]
    # Methods share descriptors, as neural does all of classic's.
    descriptors = {each.key: each for method in held for each in method.descriptors}
    lacking = {key: _lacking(catalogue, descriptor) for key, descriptor in descriptors.items()}
    methods: list[dict[str, Any]] = [
        {
            "name": method.text,
            "lacking": _count_lacking(method, lacking),
            "descriptors": list(map(str, descriptors_of(*method.measures))),
        }
        for method in held
    ]
    unread = np.unique(catalogue.frames.contents(catalogue.ocr.lacking()))
    folders = []
    for path, root in catalogue.files.roots().items():
        count = catalogue.files.count_beneath(path, State.SHOWN)
        if count or not catalogue.files.count_beneath(path, State.MOVED):
            offline = bool(count) and is_offline(path, root)
            folders.append({"path": path, "images": count, "offline": offline, "excludes": root.excludes})
    return {
        "index": str(catalogue.folder),
        "format": FORMAT_VERSION,
        "images": images,
        "missing": missing,
        "keyed": catalogue.files.count_beneath(SCHEME, State.SHOWN),
        "bytes": catalogue.size(),
        "folders": folders,
        "tables": catalogue.cells.sources(),
        "methods": methods,
        "default_method": min(methods, key=lambda method: method["lacking"])["name"] if methods else None,
        "learned": model.record["lesson"] if model else None,
        "ocr": {"lacking": len(unread)} if catalogue.ocr.is_on() else None,
        "fields": catalogue.fields.names(),
        "text": catalogue.fields.has_words()
        or any(reads_words(catalogue, each) for each in descriptors.values()),
    }


def _lacking(catalogue: Catalogue, descriptor: Descriptor) -> np.ndarray:
    table = catalogue.vectors.table(descriptor)
    if not table:
        return np.flatnonzero(catalogue.files.shown_contents())
    return catalogue.frames.contents(catalogue.vectors.lacking(table))


def _count_lacking(method: Method, lacking: dict[str, np.ndarray]) -> int:
    """How many distinct pictures have no vectors for `method` yet."""
    return len(np.unique(np.concatenate([lacking[each.key] for each in method.descriptors])))

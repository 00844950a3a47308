"""What an index holds, for `info`."""

from typing import Any

import numpy as np

from ..descriptors import Descriptor
from ..indexing.walk import is_unplugged
from ..methods import Method, with_implied
from ..store import Store
from ..store.files import State
from ..store.schema import FORMAT_VERSION


def overview(store: Store) -> dict[str, Any]:
    images, missing = store.files.counts()
    held = with_implied(store.kept_methods())
    held += [store.parse(name) for name in store.vectors.imported() if name not in map(str, held)]
    # Methods share descriptors, as neural does all of classic's.
    descriptors = {each.key: each for method in held for each in method.descriptors}
    lacking = {key: _lacking(store, descriptor) for key, descriptor in descriptors.items()}
    methods: list[dict[str, Any]] = [
        {"name": method.text, "lacking": _count_lacking(method, lacking)} for method in held
    ]
    folders = []
    for path, root in store.files.roots().items():
        count = len(store.files.ids_within(path, State.SHOWN))
        if count or not len(store.files.ids_within(path, State.MOVED)):
            offline = bool(count) and (root.offline or is_unplugged(path))
            folders.append({"path": path, "images": count, "offline": offline, "excludes": root.excludes})
    return {
        "index": str(store.folder),
        "format": FORMAT_VERSION,
        "images": images,
        "missing": missing,
        "bytes": store.size(),
        "folders": folders,
        "methods": methods,
        "default_method": min(methods, key=lambda method: method["lacking"])["name"] if methods else None,
        "fields": store.fields.names(),
        "text": store.fields.has_words() or any(each.words for method in held for each in method.descriptors),
    }


def _lacking(store: Store, descriptor: Descriptor) -> np.ndarray:
    table = store.vectors.table(descriptor)
    return store.vectors.lacking(table) if table else np.flatnonzero(store.files.shown_contents())


def _count_lacking(method: Method, lacking: dict[str, np.ndarray]) -> int:
    """How many distinct pictures have no vectors for `method` yet."""
    return len(np.unique(np.concatenate([lacking[each.key] for each in method.descriptors])))

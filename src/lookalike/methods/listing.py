"""Everything that a method can name."""

from typing import Any

from ..descriptors import REGISTRY
from ..distances import DISTANCES
from ..rerankers import RERANKERS
from .plugins import load_plugins
from .recipes import RECIPES


def list_methods() -> list[dict[str, Any]]:
    """Everything that a method can name.

    Returns
    -------
    list of dict
        The recipes, descriptors, re-rankers and distances, each with its `name`, `kind` and `summary`. A
        recipe also has its `definition`, its `purpose` and the `megabytes` that it downloads beyond `neural`'s; a
        descriptor its `parameters`, `size`, `distance` and `citation`.

    Examples
    --------
    >>> [each["name"] for each in lookalike.list_methods() if each["kind"] == "re-ranker"]
    ['diffusion', 'find-source', 'keypoints']
    """
    load_plugins()

    def entry(name: str, kind: str, summary: str, **more: Any) -> dict[str, Any]:
        return {"name": name, "kind": kind, "summary": summary, **more}

    descriptors = [
        entry(
            each.name,
            "descriptor",
            each.summary,
            family=each.family,
            size=each.length,
            dtype=each.dtype,
            distance=each.distance if isinstance(each.distance, str) else "its own",
            parameters=each.defaults,
            version=each.version,
            citation=each.citation,
        )
        for each in sorted(REGISTRY.values(), key=lambda each: (each.family, each.name))
    ]
    return [
        *(
            entry(
                name,
                "recipe",
                each.summary,
                definition=each.text,
                purpose=each.purpose,
                megabytes=each.megabytes,
            )
            for name, each in RECIPES.items()
        ),
        *descriptors,
        *(
            entry(name, "re-ranker", each.summary, parameters=each.defaults)
            for name, each in RERANKERS.items()
        ),
        *(entry(name, "distance", scan.__doc__ or "") for name, scan in DISTANCES.items()),
    ]

"""What the page must know of the index to draw its controls."""

from dataclasses import dataclass, field
from typing import Any

from lookalike import Index, list_methods

from .indexer import Activity
from .settings import MAX_BODY_BYTES

RECIPES = {"words": "siglip", "objects": "objects"}
"""What the owner can turn on besides "ocr", and the recipe that each is."""


@dataclass
class Overview:
    images: int = 0
    edition: str = "none"
    """Differs after any change to the index, and when a folder goes out of reach or comes back."""
    methods: list[str] = field(default_factory=list)
    """The held methods, the default with a check of keypoints, then their parts."""
    purposes: dict[str, str] = field(default_factory=dict)
    """What the main ones of those are for."""
    default_method: str | None = None
    fields: list[str] = field(default_factory=list)
    text: bool = False
    folders: list[dict[str, Any]] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    features: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each, whether it is `on`, how many images are `lacking` it, and the `megabytes` of its download."""
    learned: dict[str, Any] | None = None
    activity: Activity | None = None
    """Only in `lookalike open`."""
    view: str = ""
    """For the page: where the cookie that comes with this reply lets it load pictures."""
    copies: bool = False
    """Whether full-size pictures, ZIPs and lookups are allowed."""
    originals: bool = False
    """Whether the files themselves can be downloaded."""
    max_upload_bytes: int = MAX_BODY_BYTES


def overview_of(index: Index, edition: str) -> Overview:
    info = index.info()
    held, default = {method["name"]: method for method in info["methods"]}, info["default_method"]
    recipes = {each["name"]: each for each in list_methods() if each["kind"] == "recipe"}
    purposes = {name: recipes[name]["purpose"] for name in held if recipes.get(name, {}).get("purpose")}
    parts = [part for method in held.values() for part in method["descriptors"]]
    derived = {}
    if default and "keypoints" not in default:
        derived[f"{default} > keypoints"] = "The same place or detail"
    if "layout" in parts:
        derived["sketch"] = "Colours in the same places"
    features = {
        feature: {
            "on": recipe in held,
            "lacking": held.get(recipe, {}).get("lacking", 0),
            "megabytes": recipes[recipe]["megabytes"],
        }
        for feature, recipe in RECIPES.items()
    }
    features["ocr"] = {"on": bool(info["ocr"]), "lacking": 0, "megabytes": 0} | (info["ocr"] or {})
    return Overview(
        info["images"],
        edition,
        list(dict.fromkeys([*held, *derived, *parts])),
        purposes | derived,
        default,
        list(dict.fromkeys([*info["fields"], "folder", "name"])),
        info["text"],
        info["folders"],
        info["tables"],
        features,
        info["learned"],
    )

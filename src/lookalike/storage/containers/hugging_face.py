"""What Hugging Face's `datasets` says about a Parquet file's columns, in its schema's metadata."""

import json
from typing import Any


def features_of(schema: Any) -> dict[str, Any]:
    """By column of an Arrow schema; empty if another program wrote the file."""
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError):
        return {}


def with_class_names(value: Any, feature: Any) -> Any:
    """A row and its file's features, or a part of each. An unknown class, such as -1, becomes None."""
    if isinstance(feature, list) and feature:
        feature = {"feature": feature[0]}
    if value is None or not isinstance(feature, dict):
        return value
    if feature.get("_type") == "ClassLabel" and isinstance(value, int):
        names = feature.get("names") or []
        return names[value] if 0 <= value < len(names) else None
    if isinstance(value, list):
        return [with_class_names(item, feature.get("feature", feature)) for item in value]
    if isinstance(value, dict):
        # A sequence of records is stored as a record of lists.
        parts = feature["feature"] if feature.get("_type") == "Sequence" else feature
        return {name: with_class_names(part, parts.get(name)) for name, part in value.items()}
    return value

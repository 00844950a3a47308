"""Which shard a file goes to. Files that must meet in one index go together."""

import os

import xxhash

from ..catalogue.fields import folded
from ..catalogue.shards import Share
from ..images import could_be_image
from ..metadata.companions import is_sidecar_name, shot_name
from ..storage import is_container_name

_SLICES = ".dcm", ".dicom", ".ima"


def takes(share: Share, path: str) -> bool:
    """Whether a file, or a container with all that is in it, is this shard's. Every shard sees every sidecar.

    Changing this rule would move files between the shards of existing indexes.
    """
    return is_sidecar_name(path) or xxhash.xxh3_64_intdigest(_name_of(path)) % share.shards == share.place


def _name_of(path: str) -> bytes:
    """A picture goes by its name alone. So it stays with its RAW file and its clip, keeps its shard when it is
    moved, and a table's row that could mean several files is seen to. A slice goes with its folder, for its series.
    """
    folder, name = os.path.split(path)
    is_slice = name.lower().endswith(_SLICES) or not (could_be_image(name, b"") or is_container_name(name))
    return os.fsencode(folded(folder if is_slice else os.path.basename(shot_name(path))))

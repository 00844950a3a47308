"""Where a model's files come from: a local folder, or the Hugging Face hub."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path

import xxhash

from ...errors import ModelUnavailable

log = logging.getLogger("lookalike")

WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Model:
    repository: str
    revision: str
    checksum: str
    """Of the weights at that revision."""
    megabytes: int
    files: tuple[str, ...] = ("config.json", WEIGHTS)

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]


DINO = Model("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", "4a6b7c7cdf7e45fa", 88)
SIGLIP = Model(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "f15fb2fea7c40d19",
    813,
    ("config.json", "tokenizer.json", WEIGHTS),
)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()  # type: ignore[arg-type]


def local_folder(model: Model) -> Path | None:
    models = os.environ.get("LOOKALIKE_MODELS")
    return Path(models).expanduser().absolute() / model.name if models else None


def stamp(model: Model, folder: Path | None) -> str:
    """Changes when the model's files do, and costs no reading."""
    if folder is None:
        return model.revision
    try:
        found = [(folder / name).stat() for name in model.files]
    except OSError as error:
        raise ModelUnavailable(
            f"Cannot read {error.filename} ({error.strerror}). Put {', '.join(model.files)} of "
            f"{model.repository} in that folder, or unset LOOKALIKE_MODELS to download them."
        ) from error
    return str([(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found])


def download(model: Model) -> Path:
    """The folder of the published files. Those already in the hub's cache cost no request."""
    from huggingface_hub import hf_hub_download

    try:
        paths = [hf_hub_download(model.repository, name, revision=model.revision) for name in model.files]
    except Exception as error:
        raise ModelUnavailable(f"Cannot download {model.repository}. Set LOOKALIKE_MODELS.") from error
    return Path(paths[0]).parent

"""The built-in networks' published files, from a local folder or the Hugging Face hub."""

import errno
import hashlib
import logging
import os
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import xxhash

from ..errors import ModelUnavailable
from .downloads import download_bar

log = logging.getLogger("lookalike")

WEIGHTS = "model.safetensors"
TIMEOUT_SECONDS = 10
_UNWRITABLE = (
    errno.EACCES,
    errno.EPERM,
    errno.EROFS,
    errno.ENOSPC,
    errno.EDQUOT,
    errno.ENOTDIR,
    errno.EEXIST,
)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    repository: str
    revision: str
    width: int
    megabytes: int
    """The size of its weights."""
    checksums: Mapping[str, str]
    """The checksum of each file that is needed, at that revision."""

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def files(self) -> list[str]:
        return list(self.checksums)


DINO = Checkpoint(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    384,
    88,
    {"config.json": "ef89e570f90fb4d2", WEIGHTS: "4a6b7c7cdf7e45fa"},
)
SIGLIP = Checkpoint(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    768,
    813,
    {"config.json": "32662ac6c6a8ef02", "tokenizer.json": "a48b4ef568734193", WEIGHTS: "f15fb2fea7c40d19"},
)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def local_folder(model: Checkpoint) -> Path | None:
    models = os.environ.get("LOOKALIKE_MODELS")
    return Path(models).expanduser().absolute() / model.name if models else None


def stamp(model: Checkpoint, folder: Path | None) -> str:
    """A string that changes when the model's files do, found without reading them."""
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


def needs_download(model: Checkpoint) -> bool:
    if local_folder(model):
        return False
    from huggingface_hub import try_to_load_from_cache

    with suppress(OSError):
        return not isinstance(try_to_load_from_cache(model.repository, WEIGHTS, revision=model.revision), str)
    return True


def download(model: Checkpoint) -> Path:
    """The folder of the published files, in the hub's own cache. Files already there cost no request."""
    from huggingface_hub import try_to_load_from_cache

    paths: dict[str, Path] = {}
    for name in model.files:
        try:
            cached = try_to_load_from_cache(model.repository, name, revision=model.revision)
            if isinstance(cached, str) and _is_intact(model, Path(cached)):
                paths[name] = Path(cached)
        except OSError as error:
            raise _unusable_cache(error) from error
    if WEIGHTS not in paths:
        log.info("Downloading %s (%d MB); this happens once.", model.repository, model.megabytes)
    paths |= {name: _fetch(model, name) for name in model.files if name not in paths}
    return paths[WEIGHTS].parent


def _is_intact(model: Checkpoint, path: Path) -> bool:
    return checksum(path) == model.checksums[path.name]


def _fetch(model: Checkpoint, name: str) -> Path:
    import huggingface_hub as hub

    remedy = (
        f"Try again with a connection, or put its {', '.join(model.files)} in DIR/{model.name} "
        "and set LOOKALIKE_MODELS=DIR."
    )
    try:
        # The download itself would retry for minutes before admitting that there is no connection.
        address = hub.hf_hub_url(model.repository, name, revision=model.revision)
        hub.get_hf_file_metadata(address, timeout=TIMEOUT_SECONDS)
        bar = download_bar(model.name, model.megabytes) if name == WEIGHTS else None
        path = Path(
            hub.hf_hub_download(
                model.repository, name, revision=model.revision, force_download=True, tqdm_class=bar
            )
        )
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _UNWRITABLE:
            raise _unusable_cache(error) from error
        raise ModelUnavailable(f"Cannot download {model.repository} ({cause(error)}). {remedy}") from error
    if not _is_intact(model, path):
        raise ModelUnavailable(f"{name} of {model.repository} was damaged on the way. {remedy}")
    return path


def _unusable_cache(error: OSError) -> ModelUnavailable:
    from huggingface_hub.constants import HF_HUB_CACHE

    return ModelUnavailable(
        f"Cannot keep downloads in {HF_HUB_CACHE} ({error.strerror}). "
        "Set HF_HUB_CACHE to a writable folder with free space."
    )


def cause(error: Exception) -> str:
    """A library's error message, cut down to fit in a one-line message."""
    return textwrap.shorten(str(error).partition("\n")[0], 160).rstrip(".") or type(error).__name__

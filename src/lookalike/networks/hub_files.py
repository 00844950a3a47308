"""The files of a timm or transformers model: in a folder, or downloaded once by name. No code is among them."""

import contextlib
import json
import logging
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from ..disk import replacing
from ..errors import ModelUnavailable
from .checkpoints import TIMEOUT_SECONDS, cause
from .identities import Stamp, hash_of, stamp_of
from .runtime import cache_folder
from .torch_process import call, require_extra

TEXT_TOWER_SUFFIX = "+words"
"""Ends the identity of a model with a text tower, so that an index can tell without loading it."""
_SETTINGS = "config.json", "preprocessor_config.json", "processor_config.json"
_WEIGHTS = (
    r"model\.safetensors",
    r"model-\d+-of-\d+\.safetensors",
    r"pytorch_model\.bin",
    r"pytorch_model-\d+-of-\d+\.bin",
)
_TOKENIZER = (
    r"(tokenizer(_config)?|special_tokens_map|added_tokens|vocab)\.json|(vocab|merges)\.txt|[\w.]+\.model"
)
_unrecorded: dict[Path, dict[str, Any]] = {}
"""Download records that are not on disk. Without them, the process would ask the hub for every batch."""


@dataclass(frozen=True)
class HubFiles:
    name: str
    folder: Path
    config: dict[str, Any]
    weights: list[Path]
    stamp: Stamp
    """The stamp of the files that affect a picture's vector."""

    @property
    def has_text_tower(self) -> bool:
        return "text_config" in self.config and "vision_config" in self.config

    @property
    def identity(self) -> str:
        try:
            return f"hub:{hash_of(self.stamp)}{TEXT_TOWER_SUFFIX if self.has_text_tower else ''}"
        except OSError as error:
            raise _unreadable(self.name, error) from None

    def ask(self, function: str, *arguments: Any) -> Any:
        """Call a function of `timm_models` or `transformers_models` in the torch process."""
        library = "transformers" if "model_type" in self.config else "timm"
        return call(f".in_torch.{library}_models", function, self, *arguments)


def hub_files(model: str, revision: str) -> HubFiles:
    """`model` is an absolute path or a name on the hub."""
    require_extra(f"hub({model})")
    if os.path.isabs(model):
        folder = Path(model)
    elif models := os.environ.get("LOOKALIKE_MODELS"):
        folder = Path(models).expanduser().absolute() / model.rpartition("/")[2]
    else:
        folder = _downloaded(model if "/" in model else f"timm/{model}", revision)
    try:
        names = os.listdir(folder)
        registered = None if "config.json" in names or os.path.isabs(model) else _in_timms_registry(model)
        weights = [
            folder / name for name in _weights_among(model, [*names, "config.json"] if registered else names)
        ]
        stamp = stamp_of([*(folder / name for name in _SETTINGS if name in names), *weights])
        config = registered or json.loads((folder / "config.json").read_bytes())
    except OSError as error:
        raise _unreadable(model, error) from None
    except (ValueError, RecursionError):
        config = None
    if not (isinstance(config, dict) and config.keys() & {"model_type", "architecture"}):
        raise ModelUnavailable(f"The config.json of {model} is not that of a timm or transformers model.")
    return HubFiles(model, folder, config, weights, stamp)


def _in_timms_registry(model: str) -> dict[str, Any] | None:
    """timm downloads only the weights of its own models, as it knows their settings by their names."""
    match = re.fullmatch(r"(?:timm/)?(\w+)\.([\w.-]+)", model)
    return match and {"architecture": match[1], "pretrained_tag": match[2]}


def _unreadable(model: str, error: OSError) -> ModelUnavailable:
    return ModelUnavailable(
        f"Cannot read the model in {error.filename or model} ({error.strerror}); "
        "put its folder there, or index with its new path."
    )


def _weights_among(model: str, names: Collection[str]) -> list[str]:
    for pattern in _WEIGHTS if "config.json" in names else ():
        if found := sorted(name for name in names if re.fullmatch(pattern, name)):
            return found
    raise ModelUnavailable(
        f"{model} is no timm or transformers model: those have a config.json, "
        "and a model.safetensors or pytorch_model.bin."
    )


def _downloaded(name: str, revision: str) -> Path:
    """The model's folder in the hub's cache. The first download pins the commit; later calls make no request."""
    record = (
        cache_folder() / "networks" / f"hub-{xxhash.xxh3_64_hexdigest(f'{name}@{revision}'.encode())}.json"
    )
    commit = revision
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        known = _unrecorded.get(record) or json.loads(record.read_bytes())
        commit, folder = known["commit"], Path(known["folder"])
        if all((folder / file).exists() for file in known["files"]):
            return folder
    import huggingface_hub as hub

    try:
        info = hub.model_info(name, revision=commit, timeout=TIMEOUT_SECONDS, files_metadata=True)
    except Exception as error:
        if cached := _in_the_hubs_cache(name, commit):
            return _recorded(
                record, cached.name, cached, _weights_among(name, [*os.listdir(cached), "config.json"])
            )
        raise _not_downloaded(name, error) from None
    sizes = {each.rfilename: each.size or 0 for each in info.siblings or ()}
    files = [file for file in sizes if file in _SETTINGS or re.fullmatch(_TOKENIZER, file)]
    files += _weights_among(name, sizes)
    try:
        if new := [file for file in files if not hub.try_to_load_from_cache(name, file, revision=info.sha)]:
            megabytes = round(sum(sizes[file] for file in new) / 1e6)
            size = f" ({megabytes:,} MB)" if megabytes else ""
            logging.getLogger("lookalike").info(f"Downloading {name}{size}; this happens once.")
        paths = [Path(hub.hf_hub_download(name, file, revision=info.sha)) for file in files]
    except Exception as error:
        raise _not_downloaded(name, error) from None
    return _recorded(record, str(info.sha), paths[0].parent.absolute(), files)


def _in_the_hubs_cache(name: str, revision: str) -> Path | None:
    """A download by another program, or one whose record is lost. One that was made by commit has no branch."""
    import huggingface_hub as hub

    with contextlib.suppress(hub.CacheNotFound, OSError):
        held = [
            each for repo in hub.scan_cache_dir().repos if repo.repo_id == name for each in repo.revisions
        ]
        held = [
            each
            for each in held
            if any(re.fullmatch("|".join(_WEIGHTS), file.file_name) for file in each.files)
        ]
        named = [each for each in held if revision in each.refs or each.commit_hash.startswith(revision)]
        unnamed = [each for each in held if revision == "main" and not each.refs]
        if newest := max(named or unnamed, key=lambda each: each.last_modified, default=None):
            return newest.snapshot_path
    return None


def _recorded(record: Path, commit: str, folder: Path, files: list[str]) -> Path:
    known = {"commit": commit, "folder": str(folder), "files": files}
    try:
        record.parent.mkdir(parents=True, exist_ok=True)
        with replacing(record, 0o666) as file:
            file.write(json.dumps(known).encode())
    except OSError:
        _unrecorded[record] = known
    return folder


def _not_downloaded(name: str, error: Exception) -> ModelUnavailable:
    return ModelUnavailable(
        f"There is no folder of that name, and {name} cannot be downloaded ({cause(error)}). Give a model's folder or "
        "its full name, like timm/resnet18.a1_in1k; a gated model needs HF_TOKEN."
    )

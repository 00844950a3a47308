"""Classes that are given by the names of folders."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest

from ..advice import Advice
from ..errors import LookalikeError
from ..storage import is_container_name

_SPLIT = (
    r"(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval|holdout|fold|split)[-_ ]?(set|data|images)?[-_ ]?\d*"
)
is_split = re.compile(_SPLIT, re.IGNORECASE).fullmatch
names_split = re.compile(rf"(?<![a-z]){_SPLIT}(?![a-z])", re.IGNORECASE).search
_is_numbered = re.compile(r"(^|[-_.])\d+\.").search
"""As the shard `train-00017.tar` is. ImageNet's `n01440764.tar` is a class."""


def folder_level(labels: str) -> int:
    """1 for `folder`, the image's own; 2 for `folder:2`, the one above it; 0 for any other field."""
    match = re.fullmatch(r"folder(?::([1-9][0-9]?))?", labels)
    return int(match[1] or 1) if match else 0


def folder_label(path: str, level: int) -> str:
    for _ in range(level):
        path = os.path.dirname(path)
    return os.path.basename(path) or os.sep


def refuse_ambiguous_folders(paths: Iterable[str]) -> None:
    """Only the names tell train/{bus,dino} from bus/{train,test}, so any other repeated folder is in doubt."""
    by_name = defaultdict(list)
    for folder in sorted(set(map(os.path.dirname, paths))):
        by_name[os.path.basename(folder)].append(folder)
    for name, (first, *others) in by_name.items():
        if is_container_name(name) and _is_numbered(name):
            raise _ambiguous(f"{name!r} looks like a shard of a data set, not a class", 2)
        for other in others:
            upwards = zip_longest(reversed(first.split(os.sep)), reversed(other.split(os.sep)), fillvalue="")
            differing = {level: pair for level, pair in enumerate(upwards, 1) if pair[0] != pair[1]}
            in_doubt = [level for level, pair in differing.items() if not any(map(names_split, pair))]
            if in_doubt:
                raise _ambiguous(f"{first} and {other} would be one class, {name!r}", in_doubt[0])
    splits = [name for name in by_name if is_split(name)]
    if len(splits) > 1:
        raise _ambiguous(f"{splits[0]!r} and {splits[1]!r} look like parts of a data set, not classes", 2)


def _ambiguous(reason: str, level: int) -> LookalikeError:
    also = f" for the names {level} levels above the images, --labels folder for their own folders' names"
    cause = f"Cannot tell which folders are the classes: {reason}"
    return LookalikeError(Advice.of(cause, "labels", f"folder:{level}", also=f"{also}, or --labels COLUMN"))

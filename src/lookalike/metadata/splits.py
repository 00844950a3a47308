"""Which part of a data set, such as train or test, a name stands for."""

import re

SPLIT = "split"
"""The field that names a picture's split."""

_WORDS = {"train": "train(?:ing)?", "val": "val(?:id(?:ation)?)?", "test": "test(?:ing)?"}
_NAMED = re.compile(
    rf"(?<![a-z])(?:{'|'.join(f'(?P<{split}>{words})' for split, words in _WORDS.items())})"
    r"(?:set|data|images)?(?![a-z])",
    re.IGNORECASE,
)
_ALONE = re.compile(rf"{_NAMED.pattern}[-_ ]?\d*(\.zip|\.tar)?", re.IGNORECASE)


def is_usual_split(name: str) -> bool:
    """Whether a folder's or archive's name says no more than a split, as `val2017` does."""
    return bool(_ALONE.fullmatch(name))


def usual_split(name: str) -> str | None:
    """`train`, `val` or `test`, for a name such as `training`, `instances_val2017.json` or `test-00001.tar`."""
    found = {match.lastgroup for match in _NAMED.finditer(name)}
    return found.pop() if len(found) == 1 else None

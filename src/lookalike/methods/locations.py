"""The paths and names of users' models, as written in a method's text. Only `located` looks at the disk."""

import os
import re
from collections.abc import Callable

from ..descriptors import REGISTRY
from ..descriptors.registry import Location, Text
from ..errors import require

QUOTED = '"(?:[^"]|"")*"|\'[^\']*\''
_BARE = r"""[^\s,()"'=](?:[^,()"'=]*[^\s,()"'=])?"""
_TAKING_ONE = "|".join(name for name, each in REGISTRY.items() if each.location is not None)
_PARTS = re.compile(
    rf"(?<![\w-])(?P<name>{_TAKING_ONE})\s*\(\s*(?:model\s*=\s*)?(?P<location>{QUOTED}|{_BARE})(?=\s*[,)])"
    rf"|{QUOTED}|(?P<space>\s+)",
    re.IGNORECASE,
)
_HUB_NAME = r"(\w[\w.-]*/)?\w[\w.-]*"

Locate = Callable[[str], str]


def unquoted(text: str) -> str:
    if text[0] == '"':
        return text[1:-1].replace('""', '"')
    return text[1:-1] if text[0] == "'" else text


def respelled(text: str, locate: Locate = str, quoted: bool = False) -> str:
    """`text` with single spaces, and with each model's location as `locate` gives it."""

    def replacement(part: re.Match[str]) -> str:
        if not part["location"]:
            return " " if part["space"] else part[0]
        location = Location(locate(unquoted(part["location"])))
        return f"{part['name']}({Text.spelling(location) if quoted else location.spelling()}"

    return _PARTS.sub(replacement, text.strip())


def locations_in(text: str) -> list[str]:
    return [unquoted(part["location"]) for part in _PARTS.finditer(text) if part["location"]]


def absolute(given: str) -> str:
    require(bool(given) and "\0" not in given, f"{given!r} is not the path or name of a model.")
    path = os.path.abspath(os.path.expanduser(given))
    require(
        not re.search("[\ud800-\udfff]", path), f"The path of the model {given!r} is not Unicode; rename it."
    )
    return path


def located(given: str) -> str:
    """An absolute path, which means the same from any folder; or a name on the hub, if nothing here is called so."""
    path = absolute(given)
    is_name = re.fullmatch(_HUB_NAME, given) and not given.lower().endswith(".onnx")
    return given if is_name and not os.path.lexists(path) else path

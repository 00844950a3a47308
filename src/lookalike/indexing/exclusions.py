"""`--exclude`: what a pattern stands for, and which paths it names.

A relative pattern names any run of a path's parts below its folder. An absolute one names only that place.
"""

import fnmatch
import glob
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .. import storage
from ..disk import is_within
from .names import real, rebased


def readings(typed: str, root: str, others: Sequence[str] = ()) -> list[str]:
    """The patterns to store with `root`: as typed, and as the path from the current folder that it may be.

    A path into one of the `others`, which are indexed in the same run, is left to that one.
    """
    path = os.path.expanduser(typed)
    only_a_path = os.path.isabs(path) or os.path.normpath(path).split(os.sep)[0] == os.pardir
    if not only_a_path and os.sep not in os.path.normpath(path):
        return [typed]
    places = list(_with_links_resolved(storage.absolute(path)))
    if inside := [place for place in places if place != root and is_within(place, root)]:
        if only_a_path:
            return inside[:1]
        return [typed] if Exclusions({root: [typed]}).covers(inside[0]) else [typed, inside[0]]
    if storage.exists(os.path.dirname(places[-1])) and not is_within(places[-1], *others):
        # A link in the folder may lead there.
        behind_a_link = only_a_path or storage.exists(places[-1])
        return list(dict.fromkeys([typed, places[-1]])) if behind_a_link else [typed]
    return [typed]


def _with_links_resolved(path: str) -> Iterator[str]:
    """The path with the links in ever more of its first parts resolved."""
    folders = [path]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    for folder in reversed(folders):
        yield rebased(path, folder, real(folder))


def carried(patterns: Mapping[str, list[str]], old: str, new: str) -> list[str]:
    """The patterns that leave out of `new` what those of `old` and the folders above it left out there."""
    found = []
    for root in filter(lambda root: is_within(old, root), patterns):
        for pattern in patterns[root]:
            if not is_within(pattern, root):
                found.append(pattern)
                # Of 2024/private, a folder that was called 2024 needs the rest.
                parts = _slashed(pattern).split("/")
                for cut in range(1, len(parts)):
                    if _Rule(root, ["/".join(parts[:cut])], beneath=False).names(old):
                        found.append("/".join(parts[cut:]))
            elif is_within(pattern, old):
                found.append(rebased(pattern, old, new))
            elif re.search(r"[*?[]", pattern[len(root) :]):
                found.append(os.path.basename(pattern))
    return list(dict.fromkeys(filter(None, found)))


def anchored(patterns: Iterable[str], folder: str) -> list[str]:
    """The patterns with which a folder above leaves out of `folder` what these do, and nothing beside it."""
    found = []
    for pattern in patterns:
        # Outside the folder, /private is a name, and /disk/private a place behind a link.
        if is_within(pattern, folder) or (os.path.isabs(pattern) and "/" in _below(pattern)):
            found.append(pattern)
        else:
            # With a set of characters in the pattern, the folder's own brackets must not be read as one.
            tops = dict.fromkeys([folder, glob.escape(folder)] if "[" in pattern else [folder])
            found += [os.path.join(top, *depth, _below(pattern)) for top in tops for depth in ("", "*")]
    return found


class Exclusions:
    """The patterns of each folder, which also hold in every folder beneath it."""

    def __init__(self, patterns: Mapping[str, Sequence[str]]) -> None:
        self._rules = [_Rule(root, each) for root, each in patterns.items() if each]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def covers(self, path: str, target: str | None = None) -> bool:
        """Whether a pattern names `path` or a folder above it. `target` is where it leads, through links."""
        return any(rule.names(path, target) for rule in self._rules)


class _Rule:
    def __init__(self, root: str, patterns: Iterable[str], beneath: bool = True) -> None:
        self._root = root
        relative, absolute = list[str](), list[str]()
        for pattern in patterns:
            relative += [f"{before}{each}" for each in _globs(_below(pattern)) for before in ("", "*/")]
            if is_within(pattern, root):
                folder = glob.escape(_slashed(os.path.join(root, "")))
                absolute += [folder + each for each in _globs(_slashed(pattern[len(root) :]).strip("/"))]
            elif os.path.isabs(pattern):
                globs = _globs(_slashed(pattern).rstrip("/"))
                # /private is meant as a name where the folder itself lies in /private, as on macOS.
                if not _matches(_compiled(globs, beneath), _slashed(root)):
                    absolute += globs
        self._relative = _compiled(relative, beneath)
        self._absolute = _compiled(absolute, beneath) if absolute else None

    def names(self, path: str, target: str | None = None) -> bool:
        if path == self._root or not is_within(path, self._root):
            return False
        if _matches(self._relative, _slashed(path[len(self._root) :]).strip("/")):
            return True
        return self._absolute is not None and any(
            _matches(self._absolute, _slashed(each)) for each in (path, target) if each
        )


def _slashed(path: str) -> str:
    return path.replace(os.sep, "/")


def _below(pattern: str) -> str:
    return _slashed(pattern).removeprefix("./").removeprefix("**/").strip("/")


def _globs(pattern: str) -> list[str]:
    """Brackets may be a set of characters, or part of a name."""
    return list(dict.fromkeys([pattern, pattern.replace("[", "[[]")]))


def _compiled(globs: Sequence[str], beneath: bool) -> re.Pattern[str]:
    forms = [*globs, *(unicodedata.normalize("NFC", each) for each in globs)]
    if beneath:
        forms += [f"{each}/*" for each in forms]
    return re.compile("|".join(map(fnmatch.translate, dict.fromkeys(forms))), re.IGNORECASE)


def _matches(expression: re.Pattern[str], path: str) -> bool:
    """Accents may be composed in the pattern and apart on the disk, or the reverse."""
    if expression.fullmatch(path):
        return True
    return not path.isascii() and bool(expression.fullmatch(unicodedata.normalize("NFC", path)))

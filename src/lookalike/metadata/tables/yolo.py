"""A YOLO data set: `data.yaml`, and a text file of boxes for each picture."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import xxhash

from ... import storage
from ...catalogue.fields import folded
from ...errors import LookalikeError
from ..boxes import OBJECTS, Box
from ..paths import slashed
from ..splits import SPLIT, usual_split
from .keys import Key, NoKey
from .label_sets import LabelSet, distinct_classes, some
from .matching import Matcher
from .sheets import MAX_BYTES, Sheet, read_utf8
from .yolo_lines import parse_lines

_log = logging.getLogger("lookalike")
_MAX_YAML_BYTES, _MAX_LABEL_BYTES, _MAX_CLASSES, _MAX_ENTRIES = 2_000_000, 10_000_000, 100_000, 10_000
_SPLITS = "train", "val", "valid", "validation", "test"
_IS_NO_LABEL = re.compile(r"(classes|labels|readme.*|train|val|valid|test)\.txt", re.IGNORECASE).fullmatch
_NO_PICTURES = ".txt", ".json", ".xml", ".xmp", ".npy"
_IMAGES = re.compile(r"(.*[/\\])images(?=[/\\]|$)", re.DOTALL)


class Yolo(LabelSet):
    has_boxes = True

    def __init__(self, path: str) -> None:
        self._config = _read_yaml(path)
        self.sheet = Sheet(path, "", "", [], [], {"path": [], SPLIT: [], OBJECTS: []}, plain=[SPLIT, OBJECTS])
        self.classes, self._pose = _classes(self._config, path), _pose(self._config, path)
        self._entries = list(_entries(self._config, path))
        self._labels: list[str | None] = []
        """For each row, its label file."""
        self._orphans: list[str] = []
        self.stamps: dict[str, str] = {}

    def keyed(self, matcher: Matcher, column: str | None) -> tuple[Sheet, Key]:
        rows, folders, twice = dict[int, tuple[str, str]](), dict[str, bool](), dict[int, str]()
        for split, entry in self._entries:
            pictures, own = self._pictures(entry, matcher)
            folders |= own
            for file, path in pictures.items():
                if (first := rows.setdefault(file, (path, split))[1]) != split:
                    twice[file] = f"{path} ({first} and {split})"
        if not rows:
            places = ", ".join(dict.fromkeys(entry for _, entry in self._entries[:3]))
            raise NoKey(f"No indexed image lies where {self.sheet.title} says ({places}); check its `path`.")
        if twice:
            _log.warning(
                f"Pictures that are in two splits count for the first: {some(list(twice.values()))}."
            )
        self.stamps |= {folder + os.sep: stamp_of(folder + os.sep) for folder in folders}
        labels = {
            stem: entry.path for folder, deep in folders.items() for stem, entry in _label_files(folder, deep)
        }
        stems = [os.path.splitext(path)[0] for path, _ in rows.values()]
        # Sets come from systems that ignore letter case and normal form.
        alike = {folded(stem): path for stem, path in labels.items()}
        self._labels = [labels.get(stem) or alike.get(folded(stem)) for stem in stems]
        if not labels:
            _log.warning(f"There are no label files in {_labels_folder(next(iter(folders)))}.")
        taken = set(self._labels)
        self._orphans = _without_pictures({stem: path for stem, path in labels.items() if path not in taken})
        cells = [*(path for path, _ in rows.values()), *self._orphans]
        splits = [*(split for _, split in rows.values()), *[""] * len(self._orphans)]
        sheet = replace(
            self.sheet, numbers=list(range(1, len(cells) + 1)), columns={"path": cells, SPLIT: splits}
        )
        return sheet, Key(
            "path", "file", cells, {path: [frozenset([file])] for file, (path, _) in rows.items()}
        )

    def orphans(self, matcher: Matcher, key: Key) -> Iterable[str]:
        return self._orphans

    def boxes(self, matcher: Matcher, files: Mapping[int, int]) -> Iterator[tuple[int, list[Box]]]:
        """YOLO's tools turn a picture upright by its EXIF, as Lookalike does."""
        labels, faults = {row: path for row in files if (path := self._labels[row])}, []
        rows = sorted(labels, key=lambda row: storage.reading_order(labels[row]))
        for row, data in zip(
            rows, storage.read_each(_read_label, [labels[row] for row in rows]), strict=True
        ):
            try:
                yield row, parse_lines(data, self.classes, self._pose)
            except ValueError as error:
                faults.append(f"{labels[row]}, {error}")
        if faults:
            _log.warning(f"Label files with a fault are left out: {some(faults)}.")

    def _pictures(self, entry: str, matcher: Matcher) -> tuple[dict[int, str], dict[str, bool]]:
        """The indexed pictures of a folder or a list, by id; and their folders, with whether subfolders count."""
        given = f"{self._config.get('path') or '.'}/{entry}"
        for place in _places(entry if _is_absolute(entry) else given, matcher):
            if entry.lower().endswith(".txt"):
                if storage.is_file(place):
                    self.stamps[place] = stamp_of(place)
                    pictures = dict(_listed(place, matcher))
                    return pictures, dict.fromkeys(map(os.path.dirname, pictures.values()), False)
            elif pictures := matcher.beneath(place):
                return pictures, {place: True}
        _log.info(f"No indexed image lies in {entry}, which {self.sheet.title} names.")
        return {}, {}


def _read_yaml(path: str) -> dict[Any, Any]:
    import yaml

    text = read_utf8(path, _MAX_YAML_BYTES)
    try:
        config = yaml.safe_load(text)
        if not isinstance(config, dict):
            raise LookalikeError(f"{path} is no YOLO data.yaml, which has `train`, `val` and `names`.")
        # Classes such as no, on and 010 stay as they are written. This loader makes only text.
        return config | {
            "names": yaml.load(text, yaml.BaseLoader).get("names") if config.get("names") else None
        }
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = f" at line {mark.line + 1}: {cause}" if mark else ""
        raise LookalikeError(f"{path} is not valid YAML{where}.") from None


def _classes(config: Mapping[Any, Any], path: str) -> dict[int, str]:
    names, count = config["names"], config.get("nc")
    if not names and isinstance(count, int) and 0 < count <= _MAX_CLASSES:
        names = [""] * count
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not (
        isinstance(names, dict)
        and all(
            re.fullmatch("[0-9]{1,9}", number) and isinstance(name, str) for number, name in names.items()
        )
    ):
        raise LookalikeError(f"{path} needs `names`: a list of the classes, or their names by number.")
    return distinct_classes({int(number): name for number, name in names.items()})


def _pose(config: Mapping[Any, Any], path: str) -> tuple[int, int] | None:
    match config.get("kpt_shape"):
        case None:
            return None
        case [int(points), 2 | 3 as numbers] if points > 0:
            return points, int(numbers)
    raise LookalikeError(f"The `kpt_shape` of {path} must be like [17, 3].")


def _entries(config: Mapping[Any, Any], path: str) -> Iterator[tuple[str, str]]:
    """Each split with each of its folders and lists."""
    given = {split: config[split] for split in _SPLITS if config.get(split)}
    if not given or not isinstance(config.get("path") or "", str | int):
        raise LookalikeError(
            f"{path} is no YOLO data.yaml, as it names no folder for `train`, `val` or `test`."
        )
    for split, value in given.items():
        entries = value if isinstance(value, list) else [value]
        if len(entries) > _MAX_ENTRIES or not all(isinstance(each, str | int) for each in entries):
            raise LookalikeError(
                f"`{split}` in {path} must be a folder, a .txt list, or up to {_MAX_ENTRIES:,} of those."
            )
        yield from ((usual_split(split) or split, str(entry)) for entry in entries)


def _is_absolute(path: str) -> bool:
    return bool(re.match(r"[/\\~]|\w+:[/\\]", path))


def _places(given: str, matcher: Matcher) -> Iterator[str]:
    """Where a path of the set may lie, the likeliest first.

    Sets are moved, and their paths start from another machine or from wherever training ran. So its ever shorter
    endings are tried beside data.yaml and above it, while they keep the split's name.
    """
    parts = [part for part in re.split(r"[/\\]", given) if part not in ("", ".")]
    if "\0" in given or len(parts) > 100:
        return
    if parts[:1] == [".."]:  # Roboflow's ../train/images is train/images.
        yield _joined(matcher.folder, parts[1:])
    if not _is_absolute(given):
        yield _joined(matcher.folder, parts)
    elif not (storage.is_url(given) or storage.is_url(matcher.folder)):
        yield storage.absolute(os.path.expanduser(given))
    elif matcher.is_indexed_place(given):  # A file of labels must not send us to other hosts.
        yield given.rstrip("/")
    last = max((at for at, part in enumerate(parts) if usual_split(part)), default=len(parts) - 1)
    for top in (matcher.folder, os.path.dirname(matcher.folder)):
        yield from (_joined(top, parts[start:]) for start in range(last + 1))


def _joined(folder: str, parts: Iterable[str]) -> str:
    """`normpath` would spoil a URL."""
    for part in parts:
        folder = os.path.dirname(folder) if part == ".." else os.path.join(folder, part)
    return folder


def _listed(path: str, matcher: Matcher) -> Iterator[tuple[int, str]]:
    """The indexed pictures of a list. A line starts from the list's folder, or as any path of the set does."""
    absent = []
    for line in filter(None, map(str.strip, read_utf8(path, MAX_BYTES).splitlines())):
        own = [] if _is_absolute(line) else [_joined(os.path.dirname(path), slashed(line).split("/"))]
        found = ((matcher.file_at(place), place) for each in (own, _places(line, matcher)) for place in each)
        if picture := next(((file, place) for file, place in found if file), None):
            yield picture
        else:
            absent.append(line)
    if absent:
        _log.warning(f"Pictures of {path} that are not indexed: {some(absent)}.")


def _labels_folder(folder: str) -> str:
    """The last `images` in the path becomes `labels`. With none, labels lie beside their pictures."""
    return _IMAGES.sub(r"\1labels", folder, count=1) if _IMAGES.match(folder) else folder


def _scan(folder: str) -> list[storage.Entry]:
    try:
        return list(storage.scan(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise LookalikeError(f"Cannot list {folder}: {error.strerror}.") from None


def _label_files(folder: str, deep: bool, depth: int = 20) -> Iterator[tuple[str, storage.Entry]]:
    """For a folder of pictures, each label file with the path that its picture has but for the extension."""
    for entry in _scan(_labels_folder(folder)):
        if entry.name.startswith("."):
            continue
        if entry.name.lower().endswith(".txt") and entry.is_file():
            yield os.path.join(folder, entry.name[:-4]), entry
        elif deep and depth and entry.is_dir():
            yield from _label_files(os.path.join(folder, entry.name), deep, depth - 1)


def stamp_of(path: str) -> str:
    """Of a set's own file; or, for a folder of pictures, of its label files together."""
    if path.endswith(os.sep):
        stamps = sorted(f"{entry.path} {entry.stamp()}" for _, entry in _label_files(path[:-1], deep=True))
        return xxhash.xxh3_128_hexdigest(os.fsencode("\0".join(stamps)))
    return storage.stat(path).stamp


def _without_pictures(labels: Mapping[str, str]) -> list[str]:
    """Of label files by their pictures' stems, those whose picture is not merely left out of the index."""
    names = (entry.path for folder in set(map(os.path.dirname, labels)) for entry in _scan(folder))
    there = {folded(os.path.splitext(path)[0]) for path in names if not path.lower().endswith(_NO_PICTURES)}
    return sorted(
        path
        for stem, path in labels.items()
        if folded(stem) not in there and not _IS_NO_LABEL(os.path.basename(path))
    )


def _read_label(path: str) -> bytes | None:
    try:
        return storage.read_bytes(path, _MAX_LABEL_BYTES)
    except OSError as error:
        raise LookalikeError(f"Cannot read the label file {path}: {error.strerror}.") from None

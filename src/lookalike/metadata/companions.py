"""Which files belong together, as their names tell: a picture, its RAW file, its clip, its sidecars and its labels."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import NamedTuple

from .. import storage
from ..catalogue.fields import folded
from ..images import DEVELOPED_EXTENSIONS, could_be_image, is_raw_name, is_video_name
from ..images.metadata import Metadata

_BARE_CLIP = re.compile(r"\.(MP|MV)(~\d+)?$", re.IGNORECASE)
"""Google gives `PXL_1.MP.jpg` the clip `PXL_1.MP`."""
_CLIP_SUFFIXES = ("_HEVC", "_hevc")
"""iCloud gives `IMG_1.HEIC` the clip `IMG_1_HEVC.MOV`."""
_LONGEST_CLIP = 6
"""Seconds. Most last three."""
_CLOCKS_APART = timedelta(days=1)
"""A clip's time may be in UTC, and its still's is local."""

_THUMBNAIL = ".thm"
"""A JPEG, but a camera's sidecar to a video."""
_TAKEOUT_LENGTH = 46
"""Google Takeout cuts a sidecar's name off after so many characters, and then adds `.json`."""
_TAKEOUT_WORDS = "supplemental-metadata"
_EDITED = re.compile(
    "-(edited|bearbeitet|modifié|editad[oa]|modificato|bewerkt|edytowane|redigerad|編集済み)$"
)
"""Such a version shares its original's JSON."""
SIDECAR_EXTENSIONS = (".xmp", ".json", ".aae", ".thm", ".pp3", ".dop", ".on1", ".txt", ".xml", ".srt", ".vtt")
_ANNOTATION_EXTENSIONS = (".txt", ".xml", ".json", ".xmp", ".csv", ".yaml", ".mat", ".npy", ".npz", ".pts")
_LABEL_WORDS = "(label|mask|annot(ation)?|ann|seg(m|mentation)?|trimap|ground.?truth)s?|gt(fine|coarse)?"
_LABEL_WORD = f"({_LABEL_WORDS})(?-i:(?![a-z]))"
_HAS_LABEL_WORD = re.compile(rf"(?-i:(?<![a-z])|(?=[A-Z])){_LABEL_WORD}", re.IGNORECASE).search
_HAS_PICTURE_WORD = re.compile("image|img|photo|picture|frame|rgb|input", re.IGNORECASE).search
_LABEL_SUFFIX = re.compile(rf"[-_. ]{_LABEL_WORD}.*")
_PICTURE_SUFFIX = re.compile(r"[-_](leftimg8bit|image|img|rgb|sat|0000)$")
_LABEL_LEVELS, _MOST_LISTS = 4, 64
_LISTED_NAME = re.compile(rb'"file_name"\s*:\s*"(?:[^"]*[/\\])?([^"/\\]+)"')


def split_name(name: str) -> tuple[str, str]:
    """The stem and the extension, of which `.nii.gz` is one."""
    return (name[:-7], name[-7:]) if name.lower().endswith(".nii.gz") else os.path.splitext(name)


def shot_name(path: str) -> str:
    """What a still shares, letter for letter, with its clip and its RAW file."""
    stem = path if _BARE_CLIP.search(path) else os.path.splitext(path)[0]
    return stem.rpartition("_")[0] if stem.endswith(_CLIP_SUFFIXES) else stem


def shot_stems(path: str) -> list[str]:
    """The stems that the other files of this shot may have."""
    return [shot_name(path) + suffix for suffix in ("", *_CLIP_SUFFIXES)]


def is_developed_name(path: str) -> bool:
    return path.lower().endswith(DEVELOPED_EXTENSIONS)


def is_clip_name(path: str) -> bool:
    return path.lower().endswith((".mov", ".mp4")) or bool(_BARE_CLIP.search(path))


def is_clip_of(video: Metadata, still: Metadata) -> bool:
    """From the own fields of two files of one `shot_name`. Cameras use their names again, so dates must agree."""
    if "duration" in still or not float(video.get("duration", "inf")) <= _LONGEST_CLIP:
        return False
    with suppress(KeyError, ValueError):
        filmed, taken = (datetime.fromisoformat(str(each["date"])) for each in (video, still))
        return abs(filmed - taken) <= _CLOCKS_APART
    return True


def is_xmp_name(path: str) -> bool:
    return path[-4:].lower() == ".xmp"


def is_sidecar_name(path: str) -> bool:
    """Whether it may give a picture fields."""
    return path.lower().endswith((".xmp", ".json"))


def sidecar_keys(name: str) -> list[str]:
    """A sidecar's one key; or those of the sidecars that may give a picture its fields, the weakest first."""
    name = folded(name)
    stem, _, extension = name.rpartition(".")
    if extension == "xmp":
        return [stem]
    if extension == "json":
        stem, number = _without_number(stem)
        start, dot, rest = stem.rpartition(".")
        return [_takeout_key(start if dot and _TAKEOUT_WORDS.startswith(rest) else stem, number)]
    if not stem:
        return [_takeout_key(name), name]
    bare, number = _without_number(stem)
    originals = dict.fromkeys([(_EDITED.sub("", bare), number), (bare, number), (stem, "")])
    ends = "", f".{extension}"
    return [*(_takeout_key(each + end, number) for each, number in originals for end in ends), stem, name]


def _without_number(stem: str) -> tuple[str, str]:
    """Takeout gives `a(1).jpg` the sidecar `a.jpg(1).json`."""
    number = re.search(r"\(\d+\)$", stem)
    return (stem[: number.start()], number[0]) if number else (stem, "")


def _takeout_key(name: str, number: str = "") -> str:
    return f"{name[:_TAKEOUT_LENGTH]}{number}.json"


def _is_still_name(name: str) -> bool:
    return could_be_image(name, b"") and not is_video_name(name)


@lru_cache(64)
def _picture_keys(name: str) -> frozenset[str]:
    """What its companions may be named after."""
    name = folded(name)
    return frozenset([name, split_name(name)[0], name[:_TAKEOUT_LENGTH]])


def _subjects(name: str) -> Iterator[str]:
    """The names and stems of the pictures that a file may accompany, the likeliest first."""
    stem, extension = split_name(folded(name))
    if _BARE_CLIP.search(name):
        yield stem + extension
    is_usual = extension in _ANNOTATION_EXTENSIONS or is_clip_name(name)
    cuts = [match.start() for match in re.finditer(r"[-_. (]" if is_usual else r"\.", stem)]
    starts = [stem[:cut] for cut in reversed([*cuts, len(stem)]) if cut]
    if extension == ".json" and (number := _without_number(stem)[1]):
        yield from (number.join(os.path.splitext(start)) for start in starts)
    for start in starts:
        yield start
        if extension == ".xmp":  # darktable gives the second edit of `a.jpg` the sidecar `a_01.jpg.xmp`.
            yield re.sub(r"_\d\d+(?=\.\w+$)", "", start)
        if extension == ".json" and len(start) >= _TAKEOUT_LENGTH:
            yield start[:_TAKEOUT_LENGTH]
        if extension == ".aae":  # Apple gives `IMG_1.HEIC` the sidecar `IMG_O1.AAE`.
            yield start.replace("img_o", "img_")


def _label_key(name: str) -> str:
    """Equal for a picture and its label: `a.jpg` and `a_mask.png`."""
    return _PICTURE_SUFFIX.sub("", _LABEL_SUFFIX.sub("", split_name(folded(name))[0]))


class Listing(NamedTuple):
    files: list[str]
    folders: list[str]


class _Owners(NamedTuple):
    """Of one folder, by the keys that companions are named after."""

    pictures: dict[str, list[str]]
    companions: dict[str, list[str]]
    orphans: list[str]


class Companions:
    """Lists each folder once. `pictures` are paths that are known to hold one, or a video of its own."""

    def __init__(self, pictures: Container[str] = ()) -> None:
        self._pictures = pictures
        self.listing = cache(_listing)
        self._owners = cache(self._find_owners)
        self._parallel = cache(self._find_parallel)
        self._by_label_key = cache(self._group_by_label_key)
        self._loose_annotations = cache(self._find_loose_annotations)
        self._listed = cache(self._find_listed)

    def _find_owners(self, folder: str) -> _Owners:
        owners, others = _Owners(defaultdict(list), defaultdict(list), []), []
        for name in self.listing(folder).files:
            is_known = os.path.join(folder, name) in self._pictures and not name.lower().endswith(_THUMBNAIL)
            if is_known or _is_still_name(name):
                for key in _picture_keys(name):
                    owners.pictures[key].append(name)
            else:
                others.append(name)
        for name in others:
            subject = next((key for key in _subjects(name) if key in owners.pictures), None)
            (owners.companions[subject] if subject else owners.orphans).append(name)
        return owners

    def beside(self, path: str) -> list[str]:
        """The other files of its name, pictures too, whether or not they also serve another."""
        folder, name = os.path.split(path)
        owners = self._owners(folder)
        names = {other for key in _picture_keys(name) for each in owners[:2] for other in each.get(key, ())}
        return [os.path.join(folder, other) for other in sorted(names - {name})]

    def sidecars(self, path: str) -> list[str]:
        return list(filter(is_xmp_name, self.beside(path)))

    def of_shot(self, path: str) -> list[str]:
        """The sidecars of a picture, and its RAW file with those of that, whether or not they also serve another."""
        name = os.path.basename(path)
        raws = [other for other in self.beside(path) if _are_partners(name, os.path.basename(other))]
        raws = list(filter(is_raw_name, raws))
        beside = {other for each in (path, *raws) for other in self.beside(each)}
        return [*raws, *sorted(other for other in beside if other.lower().endswith(SIDECAR_EXTENSIONS))]

    def of(self, path: str, gone: Container[str] = ()) -> list[str]:
        """The files beside `path` that would be orphaned without it.

        `a.jpg.xmp` is that picture's alone. `a.xmp`, `a.mov` and `a.cr2` also serve an `a.heic`, so while one of
        those stays they are not orphaned. The files in `gone` count as moved away.
        """
        folder, name = os.path.split(path)
        owners, found = self._owners(folder), set[str]()
        for key in _picture_keys(name):
            if key not in owners.companions and len(owners.pictures.get(key, ())) < 2:
                continue
            others = [
                other
                for other in owners.pictures.get(key, ())
                if other != name and os.path.join(folder, other) not in gone
            ]
            partners = [other for other in others if _are_partners(name, other)]
            # Takeout's names that are cut off alike may each be meant.
            if key != folded(split_name(name)[0]) or others == partners:
                found.update(owners.companions.get(key, ()), partners)
        return [
            other for other in (os.path.join(folder, each) for each in sorted(found)) if other not in gone
        ]

    def annotation(self, path: str) -> str | None:
        """A label, mask or annotation of this picture that does not lie beside it under its own name."""
        folder, name = os.path.split(path)
        key = _label_key(name)
        if _is_label(path):
            return None
        for place in self._parallel(folder, True):
            if found := self._by_label_key(place).get(key):
                return os.path.join(place, found[0])
        beside = (os.path.join(folder, other) for other in self._by_label_key(folder).get(key, ()))
        mask = next((other for other in beside if _is_label(other) and _is_still_name(other)), None)
        loose = self._loose_annotations(os.path.dirname(folder)).get(key)
        return mask or loose or self._listed(folder).get(folded(name))

    def annotated(self, path: str) -> str | None:
        """The picture of which this one is the mask."""
        folder, name = os.path.split(path)
        for place in (*([folder] if _is_label(path) else []), *self._parallel(folder, False)):
            for other in self._by_label_key(place).get(_label_key(name), ()):
                if could_be_image(other, b"") and not _is_label(other):
                    return os.path.join(place, other)
        return None

    def _find_parallel(self, folder: str, labels: bool) -> list[str]:
        """For `images/train`, folders such as `labels/train`; or without `labels`, the reverse."""
        found, below = [], ""
        for _ in range(_LABEL_LEVELS):
            folder, own = os.path.split(folder)
            if own and bool(_HAS_LABEL_WORD(own)) != labels:
                for other in self.listing(folder).folders:
                    # Further up than a sibling, both names must say what they hold.
                    is_pair = not below or _HAS_PICTURE_WORD(own if labels else other)
                    if is_pair and bool(_HAS_LABEL_WORD(other)) == labels:
                        found += self._counterparts(os.path.join(folder, other), below, labels)
            below = os.path.join(own, below) if below else own
        return found

    def _counterparts(self, top: str, below: str, labels: bool) -> list[str]:
        """Labels may be sorted one level further than their pictures, as in `annotations/trimaps`."""
        place = os.path.join(top, below) if below else top
        if not labels:
            return [place, os.path.dirname(place)] if below else [place]
        return [place, *(os.path.join(place, each) for each in self.listing(place).folders)]

    def _group_by_label_key(self, folder: str) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.listing(folder).files:
            names[_label_key(name)].append(name)
        return names

    def _find_loose_annotations(self, parent: str) -> dict[str, str]:
        """Whatever a subfolder is called, its annotations that have no picture there are another folder's."""
        folders = (os.path.join(parent, name) for name in self.listing(parent).folders)
        return {
            _label_key(name): os.path.join(folder, name)
            for folder in folders
            if any(each.lower().endswith(_ANNOTATION_EXTENSIONS) for each in self.listing(folder).files)
            for name in self._owners(folder).orphans
            if name.lower().endswith(_ANNOTATION_EXTENSIONS)
        }

    def _find_listed(self, folder: str) -> dict[str, str]:
        """By a picture's name, the COCO file that names it: beside it, above it or in a parallel folder."""
        above = [folder, os.path.dirname(folder), os.path.dirname(os.path.dirname(folder))]
        labelled = [
            os.path.join(place, name)
            for place in above[1:]
            for name in filter(_HAS_LABEL_WORD, self.listing(place).folders)
        ]
        found: dict[str, str] = {}
        for place in (*above, *labelled):
            lists = [name for name in self.listing(place).files if name.lower().endswith((".json", ".jsonl"))]
            # With many, each describes one picture and is found by its name.
            for name in lists if len(lists) <= _MOST_LISTS else filter(_HAS_LABEL_WORD, lists[:_MOST_LISTS]):
                found |= _names_in(os.path.join(place, name))
        return found


def _are_partners(name: str, other: str) -> bool:
    """A RAW file and what was developed from it."""
    is_one_shot = folded(split_name(name)[0]) == folded(split_name(other)[0])
    are_stills = all(
        _is_still_name(each) and not each.lower().endswith((".nii", ".gz")) for each in (name, other)
    )
    return is_one_shot and are_stills and is_raw_name(name) != is_raw_name(other)


def _is_label(path: str) -> bool:
    return bool(_LABEL_SUFFIX.search(folded(os.path.basename(path))))


def _listing(folder: str) -> Listing:
    """Empty if the folder cannot be read."""
    listing = Listing([], [])
    with suppress(OSError):
        for entry in sorted(storage.scan(folder), key=lambda entry: entry.name):
            with suppress(OSError):
                (listing.folders if entry.is_dir() else listing.files).append(entry.name)
    return listing


def _names_in(path: str) -> dict[str, str]:
    """The pictures that a COCO file names. Searching for the key is far quicker than parsing it all."""
    with suppress(OSError), storage.mapped(path) as data:
        return {folded(os.fsdecode(name)): path for name in _LISTED_NAME.findall(data)}
    return {}

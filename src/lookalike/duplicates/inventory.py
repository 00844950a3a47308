"""The indexed files as they are now."""

from collections import Counter

from .. import storage
from ..advice import Advice
from ..catalogue import Catalogue, File
from ..disk import is_within
from ..images import NEEDS_VIDEO_EXTRA, can_read_video, is_raw_name
from ..indexing.freshness import Freshness, freshness
from ..indexing.roots import is_offline
from ..metadata.companions import is_clip_name, is_clip_of, is_developed_name, shot_name
from .spare.surroundings import Surroundings

_REMEDIES = {
    "offline": "connect their folders",
    "unreadable": "check their permissions",
    "changed since indexing": None,
}


class Inventory:
    """One name for each file that still holds what was indexed. A deleted file is simply not there."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.files: dict[bytes, list[File]] = {}
        """By digest, the oldest first. A RAW file or a clip that has its still beside it is left to that."""
        self.partners: dict[int, list[File]] = {}
        """By the id of that still."""
        streamed = catalogue.files.streamed_metadata()
        self.streamed = {digest: (fields["width"], fields["height"]) for digest, fields in streamed.items()}
        """The sizes of the videos and volumes."""
        self._videos = {digest for digest, fields in streamed.items() if is_footage(fields["format"])}
        self.aliases: dict[int, list[File]] = {}
        """By a file's id, its other names: a link is no copy, and deleting what it leads to would lose both."""
        self.unchecked: list[tuple[File, str]] = []
        roots = catalogue.files.roots().items()
        away = [path for path, root in roots if is_offline(path, root)]
        every = list(catalogue.files.every())
        storage.look_ahead(file.path for file in every)
        present = [file for file in every if self._is_present(file, away)]
        named = [file for file in present if storage.key_of(file.path) is None]
        self._pair_raw_files(named)
        self._pair_clips(named, catalogue)
        paired = self._paired()
        self.independent = {file.path for file in present if file.id not in paired}
        self.surroundings = Surroundings(self.independent)
        for file in sorted(present, key=age):
            if file.id not in paired:
                self.files.setdefault(file.digest, []).append(file)
        for files in self.files.values():
            if files[1:]:
                files[:] = self._distinct(files)

    def _is_present(self, file: File, away: list[str]) -> bool:
        state = freshness(file)
        if state is Freshness.CHANGED:
            self.unchecked.append((file, "changed since indexing"))
        elif state is Freshness.UNREACHABLE and storage.is_remote(file.path):
            self.unchecked.append((file, "offline"))
        elif state in (Freshness.UNREACHABLE, Freshness.UNREADABLE):
            self.unchecked.append((file, "unreadable"))
        elif state is Freshness.MISSING and is_within(file.path, *away):
            self.unchecked.append((file, "offline"))
        return state is Freshness.UNCHANGED

    def _pair_raw_files(self, files: list[File]) -> None:
        raws = {shot_name(file.path): file for file in files if is_raw_name(file.path)}
        for file in files if raws else ():
            if is_developed_name(file.path) and shot_name(file.path) in raws:
                self.partners[file.id] = [raws.pop(shot_name(file.path))]

    def _pair_clips(self, files: list[File], catalogue: Catalogue) -> None:
        clips = {
            shot_name(file.path): file
            for file in files
            if file.digest in self.streamed and is_clip_name(file.path)
        }
        raws = self._paired()
        for file in files if clips else ():
            clip = None if file.id in raws else clips.get(shot_name(file.path))
            if clip and is_clip_of(*(catalogue.files.own_metadata(each.content) for each in (clip, file))):
                self.partners.setdefault(file.id, []).append(clips.pop(shot_name(file.path)))

    def _paired(self) -> set[int]:
        return {part.id for parts in self.partners.values() for part in parts}

    def paths(self) -> dict[bytes, list[str]]:
        """Where each content can be read."""
        return {digest: [file.path for file in files] for digest, files in self.files.items()}

    def videos(self) -> set[bytes]:
        """The contents that are compared as videos."""
        return self._videos if self._videos and can_read_video() else set()

    def _distinct(self, files: list[File]) -> list[File]:
        first: dict[object, File] = {}
        for file in sorted(
            files, key=lambda file: (storage.is_link(file.path), storage.resolve(file.path) != file.path)
        ):
            kept = first.setdefault(storage.file_id(file.path), file)
            if kept is not file:
                self.aliases.setdefault(kept.id, []).append(file)
        return sorted(first.values(), key=age)

    def names(self, number: int) -> list[int]:
        """The ids that a file stands for: its own, its links' and its partners'."""
        others = [*self.aliases.get(number, ()), *self.partners.get(number, ())]
        return [number, *(file.id for file in others)]

    def give_up(self, digests: set[bytes]) -> None:
        """Count the files of these contents as unreadable."""
        for digest in digests:
            self.unchecked += [(file, "unreadable") for file in self.files.pop(digest, [])]

    def notes(self) -> list[str]:
        counts = Counter(why for _, why in self.unchecked)
        notes = [
            f"{cause}; {remedy}." if remedy else Advice.of(cause, "index")
            for why, remedy in _REMEDIES.items()
            if counts[why] and (cause := f"Could not check {files_that_are(counts[why])} {why}")
        ]
        if len(self._videos & self.files.keys()) > 1 and not self.videos():
            notes.append(f"Videos were compared only byte for byte: {NEEDS_VIDEO_EXTRA}.")
        return notes


def is_footage(format: object) -> bool:
    """Whether a streamed file of this format is a video. Scans that look alike may be of different patients."""
    return format not in ("DICOM", "NIFTI")


def files_that_are(count: int) -> str:
    return "1 file that is" if count == 1 else f"{count:,} files that are"


def age(file: File) -> tuple[int, tuple[str, list[int]]]:
    """Sorts the file that was written first before the others."""
    return file.modified_ns, storage.reading_order(file.path)

"""WebDataset: tar files in which a sample's members share their name."""

import io
import json
import re
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..catalogue import Catalogue, File
from ..progress import Progress
from .classes import NUMBER_FIELD, ClassLayout
from .names import Names
from .pictures import Sample
from .records import Records

MOST_BYTES, MOST_SAMPLES = 500_000_000, 10_000
_is_number = re.compile(r"-1|0|[1-9][0-9]{0,17}").fullmatch


class Shards(ClassLayout):
    needs_labels = False

    def __init__(self, catalogue: Catalogue, files: list[File], labels: str | None) -> None:
        super().__init__(catalogue, files, labels)
        self._keys = Names()

    def place(self, file: File, split: str, stem: str) -> Path:
        """The pictures wait as files, so that they are read in the order of their paths and yet packed shuffled."""
        return Path("pictures", self._keys.new(stem.replace(".", "_")))  # A key ends at its first dot.

    def finish(self, samples: list[Sample], folder: Path, progress: Progress) -> None:
        numbers, records, done = self._numbers(), Records(self.catalogue, samples, self.label_of), 0
        # Loaders need the same members in every sample, and tell a picture's format by its bytes.
        extensions = Counter(sample.place.suffix.lower() for sample in samples)
        extension = extensions.most_common(1)[0][0]

        def members(sample: Sample) -> Iterator[tuple[str, bytes]]:
            yield extension, (folder / sample.place).read_bytes()
            if numbers:
                yield ".cls", b"%d" % numbers.get(self.label_of(sample.file) or "", -1)
            if records.has_captions:
                yield ".txt", records.caption(sample).encode(errors="replace")
            yield ".json", json.dumps(records.of(sample)).encode()

        # Loaders shuffle only within a window, and the order of the paths is often that of the classes.
        shuffled = sorted(
            samples, key=lambda sample: (sample.file.id not in records.leaders, sample.file.digest)
        )
        for name, shard in _shards(shuffled, folder):
            with tarfile.open(folder / name, "x", encoding="utf-8") as tar:
                for sample in shard:
                    for ending, data in members(sample):
                        member = tarfile.TarInfo(sample.place.stem + ending)
                        member.size = len(data)
                        tar.addfile(member, io.BytesIO(data))
                    (folder / sample.place).unlink()
                    progress("Packing", done := done + 1, len(samples))
        (folder / "pictures").rmdir()

    def _numbers(self) -> dict[str, int]:
        """By class, its number: the one that it came with, or else its place among all the index's classes."""
        names = self.labels.names if self.labels else []
        if all(map(_is_number, names)):
            return {name: int(name) for name in names}
        given = self._given_numbers()
        new = (name for name in names if name not in given)
        return given | {name: number for number, name in enumerate(new, max(given.values(), default=-1) + 1)}

    def _given_numbers(self) -> dict[str, int]:
        """Those of the field `cls`, if it numbers these very classes."""
        if NUMBER_FIELD not in self.catalogue.fields.names():
            return {}
        column = self.catalogue.fields.column(NUMBER_FIELD)
        pairs = {
            (name, int(number))
            for file in self.catalogue.files.every()
            if (name := self.label_of(file))
            and _is_number(number := str(column.of(file.id)))
            and not self.is_corrected(file)
        }
        return dict(pairs) if len(set(dict(pairs).values())) == len(pairs) else {}


def _shards(samples: list[Sample], folder: Path) -> Iterator[tuple[str, list[Sample]]]:
    """The name and the samples of each."""
    by_split = defaultdict(list)
    for sample in samples:
        by_split[sample.split].append(sample)
    for split, own in by_split.items():
        shards, size = [list[Sample]()], 0
        for sample in own:
            length = (folder / sample.place).stat().st_size
            if shards[-1] and (size + length > MOST_BYTES or len(shards[-1]) == MOST_SAMPLES):
                shards, size = [*shards, []], 0
            shards[-1].append(sample)
            size += length
        yield from ((f"{split}-{number:06}.tar", shard) for number, shard in enumerate(shards))

"""A folder for each class, as torchvision's `ImageFolder` and Hugging Face's `imagefolder` read it."""

from collections import defaultdict
from pathlib import Path

from ..catalogue import Catalogue, File
from ..progress import Progress
from .classes import ClassLayout
from .names import Names
from .pictures import Sample


class Folders(ClassLayout):
    def __init__(self, catalogue: Catalogue, files: list[File], labels: str | None) -> None:
        super().__init__(catalogue, files, labels)
        self._folders = Names().for_each(self.labels.names if self.labels else ())
        self._names = defaultdict[Path, Names](Names)

    def place(self, file: File, split: str, stem: str) -> Path:
        folder = Path(split if self.splits else "", self._folders[str(self.label_of(file))])
        return folder / self._names[folder].new(stem)

    def finish(self, samples: list[Sample], folder: Path, progress: Progress) -> None:
        """The folders say it all."""

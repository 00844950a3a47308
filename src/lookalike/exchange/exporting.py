"""`export`: which pictures are chosen, and which writer gets them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..catalogue import Catalogue
from ..disk import PathLike
from ..metadata.filters import Where
from ..progress import Progress
from . import parquet


class Request(NamedTuple):
    format: str | None
    methods: Sequence[str]
    fitted: bool
    where: Where | None
    paths: Sequence[str] | None
    without_copies: bool
    labels: str | None
    progress: Progress


def export(catalogue: Catalogue, target: PathLike, request: Request) -> int:
    return parquet.export(catalogue, Path(target), request.methods, request.fitted)

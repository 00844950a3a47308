"""The owner's routes that change the index. The guard lets only the app's own page use them."""

import os
from collections.abc import Callable
from typing import Literal, TypeVar

from fastapi import APIRouter, Response

from lookalike import Corrections, Progress, UsageError

from .guard import OWNERS
from .indexer import Indexer, Request
from .jobs import Status
from .options import Format, Options, PathText, Text, source_path, whole_path
from .overview import RECIPES
from .replies import Json, spreadsheet
from .service import Served, Service

router = APIRouter(prefix=OWNERS, include_in_schema=False)
Value = TypeVar("Value")


class Part(Options):
    """A folder, table or feature of the library. With none, adding only starts the indexing again."""

    folder: PathText | None = None
    table: PathText | None = None
    feature: Literal["words", "objects", "ocr"] | None = None

    def request(self) -> Request:
        paths = {"metadata": os.path.realpath(whole_path(self.table))} if self.table else {}
        if self.folder:
            paths["folders"] = source_path(self.folder if "://" in self.folder else whole_path(self.folder))
        if self.feature == "ocr":
            return paths | {"ocr": True}
        return paths | ({"method": RECIPES[self.feature]} if self.feature else {})


class Addition(Part):
    key: Text | None = None
    columns: list[Text] | None = None


class Removal(Part):
    corrections: int = 0
    """How many corrected labels the user has agreed to drop."""


class Correction(Options):
    image: Text
    label: Text | None
    labels: Text


class Learning(Options):
    labels: Text | None = None


def _indexer(service: Service) -> Indexer:
    assert service.indexer
    return service.indexer


async def write(service: Service, work: Callable[[Progress], Value]) -> Value:
    """One at a time, with its progress on show."""

    def progress(step: str, done: int, total: int | None) -> None:
        service.task = Status(step, done, total)

    def run() -> Value:
        progress("Waiting for the index", 0, None)
        try:
            with _indexer(service).out_of_the_way():
                progress("Working", 0, None)
                return work(progress)
        finally:
            service.task = None

    return await service.change(run)


@router.post("/add")
async def add(service: Served, part: Addition) -> Response:
    request = part.request()
    if part.folder and "://" not in part.folder and not os.path.exists(request["folders"]):
        raise UsageError(f"There is no folder {part.folder}; check the path.")
    if part.table:
        if not os.path.isfile(request["metadata"]):
            raise UsageError(f"There is no table {part.table}; check the path.")
        request |= part.model_dump(include={"key", "columns"}, exclude_none=True)
    await service.work(_indexer(service).ask, request)
    return Json({})


def _held_paths(service: Service, part: Part) -> list[str]:
    """The part's paths that are in the index already, and not just queued."""
    held = service.overview()
    known = [*(each["path"] for each in held.folders), *held.tables]
    return [path for path in (part.folder, part.table) if path and path in known]


@router.post("/corrections")
async def corrections(service: Served, part: Part, format: Format = "json") -> Response:
    """The corrected labels that removing this part would drop: how many, or the CSV."""

    def work() -> Corrections:
        paths = _held_paths(service, part)
        return service.index.corrections(removing=paths) if paths else Corrections()

    found = await service.work(work)
    return spreadsheet("corrections", found.as_csv()) if format == "csv" else Json({"total": len(found)})


@router.post("/remove")
async def remove(service: Served, part: Removal) -> Response:
    def work() -> None:
        with _indexer(service).stopped():  # This is also how a download is called off.
            _indexer(service).withdraw(part.request())
            paths = _held_paths(service, part)
            if paths:
                agreed = len(service.index.corrections(removing=paths)) <= part.corrections
                service.index.remove(paths, drop_corrections=agreed)
            if part.feature and service.overview().features.get(part.feature, {}).get("on"):
                service.index.remove(method=RECIPES.get(part.feature, part.feature))

    await service.work(work)
    return Json({})


@router.post("/correct")
async def correct(service: Served, asked: Correction) -> Response:
    """The editions let the page tell its own change from others."""

    def work(_: Progress) -> dict[str, str]:
        before = service.index.edition()
        service.index.correct(service.id_of(asked.image), asked.label, labels=asked.labels)
        return {"before": before, "after": service.index.edition()}

    return Json(await write(service, work))


@router.post("/learn")
async def learn(service: Served, asked: Learning) -> Response:
    return Json(await write(service, lambda progress: service.index.learn(asked.labels, progress=progress)))


@router.post("/forget")
async def forget(service: Served) -> Response:
    await write(service, lambda _: service.index.remove(method="learned"))
    return Json({})

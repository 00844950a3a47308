"""The owner's routes that change the index. The guard lets only the app's own page use them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from fastapi import APIRouter, HTTPException, Response
from pydantic import Field

from lookalike import Duplicates, Progress, UsageError

from .guard import OWNERS
from .indexer import Indexer, Request
from .jobs import Status
from .options import Options, PathText, Text, whole_path
from .overview import FEATURES
from .replies import Json
from .running import named_job
from .service import Served, Service

router = APIRouter(prefix=OWNERS, include_in_schema=False)
Value = TypeVar("Value")


class Part(Options):
    """Of the library. With none of them, adding only starts the indexing again."""

    folder: PathText | None = None
    table: PathText | None = None
    feature: Literal["words", "objects"] | None = None

    def request(self) -> Request:
        given = {"folders": self.folder, "metadata": self.table}
        paths = {name: os.path.realpath(whole_path(path)) for name, path in given.items() if path}
        return paths | ({"method": FEATURES[self.feature]} if self.feature else {})


class Addition(Part):
    key: Text | None = None
    columns: list[Text] | None = None


class Departures(Options):
    run: Text
    """The duplicates that the page shows. Nothing is moved that was not in them."""
    choices: dict[str, str | None] = Field({})
    """Where the user overruled them: for a path, the one to keep in its place, or None if it is to stay."""
    group: str | None = None
    """Only the group of this path."""
    to: PathText | None = None
    trash: bool = False


class Correction(Options):
    image: Text
    label: Text | None
    labels: Text


class Learning(Options):
    labels: Text | None = None


@dataclass
class Plan:
    files: int
    bytes: int
    not_spare: int


def _indexer(service: Service) -> Indexer:
    assert service.indexer
    return service.indexer


async def _write(service: Service, work: Callable[[Progress], Value]) -> Value:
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
    if part.folder and not os.path.isdir(request["folders"]):
        raise UsageError(f"There is no folder {part.folder}; check the path.")
    if part.table:
        if not os.path.isfile(request["metadata"]):
            raise UsageError(f"There is no table {part.table}; choose a CSV, TSV or xlsx file.")
        request |= part.model_dump(include={"key", "columns"}, exclude_none=True)
    await service.work(_indexer(service).ask, request)
    return Json({})


@router.post("/remove")
async def remove(service: Served, part: Part) -> Response:
    def work() -> None:
        # This is also how a download is called off, so it waits for none.
        with _indexer(service).stopped(after_download=False):
            _indexer(service).withdraw(part.request())
            held = service.overview()
            # What was only waiting its turn is not in the index yet.
            if (path := part.folder or part.table) in [
                *(each["path"] for each in held.folders),
                *held.tables,
            ]:
                service.index.remove(path)
            if part.feature and held.features.get(part.feature, {}).get("on"):
                service.index.remove(method=FEATURES[part.feature])

    await service.work(work)
    return Json({})


async def _wishes(service: Service, asked: Departures) -> tuple[Duplicates, dict[str, str | None]]:
    """The groups that were shown, and `choices` for `Index.duplicates`."""
    groups: Duplicates = await named_job(service, asked.run, "duplicates").result(None)
    wishes: dict[str, str | None] = {}
    for group in groups:
        if asked.group is None or asked.group in group.paths:
            for copy in group.copies:
                if copy.path not in asked.choices and copy.spare:
                    wishes[copy.path] = None
                elif asked.choices.get(copy.path) in group.paths:
                    wishes[copy.path] = asked.choices[copy.path]
    return groups, wishes


@router.post("/plan")
async def plan(service: Served, asked: Departures) -> Response:
    groups, wishes = await _wishes(service, asked)
    going = [copy for group in groups for copy in group.copies if copy.path in wishes]
    return Json(Plan(len(going), sum(each.bytes for each in going), sum(not each.spare for each in going)))


@router.post("/move")
async def move(service: Served, asked: Departures) -> Response:
    if (asked.to is None) != asked.trash:
        raise HTTPException(422, "Choose a folder or the trash.")
    groups, wishes = await _wishes(service, asked)
    folder = None if asked.to is None else whole_path(asked.to)
    similar = any(group.kind == "similar" for group in groups)

    def work(progress: Progress) -> Duplicates:
        return service.index.duplicates(
            similar=similar, move_to=folder, trash=asked.trash, choices=wishes, progress=progress
        )

    return Json((await _write(service, work)).moves)


@router.post("/undo")
async def undo(service: Served) -> Response:
    return Json(await _write(service, lambda progress: service.index.undo(progress=progress)))


@router.post("/correct")
async def correct(service: Served, asked: Correction) -> Response:
    """The editions let the page tell its own change from others."""

    def work(_: Progress) -> dict[str, str]:
        before = service.index.edition()
        service.index.correct(service.id_of(asked.image), asked.label, labels=asked.labels)
        return {"before": before, "after": service.index.edition()}

    return Json(await _write(service, work))


@router.post("/learn")
async def learn(service: Served, asked: Learning) -> Response:
    return Json(await _write(service, lambda progress: service.index.learn(asked.labels, progress=progress)))


@router.post("/forget")
async def forget(service: Served) -> Response:
    await _write(service, lambda _: service.index.remove(method="learned"))
    return Json({})

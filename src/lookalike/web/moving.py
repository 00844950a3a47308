"""The owner's routes that review copies, move them away and bring them back."""

import os
from collections import Counter
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Response

from lookalike import Copy, Duplicates, Progress

from .grouping import counts_of, going
from .guard import OWNERS
from .job_options import named_job
from .options import Options, PathText, Text, whole_path
from .owning import write
from .replies import Json
from .service import LEFT, Served, Service

router = APIRouter(prefix=OWNERS, include_in_schema=False)


class Shown(Options):
    run: Text
    """The duplicates that the page shows. Nothing is moved that was not in them."""
    group: int | None = None
    """Only the group whose best file has this id."""


class Review(Shown):
    move: list[int]


class Departures(Shown):
    to: PathText | None = None
    trash: bool = False


class Kept(Options):
    folders: list[PathText]


@dataclass
class Plan:
    files: int
    bytes: int
    not_spare: int
    folders: list[tuple[str, int]]
    """How many files each would lose, the most first."""


async def _shown(service: Service, asked: Shown) -> Duplicates:
    return await named_job(service, asked.run, "duplicates").result(None)


def _asked_for(groups: Duplicates, asked: Shown) -> list[Copy]:
    return going(groups, [group for group in groups if asked.group in (None, group.best.id)])


@router.post("/choose")
async def choose(service: Served, asked: Review) -> Response:
    """The list that the page shows takes the choice in, so that its CSV and its counts obey it."""
    groups = await _shown(service, asked)
    place = next((place for place, group in enumerate(groups) if group.best.id == asked.group), None)
    if place is None:
        raise HTTPException(404, LEFT)
    paths = [copy.path for copy in groups[place].copies if copy.id in asked.move]
    groups[place] = await service.work(service.index.choose, groups[place], paths)
    return Json({"copies": groups[place].as_dict()["copies"], **counts_of(groups)})


@router.post("/keep")
async def keep(service: Served, asked: Kept) -> Response:
    await service.work(service.index.keep, [whole_path(folder) for folder in asked.folders])
    return Json({})


@router.post("/plan")
async def plan(service: Served, asked: Departures) -> Response:
    copies = _asked_for(await _shown(service, asked), asked)
    folders = Counter(os.path.dirname(copy.path) for copy in copies).most_common()
    size, chosen = sum(copy.bytes for copy in copies), sum(not copy.spare for copy in copies)
    return Json(Plan(len(copies), size, chosen, folders))


@router.post("/move")
async def move(service: Served, asked: Departures) -> Response:
    if (asked.to is None) != asked.trash:
        raise HTTPException(422, "Choose a folder or the trash.")
    groups = await _shown(service, asked)
    wishes = dict.fromkeys(copy.path for copy in _asked_for(groups, asked))
    folder = None if asked.to is None else whole_path(asked.to)
    similar = any(group.kind == "similar" for group in groups)

    def work(progress: Progress) -> Duplicates:
        return service.index.duplicates(
            similar=similar, move_to=folder, trash=asked.trash, choices=wishes, progress=progress
        )

    return Json((await write(service, work)).moves)


@router.post("/undo")
async def undo(service: Served) -> Response:
    return Json(await write(service, lambda progress: service.index.undo(progress=progress)))

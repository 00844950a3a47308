"""The owner's routes that move copies away and bring them back."""

from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Response
from pydantic import Field

from lookalike import Duplicates, Progress

from .guard import OWNERS
from .options import Options, PathText, Text, whole_path
from .owning import write
from .replies import Json
from .running import named_job
from .service import Served, Service

router = APIRouter(prefix=OWNERS, include_in_schema=False)


class Departures(Options):
    run: Text
    """The duplicates that the page shows. Nothing is moved that was not in them."""
    choices: dict[str, str | None] = Field({})
    """Where the user overruled them: for a path, the one to keep in its place, or None if it is to stay."""
    group: str | None = None
    """Only the group of this path."""
    to: PathText | None = None
    trash: bool = False


@dataclass
class Plan:
    files: int
    bytes: int
    not_spare: int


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

    return Json((await write(service, work)).moves)


@router.post("/undo")
async def undo(service: Served) -> Response:
    return Json(await write(service, lambda progress: service.index.undo(progress=progress)))

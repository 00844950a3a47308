"""The owner's routes that name files and folders on this machine. The guard lets only the app's own page use them."""

import hashlib
import os
import string
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import typer
from fastapi import APIRouter, HTTPException, Response
from pydantic import Field

from lookalike import Hit, LookalikeError, Progress, Results

from .guard import OWNERS
from .job_options import JobOptions, job_for
from .looking_up import LookedUp, looked_up
from .options import Options, PathText, Text, whole_path
from .replies import Json
from .service import LEFT, Served
from .settings import MAX_BODY_BYTES

router = APIRouter(prefix=OWNERS, include_in_schema=False)

_TABLES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".json", ".parquet", ".yaml", ".yml")
_CONTAINERS = (".zip", ".tar", ".parquet")


class Place(Options):
    path: PathText
    if_there: bool = False
    """Answer with nothing, and no error, if it is no folder."""


class LookupOptions(JobOptions):
    path: PathText


class Image(Options):
    image: Text


class Copying(Options):
    images: list[Text] = Field([], description="Indexed files.")
    paths: list[PathText] = Field([], description="Files that are not indexed, as those of a card.")
    to: PathText


@dataclass
class Listing:
    path: str
    parent: str | None
    folders: list[str]
    tables: list[str]
    containers: list[str]


@router.post("/list")
async def list_folder(service: Served, place: Place) -> Response:
    typed = os.path.expanduser(place.path)
    if place.if_there and not (os.path.isabs(typed) and await service.work(os.path.isdir, typed)):
        return Json({})
    return Json(await service.work(_listing, whole_path(place.path)))


def _listing(folder: str) -> Listing:
    try:
        with os.scandir(folder) as scan:
            entries = sorted(
                (each for each in scan if each.name[0] != "."), key=lambda each: each.name.casefold()
            )
    except OSError as error:
        raise LookalikeError(f"Cannot open {folder}: {error.strerror}.") from None
    folders = [each.path for each in entries if os.path.isdir(each)]
    tables, containers = (
        [each.path for each in entries if each.name.lower().endswith(endings) and os.path.isfile(each)]
        for endings in (_TABLES, _CONTAINERS)
    )
    parent = os.path.dirname(folder)
    if parent == folder and os.name == "nt":
        folders += filter(os.path.isdir, (f"{letter}:\\" for letter in string.ascii_uppercase))
    return Listing(folder, parent if parent != folder else None, folders, tables, containers)


@router.post("/lookup")
async def lookup(service: Served, options: LookupOptions) -> Response:
    folder = whole_path(options.path)

    def work(progress: Progress) -> LookedUp:
        return looked_up(service, service.index.lookup(folder, progress=progress))

    # The edition says nothing of that folder, so no earlier result will do.
    job = await job_for(service, options, work, "lookup", object())
    found = await job.result(options.wait)
    return Json(job.status, 202) if found is None else Json(found)


@router.post("/stamp")
async def stamp(service: Served, place: Place) -> Response:
    """Differs when a file in the folder does, as when another card is put in."""

    def work() -> str:
        hasher = hashlib.blake2b(digest_size=16)
        for folder, _, names in os.walk(whole_path(place.path)):
            for path in (os.path.join(folder, name) for name in names):
                with suppress(OSError):
                    status = os.stat(path)
                    hasher.update(
                        ascii((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode()
                    )
        return hasher.hexdigest()

    return Json({"stamp": await service.work(work)})


@router.post("/thumbnail")
async def thumbnail(service: Served, place: Place) -> Response:
    def draw(file: Path) -> bytes:
        if not file.is_file() or file.stat().st_size > MAX_BODY_BYTES:
            raise HTTPException(404, f"There is no preview of {file}.")
        return service.index.thumbnail(file.read_bytes())

    return Response(await service.draw(draw, Path(whole_path(place.path))), media_type="image/jpeg")


@router.post("/copy")
async def copy(service: Served, asked: Copying) -> Response:
    def work() -> dict[str, int]:
        loose = [Hit(path, 0, {}, 0) for path in map(whole_path, asked.paths) if os.path.isfile(path)]
        hits = service.hits(service.ids_of(asked.images)) if asked.images else []
        copies = Results([*hits, *loose]).copy_to(whole_path(asked.to))
        return {"copied": len(copies), "companions": len(copies.companions), "written": copies.written}

    return Json(await service.work(work))


@router.post("/show")
async def show(service: Served, asked: Image) -> Response:
    def work() -> None:
        if not (hits := service.hits([service.id_of(asked.image)])):
            raise HTTPException(404, LEFT)
        if hits[0].offline:
            raise LookalikeError(f"{hits[0].path} is offline; connect its folder.")
        # Explorer ends with 1 when all is well.
        if typer.launch(hits[0].path, locate=True) and os.name != "nt":
            raise LookalikeError("No file manager could be opened; copy the path instead.")

    await service.work(work)
    return Json({})

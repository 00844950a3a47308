"""Downloads: a list as CSV, pictures as a ZIP, and original files."""

import io
import os
import tempfile
import zipfile
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.background import BackgroundTask

from lookalike import Results, UnreadableImage, UsageError

from .browsing import ImageId
from .jobs import GONE
from .options import Options, Text
from .replies import attachment, spreadsheet
from .service import LEFT, Served, Service
from .uploads import PICTURE_BODY

router = APIRouter(tags=["save"])

MAX_PICTURES = 200


class PictureOptions(Options):
    image: list[Text] = Field(min_length=1, max_length=MAX_PICTURES, description="Ids; ID:N is frame N.")
    window: Text | None = None


@router.get("/runs/{run}", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
async def run_as_csv(service: Served, run: str) -> Response:
    """The result of a recent search, or of duplicates, clusters or an audit, as CSV. Nothing is worked out again."""
    kind = run.partition("-")[0]
    found = service.searches.get(run) if kind == "results" else await service.jobs.named.get(run).result(None)
    if not hasattr(found, "as_csv"):
        raise HTTPException(404, GONE)
    return spreadsheet(kind, await service.work(found.as_csv))


@router.get("/pictures", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
async def pictures(service: Served, options: Annotated[PictureOptions, Query()]) -> Response:
    """A ZIP of large JPEGs of these images, with no metadata."""
    service.require_copies("A ZIP of pictures")
    archive = await service.work(_zipped, service, options.image, service.window_or(options.window))
    return attachment("pictures.zip", archive, "application/zip")


@router.get("/images/{id}/original", response_class=Response, responses={200: {"content": PICTURE_BODY}})
async def original(service: Served, id: ImageId) -> Response:
    """The file itself, with all its metadata, if the server was started with --originals."""
    if not service.settings.originals:
        raise HTTPException(403, "An original needs a server that was started with --originals.")
    folder = tempfile.TemporaryDirectory()

    def copied() -> Path:
        hits = service.hits([service.id_of(id)])
        copies = Results(hits).copy_to(folder.name, companions=False)
        if not copies or service.hits([hits[0].id]) != hits:  # It may have been replaced meanwhile.
            raise HTTPException(404, "That picture is offline." if hits and hits[0].offline else LEFT)
        return copies[0]

    try:
        file = await service.work(copied)
    except BaseException:
        folder.cleanup()
        raise
    name = file.name.encode(errors="replace").decode()
    return FileResponse(
        file, media_type="application/octet-stream", filename=name, background=BackgroundTask(folder.cleanup)
    )


def _zipped(service: Service, names: list[str], window: str | None) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for place, name in enumerate(names, 1):
            picture = service.picture(name)
            hits = service.hits([picture.image]) if picture and isinstance(picture.image, int) else []
            if not (picture and hits):
                raise UsageError(f"Picture {place} of these is no longer in the index; leave it out.")
            if hits[0].offline:
                raise UnreadableImage(f"{hits[0].path} is offline; connect its folder.")
            stem = os.path.splitext(os.path.basename(hits[0].path))[0]
            plain = "".join(each if each.isalnum() or each in " ._-" else "_" for each in stem)
            jpeg = service.index.thumbnail(picture.image, large=True, frame=picture.frame, window=window)
            archive.writestr(f"{place:03} {plain}.jpg", jpeg)
    return buffer.getvalue()

"""Which indexed pictures a photo shows."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.datastructures import UploadFile

from lookalike import Progress, UnreadableImage, UsageError

from .job_options import RUNNING, JobOptions, job_for
from .options import Text
from .replies import Json
from .service import Served, Service
from .uploads import FILE_SCHEMA, PICTURE_BODY, picture_in

router = APIRouter(tags=["search"])

_FORM = {"type": "object", "properties": {"image": FILE_SCHEMA}}


class IdentifyOptions(JobOptions):
    image: Text = Field(description="The id of a kept upload.")


@dataclass
class Identified:
    matches: list[dict[str, Any]]
    """As `lookalike identify --json` gives them."""
    width: int
    height: int
    notes: list[str]


@router.post(
    "/identify",
    response_model=Identified,
    openapi_extra={"requestBody": {"content": {"multipart/form-data": {"schema": _FORM}, **PICTURE_BODY}}},
)
async def identify_by_upload(service: Served, request: Request) -> Response:
    """The indexed pictures in a photo, which is the body or a form's file. The first call prepares the index."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=1) as form:
            photo = await file.read() if isinstance(file := form.get("image"), UploadFile) else b""
    else:
        photo = await picture_in(request)
    if not photo:
        raise UsageError("Send the photo as the body, or in a form's field image.")
    return Json(await service.work(_identify, service, photo))


@router.get("/identify", response_model=Identified, responses=RUNNING)
async def identify(service: Served, options: Annotated[IdentifyOptions, Query()]) -> Response:
    """The same for a kept upload, as a job that says how far the preparation has got."""
    photo = service.uploads.get(options.image)
    job = await job_for(
        service, options, lambda progress: _identify(service, photo, progress), "identify", options.image
    )
    found = await job.result(options.wait)
    return Json(job.status, 202) if found is None else Json(found)


def _identify(service: Service, photo: bytes, progress: Progress | None = None) -> Identified:
    found = service.index.identify(photo, progress=progress)
    if found.skipped:
        raise UnreadableImage(found.skipped[0].reason)
    return Identified(
        [each.as_dict() for each in found[0].matches], found[0].width, found[0].height, found.notes
    )

"""The collection, its images and its fields, and uploads that are kept."""

from dataclasses import dataclass
from typing import Annotated, Any

import xxhash
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from pydantic import Field

from lookalike import Entry, Hit, UnreadableImage, UsageError

from .options import MAX_ID, MAX_RESULTS, Id, Options, Text, Where
from .replies import Json
from .service import Overview, Served
from .uploads import PICTURE_BODY, picture_in

router = APIRouter(tags=["browse"])

ImageId = Annotated[int, Path(ge=1, le=MAX_ID)]
FrameNumber = Annotated[int | None, Query(ge=0, le=MAX_ID, description="By default the cover.")]
WindowName = Annotated[
    Text | None, Query(description="For scans: lung, bone, brain, soft tissue, or CENTRE,WIDTH.")
]
_JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": {}}}}}


class PageOptions(Options):
    where: Where = Field([])
    id: list[Id] = Field([], max_length=MAX_RESULTS, description="Only these images, in this order.")
    offset: int = Field(0, ge=0, le=MAX_ID)
    limit: int = Field(100, ge=0, le=MAX_RESULTS)


class ValueOptions(Options):
    field: Text
    containing: Text = ""
    limit: int = Field(50, ge=1, le=MAX_RESULTS)


@dataclass
class Images:
    images: list[Hit]
    total: int
    next: int | None = None
    """The offset of the next page."""


@dataclass
class Count:
    value: Any
    images: int


@dataclass
class Upload:
    id: str
    metadata: dict[str, Any]


@router.get("/info", response_model=Overview)
async def info(service: Served) -> Response:
    """What the index holds."""
    return Json(await service.ask(service.overview))


@router.get("/images", response_model=Images)
async def images(service: Served, options: Annotated[PageOptions, Query()]) -> Response:
    """A page of the collection, in the order of the paths."""
    page = await service.ask(
        service.index.browse, ids=options.id or None, **options.model_dump(exclude={"id"})
    )
    return Json(Images(page, page.total, page.next))


@router.get("/images/{id}", response_model=Entry)
async def image(service: Served, id: ImageId, frame: FrameNumber = None) -> Response:
    """One image, with the ids of all the images of its series, case and study."""
    try:
        return Json(await service.ask(service.index.image, id, frame=frame))
    except (UsageError, UnreadableImage) as error:
        raise HTTPException(404, str(error)) from None


@router.get("/images/{id}/thumbnail", **_JPEG)
async def thumbnail(
    service: Served,
    request: Request,
    id: ImageId,
    large: bool = False,
    frame: FrameNumber = None,
    window: WindowName = None,
) -> Response:
    """A JPEG of at most 400 pixels a side or, if large, 2,000."""
    window = service.window_or(window)
    try:
        picture = await service.draw(service.index.thumbnail, id, large=large, frame=frame, window=window)
    except (UsageError, UnreadableImage) as error:
        raise HTTPException(404, str(error)) from None
    # An id outlives a change to its file, so the browser must ask again each time.
    headers = {"ETag": f'"{xxhash.xxh3_64_hexdigest(picture)}"', "Cache-Control": "private, no-cache"}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(picture, headers=headers, media_type="image/jpeg")


@router.get("/values", response_model=list[Count])
async def values(service: Served, options: Annotated[ValueOptions, Query()]) -> Response:
    """The commonest values of a field."""
    counts = await service.ask(service.index.values, **options.model_dump())
    return Json([Count(*each) for each in counts.items()])


@router.post("/uploads", response_model=Upload, openapi_extra={"requestBody": {"content": PICTURE_BODY}})
async def add_upload(service: Served, request: Request) -> Response:
    """Keep the picture in the body for a while, so that searches can name it by its id."""
    data = await picture_in(request)
    metadata = await service.ask(service.index.metadata, data)
    return Json(Upload(service.uploads.add(data), metadata))


@router.get("/uploads/{id}", response_model=Upload)
async def upload(service: Served, id: str) -> Response:
    """A kept upload's size and other metadata."""
    return Json(Upload(id, await service.ask(service.index.metadata, service.uploads.get(id))))


@router.get("/uploads/{id}/thumbnail", **_JPEG)
async def upload_thumbnail(
    service: Served, id: str, large: bool = False, window: WindowName = None
) -> Response:
    """A kept upload as a JPEG."""
    picture = await service.draw(
        service.index.thumbnail, service.uploads.get(id), large=large, window=service.window_or(window)
    )
    return Response(picture, media_type="image/jpeg")

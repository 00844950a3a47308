"""The collection, its images and its fields, and uploads that are kept."""

import time
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import xxhash
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from pydantic import Field

from lookalike import Entry, Hit, Results, UnreadableImage, UsageError

from .options import INDEXED, MAX_ID, MAX_RESULTS, Format, Id, Options, Synonyms, Text, Where
from .overview import Overview
from .replies import Json, spreadsheet
from .service import Served
from .uploads import PICTURE_BODY, picture_in

router = APIRouter(tags=["browse"])

ImageId = Annotated[str, Path(pattern=f"^{INDEXED}$", description="An id, or ID-CONTENT.")]
FrameNumber = Annotated[int | None, Query(ge=0, le=MAX_ID, description="By default the cover.")]
WindowName = Annotated[
    Text | None, Query(description="For scans: lung, bone, brain, soft tissue, or CENTRE,WIDTH.")
]
_JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": {}}}}}


class InForce(Options):
    where: Where = Field([])
    text: Text | None = Field(None, description="Only the images that a search by these words can list.")
    synonyms: Synonyms = Field([])


class PageOptions(InForce):
    id: list[Id] = Field([], max_length=MAX_RESULTS, description="Only these images, in this order.")
    order: Literal["path", "date"] = "path"
    after: str | None = Field(None, description="From the page before. It holds while the index changes.")
    offset: int = Field(0, ge=0, le=MAX_ID)
    limit: int = Field(100, ge=0, le=MAX_RESULTS)
    format: Format = Field("json", description="CSV has no limit.")


class ValueOptions(InForce):
    field: Text
    containing: Text = ""
    as_filters: bool = Field(False, description="Count what adding the filter FIELD=VALUE would add.")
    by_series: bool = Field(False, description="Count a series once, as a search lists it.")
    limit: int = Field(50, ge=1, le=MAX_RESULTS)


@dataclass
class Images:
    images: list[Hit]
    total: int
    next: int | None = None
    """The offset of the next page."""
    after: str | None = None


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
    service.looked_at = time.monotonic()
    return Json(await service.ask(service.overview))


@router.get("/images", response_model=Images)
async def images(service: Served, options: Annotated[PageOptions, Query()]) -> Response:
    """A page of the collection, by path or by date."""
    asked = options.model_dump(exclude={"id", "format"})
    asked["synonyms"] = options.synonyms or service.synonyms
    if options.format == "csv":
        asked["limit"] = MAX_ID
    page = await service.ask(
        lambda: service.index.browse(ids=service.ids_of(options.id) if options.id else None, **asked)
    )
    if options.format == "csv":
        return spreadsheet("images", await service.work(Results(page).as_csv))
    return Json(Images(page, page.total, page.next, page.after))


@router.get("/images/{id}", response_model=Entry)
async def image(service: Served, id: ImageId, frame: FrameNumber = None) -> Response:
    """One image, with its frames and the ids of all the images of its series, case and study."""
    try:
        return Json(await service.ask(lambda: service.index.image(service.id_of(id), frame=frame)))
    except (UsageError, UnreadableImage) as error:
        raise HTTPException(404, str(error)) from None


@router.get("/images/{id}/thumbnail", **_JPEG)
async def thumbnail(
    service: Served,
    request: Request,
    id: ImageId,
    large: bool = False,
    full: bool = False,
    frame: FrameNumber = None,
    window: WindowName = None,
) -> Response:
    """A JPEG of at most 400 pixels a side; if large, 2,000; if full, 8,000."""
    window = service.window_or(window)
    if full:
        service.require_copies("A picture at full size")
    try:
        picture = await service.draw(
            lambda: service.index.thumbnail(
                service.id_of(id), large=large, full=full, frame=frame, window=window
            )
        )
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
    asked = options.model_dump() | {"synonyms": options.synonyms or service.synonyms}
    counts = await service.ask(service.index.values, **asked)
    return Json([Count(*each) for each in counts.items()])


@router.post("/thumbnail", openapi_extra={"requestBody": {"content": PICTURE_BODY}}, **_JPEG)
async def thumbnail_of_body(service: Served, request: Request) -> Response:
    """The picture in the body as a small JPEG. Nothing is kept."""
    return Response(
        await service.draw(service.index.thumbnail, await picture_in(request)), media_type="image/jpeg"
    )


@router.post("/uploads", response_model=Upload, openapi_extra={"requestBody": {"content": PICTURE_BODY}})
async def add_upload(service: Served, request: Request) -> Response:
    """Keep the picture in the body for a while, so that searches can name it by its id."""
    data = await picture_in(request)
    metadata = await service.ask(service.index.metadata, data)
    return Json(Upload(service.uploads.keep(data), metadata))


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

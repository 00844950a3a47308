"""Searching by upload, by indexed image and by words."""

import re
from dataclasses import dataclass
from typing import Annotated, get_origin

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, field_validator
from starlette.datastructures import UploadFile

import lookalike
from lookalike import Frame, Hit, UsageError

from .options import MAX_RESULTS, Format, Method, Options, Text, Where
from .replies import Json, spreadsheet
from .service import Served, Service
from .uploads import FILE_SCHEMA, NAME, PICTURE_BODY, picture_in

router = APIRouter(tags=["search"])

MAX_EXAMPLES = lookalike.Query.MAX_EXAMPLES
Examples = Annotated[list[Text], Field(max_length=MAX_EXAMPLES)]
_FORM = {
    "type": "object",
    "properties": {name: {"type": "array", "items": FILE_SCHEMA} for name in ("image", "unlike")},
}


class SearchOptions(Options):
    image: Examples = Field([], description="Ids of indexed images or of uploads; ID:N is frame N.")
    unlike: Examples = Field([], description="Ids of examples of what is not wanted.")
    text: Text | None = None
    colour: Examples = Field(
        [], description="Colours to find, such as red or 1e90ff:30, for 30% of the picture."
    )
    synonyms: list[Text] = Field(
        [], max_length=200, description="Terms that mean the same, such as heron,egret."
    )
    k: int = Field(10, ge=1, le=MAX_RESULTS)
    method: Method = None
    distance: Text | None = None
    where: Where = Field([])
    region: str | None = Field(None, description="X,Y,W,H in the first image, upright and at full size.")
    any_orientation: bool = False
    cutoff: float | None = None
    group_by: Text | None = None
    exclude_same: Text | None = None
    explain: bool = False
    exact: bool = False
    every_slice: bool = False
    format: Format = "json"

    @field_validator("region")
    @classmethod
    def _four_numbers(cls, region: str | None) -> str | None:
        if region is not None and not re.fullmatch(r"[0-9]{1,9}(, ?[0-9]{1,9}){3}", region):
            raise ValueError("a region is four whole numbers, X,Y,W,H")
        return region


@dataclass
class Found:
    method: str
    notes: list[str]
    hits: list[Hit]


@router.get("/search", response_model=Found)
async def search(service: Served, options: Annotated[SearchOptions, Query()]) -> Response:
    """The images most like some indexed images, kept uploads, words or colours."""
    return await _answer(service, options, {})


@router.post(
    "/search",
    response_model=Found,
    openapi_extra={"requestBody": {"content": {"multipart/form-data": {"schema": _FORM}, **PICTURE_BODY}}},
)
async def search_by_upload(
    service: Served, request: Request, options: Annotated[SearchOptions, Query()]
) -> Response:
    """The same with pictures in the request: as the body, or as a form's files. A form may hold options too."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        body = await picture_in(request)
        return await _answer(service, options, {"image": [body] if body else []})
    sent: dict[str, list[bytes]] = {"image": [], "unlike": []}
    given = options.model_dump(exclude_defaults=True)
    async with request.form(max_files=MAX_EXAMPLES) as form:
        for name, value in form.multi_items():
            field = SearchOptions.model_fields.get(name)
            if not isinstance(value, UploadFile):
                repeats = field and get_origin(field.annotation) is list
                given[name] = [*given.get(name, []), value] if repeats else value
            elif name in sent:
                sent[name].append(await value.read())
            else:
                raise UsageError(f"Send a picture in the field image or unlike, not {name!r}.")
    return await _answer(service, SearchOptions.model_validate(given), sent)


async def _answer(service: Service, options: SearchOptions, sent: dict[str, list[bytes]]) -> Response:
    await service.check_method(options.method)
    query = lookalike.Query(
        [*sent.get("image", []), *(_example(service, name) for name in options.image)],
        unlike=[*sent.get("unlike", []), *(_example(service, name) for name in options.unlike)],
        region=tuple(map(int, options.region.split(","))) if options.region else None,
        synonyms=options.synonyms or service.synonyms,  # A list, never a `str`, which would name a file.
        **options.model_dump(exclude={"image", "unlike", "region", "synonyms", "format"}),
    )
    results = await service.ask(service.index.search, query)
    if options.format == "csv":
        return spreadsheet("results", results.as_csv())
    return Json(Found(results.method, list(map(service.discreet, results.notes)), results))


def _example(service: Service, name: str) -> int | bytes | Frame:
    """Never a `str`, which `Index` would take for a path on the server."""
    if not (match := re.fullmatch(f"(?:({NAME})|([0-9]{{1,18}}))(?::([0-9]{{1,9}}))?", name)):
        raise UsageError(f"{name!r} is not the id of an image or an upload; to use a file, send its bytes.")
    upload, id, frame = match.groups()
    image = service.uploads.get(upload) if upload else int(id)
    return image if frame is None else Frame(image, int(frame))

"""Searching by upload, by indexed image and by words."""

import re
from dataclasses import dataclass
from typing import Annotated, get_origin

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import Field, field_validator
from starlette.datastructures import UploadFile

import lookalike
from lookalike import Frame, Hit, ImageSet, Results, UsageError

from .jobs import run_name
from .options import MAX_RESULTS, Format, Method, Options, Synonyms, Text, Where
from .replies import Json, spreadsheet
from .service import Picture, Served, Service
from .uploads import FILE_SCHEMA, PICTURE_BODY, picture_in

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
    along: Examples = Field([], description="Ids of pictures that make one set with the first image.")
    series: bool = Field(False, description="Search with the first image's whole series or volume.")
    text: Text | None = None
    colour: Examples = Field(
        [], description="Colours to find, such as red or 1e90ff:30, for 30% of the picture."
    )
    synonyms: Synonyms = Field([])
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
    run: str
    """For a while, /api/runs has these very hits as CSV."""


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
    query, lost = await service.ask(_query, service, options, sent)
    results = await service.search(query)
    if lost:
        results.notes.append(f"Examples that have left the index, and are left out: {lost}.")
    if options.format == "csv":
        return spreadsheet("results", results.as_csv())
    run = service.searches.add(run_name("results"), Results(results), len(results))
    return Json(Found(results.method, list(map(service.discreet, results.notes)), results, run))


def _query(
    service: Service, options: SearchOptions, sent: dict[str, list[bytes]]
) -> tuple[lookalike.Query, int]:
    """With how many examples have left the index. They are left out, as is what cannot do without them."""
    liked, unliked = (list(map(service.picture, names)) for names in (options.image, options.unlike))
    images: list[object] = [*sent.get("image", []), *map(_example, filter(None, liked))]
    asked = options.model_dump(exclude={"image", "unlike", "along", "series", "region", "synonyms", "format"})
    asked["unlike"] = [*sent.get("unlike", []), *map(_example, filter(None, unliked))]
    if options.region and (sent.get("image") or liked[:1] != [None]):
        asked["region"] = tuple(map(int, options.region.split(",")))
    elif liked and liked[0] and (options.along or options.series):
        images[len(sent.get("image", []))] = _set_of(service, liked[0], options)
    if liked and not images:
        if not (options.text or options.colour):
            raise HTTPException(
                404, "The query has left the index, or that was made anew; choose a picture again."
            )
        asked |= {"unlike": [], "any_orientation": False, "exclude_same": None}
    # Synonyms are a list, never a `str`, which would name a file.
    query = lookalike.Query(images, synonyms=options.synonyms or service.synonyms, **asked)
    return query, [*liked, *unliked].count(None)


def _set_of(service: Service, first: Picture, options: SearchOptions) -> ImageSet | int | bytes:
    images = [first.image, *(each.image for each in map(service.picture, options.along) if each)]
    if options.series and isinstance(first.image, int):
        images = [*service.index.image(first.image).sequences.get("series", images)]
    return ImageSet(images) if images[1:] else images[0]


def _example(picture: Picture) -> int | bytes | Frame:
    return picture.image if picture.frame is None else Frame(picture.image, picture.frame)

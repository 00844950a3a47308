"""Pictures under a program's own keys. The guard lets only the write token through."""

import base64
import json
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from pydantic import Field
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.datastructures import UploadFile

from lookalike import UsageError

from .guard import ITEMS
from .options import MAX_RESULTS, Options
from .replies import Json
from .service import Served
from .uploads import FILE_SCHEMA, PICTURE_BODY, picture_in


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # A plain path would lose a line break at its end, and so name another key.


register_url_convertor("text", _AnyText())
router = APIRouter(prefix=ITEMS, tags=["items"])

Key = Annotated[str, Path(description="Any text, percent-encoded.")]
_FIELDS = 'A JSON object, such as {"price": 12}.'
_FORM = {
    "type": "object",
    "properties": {"image": FILE_SCHEMA, "fields": {"type": "string", "description": _FIELDS}},
    "required": ["image"],
}
_NO_SUCH_KEY = "The index has no picture of that key."


class PutOptions(Options):
    fields: str | None = Field(None, description=_FIELDS)


class Keys(Options):
    key: list[str] = Field(min_length=1, max_length=MAX_RESULTS)


class Item(Options):
    key: str
    image: str = Field(description="The picture's file, in base64.")
    fields: dict[str, Any] | None = None


class Batch(Options):
    items: list[Item] = Field(max_length=MAX_RESULTS)


@dataclass
class Put:
    key: str
    new: bool


@dataclass
class Skipped:
    key: str
    reason: str


@dataclass
class PutMany:
    added: int
    updated: int
    unchanged: int
    """Those whose key had this picture already. Their fields are replaced all the same."""
    skipped: list[Skipped]


@dataclass
class Deleted:
    deleted: int


@router.put(
    "/{key:text}",
    response_model=Put,
    responses={201: {"model": Put, "description": "The key is new."}},
    openapi_extra={"requestBody": {"content": {**PICTURE_BODY, "multipart/form-data": {"schema": _FORM}}}},
)
async def put_item(
    service: Served, request: Request, key: Key, options: Annotated[PutOptions, Query()]
) -> Response:
    """Keep a picture under this key, in place of any that had it. It is the body, or a form's file `image`."""
    _check_spelling(request.scope["raw_path"])
    picture, fields = await _picture_and_fields(request, options.fields)
    new = await service.change(service.index.put, key, picture, _parsed(fields))
    return Json(Put(key, new), 201 if new else 200)


@router.delete("/{key:text}", response_model=Deleted)
async def delete_item(
    service: Served, request: Request, key: Key, options: Annotated[Options, Query()]
) -> Response:
    """Erase the picture of this key, and its fields."""
    _check_spelling(request.scope["raw_path"])
    if not await service.change(service.index.delete, key):
        raise HTTPException(404, _NO_SUCH_KEY)
    return Json(Deleted(1))


@router.put("", response_model=PutMany)
async def put_items(service: Served, batch: Batch, options: Annotated[Options, Query()]) -> Response:
    """Put several pictures. One that cannot be put is listed in `skipped`, and the others are kept."""
    triples = await service.work(lambda: [(each.key, _decoded(each), each.fields) for each in batch.items])
    report = await service.change(service.index.put_many, triples)
    skipped = [Skipped(each.path, each.reason) for each in report.skipped]
    return Json(PutMany(report.added, report.updated, report.unchanged, skipped))


@router.delete("", response_model=Deleted)
async def delete_items(service: Served, request: Request, keys: Annotated[Keys, Query()]) -> Response:
    """Erase several pictures, in hardly more time than one. A key that the index lacks is passed over."""
    _check_spelling(request.scope["query_string"])
    return Json(Deleted(await service.change(service.index.delete, keys.key)))


def _check_spelling(encoded: bytes) -> None:
    """Else each wrong byte would be read as U+FFFD, and several keys as one."""
    try:
        unquote_to_bytes(encoded).decode()
    except UnicodeDecodeError:
        raise UsageError("Percent-encode a key as UTF-8.") from None


async def _picture_and_fields(request: Request, fields: str | None) -> tuple[bytes, str | None]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await picture_in(request), fields
    async with request.form(max_files=1) as form:
        picture, own = form.get("image"), form.get("fields", fields)
        if (
            not isinstance(picture, UploadFile)
            or isinstance(own, UploadFile)
            or set(form) - {"image", "fields"}
        ):
            raise UsageError("A form holds the file image, and may hold the text fields.")
        return await picture.read(), own


def _parsed(fields: str | None) -> Any:
    try:
        return None if fields is None else json.loads(fields)
    except (ValueError, RecursionError):
        raise UsageError(f"fields is not JSON. {_FIELDS}") from None


def _decoded(item: Item) -> bytes:
    try:
        return base64.b64decode("".join(item.image.split()), validate=True)
    except ValueError:
        raise UsageError(f"The image of {item.key[:100]!r} is not base64; nothing was put.") from None

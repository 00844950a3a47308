"""Which of some uploaded files the index has already."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from lookalike import Hit, Lookup, Skip, UsageError

from .options import MAX_RESULTS
from .replies import Json
from .service import Served, Service
from .uploads import FILE_SCHEMA

router = APIRouter(tags=["groups"])

_FORM = {"type": "object", "properties": {"image": {"type": "array", "items": FILE_SCHEMA}}}


@dataclass
class LookedUp:
    matches: list[dict[str, Any]]
    """As `lookalike lookup --json` gives them."""
    skipped: list[Skip]
    notes: list[str]
    images: list[Hit]
    """The indexed files that match."""


def looked_up(service: Service, found: Lookup) -> LookedUp:
    images = service.hits(paths=[each.match for each in found if each.match])
    return LookedUp([each.as_dict() for each in found], found.skipped, found.notes, images)


@router.post(
    "/lookup",
    response_model=LookedUp,
    openapi_extra={"requestBody": {"content": {"multipart/form-data": {"schema": _FORM}}}},
)
async def lookup(service: Served, request: Request) -> Response:
    """For each file of the form, whether the index has it, as it is or edited. Send sidecars along."""
    async with request.form(max_files=MAX_RESULTS) as form:
        files = [each for each in form.getlist("image") if isinstance(each, UploadFile)]
        if not files:
            raise UsageError("Send the files in a form's field image.")
        sent = [(each.filename or "", await each.read()) for each in files]
    return Json(await service.work(_look_up, service, sent))


def _look_up(service: Service, sent: Sequence[tuple[str, bytes]]) -> LookedUp:
    with tempfile.TemporaryDirectory() as temporary:
        folder, names = Path(temporary).resolve(), dict[str, str]()
        for own_name, (name, data) in zip(_own_names([name for name, _ in sent]), sent, strict=True):
            (folder / own_name).write_bytes(data)
            names[str(folder / own_name)] = name
        found = service.index.lookup(folder)

    def as_sent(text: str) -> str:
        for path in sorted(names, key=len, reverse=True):
            text = text.replace(path, names[path])
        return text

    return looked_up(
        service,
        Lookup(
            [replace(each, path=names[each.path]) for each in found],
            map(as_sent, found.notes),
            [Skip(names[each.path], as_sent(each.reason)) for each in found.skipped],
        ),
    )


def _own_names(names: Sequence[str]) -> list[str]:
    """Harmless names that keep the endings, and that share a stem where the given ones do, as a sidecar's does."""
    stems, taken, own = dict[str, int](), set[str](), list[str]()
    for place, name in enumerate(names):
        endings = match[0] if (match := re.search(r"(\.[A-Za-z0-9]{1,12}){1,3}\Z", name)) else ""
        number = stems.setdefault(name.removesuffix(endings), place)
        own.append(f"{place if f'{number:04}{endings}'.lower() in taken else number:04}{endings}")
        taken.add(own[-1].lower())
    return own

"""Which of some uploaded files the index has already."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile

from lookalike import Hit, Lookup, Skip, UsageError

from .options import MAX_RESULTS
from .public_paths import without_folders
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
    # The answer tells whether a file's metadata is the indexed one's, and so would test a guess of it.
    service.require_copies("A lookup")
    async with request.form(max_files=MAX_RESULTS) as form:
        files = [each for each in form.getlist("image") if isinstance(each, UploadFile)]
        if not files:
            raise UsageError("Send the files in a form's field image.")
        sent = [(each.filename or "", await each.read()) for each in files]
    if service.settings.is_public and any(without_folders(name) != name for name, _ in sent):
        raise UsageError("Send each file under a relative name.")  # The reply would show if it is ours.
    return Json(await service.work(_look_up, service, sent))


def _look_up(service: Service, sent: Sequence[tuple[str, bytes]]) -> LookedUp:
    with tempfile.TemporaryDirectory() as temporary:
        folder, names = Path(temporary, "sent").resolve(), dict[str, str]()
        for own_name, (name, data) in zip(_own_names([name for name, _ in sent]), sent, strict=True):
            (folder / own_name).parent.mkdir(parents=True, exist_ok=True)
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
    """Harmless paths, in which files are neighbours, and named alike, where the given ones are."""
    folders, taken, own = dict[str, int](), set[str](), list[str]()
    for place, given in enumerate(names):
        folder, _, name = unquote(given).rpartition("/")
        name = "f" + re.sub(r"[^A-Za-z0-9_.()~-]", lambda match: f"{ord(match[0]):x}", name)[-200:].rstrip(
            "."
        )
        number = folders.setdefault(folder, place)
        own.append(f"{place if f'{number:04}/{name}'.lower() in taken else number:04}/{name}")
        taken.add(own[-1].lower())
    return own

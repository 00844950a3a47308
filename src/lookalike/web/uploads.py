"""Uploaded pictures, kept in memory only, so that Back and Reload can repeat a search."""

import hashlib

from starlette.exceptions import HTTPException
from starlette.requests import Request

from .guard import MAX_BODY_BYTES

MAX_KEPT = 100
MAX_KEPT_BYTES = 2 * MAX_BODY_BYTES
NAME = "u[0-9a-f]{16}"
FILE_SCHEMA = {"type": "string", "format": "binary"}
PICTURE_BODY = {"application/octet-stream": {"schema": FILE_SCHEMA}}


async def picture_in(request: Request) -> bytes:
    """The body. It may claim to be a plain form, as it does from `curl --data-binary`."""
    if request.headers.get("content-type", "").startswith(("application/json", "multipart/")):
        raise HTTPException(415, "Send the picture's own bytes as the body, and any options in the address.")
    return await request.body()


class Uploads:
    """The least recently used go first. Only the event loop's thread touches it."""

    def __init__(self) -> None:
        self._kept: dict[str, bytes] = {}

    def add(self, data: bytes) -> str:
        name = "u" + hashlib.sha256(data).hexdigest()[:16]
        self._kept.pop(name, None)
        self._kept[name] = data
        while len(self._kept) > MAX_KEPT or sum(map(len, self._kept.values())) > MAX_KEPT_BYTES:
            del self._kept[next(iter(self._kept))]
        return name

    def get(self, name: str) -> bytes:
        if name not in self._kept:
            raise HTTPException(404, "The server no longer holds that upload; add the picture again.")
        self._kept[name] = self._kept.pop(name)
        return self._kept[name]

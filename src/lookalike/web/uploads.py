"""Uploaded pictures, kept so that Back and Reload can repeat a search."""

import hashlib

from starlette.exceptions import HTTPException
from starlette.requests import Request

from .recent import Recent
from .settings import MAX_BODY_BYTES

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


class Uploads(Recent[bytes]):
    def __init__(self) -> None:
        absence = "The server no longer holds that upload; add the picture again."
        super().__init__(absence, MAX_KEPT, MAX_KEPT_BYTES)

    def keep(self, data: bytes) -> str:
        return self.add("u" + hashlib.sha256(data).hexdigest()[:16], data, len(data))

"""JSON, CSV and file replies, in which users' text stays text."""

import json
from typing import Any

from starlette.responses import JSONResponse, Response

from lookalike import Advice

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        if advice := advice_in(content):
            content = (content if isinstance(content, dict) else _fields(content)) | {"advice": advice}
        # Escaped to ASCII, a name that is not UTF-8 survives, as it does in the commands' JSON.
        return json.dumps(content, separators=(",", ":"), default=_fields).encode()


def advice_in(reply: Any) -> list[dict[str, str]]:
    """For each of a reply's messages that has a remedy, its `message`, `cause`, `remedy` and `value`."""
    parts = reply if isinstance(reply, dict) else getattr(reply, "__dict__", {})
    messages = [parts.get("detail"), *parts.get("notes", ()), *parts.get("errors", ())]
    found = [{"message": each, **vars(each)} for each in messages if isinstance(each, Advice)]
    return found + (advice_in(parts["activity"]) if parts.get("activity") else [])


def _fields(record: object) -> dict[str, Any]:
    return {name: value for name, value in vars(record).items() if value is not None}


def refusal(status: int, cause: str) -> Json:
    return Json({"detail": cause}, status, _HEADERS.get(status))


def attachment(name: str, content: bytes, kind: str) -> Response:
    return Response(
        content, headers={"Content-Disposition": f'attachment; filename="lookalike-{name}"'}, media_type=kind
    )


def spreadsheet(name: str, csv: bytes) -> Response:
    return attachment(f"{name}.csv", csv, "text/csv")

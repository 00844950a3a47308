"""How a public server shows paths: the rule, and the middleware that applies it to every reply."""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from anyio import to_thread
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_FOLDERS = re.compile(
    r"""(?<![^\s'"`(\[<=,;:])              # At the start of a word,
    (?: /(?!/)[^\s/]+/                     # a POSIX path's first folder,
      | [a-z]:[\\/] | (?<!:)[\\/]{2}(?=\w) # a drive or a share,
      | (?!https?:|key:)[a-z][a-z0-9+]{1,15}:/{2,3}  # or a bucket,
    ) (?:                                  # and the further folders, up to another path's start.
      (?: (?!\s\w+:[\\/]) [^\\/\n] )* (?<![\s'"(]) [\\/]
    )*""",
    re.VERBOSE | re.IGNORECASE,
)
_KEYED = "key://"
"""The start of a keyed picture's path or folder, which names no place."""
_AT_ONCE_BYTES = 100_000


def without_folders(text: str) -> str:
    """Each absolute path in the text is cut down to its last part."""
    return _FOLDERS.sub("", text) if "/" in text or "\\" in text else text


class PublicPaths:
    """A path in an indexed folder starts at that folder's name. Any other keeps only its last part.

    So does one within a sentence, wherever it leads: a sentence may repeat a visitor's guess, and must not
    confirm it.
    """

    def __init__(self, roots: Iterable[str] = ()) -> None:
        self.names: dict[str, str] = {}
        """By its path, the name of each indexed folder that lies in no other."""
        taken = set[str]()
        for root in sorted(each.rstrip("/\\") for each in roots):
            if root and not self._root_of(root):
                name = base = re.split(r"[\\/]", root)[-1]
                number = 1
                while name.casefold() in taken:
                    name = f"{base} ({(number := number + 1)})"
                self.names[root] = name
                taken.add(name.casefold())
        self._sites = [root for root in self.names if root.startswith(("http://", "https://"))]
        self.misses = 0
        """How many paths have lain in no indexed folder, as those of a new one would."""

    def _root_of(self, path: str) -> str | None:
        ends = (match.start() for match in re.finditer(r"[\\/]|\Z", path))
        return next((path[:end] for end in ends if path[:end] in self.names), None)

    def shown(self, text: str) -> str:
        if ("/" not in text and "\\" not in text) or text.startswith(_KEYED):
            return text
        if root := self._root_of(text):
            return self.names[root] + without_folders(f"_{text[len(root) :]}")[1:].replace(os.sep, "/")
        shown = without_folders(text)
        self.misses += shown != text or "://" in text
        for site in self._sites:  # Other links stay, such as those in a caption.
            shown = shown.replace(site, self.names[site])
        return shown

    def in_json(self, body: bytes) -> bytes:
        return json.dumps(self._in_value(json.loads(body)), separators=(",", ":")).encode()

    def _in_value(self, value: Any, is_fields: bool = False) -> Any:
        if isinstance(value, str):
            return self.shown(value)
        if isinstance(value, list):
            return list(map(self._in_value, value))
        if not isinstance(value, dict):
            return value
        # A key and its fields, such as url=/products/12, are a program's own text, which it needs back as it was.
        own = ("key", "metadata") if "key" in value and not is_fields else ()
        return {
            self.shown(name): each if name in own else self._in_value(each, name == "metadata")
            for name, each in value.items()
        }

    def in_csv(self, body: bytes) -> bytes:
        rows, text = csv.reader(io.StringIO(body.decode("utf-8-sig"), newline="")), io.StringIO()
        csv.writer(text).writerows(map(self._in_cell, row) for row in rows)
        return text.getvalue().encode("utf-8-sig")

    def _in_cell(self, cell: str) -> str:
        """What is left of a path must not run as a formula."""
        shown = self.shown(cell)
        return f"'{shown}" if shown != cell and shown.lstrip().startswith(tuple("=+-@")) else shown


class PathHider:
    """Middleware that rewrites all JSON and CSV, so that no route can forget to."""

    def __init__(self, app: ASGIApp, current: Callable[[], PublicPaths]) -> None:
        self.app, self._current, self._paths = app, current, PublicPaths()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/openapi.json":
            await self.app(scope, receive, send)
            return
        start: Message = {}
        parts: list[bytes] = []

        async def send_rewritten(message: Message) -> None:
            if message["type"] == "http.response.start" and _kind(message) in _REWRITERS:
                start.update(message)
            elif not start:
                await send(message)
            else:
                parts.append(message.get("body", b""))
                if not message.get("more_body"):
                    body = await self._rewritten(_kind(start), b"".join(parts))
                    MutableHeaders(scope=start)["Content-Length"] = str(len(body))
                    await send(start)
                    await send({"type": "http.response.body", "body": body})

        await self.app(scope, receive, send_rewritten)

    async def _rewritten(self, kind: str, body: bytes) -> bytes:
        """The index is asked for its folders only when a path is unknown, as most changes leave them alone."""
        rewrite, misses = _REWRITERS[kind], self._paths.misses
        if len(body) < _AT_ONCE_BYTES:
            rewritten = rewrite(self._paths, body)
            if self._paths.misses == misses:
                return rewritten
        self._paths = await to_thread.run_sync(self._current)
        return await to_thread.run_sync(rewrite, self._paths, body)


_REWRITERS = {"application/json": PublicPaths.in_json, "text/csv": PublicPaths.in_csv}


def _kind(start: Message) -> str:
    return MutableHeaders(scope=start).get("content-type", "").partition(";")[0]

"""What the routes share: the index, the uploads, the jobs, and the threads that work on them."""

import functools
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request

from lookalike import Index, Query, UsageError

from .guard import MAX_BODY_BYTES
from .jobs import Jobs
from .uploads import Uploads

Value = TypeVar("Value")


@dataclass
class Overview:
    images: int
    edition: str
    """Differs after any change to the index."""
    methods: list[str]
    """The held methods, the default with a check of keypoints, then their parts."""
    default_method: str | None
    fields: list[str]
    text: bool
    folders: list[dict[str, Any]]
    max_upload_bytes: int = MAX_BODY_BYTES


class Service:
    def __init__(self, index: Index, synonyms: Path | None, window: str | None) -> None:
        self._window = window
        self.synonyms = synonyms
        """The file that serves a search that brings no synonyms of its own."""
        self.index, self.uploads, self.jobs = index, Uploads(), Jobs()
        self._overview: Overview | None = None
        # Two queues, so that a screenful of new thumbnails never holds up a search.
        threads = min(8, max(2, os.cpu_count() or 1))
        self._asking, self._drawing = CapacityLimiter(threads), CapacityLimiter(threads)

    async def ask(self, call: Callable[..., Value], *arguments: Any, **options: Any) -> Value:
        return await to_thread.run_sync(functools.partial(call, *arguments, **options), limiter=self._asking)

    async def draw(self, call: Callable[..., Value], *arguments: Any, **options: Any) -> Value:
        return await to_thread.run_sync(functools.partial(call, *arguments, **options), limiter=self._drawing)

    def window_or(self, asked: str | None) -> str | None:
        """The window for a picture; raises `UsageError` if the one asked for is none."""
        Query(window=asked)
        return asked or self._window

    def discreet(self, message: str) -> str:
        """Advice names the index's folder, which is for the server's own terminal to show."""
        return message.replace(f"--index {shlex.quote(str(self.index.folder))}", "--index DIR")

    def edition(self) -> str:
        return self.index.browse(ids=[]).edition

    def overview(self) -> Overview:
        edition = self.edition()
        if not self._overview or self._overview.edition != edition:
            info = self.index.info()
            held = [method["name"] for method in info["methods"]]
            checked = (
                [f"{info['default_method']} > keypoints"]
                if held and "keypoints" not in info["default_method"]
                else []
            )
            self._overview = Overview(
                info["images"],
                edition,
                list(
                    dict.fromkeys(
                        [*held, *checked, *(part for each in info["methods"] for part in each["descriptors"])]
                    )
                ),
                info["default_method"],
                [*info["fields"], "folder"],
                info["text"],
                info["folders"],
            )
        return self._overview

    async def check_method(self, method: str | None) -> None:
        """`Index` refuses descriptors that it lacks, but would fit and store any new embedding of the rest."""
        embeds = method and re.search(r"embed\s*\(", method, re.IGNORECASE)
        if embeds and method not in (await self.ask(self.overview)).methods:
            raise UsageError("The server builds no new embedding; add it with `lookalike index --method`.")


async def _service(request: Request) -> Service:
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]

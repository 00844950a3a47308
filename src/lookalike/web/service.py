"""What the routes share: the index, the uploads, the jobs, and the threads that work on them."""

import functools
import math
import os
import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, HTTPException, Request

from lookalike import Advice, Hit, Index, NoIndex, Query, Results, UsageError

from .indexer import Indexer
from .jobs import GONE, Jobs, Status
from .options import INDEXED
from .overview import Overview, overview_of
from .recent import Recent
from .searchers import Searchers
from .settings import Settings
from .uploads import NAME, Uploads

Value = TypeVar("Value")
LEFT = "That picture is no longer in the index."
_MAX_SEARCHES, _MAX_HITS = 100, 20_000
_MAX_TASKS = 16


class Picture(NamedTuple):
    image: int | bytes
    """Never a `str`, which `Index` would take for a path on the server."""
    frame: int | None


class Service:
    def __init__(self, index: Index, settings: Settings, view: str, indexer: Indexer | None) -> None:
        self.settings, self.synonyms, self._view = settings, settings.synonyms, view
        self.index, self.uploads, self.jobs = index, Uploads(), Jobs()
        self.searches = Recent[Results](GONE, _MAX_SEARCHES, _MAX_HITS)
        self.indexer = indexer
        """Only the owner's app has one."""
        self.task: Status | None = None
        self._overview = Overview()
        self.looked_at = -math.inf
        """When the overview was last asked for."""
        # Separate queues, so that neither a screenful of new thumbnails nor a long task holds up a search.
        threads = min(8, max(2, os.cpu_count() or 1))
        self.ask, self.draw = _Queue(threads), _Queue(threads)
        self.work, self.change = _Queue(_MAX_TASKS), _Queue(1)
        self.search = Searchers(index, settings.workers, self.ask)

    def window_or(self, asked: str | None) -> str | None:
        """The window for a picture; raises `UsageError` if the one asked for is none."""
        Query(window=asked)
        return asked or self.settings.window

    def discreet(self, message: str) -> str:
        """A message without the index's folder, which only the server's own terminal may show."""
        text: str = message
        for folder in sorted(map(str, self.index.folders), key=len, reverse=True):
            text = text.replace(f"--index {shlex.quote(folder)}", "--index DIR")
            text = text.replace(f"no index at {folder};", "no index;")
        return message.worded(text) if isinstance(message, Advice) else text

    def overview(self) -> Overview:
        try:
            if (edition := self.index.edition()) != self._overview.edition:
                self._overview = overview_of(self.index, edition)
        except NoIndex:
            self._overview = Overview()
        activity = replace(self.indexer.activity, task=self.task) if self.indexer else None
        return replace(
            self._overview,
            activity=activity,
            view=self._view,
            copies=self.settings.gives_copies,
            originals=self.settings.originals,
            max_upload_bytes=self.settings.max_body_bytes,
        )

    def require_copies(self, what: str) -> None:
        if not self.settings.gives_copies:
            raise HTTPException(403, f"{what} needs a server that was started with --originals.")

    async def check_method(self, method: str | None) -> None:
        """`Index` refuses descriptors that it lacks, but would fit and store any new embedding of the rest."""
        embeds = method and re.search(r"embed\s*\(", method, re.IGNORECASE)
        if embeds and method not in (await self.ask(self.overview)).methods:
            raise UsageError(
                Advice.of(
                    "The server builds no new embedding", "command", "add it with `lookalike index --method`"
                )
            )

    def picture(self, name: str) -> Picture | None:
        """What a request means by `name`; None if it names a content that the index no longer holds."""
        if not (match := re.fullmatch(f"(?:({NAME})|{INDEXED})(?::([0-9]{{1,9}}))?", name)):
            raise UsageError(
                f"{name!r} is not the id of an image or an upload; to use a file, send its bytes."
            )
        upload, id, content, frame = match.groups()
        image = (
            self.uploads.get(upload)
            if upload
            else self.index.locate(content, int(id))
            if content
            else int(id)
        )
        return None if image is None else Picture(image, int(frame) if frame else None)

    def id_of(self, name: str) -> int:
        picture = self.picture(name)
        if not picture or isinstance(picture.image, bytes):
            raise HTTPException(404, LEFT)
        return picture.image

    def ids_of(self, names: Iterable[str]) -> list[int]:
        """The ids that these names mean, without those that have left the index."""
        return [each.image for each in map(self.picture, names) if each and isinstance(each.image, int)]

    def hits(self, ids: Iterable[int] = (), paths: Iterable[str] = ()) -> list[Hit]:
        """Hits for those of these files that are still there."""
        ids, paths = list(dict.fromkeys(ids)), list(dict.fromkeys(paths))
        return self.index.browse(ids=ids, paths=paths, limit=len(ids) + len(paths))


class _Queue:
    """Runs calls on at most so many threads."""

    def __init__(self, threads: int) -> None:
        self._limiter = CapacityLimiter(threads)

    async def __call__(self, call: Callable[..., Value], *arguments: Any, **options: Any) -> Value:
        """Only a stop cancels a call, and it must not wait for one that waits for another program's run."""
        whole = functools.partial(call, *arguments, **options)
        return await to_thread.run_sync(whole, abandon_on_cancel=True, limiter=self._limiter)


async def _service(request: Request) -> Service:
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]

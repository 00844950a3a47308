"""A part's side of a call: it answers questions from one snapshot. A question is a function of a `Session`."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..advice import Advice
from ..catalogue import Catalogue, Snapshots
from ..errors import IndexAway, LookalikeError, NoIndex
from ..progress import Progress, no_progress
from ..search.results import Hit
from ..totals import Figures, Totals

Ids = TypeVar("Ids", int, np.ndarray)
Question = Callable[..., Any]


def away(name: str, why: str) -> IndexAway:
    remedy = "bring it back, or give --partial for an answer without it"
    return IndexAway(Advice.of(f"{name} is away: {why}", "command", remedy))


@dataclass
class Session:
    """The ids of files, contents and frames leave a part as `id * parts + place`, so each names its part."""

    catalogue: Catalogue
    place: int
    parts: int
    lasting: dict[Hashable, Any]
    """What the part keeps between calls."""
    progress: Progress
    totals: Totals = field(default_factory=Totals)
    kept: dict[str, Any] = field(default_factory=dict)
    """What this call's earlier questions have worked out."""

    def joint(self, ids: Ids) -> Ids:
        return ids * self.parts + self.place

    def own(self, ids: Ids) -> Ids:
        return ids // self.parts

    def sent(self, hit: Hit) -> Hit:
        """The hit, changed to have joint ids."""
        content = self.catalogue.fields.content_of(hit.content or "")
        assert content
        hit.id, hit.index, hit.content = self.joint(hit.id), self.place, self.token_of(content)
        return hit

    def token_of(self, content: int) -> str:
        return self.catalogue.fields.token_of(self.joint(content))


class Request(NamedTuple):
    call: int
    """Which of the caller's calls it belongs to."""
    is_first: bool
    is_last: bool
    question: Question
    arguments: tuple[Any, ...]
    totals: Figures


class Reply(NamedTuple):
    answer: Any
    """Or the `LookalikeError` that it raised."""
    figures: Figures
    """The part's share of each total that was used."""
    absent: set[str]
    """The fields that were asked for, and that it lacks."""
    fields: list[str]
    """Those that it has, if any is absent."""


class Part:
    def __init__(self, folder: Path, name: str, place: int, parts: int) -> None:
        self.name, self._place, self._parts = name, place, parts
        self._snapshots, self._lasting = Snapshots(folder), dict[Hashable, Any]()
        self._open: dict[int, tuple[Session, ExitStack]] = {}

    def answer(self, request: Request, progress: Progress = no_progress) -> Reply:
        try:
            session = self._session(request, progress)
        except LookalikeError as error:
            return Reply(error, {}, set(), [])
        session.totals.known, fields = request.totals, session.catalogue.fields
        try:
            try:
                answer = request.question(session, *request.arguments)
            except LookalikeError as error:
                answer = error
            absent = set(fields.absent or ())
            return Reply(answer, dict(session.totals.own), absent, fields.names() if absent else [])
        finally:
            if request.is_last:
                self.end(request.call)

    def _session(self, request: Request, progress: Progress) -> Session:
        if request.is_first:
            snapshot = ExitStack()
            try:
                catalogue = snapshot.enter_context(self._snapshots.take())
            except NoIndex:
                raise away(self.name, "its folder holds no index") from None
            catalogue.fields.absent = set()
            session = Session(catalogue, self._place, self._parts, self._lasting, progress)
            self._open[request.call] = session, snapshot
        if request.call not in self._open:
            raise away(self.name, "it was restarted while it answered")
        return self._open[request.call][0]

    def send(self, request: Request, progress: Progress) -> Callable[[], Reply]:
        """As a `Link` in the caller's process."""
        return lambda: self.answer(request, progress)

    def end(self, call: int) -> None:
        if held := self._open.pop(call, None):
            held[1].close()

    def close(self) -> None:
        self._snapshots.close()
        self._lasting.clear()

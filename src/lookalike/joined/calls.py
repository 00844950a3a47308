"""The caller's side of a call: it puts questions to all parts at once."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..catalogue.fields import no_field
from ..errors import IndexAway, LookalikeError
from ..progress import Progress
from ..totals import Figures, combined
from .parts import Question, Reply, Request

_MAX_ROUNDS = 12
"""Each round settles at least one total, and few depend on each other."""
_numbers = itertools.count()


class Link(Protocol):
    """The way to a part."""

    name: str

    def send(self, request: Request, progress: Progress) -> Callable[[], Reply]:
        """Start it answering. The result waits for the reply, and raises `IndexAway` if none can come."""

    def end(self, call: int) -> None: ...

    def close(self) -> None: ...


class Call:
    """Each part answers all of its questions from one snapshot."""

    def __init__(self, links: Mapping[int, Link], parts: int, folder: Path, progress: Progress) -> None:
        self.links, self.parts, self.folder = links, parts, folder
        self.away: set[int] = set()
        self._number, self._progress = next(_numbers), progress
        self._begun, self._totals = set[int](), dict[Any, Any]()

    def ask(self, question: Question, *arguments: Any, last: bool = False) -> dict[int, Any]:
        """Each part's answer, by its place. After the `last` question, they let their snapshots go."""
        return self.ask_each(question, dict.fromkeys(self.links, arguments), last)

    def ask_each(
        self, question: Question, arguments: Mapping[int, tuple[Any, ...]], last: bool = False
    ) -> dict[int, Any]:
        """Only the parts that have arguments are asked."""
        return self._answers(self._replies(question, arguments, last))

    def ask_owner(self, question: Question, id: int, *arguments: Any) -> Any:
        """The answer of the part that has this joint id; None if that is left out."""
        place = id % self.parts
        asked = {place: (id // self.parts, *arguments)} if place in self.links else {}
        return self.ask_each(question, asked, last=True).get(place)

    def ask_owners(self, question: Question, ids: np.ndarray, *arguments: Any) -> np.ndarray:
        """A row for each of these joint ids, from a question that takes a part's own."""
        places = ids % self.parts
        asked = {place: (own, *arguments) for place, own in self.by_owner(ids).items()}
        rows = np.concatenate(list(self.ask_each(question, asked).values()))
        return rows[np.argsort(np.argsort(places, kind="stable"))]

    def by_owner(self, ids: Iterable[int] | np.ndarray) -> dict[int, np.ndarray]:
        """By rising place, each part's own ids."""
        own, places = np.divmod(np.fromiter(ids, np.int64), self.parts)
        return {place: own[places == place] for place in np.unique(places).tolist() if place in self.links}

    def settle(self, question: Question, *arguments: Any) -> dict[int, Any]:
        """Ask again until the totals that the parts use stay the same. Only then does an error count."""
        for _ in range(_MAX_ROUNDS):
            replies = self._replies(question, dict.fromkeys(self.links, arguments), last=False)
            totals: Figures = combined(each.figures for each in replies.values())
            if totals == self._totals:
                break
            self._totals = dict(totals)
        return self._answers(replies)

    def _replies(
        self, question: Question, arguments: Mapping[int, tuple[Any, ...]], last: bool
    ) -> dict[int, Reply]:
        waiting, replies = {}, {}
        for place, own in arguments.items():
            request = Request(self._number, place not in self._begun, last, question, own, self._totals)
            self._begun.add(place)
            waiting[place] = self.links[place].send(request, self._progress)
        for place, reply in waiting.items():
            try:
                replies[place] = reply()
            except IndexAway as error:
                replies[place] = Reply(error, {}, set(), [])
            if last:
                self._begun.discard(place)
        away = {place: each.answer for place, each in replies.items() if isinstance(each.answer, IndexAway)}
        self.away |= away.keys()
        self._begun -= away.keys()
        if away:
            raise next(iter(away.values()))
        return replies

    def _answers(self, replies: dict[int, Reply]) -> dict[int, Any]:
        """A field is unknown only if every part lacks it."""
        if replies and replies.keys() == self.links.keys():
            for name in sorted(set.intersection(*(each.absent for each in replies.values()))):
                raise no_field(name, sorted({name for each in replies.values() for name in each.fields}))
        for each in replies.values():
            if isinstance(each.answer, LookalikeError):
                raise each.answer
        return {place: each.answer for place, each in replies.items()}

    def end(self) -> None:
        for place in self._begun:
            self.links[place].end(self._number)
        self._begun, self._totals = set(), {}

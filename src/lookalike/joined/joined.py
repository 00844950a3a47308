"""What `Index` delegates to when it stands for several indexes, or for shards."""

import io
import numbers
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from .. import storage
from ..arguments import listed, listed_paths
from ..catalogue.shards import LAYOUT_FILE, Layout
from ..collection.entries import Entry, jpeg_of
from ..collection.facets import Synonyms
from ..collection.lists import PictureList, picture_list
from ..collection.pages import Page
from ..disk import PathLike
from ..duplicates.results import Duplicates, Lookup
from ..errors import IndexAway, UsageError
from ..identify.results import Identifications
from ..images import Source, Window, decode
from ..progress import Progress, log_notes, no_progress
from ..search.each import Searcher as EachSearcher
from ..search.query import Query, check_complete
from ..search.results import Results
from ..search.text import synonym_lines
from . import collection, overview
from .calls import Call, Link
from .collection import InForce
from .parts import Part
from .searching import Searcher

Result = TypeVar("Result")


class Joined:
    def __init__(self, folders: Sequence[Path], partial: bool) -> None:
        self._folders, self._partial = folders, partial
        self._searcher, self._linking = Searcher(), threading.Lock()
        self._links: list[Link] = []

    def _linked(self) -> list[Link]:
        with self._linking:
            self._links = self._links or _links_to(self._folders)
            return self._links

    def close(self) -> None:
        with self._linking:
            links, self._links, self._searcher = self._links, [], Searcher()
        for link in links:
            link.close()

    def _folder(self) -> Path:
        """One that is there, for a walk of a query's folder to keep out of."""
        return next((each for each in self._folders if storage.is_dir(str(each))), self._folders[0])

    def run(
        self, work: Callable[[Call], Result], progress: Progress | None = None
    ) -> tuple[Result, list[str]]:
        """Its result, and a note on each part that is away. If a partial answer will do, it begins again without."""
        every = self._linked()
        links, notes = dict(enumerate(every)), list[str]()
        while True:
            call = Call(links, len(every), self._folder(), progress or no_progress)
            try:
                return work(call), notes
            except IndexAway:
                if not self._partial or not call.away or call.away == links.keys():
                    raise
                notes += [
                    f"{links[place].name} is away, so its pictures are left out."
                    for place in sorted(call.away)
                ]
                links = {place: link for place, link in links.items() if place not in call.away}
            finally:
                call.end()

    def _result(self, work: Callable[[Call], Result]) -> Result:
        return self.run(work)[0]

    def _search(self, query: Query, images: Sequence[Any]) -> Results:
        results, away = self.run(lambda call: self._searcher.search(call, query, images))
        results.notes += away
        return results

    def search(self, query: Query) -> Results:
        check_complete(query)
        query = _portable(query)
        results = self._search(query, query.images)
        log_notes(results.notes)
        return results

    @contextmanager
    def searcher(self, query: Query) -> Iterator[EachSearcher]:
        query = _portable(query, images=())
        notes, away = self.run(lambda call: self._searcher.check(call, query))
        yield EachSearcher(lambda image: self._search(query, [_read(image)]), notes + away, self._folder())

    def browse(self, where: Any, text: str | None, synonyms: Synonyms, *arguments: Any) -> Page:
        given = _in_force(where, text, synonyms)
        return self._result(lambda call: collection.browse(call, given, *arguments))

    def values(self, where: Any, text: str | None, synonyms: Synonyms, *arguments: Any) -> dict[Any, int]:
        given = _in_force(where, text, synonyms)
        return self._result(lambda call: collection.values(call, given, *arguments))

    def identify(self, photos: Sequence[Any], progress: Progress) -> Identifications:
        from .copies import identify

        photos = [_read(each) for each in photos]
        found, away = self.run(lambda call: identify(call, photos, progress), progress)
        found.notes += away
        log_notes(away)
        return found

    def look_up(self, images: Sequence[Any], progress: Progress | None) -> Lookup:
        from .copies import look_up

        is_path = [isinstance(each, str | os.PathLike) for each in images]
        images = [
            storage.absolute(*listed_paths(e)) if p else _read(e)
            for e, p in zip(images, is_path, strict=True)
        ]
        try:
            found, away = self.run(lambda call: look_up(call, images), progress)
        except UsageError as error:
            if all(map(storage.lexists, (each for each in images if isinstance(each, str)))):
                raise UsageError(f"{error} For shards, their nodes must see it too.") from None
            raise
        found.notes += away
        return found

    def identical(self, where: Any) -> Duplicates:
        from .copies import identical

        found, away = self.run(lambda call: identical(call, _in_force(where)[0]))
        found.notes += away
        log_notes(found.notes)
        return found

    def count(self) -> int:
        return self._result(overview.count)

    def info(self) -> dict[str, Any]:
        found, away = self.run(overview.info)
        log_notes(away)
        return found

    def edition(self, files: bool) -> str:
        return self._result(lambda call: overview.joint_edition(call, files))

    def _ask(self, question: Callable[..., Any], *arguments: Any) -> Sequence[Any]:
        return [*self._result(lambda call: call.ask(question, *arguments, last=True)).values()]

    def check_field(self, name: str) -> None:
        self._ask(collection.check_field, name)

    def check_output(self, path: PathLike, inputs: Sequence[PathLike]) -> None:
        inputs = [*inputs, *(folder / LAYOUT_FILE for folder in self._folders)]
        self._ask(
            collection.check_own_output, os.path.abspath(path), [os.path.abspath(each) for each in inputs]
        )

    def metadata(self, image: Source) -> dict[str, Any]:
        return self._ask(collection.with_keyed, decode(image).metadata)[0]

    def get(self, key: str) -> Entry | None:
        return next(filter(None, self._ask(collection.keyed_entry, key)), None)

    def locate(self, content: str, id: int | None) -> int | None:
        return self._result(lambda call: collection.locate(call, content, id))

    def image(self, id: int, frame: int | None) -> Entry:
        return self._result(lambda call: collection.of_entry(call, collection.entry, id, frame))

    def thumbnail(self, id: int | Source, side: int, frame: int | None, window: Window | None) -> bytes:
        if not isinstance(id, numbers.Integral | int):
            return jpeg_of(id, side, frame, window)
        return self._result(
            lambda call: collection.of_entry(call, collection.thumbnail, int(id), side, frame, window)
        )

    def list(self, where: Any, text: str | None, synonyms: Synonyms, *arguments: Any) -> PictureList:
        given = _in_force(where, text, synonyms)
        hits, away = self.run(lambda call: collection.list_hits(call, given, *arguments))
        return picture_list(hits, text, away)


def _in_force(where: Any, text: str | None = None, synonyms: Synonyms = None) -> InForce:
    """In a form that can be asked again, and on another machine."""
    return where if isinstance(where, Mapping) else listed(where), text, list(synonym_lines(synonyms))


def _portable(query: Query, images: Sequence[Any] | None = None) -> Query:
    where, _, synonyms = _in_force(query.where, None, query.synonyms)
    liked, unliked = (
        [_read(each) for each in given]
        for given in (query.images if images is None else images, query.unlike)
    )
    return replace(query, images=liked, unlike=unliked, where=where, synonyms=synonyms)


def _read(image: Any) -> Any:
    return image.read() if isinstance(image, io.IOBase) else image


def _links_to(folders: Sequence[Path]) -> list[Link]:
    layouts = {folder: Layout.read(folder) for folder in folders}
    parts, links = sum(len(each.nodes) if each else 1 for each in layouts.values()), list[Link]()
    for number, (folder, layout) in enumerate(layouts.items(), 1):
        if layout:
            from .shards import shard_links

            links += shard_links(folder, layout, len(links), parts)
        else:
            links.append(Part(folder, f"Index {number} ({folder.name})", len(links), parts))
    return links

"""TREC qrels and run files."""

import math
import os
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from ..disk import PathLike
from ..errors import LookalikeError
from ..metadata.paths import PathFinder
from ..metadata.text_files import not_text

_QRELS = "QUERY 0 IMAGE RELEVANCE"
_RUN = "QUERY Q0 IMAGE RANK SCORE TAG"
IGNORED = -1
"""The grade of an image that is neither right nor wrong."""


class Line(NamedTuple):
    query: str
    image: str
    """Empty if the line only says that the query is asked."""
    number: float
    """A grade or a score."""


class Judged(NamedTuple):
    relevant: np.ndarray
    ignored: np.ndarray


class Ranked(NamedTuple):
    """The places of some images, best first."""

    images: np.ndarray
    scores: np.ndarray

    def among(self, mask: np.ndarray) -> "Ranked":
        kept = mask[self.images]
        return Ranked(self.images[kept], self.scores[kept])


def _shared_parts(paths: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """The parts of the folder that the paths share, which has none if they are on two drives, and of the rest."""
    parts = [path.split(os.path.sep) for path in paths]
    shared = []
    for names in zip(*(each[:-1] for each in parts), strict=False):
        if len(set(names)) > 1:
            break
        shared.append(names[0])
    return shared, [each[len(shared) :] for each in parts]


def identifiers(paths: Sequence[str]) -> list[str]:
    """Each path below the folder that they share, percent-encoded so that it is one word."""
    return [quote(os.fsencode("/".join(parts))) for parts in _shared_parts(paths)[1]]


class Names:
    """Finds an image or a query by its identifier, or by any ending of its path with or without the extension."""

    def __init__(self, paths: Sequence[str], given: Sequence[str] = ()) -> None:
        """A path is repeated for each of its boxes. They are `a.jpg#1` and so on, unless a name is `given`."""
        self._paths, self._finder = paths, PathFinder(paths, "/".join(_shared_parts(paths)[0]))
        self.identifiers, counts, seen = identifiers(paths), Counter(paths), Counter[str]()
        for place, (path, name) in enumerate(zip(paths, given, strict=False)):
            seen[path] += 1
            if name:
                self.identifiers[place] = quote(os.fsencode(name))
            elif counts[path] > 1:
                self.identifiers[place] += f"#{seen[path]}"
        self._known: dict[str, int | None] = {name: place for place, name in enumerate(self.identifiers)}
        self._known |= {name: place for place, name in enumerate(given) if name}

    def find(self, name: str) -> int | None:
        if name not in self._known:
            found = self._finder.find([name, unquote(name, errors="surrogateescape")])
            places = next(iter(found.values()), [])
            if len(places) > 1:
                first, second = (self._paths[place] for place in places[:2])
                if first == second:
                    raise LookalikeError(
                        f"{name} has several boxes; name one, such as {self.identifiers[places[0]]}."
                    )
                raise LookalikeError(f"{name} could be {first} or {second}; give more of its path.")
            self._known[name] = places[0] if places else None
        return self._known[name]


class Reader:
    """Gives queries and images as their places."""

    def __init__(self, queries: Names, images: Names, notes: list[str]) -> None:
        self._queries, self._images, self._notes = queries, images, notes

    def qrels(self, lines: Iterable[Line], path: PathLike) -> dict[int, Judged]:
        """Of every query that is named, even if nothing is relevant to it."""
        judged: dict[int, tuple[array[int], array[int]]] = defaultdict(lambda: (array("i"), array("i")))
        for query, image, _, grade in self._found(lines, path):
            relevant, ignored = judged[query]
            if image is not None and (grade > 0 or grade == IGNORED):
                (relevant if grade > 0 else ignored).append(image)
        return {query: Judged(*map(np.array, lists)) for query, lists in judged.items()}

    def run(self, path: PathLike) -> dict[int, Ranked]:
        """Each query's images as trec_eval orders them: by falling score, then by falling name."""
        lines: dict[int, tuple[array[int], array[float]]] = defaultdict(lambda: (array("i"), array("d")))
        names = {}
        for query, image, name, score in self._found(run_lines(path), path):
            if image is not None:
                lines[query][0].append(image)
                lines[query][1].append(score)
                names[image] = name
        alphabetical = np.zeros(max(names) + 1, int)
        alphabetical[sorted(names, key=names.__getitem__)] = np.arange(len(names))
        rankings = {}
        for query, columns in lines.items():
            images, scores = map(np.array, columns)
            if len(twice := np.flatnonzero(np.bincount(images) > 1)):
                raise LookalikeError(f"{path} lists {names[twice[0]]} twice for one query; keep one line.")
            order = np.lexsort((alphabetical[images], scores))[::-1]
            rankings[query] = Ranked(images[order], scores[order])
        return rankings

    def _found(self, lines: Iterable[Line], path: PathLike) -> Iterator[tuple[int, int | None, str, float]]:
        """(query, image, the image's name, the number) for each line that names a query."""
        used, ignored, example = 0, 0, ""
        for query_name, name, value in lines:
            query, image = self._queries.find(query_name), self._images.find(name) if name else None
            if query is None or (name and image is None):
                ignored, example = ignored + 1, example or (query_name if query is None else name)
            if query is not None:
                used += image is not None
                yield query, image, name, value
        if not used:
            raise LookalikeError(
                f"No line of {path} names a query and an image under evaluation; name them by file name or path."
            )
        if ignored:
            self._notes.append(
                f"Ignoring {ignored:,} of the lines of {path}: they name images that are not under "
                f"evaluation, such as {example}."
            )


def qrels_lines(path: PathLike) -> Iterator[Line]:
    return _fields(path, _QRELS, "RELEVANCE")


def run_lines(path: PathLike) -> Iterator[Line]:
    return _fields(path, _RUN, "SCORE")


def _fields(path: PathLike, form: str, number: str) -> Iterator[Line]:
    width, column = len(form.split()), form.split().index(number)
    try:
        with open(path, encoding="utf-8-sig") as lines:
            for count, fields in enumerate(map(str.split, lines), 1):
                if not fields or fields[0].startswith("#"):
                    continue
                value = number_in(fields[column]) if len(fields) == width else math.nan
                if math.isnan(value):
                    raise LookalikeError(f"Cannot read line {count} of {path}; write it as {form}.")
                yield Line(fields[0], fields[2], value)
    except UnicodeDecodeError as error:
        raise not_text(error.object, path) from None
    except OSError as error:
        raise LookalikeError(f"Cannot read {path}: {error.strerror}.") from None


def number_in(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


class Writer(ExitStack):
    """Writes `qrels.txt` and a run for each method, query by query."""

    def __init__(
        self,
        folder: Path,
        methods: Sequence[str],
        queries: Names,
        images: Names,
        check_output: Callable[[Path], None],
    ) -> None:
        super().__init__()
        self._queries, self._images = queries.identifiers, images.identifiers
        self._tags = {
            method: f"{number}-{'_'.join(re.findall('[a-z0-9.-]+', method.lower()))[:80]}"
            for number, method in enumerate(methods, 1)
        }
        paths = [folder / "qrels.txt", *(folder / f"{tag}.run" for tag in self._tags.values())]
        for path in paths:
            check_output(path)
        folder.mkdir(parents=True, exist_ok=True)
        self._qrels, *runs = (self.enter_context(path.open("w", encoding="utf-8")) for path in paths)
        self._runs = dict(zip(methods, runs, strict=True))

    def judgements(self, query: int, judged: Judged) -> None:
        """A query with nothing to find gets no line, or trec_eval would average it in as 0."""
        asked = self._queries[query]
        for images, grade in zip(judged, (1, IGNORED), strict=True) if len(judged.relevant) else ():
            self._qrels.write(
                "".join(f"{asked} 0 {self._images[image]} {grade}\n" for image in images.tolist())
            )

    def ranking(self, method: str, query: int, ranked: Ranked) -> None:
        """GAP needs the first score. The others count down from it, since trec_eval would reorder tied ones."""
        asked, tag = self._queries[query], self._tags[method]
        first = float(ranked.scores[0]) if len(ranked.scores) else 0
        self._runs[method].write(
            "".join(
                f"{asked} Q0 {self._images[image]} {place + 1} {int(first) - 1 - place if place else first} {tag}\n"
                for place, image in enumerate(ranked.images.tolist())
            )
        )

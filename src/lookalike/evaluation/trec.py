"""TREC qrels and run files."""

import math
import os
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from ..errors import LookalikeError
from ..metadata.paths import PathFinder
from .options import PathLike

_QRELS = "QUERY 0 IMAGE RELEVANCE"
_RUN = "QUERY Q0 IMAGE RANK SCORE TAG"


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
    """Finds an image by its identifier, or by any ending of its path with or without the extension."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths, self._finder = paths, PathFinder(paths, "/".join(_shared_parts(paths)[0]))
        self._known: dict[str, int | None] = {name: place for place, name in enumerate(identifiers(paths))}

    def find(self, name: str) -> int | None:
        if name not in self._known:
            found = self._finder.find([name, unquote(name, errors="surrogateescape")])
            places = next(iter(found.values()), [])
            if len(places) > 1:
                first, second = (self._paths[place] for place in places[:2])
                raise LookalikeError(f"{name} could be {first} or {second}; give more of its path.")
            self._known[name] = places[0] if places else None
        return self._known[name]


class Reader:
    """Gives queries and images as places in the two lists of paths."""

    def __init__(self, queries: Sequence[str], images: Sequence[str], notes: list[str]) -> None:
        self._queries, self._images, self._notes = Names(queries), Names(images), notes

    def qrels(self, path: PathLike) -> dict[int, np.ndarray]:
        """Each query's relevant images."""
        relevant: dict[int, array[int]] = defaultdict(lambda: array("i"))
        for query, image, _, grade in self._lines(path, _QRELS, "RELEVANCE"):
            if grade > 0:
                relevant[query].append(image)
        return {query: np.array(images) for query, images in relevant.items()}

    def run(self, path: PathLike) -> dict[int, np.ndarray]:
        """Each query's images as trec_eval orders them: by falling score, then by falling name."""
        lines: dict[int, tuple[array[int], array[float]]] = defaultdict(lambda: (array("i"), array("d")))
        names = {}
        for query, image, name, score in self._lines(path, _RUN, "SCORE"):
            lines[query][0].append(image)
            lines[query][1].append(score)
            names[image] = name
        alphabetical = np.zeros(max(names) + 1, int)
        alphabetical[sorted(names, key=names.__getitem__)] = np.arange(len(names))
        rankings = {}
        for query, (listed, scores) in lines.items():
            images = np.array(listed)
            if len(twice := np.flatnonzero(np.bincount(images) > 1)):
                raise LookalikeError(f"{path} lists {names[twice[0]]} twice for one query; keep one line.")
            rankings[query] = images[np.lexsort((alphabetical[images], scores))[::-1]]
        return rankings

    def _lines(self, path: PathLike, form: str, number: str) -> Iterator[tuple[int, int, str, float]]:
        """(query, image, the image's name, the number) for each line that names both."""
        used, ignored, example = 0, 0, ""
        for query_name, name, value in _fields(path, form, number):
            query, image = self._queries.find(query_name), self._images.find(name)
            if query is None or image is None:
                ignored, example = ignored + 1, example or (query_name if query is None else name)
            else:
                used += 1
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


def _fields(path: PathLike, form: str, number: str) -> Iterator[tuple[str, str, float]]:
    width, column = len(form.split()), form.split().index(number)
    try:
        with open(path, encoding="utf-8-sig") as lines:
            for count, fields in enumerate(map(str.split, lines), 1):
                if not fields or fields[0].startswith("#"):
                    continue
                value = _number(fields[column]) if len(fields) == width else math.nan
                if math.isnan(value):
                    raise LookalikeError(f"Cannot read line {count} of {path}; write it as {form}.")
                yield fields[0], fields[2], value
    except UnicodeDecodeError:
        raise LookalikeError(f"The encoding of {path} is not UTF-8; save it as UTF-8.") from None
    except OSError as error:
        raise LookalikeError(f"Cannot read {path}: {error.strerror}.") from None


def _number(text: str) -> float:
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
        queries: Sequence[str],
        images: Sequence[str],
        check_output: Callable[[Path], None],
    ) -> None:
        super().__init__()
        self._queries, self._images = identifiers(queries), identifiers(images)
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

    def judgements(self, query: int, relevant: np.ndarray) -> None:
        asked = self._queries[query]
        self._qrels.write("".join(f"{asked} 0 {self._images[image]} 1\n" for image in relevant.tolist()))

    def ranking(self, method: str, query: int, images: np.ndarray) -> None:
        """The scores count down, since trec_eval would reorder tied ones by name."""
        asked, tag, count = self._queries[query], self._tags[method], len(images)
        self._runs[method].write(
            "".join(
                f"{asked} Q0 {self._images[image]} {place + 1} {count - place} {tag}\n"
                for place, image in enumerate(images.tolist())
            )
        )

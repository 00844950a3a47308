"""What a search answers. The command line, Python and HTTP all give these."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..catalogue.fields import OF_PATH, field_name, folded
from ..disk import PathLike
from ..errors import LookalikeError
from ..images import GivenWindow
from ..plots.tiles import Tile
from ..rerankers import Region
from ..spreadsheet import csv_bytes
from ..storage import key_of
from .copying import Copier, Copies


@dataclass
class Hit:
    """A file that a search found.

    Attributes
    ----------
    path : str
    score : float
        Higher is more alike.
    metadata : dict
        The file's own fields, and those of tables.
    id : int
        The file's number in this index. The id, or the hit itself, can be given in place of an image.
    offline : bool
        Whether its folder is out of reach.
    distance : float or None
        The first stage's distance, which a cut-off applies to. For words or colours alone, 1 − `score`.
    frame : int or None
        In a file of several frames, the one that matched best, from 0 in the file's order.
    time : float or None
        In a video, the seconds at which that frame shows.
    slices : int or None
        How many slices the series has, if this file stands for one of several.
    matches : list of dict or None
        For a query of several slices, its best matches here. Each has a `distance`, a `path` and a `query`
        path, with a `frame` and a `query_frame` where those files have several.
    words : list of dict or None
        How its text matched: each `word` of the query with the `field` that has it, the `synonym` if that
        is what stands there, and `denied` if the text denies it. A word that was read in the picture has the
        field "the picture", its `region` and, in a file of several, its `frame`.
    orientation : str or None
        What turns this picture into the query, where that was verified; "upright" only with `any_orientation`.
    region : (x, y, width, height) or None
        Where in this picture the query was found or, with `objects`, what is most like it. For words
        alone, where they stand in it.
    contributions : dict or None
        With `explain`: what each descriptor, the words and the colours added to the similarity.
    raw : str or None
        The camera RAW file of the same shot.
    clip : str or None
        The clip of a Live Photo.
    content : str or None
        This index's name for the file's bytes. It stays when the file is renamed, and changes when it is replaced.
    key : str or None
        What it was `put` under. Its `path` is then `key://` and the key.
    index : int or None
        Of several indexes or shards, the one that holds it, from 0.

    Examples
    --------
    >>> hit = index.search("photos/birds/0.png")[0]
    >>> os.path.basename(hit.path), hit.score, hit.metadata["format"]
    ('0.png', 1.0, 'PNG')
    """

    path: str
    score: float
    metadata: dict[str, Any]
    id: int
    offline: bool = False
    distance: float | None = None
    orientation: str | None = None
    region: Region | None = None
    contributions: dict[str, float] | None = None
    raw: str | None = None
    frame: int | None = None
    time: float | None = None
    slices: int | None = None
    matches: list[dict[str, Any]] | None = None
    words: list[dict[str, Any]] | None = None
    clip: str | None = None
    content: str | None = None
    key: str | None = None
    index: int | None = None

    def __post_init__(self) -> None:
        self.key = key_of(self.path)

    def as_dict(self) -> dict[str, Any]:
        """The hit as it stands in JSON, without the attributes that are None."""
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def remarks(self) -> list[str]:
        """In words, what a reader should know besides the path."""
        remarks = {
            "offline": self.offline,
            "with RAW": self.raw,
            "with clip": self.clip,
            f"frame {self.frame}": self.frame is not None and self.time is None,
            f"at {_clock(self.time or 0)}": self.time is not None,
            f"best of {self.slices} slices": self.slices,
            str(self.orientation): self.orientation not in (None, "upright"),
        }
        return [text for text, applies in remarks.items() if applies]

    @property
    def matched(self) -> str:
        """Its `words` in one line, such as "kidney as renal in caption"."""
        by_field: dict[str, list[str]] = {}
        for match in self.words or []:
            synonym = f" as {match['synonym']}" if "synonym" in match else ""
            denied = " (denied)" if "denied" in match else ""
            by_field.setdefault(match["field"], []).append(f"{match['word']}{synonym}{denied}")
        return "; ".join(f"{', '.join(words)} in {field}" for field, words in by_field.items())

    def value(self, field: str) -> Any:
        """A field's value, or None. Unlike `metadata`, it also knows `folder` and `name`.

        Parameters
        ----------
        field : str

        Examples
        --------
        >>> index.search("photos/birds/0.png")[0].value("name")
        '0.png'
        """
        name, of_path = field_name(field), dict(zip(OF_PATH, os.path.split(self.path), strict=True))
        return self.metadata.get(name, of_path.get(name))

    def _tile(self, rank: str, show: Sequence[str] = ()) -> Tile:
        title = "   ".join([f"{rank}{self.score:.3f}", *self.remarks])
        note = "; ".join(str(value) for value in map(self.value, show) if value is not None)
        return Tile(None if self.offline else self.path, title, note, self.region, self.frame, self.path)

    def _repr_html_(self) -> str:
        from ..plots.notebook import thumbnails_html

        return thumbnails_html(self.path, [self._tile("")], [])


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


class Results(list[Hit]):
    """Hits, best first. In a notebook they show as thumbnails.

    Attributes
    ----------
    method : str
        What ranked them.
    notes : list of str
        What the user should know, such as why there are none.

    Examples
    --------
    >>> hits = index.search("query.jpg", k=3)
    >>> len(hits), hits.method, hits.notes
    (3, 'classic', [])
    """

    def __init__(
        self,
        hits: Iterable[Hit] = (),
        method: str = "",
        notes: Iterable[str] = (),
        asked: tuple[str, Sequence[Tile]] = ("Query", ()),
        window: GivenWindow = None,
    ) -> None:
        super().__init__(hits)
        self.method, self.notes, self._asked, self._window = method, list(notes), asked, window

    def vote(self, column: str) -> dict[str, float]:
        """How the hits divide by a field.

        Parameters
        ----------
        column : str
            A field, or "folder".

        Returns
        -------
        dict
            The share of the hits that has each value, largest first; ties go to the better hit.

        Examples
        --------
        >>> index.search("query.jpg", k=3).vote("species")
        {'birds': 1.0}
        """
        values = [hit.value(column) for hit in self]
        spellings: dict[str, str] = {}
        texts = [str(value) for value in values if value is not None]
        counts = Counter(spellings.setdefault(folded(text), text) for text in texts)
        return {value: count / counts.total() for value, count in counts.most_common()}

    def as_csv(self) -> bytes:
        """The hits for a spreadsheet: rank, score, path, what else applies, and every field.

        Examples
        --------
        >>> index.search("query.jpg").as_csv().decode("utf-8-sig")[:15]
        'rank,score,path'
        """
        fields = list(dict.fromkeys(name for hit in self for name in hit.metadata))
        found = [
            name
            for name in ("frame", "time", "slices", "orientation", "region")
            if any(getattr(hit, name) is not None for hit in self)
        ]
        rows = (
            [
                rank,
                round(hit.score, 6),
                hit.path,
                *(getattr(hit, name) for name in found),
                *map(hit.metadata.get, fields),
            ]
            for rank, hit in enumerate(self, 1)
        )
        return csv_bytes([["rank", "score", "path", *found, *fields], *rows])

    def copy_to(self, folder: PathLike, companions: bool = True) -> Copies:
        """Copy the hits' files into a folder, overwriting nothing. Offline ones are left out.

        Parameters
        ----------
        folder : path
            It is made if need be. A name that another file has there gets a number, as in `a-2.jpg`.
        companions : bool
            Take each picture's RAW file, clip and sidecars along. They get its number too.

        Returns
        -------
        Copies
            A list of each hit's copy. One that was there already, with the same bytes, is not made again.

        Examples
        --------
        >>> [copy.name for copy in index.search("photos/birds/0.png", k=1).copy_to("found")]
        ['0.png']
        """
        try:
            copier = Copier(Path(folder))
            for hit in (hit for hit in self if not hit.offline):
                copier.copy(hit.path, copier.companions_of(hit.path) if companions else [])
            return copier.copies
        except OSError as error:
            raise LookalikeError(f"Cannot copy into {folder}: {error.strerror} ({error.filename}).") from None

    def draw_sheet(self, path: PathLike, window: GivenWindow = None, show: str | Sequence[str] = ()) -> None:
        """Draw the query above its results.

        Parameters
        ----------
        path : path
            The picture to write, such as a PNG or JPEG.
        window : str or (centre, width), optional
            For scans; see `read_image`.
        show : str or list of str
            Fields whose values are written under each result.

        Examples
        --------
        >>> index.search("query.jpg").draw_sheet("results.png")
        """
        from ..plots.sheets import draw_sheet

        draw_sheet([self._asked, (self._heading, self._tiles(show))], path, window=window or self._window)

    @property
    def _heading(self) -> str:
        return f"Results by {self.method}" if self else "Nothing found"

    def _tiles(self, show: str | Sequence[str] = ()) -> list[Tile]:
        fields = [show] if isinstance(show, str) else show
        return [hit._tile(f"{rank}.  ", fields) for rank, hit in enumerate(self, 1)]

    def _repr_html_(self) -> str:
        from ..plots.notebook import thumbnails_html

        return thumbnails_html(self._heading, self._tiles(), self.notes, self._window)

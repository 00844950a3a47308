"""`Encoder`: a transformer in scikit-learn's sense, from pictures to rows."""

import itertools
import random
import sys
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from .. import arguments
from ..descriptors import Descriptor
from ..disk import PathLike
from ..distances import unit
from ..errors import LookalikeError, ModelUnavailable, UsageError, require
from ..methods import Embedding, Measure, Sum, descriptors_of, parse
from ..methods.locations import respelled
from ..methods.recipes import DEFAULT, WORDS
from ..search.text import text_vectors
from ..vectors import unfitted
from ..vectors.projection import SAMPLE_SIZE, Projection, RawVectors
from . import saving
from .describing import Described, Picture, describe, describe_all, numbered
from .saving import Space

_PAGE = 256
_BLANK = Picture(0, np.full((64, 64, 3), 128, np.uint8))
"""It tells the widths, which a user's model does not declare."""


class Encoder:
    """Turns pictures into an array of vectors, without an index. It can be a step of scikit-learn's `Pipeline`.

    Until it is fitted, a row depends only on its picture: it is the row that `Index.vectors` gives and
    `search(vector=...)` takes. Once fitted, an embedding gives the short, whitened rows that an index compares.

    Parameters
    ----------
    method : str
        The vectors are those of its first stage.

    Examples
    --------
    >>> row = lookalike.Encoder("classic").transform("photos/boats/2.png")[0]
    >>> index.search(vector=row)[0].path.endswith("2.png")
    True
    """

    space_: Space
    """Set by `fit` and `load`."""

    def __init__(self, method: str = DEFAULT) -> None:
        self.method = method

    def __repr__(self) -> str:
        return f"Encoder({self.method!r})"

    def fit(self, images: Any, y: Any = None) -> Self:
        """Learn an embedding's whitened space, as an index does. Other methods have nothing to learn.

        Parameters
        ----------
        images : pictures, as for `transform`
            A seeded sample of 4,096 is used. With 128 or fewer, the rows are not shortened.
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> pictures = np.random.default_rng(0).integers(0, 256, (200, 16, 16, 3), np.uint8)
        >>> lookalike.Encoder("classic").fit(pictures).transform(pictures[:5]).shape
        (5, 128)
        """
        stage, sample = self._stage(), {}
        if isinstance(stage, Embedding):
            chosen = itertools.compress(_pictures(images), (slot < SAMPLE_SIZE for slot in _slots()))
            slots = (slot for slot in _slots() if slot < SAMPLE_SIZE)
            sample = dict(zip(slots, _described(stage, chosen), strict=False))
        self.space_ = _fitted(stage, list(sample.values()))
        return self

    def transform(self, images: Any) -> np.ndarray:
        """A row for each picture, in order. It uses all cores, and holds only a few pictures at once.

        Parameters
        ----------
        images : one picture, any iterable of them, or an array of shape (pictures, height, width, channels)
            A picture is a path, bytes, an array or a PIL image. A file of several frames gives its cover's row.

        Returns
        -------
        float32 array of shape (pictures, width)
            An embedding's rows have unit length.

        Raises
        ------
        UnreadableImage
            With the picture's place, from 0, and its path if it has one.

        Examples
        --------
        >>> lookalike.Encoder("cedd").transform(["query.jpg", np.zeros((20, 30, 3), np.uint8)]).shape
        (2, 144)
        """
        stage = self._stage()
        return _rows(stage, self._space(stage), _described(stage, _pictures(images)))

    def fit_transform(self, images: Any, y: Any = None) -> np.ndarray:
        """`fit` and then `transform`, reading each picture once. It holds their unfitted vectors meanwhile.

        Parameters
        ----------
        images : pictures, as for `transform`
        y : ignored

        Returns
        -------
        float32 array of shape (pictures, width)

        Examples
        --------
        >>> len(lookalike.Encoder("classic").fit_transform(hit.path for hit in index.browse()))
        19
        """
        stage = self._stage()
        described = list(_described(stage, _pictures(images)))
        sample = {slot: each for slot, each in zip(_slots(), described, strict=False) if slot < SAMPLE_SIZE}
        self.space_ = _fitted(stage, list(sample.values()))
        return _rows(stage, self.space_, iter(described))

    def transform_text(self, texts: str | Iterable[str]) -> np.ndarray:
        """A unit row for each text, to compare by cosine with the pictures' unfitted rows.

        Parameters
        ----------
        texts : str, or any iterable of them
            The method must hold a network that reads, as `siglip` and `neural-best` do.

        Returns
        -------
        float32 array of shape (texts, width)

        Examples
        --------
        >>> lookalike.Encoder("classic").transform_text("a red bus")
        Traceback (most recent call last):
        lookalike.errors.UsageError: classic cannot turn words into vectors; use a method such as siglip.
        """
        stage = self._stage()
        space, descriptors = self._space(stage), descriptors_of(stage)
        readers = [
            (place, each.text_encoder)
            for place, each in enumerate(descriptors)
            if each.text_encoder and each.text_encoder.has_text_tower(each.identity())
        ]
        if not readers or isinstance(stage, Sum):
            raise UsageError(f"{self.method} cannot turn words into vectors; use a method such as {WORDS}.")
        require(not space.arrays, "Words have no place in a fitted space; use an encoder that is not fitted.")
        (place, reader), texts = readers[0], arguments.listed(texts)
        widths = list(map(len, describe(descriptors, _BLANK)))
        width = unfitted.width_of(widths) if isinstance(stage, Embedding) else sum(widths)
        rows, start = np.zeros((len(texts), width), np.float32), sum(widths[:place])
        for number, text in enumerate(texts):
            require(isinstance(text, str), f"Text {number} is {type(text).__name__}; give a str.")
            rows[number, start : start + widths[place]] = unit(text_vectors(reader, text)).mean(axis=0)
        return unit(rows)

    def save(self, path: PathLike) -> None:
        """Write the method and its fit to a file, which holds no code and no weights.

        Parameters
        ----------
        path : path
            Only a saved encoder is ever replaced.

        Examples
        --------
        >>> lookalike.Encoder("classic").save("encoder.npz")
        """
        saving.write(path, self.method, self._space(self._stage()))

    @classmethod
    def load(cls, path: PathLike, method: str | None = None) -> Self:
        """The encoder that `save` wrote. It is refused if its weights or versions are not those in use here.

        Parameters
        ----------
        path : path
        method : str, optional
            The same method, if a model of your own lies at another path here.

        Returns
        -------
        Encoder

        Examples
        --------
        >>> lookalike.Encoder("classic").save("encoder.npz")
        >>> lookalike.Encoder.load("encoder.npz")
        Encoder('classic')
        """
        saved_method, space = saving.read(path)
        encoder = cls(method or saved_method)
        encoder.space_ = space
        encoder._space(encoder._stage())
        return encoder

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, for scikit-learn.

        Parameters
        ----------
        deep : ignored

        Examples
        --------
        >>> lookalike.Encoder().get_params()
        {'method': 'neural'}
        """
        return {"method": self.method}

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments, for scikit-learn.

        Parameters
        ----------
        params : keywords

        Examples
        --------
        >>> lookalike.Encoder().set_params(method="cedd")
        Encoder('cedd')
        """
        require(params.keys() <= {"method"}, f"An Encoder has only a method, not {', '.join(params)}.")
        self.method = params.get("method", self.method)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True  # It transforms without a fit too.

    def __sklearn_tags__(self) -> Any:
        utils = sys.modules["sklearn.utils"]  # Only scikit-learn calls this.
        return utils.Tags(
            estimator_type=None,
            target_tags=utils.TargetTags(required=False),
            transformer_tags=utils.TransformerTags(preserves_dtype=[]),
            input_tags=utils.InputTags(one_d_array=True, two_d_array=False, string=True),
            requires_fit=False,
        )

    def _stage(self) -> Measure:
        require(isinstance(self.method, str), f'A method is text, such as "classic", not {self.method!r}.')
        return parse(self.method).first

    def _space(self, stage: Measure) -> Space:
        """The one that was fitted or loaded, provided that it is still this stage's."""
        current = _unfitted(stage)
        space = getattr(self, "space_", current)
        require(
            space.stage == current.stage,
            f"The encoder was fitted or saved with {space.stage}, not {current.stage}; fit it again.",
        )
        for then, now in itertools.zip_longest(space.descriptors, current.descriptors):
            if then != now:
                raise ModelUnavailable(
                    f"The encoder was fitted or saved with other weights or versions: {then}, not {now}. "
                    "Put those back, or fit it again and compute all its rows again."
                )
        return space


def _pictures(images: Any) -> Iterator[Picture]:
    """A table of one column, as a `ColumnTransformer` gives, stands for that column."""
    if getattr(images, "shape", ())[1:] == (1,) and (table := np.asarray(images)).dtype.kind in "OU":
        images = table[:, 0]
    return numbered(arguments.each(images))


def _described(stage: Measure, pictures: Iterator[Picture]) -> Iterator[Described]:
    descriptors, widths = descriptors_of(stage), dict[Descriptor, int]()
    for vectors in describe_all(descriptors, pictures):
        for descriptor, vector in zip(descriptors, vectors, strict=True):
            if (width := widths.setdefault(descriptor, len(vector))) != len(vector):
                raise LookalikeError(
                    f"Descriptor {descriptor} gave {width} values for one picture and {len(vector)} for another."
                )
        yield vectors


def _slots() -> Iterator[int]:
    """For each picture in turn, its slot in a reservoir sample. Those from `SAMPLE_SIZE` up are left out."""
    generator = random.Random(0)
    return (place if place < SAMPLE_SIZE else generator.randint(0, place) for place in itertools.count())


def _unfitted(stage: Measure) -> Space:
    """A model's path is left out, as it may lie elsewhere on another machine."""
    names = [unfitted.identity_of(each, each.identity()) for each in descriptors_of(stage)]
    return Space(respelled(str(stage), lambda _: "MODEL"), names, {})


def _fitted(stage: Measure, sample: list[Described]) -> Space:
    if not isinstance(stage, Embedding):
        return _unfitted(stage)
    require(bool(sample), "Give some pictures to fit on.")
    return _unfitted(stage)._replace(arrays=dict(Projection.fit(stage, _raw(stage, sample)).arrays))


def _raw(stage: Measure, described: list[Described]) -> RawVectors:
    columns = zip(descriptors_of(stage), zip(*described, strict=True), strict=True)
    return {descriptor.key: np.stack(vectors) for descriptor, vectors in columns}


def _rows(stage: Measure, space: Space, described: Iterator[Described]) -> np.ndarray:
    identities = {each.key: each.identity() for each in descriptors_of(stage)}

    def rows_of(page: list[Described]) -> np.ndarray:
        if space.arrays and isinstance(stage, Embedding):
            return Projection(stage, space.arrays).transform(_raw(stage, page))
        return unfitted.rows_of(stage, _raw(stage, page), identities)

    data, count = bytearray(), 0  # It grows in place, where joining the pages would take twice the memory.
    while page := list(itertools.islice(described, _PAGE)):
        data += rows_of(page).tobytes()
        count += len(page)
    if not count:
        return rows_of([describe(descriptors_of(stage), _BLANK)])[:0]
    return np.frombuffer(data, np.float32).reshape(count, -1)

"""The one table of descriptors, built in or a user's own."""

import inspect
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .. import distances
from ..errors import LookalikeError, UsageError, described, require
from ..kernels import frozen
from ..networks.fitting import Feed
from .planes import sharing

Function = TypeVar("Function", bound=Callable[..., Any])
Setting = int | float | str
Box = tuple[float, float, float, float]
"""x, y, width and height, as shares of a picture's width and height."""

NAME = r"[a-z][a-z0-9_]*(?:-[a-z][a-z0-9_]*)*"


class Text(str):
    """The type of a parameter whose value is taken letter for letter, and is spelled in quotes."""

    def spelling(self) -> str:
        return '"' + self.replace('"', '""') + '"'


class Location(Text):
    """The type of `model`, the path or name of a user's model. It is spelled first, and without `model=`."""

    def spelling(self) -> str:
        return str(self) if re.fullmatch(r"[\w./\\:~@-]+", self) else super().spelling()


@dataclass(frozen=True, eq=False)
class Descriptor:
    """A function from RGB pixels to a vector, with all that is needed to store and compare the vectors."""

    name: str
    function: Callable[..., Any]
    size: int | Callable[..., int] | None = None
    """Values in a vector, or a function of all the parameters (as keywords) that gives the number."""
    dtype: str = "float32"
    """How vectors are stored: uint8, float16 or float32."""
    distance: str | distances.Scan = "l1"
    version: int = 1
    """Raise it when the function's output changes; stored vectors are then computed again."""
    citation: str = ""
    family: str = "custom"
    """Only for listing it."""
    computable: bool = True
    """False for imported vectors, which no picture gives."""
    histogram: bool = False
    """Whether the values are shares or counts; an embedding takes their square roots."""
    expand: Callable[..., np.ndarray] | None = None
    """`expand(matrix, **parameters)` turns stored vectors into the ones that are compared."""
    viewing: tuple[str, ...] = ()
    """Parameters that only `expand` reads, so that changing them needs no new vectors."""
    stored_as: str | None = None
    """The name of a descriptor that gives the same vectors, so that the two share them."""
    check: Callable[..., None] | None = None
    """`check(**parameters)` raises `UsageError` for values that the function cannot take."""
    weights: Callable[..., str] | None = None
    """For networks: `weights(**parameters)` makes the model ready and returns its identity."""
    words: Callable[..., np.ndarray] | None = None
    """For networks with a text encoder: `words(text, **parameters)` is a vector in the same space."""
    calibration: Callable[..., tuple[float, float | None]] | None = None
    """With `words`: `calibration(**parameters)` gives the scale and any bias that turn a cosine into log-odds."""
    has_text_tower: Callable[[str], bool] | None = None
    """With `words`, where only some models have one: whether the model of this identity does."""
    feed: Callable[..., Feed] | None = None
    """For networks that can run on a device: `feed(**parameters)` says how `Fed` pictures are made for `function`."""
    needs_torch: bool = False
    batched: bool = False
    """Whether `function` takes a tuple of pictures and gives a row for each, as an encoder does."""
    quantize: Callable[..., Any] | None = None
    """`quantize(pixels, **parameters)` gives the reduced picture that it counts, as a `Reduction`."""
    focus: Callable[..., np.ndarray] | None = None
    """`focus(vector, pixels, box, **parameters)` improves a region's vector from the whole picture around it."""
    locate: Callable[[np.ndarray, np.ndarray], Box] | None = None
    """`locate(query, vector)` says where in the second picture the query matches best."""
    settings: Mapping[str, Setting] = field(default_factory=dict)

    @cached_property
    def defaults(self) -> dict[str, Setting]:
        return defaults_of(self.function)

    @cached_property
    def parameters(self) -> dict[str, Setting]:
        return {**self.defaults, **self.settings}

    @cached_property
    def key(self) -> str:
        """What its vectors are stored under: the name and every parameter that shapes them."""
        shaping = {k: v for k, v in self.parameters.items() if k not in self.viewing}
        return spell(self.stored_as or self.name, shaping)

    @property
    def location(self) -> Location | None:
        """For a user's model, its path or name."""
        model = self.parameters.get("model")
        return model if isinstance(model, Location) else None

    def identity(self) -> str:
        """Of the weights that are now in use; empty if it has none."""
        return self.weights(**self.parameters) if self.weights else ""

    def reads_words(self, identity: str) -> bool:
        """Whether words can be compared with the vectors that the weights of this `identity` gave."""
        return bool(self.words) and (not self.has_text_tower or self.has_text_tower(identity))

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def built_in(self) -> bool:
        return self.function.__module__.startswith("lookalike.")

    @property
    def length(self) -> int | None:
        return self.size(**self.parameters) if callable(self.size) else self.size

    def __str__(self) -> str:
        return spell(self.name, {k: v for k, v in self.parameters.items() if v != self.defaults[k]})

    def using(self, **settings: Setting) -> "Descriptor":
        """The same descriptor with other parameters."""
        changed = replace(self, settings={**self.settings, **checked(self.name, self.defaults, settings)})
        if self.check:
            self.check(**changed.parameters)
        return changed

    def __call__(self, pixels: np.ndarray, memo: dict[Hashable, Any] | None = None) -> np.ndarray:
        """The vector of uint8 RGB `pixels`. Calls on one picture share their planes through `memo`."""
        memo = {} if memo is None else memo
        pixels = memo.setdefault(id(pixels), frozen(pixels))
        if self.batched:
            return self.batch(memo.setdefault((id(pixels), "alone"), (pixels,)), memo)[0]
        return self.stored(self._run(pixels, memo))

    def batch(self, pictures: tuple[np.ndarray, ...], memo: dict[Hashable, Any]) -> list[np.ndarray]:
        """For a `batched` one, a vector for each picture. Calls on one tuple share a pass through `memo`."""
        return [self.stored(row) for row in self._run(pictures, memo)]

    def _run(self, given: Any, memo: dict[Hashable, Any]) -> np.ndarray:
        try:
            with sharing(memo):
                values = np.asarray(self.function(given, **self.settings))
            return values if values.dtype.kind in "buif" else values.astype(np.float64)
        except LookalikeError:
            raise
        except Exception as error:
            raise LookalikeError(f"Descriptor {self} failed: {described(error)}") from error

    def stored(self, values: np.ndarray) -> np.ndarray:
        """`values` as a vector of the type that is stored."""
        values = values.ravel()
        with np.errstate(all="ignore"):
            vector = values.astype(self.dtype, copy=False)
        if vector.dtype.kind == "f" and not np.isfinite(vector).all():
            raise LookalikeError(f"Descriptor {self} gave a value that is not a finite {self.dtype}.")
        if vector.dtype.kind == "u" and values.dtype != vector.dtype and (vector != values).any():
            raise LookalikeError(f"Descriptor {self} gave a value that is not a whole number from 0 to 255.")
        return vector

    def comparable(self, stored: np.ndarray) -> np.ndarray:
        """Stored vectors, one a row, as the uint8 or float32 rows that distances are measured between."""
        rows = self.expand(stored, **self.parameters) if self.expand else stored
        return rows if rows.dtype == np.uint8 else rows.astype(np.float32, copy=False)


def defaults_of(function: Callable[..., Any]) -> dict[str, Setting]:
    """Its keyword parameters that default to a number or a word."""
    signature = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in signature if isinstance(each.default, Setting)}


def spell(name: str, settings: Mapping[str, Setting]) -> str:
    first = [value.spelling() for value in settings.values() if isinstance(value, Location)]
    others = [
        f"{key}={value.spelling() if isinstance(value, Text) else value}"
        for key, value in sorted(settings.items())
        if not isinstance(value, Location)
    ]
    listed = ", ".join(first + others)
    return f"{name}({listed})" if listed else name


def checked(
    name: str, defaults: Mapping[str, Setting], settings: Mapping[str, Setting]
) -> dict[str, Setting]:
    """`settings`, each of the type of its default."""
    result: dict[str, Setting] = {}
    for key, value in settings.items():
        if key not in defaults:
            raise UsageError(f"{name} has no parameter {key!r}; it takes {', '.join(defaults) or 'none'}.")
        kind = type(defaults[key])
        if kind is bool and value in ("true", "false"):
            value = value == "true"
        if not issubclass(kind, str) and (isinstance(value, str) or kind(value) != value):
            wanted = {int: "a whole number", bool: "true or false"}.get(kind, "a number")
            raise UsageError(f"{name}: {key} must be {wanted}, like {defaults[key]}, not {value}.")
        result[key] = kind(value)
    return result


REGISTRY: dict[str, Descriptor] = {}


def descriptor(name: str, **facts: Any) -> Callable[[Function], Function]:
    """Register the decorated function; `facts` are the fields of `Descriptor`."""
    if not re.fullmatch(NAME, name):
        raise UsageError(f"A descriptor's name is lower-case letters, digits, _ and -, unlike {name!r}.")

    def add(function: Function) -> Function:
        entry = Descriptor(name, function, **facts)
        require(entry.dtype in ("uint8", "float16", "float32"), "dtype is uint8, float16 or float32.")
        if isinstance(entry.distance, str):
            distances.find(entry.distance)
        REGISTRY[name] = entry
        return function

    return add

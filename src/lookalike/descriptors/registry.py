"""The `Descriptor` record, and the registry of built-in and users' descriptors."""

import inspect
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from .. import distances
from ..errors import LookalikeError, UsageError, described, require
from ..kernels import frozen
from .planes import sharing
from .roles import DeviceEncoder, ImageEncoder, RegionEncoder, TextEncoder

Function = TypeVar("Function", bound=Callable[..., Any])
Setting = int | float | str

NAME = r"[a-z][a-z0-9_]*(?:-[a-z][a-z0-9_]*)*"


class Text(str):
    """The type of a parameter whose value is taken verbatim, and is written in quotes."""

    def spelling(self) -> str:
        return '"' + self.replace('"', '""') + '"'


class Location(Text):
    """The type of `model`, the path or name of a user's model. It is spelled first, and without `model=`."""

    def spelling(self) -> str:
        return str(self) if re.fullmatch(r"[\w./\\:~@-]+", self) else super().spelling()


class View(NamedTuple):
    """A transform from the vectors that are stored to those that are compared."""

    transform: Callable[..., np.ndarray]
    """`transform(matrix, **parameters)`, with a vector in each row."""
    parameters: tuple[str, ...] = ()
    """Those that only the transform reads, so that changing them needs no new vectors."""
    source: str | None = None
    """The name of a descriptor that stores the same vectors, so that the two share them."""


def _not_computable(pixels: np.ndarray) -> NoReturn:
    """Vectors imported from a file."""
    raise LookalikeError(
        "Imported vectors cannot be computed for a new picture; search with one that was imported."
    )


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
    histogram: bool = False
    """Whether the values are fractions or counts; an embedding takes their square roots."""
    check: Callable[..., None] | None = None
    """`check(**parameters)` raises `UsageError` for values that the function cannot take."""
    view: View | None = None
    quantize: Callable[..., Any] | None = None
    """`quantize(pixels, **parameters)` gives the colour-reduced picture that it counts, as a `Reduction`."""
    model: Callable[..., ImageEncoder] | None = None
    """For a network: `model(**parameters)` gives the object that plays its roles; see `roles`."""
    settings: Mapping[str, Setting] = field(default_factory=dict)

    @classmethod
    def imported(cls, name: str, dtype: str, distance: str) -> "Descriptor":
        """The descriptor of vectors that came from a file."""
        return cls(name, _not_computable, None, dtype, distance, family="imported")

    @property
    def computable(self) -> bool:
        """False for imported vectors, which cannot be computed from a picture."""
        return self.function is not _not_computable

    @cached_property
    def network(self) -> ImageEncoder | None:
        return self.model(**self.parameters) if self.model else None

    @property
    def device_encoder(self) -> DeviceEncoder | None:
        return self.network if isinstance(self.network, DeviceEncoder) else None

    @property
    def text_encoder(self) -> TextEncoder | None:
        return self.network if isinstance(self.network, TextEncoder) else None

    @property
    def region_encoder(self) -> RegionEncoder | None:
        return self.network if isinstance(self.network, RegionEncoder) else None

    @cached_property
    def defaults(self) -> dict[str, Setting]:
        return defaults_of(self.function)

    @cached_property
    def parameters(self) -> dict[str, Setting]:
        return {**self.defaults, **self.settings}

    @property
    def stored_name(self) -> str:
        return (self.view and self.view.source) or self.name

    @property
    def stored_parameters(self) -> dict[str, Setting]:
        """The parameters that affect the stored vectors."""
        return {k: v for k, v in self.parameters.items() if not (self.view and k in self.view.parameters)}

    @cached_property
    def key(self) -> str:
        """The key that its vectors are stored under."""
        return spell(self.stored_name, self.stored_parameters)

    @property
    def location(self) -> Location | None:
        """For a user's model, its path or name."""
        model = self.parameters.get("model")
        return model if isinstance(model, Location) else None

    def identity(self) -> str:
        """The fingerprint of the weights now in use; empty if it has none."""
        return self.network.identity() if self.network else ""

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
        if self.network:
            return self.batch(memo.setdefault((id(pixels), "alone"), (pixels,)), memo)[0]
        return self.stored(self._run(pixels, memo))

    def batch(self, pictures: tuple[np.ndarray, ...], memo: dict[Hashable, Any]) -> list[np.ndarray]:
        """For a network, a vector for each picture. Calls on one tuple share a forward pass via `memo`."""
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
        """`values`, flattened and cast to the stored dtype."""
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
        rows = self.view.transform(stored, **self.parameters) if self.view else stored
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
    """`settings`, validated and cast to the types of their defaults."""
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


def descriptor(name: str, **fields: Any) -> Callable[[Function], Function]:
    """Register the decorated function; `fields` are the fields of `Descriptor`."""
    if not re.fullmatch(NAME, name):
        raise UsageError(f"A descriptor's name is lower-case letters, digits, _ and -, unlike {name!r}.")

    def add(function: Function) -> Function:
        entry = Descriptor(name, function, **fields)
        require(entry.dtype in ("uint8", "float16", "float32"), "dtype is uint8, float16 or float32.")
        if isinstance(entry.distance, str):
            distances.find(entry.distance)
        REGISTRY[name] = entry
        return function

    return add

"""`--where`: conditions on files' fields."""

import itertools
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..arguments import listed
from ..catalogue import Catalogue
from ..catalogue.fields import HASHED_FIELDS, field_name, folded
from ..errors import UsageError
from ..images import hash_identifier

Where = str | Iterable[str] | Mapping[str, Any]

_OPERATOR = re.compile(r"(?=(<=|>=|!=|!~|==?|<|>|~))")  # It looks ahead, as candidates may overlap.
_MOMENT = re.compile(r"[0-9]{4}(-[0-9]{2}(-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2})?)?)?)?")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_MISTYPED = re.compile(r"[<>].*|[-+]?\d+,\d+")
_DOUBTFUL = re.compile(r"[-+−]?\d[\d. ]*(,\d+)+|\(\d+[.,]\d+\)|\d+[.,]\d+-")
_EXACT_DIGITS = 15
_MAX_OPERATORS = 100


def conditions(where: Where | None, columns: Callable[[], Collection[str]]) -> list[tuple[str, str, str]]:
    """(field, operator, value) for each condition. A mapping's values may be lists of alternatives."""
    if isinstance(where, Mapping):
        lists = {name: [None] if each is None else listed(each) for name, each in where.items()}
        if empty := [name for name, values in lists.items() if not values]:
            raise UsageError(f"The filter on {empty[0]} lists no values.")
        return [(field_name(name), "=", str(value)) for name, values in lists.items() for value in values]
    return [_condition(text, columns) for text in ([where] if isinstance(where, str) else where or [])]


def _condition(text: str, columns: Callable[[], Collection[str]]) -> tuple[str, str, str]:
    """A column's name may hold operators too, so the longest of `columns()` that an operator follows wins."""
    operators = list(itertools.islice(_OPERATOR.finditer(text, 1), _MAX_OPERATORS))
    if not operators:
        raise UsageError(
            f"Cannot read the filter {text!r}; write it like modality=CT, date>=2024-03-01 or caption~heron."
        )
    operator = operators[0]
    for later in operators[1:]:
        if field_name(text[: later.start()]) in columns():
            operator = later
    return (
        field_name(text[: operator.start()]),
        operator[1].replace("==", "="),
        text[operator.end(1) :].strip(),
    )


def matching_files(catalogue: Catalogue, where: Where | None) -> np.ndarray | None:
    """By file id, whether it meets the conditions; None if there are none.

    Equalities on one field are alternatives; everything else must hold together.
    """
    clauses: dict[object, np.ndarray] = {}
    for place, (name, relation, text) in enumerate(conditions(where, catalogue.fields.table_names)):
        column = catalogue.fields.column(name)
        values = catalogue.database.remember(("values", name), partial(_Values, name, column.values))
        negated, operator = relation.startswith("!"), relation.removeprefix("!")
        if operator == "~":
            passing = values.containing(text)
        elif operator != "=":
            passing = values.ordered(operator, text)
        elif name == "folder":
            passing = _in_folder(catalogue, column.values, text)
        elif name in HASHED_FIELDS and (carrying := _identified(catalogue, values, text)).any():
            passing = carrying
        else:
            passing = values.equal(text)
        # The last entry serves the code −1, for files without the field, which `name=` asks for.
        met = np.append(passing, operator == "=" and not text)[column.codes]
        key = name if relation == "=" else place
        clauses[key] = clauses.get(key, False) | (~met if negated else met)
    return np.logical_and.reduce(list(clauses.values())) if clauses else None


def _identified(catalogue: Catalogue, values: "_Values", text: str) -> np.ndarray:
    """Besides the value that is shown, an identifier may be given plain or as its stored hash."""
    keyed = catalogue.fields.keyed
    return values.spelt(keyed(hash_identifier(text))) | values.spelt(keyed(text.lower()))


def _in_folder(catalogue: Catalogue, folders: list[str], text: str) -> np.ndarray:
    """A folder is given by its path, or by its name or last parts below an indexed folder's parent."""
    if not text or "\0" in text:
        return np.zeros(len(folders), bool)
    path = os.path.join(os.path.realpath(os.path.expanduser(text)), "")
    parts = folded(os.sep + os.path.normpath(text.replace("\\", "/")) + os.sep)
    roots = catalogue.files.roots()

    def is_named(folder: str) -> bool:
        if parts not in folded(folder + os.sep):
            return False
        above = (folder.rsplit(os.sep, up)[0] or os.sep for up in range(folder.count(os.sep), -1, -1))
        root = next((each for each in above if each in roots), folder)
        return parts in folded(folder[root.rfind(os.sep) :] + os.sep)

    return np.array([(folder + os.sep).startswith(path) or is_named(folder) for folder in folders], bool)


class _Values:
    """A field's distinct values as text, numbers and moments, each worked out when it is first needed."""

    def __init__(self, name: str, values: list[Any]) -> None:
        self._name, self._texts = name, list(map(str, values))

    @cached_property
    def _folded(self) -> list[str]:
        return list(map(folded, self._texts))

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, text in enumerate(self._folded):
            for each in {text, *map(str.strip, text.split(";"))} if self._name == "keywords" else [text]:
                places.setdefault(each, []).append(place)
        return places

    @cached_property
    def _numbers(self) -> np.ndarray:
        return np.array([float(text) if _NUMBER.fullmatch(text) else np.nan for text in self._texts])

    @cached_property
    def _moments(self) -> np.ndarray | None:
        """None unless there are dates; among those, a bare year is a date as well."""
        texts = [text if _MOMENT.fullmatch(text) else "NaT" for text in self._texts]
        if not any("-" in text for text in texts):
            return None
        try:
            moments = np.array(texts, "datetime64[s]")
        except ValueError:  # 2024-13-45
            moments = np.array(list(map(_moment, texts)), "datetime64[s]")
        dated = np.array(["-" in text for text in texts]) & ~np.isnat(moments)
        return moments if dated.any() else None

    @cached_property
    def _doubtful(self) -> str | None:
        return next(filter(_DOUBTFUL.fullmatch, self._texts), None)

    def containing(self, text: str) -> np.ndarray:
        part = folded(text)
        return np.array([part in each for each in self._folded], bool)

    def spelt(self, text: str) -> np.ndarray:
        same = np.zeros(len(self._texts), bool)
        same[self._places.get(folded(text), [])] = True
        return same

    def equal(self, text: str) -> np.ndarray:
        if not np.isnat(_moment(text)) and self._moments is not None:
            return self.ordered(">=", text) & self.ordered("<=", text)
        same = self.spelt(text)
        low, dots, high = (part.strip() for part in text.partition(".."))
        if not same.any() and dots and re.search(r"\d", text):
            ends = [self.ordered(relation, end) for relation, end in ((">=", low), ("<=", high)) if end]
            return np.logical_and.reduce(ends)
        if not same.any() and re.search(r"\d", text) and self._moments is not None:
            raise self._not_a_date(text)
        if not same.any() and _MISTYPED.fullmatch(text) and not np.isnan(self._numbers).all():
            raise UsageError(f"{self._name} holds numbers; write the filter like {self._name}>=1.5.")
        if _NUMBER.fullmatch(text) and len(text) <= _EXACT_DIGITS:
            # 5 is 5.0, but the cases 7 and 007 are two where both exist.
            exact = same.any()
            for place in np.flatnonzero(self._numbers == float(text)):
                same[place] |= not exact or "." in text + self._texts[place]
        return same

    def ordered(self, relation: str, text: str) -> np.ndarray:
        if self._moments is not None:
            if np.isnat(start := _moment(text)):
                raise self._not_a_date(text)
            # A day, month or year includes all of itself: adding 1 steps in the unit that was written.
            step = np.ones((), start.dtype.str.replace("M8", "m8"))
            edge = start if relation in (">=", "<") else start + step
            return self._moments >= edge if ">" in relation else self._moments < edge
        if self._doubtful:
            raise UsageError(
                f"{self._name} holds {self._doubtful[:40]!r}, which may or may not be one number; "
                "for a range, load the table with numbers like -1234.5."
            )
        if np.isnan(self._numbers).all():
            raise UsageError(
                f"{self._name} holds text such as {self._texts[0][:40]!r}; a range needs numbers or dates."
            )
        if not _NUMBER.fullmatch(text):
            raise UsageError(f"{self._name} holds numbers; write {text!r} like 12 or 1.5.")
        compare = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}[relation]
        return compare(self._numbers, float(text))

    def _not_a_date(self, text: str) -> UsageError:
        return UsageError(f"{self._name} holds dates; write {text!r} like 2024-03-31, 2024-03 or 2024.")


def _moment(text: str) -> np.datetime64:
    with suppress(ValueError):
        if _MOMENT.fullmatch(text):
            return np.datetime64(text)
    return np.datetime64("NaT", "s")

"""`--where`: conditions on files' fields."""

import itertools
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from .. import storage
from ..arguments import listed
from ..catalogue import Catalogue
from ..catalogue.fields import HASHED_FIELDS, field_name
from ..catalogue.text import without_accents
from ..catalogue.values import NUMBER, Values, folded, moment_of
from ..errors import UsageError
from ..images import hash_identifier
from ..kernels import frozen, kernel
from .companions import split_name

Where = str | Iterable[str] | Mapping[str, Any]

LISTS = ("keywords", "objects", "people")
"""The fields whose items, divided by semicolons, each count as a value."""

_OPERATOR = re.compile(r"(?=(<=|>=|!=|!~|==?|<|>|~))")  # It looks ahead, as candidates may overlap.
_MISTYPED = re.compile(r"[<>].*|[-+]?\d+,\d+")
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
    fields: dict[str, dict[int | None, np.ndarray]] = {}
    for place, (name, relation, text) in enumerate(conditions(where, catalogue.fields.table_names)):
        operator, clauses = relation.removeprefix("!"), fields.setdefault(name, {})
        # The last entry serves the code −1, for files without the field, which `name=` asks for.
        met = np.append(_passing(catalogue, name, operator, text), operator == "=" and not text)
        if relation == "=":
            clauses[None] = clauses[None] | met if None in clauses else met
        else:
            clauses[place] = ~met if relation.startswith("!") else met
    if not fields:
        return None
    files = np.ones(catalogue.files.last_id() + 1, bool)
    for name, clauses in fields.items():
        _narrow(files, frozen(catalogue.fields.values(name).codes), reduce(np.logical_and, clauses.values()))
    return files


@kernel
def _narrow(files: np.ndarray, codes: np.ndarray, met: np.ndarray) -> None:
    for file in range(min(len(files), len(codes))):
        files[file] &= met[codes[file]]


def _passing(catalogue: Catalogue, name: str, operator: str, text: str) -> np.ndarray:
    """For each of the field's values, whether it passes."""
    if not (values := catalogue.fields.values(name)):
        return np.zeros(0, bool)
    if operator == "~":
        return _by_spelling(Values.containing, values, text)
    if operator != "=":
        return _ordered(name, values, operator, text)
    if name == "folder":
        return _in_folder(catalogue, values, text)
    if name in HASHED_FIELDS and (carrying := _identified(catalogue, values, text)).any():
        return carrying
    return _equal(name, values, text)


def _by_spelling(test: Callable[[Values, str], np.ndarray], values: Values, text: str) -> np.ndarray:
    """Accents count only where some value has just those that were typed."""
    passing = test(values, text)
    return passing if passing.any() else test(values.unaccented, without_accents(folded(text)))


def _listing(values: Values, text: str) -> np.ndarray:
    return values.spelt(text) | values.listing(text)


def _named(names: Values, text: str) -> np.ndarray:
    """A file's name may be given without its extension."""
    same = names.spelt(text)
    for place in np.flatnonzero(names.containing(f"{text}.") & bool(text)).tolist():
        same[place] |= len(folded(split_name(str(names[place]))[0])) == len(folded(text))
    return same


def _identified(catalogue: Catalogue, values: Values, text: str) -> np.ndarray:
    """Besides the value that is shown, an identifier may be given plain or as its stored hash."""
    keyed = catalogue.fields.keyed
    return values.spelt(keyed(hash_identifier(text))) | values.spelt(keyed(text.lower()))


def _in_folder(catalogue: Catalogue, folders: Values, text: str) -> np.ndarray:
    """A folder is given by its path, or by its name or last parts below an indexed folder's parent."""
    if not text or "\0" in text:
        return np.zeros(len(folders), bool)
    path = os.path.join(storage.resolve(os.path.expanduser(text)), "")
    parts = folded(os.sep + os.path.normpath(text.replace("\\", "/")) + os.sep)
    roots = catalogue.files.roots()

    def is_named(folder: str) -> bool:
        if parts not in folded(folder + os.sep):
            return False
        above = (folder.rsplit(os.sep, up)[0] or os.sep for up in range(folder.count(os.sep), -1, -1))
        root = next((each for each in above if each in roots), folder)
        return parts in folded(folder[root.rfind(os.sep) :] + os.sep)

    passing = folders.containing(path[:-1]) | folders.containing(parts[:-1])
    likely = [folders.as_list[place] for place in np.flatnonzero(passing).tolist()]
    passing[passing] = [(folder + os.sep).startswith(path) or is_named(folder) for folder in likely]
    return passing


def _equal(name: str, values: Values, text: str) -> np.ndarray:
    if not np.isnat(moment_of(text)) and values.has_dates:
        return _ordered(name, values, ">=", text) & _ordered(name, values, "<=", text)
    same = _by_spelling(
        _listing if name in LISTS else _named if name == "name" else Values.spelt, values, text
    )
    low, dots, high = (part.strip() for part in text.partition(".."))
    if not same.any() and dots and re.search(r"\d", text):
        ends = [_ordered(name, values, relation, end) for relation, end in ((">=", low), ("<=", high)) if end]
        return reduce(np.logical_and, ends)
    if not same.any() and re.search(r"\d", text) and values.has_dates:
        raise _not_a_date(name, text)
    if not same.any() and _MISTYPED.fullmatch(text) and values.has_numbers:
        raise UsageError(f"{name} holds numbers; write the filter like {name}>=1.5.")
    if NUMBER.fullmatch(text) and len(text) <= _EXACT_DIGITS:
        # 5 is 5.0, but the cases 7 and 007 are two where both exist.
        exact = same.any()
        for place in np.flatnonzero((values.numbers == float(text)) & ~same).tolist():
            same[place] = not exact or "." in text + str(values[place])
    return same


def _ordered(name: str, values: Values, relation: str, text: str) -> np.ndarray:
    if values.has_dates:  # Among those, a bare year is a date as well.
        if np.isnat(start := moment_of(text)):
            raise _not_a_date(name, text)
        # A day, month or year includes all of itself: adding 1 steps in the unit that was written.
        step = np.ones((), start.dtype.str.replace("M8", "m8"))
        edge = (
            (start if relation in (">=", "<") else start + step).astype(values.moments.dtype).astype(np.int64)
        )
        seconds = values.moments.view(np.int64)  # Several times as quick to compare. NaT is the least.
        return seconds >= edge if ">" in relation else (seconds < edge) & (seconds > np.iinfo(np.int64).min)
    if values.doubtful:
        raise UsageError(
            f"{name} holds {values.doubtful[:40]!r}, which may or may not be one number; "
            "for a range, load the table with numbers like -1234.5."
        )
    if not values.has_numbers:
        raise UsageError(
            f"{name} holds text such as {str(values[0])[:40]!r}; a range needs numbers or dates."
        )
    if not NUMBER.fullmatch(text):
        raise UsageError(f"{name} holds numbers; write {text!r} like 12 or 1.5.")
    compare = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}[relation]
    return compare(values.numbers, float(text))


def _not_a_date(name: str, text: str) -> UsageError:
    return UsageError(f"{name} holds dates; write {text!r} like 2024-03-31, 2024-03 or 2024.")

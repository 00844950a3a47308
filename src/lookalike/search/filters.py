"""`--where`: conditions on files' fields."""

import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any

import numpy as np

from ..errors import UsageError
from ..images import hash_identifier
from ..store import Store
from ..store.fields import field_name
from ..store.files import is_within
from .spaces import fitted

Where = str | Iterable[str] | Mapping[str, Any]
Test = Callable[[Any], bool]

HASHED_FIELDS = ("study", "series", "accession")
_CONDITION = re.compile(r"\s*([^<>=!]+?)\s*(<=|>=|!=|==?|<|>)\s*(.*?)\s*", re.DOTALL)
_MOMENT = re.compile(r"\d{4}(-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d)?)?)?)?")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}


def conditions(where: Where | None) -> list[tuple[str, str, str]]:
    """(field, operator, value) for each condition. A mapping's values may be lists of alternatives."""
    if isinstance(where, Mapping):
        lists = {
            name: each if isinstance(each, list | tuple | set) else [each] for name, each in where.items()
        }
        return [(field_name(name), "=", str(value)) for name, values in lists.items() for value in values]
    found = []
    for text in [where] if isinstance(where, str) else where or []:
        if not (match := _CONDITION.fullmatch(text)):
            raise UsageError(
                f"Cannot read the filter {text!r}; write it like modality=CT or date>=2024-03-01."
            )
        found.append((field_name(match[1]), match[2].replace("==", "="), match[3]))
    return found


def matching_files(store: Store, where: Where | None) -> np.ndarray | None:
    """By file id, whether it meets the conditions; None if there are none.

    Equalities on one field are alternatives; everything else must hold together.
    """
    length = store.files.last_id() + 1
    clauses: dict[object, np.ndarray] = {}
    for place, (name, relation, text) in enumerate(conditions(where)):
        column = store.fields.column(name)
        test = _test(store, name, relation.replace("!=", "="), text, column.values)
        # The last entry serves the code −1, for files without the field.
        met = np.array([*map(test, column.values), False])[column.codes]
        met = fitted(~met if relation == "!=" else met, length)
        key = name if relation == "=" else place
        clauses[key] = clauses.get(key, False) | met
    return np.logical_and.reduce(list(clauses.values())) if clauses else None


def _test(store: Store, name: str, relation: str, text: str, values: list[Any]) -> Test:
    if name == "folder" and relation == "=":
        return _in_folder(store, text)
    dated = any(_is_date(value) for value in values)
    low, dots, high = (part.strip() for part in text.partition(".."))
    if relation != "=":
        return _ordering(name, relation, text, dated)
    same = {text.casefold(), *([hash_identifier(text)] if name in HASHED_FIELDS else [])}
    tests: list[Test] = []
    if any(str(value).casefold() in same for value in values) and not dated:
        pass
    elif dots and (low or high):
        tests = [_ordering(name, sign, end, dated) for sign, end in ((">=", low), ("<=", high)) if end]
    elif dated or _number(text) is not None:
        tests = [_ordering(name, "=", text, dated)]
    return lambda value: str(value).casefold() in same or (bool(tests) and all(test(value) for test in tests))


def _in_folder(store: Store, text: str) -> Test:
    """A folder is given by its path, or by its name or last parts below an indexed folder's parent."""
    path, roots = os.path.realpath(os.path.expanduser(text)), list(store.files.roots())
    parts = os.sep + os.path.normpath(text.replace("\\", "/")).casefold() + os.sep

    def test(folder: str) -> bool:
        below = [folder[len(os.path.dirname(root)) :] for root in roots if is_within(folder, root)]
        return is_within(folder, path) or any(parts in f"{os.sep}{each}{os.sep}".casefold() for each in below)

    return test


def _ordering(name: str, relation: str, text: str, dated: bool) -> Test:
    holds = _ORDERINGS[relation]
    if dated:
        moment = text.replace(" ", "T")
        try:
            datetime.fromisoformat(
                moment + "-01" * (2 - moment.count("-")) if _MOMENT.fullmatch(text) else ""
            )
        except ValueError:
            raise UsageError(
                f"{name} holds dates; write {text!r} like 2024-03-31, 2024-03 or 2024."
            ) from None
        # Comparing only as much as was written makes a day, month or year include all of itself.
        return lambda value: _is_date(value) and holds(_padded(value)[: len(moment)], moment)
    bound = _number(text)
    if bound is None:
        raise UsageError(f"A range on {name} needs a number or a date like 2024-03-31, not {text!r}.")
    return lambda value: (number := _number(value)) is not None and holds(number, bound)


def _is_date(value: Any) -> bool:
    return isinstance(value, str) and len(value) >= len("2024-03-31") and bool(_MOMENT.fullmatch(value))


def _padded(date: str) -> str:
    return date.replace(" ", "T") + "2024-03-31T00:00:00"[len(date) :]


def _number(value: Any) -> float | None:
    return float(value) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", str(value)) else None

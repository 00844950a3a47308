"""One field of every file, in arrays that a filter can test without a step in Python for each value."""

import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xxhash

from ..kernels import count_ones, frozen, kernel
from .database import Arrays
from .derived import Changes
from .text import without_accents

NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_MOMENT = re.compile(r"[0-9]{4}(-[0-9]{2}(-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2})?)?)?)?")
_DOUBTFUL = re.compile(r"[-+−]?\d[\d. ]*(,\d+)+|\(\d+[.,]\d+\)|\d+[.,]\d+-")
_END = 0xFF
"""Follows each text in the arrays of bytes. No UTF-8 holds it."""
_SPACE, _SEMICOLON = b" ;"
_BLOCK = 128
_RUN = 32
"""Bytes that share a mask of bits. With 64, the sign bit would overflow."""
_TEXTS = "json", "folded"


class Column(NamedTuple):
    """One field of every file, with each distinct value held once. Letter case makes no difference."""

    codes: np.ndarray
    """By file id, the place of its value in `values`; -1 where it has none."""
    values: list[Any]

    def of(self, file: int) -> Any:
        return self.values[self.codes[file]] if file < len(self.codes) and self.codes[file] >= 0 else None


def folded(text: str) -> str:
    """The same for texts that differ only in letter case or Unicode normal form."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def moment_of(text: str) -> np.datetime64:
    """A date or time as datetime64, in the unit that it is written in; NaT if the text is none."""
    with suppress(ValueError):
        if _MOMENT.fullmatch(text):
            return np.datetime64(text)
    return np.datetime64("NaT", "s")


class Values:
    """A field's distinct spellings, unordered. Arrays have a row for each, unless they say otherwise."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self.codes = arrays["codes"]
        """By file id, the place of its value; -1 where it has none."""
        self.numbers = arrays["numbers"]
        """NaN for what is no number."""
        self.moments = arrays["moments"]
        """NaT for what is no date or bare year."""

    @classmethod
    def of(cls, given: list[Any]) -> "Values":
        """With the value, or None, of each place in the list as if of a file."""
        places = {
            value: place for place, value in enumerate(dict.fromkeys(v for v in given if v is not None))
        }
        return cls(
            _described(list(places)) | {"codes": np.array([places.get(v, -1) for v in given], np.int32)}
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, place: int) -> Any:
        start = self._ends[place - 1] + 1 if place else 0
        return json.loads(self._arrays["json"][start : self._ends[place]].tobytes())

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.flatnonzero(self._arrays["json"] == _END)

    @cached_property
    def as_list(self) -> list[Any]:
        return json.loads(b"[%b]" % self._arrays["json"][:-1].tobytes().replace(bytes([_END]), b","))

    @cached_property
    def has_dates(self) -> bool:
        return bool(self._arrays["dates"].any())

    @cached_property
    def has_numbers(self) -> bool:
        return not np.isnan(self.numbers).all()

    @cached_property
    def doubtful(self) -> str | None:
        """A value that may or may not be one number, such as 1,234."""
        doubtful = self._arrays["doubtful"]
        return str(self[int(doubtful.argmax())]) if doubtful.any() else None

    @cached_property
    def unaccented(self) -> "Values":
        """The same, for tests of their spelling alone."""
        joined = self._arrays["folded"].tobytes()
        if joined.replace(bytes([_END]), b"").isascii():
            return self
        texts = without_accents(joined.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        hashes = _hashes(texts.split(bytes([_END]))[:-1])
        return Values(self._arrays | {"folded": np.frombuffer(texts, np.uint8), "folded_hashes": hashes})

    def spelt(self, text: str) -> np.ndarray:
        return self._arrays["folded_hashes"] == _hashes([_folded_bytes(text)])

    def among(self, texts: Iterable[str]) -> np.ndarray:
        return np.isin(self._arrays["folded_hashes"], _hashes(map(_folded_bytes, texts)), kind="sort")

    def containing(self, text: str) -> np.ndarray:
        return self._holding(text, as_item=False) if text else np.ones(len(self), bool)

    def listing(self, text: str) -> np.ndarray:
        """Whether the text is one of a value's items, which semicolons divide."""
        return self._holding(text, as_item=True) if text and ";" not in text else np.zeros(len(self), bool)

    def _holding(self, text: str, as_item: bool) -> np.ndarray:
        found, part = np.zeros(len(self), bool), np.frombuffer(_folded_bytes(text), np.uint8)
        _mark_holding(frozen(self._arrays["folded"]), part, as_item, found)
        return found

    def column(self, any_case: bool) -> Column:
        """The field as a `Column`. Values come in the order of their first files, and as those spell them."""
        files = np.flatnonzero(self.codes >= 0)
        firsts = np.full(len(self), len(self.codes))
        np.minimum.at(firsts, self.codes[files], files)
        order = np.argsort(firsts)
        hashes = self._arrays["folded_hashes" if any_case else "hashes"][order]
        _, leaders, groups = np.unique(hashes, return_index=True, return_inverse=True)
        places = np.full(len(self) + 1, -1, np.int32)
        places[order] = np.argsort(np.argsort(leaders))[groups]
        return Column(places[self.codes], [self.as_list[place] for place in order[np.sort(leaders)].tolist()])


def updated_values(changes: Changes, given: list[Any]) -> Arrays:
    """The arrays of `Values`, where `given` has the value, or None, of each of the changed files."""
    old, codes = changes.before or _described([]), changes.by_file("codes", np.int32(-1))
    distinct = [value for value in dict.fromkeys(given) if value is not None]
    hashes = _hashes(_as_json(distinct))
    # NumPy 2.0 overflows on unsigned numbers if it chooses a table.
    again = np.flatnonzero(np.isin(old["hashes"], hashes, kind="sort"))
    known = dict(zip(old["hashes"][again].tolist(), again.tolist(), strict=True))
    places, fresh = {None: -1}, list[Any]()
    for value, each in zip(distinct, hashes.tolist(), strict=True):
        places[value] = known.get(each, len(old["hashes"]) + len(fresh))
        if each not in known:
            fresh.append(value)
    codes[changes.files] = np.fromiter(map(places.__getitem__, given), np.int32, len(given))
    arrays = {name: np.concatenate([old[name], array]) for name, array in _described(fresh).items()}
    return _without_unused(arrays, codes)


def _without_unused(arrays: Arrays, codes: np.ndarray) -> Arrays:
    used = np.zeros(len(arrays["hashes"]) + 1, bool)
    used[codes] = True
    used = used[:-1]
    if used.all():
        return arrays | {"codes": codes}
    kept = {"codes": np.r_[np.cumsum(used) - 1, -1].astype(np.int32)[codes]}
    for name, array in arrays.items():
        sizes = np.diff(np.flatnonzero(array == _END), prepend=-1) if name in _TEXTS else 1
        kept[name] = array[np.repeat(used, sizes)]
    return kept


def _described(values: list[Any]) -> Arrays:
    texts = list(map(str, values))
    spelt, plain = _as_json(values), list(map(_folded_bytes, texts))
    times = [text if _MOMENT.fullmatch(text) else "NaT" for text in texts]
    try:
        moments = np.array(times, "datetime64[s]")
    except ValueError:  # 2024-13-45
        moments = np.array(list(map(moment_of, times)), "datetime64[s]")
    return {
        "json": _joined(spelt),
        "folded": _joined(plain),
        "hashes": _hashes(spelt),
        "folded_hashes": _hashes(plain),
        "numbers": np.array([float(text) if NUMBER.fullmatch(text) else np.nan for text in texts]),
        "moments": moments,
        "dates": np.array(["-" in text for text in times], bool) & ~np.isnat(moments),
        "doubtful": np.array([bool(_DOUBTFUL.fullmatch(text)) for text in texts], bool),
    }


def _as_json(values: list[Any]) -> list[bytes]:
    return json.dumps(values, separators=("\n", ":"))[1:-1].encode().splitlines()


def _folded_bytes(text: str) -> bytes:
    """Turkish pairs İ with i, and I with a dotless one, so all four are one letter."""
    return folded(text).replace("i\u0307", "i").replace("\u0131", "i").encode(errors="surrogatepass")


def _joined(texts: list[bytes]) -> np.ndarray:
    return np.frombuffer(bytes([_END]).join([*texts, b""]), np.uint8)


def _hashes(texts: Iterable[bytes]) -> np.ndarray:
    """64-bit hashes of the texts. Among a million, two collide with a chance of 1 in 30 million."""
    return np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64)


@kernel
def _ends_item(texts: np.ndarray, at: int, step: int) -> bool:
    while at >= 0 and texts[at] <= _SPACE:
        at += step
    return at < 0 or texts[at] == _END or texts[at] == _SEMICOLON


@kernel
def _mark_holding(texts: np.ndarray, part: np.ndarray, as_item: bool, found: np.ndarray) -> None:
    """Mark the texts that contain `part`. A SIMD loop rules most blocks out by three of its bytes."""
    place, middle, last = 0, len(part) // 2, len(part) - 1
    first_byte, middle_byte, last_byte = part[0], part[middle], part[last]
    for block in range(0, len(texts) - last, _BLOCK):
        size, likely, ends = min(_BLOCK, len(texts) - last - block), False, np.uint8(0)
        firsts, middles, lasts = texts[block:], texts[block + middle :], texts[block + last :]
        for at in range(size):
            likely |= (firsts[at] == first_byte) & (middles[at] == middle_byte) & (lasts[at] == last_byte)
            ends = np.uint8(ends + (firsts[at] == _END))
        if likely:
            _mark_in_block(texts, block, size, part, as_item, found[place:])
        place += int(ends)


@kernel
def _mark_in_block(
    texts: np.ndarray, block: int, size: int, part: np.ndarray, as_item: bool, found: np.ndarray
) -> None:
    """`starts` and `ends` have a bit for each byte of a run, so that only the likely starts are visited."""
    place, first_byte, last_byte = 0, part[0], part[-1]
    for run in range(block, block + size, _RUN):
        starts, ends, firsts, lasts = 0, 0, texts[run:], texts[run + len(part) - 1 :]
        for at in range(min(_RUN, block + size - run)):
            starts |= ((firsts[at] == first_byte) & (lasts[at] == last_byte)) << at
            ends |= (firsts[at] == _END) << at
        while starts:
            before = (starts & -starts) - 1
            start, same = run + count_ones(before), 1
            while same < len(part) and texts[start + same] == part[same]:
                same += 1
            if same == len(part):
                found[place + count_ones(ends & before)] |= not as_item or (
                    _ends_item(texts, start - 1, -1) and _ends_item(texts, start + same, 1)
                )
            starts &= starts - 1
        place += count_ones(ends)

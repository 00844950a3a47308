"""Which pictures a data set's file names mean, where train/ and val/ may each have a 1.jpg."""

import functools
import operator
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, takewhile

from ..paths import slashed
from ..splits import usual_split
from .label_sets import splits_within
from .matching import Matcher, Matches

Homes = dict[str, dict[str, list[int]]]
"""By the folder that names start from, and by name, the places of the files in the matcher."""


def place_names(names: Sequence[str], matcher: Matcher, split: str | None) -> tuple[Matches, str]:
    """The names' matches, and the folder that most of them start from.

    A picture that is missing from val/ is not taken from train/. Nor from another data set: of two folders that
    both have one of the names, only the likelier counts, for all names.
    """
    homes: Homes = defaultdict(lambda: defaultdict(list))
    for name, places in matcher.candidates(names).items():
        for place in places:
            homes[_home(matcher.files[place][1], name)][name].append(place)
    own, has_split = slashed(matcher.folder).split("/"), functools.cache(splits_within)
    nearness, foreign = {}, dict[str, str]()
    for home in homes:
        parts = slashed(home).split("/")
        shared = len(list(takewhile(bool, map(operator.eq, own, parts))))
        level = next((at for at in range(shared, len(parts)) if usual_split(parts[at])), None)
        is_own = bool(split and level and usual_split(parts[level]) == split)
        nearness[home] = shared, is_own
        if split and level and not is_own:
            foreign[home] = _above(home, len(parts) - level)
    if len(foreign) < len(homes):
        homes = {home: found for home, found in homes.items() if home not in foreign}
    else:  # All pictures may lie in train/, but not if there is a val/ that is not indexed.
        homes = {home: found for home, found in homes.items() if split not in has_split(foreign[home])}
    most = max(map(len, homes.values()), default=0)

    def likelihood(home: str) -> tuple[bool, tuple[int, bool]]:
        return 2 * len(homes[home]) >= most, nearness[home]

    chosen, counts = defaultdict[str, list[int]](list), Counter[str]()
    for _, equals in groupby(sorted(homes, key=likelihood, reverse=True), likelihood):
        for home in [home for home in equals if chosen.keys().isdisjoint(homes[home].keys())]:
            counts[home] = len(homes[home])
            for name, places in homes[home].items():
                chosen[name] += places
    matches = {name: matcher.shots(places) for name, places in chosen.items()}
    return matches, max(counts, key=counts.__getitem__, default=matcher.folder)


def _home(path: str, name: str) -> str:
    parts = slashed(name).split("/")
    is_ending = slashed(path).split("/")[-len(parts) : -1] == parts[:-1] and all(parts)
    return _above(path, len(parts) if is_ending else 1)


def _above(path: str, levels: int) -> str:
    for _ in range(levels):
        path = os.path.dirname(path)
    return path

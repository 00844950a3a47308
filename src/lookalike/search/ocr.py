"""Where in a hit's picture the words of the query stand."""

from collections import Counter

from ..catalogue import Catalogue
from ..catalogue.fields import IN_PICTURE
from ..catalogue.matching import stems, texts_with
from ..catalogue.ocr import Line
from ..catalogue.text import NEGATED, searchable
from ..rerankers import Region
from .results import Hit


def locate_words(catalogue: Catalogue, hit: Hit, leads: bool) -> None:
    """Give each word that was read in the picture its region, in the line and page that have the most of them.

    If the words `lead` the search, that line's words become the hit's own region, and its page the hit's frame.
    """
    matches = [match for match in hit.words or [] if match["field"] == IN_PICTURE]
    if not matches:
        return
    lines = [(number, line) for number, page in catalogue.ocr.pages(hit.id) for line in page]
    phrases = [_plain(match.get("synonym", match["word"])) for match in matches]
    # A phrase that runs over a line's end is shown by its last word.
    holding = texts_with({*phrases, *(_last(each) for each in phrases)}, [_text(line) for _, line in lines])
    found = [holding[phrase] or holding[_last(phrase)] for phrase in phrases]
    by_line = Counter(place for places in found for place in places)
    by_page = Counter(number for places in found for number in {lines[place][0] for place in places})

    def rank(place: int) -> tuple[int, int, int]:
        return -by_page[lines[place][0]], -by_line[place], place

    best, regions = min(by_line, key=rank, default=None), []
    for match, phrase, places in zip(matches, phrases, found, strict=True):
        if places:
            number, line = lines[place := min(places, key=rank)]
            match["region"] = _region_of(phrase if holding[phrase] else _last(phrase), line)
            match |= {} if number is None else {"frame": number}
            regions += [match["region"]] * (place == best)
    if leads and best is not None:
        hit.frame, hit.region = lines[best][0], _around(regions)


def _plain(text: str) -> str:
    return searchable(text).replace(NEGATED, "")


def _last(phrase: str) -> str:
    return phrase.rpartition(" ")[2]


def _text(line: Line) -> str:
    """With a comma after each word, so that none is denied."""
    return ", ".join(word[0] for word in line)


def _region_of(phrase: str, line: Line) -> Region:
    wanted, own = stems(phrase), [stems(_plain(word[0])) for word in line]
    every = [stem for each in own for stem in each]
    owners = [word[1:] for word, each in zip(line, own, strict=True) for _ in each]
    runs = (slice(start, start + len(wanted)) for start in range(len(every)))
    return _around(owners[next((run for run in runs if tuple(every[run]) == wanted), slice(None))])


def _around(regions: list[Region]) -> Region:
    left, top = (min(region[axis] for region in regions) for axis in (0, 1))
    right, bottom = (max(region[axis] + region[axis + 2] for region in regions) for axis in (0, 1))
    return left, top, right - left, bottom - top

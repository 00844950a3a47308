"""Which column of a sheet names the images."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from ...catalogue.fields import field_name
from ...errors import LookalikeError, UsageError
from .matching import Matcher, Matches, Target
from .reading import Sheet, sounds_like_key, unclosed_quote

_IMAGE_NAME = re.compile(r"\.(jpe?g|png|gif|bmp|tiff?|webp|hei[cf]|avif|jp2|dcm)$", re.IGNORECASE)
_TITLE_ROWS = 20
_SMALL_NUMBER = re.compile(r"\d{1,4}")


class NoKey(LookalikeError):
    """Nothing in the sheet names an image."""


@dataclass(frozen=True)
class Key:
    name: str
    kind: str
    cells: list[str]
    matches: Matches

    @cached_property
    def targets(self) -> list[Target | None]:
        """For each row, its files, unless it has no meaning or several."""
        return [found[0] if len(found := self.matches.get(cell, [])) == 1 else None for cell in self.cells]

    @cached_property
    def reach(self) -> int:
        """How many different things it names."""
        return len(set(self.targets) - {None})

    @cached_property
    def may_be_chance(self) -> bool:
        """Ages, grades and row numbers match files named 1.jpg, 2.jpg and so on."""
        return all(map(_SMALL_NUMBER.fullmatch, self.matches))

    @property
    def is_label(self) -> bool:
        """Whether most of its rows share their folder or study with another row."""
        rows = Counter(filter(None, self.targets))
        return self.kind != "file" and 2 * sum(count > 1 for count in rows.values()) > len(rows)

    @property
    def breadth(self) -> float:
        return sum(map(len, set(filter(None, self.targets)))) / self.reach

    def lies_within(self, other: "Key") -> bool:
        pairs = set(zip(self.targets, other.targets, strict=True))
        return 2 * sum(bool(ours and theirs and not ours <= theirs) for ours, theirs in pairs) < min(
            self.reach, other.reach
        )


def find_key(sheet: Sheet, matcher: Matcher, given: str | None) -> Key:
    columns = _given_columns(sheet, given) if given else sheet.columns
    keys = [key for name, cells in columns.items() if (key := _read_as_key(name, cells, matcher))]
    if not keys:
        name = next(filter(sounds_like_key, columns), next(iter(columns)))
        raise _nothing_matches(sheet, name, columns[name])
    key = keys[0] if given else _choose(sheet, keys + _joined(sheet, keys, matcher))
    if not key.reach:
        raise LookalikeError(
            f"Each match in column {key.name} of {sheet.title}, such as {next(iter(key.matches))!r}, fits several "
            "images; write whole paths with their extensions, or join two columns with --key FOLDER,FILE."
        )
    _check_layout(sheet, key, matcher)
    return key


def _given_columns(sheet: Sheet, given: str) -> dict[str, list[str]]:
    names = (
        [field_name(given)] if field_name(given) in sheet.columns else list(map(field_name, given.split(",")))
    )
    for name in names:
        if name not in sheet.columns:
            raise (NoKey if sheet.name else UsageError)(
                f"{sheet.title} has no column {name!r}; it has {', '.join(sheet.columns)}."
            )
    rows = zip(*(sheet.columns[name] for name in names), strict=True)
    return {",".join(names): ["/".join(parts) if all(parts) else "" for parts in rows]}


def _joined(sheet: Sheet, keys: list[Key], matcher: Matcher) -> list[Key]:
    """Where names repeat from case to case, one column may hold the folder and another the file."""
    folders = [key for key in keys if key.kind == "folder" and key.is_label]
    files = [key for key in keys if key.kind == "file" and any(each[1:] for each in key.matches.values())]
    pairs = [
        f"{folder.name},{file.name}" for folder in folders for file in files if sounds_like_key(file.name)
    ]
    columns = [column for pair in pairs for column in _given_columns(sheet, pair).items()]
    return [key for name, cells in columns if (key := _read_as_key(name, cells, matcher))]


def _read_as_key(name: str, cells: list[str], matcher: Matcher) -> Key | None:
    kinds = matcher.kinds(dict.fromkeys(filter(None, cells)))
    keys = [Key(name, kind, cells, matches) for kind, matches in kinds.items() if matches]
    if not keys:
        return None
    best = max(keys, key=lambda key: key.reach)
    matches = dict(best.matches)
    for rival in keys:
        tied = rival.reach == best.reach and not (rival.lies_within(best) or best.lies_within(rival))
        for value, meanings in rival.matches.items() if rival is not best else ():
            if value in matches:
                matches[value] = matches[value] + meanings * tied
            elif not value.isdigit():  # Among case numbers, an absent folder 7 does not mean 7.jpg.
                matches[value] = meanings
    return Key(name, best.kind, cells, matches)


def _choose(sheet: Sheet, keys: list[Key]) -> Key:
    def unsure(reason: str) -> LookalikeError:
        return LookalikeError(
            f"Cannot tell which column of {sheet.title} names the images: {reason}; use --key."
        )

    likely = [key for key in keys if sounds_like_key(key.name) or not (key.may_be_chance or key.is_label)]
    if not likely:
        sign = "small numbers, which may match by chance" if keys[0].may_be_chance else "repeated values"
        raise unsure(f"{keys[0].name} matches, but it holds {sign}")
    most = max(key.reach for key in likely)
    if not most:
        return likely[0]
    likely = [key for key in likely if 2 * key.reach >= most]
    # Of a file and its folder, or a series and its study, the narrower is what the row is about.
    for group in (likely, [key for key in likely if not key.may_be_chance]):
        narrowest = [
            key for key in group if all(key.lies_within(other) for other in group if other is not key)
        ]
        if narrowest:
            break
    else:
        narrowest = [key for key in likely if sounds_like_key(key.name) and not key.may_be_chance]
        if len(narrowest) != 1:
            raise unsure(f"{' and '.join(key.name for key in likely)} match different images")
    key = max(narrowest, key=lambda key: (not key.may_be_chance, key.reach, -key.breadth))
    if key.kind != "file" or key.may_be_chance:
        # A column of file names that fails is a fault to report, not a reason to fall back on a label.
        for name, cells in sheet.columns.items():
            if name != key.name and 2 * sum(bool(_IMAGE_NAME.search(cell)) for cell in cells) > len(cells):
                raise unsure(f"{key.name} matches, but the files in {name} are absent or share their names")
    return key


def _nothing_matches(sheet: Sheet, name: str, cells: list[str]) -> NoKey:
    example = next(filter(None, cells), "")
    rounded = re.fullmatch(r"\d[.,]\d+E\+\d+", example, re.IGNORECASE)
    return NoKey(
        f"No row of {sheet.title} names an indexed file, folder, accession number or study UID "
        f"(column {name} begins with {example[:100]!r}); "
        + ("a spreadsheet has rounded it, so format the column as text." if rounded else "check the names.")
    )


def _check_layout(sheet: Sheet, key: Key, matcher: Matcher) -> None:
    """A row that was taken for the header or for part of a cell, or the reverse, shows it in the key column."""
    if key.name not in sheet.columns:
        return
    place = list(map(field_name, sheet.header)).index(key.name)
    if not sounds_like_key(key.name) and matcher.kinds([sheet.header[place]])[key.kind]:
        raise LookalikeError(f"{sheet.title} has no header; add a first row that names the columns.")
    for number, cell in zip(sheet.numbers[:_TITLE_ROWS], key.cells, strict=False):
        if sounds_like_key(cell) and cell not in key.matches and not sounds_like_key(key.name):
            raise LookalikeError(
                f"Row {number} of {sheet.title} looks like its header; delete the rows above it."
            )
    swallowed = {
        parts[place].strip(): number
        for cells in (sheet.columns.values() if sheet.delimiter else [])
        for number, cell in zip(sheet.numbers, cells, strict=True)
        if "\n" in cell
        for line in cell.split("\n")[1:]
        if len(parts := line.split(sheet.delimiter)) > max(place, 1)
    }
    if found := matcher.kinds(swallowed)[key.kind]:
        raise unclosed_quote(swallowed[next(iter(found))], sheet.title)

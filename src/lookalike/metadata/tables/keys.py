"""Which column of a sheet names the images."""

import re
from collections import Counter
from collections.abc import Container

from ...advice import Advice
from ...catalogue.fields import field_name
from ...errors import LookalikeError, UsageError
from .matching import Matcher, Matches
from .rows import unclosed_quote
from .sheets import TITLE_ROWS, Sheet, sounds_like_key

IMAGE_NAME = re.compile(r"\.(jpe?g|png|gif|bmp|tiff?|webp|hei[cf]|avif|jp2|jxl|dcm)$", re.IGNORECASE)


class NoKey(LookalikeError):
    """Nothing in the sheet names an image."""


class Key:
    """A column, read as the names of files, folders or identifiers."""

    def __init__(
        self, name: str, kind: str, cells: list[str], matches: Matches, groups: Container[str] = ()
    ) -> None:
        self.name, self.kind, self.cells, self.matches = name, kind, cells, matches
        self.groups = groups
        """The values that name a folder or an identifier, and so all files that it comes to have."""
        # For each row, its files, unless it has no meaning or several.
        self.targets = [matches[cell][0] if len(matches.get(cell, [])) == 1 else None for cell in cells]
        rows = Counter(filter(None, self.targets))
        self.reach = len(rows)
        self.breadth = sum(map(len, rows)) / max(len(rows), 1)
        # Ages, grades and row numbers match files named 1.jpg, 2.jpg and so on.
        self.may_be_chance = all(value.isdigit() and len(value) <= 4 for value in matches)
        self.is_label = kind != "file" and 2 * sum(count > 1 for count in rows.values()) > len(rows)

    def lies_within(self, other: "Key") -> bool:
        """Whether most rows name no file here that they do not name there."""
        pairs = set(zip(self.targets, other.targets, strict=True))
        outside = sum(not ours <= theirs for ours, theirs in pairs if ours and theirs)
        return self is other or 2 * outside < min(self.reach, other.reach)


def find_key(sheet: Sheet, matcher: Matcher, given: str | None) -> Key:
    columns = _given_column(sheet, given) if given else sheet.columns
    keys = _as_keys(columns, matcher)
    if not keys:
        name = next(filter(sounds_like_key, columns), next(iter(columns)))
        example, remedy = next(filter(None, columns[name]), ""), "check the names"
        if re.fullmatch(r"\d[.,]\d+E\+\d+", example, re.IGNORECASE):
            remedy = "a spreadsheet has rounded it, so format the column as text"
        raise NoKey(
            f"No row of {sheet.title} names an indexed file, folder, accession number or study UID "
            f"(column {name} begins with {example[:100]!r}); {remedy}."
        )
    # Where names repeat from case to case, one column may hold the folder and another the file.
    folders = [key.name for key in keys if key.kind == "folder" and key.is_label]
    for key in [key for key in keys if key.kind == "file" and sounds_like_key(key.name)]:
        if any(len(meanings) > 1 for meanings in key.matches.values()):
            for folder in folders:
                keys += _as_keys(_joined(sheet, [folder, key.name]), matcher)
    key = keys[0] if given else _choose(sheet, keys)
    if not key.reach:
        example = next(iter(key.matches))
        cause = f"Each match in column {key.name} of {sheet.title}, such as {example!r}, fits several images"
        raise LookalikeError(
            Advice.of(
                f"{cause}; write whole paths with their extensions, or join two columns", "key", "FOLDER,FILE"
            )
        )
    if key.name in sheet.columns:
        _check_layout(sheet, key, matcher)
    return key


def _given_column(sheet: Sheet, given: str) -> dict[str, list[str]]:
    parts = [given] if field_name(given) in sheet.columns else given.split(",")
    names = list(map(field_name, parts))
    if unknown := [name for name in names if name not in sheet.columns]:
        error = NoKey if sheet.name else UsageError
        raise error(f"{sheet.title} has no column {unknown[0]!r}; it has {', '.join(sheet.columns)}.")
    return _joined(sheet, names)


def _joined(sheet: Sheet, names: list[str]) -> dict[str, list[str]]:
    rows = zip(*(sheet.columns[name] for name in names), strict=True)
    return {",".join(names): ["/".join(parts) if all(parts) else "" for parts in rows]}


def _as_keys(columns: dict[str, list[str]], matcher: Matcher) -> list[Key]:
    """The columns that name anything. Each is of the kind that names the most; other kinds fill its gaps."""
    keys = []
    for name, cells in columns.items():
        kinds = matcher.kinds(dict.fromkeys(filter(None, cells)))
        readings = [Key(name, kind, cells, matches) for kind, matches in kinds.items() if matches]
        if not readings:
            continue
        best, *others = sorted(readings, key=lambda key: -key.reach)
        matches = dict(best.matches)
        for other in others:
            for value, meanings in other.matches.items():
                if value not in matches:
                    if not value.isdigit():  # An absent case 7 does not mean 7.jpg.
                        matches[value] = meanings
                elif other.reach == best.reach and meanings[0].isdisjoint(matches[value][0]):
                    matches[value] = matches[value] + meanings
        groups = {value for value in matches if matches[value] != kinds["file"].get(value)}
        keys.append(Key(name, best.kind, cells, matches, groups))
    return keys


def _choose(sheet: Sheet, keys: list[Key]) -> Key:
    def unsure(reason: str) -> LookalikeError:
        return LookalikeError(
            Advice.of(
                f"Cannot tell which column of {sheet.title} names the images: {reason}", "key", "COLUMN"
            )
        )

    likely = [key for key in keys if sounds_like_key(key.name) or not (key.may_be_chance or key.is_label)]
    if not likely:
        sign = "small numbers, which may match by chance" if keys[0].may_be_chance else "repeated values"
        raise unsure(f"{keys[0].name} matches, but it holds {sign}")
    most = max(key.reach for key in likely)
    if not most:
        return likely[0]
    likely = [key for key in likely if 2 * key.reach >= most]
    firm = [key for key in likely if not key.may_be_chance]
    familiar = [key for key in firm if sounds_like_key(key.name)]
    chosen = _narrowest(likely) or _narrowest(firm) or _narrowest(familiar)
    if not chosen:
        raise unsure(f"{' and '.join(key.name for key in likely)} match different images")
    if chosen.kind != "file" or chosen.may_be_chance:
        # A column of file names that fails is a fault to report, not a reason to fall back on a label.
        for name, cells in sheet.columns.items():
            if name != chosen.name and 2 * sum(bool(IMAGE_NAME.search(cell)) for cell in cells) > len(cells):
                raise unsure(f"{chosen.name} matches, but the files in {name} are absent or ambiguous")
    return chosen


def _narrowest(keys: list[Key]) -> Key | None:
    """The key to prefer: a file over its folder, and a series over its study."""
    inner = [key for key in keys if all(map(key.lies_within, keys))]
    return max(inner, key=lambda key: (not key.may_be_chance, key.reach, -key.breadth), default=None)


def _check_layout(sheet: Sheet, key: Key, matcher: Matcher) -> None:
    """Refuse a sheet whose key column shows that its header or its rows were misread."""
    place = list(map(field_name, sheet.header)).index(key.name)
    if not sounds_like_key(key.name):
        if matcher.kinds([sheet.header[place]])[key.kind]:
            raise LookalikeError(f"{sheet.title} has no header; add a first row that names the columns.")
        for number, cell in zip(sheet.numbers[:TITLE_ROWS], key.cells, strict=False):
            if sounds_like_key(cell) and cell not in key.matches:
                raise LookalikeError(
                    f"Row {number} of {sheet.title} looks like a header; delete those above."
                )
    swallowed = {}
    for cells in sheet.columns.values() if sheet.delimiter else []:
        for number, cell in zip(sheet.numbers, cells, strict=True):
            for line in cell.split("\n")[1:]:
                if len(parts := line.split(sheet.delimiter)) > max(place, 1):
                    swallowed[parts[place].strip()] = number
    if found := matcher.kinds(swallowed)[key.kind]:
        raise unclosed_quote(swallowed[next(iter(found))], sheet.title)

"""From a table's rows to the fields of the files that they name."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ... import storage
from ...advice import Advice
from ...catalogue import Catalogue
from ...catalogue.fields import BOXES, field_name
from ...errors import LookalikeError, UsageError
from ..boxes import OBJECTS, box_fields
from ..splits import SPLIT
from .annotations import missing_files
from .keys import Key, NoKey, find_key
from .label_sets import LabelSet
from .matching import Matcher, Target
from .record_files import read_json, read_json_lines, read_parquet
from .restoring import are_saved_corrections, restore_corrections
from .sheets import Sheet, read_sheets
from .values import standardised
from .yolo import Yolo

_log = logging.getLogger("lookalike")
_ALL = ["*"]
"""As `columns`, it forgets an earlier choice."""
_REMEMBERED = ("key", "columns", "text_columns")
_PERSONAL = re.compile(r"patient.?(name|id)|mrn|dob|.*birth.*")
_WORDLESS = re.compile(r"[-+.\d][-+.:\dTeE]*")
_LABEL_SETS: dict[str, Callable[[str], LabelSet]] = {
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".parquet": read_parquet,
    ".yaml": Yolo,
    ".yml": Yolo,
}

Mention = dict[str, int | str]
"""How the report names a row."""
Values = dict[str, str]


@dataclass(frozen=True)
class TableOptions:
    path: str
    """It may be a URL, or lie in a container."""
    key: str | None = None
    columns: Sequence[str] | None = None
    text_columns: Sequence[str] | None = None


@dataclass(frozen=True)
class Table(TableOptions):
    sheets: Sequence[Sheet] = ()
    labels: LabelSet | None = None
    stamp: str = ""
    """Of its file, before that was read."""

    @property
    def folder(self) -> str:
        """Where its paths start. A label set's file may be a link into a cache, as DVC and Hugging Face make."""
        if self.labels:
            return storage.resolve(os.path.dirname(storage.absolute(self.path)))
        return os.path.dirname(storage.resolve(self.path))


@dataclass
class TableReport:
    """How a metadata table met the images. Rows are numbered as a spreadsheet shows them."""

    rows: int = 0
    images: int = 0
    key: str = ""
    columns: list[str] = field(default_factory=list)
    text_columns: list[str] = field(default_factory=list)
    unmatched: list[Mention] = field(default_factory=list)
    ambiguous: list[Mention] = field(default_factory=list)
    conflicting: list[Mention] = field(default_factory=list)
    """Rows that say different things about one image."""


def read_table(options: TableOptions) -> Table:
    """Read and check all that can be without the index."""
    path = os.path.expanduser(options.path)
    read_labels = _LABEL_SETS.get(os.path.splitext(path)[1].lower())
    stamp = storage.stamp_at(path)
    labels = read_labels(path) if read_labels else None
    sheets = [labels.sheet] if labels else read_sheets(path)
    known = dict.fromkeys(name for sheet in sheets for name in sheet.columns)

    def named(given: Sequence[str] | None) -> list[str] | None:
        if given is None:
            return None
        names = [field_name(name) for name in (given.split(",") if isinstance(given, str) else given)]
        if unknown := [name for name in names if name not in known and names != _ALL]:
            raise UsageError(f"{options.path} has no column {unknown[0]!r}; it has {', '.join(known)}.")
        return names

    if options.key and field_name(options.key) not in known:
        named(options.key)
    return Table(
        path, options.key, named(options.columns), named(options.text_columns), sheets, labels, stamp
    )


def read_again(catalogue: Catalogue, source: str) -> Table:
    """A loaded table as it is now, with its options."""
    options = catalogue.fields.options(source)
    return with_earlier_options(read_table(TableOptions(options.get("path", source))), options)


def load_table(catalogue: Catalogue, table: Table, source: str | None = None) -> TableReport:
    """Replace what the table said before. Nothing is written unless some row applies.

    With the `source` of a loaded table, it takes that one's place among the others, and not the last.
    """
    as_last, source = not source, source or storage.resolve(table.path)
    table = with_earlier_options(table, catalogue.fields.options(source))
    matcher, report = Matcher(catalogue, table.folder), TableReport()
    if restores := are_saved_corrections(table.sheets):
        table = replace(table, key="path", text_columns=[])
    rows, offered, used = [], set[str](), set[str]()
    for sheet, key in keyed_sheets(table, matcher):
        offered |= sheet.columns.keys() - {key.name}
        columns = columns_to_store(table, sheet, key, matcher, report)
        report.rows += len(sheet.numbers)
        report.key = report.key or key.name
        for place, (value, files) in enumerate(zip(key.cells, key.targets, strict=True)):
            mention: Mention = {"row": sheet.numbers[place], "value": value}
            if sheet.name:
                mention["sheet"] = sheet.name
            if files:
                rows.append((files, {name: cells[place] for name, cells in columns.items()}, mention))
                if value not in key.groups and any(rows[-1][1].values()):
                    used.add(value)
            else:
                (report.ambiguous if value in key.matches else report.unmatched).append(mention)
    by_file, report.conflicting = agreed_values(rows)
    report.images = len(by_file)
    if report.conflicting:
        listed = ", ".join(f"{row['row']} ({row['value']})" for row in report.conflicting[:10])
        listed += " and more" if len(report.conflicting) > 10 else ""
        conflict = f"Rows {listed} of {table.path} say different things about the same images"
        if not by_file:
            raise LookalikeError(
                Advice.of(
                    f"{conflict}; keep one row for each, or name them by another column than {report.key}",
                    "key",
                    "COLUMN",
                )
            )
        _log.warning(f"{conflict}, which get no values.")
    if not any(any(values.values()) for values in by_file.values()):
        raise LookalikeError(f"{table.path} has no values to load besides its key, {report.key}.")
    searched = set(report.text_columns)
    cells = (
        (file, name, value, name in searched)
        for file in sorted(by_file)
        for name, value in by_file[file].items()
    )
    with catalogue.database.writing():
        if restores:
            restore_corrections(catalogue, by_file)
        else:
            earlier = _earlier_versions(catalogue, source, offered | set(report.columns), set(by_file))
            catalogue.fields.load(source, [*report.columns, BOXES], cells, earlier, as_last)
        options = {name: getattr(table, name) for name in _REMEMBERED}
        if table.labels:
            options["classes"] = sorted(table.labels.classes.items())
            options["path"] = path = os.path.join(table.folder, os.path.basename(table.path))
            options["stamps"] = {path: table.stamp, **table.labels.stamps} if table.labels.has_boxes else {}
        catalogue.fields.set_options(source, options)
        catalogue.used_names.add(source, used, replace=True)
    if personal := [name for name in report.columns if _PERSONAL.fullmatch(name)]:
        _log.warning(
            Advice.of(f"The index now holds {', '.join(personal)}", "columns", also=" to keep them out")
        )
    return report


def with_earlier_options(table: Table, earlier: dict[str, Any]) -> Table:
    """The table with the options of its last loading, so that columns that name patients stay left out."""
    names = {name for sheet in table.sheets for name in sheet.columns}
    if earlier.get("key") and not names >= set(map(field_name, earlier["key"].split(","))):
        del earlier["key"]
    remembered = {
        name: earlier[name] for name in _REMEMBERED if name in earlier and getattr(table, name) is None
    }
    table = replace(table, **remembered)
    if table.columns is None or table.columns == _ALL:
        return replace(table, columns=None)
    return replace(table, columns=list(dict.fromkeys([*table.columns, *(table.text_columns or [])])))


def orphans_of(catalogue: Catalogue, source: str, deleted: Container[int]) -> list[str]:
    """Read a loaded table again, and give a path for each of its labels whose picture does not exist."""
    table = read_again(catalogue, source)
    matcher = Matcher(catalogue, table.folder, deleted)
    keys = [key for _, key in keyed_sheets(table, matcher, boxes_for=())]
    if table.labels:
        return list(table.labels.orphans(matcher, keys[0]))
    return [path for key in keys for path in missing_files(matcher.folder, key)]


def keyed_sheets(
    table: Table, matcher: Matcher, boxes_for: Container[int] | None = None
) -> list[tuple[Sheet, Key]]:
    """A label set gets the boxes of all files, or only of some."""
    if labels := table.labels:
        sheet, key = labels.keyed(matcher, table.key)
        if labels.has_boxes and (table.columns is None or OBJECTS in table.columns):
            files = {row: min(files) for row, files in enumerate(key.targets) if files}
            files = {row: file for row, file in files.items() if boxes_for is None or file in boxes_for}
            columns = {name: [""] * len(key.cells) for name in (OBJECTS, BOXES)}
            for row, boxes in labels.boxes(matcher, files):
                for name, value in box_fields(boxes).items():
                    columns[name][row] = value
            sheet = replace(sheet, columns=columns | sheet.columns)
        return [(sheet, key)]
    keyed, failures = [], {}
    for sheet in table.sheets:
        try:
            keyed.append((sheet, find_key(sheet, matcher, table.key)))
        except NoKey as error:
            failures[sheet.title] = error
    if not keyed:
        raise failures[table.sheets[0].title]
    for title in failures:
        _log.warning(f"{title} names no image and is left out.")
    return keyed


def columns_to_store(
    table: Table, sheet: Sheet, key: Key, matcher: Matcher, report: TableReport
) -> dict[str, list[str]]:
    """The columns to store, under the names of their fields, which are added to the report."""
    columns = {}
    for name, cells in sheet.columns.items():
        if name == BOXES:
            columns[name] = cells
            continue
        if name == key.name:
            # A case's folder name is worth grouping by, which a file's name is not.
            if key.kind != "folder" or name == "folder" or _identifies(key.cells, key, matcher):
                continue
        elif table.columns is not None and name not in table.columns:
            continue
        elif _identifies(cells, key, matcher):
            _log.warning(f"Column {name} of {sheet.title} holds DICOM identifiers and is left out.")
            continue
        elif name not in sheet.plain and not are_saved_corrections(table.sheets):
            cells = standardised(sheet, name)  # But a label stays as it was typed.
        if table.text_columns is not None:
            searched = name in table.text_columns
        else:
            worded = any(cell and not _WORDLESS.fullmatch(cell) for cell in cells)
            # Every picture of a split would otherwise be found as a train.
            is_split = name == SPLIT and table.labels is not None
            searched = worded and not is_split and name not in (key.name, *key.name.split(","))
        if name in ("folder", "width", "height", *matcher.identifying):
            _log.warning(f"Column {name} is loaded as table_{name}, as images have their own {name}.")
            name = f"table_{name}"
        columns[name] = cells
        if name not in report.columns:
            report.columns.append(name)
        if searched and name not in report.text_columns:
            report.text_columns.append(name)
    return columns


def _identifies(cells: list[str], key: Key, matcher: Matcher) -> bool:
    """Whether the column holds its images' own accession numbers or UIDs, which are only kept hashed."""
    # A grade of 1 can equal the accession number 1 of an anonymised export.
    found = matcher.identified(
        {cell for cell in cells if cells is key.cells or not re.fullmatch(r"\d\d?", cell)}
    )
    pairs = {(cell, files) for cell, files in zip(cells, key.targets, strict=True) if cell in found}
    return any(files & carriers for cell, files in pairs if files for carriers in found[cell])


def agreed_values(rows: list[tuple[Target, Values, Mention]]) -> tuple[dict[int, Values], list[Mention]]:
    """Each file's values, and the rows that disagree. A file about which they do gets none."""
    by_target, by_file = defaultdict[Target, Values](dict), defaultdict[int, Values](dict)
    clashing = {files for files, values, _ in rows if not _merge(by_target[files], values)}
    disputed = set[int]().union(*clashing)
    for files, values in by_target.items():
        disputed.update(file for file in files if not _merge(by_file[file], values))
    spoilt = {files for files in by_target if not disputed.isdisjoint(files)}
    agreed = {file: values for file, values in by_file.items() if file not in disputed}
    return agreed, [mention for files, _, mention in rows if files in spoilt]


def _merge(known: Values, values: Values) -> bool:
    """Add `values` to `known`, or return False if they disagree. An empty cell disagrees with nothing."""
    for name, value in values.items():
        if not known.get(name):
            known[name] = value
        elif value and value != known[name]:
            return False
    return True


def _earlier_versions(catalogue: Catalogue, source: str, names: set[str], files: set[int]) -> list[str]:
    """The loaded tables that this one is a correction of, rather than an addition to."""
    earlier, loaded = list[str](), catalogue.fields.sources()
    # Tables that were loaded side by side stay so.
    for path, (old_files, old_names) in {} if source in loaded else loaded.items():
        shared = len(names & old_names)
        if not shared or files.isdisjoint(old_files):
            continue
        trimmed = names <= old_names and 2 * shared >= len(old_names)
        alike = trimmed or old_names <= names or 2 * shared > len(names | old_names)
        if alike and 2 * len(files & old_files) >= len(old_files):
            earlier.append(path)
            _log.warning(f"This table replaces {path}, which had much the same images and columns.")
        else:
            _log.warning(f"This table adds to {path}; to replace that one, save it under that name.")
    return earlier

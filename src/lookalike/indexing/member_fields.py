"""The fields that a container gives its pictures: a Parquet row's columns, and a WebDataset sample's other members."""

import errno
import json
import logging
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..catalogue import Catalogue
from ..catalogue.containers import Records
from ..images.metadata import takeout_fields
from ..metadata.boxes import fields_of_record
from ..metadata.companions import sidecar_keys
from ..metadata.records import flattened
from ..storage import Container, Member, version_of

_MAX_BYTES = 2**20
_EXTENSIONS = ".json", ".cls", ".txt"
_OWN = "folder", "width", "height"
_SPLIT_OF_SHARD = re.compile(r"(train|test|validation|valid|val|dev)[-.]").match
_HAS_LETTER = re.compile(r"[^\W\deE]").search


class Given(NamedTuple):
    stamp: str
    fields: dict[str, Any]


def is_fields_name(path: str) -> bool:
    return path.lower().endswith(_EXTENSIONS)


class MemberFields:
    def __init__(self, catalogue: Catalogue) -> None:
        self._records = Records(catalogue.database)
        self._faults: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self._records.length)

    def note(self, container: Container, path: str, member: Member) -> None:
        """For each member, while its container is listed."""
        version = version_of(container.source.stamp)
        if member.row is not None:
            split = _SPLIT_OF_SHARD(os.path.basename(container.path))  # As Hugging Face names them.
            fields = ({"split": split[1]} if split else {}) | _fields(member.row)
            self._records.add(path, (version, fields, None))
        elif is_fields_name(path):
            subject, fault = path.rpartition(".")[0], None
            try:
                data = _content(member)
                takeout = takeout_fields(data)
                fields = _parsed(path, data) if takeout is None else takeout
                if takeout is not None:
                    subject = os.path.join(os.path.dirname(path), sidecar_keys(os.path.basename(path))[0])
            except ValueError as error:
                fields, fault = {}, f"{path}, as {error}"
            self._records.add(subject, (version, fields, fault))

    def of(self, pictures: Sequence[str]) -> dict[str, Given]:
        subjects = {picture: _subjects(picture) for picture in pictures} if self else {}
        records = (
            self._records.about([each for some in subjects.values() for each in some]) if subjects else {}
        )
        found: dict[str, Given] = {}
        for picture, some in subjects.items():
            for version, fields, fault in (record for subject in some for record in records.get(subject, ())):
                found.setdefault(picture, Given(version, {})).fields.update(fields)
                if fault:
                    self._faults[fault] = None
        return found

    def name_faults(self) -> None:
        """Only of the members that belong to a picture."""
        if faults := list(self._faults):
            others = f"; nor from {len(faults) - 1:,} more" if faults[1:] else ""
            logging.getLogger("lookalike").warning(f"No fields were read from {faults[0]}{others}.")


def _subjects(picture: str) -> list[str]:
    """What its members may be named after, the weakest first. A WebDataset's key ends at the first dot."""
    start = picture.rfind(os.sep) + 1
    name = picture[start:]
    takeout = [key for key in sidecar_keys(name) if key.endswith(".json")]
    names = dict.fromkeys([*takeout, name.partition(".")[0], name.rpartition(".")[0], name])
    return [picture[:start] + each for each in names]


def _content(member: Member) -> bytes:
    if member.size > _MAX_BYTES or not member.read:
        raise ValueError(f"it is larger than the limit of {_MAX_BYTES:,} bytes")
    try:
        return member.read()
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        raise ValueError("it is damaged") from None


def _parsed(path: str, data: bytes) -> dict[str, Any]:
    try:
        text = data.decode("utf-8-sig")
        if path.lower().endswith(".json"):
            record = json.loads(text)
            return _fields(record) if isinstance(record, dict) else {}
    except UnicodeDecodeError:
        raise ValueError("its encoding is not UTF-8") from None
    except (ValueError, RecursionError):
        raise ValueError("it is not valid JSON") from None
    if path.lower().endswith(".cls"):
        return flattened({"cls": int(text) if re.fullmatch(r"\s*-?\d{1,15}\s*", text) else text})
    return flattened({"caption": text}) if _HAS_LETTER(text) else {}  # Darknet keeps boxes in such a file.


def _fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """As in a table, the picture keeps its own size and folder."""
    fields, boxes = flattened(record), fields_of_record(record)
    if boxes:
        fields = {name: value for name, value in fields.items() if not name.startswith("objects_")}
    return {f"table_{name}" if name in _OWN else name: value for name, value in fields.items()} | boxes

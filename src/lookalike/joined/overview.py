"""What the parts hold together, for `info` and for the choice of a method."""

from collections.abc import Iterable
from typing import Any

from ..collection.overview import overview
from ..collection.pages import edition
from ..disk import digest_of
from .calls import Call
from .parts import Session

Info = dict[str, Any]


def info(call: Call) -> Info:
    infos = call.ask(own_info, last=True)
    parts = [
        {"name": link.name, "index": infos[place]["index"], "images": infos[place]["images"]}
        for place, link in call.links.items()
    ]
    return together(infos.values()) | {"index": str(call.folder), "parts": parts}


def own_info(session: Session) -> Info:
    """Without what it has learnt, which holds for its own pictures only."""
    found, catalogue = overview(session.catalogue), session.catalogue
    return found | {
        "methods": [each for each in found["methods"] if not catalogue.parse(each["name"]).is_learned]
    }


def together(parts: Iterable[Info]) -> Info:
    """Its methods are those that every part with pictures holds."""
    infos = list(parts)
    held = [
        {method["name"]: method for method in each["methods"]}
        for each in [i for i in infos if i["images"]] or infos
    ]
    methods = [
        method | {"lacking": sum(each[name]["lacking"] for each in held)}
        for name, method in held[0].items()
        if all(name in each for each in held)
    ]
    folders: dict[str, Info] = {}
    for folder in (folder for each in infos for folder in each["folders"]):
        known = folders.get(folder["path"], {"images": 0, "offline": False})
        shared = {
            "images": known["images"] + folder["images"],
            "offline": known["offline"] or folder["offline"],
        }
        folders[folder["path"]] = folder | shared
    read = [each["ocr"]["lacking"] for each in infos if each["ocr"]]
    return infos[0] | {
        **{name: sum(each[name] for each in infos) for name in ("images", "missing", "keyed", "bytes")},
        **{name: sorted({value for each in infos for value in each[name]}) for name in ("tables", "fields")},
        "folders": [folders[path] for path in sorted(folders)],
        "methods": methods,
        "default_method": min(methods, key=lambda method: method["lacking"])["name"] if methods else None,
        "learned": None,
        "ocr": {"lacking": sum(read)} if read else None,
        "text": any(each["text"] for each in infos),
    }


def count(call: Call) -> int:
    return sum(call.ask(own_count, last=True).values())


def own_count(session: Session) -> int:
    return session.catalogue.files.counts()[0]


def joint_edition(call: Call, files: bool = False) -> str:
    return digest_of(repr(call.ask(_edition, files, last=True)).encode()).hex()[:16]


def _edition(session: Session, files: bool) -> str:
    return edition(session.catalogue) + (session.catalogue.files.stamps_digest() if files else "")

"""Lists, pages, facets and single entries of several parts."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..catalogue.fields import field_name, folded
from ..catalogue.values import Values
from ..collection import entries
from ..collection.facets import commonest, files_in_force, value_counts
from ..collection.lists import by_value, listed_hits
from ..collection.pages import Ordering, Page, check_page, cursor_at, hits_of, listed_ids, shown_files
from ..errors import UsageError
from ..images import Window
from ..indexing.outputs import check_output
from ..keyed.keys import file_of
from ..search.results import Hit
from .calls import Call
from .lookups import JointLookups
from .overview import joint_edition
from .parts import Session

InForce = tuple[Any, str | None, Sequence[str]]
"""A filter, words and synonyms."""


def list_hits(call: Call, in_force: InForce, order: str, reverse: bool, k: int | None) -> list[Hit]:
    own = call.ask(_listed, in_force, order, reverse, k, last=True).values()
    distinct = {
        (os.fsencode(hit.path), hit.index if hit.key else 0): hit for each in reversed(own) for hit in each
    }
    hits = [distinct[name] for name in sorted(distinct)]
    if field_name(order) == "path" or not (values := Values.of([hit.value(order) for hit in hits])):
        return (hits[::-1] if reverse else hits)[:k]
    return [hits[place] for place in by_value(np.arange(len(hits)), values, reverse)[:k].tolist()]


def _listed(session: Session, in_force: InForce, order: str, reverse: bool, k: int | None) -> list[Hit]:
    return list(map(session.sent, listed_hits(session.catalogue, *in_force, order, reverse, k)))


def browse(
    call: Call,
    in_force: InForce,
    ids: Sequence[int] | None,
    paths: Any,
    order: str,
    after: str | None,
    offset: int,
    limit: int,
) -> Page:
    given = listed_ids(JointLookups(call), ids, paths)
    check_page(given is not None, order, after, offset, limit)
    if given is not None:
        call.settle(_force, in_force)
        hits = _hits(call, [id for id in given if 0 < id < 2**63], folded=False)
        following = offset + limit if offset + limit < len(hits) else None
        return Page(hits[offset : offset + limit], len(hits), following, None, joint_edition(call))
    answers = call.settle(_next_files, in_force, order, after, offset + limit).values()
    total, passed = sum(each[0] for each in answers), sum(each[1] for each in answers)
    files = sorted(
        sorted(file for each in answers for file in each[2]), key=lambda file: file[2], reverse=True
    )
    page = files[offset : offset + limit]
    # A file that two parts have is shown where it first stands.
    firsts = {path: id for path, id, _ in reversed(files)}
    hits = _hits(
        call, [id for path, id, _ in page if firsts[path] == id or path.startswith(b"key://")], folded=True
    )
    following = passed + offset + limit if passed + offset + limit < total else None
    cursor = cursor_at(page[-1][2], os.fsdecode(page[-1][0])) if following and page else None
    return Page(hits, total, following, cursor, joint_edition(call))


def _force(session: Session, in_force: InForce) -> None:
    session.kept["allowed"] = files_in_force(session.catalogue, *in_force, session.totals)


def _next_files(
    session: Session, in_force: InForce, order: str, after: str | None, count: int
) -> tuple[int, int, list[tuple[bytes, int, str]]]:
    """How many files are in force, how many of them the cursor has passed, and (path, id, date) of the next."""
    _force(session, in_force)
    ordering = Ordering(session.catalogue, by_date=order == "date")
    listed, passed = ordering.allowed(session.kept["allowed"], after)
    paths = session.catalogue.files.paths(listed[passed : passed + count])
    return (
        len(listed),
        passed,
        [(os.fsencode(path), session.joint(id), ordering.date_of(id)) for id, path in paths],
    )


def _hits(call: Call, ids: list[int], folded: bool) -> list[Hit]:
    asked = {place: (own, folded) for place, own in call.by_owner(ids).items()}
    hits = {hit.id: hit for each in call.ask_each(_own_hits, asked).values() for hit in each}
    return [hits[id] for id in ids if id in hits]


def _own_hits(session: Session, ids: np.ndarray, folded: bool) -> list[Hit]:
    allowed, files = session.kept["allowed"], shown_files(session.catalogue, ids.tolist())
    files = [file for file in files if allowed is None or allowed[file.id]]
    return list(map(session.sent, hits_of(session.catalogue, allowed, files, folded)))


def values(
    call: Call, in_force: InForce, field: str, containing: str, limit: int, as_filters: bool, by_series: bool
) -> dict[Any, int]:
    answers = call.settle(_value_counts, field, in_force, as_filters, by_series).values()
    totals, spellings, any_case = Counter[Any](), dict[str, Any](), field_name(field) != "folder"
    for value, count in (pair for counts, _ in answers for pair in counts):
        totals[spellings.setdefault(folded(str(value)), value) if any_case else value] += count
    roots = {root for _, own in answers for root in own}
    return commonest(totals.most_common(), field, containing, limit, as_filters, roots)


def _value_counts(
    session: Session, field: str, in_force: InForce, as_filters: bool, by_series: bool
) -> tuple[list[tuple[Any, int]], list[str]]:
    counts = value_counts(session.catalogue, field, *in_force, as_filters, by_series, session.totals)
    return list(counts), list(session.catalogue.files.roots())


def check_field(session: Session, name: str) -> None:
    session.catalogue.fields.values(name)


def check_own_output(session: Session, path: str, inputs: Sequence[str]) -> None:
    check_output(session.catalogue, path, inputs)


def locate(call: Call, token: str, preferred: int | None) -> int | None:
    return next(filter(None, call.ask(_locate, token, preferred, last=True).values()), None)


def _locate(session: Session, token: str, preferred: int | None) -> int | None:
    fields = session.catalogue.fields
    if not (content := fields.content_of(token)) or content % session.parts != session.place:
        return None
    id = entries.locate(session.catalogue, fields.token_of(session.own(content)), session.own(preferred or 0))
    return id and session.joint(id)


def of_entry(call: Call, question: Any, id: int, *arguments: Any) -> Any:
    """The answer of the part that has the file."""
    if not 0 < id < 2**63 or (found := call.ask_owner(question, id, *arguments)) is None:
        raise UsageError(f"No indexed image has the id {id}.")
    return found


def entry(session: Session, id: int, frame: int | None) -> entries.Entry | None:
    if not shown_files(session.catalogue, [id]):
        return None
    found, content_of = entries.image(session.catalogue, id, frame), session.catalogue.fields.content_of
    found.sequences = {name: list(map(session.joint, ids)) for name, ids in found.sequences.items()}
    found.contents = {
        session.joint(id): session.token_of(content_of(t) or 0) for id, t in found.contents.items()
    }
    session.sent(found)
    return found


def keyed_entry(session: Session, key: str) -> entries.Entry | None:
    return entry(session, file.id, None) if (file := file_of(session.catalogue, key)) else None


def thumbnail(session: Session, id: int, side: int, frame: int | None, window: Window | None) -> bytes | None:
    is_shown = shown_files(session.catalogue, [id])
    return entries.thumbnail(session.catalogue, id, side, frame, window) if is_shown else None


def with_keyed(session: Session, metadata: dict[str, Any]) -> dict[str, Any]:
    return session.catalogue.fields.with_keyed(metadata)

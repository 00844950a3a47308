"""What the parts must agree on before a search: the method, the vectors' versions and weights, and one fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..advice import Advice
from ..catalogue.vectors import VectorTable, imported_in
from ..errors import LookalikeError, require
from ..methods import Embedding, Method, parse
from ..methods.recipes import REGIONS
from ..search.examples import decode_vector
from ..search.query import Query
from ..search.ranker import choose_ranker
from .calls import Call
from .lookups import JointLookups
from .overview import Info, own_info, together
from .parts import Session
from .spaces import Fit, fit_of, own_samples

_MAX_FITS = 8


class Outdated(LookalikeError):
    """A part has changed since the agreement, or has forgotten it."""


@dataclass(frozen=True)
class Agreement:
    revisions: dict[int, str]
    filled: list[int]
    """The places of the parts that have pictures."""
    tables: dict[str, VectorTable]
    widths: dict[str, int]
    method: Method | None
    spelling: tuple[str, str | None] | None
    """The method's text and distance, as the parts read them."""
    fit: Fit | None
    """None without examples, when nothing is measured."""
    notes: list[str]


class _Offer(NamedTuple):
    revision: str
    info: Info
    tables: dict[str, VectorTable]
    widths: dict[str, int]


class _Opened(NamedTuple):
    text: str
    """The method as the part spells it."""
    notes: list[str]
    samples: list[tuple[np.ndarray, np.ndarray]]


def has_changed(call: Call, agreement: Agreement) -> bool:
    return call.ask(_revision) != agreement.revisions


def _revision(session: Session) -> str:
    return session.catalogue.database.revision()


def key_of(call: Call, query: Query, has_examples: bool) -> tuple[object, ...]:
    """Queries with one key can share an agreement."""
    width = None if query.vector is None else query.vector.shape[1]
    return *call.links, query.method, query.distance, query.region is None, width, has_examples


def agree(call: Call, query: Query, has_examples: bool, earlier: Agreement | None) -> Agreement:
    offers: dict[int, _Offer] = call.ask(_offer)
    revisions = {place: each.revision for place, each in offers.items()}
    offers = {place: each for place, each in offers.items() if each.info["images"]}
    if not offers or not (has_examples or query.method):
        return Agreement(revisions, list(offers), {}, {}, None, None, None, [])
    # Those that all have, with one version. The method's must also have the same weights.
    tables = {
        key: table
        for key, table in next(iter(offers.values())).tables.items()
        if all(key in each.tables and each.tables[key].version == table.version for each in offers.values())
    }
    widths = {key: max(each.widths[key] for each in offers.values()) for key in tables}
    text, notes = (query.method, []) if query.method else _chosen(call, query, offers, tables, widths)
    opened: list[_Opened] = [*call.ask_each(_opened, dict.fromkeys(offers, (text, query.distance))).values()]
    spelling = opened[0].text, query.distance
    method = parse(opened[0].text, imported_in(tables.values()), locate=str).with_distance(query.distance)
    _check_alike(call, method, offers)
    notes += [note for each in opened for note in each.notes]
    fit = None
    if has_examples:
        kept = earlier.fit if earlier and (earlier.spelling, earlier.tables) == (spelling, tables) else None
        if fit := fit_of(JointLookups(call, tables, widths), method, [each.samples for each in opened], kept):
            call.ask(_keep_fit, fit)
    return Agreement(revisions, list(offers), tables, widths, method, spelling, fit, notes)


def _offer(session: Session) -> _Offer:
    vectors = session.catalogue.vectors
    widths = {key: vectors.width(table) for key, table in vectors.tables().items()}
    return _Offer(session.catalogue.database.revision(), own_info(session), vectors.tables(), widths)


def _chosen(
    call: Call,
    query: Query,
    offers: dict[int, _Offer],
    tables: dict[str, VectorTable],
    widths: dict[str, int],
) -> tuple[str, list[str]]:
    """As one index chooses, among the methods that all hold; and a note on any part that holds the others back."""
    info = together(each.info for each in offers.values())
    lacking = {each["name"]: each["lacking"] for each in info["methods"]}
    defaults = {call.links[place].name: each.info["default_method"] for place, each in offers.items()}
    if not lacking:
        held = ", and ".join(f"{name} has {method}" for name, method in defaults.items())
        remedy = "add one to all with `lookalike index --method`"
        raise LookalikeError(Advice.of(f"The indexes have no method in common: {held}", "command", remedy))
    if query.vector is not None:
        lookups = JointLookups(call, tables, widths)
        for text in lacking:
            first = parse(text, imported_in(tables.values()), locate=str).first
            if isinstance(first, Embedding) and decode_vector(lookups, query.vector[0], first):
                return text, []
    elif query.region is not None and lacking.get(REGIONS) == 0:
        return REGIONS, []
    better = sorted({text for text in defaults.values() if text not in lacking})
    return info["default_method"], [
        f"Using {info['default_method']}, as not every index has {text}." for text in better
    ]


def _opened(session: Session, text: str, distance: str | None) -> _Opened:
    method = session.catalogue.parse(text)
    require(not method.is_learned, "What an index has learnt holds for it alone; search it by itself.")
    ranker, notes = choose_ranker(session.catalogue, text, distance)
    return _Opened(method.text, notes, own_samples(session, ranker.method))


def _check_alike(call: Call, method: Method, offers: dict[int, _Offer]) -> None:
    for descriptor in method.descriptors:
        kinds = {
            (each.tables[descriptor.key].weights, each.widths[descriptor.key]): call.links[place].name
            for place, each in offers.items()
            if each.widths.get(descriptor.key)
        }
        if len(kinds) > 1:
            cause = f"{' and '.join(kinds.values())} hold {descriptor} from different models, which cannot be compared"
            raise LookalikeError(
                Advice.of(cause, "command", "run `lookalike index` on each with the same model")
            )


def _keep_fit(session: Session, fit: Fit) -> None:
    fits = session.lasting.setdefault("fits", {})
    fits[fit.token] = fit
    for token in list(fits)[:-_MAX_FITS]:
        fits.pop(token, None)


def agreed_fit(session: Session, revision: str, token: str | None) -> Fit | None:
    """Raises `Outdated` unless the part is as it was when it agreed."""
    fit = session.lasting.get("fits", {}).get(token)
    if revision != session.catalogue.database.revision() or (token and not fit):
        raise Outdated("An index changed during the search; ask again.")
    return fit

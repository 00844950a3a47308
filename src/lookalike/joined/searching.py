"""A search of several parts. They plan, retrieve and present; one ranker orders all of their candidates."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from ..arguments import listed
from ..errors import IndexAway, LookalikeError
from ..methods import Method
from ..rerankers import Ranking
from ..search.collapse import Match, is_video, merged
from ..search.pipeline import SPARE, on_all_cores
from ..search.plan import examples_of
from ..search.present import query_tiles
from ..search.query import Query
from ..search.rerank import rerank
from ..search.results import Hit, Results
from ..search.retrieve import candidates_from
from ..search.samples import Sampler
from ..search.scorer import Scorer
from ..search.spaces import Space
from ..search.subquery import Subquery
from ..search.threads import one_blas_thread
from . import proposing
from .agreement import Agreement, Outdated, agree, has_changed, key_of
from .calls import Call
from .candidates import Pool, distinct_notes
from .examples import sent
from .lookups import JointLookups
from .proposing import Brief, Found
from .spaces import caller_spaces

_MAX_AGREEMENTS = 8
_MOST = 2**40
"""More hits than any parts hold, and few enough for NumPy's integers."""


class _Ranker(NamedTuple):
    catalogue: JointLookups
    method: Method
    spaces: dict[object, Space]
    first: Space


class Searcher:
    """It keeps the parts' agreements, since a fit takes far longer than a search."""

    def __init__(self) -> None:
        self._agreements: dict[tuple[object, ...], Agreement] = {}
        self._agreeing = threading.Lock()
        """So that searches which come together share one fit."""

    @one_blas_thread
    def search(self, call: Call, query: Query, images: Sequence[Any]) -> Results:
        has_examples = bool(images) or query.vector is not None
        known = self._agreements.get(key_of(call, query, has_examples))
        if known and known.filled and (known.fit or not has_examples):
            try:
                return _Search(call, known, query, images, is_hopeful=not query.group_by).results()
            except Outdated:
                pass
            except LookalikeError as error:
                # Its cause may be a change that no part has been asked about yet.
                if isinstance(error, IndexAway) or not has_changed(call, known):
                    raise
        return _Search(call, self._agreement(call, query, has_examples), query, images).results()

    @one_blas_thread
    def check(self, call: Call, query: Query) -> list[str]:
        """Refuse a query that no picture could be searched with. Returns the notes that hold for all."""
        agreement = self._agreement(call, query, has_examples=True)
        token, bare = agreement.fit.token if agreement.fit else None, replace(query, unlike=())
        brief = Brief(bare, None, agreement.spelling, token, agreement.revisions)
        return [*agreement.notes, *distinct_notes(call.settle(proposing.plan, brief).values())]

    def _agreement(self, call: Call, query: Query, has_examples: bool) -> Agreement:
        key = key_of(call, query, has_examples)
        with self._agreeing:
            self._agreements[key] = found = agree(call, query, has_examples, self._agreements.get(key))
            for old in list(self._agreements)[:-_MAX_AGREEMENTS]:
                del self._agreements[old]
        return found


@dataclass
class _Search:
    _call: Call
    _agreement: Agreement
    _query: Query
    _images: Sequence[Any]
    is_hopeful: bool = False
    """Whether to let the parts go with the question for their hits. That spares a message, but if there are
    too few hits they must plan again, and may have changed by then."""

    def results(self) -> Results:
        call, agreement, query = self._call, self._agreement, self._query
        method, fit = agreement.method, agreement.fit
        if not agreement.filled or (not fit and (self._images or query.vector is not None)):
            return Results(notes=agreement.notes or ["The indexes hold no images."])
        lookups = JointLookups(call, agreement.tables, agreement.widths)
        sampler = Sampler(lookups, None)
        examples = examples_of(lookups, sampler, query, self._images, sampler.of_images(query.unlike), method)
        pool = self._pool = Pool(call, agreement.filled, lookups.records, method if fit else None)
        shared = Subquery(
            any_orientation=query.any_orientation,
            bonus=cast(np.ndarray, pool.bonus) if query.words or listed(query.colour) else None,
            cutoff=query.cutoff,
            pooled=len(examples.dealt) > 1,
        )
        self._subqueries = [replace(shared, liked=good, unliked=bad) for good, bad in examples.dealt]
        self._ranker, self._scorers, self._is_video = None, [], is_video(examples.liked)
        if method and fit:
            spaces = caller_spaces(method, fit, pool.rows)
            self._ranker = _Ranker(lookups, method, spaces, spaces[method.first])
            self._scorers = on_all_cores(partial(_described, self._ranker), self._subqueries)
        bare = replace(query, images=(), unlike=(), vector=None)
        token, given = fit.token if fit else None, sent(examples, lookups.records, query.any_orientation)
        pool.brief(brief := Brief(bare, given, agreement.spelling, token, agreement.revisions))
        if (hits := self._hits()) is None:
            self.is_hopeful = False
            call.end()
            pool.brief(brief)
            hits = self._hits() or []
        notes = [*agreement.notes, *distinct_notes(pool.summaries)]
        if len(hits) < query.k and any(each.is_partial for each in pool.summaries):
            return _Search(call, agreement, replace(query, exact=True), self._images).results()
        if not hits:
            notes += min(call.ask_each(proposing.nothing, dict.fromkeys(agreement.filled, ())).values())[1]
        summary, tiles = pool.summaries[0], query_tiles(query, examples.liked, examples.unliked)
        name = str(method) if self._ranker else summary.name
        return Results(hits, name, dict.fromkeys(notes), (summary.heading, tiles), query.window)

    def _hits(self) -> list[Hit] | None:
        """As in one index, collapsing thins a ranking out, so it goes deeper until k hits are left.

        None if it has let the parts go too soon.
        """
        k, pool = min(self._query.k, _MOST), self._pool
        depth = k + len(self._query.unlike) + SPARE
        while True:
            ranking, matches = self._ranked(depth)
            liked = ranking.pick(np.flatnonzero(~np.isin(pool.keys[ranking.frames], pool.unliked_keys)))
            is_last = self.is_hopeful and len(liked) >= k  # The first k are nearly always enough.
            hits = self._listed(liked.pick(slice(k)) if is_last else liked, matches, is_last)
            if is_last and (hits is None or len(hits) < k):
                return None
            if hits is not None:
                if len(hits) >= k or len(ranking) < depth:
                    return hits[:k]
                depth = 4 * len(ranking)

    def _ranked(self, depth: int) -> tuple[Ranking, dict[int, list[Match]]]:
        ranker, pool = self._ranker, self._pool
        if not ranker:
            return pool.best(0, None, depth), {}

        def ranked(number: int) -> Ranking:
            fetch = partial(pool.best, number, self._subqueries[number].own)
            return rerank(ranker, candidates_from(ranker.method, self._scorers[number], fetch, depth))

        first = ranked(0)  # The parts plan with its question.
        if len(self._subqueries) == 1:
            return first, {}
        rankings = [first, *on_all_cores(ranked, range(1, len(self._subqueries)))]
        keys = [pool.keys[each.frames] for each in rankings]
        shares = partial(self._call.ask_owners, proposing.shares) if self._is_video else None
        return merged(self._query, self._subqueries, ranker.first, rankings, keys, shares)

    def _listed(self, ranking: Ranking, matches: dict[int, list[Match]], is_last: bool) -> list[Hit] | None:
        """Each part makes hits of its frames, and of its own copies of the others'."""
        parts, asked = self._call.parts, dict[int, tuple[Any, ...]]()
        for place in self._agreement.filled:
            frames = {
                f: own // parts for f in ranking.frames.tolist() if (own := self._pool.in_part(f, place))
            }
            if frames:
                asked[place] = _share_of(ranking, matches, frames, place, parts)
        answers = self._call.ask_each(proposing.hits, asked, is_last).values()
        return None if None in answers else _distinct(found for each in answers for found in each)


def _described(ranker: _Ranker, subquery: Subquery) -> Scorer:
    """The first stage's scorer. The examples then have the vectors of every stage, to be sent to the parts."""
    first, *_ = (Scorer(space, subquery) for space in ranker.spaces.values())
    return first


def _share_of(
    ranking: Ranking, matches: dict[int, list[Match]], frames: dict[int, int], place: int, parts: int
) -> tuple[np.ndarray, Ranking, dict[int, list[Match]]]:
    """The places of `frames` in the ranking, and the ranking and matches of them alone, in their part's ids."""
    places = np.flatnonzero(np.isin(ranking.frames, list(frames)))
    own = replace(
        ranking.pick(places),
        frames=np.array(list(frames.values())),
        regions={frames[frame]: each for frame, each in ranking.regions.items() if frame in frames},
        orientations={frames[frame]: each for frame, each in ranking.orientations.items() if frame in frames},
    )
    own_matches = {
        id: [
            each._replace(frame=id if each.frame == frame else each.frame // parts)
            for each in matches[frame]
            if each.frame == frame or each.frame % parts == place
        ]
        for frame, id in frames.items()
        if matches
    }
    return places, own, own_matches


def _distinct(found: Iterable[Found]) -> list[Hit]:
    hits, met = [], set[Any]()
    for each in sorted(found, key=lambda each: (each.place, each.is_elsewhere, each.hit.path)):
        if met.isdisjoint(each.names):
            hits.append(each.hit)
            met.update(each.names)
    return hits

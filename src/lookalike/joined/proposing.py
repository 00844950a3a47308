"""A part's questions in a search: it plans for itself, proposes candidates, and makes hits of those that won."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import xxhash

from ..metadata.filters import matching_files
from ..methods import Embedding, Measure, summands
from ..rerankers import Ranking
from ..search.collapse import Match, hits_of, shares_of, without_gone
from ..search.plan import Plan, Planner
from ..search.present import described_hits, why_nothing
from ..search.query import Query
from ..search.ranker import Ranker
from ..search.results import Hit
from ..search.retrieve import NOTHING, best, best_among, best_by_bonus
from ..search.scorer import Scorer
from ..search.spaces import Space
from ..search.subquery import both
from ..search.threads import one_blas_thread
from .agreement import agreed_fit
from .examples import SentExamples, received
from .lookups import Record, records_of
from .parts import Session
from .spaces import part_spaces

PROJECTED_UP_TO = 4096
"""So many frames are all put in the joint space, which takes a tenth of a second, once."""
_LIKELY = 4
"""How many of a part's best candidates come with their records, as the re-rankers will ask about them."""
_NEAREST_OF = 50
_ALIKE = 0.7
"""The two fits order frames differently, so only this share of what one chooses is taken for the other's best."""


@dataclass(frozen=True)
class Brief:
    """All that a part needs to plan a search."""

    query: Query
    """Without its pictures."""
    examples: SentExamples | None
    """None if it is only to be checked."""
    spelling: tuple[str, str | None] | None
    token: str | None
    """Of the fit."""
    revisions: dict[int, str]


class _Planned(NamedTuple):
    plan: Plan
    """Its ranker measures in the joint space."""
    own: Ranker | None
    stages: list[Space]


class Summary(NamedTuple):
    notes: list[str]
    unliked_keys: list[int]
    name: str
    heading: str
    is_partial: bool


class Proposal(NamedTuple):
    ranking: Ranking
    """In joint ids, by the joint space. The arrays that follow have a row for each of its frames."""
    keys: np.ndarray
    """A number that the frames of one hit share, in every part."""
    tiebreaks: np.ndarray
    bonus: np.ndarray | None
    rows: np.ndarray | None
    """Of an embedding that the re-rankers will use."""
    trusted: float
    """If so many of them make the joint ranking, the part may have more that would."""
    records: list[Record]
    summary: Summary | None


class Found(NamedTuple):
    place: int
    """In the joint ranking."""
    is_elsewhere: bool
    """False for the query's own file, which comes before its copies."""
    hit: Hit
    names: list[Any]
    """A hit that shares one of these with an earlier hit is not listed."""


def plan(session: Session, brief: Brief) -> Summary | None:
    """None from a part without pictures, which has no fields either."""
    catalogue, own, joint, stages = session.catalogue, None, None, list[Space]()
    fit, query = agreed_fit(session, brief.revisions[session.place], brief.token), brief.query
    if not catalogue.files.counts()[0]:
        matching_files(catalogue, query.where)
        for name in filter(None, (query.group_by, query.exclude_same)):
            catalogue.fields.values(name)
        return None
    if brief.spelling:
        own = joint = Ranker(catalogue, catalogue.parse(brief.spelling[0]).with_distance(brief.spelling[1]))
        if fit:
            spaces, stages = part_spaces(catalogue, own.method, fit)
            joint = Ranker(catalogue, own.method, spaces=spaces)
    planner = Planner(catalogue, query, bool(fit), joint, session.totals)
    if not brief.examples:
        return Summary(planner.notes, [], "", "", False)
    found = planner.plan_for(received(catalogue, brief.examples))
    session.kept["search"] = _Planned(found, own, stages)
    unliked = np.array([content for each in found.unliked for content in each.contents], int)
    keys = _joint_keys(found, unliked).tolist()
    scores = found.text_and_colour
    return Summary(found.notes, keys, scores.name, scores.heading, scores.is_partial)


@one_blas_thread
def propose(session: Session, number: int, count: int, brief: Brief | None, with_rows: bool) -> Proposal:
    """The part's best for one subquery. With a `brief` it plans first, which spares a question."""
    summary = plan(session, brief) if brief else None
    planned: _Planned = session.kept["search"]
    subquery = planned.plan.subqueries[number]
    ranking, trusted = _best(planned, number, count, subquery.cutoff)
    frames = ranking.frames
    return Proposal(
        replace(ranking, frames=session.joint(frames)),
        _joint_keys(planned.plan, frames),
        session.catalogue.frames.tiebreaks()[frames],
        None if subquery.bonus is None else subquery.bonus[frames],
        planned.stages[0].take(frames) if with_rows else None,
        trusted,
        records_of(session, frames[:_LIKELY]) if with_rows and brief else [],
        summary,
    )


def _best(planned: _Planned, number: int, count: int, cutoff: float | None) -> tuple[Ranking, float]:
    """In a large part its own fit chooses the frames, as that has the FAISS lists, and the joint one scores them."""
    catalogue, joint, own = planned.plan.catalogue, planned.plan.ranker, planned.own
    subquery = replace(planned.plan.subqueries[number], cutoff=cutoff)
    if not (joint and own):
        ranking = best_by_bonus(catalogue, subquery, count)
    elif not (allowed := both(subquery.allowed, own.usable)).any():
        ranking = NOTHING
    elif subquery.exact or len(allowed) <= PROJECTED_UP_TO or not _is_fitted(own.method.first):
        ranking = best(catalogue, Scorer(joint.first, subquery), allowed, count)
    else:
        frames = best(catalogue, Scorer(own.first, replace(subquery, cutoff=None)), allowed, count).frames
        ranking = best_among(catalogue, Scorer(joint.first, subquery), allowed, np.sort(frames), count)
        return ranking, _ALIKE * count if len(frames) == count else np.inf
    return ranking, count


def _is_fitted(measure: Measure) -> bool:
    return any(isinstance(each, Embedding) for each in summands(measure))


def _joint_keys(plan: Plan, frames: np.ndarray) -> np.ndarray:
    """`Plan.keys` are ids. These name the same things by what they are: a digest, a series or a group's value."""
    catalogue, contents = plan.catalogue, plan.catalogue.frames.contents(frames).tolist()
    digests = catalogue.files.digests(contents)
    names = [digests[content] for content in contents]
    if plan.keys is not None:
        series, numbers = catalogue.slices.series_numbers(frames), catalogue.frames.numbers(frames)
        groups = _groups(plan, contents) if plan.groups and plan.subqueries[0].pooled else {}
        for place, frame in enumerate(frames.tolist()):
            if plan.query.every_slice:
                names[place] += b"%d" % numbers.get(frame, 0) if frame in series else b""
            elif contents[place] in groups:
                names[place] = b"group " + groups[contents[place]].encode(errors="surrogatepass")
            elif frame in series:
                names[place] = b"series %d" % series[frame]
    return np.fromiter(map(xxhash.xxh3_64_intdigest, names), np.uint64, len(names))


def _groups(plan: Plan, contents: list[int]) -> dict[int, str]:
    files = {file.id: id for id, own in plan.catalogue.files.of_contents(contents).items() for file in own}
    names = plan.catalogue.fields.common_names(str(plan.query.group_by), files)
    return {files[file]: name for file, name in names.items()}


def rows_of(session: Session, frames: np.ndarray, stage: int) -> np.ndarray:
    return session.kept["search"].stages[stage].take(frames)


def shares(session: Session, frames: np.ndarray) -> np.ndarray:
    return shares_of(session.kept["search"].plan, frames)


@one_blas_thread
def hits(
    session: Session, places: np.ndarray, ranking: Ranking, matches: dict[int, list[Match]]
) -> list[Found] | None:
    """For the part's frames in the joint ranking. None if slices have left the disk, and others must stand in."""
    planned: _Planned = session.kept["search"]
    plan, fields = planned.plan, session.catalogue.fields
    collapsed = hits_of(plan, ranking, matches)
    if collapsed.gone:
        session.kept["search"] = planned._replace(plan=without_gone(plan, collapsed.gone))
        return None
    found, series = [], session.catalogue.slices.series()
    own_paths = {example.path for each in plan.liked for example in each.examples}
    groups = (
        fields.common_names(plan.query.group_by, [h.id for h in collapsed.hits])
        if plan.query.group_by
        else {}
    )
    place_of = dict(zip(ranking.frames.tolist(), places.tolist(), strict=True))
    for hit, frame in zip(described_hits(plan, collapsed), collapsed.ranking.frames.tolist(), strict=True):
        # Two parts may have one file, but a key names a picture only in its own.
        names: list[Any] = [(str(hit.path), hit.frame, hit.key and session.place)]
        names += [groups[hit.id]] if hit.id in groups else []
        if series and series.of[frame] and plan.keys is not None and not plan.query.every_slice:
            names.append(place_of[frame])
        found.append(Found(place_of[frame], hit.path not in own_paths, session.sent(hit), names))
    return found


@one_blas_thread
def nothing(session: Session) -> tuple[float, list[str]]:
    """The distance of the part's nearest image if there is a cut-off, and why it has no hit."""
    planned: _Planned = session.kept["search"]
    numbers = range(len(planned.plan.subqueries) if planned.plan.query.cutoff is not None else 0)
    distances = (
        _best(planned, number, _NEAREST_OF, None)[0].distances.min(initial=np.inf) for number in numbers
    )
    nearest = float(min(distances, default=np.inf))
    return nearest, why_nothing(planned.plan, nearest)

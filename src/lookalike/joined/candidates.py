"""The parts' proposals, merged into one first-stage ranking."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from ..methods import Embedding, Method
from ..rerankers import Ranking
from . import proposing
from .calls import Call
from .lookups import Records
from .proposing import Brief, Proposal, Summary
from .spaces import ByFrame, stages_of

FEWEST = 60
_MARGIN, _DEEPER = 1.8, 3
"""Each part is asked for so many times its share, and then for so many times more while it leads."""


class Pool:
    """All that the parts have proposed in one search, by joint frame id."""

    def __init__(self, call: Call, places: Sequence[int], records: Records, method: Method | None) -> None:
        self._call, self._places, self._records = call, places, records
        stages = range(len(stages_of(method)) if method else 0)
        self.rows = [ByFrame(partial(self._read_rows, stage)) for stage in stages]
        self.keys, self.bonus = ByFrame(_unknown), ByFrame(_unknown)
        self.summaries: list[Summary] = []
        self._with_rows = bool(method and method.later and isinstance(method.first, Embedding))
        self._twins: dict[int, dict[int, int]] = {}
        self._brief: Brief | None = None

    def _read_rows(self, stage: int, frames: np.ndarray) -> np.ndarray:
        return self._call.ask_owners(proposing.rows_of, frames, stage)

    def brief(self, brief: Brief) -> None:
        """Have the parts plan: now, if they need totals, or else with their first proposal."""
        query, self.summaries = brief.query, []
        if (
            query.words
            or query.colour is not None
            or query.exclude_same
            or len(self._places) < len(self._call.links)
        ):
            self.summaries = [each for each in self._call.settle(proposing.plan, brief).values() if each]
        else:
            self._brief = brief

    @property
    def unliked_keys(self) -> np.ndarray:
        return np.array([key for each in self.summaries for key in each.unliked_keys], np.uint64)

    def in_part(self, frame: int, place: int) -> int | None:
        """The frame if it is that part's, or else the part's copy of it, if it proposed one."""
        return frame if frame % self._call.parts == place else self._twins.get(frame, {}).get(place)

    def best(self, number: int, own: int | None, count: int) -> Ranking:
        """The best `count` keys of one subquery, with the query's `own` frame first."""
        share = max(FEWEST, int(_MARGIN * count / len(self._places)))
        wanted, proposals = dict.fromkeys(self._places, share), dict[int, Proposal]()
        asked = dict(wanted)
        while True:
            proposals |= self._proposed(number, wanted)
            ranking = self._merged(list(proposals.values()), own).pick(slice(count))
            least = ranking.scores[-1] if len(ranking) == count else -np.inf
            wanted = {
                place: _DEEPER * asked[place]
                for place, each in proposals.items()
                if np.count_nonzero(each.ranking.scores >= least) >= each.trusted
            }
            if not wanted:
                return ranking
            asked |= wanted

    def _proposed(self, number: int, counts: dict[int, int]) -> dict[int, Proposal]:
        brief, self._brief = self._brief, None
        asked = {place: (number, count, brief, self._with_rows) for place, count in counts.items()}
        proposals: dict[int, Proposal] = self._call.ask_each(proposing.propose, asked)
        for each in proposals.values():
            self.summaries += [each.summary] if each.summary else []
            self._records.add(each.records)
            self.keys.add(each.ranking.frames, each.keys)
            if each.bonus is not None:
                self.bonus.add(each.ranking.frames, each.bonus)
            if each.rows is not None:
                self.rows[0].add(each.ranking.frames, each.rows)
        return proposals

    def _merged(self, proposals: list[Proposal], own: int | None) -> Ranking:
        """With the best frame of each key. The same picture in another part is noted as its twin."""
        frames, scores, distances, variants = (
            np.concatenate([getattr(each.ranking, name) for each in proposals])
            for name in ("frames", "scores", "distances", "variants")
        )
        keys, tiebreaks = (
            np.concatenate([getattr(each, name) for each in proposals]) for name in ("keys", "tiebreaks")
        )
        order = np.lexsort((tiebreaks, -scores, frames != (own or 0)))
        _, firsts, codes = np.unique(keys[order], return_index=True, return_inverse=True)
        leaders = order[firsts[codes]]
        is_twin = (leaders != order) & (tiebreaks[leaders] == tiebreaks[order])
        for leader, twin in zip(
            frames[leaders[is_twin]].tolist(), frames[order[is_twin]].tolist(), strict=True
        ):
            self._twins.setdefault(leader, {})[twin % self._call.parts] = twin
        return Ranking(frames, scores, distances, variants).pick(order[np.sort(firsts)])


def distinct_notes(summaries: Iterable[Summary | None]) -> list[str]:
    """One for each cause, as advice names each part's own folder."""
    notes: dict[str, str] = {}
    for note in (note for each in summaries if each for note in each.notes):
        notes.setdefault(getattr(note, "cause", note), note)
    return list(notes.values())


def _unknown(frames: np.ndarray) -> np.ndarray:
    raise AssertionError(f"No part proposed the frames {frames}.")

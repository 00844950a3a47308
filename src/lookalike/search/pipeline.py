"""A search from top to bottom: plan, retrieve, re-rank, collapse, present."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..catalogue import Catalogue
from ..cores import available_cores
from ..progress import log_notes
from ..rerankers import Ranking
from .collapse import collapse, without_gone
from .plan import Planner
from .present import present
from .query import Query, check_complete
from .ranker import Ranker
from .rerank import rerank
from .results import Results
from .retrieve import retrieve, retrieve_all
from .subquery import Subquery
from .threads import one_blas_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

SPARE = 8
"""Candidates beyond those wanted, as some may have left the disk."""


def search(catalogue: Catalogue, query: Query) -> Results:
    check_complete(query)
    if catalogue.vectors.methods() or catalogue.files.last_id():
        results = answer(Planner(catalogue, query, has_examples=query.liked > 0), query.images)
    else:  # It waits for its first `put`, which gives it a method.
        results = Results(notes=["The index holds no images."])
    log_notes(results.notes)
    return results


@one_blas_thread
def answer(planner: Planner, images: Sequence[Any]) -> Results:
    """The five steps. Collapsing thins a ranking out, so the middle three repeat until k hits are left."""
    plan = planner.plan(images)
    depth = min(plan.query.k, plan.catalogue.frames.length()) + len(plan.unliked_keys) + SPARE
    while True:
        candidates = on_all_cores(partial(retrieve, plan.catalogue, plan.ranker, k=depth), plan.subqueries)
        rankings = on_all_cores(partial(rerank, plan.ranker), candidates)
        collapsed = collapse(plan, rankings)
        if collapsed.gone:
            plan = without_gone(plan, collapsed.gone)
        elif len(collapsed.hits) < plan.query.k and collapsed.depth >= depth:
            depth = 4 * collapsed.depth
        elif len(collapsed.hits) < plan.query.k and plan.text_and_colour.is_partial:
            plan = Planner(plan.catalogue, replace(plan.query, exact=True), has_examples=False).plan(images)
        else:
            return present(plan, collapsed)


@one_blas_thread
def rank(ranker: Ranker, subquery: Subquery, k: int) -> Ranking:
    """Only the steps that rank, for measuring a method: at least the best `k` frames, if there are so many."""
    return rerank(ranker, retrieve(ranker.catalogue, ranker, subquery, k))


@one_blas_thread
def rank_all(ranker: Ranker, subquery: Subquery, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Every content, and its score: those that `rank` gives, and then the rest in the first stage's order."""
    candidates, everything = retrieve_all(ranker, subquery, k)
    head = rerank(ranker, candidates)
    rest = everything.pick(slice(len(head), None))
    contents = ranker.catalogue.frames.contents(np.concatenate([head.frames, rest.frames]))
    return contents, np.concatenate([head.scores, rest.scores])


def on_all_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    if len(items) == 1:
        return [function(items[0])]
    with ThreadPoolExecutor(available_cores()) as threads:
        return list(threads.map(function, items))

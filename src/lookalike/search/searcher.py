"""A whole search, from a query to its results."""

import logging
from collections.abc import Sequence
from typing import Any

from ..catalogue import Catalogue
from .inquiry import Inquiry
from .listing import list_results
from .query import Query, check_complete
from .results import Results
from .terms import Terms


def search(catalogue: Catalogue, query: Query) -> Results:
    check_complete(query)
    results = answer(Terms(catalogue, query, by_example=query.liked > 0), query.images)
    for note in results.notes:
        logging.getLogger("lookalike").warning(note)
    return results


def answer(terms: Terms, images: Sequence[Any]) -> Results:
    return list_results(Inquiry(terms, terms.samples(images)))

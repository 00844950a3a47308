"""Running the checks that were asked for."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..advice import Advice
from ..catalogue import Catalogue
from ..errors import require
from ..metadata.tables import changed_label_sets
from ..search.ranker import choose_ranker
from . import copies, pairing, pixels
from .data_set import DataSet, Options
from .labels import check_labels
from .outliers import check_outliers
from .results import TITLES, Audit, Finding


class Check(NamedTuple):
    kinds: Sequence[str]
    run: Callable[[DataSet], dict[str, list[Finding]]]
    """It leaves out the kinds that it cannot judge."""


CHECKS = (
    Check(copies.KINDS, copies.check_copies),
    Check(pixels.KINDS, pixels.check_pixels),
    Check(pairing.KINDS, pairing.check_pairing),
    Check(["mislabelled"], check_labels),
    Check(["outliers"], check_outliers),
)
"""Those that read files come first, so that the others pass over what turns out to be unreadable."""


def run_audit(catalogue: Catalogue, options: Options) -> Audit:
    """See `Index.audit`. It writes only to the cache of measures, fingerprints and verdicts."""
    kinds = [kind.strip().replace("-", "_") for given in options.kinds for kind in given.split(",")]
    for kind in kinds:
        require(kind in TITLES, f"There is no check {kind!r}; choose from {', '.join(TITLES)}.")
    require(options.top is None or options.top >= 1, f"--top must be 1 or more, not {options.top}.")
    if options.method:
        require(
            not choose_ranker(catalogue, options.method)[0].method.is_learned,
            Advice.of(
                f"{options.method} has learnt the labels, so it cannot judge them",
                "command",
                "leave out --method",
            ),
        )
    wanted = [kind for kind in TITLES if kind in kinds or not kinds]
    data, found = DataSet(catalogue, options._replace(kinds=wanted)), dict[str, list[Finding]]()
    for source in changed_label_sets(catalogue):
        data.notes.append(Advice.of(f"The labels of {source} have changed since they were loaded", "index"))
    for check in CHECKS:
        if set(check.kinds).intersection(wanted):
            found |= check.run(data)
    checked, notes = [kind for kind in wanted if kind in found], [*data.inventory.notes(), *data.notes]
    for note in notes:
        if note not in data.logged:
            logging.getLogger("lookalike").warning(note)
    return Audit(
        {kind: found[kind] if kind in checked else [] for kind in TITLES},
        sum(map(len, data.files().values())),
        checked,
        data.labels.source if data.labels else None,
        notes,
    )

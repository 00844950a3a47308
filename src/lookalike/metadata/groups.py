"""The fields whose values say which pictures belong together, however a table spells them."""

import re
from collections.abc import Iterable

_NUMBER = r"(?:[-_]?(?:u?id|no\.?|nr\.?|num|number|#))?"
_PATTERNS = (
    f"patient{_NUMBER}",
    f"case{_NUMBER}",
    f"accession{_NUMBER}",
    f"(?:study|exam){_NUMBER}",
    r"series(?:[-_]?u?id)?",  # A series' number starts again in every study.
)


def grouping_fields(names: Iterable[str]) -> list[str]:
    """Those of `names` that give a patient, case, study or series, the widest group first."""
    names = sorted(names)
    return [name for pattern in _PATTERNS for name in names if re.fullmatch(pattern, name)]

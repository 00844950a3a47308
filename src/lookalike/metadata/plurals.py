"""The singulars and plurals that a stemmer of English endings cannot join."""

import re

_ENDINGS = {"sis": "ses", "us": "i", "um": "a", "ix": "ices", "ex": "ices", "oma": "omata"}
"""Latin and Greek, after at least three letters. Most forms that they give are no words, and find nothing."""
_IRREGULAR = """child children, man men, woman women, person people, foot feet, tooth teeth, goose geese, mouse mice,
    ox oxen, calf calves, half halves, hoof hooves, knife knives, leaf leaves, loaf loaves, scarf scarves,
    shelf shelves, wife wives, wolf wolves, axis axes, apex apices, ovum ova, pelvis pelves, corpus corpora,
    viscus viscera, femur femora, foramen foramina, phalanx phalanges, meninx meninges, thorax thoraces,
    criterion criteria, ganglion ganglia, mitochondrion mitochondria, phenomenon phenomena"""
_PAIRS = [pair.split() for pair in _IRREGULAR.split(",")]
_OTHER = {word: other for pair in _PAIRS for word, other in (pair, pair[::-1])}
_RULES = [
    (re.compile(f"(?<=[a-z]{{3}}){ending}$"), other)
    for pair in _ENDINGS.items()
    for ending, other in (pair, pair[::-1])
]


def other_numbers(word: str) -> list[str]:
    """What may be its plural or its singular."""
    if word in _OTHER:
        return [_OTHER[word]]
    return [pattern.sub(other, word) for pattern, other in _RULES if pattern.search(word)]

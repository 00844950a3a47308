"""The stages of a method: measures, which give distances, and re-rankers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from .. import distances
from ..descriptors.registry import Descriptor, Setting, spell
from ..errors import UsageError
from ..rerankers import Ranking, RerankerKind, Shortlist, find_source


@dataclass(frozen=True, eq=False)
class Single:
    """One descriptor under one distance."""

    descriptor: Descriptor
    distance: str | None = None

    def __str__(self) -> str:
        descriptor = self.descriptor
        changed = {k: v for k, v in descriptor.parameters.items() if v != descriptor.defaults[k]}
        return spell(descriptor.name, changed | ({"distance": self.distance} if self.distance else {}))


@dataclass(frozen=True, eq=False)
class Embedding:
    """Weighted descriptors, concatenated and projected to one unit vector, compared by cosine."""

    terms: tuple[tuple[float, "Single | Embedding"], ...]
    size: int = 128
    whiten: float = 0.35
    recipe: str | None = None

    def __str__(self) -> str:
        return self.recipe or f"embed({', '.join(_weighted(self))}, size={self.size}, whiten={self.whiten})"


@dataclass(frozen=True, eq=False)
class Learned(Embedding):
    """A base embedding, its one term, concatenated with the class probabilities that the index has learnt."""

    @property
    def base(self) -> Embedding:
        ((_, base),) = self.terms
        assert isinstance(base, Embedding)
        return base


@dataclass(frozen=True, eq=False)
class Sum:
    """Weighted distances, each divided by the typical distance between two images."""

    terms: tuple[tuple[float, "Measure"], ...]

    def __str__(self) -> str:
        return f"({' + '.join(_weighted(self))})"


@dataclass(frozen=True, eq=False)
class Reranker:
    """A stage that can only reorder a shortlist."""

    name: str
    kind: RerankerKind
    settings: Mapping[str, Setting]
    descriptors: tuple[Descriptor, ...]

    def __str__(self) -> str:
        return spell(self.name, self.settings)

    def __call__(self, shortlist: Shortlist) -> Ranking:
        return self.kind.function(shortlist, **self.settings)


Measure = Single | Sum | Embedding
Stage = Measure | Reranker


@dataclass(frozen=True, eq=False)
class Method:
    """How to compare: a first stage over the collection, then stages that reorder its best."""

    text: str
    first: Measure
    later: tuple[Stage, ...] = ()

    def __str__(self) -> str:
        return self.text

    @property
    def measures(self) -> list[Measure]:
        return [stage for stage in (self.first, *self.later) if not isinstance(stage, Reranker)]

    @property
    def descriptors(self) -> list[Descriptor]:
        return descriptors_of(self.first, *self.later)

    @property
    def is_learned(self) -> bool:
        """Whether learnt labels affect its ranking."""
        return any(isinstance(stage, Learned) for measure in self.measures for stage in summands(measure))

    @property
    def has_network(self) -> bool:
        return any(descriptor.network for descriptor in self.descriptors)

    @property
    def depth(self) -> int:
        """The longest shortlist that a re-ranker asks for."""
        rerankers = [stage for stage in self.later if isinstance(stage, Reranker)]
        return max((int(stage.settings.get("depth", 0)) for stage in rerankers), default=0)

    def lone(self, purpose: str) -> Single:
        """Its single descriptor stage. Raises `UsageError`, naming `purpose`, if the method is more."""
        if not isinstance(self.first, Single) or not all(map(finds_source, self.later)):
            raise UsageError(f"{purpose} needs a lone descriptor, such as cedd, and {self.text!r} is more.")
        return self.first

    def with_distance(self, name: str | None) -> "Method":
        if name is None:
            return self
        distances.find(name)
        single = replace(self.lone("Choosing the distance"), distance=name)
        return Method(str(single), single)


def finds_source(stage: Stage) -> bool:
    return isinstance(stage, Reranker) and stage.name == find_source.NAME


def descriptors_of(*stages: Stage) -> list[Descriptor]:
    """The descriptors whose vectors these stages read, each once."""
    return list({each.key: each for stage in stages for each in _descriptors_within(stage)}.values())


@lru_cache(maxsize=256)
def _descriptors_within(stage: Stage) -> tuple[Descriptor, ...]:
    """Cached, as one search asks many times."""
    if isinstance(stage, Single):
        return (stage.descriptor,)
    if isinstance(stage, Reranker):
        return stage.descriptors
    return tuple(each for _, term in stage.terms for each in _descriptors_within(term))


def summands(measure: Measure) -> list[Single | Embedding]:
    """The parts of a sum, however nested, or else the measure itself. Each has a matrix."""
    if isinstance(measure, Sum):
        return [stage for _, term in measure.terms for stage in summands(term)]
    return [measure]


def _weighted(stage: Embedding | Sum) -> list[str]:
    return [str(term) if weight == 1 else f"{weight}*{term}" for weight, term in stage.terms]

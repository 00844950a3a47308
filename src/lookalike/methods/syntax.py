"""The parser of methods.

cascade = sum { ">" sum }
sum     = term { "+" term }
term    = [ number "*" ] ( "(" cascade ")" | name [ "(" arguments ")" ] )

The first argument of a user's model is its path or name; see `locations`.
"""

import difflib
import functools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NoReturn

from .. import distances
from ..advice import Advice
from ..descriptors import REGISTRY, Descriptor
from ..descriptors.registry import NAME, Location, Setting, Text, checked
from ..errors import UsageError, require
from ..rerankers import RERANKERS
from .locations import QUOTED, Locate, located, respelled, unquoted
from .plugins import load_plugins
from .recipes import BEST_FIRST, LEARNED_EMBEDDING, RECIPES
from .stages import Embedding, Learned, Measure, Method, Reranker, Single, Stage, Sum, finds_source

MAX_LENGTH = 1000
MAX_BRACKETS = 50

_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_TOKEN = re.compile(rf"{_NUMBER}|{NAME}|{QUOTED}|\S", re.IGNORECASE)


def parse(
    text: str,
    extra: Mapping[str, Descriptor] | None = None,
    learnt_on: str | None = None,
    locate: Locate = located,
) -> Method:
    """Parse `text` into a method.

    `extra` holds descriptors beyond the registry's, and `learnt_on` is the embedding that labels were learnt on.
    `locate` completes the paths of users' models. No model is opened.
    """
    text = respelled(text, locate) if len(text) <= MAX_LENGTH else text
    require(
        len(text) <= MAX_LENGTH and text.count("(") <= MAX_BRACKETS,
        f"A method may have at most {MAX_LENGTH} characters and {MAX_BRACKETS} pairs of brackets.",
    )
    first, *later = _Parser(text, extra or {}, learnt_on).whole()
    if isinstance(first, Reranker):
        raise UsageError(f"{first.name} only reorders; put a stage before it, as in 'cedd > {first.name}'.")
    return Method(text, first, tuple(later))


def with_implied(methods: Sequence[Method]) -> list[Method]:
    """`methods`, and the main recipes that their descriptors suffice for, in the order that searches prefer."""
    keys = {descriptor.key for method in methods for descriptor in method.descriptors}
    recipes = [recipe for recipe in _main_recipes() if all(each.key in keys for each in recipe.descriptors)]
    # Whoever brought a model wants it used, and not the classic descriptors that are embedded beside it.
    networks = [recipe for recipe in recipes if any(each.network for each in recipe.descriptors)]
    brought = [method for method in methods if any(each.location for each in method.descriptors)]
    return list({method.text: method for method in (*networks, *brought, *recipes, *methods)}.values())


@functools.cache
def _main_recipes() -> list[Method]:
    return [parse(name) for name in BEST_FIRST]


class _Parser:
    """Each rule returns the stages of a cascade; most of them return one."""

    def __init__(self, text: str, extra: Mapping[str, Descriptor], learnt_on: str | None) -> None:
        self.text, self.extra, self.learnt_on = text, extra, learnt_on
        self.tokens: list[str] = _TOKEN.findall(respelled(text, quoted=True))
        self.is_one_name = sum(token not in "()" for token in self.tokens) == 1

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[ahead] if ahead < len(self.tokens) else ""

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.tokens.pop(0))

    def take(self, pattern: str, wanted: str) -> str:
        if not re.fullmatch(pattern, self.peek(), re.IGNORECASE):
            self.fail(wanted)
        return self.tokens.pop(0)

    def fail(self, wanted: str) -> NoReturn:
        found = repr(self.peek()) if self.tokens else "the end"
        raise UsageError(
            f"Cannot read the method {self.text!r}: expected {wanted} but found {found}; "
            "write it like '2*ehd + csd(bins=32) > cedd'."
        )

    def whole(self) -> list[Stage]:
        stages = self.cascade()
        if self.tokens:
            self.fail("+ or >")
        return stages

    def cascade(self) -> list[Stage]:
        stages = self.sum()
        while self.accept(">"):
            stages += self.sum()
        return stages

    def sum(self) -> list[Stage]:
        terms = [self.term()]
        while self.accept("+"):
            terms.append(self.term())
        if len(terms) == 1:
            return terms[0][1]
        return [Sum(tuple((weight, _measure(stages)) for weight, stages in terms))]

    def term(self) -> tuple[float, list[Stage]]:
        weight = 1.0
        if self.peek(1) == "*":
            weight = float(self.take(_NUMBER, "a weight"))
            require(1e-6 <= weight <= 1e6, f"A weight lies between 1e-6 and 1e6, unlike {weight:g}.")
            self.accept("*")
        if self.accept("("):
            stages = self.cascade()
            self.take(r"\)", ")")
            return weight, stages
        name = self.take(NAME, "a name").lower()
        if name == "embed":
            return weight, [self.embedding()]
        return weight, self.named(name, self.arguments() if self.peek() == "(" else {})

    def arguments(self, terms: list[tuple[float, list[Stage]]] | None = None) -> dict[str, Setting]:
        """Reads `(key=value, ...)`; where `terms` is given, terms may stand in the list too."""
        settings: dict[str, Setting] = {}
        self.take(r"\(", "(")
        while not self.accept(")"):
            if terms is not None and self.peek(1) != "=":
                terms.append(self.term())
            elif not settings and re.fullmatch(QUOTED, self.peek()):
                settings["model"] = Location(unquoted(self.tokens.pop(0)))
            else:
                key = self.take(NAME, "a parameter's name").lower()
                self.take("=", "=")
                settings[key] = _value(self.take(f"{_NUMBER}|{NAME}|{QUOTED}", "a value"))
            if self.peek() != ")":
                self.take(",", ", or )")
        return settings

    def embedding(self) -> Embedding:
        terms: list[tuple[float, list[Stage]]] = []
        defaults: dict[str, Setting] = {"size": Embedding.size, "whiten": Embedding.whiten}
        settings = defaults | checked("embed", defaults, self.arguments(terms))
        size, whiten = int(settings["size"]), float(settings["whiten"])
        require(
            1 <= size <= 1024 and 0 <= whiten <= 1, "embed takes a size of 1 to 1024 and whiten of 0 to 1."
        )
        measures = [(weight, _measure(stages)) for weight, stages in terms]
        blocks = tuple((weight, block) for weight, block in measures if not isinstance(block, Sum))
        require(
            0 < len(blocks) == len(terms), "embed takes descriptors or embeddings, as in embed(hsv, lbp)."
        )
        require(
            not any(isinstance(block, Learned) for _, block in blocks),
            f"embed cannot take {LEARNED_EMBEDDING}; add them instead, as in '{LEARNED_EMBEDDING} + cedd'.",
        )
        return Embedding(blocks, size, whiten)

    def named(self, name: str, settings: dict[str, Setting]) -> list[Stage]:
        if name in RECIPES:
            checked(name, {}, settings)
            first, *later = _Parser(RECIPES[name].text, self.extra, self.learnt_on).whole()
            # It is a last step, and would keep `siglip` and `objects` from being terms of a sum.
            later = [stage for stage in later if self.is_one_name or not finds_source(stage)]
            return [
                replace(first, recipe=name) if isinstance(first, Embedding) and not later else first,
                *later,
            ]
        if name == LEARNED_EMBEDDING:
            checked(name, {}, settings)
            if self.learnt_on is None:
                raise UsageError(
                    Advice.of("The index has learnt no labels", "command", "run `lookalike learn` first")
                )
            (base,) = _Parser(self.learnt_on, self.extra, None).whole()
            assert isinstance(base, Embedding)
            return [Learned(((1.0, base),), recipe=name)]
        if name in RERANKERS:
            kind = RERANKERS[name]
            needed = tuple(REGISTRY[each] for each in kind.descriptors)
            settings = kind.defaults | checked(name, kind.defaults, settings)
            for key, (low, high) in kind.limits.items():
                require(low <= float(settings[key]) <= high, f"{name}: {key} lies between {low} and {high}.")
            return [Reranker(name, kind, settings, needed)]
        distance = str(settings.pop("distance")) if "distance" in settings else None
        if distance:
            distances.find(distance)
        descriptor = self.descriptor(name)
        for key, value in settings.items():
            wanted = descriptor.defaults.get(key, value)
            require(
                isinstance(value, Location) == isinstance(wanted, Location),
                f"{name}: the model stands first, as in {name}(MODEL), and only there."
                if descriptor.location is not None
                else f"{name} takes no model.",
            )
            require(
                isinstance(wanted, Text) or not isinstance(value, Text), f"{name}: {key} takes no quotes."
            )
        return [Single(descriptor.using(**settings), distance)]

    def descriptor(self, name: str) -> Descriptor:
        if name not in REGISTRY and name not in self.extra:
            load_plugins()
        if found := self.extra.get(name) or REGISTRY.get(name):
            return found
        close = difflib.get_close_matches(name, [*RECIPES, *RERANKERS, *REGISTRY, *self.extra], 1)
        hint = f"did you mean {close[0]}? " if close else ""
        remedy = f"{hint}`lookalike methods` lists them, with those of LOOKALIKE_PLUGINS"
        raise UsageError(Advice.of(f"Unknown method {name!r}", "command", remedy))


def _value(token: str) -> Setting:
    if re.fullmatch(QUOTED, token):
        return Text(unquoted(token))
    if re.fullmatch(r"-?\d{1,18}", token):
        return int(token)
    if not re.fullmatch(_NUMBER, token, re.IGNORECASE):
        return token.lower()
    require(math.isfinite(float(token)), f"The value {token} is too large.")
    return float(token)


def _measure(stages: list[Stage]) -> Measure:
    if len(stages) > 1 or isinstance(stages[0], Reranker):
        raise UsageError(
            "A cascade or re-ranker cannot be part of a sum or an embedding; "
            "for a recipe, use its first stage, such as classic-embedding."
        )
    return stages[0]

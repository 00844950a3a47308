"""From likely pairs to groups, in which every picture has been compared with the best."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .candidates import PATIENCE
from .compare.edit import Edit
from .compare.judge import Miss
from .content_cache import ContentCache
from .spare.quality import Facts, advantage

_MOST_CLIMBS = 4


class Family(NamedTuple):
    best: bytes
    edits: dict[bytes, Edit]
    """What turns the best into each of the others."""


class Components:
    """Disjoint sets (union and find)."""

    def __init__(self) -> None:
        self.parents: dict[bytes, bytes] = {}

    def root(self, member: bytes) -> bytes:
        while (parent := self.parents.get(member, member)) != member:
            self.parents[member] = member = self.parents[parent]
        return member

    def join(self, one: bytes, other: bytes) -> None:
        self.parents.setdefault(other, other)
        self.parents[self.root(one)] = self.root(other)


def _link(contents: ContentCache, candidates: dict[bytes, list[bytes]]) -> dict[bytes, set[bytes]]:
    """For each picture that has a copy, its candidates among those that copies connect it with."""
    components, misses = Components(), Counter[bytes]()
    for rank in range(max(map(len, candidates.values()), default=0)):
        pairs = [
            (one, others[rank])
            for one, others in candidates.items()
            if rank < len(others)
            and misses[one] < PATIENCE
            and components.root(one) != components.root(others[rank])
        ]
        for pair, verdict in zip(pairs, contents.verdicts(pairs, "Comparing"), strict=True):
            if isinstance(verdict, Edit):
                components.join(*pair)
            elif verdict in (Miss.DIFFERENT, Miss.CHANGED):
                misses[pair[0]] += 1
    links: dict[bytes, set[bytes]] = {}
    for one in list(components.parents):
        for other in candidates.get(one, ()):
            if components.root(one) == components.root(other):
                links.setdefault(one, set()).add(other)
                links.setdefault(other, set()).add(one)
    return links


class Grouper:
    """Groups copies around their best.

    A content that `can_stay` beats any that cannot. `tiebreak` orders those that are equally good.
    """

    def __init__(
        self, contents: ContentCache, can_stay: Callable[[bytes], bool], tiebreak: Callable[[bytes], Any]
    ) -> None:
        self._contents, self._candidates = contents, contents.candidates
        self._links = _link(contents, self._candidates)
        embedded, fingerprints = contents.embedded(self._links), contents.fingerprints(self._links)
        self._facts = {
            each: Facts(fingerprints[each], embedded[each])
            for each in self._links
            if each not in contents.failed
        }
        self._precedence = lambda digest: (
            not can_stay(digest),
            -self._facts[digest].pixels,
            tiebreak(digest),
        )
        self._can_stay, self._tiebreak, self._free = can_stay, tiebreak, set(self._facts)
        self._templates: set[bytes] = set()
        """Pictures that differ by their captions, to which a stamp is therefore content."""

    def families(self) -> Iterator[Family]:
        for seed in sorted(self._free, key=self._precedence):
            while seed in self._free:
                if self._finds_template(family := self._climb(seed)):
                    continue
                family = self._consistent(family)
                self._free.difference_update([family.best, *family.edits])
                if family.edits:
                    yield family

    def _climb(self, best: bytes) -> Family:
        tried, edits = {best}, self._around(best)
        for _ in range(_MOST_CLIMBS):
            better = [
                other
                for other, edit in edits.items()
                if other not in tried and self._beats(other, best, edit)
            ]
            if not better:
                break
            tried.add(best := self._champion(sorted(better, key=self._precedence)))
            edits = self._around(best)
        return Family(best, edits)

    def _champion(self, players: list[bytes]) -> bytes:
        """The winner of a knock-out, in which the earlier of two wins unless the later is its better copy."""
        while players[1:]:
            pairs = list(zip(players[::2], players[1::2], strict=False))
            upsets = {
                pair for pair, edit in self._edits(pairs).items() if self._beats(pair[1], pair[0], edit)
            }
            players = [pair[1] if pair in upsets else pair[0] for pair in pairs] + players[2 * len(pairs) :]
        return players[0]

    def _beats(self, other: bytes, best: bytes, edit: Edit) -> bool:
        if self._can_stay(other) != self._can_stay(best):
            return self._can_stay(other)
        sign = advantage(self._facts[best], self._facts[other], edit)[0]
        return sign > 0 if sign else self._tiebreak(other) < self._tiebreak(best)

    def _edits(self, pairs: list[tuple[bytes, bytes]]) -> dict[tuple[bytes, bytes], Edit]:
        verdicts = zip(pairs, self._contents.verdicts(pairs), strict=True)
        return {pair: verdict for pair, verdict in verdicts if isinstance(verdict, Edit)}

    def _around(self, centre: bytes) -> dict[bytes, Edit]:
        """The free pictures that are linked to `centre`, directly or through its copies, and are its copies."""
        edits: dict[bytes, Edit] = {}
        seen, reached = {centre}, [centre]
        while reached:
            others = sorted(
                {other for each in reached for other in self._links[each] if other in self._free} - seen
            )
            seen.update(others)
            found = {
                other: edit
                for (_, other), edit in self._edits([(centre, other) for other in others]).items()
                if not (edit.stamped and self._templates.intersection((centre, other)))
            }
            edits |= found
            reached = list(found)
        return edits

    def _finds_template(self, family: Family) -> bool:
        """Whether the family is a template with different captions, and not one picture with a watermark."""
        stamped = [other for other, edit in family.edits.items() if edit.stamped]
        if not stamped:
            return False
        clean = next((other for other in stamped if family.edits[other].stamped < 0), family.best)
        edits = self._around(clean)
        inked = sorted((other for other in edits if edits[other].stamped > 0), key=self._precedence)
        alike = self._edits([(inked[0], other) for other in inked[1:]])
        neighbours = self._contents.verdicts([(clean, other) for other in self._candidates.get(clean, ())])
        if (
            sum(not edit.stamped for edit in alike.values()) >= len(inked) - 1
            and Miss.CHANGED not in neighbours
        ):
            return False
        self._templates.update([family.best, clean, *edits])
        return True

    def _consistent(self, family: Family) -> Family:
        """The family without the members that another member, or a closer original, rules out."""
        best, edits = family
        shots, kept = {self._facts[best].fingerprint.shot: self._facts[best].fingerprint}, {}
        for other in sorted(edits, key=lambda other: (edits[other].noise, other)):
            fingerprint = self._facts[other].fingerprint
            if any(fingerprint.is_apart_from(each) for each in shots.values()):
                continue
            if not self._belongs_elsewhere(other, Family(best, edits)):
                kept[other] = edits[other]
                shots.setdefault(fingerprint.shot, fingerprint)
        return Family(best, {other: kept[other] for other in sorted(kept, key=self._precedence)})

    def _belongs_elsewhere(self, member: bytes, family: Family) -> bool:
        """Whether a picture outside the family fits it better, as for a reduced frame of a burst."""
        pixels = self._facts[member].pixels
        rivals = [
            (member, other)
            for other in sorted(self._links[member])
            if other in self._free
            and other != family.best
            and other not in family.edits
            and self._facts[other].pixels >= pixels
        ]
        own = family.edits[member]
        return any(
            edit.noise < 0.9 * own.noise and len(edit.changes) <= len(own.changes)
            for edit in self._edits(rivals).values()
        )

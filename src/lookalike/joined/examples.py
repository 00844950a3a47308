"""A query's examples on their way to the parts. They are read and described once, by the caller."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from ..catalogue import Catalogue
from ..descriptors.roles import Box
from ..images import Decoded, Slice
from ..rerankers import Region
from ..search.examples import Cut, Example, no_pixels
from ..search.plan import Examples
from ..search.samples import Sample
from .lookups import Records

_NO_PIXELS = np.zeros((0, 0, 3), np.uint8)


@dataclass(eq=False)
class _Sent:
    """An `Example`. It names its content by its digest, as any part may have that."""

    digest: bytes | None
    number: int | None
    path: str | None
    known: dict[Hashable, np.ndarray]
    decoded: Decoded | None
    """None for a vector."""
    cut: tuple["_Sent", Region, Box] | None
    turned: dict[str, "_Sent"]


@dataclass(frozen=True)
class SentExamples:
    liked: list[tuple[Sample, list[_Sent], list[bytes]]]
    """Each sample, emptied; its examples; and the digests of its contents."""
    unliked: list[tuple[Sample, list[_Sent], list[bytes]]]
    dealt: list[tuple[list[_Sent], list[_Sent]]]


def sent(examples: Examples, records: Records, with_pixels: bool) -> SentExamples:
    """Call it once the examples' vectors have been worked out. `with_pixels` is for the first of each subquery."""
    scans = {
        id(each)
        for sample in (*examples.liked, *examples.unliked)
        if sample.is_scan
        for each in sample.examples
    }
    drawn, done = {id(good[0]) for good, _ in examples.dealt if good and with_pixels}, dict[int, _Sent]()

    def of(example: Example) -> _Sent:
        if id(example) not in done:
            decoded = None
            if not example.is_vector:
                is_scan = id(example.cut.whole if example.cut else example) in scans
                pixels = example.pixels if id(example) in drawn else _NO_PIXELS
                decoded = Decoded(pixels, {}, slice=Slice() if is_scan else None)
            done[id(example)] = _Sent(
                records.of([example.content])[example.content].digest if example.content else None,
                example.number,
                example.path,
                dict(example.known),
                decoded,
                (of(example.cut.whole), *example.cut[1:]) if example.cut else None,
                {name: of(each) for name, each in example.turned.items()},
            )
        return done[id(example)]

    def of_sample(sample: Sample) -> tuple[Sample, list[_Sent], list[bytes]]:
        digests = [each.digest for each in records.of(sample.contents).values()]
        return replace(sample, examples=[], contents=set()), list(map(of, sample.examples)), digests

    dealt = [(list(map(of, good)), list(map(of, bad))) for good, bad in examples.dealt]
    return SentExamples(list(map(of_sample, examples.liked)), list(map(of_sample, examples.unliked)), dealt)


def received(catalogue: Catalogue, examples: SentExamples) -> Examples:
    done: dict[_Sent, Example] = {}

    def of(given: _Sent) -> Example:
        if given not in done:
            content, decoded = (
                catalogue.files.content_of(given.digest) if given.digest else None,
                given.decoded,
            )
            load = (lambda _: decoded) if decoded else no_pixels
            example = done[given] = Example(catalogue, load, content, given.number, given.path)
            example.known = dict(given.known)
            example.turned = {name: of(each) for name, each in given.turned.items()}
            example.cut = Cut(of(given.cut[0]), *given.cut[1:]) if given.cut else None
        return done[given]

    def of_sample(sample: Sample, own: list[_Sent], digests: list[bytes]) -> Sample:
        contents = {content for each in digests if (content := catalogue.files.content_of(each))}
        return replace(sample, examples=list(map(of, own)), contents=contents)

    return Examples(
        [of_sample(*each) for each in examples.liked],
        [of_sample(*each) for each in examples.unliked],
        [(list(map(of, good)), list(map(of, bad))) for good, bad in examples.dealt],
    )

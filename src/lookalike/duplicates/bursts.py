"""Bursts and retakes: different shots of one scene."""

import itertools

import numpy as np

from ..catalogue import Catalogue
from ..collection.selection import select
from ..matching.transforms import is_mirrored, overlap
from .compare.fingerprints import Fingerprint
from .content_cache import ContentCache
from .grouping import Components, Family
from .inventory import Inventory, age
from .results import Copy

_NEIGHBOURS, _EXACT_UP_TO = 6, 20_000
_MIN_INLIERS, _MIN_OVERLAP, _MAX_LAYOUT_BITS = 6, 0.5, 8
_MOMENTS, _MIN_COSINE = 10, 0.8
"""Shots within so many seconds of each other need only look alike."""


def find_bursts(
    catalogue: Catalogue,
    method: str | None,
    inventory: Inventory,
    contents: ContentCache,
    families: list[Family],
) -> list[list[Copy]]:
    """Each shot is shown by its best copy. DICOM instances are no retakes."""
    lesser = {digest for family in families for digest in family.edits}
    fingerprints = contents.fingerprints(sorted(contents.paths.keys() - lesser - contents.streamed.keys()))
    fingerprints = {
        digest: fingerprint
        for digest, fingerprint in fingerprints.items()
        if fingerprint.shot.instance is None
    }
    selection = select(catalogue, method, None)
    vectors = dict(zip(selection.contents.tolist(), selection.points, strict=True))
    points = {
        each: vectors[content]
        for each in fingerprints
        if (content := inventory.files[each][0].content) in vectors
    }
    timed = sorted(
        (fingerprint.shot.clock, digest)
        for digest, fingerprint in fingerprints.items()
        if fingerprint.shot.clock
    )
    pairs = {(one, other) for one, others in contents.candidates.items() for other in others}
    pairs |= {(one, other) for (_, one), (_, other) in itertools.pairwise(timed)} | _neighbours(points)

    components = Components()
    for done, (one, other) in enumerate(ordered := sorted({(min(pair), max(pair)) for pair in pairs})):
        if done % 1024 == 0:
            contents.progress("Grouping", done, len(ordered))
        if one in fingerprints and other in fingerprints and components.root(one) != components.root(other):
            cosine = float(points[one] @ points[other]) if one in points and other in points else 0.0
            if _is_retake(fingerprints[one], fingerprints[other], cosine):
                components.join(one, other)
    sharpness = contents.sharpness(components.parents)
    bursts: dict[bytes, list[bytes]] = {}
    for digest in sorted(sharpness, key=lambda each: (-sharpness[each], age(inventory.files[each][0]))):
        bursts.setdefault(components.root(digest), []).append(digest)

    def shown(digest: bytes, sharpest: bytes) -> Copy:
        file, share = inventory.files[digest][0], sharpness[digest] / max(sharpness[sharpest], 1e-9)
        kind, reason = (
            ("best", "the sharpest")
            if digest == sharpest
            else ("similar", f"another shot, {share:.0%} as sharp")
        )
        return Copy(file.id, file.path, kind, *fingerprints[digest].size, file.size, False, reason)

    return [[shown(digest, burst[0]) for digest in burst] for burst in bursts.values() if burst[1:]]


def _neighbours(points: dict[bytes, np.ndarray]) -> set[tuple[bytes, bytes]]:
    """Nearest by cosine: exact for few pictures, and through a graph for many."""
    if not points:
        return set()
    import faiss

    digests, rows = list(points), np.array(list(points.values()), np.float32)
    kind = "Flat" if len(rows) <= _EXACT_UP_TO else "HNSW24,SQfp16"
    index, threads = (
        faiss.index_factory(rows.shape[1], kind, faiss.METRIC_INNER_PRODUCT),
        faiss.omp_get_max_threads(),
    )
    faiss.omp_set_num_threads(1)  # Several would build a different graph each time.
    index.add(rows)
    faiss.omp_set_num_threads(threads)
    nearest = index.search(rows, _NEIGHBOURS + 1)[1].tolist()
    return {
        (digest, digests[other])
        for digest, row in zip(digests, nearest, strict=True)
        for other in row
        if other >= 0
    }


def _is_retake(one: Fingerprint, other: Fingerprint, cosine: float) -> bool:
    if (
        one.shot.clock
        and other.shot.clock
        and abs(one.shot.clock - other.shot.clock) <= _MOMENTS
        and cosine >= _MIN_COSINE
    ):
        return True
    if match := one.match(other, _MIN_INLIERS):
        covered = min(overlap(one.size, other.size, match.transform))
        return covered >= _MIN_OVERLAP and not is_mirrored(match.transform)
    # A frame that is badly blurred keeps only its layout.
    gap = int(np.bitwise_count(one.layouts[0, 0] ^ other.layouts[0, 0]))
    return one.size == other.size and gap <= _MAX_LAYOUT_BITS and bool(one.layouts[0, 0]) and cosine > 0.3

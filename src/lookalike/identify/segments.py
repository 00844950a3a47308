"""Filing features by the first bits of their codes, and finding the nearest to a photo's by multi-probe hashing."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..catalogue import inverted
from ..catalogue.inverted import POSTING, Segment
from ..kernels import count_ones, frozen, kernel
from ..matching.sift import KEY_BITS
from .references import VERSION, Reference

_BUCKET = 16
"""A segment has as many buckets as leave about so many postings in each."""
_FEWEST_DOUBTED, _MOST_DOUBTED = 4, 6
"""The weakest third of a key's bits are tried both ways, within these bounds."""
_NEAREST, _MAX_BITS, _LONGEST_BUCKET = 6, 30, 1000


def postings_of(frame: int, reference: Reference) -> np.ndarray:
    packed, postings = reference.packed, np.empty(len(reference.packed), POSTING)
    postings["code"], postings["frame"] = packed["code"], frame
    pose = postings["pose"]
    pose[:, :2], pose[:, 2], pose[:, 3] = packed["point"] >> 8, packed["sigma"], packed["angle"]
    return postings


def write(index: Path, frames: np.ndarray, parts: Sequence[np.ndarray]) -> None:
    """Make a segment of these postings, by a counting sort that needs no memory for them."""
    count = sum(int(np.count_nonzero(part["frame"])) for part in parts)
    bits = min(KEY_BITS, max(_FEWEST_DOUBTED, (count // _BUCKET).bit_length()))
    with inverted.writing(index, VERSION, len(frames), bits, count) as segment:
        segment.frames[:], starts = frames, segment.starts
        for part in parts:
            _count(_words(part), 64 - bits, starts[1:])
        np.cumsum(starts, out=starts)
        places = starts[:-1].copy()
        for part in parts:
            _scatter(_words(part), 64 - bits, places, segment.postings.view(np.uint64).reshape(-1, 3))


def _words(postings: np.ndarray) -> np.ndarray:
    """A row for each: the two words of its code, and one with its frame and pose."""
    return frozen(postings.view(np.uint64).reshape(-1, 3))


@kernel
def _count(words: np.ndarray, shift: int, counts: np.ndarray) -> None:
    for row in words:
        counts[row[0] >> np.uint64(shift)] += row[2] != 0


@kernel
def _scatter(words: np.ndarray, shift: int, places: np.ndarray, out: np.ndarray) -> None:
    for row in words:
        key = row[0] >> np.uint64(shift)
        if row[2] and places[key] < len(out):
            for word in range(3):
                out[places[key], word] = row[word]
            places[key] += 1


def nearest(
    segments: Sequence[Segment], codes: np.ndarray, margins: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each of the few nearest postings of each code: the code's place, the distance, the frame and the pose.

    `allowed` is by frame id. The result is in the order of the codes, and then of the distances.
    """
    distances = np.full((codes.shape[1], _NEAREST), _MAX_BITS + 1, np.int64)
    found = np.zeros(distances.shape, np.uint64)
    for segment in segments:
        bits = (len(segment.starts) - 1).bit_length() - 1
        keys = (codes[0] >> np.uint64(64 - bits)).astype(np.int64)[:, None]
        doubted = min(_MOST_DOUBTED, max(_FEWEST_DOUBTED, bits // 3))
        for weakest in np.argsort(margins[:, :bits], axis=1)[:, :doubted].T:
            keys = np.hstack([keys, keys ^ (1 << (bits - 1 - weakest))[:, None]])
        # In the order of the file, as reading is quickest then.
        order = np.sort((keys << 16 | np.arange(len(keys))[:, None]).ravel())
        spans = segment.starts[order >> 16], segment.starts[(order >> 16) + 1]
        _probe(
            _words(segment.postings), *spans, order & 0xFFFF, frozen(codes), frozen(allowed), distances, found
        )
    places, ranks = np.nonzero(found)
    rest = found[places, ranks].view([("frame", "<u4"), ("pose", "u1", 4)])
    return places, distances[places, ranks], rest["frame"].astype(np.int64), rest["pose"]


@kernel
def _probe(
    words: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    places: np.ndarray,
    codes: np.ndarray,
    allowed: np.ndarray,
    distances: np.ndarray,
    found: np.ndarray,
) -> None:
    """Compare each code with a span of postings, and insert the nearer ones in its rows of the last two."""
    for probe in range(len(places)):
        i, start = places[probe], max(0, starts[probe])
        first, second, worst = codes[0, i], codes[1, i], distances[i, -1]
        stop = max(start, min(stops[probe], start + _LONGEST_BUCKET, len(words)))
        for row in range(np.uint64(start), np.uint64(stop)):
            distance = np.int64(count_ones(words[row, 0] ^ first) + count_ones(words[row, 1] ^ second))
            if distance < worst:
                frame = np.int64(words[row, 2] & np.uint64(0xFFFFFFFF))
                if frame < len(allowed) and allowed[frame]:
                    rank = _NEAREST - 1
                    while rank and distances[i, rank - 1] > distance:
                        distances[i, rank], found[i, rank] = distances[i, rank - 1], found[i, rank - 1]
                        rank -= 1
                    distances[i, rank], found[i, rank] = distance, words[row, 2]
                    worst = distances[i, -1]

"""The peer in the duplicates benchmarks: imagehash's pHash, given all eight orientations."""

from concurrent.futures import ProcessPoolExecutor

import imagehash
import numpy as np
from PIL import Image


def hashes_of(path):
    """pHash looks at 32 × 32 grey pixels, so those are what is turned."""
    small = Image.open(path).convert("L").resize((32, 32), Image.Resampling.LANCZOS)
    bits = [imagehash.phash(each).hash for each in (small, *map(small.transpose, Image.Transpose))]
    return np.packbits(np.reshape(bits, (8, 64)), axis=1).view(np.uint64).ravel()


def phash_pairs(paths, limits):
    """For each limit, the pairs of paths whose hashes are within so many bits in some orientation."""
    with ProcessPoolExecutor() as pool:
        words = np.array(list(pool.map(hashes_of, paths, chunksize=64)))
    found = [set() for _ in limits]
    for place, path in enumerate(paths):
        gaps = np.bitwise_count(words[place, :, None] ^ words[:place, 0]).min(axis=0)
        for pairs, bits in zip(found, limits, strict=True):
            pairs.update(frozenset((path, paths[other])) for other in np.flatnonzero(gaps <= bits))
    return found

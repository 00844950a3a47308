"""Object-level retrieval from DINOv2's patch tokens, so that an object is found anywhere in a picture.

A vector is a run of 4-bit numbers: the main object's direction, the directions of the picture's parts, and the part
that each patch belongs to. A query's main object is compared with every direction of the other picture.
"""

import functools
import math

import cv2
import numpy as np
from numpy import int16, int32

from ..distances import unit
from ..kernels import summing_kernel
from ..networks.preprocessing import DeviceInput, ResizeCrop
from ..networks.runtime import Network
from .neural import DINO_FIELDS, DINO_PATCH, DINO_SIDE, Dino, Pictures, dino_network, dino_tokens
from .registry import descriptor
from .roles import Box, RegionEncoder

PARTS = 8
_WIDTH = 352
"""How many of a token's 384 values are kept, so that the catalogue's copy and the matrix's together stay under 4 kB."""
_BYTES = _WIDTH // 2
_DIRECTIONS = (1 + PARTS) * _BYTES
_LEVEL = 0.335 / math.sqrt(_WIDTH)
"""The optimal step of a 16-level quantiser for the normally distributed values of a unit vector."""
_CLASS_TOKEN = 2
"""Its row among the graph's outputs; the patches follow."""
_POSITION_AXES = 32
_ROUNDS = 4
_MAIN_SHARE = 2 / 15
_CLOSE_UP = 0.4
"""The weight of a region seen alone, beside 1 for the region seen in its picture."""


@functools.cache
def _position_axes(network: Network) -> np.ndarray:
    """The principal axes of a blank picture's tokens, which encode only a patch's position."""
    side = network.tower.size
    tokens = network.encode([np.full((side, side, 3), 128, np.uint8)])[0, _CLASS_TOKEN + 1 :].astype(float)
    count = min(_POSITION_AXES, len(tokens) // 4)
    return np.ascontiguousarray(np.linalg.eigh(tokens.T @ tokens)[1][:, -count:], np.float32)


def _tokens(pictures: Pictures, side: int, precision: str) -> np.ndarray:
    """Each picture's class token and patch tokens, without their positions and of unit length."""
    tokens = dino_tokens(pictures, side, precision)[:, _CLASS_TOKEN:]
    axes = _position_axes(dino_network(side, precision))
    return unit(tokens[..., :_WIDTH] - tokens @ axes @ axes[:_WIDTH].T)


def spherical_kmeans(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Unit centroids, and each point's label. Farthest-point initialisation gives small objects their own."""
    centres = [points[(points @ points.sum(axis=0)).argmax()]]
    nearest = points @ centres[0]
    for _ in range(count - 1):
        centres.append(points[nearest.argmin()])
        nearest = np.maximum(nearest, points @ centres[-1])
    moved = np.array(centres)
    for _ in range(_ROUNDS):
        labels = (points @ moved.T).argmax(axis=1)
        members = labels == np.arange(count)[:, None]
        moved = np.where(members.any(axis=1, keepdims=True), unit(members.astype(np.float32) @ points), moved)
    return moved, labels


def _main_object(whole: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """The mean of the patches that are most like the picture as a whole, and least like its border."""
    across = math.isqrt(len(patches))
    border = np.ones((across, across), bool)
    border[1:-1, 1:-1] = False
    like_border = np.sort(patches @ patches[border.ravel()].T, axis=1)[:, -8:].mean(axis=1)
    like_whole = patches @ whole
    salience = like_whole / max(like_whole.std(), 1e-6) - like_border / max(like_border.std(), 1e-6)
    count = math.ceil(_MAIN_SHARE * len(patches))
    return unit(patches[np.argsort(-salience, kind="stable")[:count]].sum(axis=0))


def _packed(numbers: np.ndarray) -> np.ndarray:
    """Pack 4-bit numbers two to a byte, the first in the low bits."""
    numbers = numbers.ravel().astype(np.uint8)
    packed = numbers[0::2].copy()
    packed[: len(numbers) // 2] |= numbers[1::2] << 4
    return packed


def _unpacked(packed: np.ndarray) -> np.ndarray:
    return np.stack([packed & 15, packed >> 4], axis=-1).ravel()


def encode_directions(directions: np.ndarray) -> np.ndarray:
    """Unit rows as packed 4-bit levels, which `directions_of` decodes."""
    return _packed((np.floor(directions / _LEVEL) + 8).clip(0, 15))


def directions_of(vector: np.ndarray) -> np.ndarray:
    """Unit rows: the main object, and then each part."""
    return unit(_unpacked(vector[:_DIRECTIONS]).reshape(1 + PARTS, -1) - 7.5)


@summing_kernel
def _nearest_part(query: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """1 − the highest cosine between the query's main object and a row's main object or parts."""
    lows, highs, own = np.empty(_BYTES, int16), np.empty(_BYTES, int16), 0
    for j in range(_BYTES):
        lows[j], highs[j] = 2 * (query[j] & 15) - 15, 2 * (query[j] >> 4) - 15
        own += lows[j] * lows[j] + highs[j] * highs[j]
    for i in range(len(matrix)):
        best = -1.0
        for start in range(0, _DIRECTIONS, _BYTES):
            part, cross, square = matrix[i, start : start + _BYTES], int32(0), int32(0)
            for j in range(_BYTES):  # The casts keep the numbers narrow, and so the vector instructions full.
                low, high = int16(2 * (part[j] & 15) - 15), int16(2 * (part[j] >> 4) - 15)
                cross = int32(cross + int16(low * lows[j] + high * highs[j]))
                square = int32(square + int16(low * low + high * high))
            best = max(best, cross / math.sqrt(float(square) * own))
        out[i] = 1 - best


class DinoObjects(Dino, RegionEncoder):
    def device_input(self) -> DeviceInput:
        return DeviceInput(ResizeCrop.square(self.side))

    def in_context(self, vector: np.ndarray, pixels: np.ndarray, box: Box) -> np.ndarray:
        """A region's vector, with what lies in that `box` of the whole picture as its main object."""
        across = self.side // DINO_PATCH
        edges, (x, y, width, height) = np.arange(across + 1), np.multiply(box, across)
        covered = np.outer(np.diff(edges.clip(y, y + height)), np.diff(edges.clip(x, x + width))).ravel()
        surrounded = unit(covered @ _tokens((pixels,), self.side, self.precision)[0, 1:])
        # In a box of under a patch, the tokens are mostly of its surroundings.
        main = unit(min(1.0, covered.sum()) * surrounded + _CLOSE_UP * directions_of(vector)[0])
        return np.concatenate([encode_directions(main), vector[_BYTES:]])

    def focused(self, query: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """The `vector`, with the direction that is most like the query's main object as its own."""
        start = _BYTES * int((directions_of(vector) @ directions_of(query)[0]).argmax())
        return np.concatenate([vector[start : start + _BYTES], vector[_BYTES:]])

    def locate(self, query: np.ndarray, vector: np.ndarray) -> Box:
        """The box around the connected patches whose parts are most like the query's main object."""
        labels = _unpacked(vector[_DIRECTIONS:])
        across = math.isqrt(len(labels))
        similarity = (directions_of(vector)[1:] @ directions_of(query)[0])[labels[: across**2]].reshape(
            across, -1
        )
        similarity -= similarity.min()
        chosen = similarity >= 0.8 * similarity.max()
        _, pieces, boxes, _ = cv2.connectedComponentsWithStats(chosen.astype(np.uint8), connectivity=4)
        best = np.bincount(pieces[chosen], similarity[chosen] + 1e-6).argmax()
        x, y, width, height = (boxes[best, :4] / across).tolist()
        return x, y, width, height


@descriptor(
    "dino-objects",
    **DINO_FIELDS
    | {
        "size": lambda side, precision: _DIRECTIONS + ((side // DINO_PATCH) ** 2 + 1) // 2,
        "dtype": "uint8",
        "distance": _nearest_part,
        "model": DinoObjects,
    },
)
def dino_objects(pictures: Pictures, side: int = DINO_SIDE, precision: str = "int8") -> np.ndarray:
    """The picture's main object and its parts; a picture is near if any part is like the query's main object.

    Parameters
    ----------
    pictures : tuple of uint8 arrays of shape (height, width, 3)
    side : int, 28 to 518
        The picture is squashed to a square of this side, a multiple of 14.
    precision : int8 or float32
        Of the matrix products.

    Returns
    -------
    uint8 array of shape (1584 + ((side // 14) ** 2 + 1) // 2,) for each picture
        Two 4-bit numbers a byte: 352 for the main object, 352 for each of 8 k-means centres of the patch tokens,
        and each patch's centre. They come from the same forward pass as `dino`.

    Examples
    --------
    >>> lookalike.describe(np.zeros((20, 30, 3), np.uint8), "dino-objects").shape
    (1697,)
    """
    vectors = []
    for tokens in _tokens(pictures, side, precision):
        centres, labels = spherical_kmeans(tokens[1:], PARTS)
        main = _main_object(tokens[0], tokens[1:])
        vectors.append(np.concatenate([encode_directions(main), encode_directions(centres), _packed(labels)]))
    return np.array(vectors)

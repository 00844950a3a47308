"""Which of two aligned pictures was made from the other, told from their finest detail.

A codec rounds detail or drops it, and an enlarger repeats it; neither invents any. So a copy has little that its
source lacks, while two exposures of one scene each have their own noise.
"""

from typing import NamedTuple

import cv2
import numpy as np

from .alignment import Aligned
from .edits import Edit

_MOST_BLOCKS, _MOST_ROWS = 1000, 96
_FAINT, _STRONG = 3.0, 24.0
"""Fainter frequencies come from rounding the pixels; stronger ones are the scene, whoever recorded it."""
_DERIVED, _UNRELATED = 0.02, 0.08
_COSINES = np.cos(np.pi * np.outer(np.arange(8), np.arange(8) + 0.5) / 8) / np.sqrt([[8], *[[4]] * 7])
_DCT = np.kron(np.kron(_COSINES, _COSINES)[1:], [0.299, 0.587, 0.114]).T.astype(np.float32)
"""From a block's colours to the 63 frequencies of its grey."""
_FINE = np.hypot(*np.indices((8, 8))).ravel()[1:] >= 3


class Codec(NamedTuple):
    format: str
    steps: np.ndarray = np.ones(64, np.float32)
    """To which a JPEG rounded its frequencies."""

    @property
    def foreign(self) -> bool:
        """Whether it may lose detail otherwise than by rounding JPEG's frequencies."""
        return self.format in ("WEBP", "HEIF", "AVIF", "JPEG2000", "JXL", "RAW")

    @property
    def lossless(self) -> bool:
        return self.format != "JPEG" and not self.foreign


def with_grain(pair: Aligned, codecs: tuple[Codec, Codec], edit: Edit) -> Edit | None:
    """For pictures that lie pixel on pixel: which is the finer and the source; None if each has its own noise."""
    one, other = _spectra(pair)
    own = _own_share(one, other), _own_share(other, one)
    misfits = _misfit(one, other, codecs[0]), _misfit(other, one, codecs[1])
    if _are_exposures(own, misfits, codecs, edit):
        return None
    if any(codec.foreign for codec in codecs) and min(own) > _DERIVED:
        # Such codecs leave faint detail of their own, so only the strong counts.
        gain, source = _strength(other) / _strength(one), codecs[0].foreign - codecs[1].foreign
        return edit._replace(
            finer=(gain > 1.25) - (gain < 0.8), source=source, doubtful=edit.doubtful or not source
        )
    finer = (own[1] > own[0] + 0.05) - (own[0] > own[1] + 0.05)
    # A tone curve scales the steps.
    source = 0 if edit.toned and codecs[0].format == codecs[1].format else _source(misfits, codecs)
    return edit._replace(finer=finer, source=source, doubtful=edit.doubtful or min(own) > _UNRELATED)


def _are_exposures(
    own: tuple[float, float], misfits: tuple[float, float], codecs: tuple[Codec, Codec], edit: Edit
) -> bool:
    """A camera writes all frames alike, so little evidence is needed where the codecs agree."""
    least, (first, second) = min(own), codecs
    if first.format != second.format:
        return least > (0.55 if first.foreign or second.foreign else 0.3)
    if edit.toned:
        return least > 0.2
    if least > 0.7 * max(own):
        # Saving again with the same table changes next to nothing.
        one_table = first.format == "JPEG" and (first.steps == second.steps).all()
        return least > 0.03 or bool(one_table and min(misfits) > 0.05)
    return least > (0.3 if first.foreign else _UNRELATED / 2 if edit.blurred else _UNRELATED)


def turned_source(on_first: Aligned, on_second: Aligned, codecs: tuple[Codec, Codec]) -> int:
    """Which picture the other was turned or mirrored from. Each is looked at in its own blocks."""
    one, other = (
        _misfit(*_spectra(pair), codec) for pair, codec in zip((on_first, on_second), codecs, strict=True)
    )
    return _source((one, other), codecs)


def _source(misfits: tuple[float, float], codecs: tuple[Codec, Codec]) -> int:
    derived = [each < min(_DERIVED, 0.003 + 3 * min(misfits)) for each in misfits]
    if all(derived):
        # Finer steps that add nothing to coarser ones came after them.
        return int(np.sign(codecs[1].steps.sum() - codecs[0].steps.sum()))
    return derived[0] - derived[1]


def _spectra(pair: Aligned) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies of some of the 8 × 8 blocks, as JPEG lays them. Clipping would add some of its own."""
    height, width = (side // 8 for side in pair.valid.shape)
    rows, columns = np.divmod(np.arange(0, height * width, height * width // _MOST_BLOCKS | 1), max(width, 1))
    one, other = (
        pixels[: 8 * height, : 8 * width].reshape(height, 8, width, 24)[rows, :, columns].reshape(-1, 192)
        for pixels in pair[:2]
    )
    unclipped = (np.minimum(one, other).min(axis=1) > 0) & (np.maximum(one, other).max(axis=1) < 255)
    return one[unclipped].astype(np.float32) @ _DCT, other[unclipped].astype(np.float32) @ _DCT


def _strength(spectra: np.ndarray) -> float:
    fine = np.abs(spectra[:, _FINE])
    return float(fine[fine > 2 * _FAINT].sum()) + len(spectra)


def _own_share(spectra: np.ndarray, others: np.ndarray) -> float:
    """Of a picture's faint detail, the share that the other lacks."""
    strengths = np.abs(spectra)
    faint = (strengths > _FAINT) & (strengths < _STRONG)
    lacking = faint & (others * spectra < 0.3 * strengths * strengths)
    return float(np.count_nonzero(lacking) / (np.count_nonzero(faint) + 100))


def _misfit(spectra: np.ndarray, others: np.ndarray, codec: Codec) -> float:
    """How far a picture is from the other saved in its own way; 1 if that way is not known."""
    if codec.foreign:
        return 1.0
    reach = codec.steps[1:] / 2 + 1  # The pixels were rounded too.
    beyond, kept = np.abs(spectra - others) > reach, np.abs(spectra) > reach
    return float(np.count_nonzero(beyond) / (np.count_nonzero(kept) + 100))


def new_detail(small: np.ndarray, large: np.ndarray) -> float:
    """The power of the large picture's detail that is too fine for the small one, and is not an echo of it.

    It is a share of the power just within the small picture's reach. An enlargement has next to none.
    """
    height, width = small.shape
    rows = np.unique(np.linspace(0, height - 1, _MOST_ROWS).astype(int))
    tall = cv2.resize(large, (large.shape[1], height), interpolation=cv2.INTER_AREA)
    coarse, fine = (np.fft.fft(_tapered(each[rows]), axis=1) for each in (small, tall))
    beyond = np.arange(round(0.54 * width), min(round(0.75 * width), large.shape[1] // 2))
    if len(beyond) < 3:
        return 1.0
    # Whatever the filter, an enlargement's spectrum continues as the small picture's, times a gain.
    coarse, within, fine = coarse[:, beyond], fine[:, width - beyond], fine[:, beyond]
    # A blurred enlargement has only noise on both sides, so the small picture's power also sets a scale.
    scale = max(_power(within), _power(coarse) * (large.shape[1] / width) ** 2 / 4)
    echo = np.abs((fine * coarse.conj()).sum(axis=0)) ** 2 / ((np.abs(coarse) ** 2).sum(axis=0) + 1e-9)
    return float((_power(fine) - echo.sum()) / (scale + 1e-9))


def _power(spectra: np.ndarray) -> float:
    return float(np.vdot(spectra, spectra).real)


def _tapered(rows: np.ndarray) -> np.ndarray:
    window = np.sin(np.pi * (np.arange(rows.shape[1]) + 0.5) / rows.shape[1])
    return ((rows - rows.mean(axis=1, keepdims=True)) * window).astype(np.float32)

"""Which of two aligned pictures was made from the other, told from their finest detail.

A codec rounds detail or drops it, and an enlarger repeats it; neither invents any. So a copy has little that its
source lacks, while two exposures of one scene each have their own noise.
"""

import cv2
import numpy as np

from ...images.identity import Codec
from .alignment import Aligned
from .differences import tile_contrast
from .edit import Edit
from .resampling import averaged_rows

_MOST_BLOCKS, _MOST_ROWS = 1000, 96
_FAINT, _STRONG = 3.0, 24.0
"""Fainter frequencies come from rounding the pixels; stronger ones are the scene, whoever recorded it."""
_FEWEST = 150
_DERIVED, _UNRELATED = 0.02, 0.08
_COSINES = np.cos(np.pi * np.outer(np.arange(8), np.arange(8) + 0.5) / 8) / np.sqrt([[8], *[[4]] * 7])
_DCT = np.kron(np.kron(_COSINES, _COSINES)[1:], [0.299, 0.587, 0.114]).T.astype(np.float32)
"""From a block's colours to the 63 frequencies of its grey."""
_FINE = np.hypot(*np.indices((8, 8))).ravel()[1:] >= 3
_LOW = ~_FINE


def with_grain(pair: Aligned, codecs: tuple[Codec, Codec], edit: Edit) -> Edit | None:
    """For pictures that lie pixel on pixel: which is the finer and the source; None if each has its own noise."""
    one, other = _spectra(pair)
    if min(np.count_nonzero(np.abs(each) > _FAINT) for each in (one, other)) < _FEWEST:
        return _with_clipped_grain(pair, codecs, edit)
    own = _own_share(one, other), _own_share(other, one)
    misfits = _misfit(one, other, codecs[0]), _misfit(other, one, codecs[1])
    if _are_exposures(own, misfits, codecs, edit):
        return None
    noisy = [codec.foreign or codec.palette for codec in codecs]
    if any(noisy) and min(misfits) > _DERIVED / 2:
        # Such codecs leave faint detail of their own, so only the strong counts; and a palette's dither, not even that.
        gain = 1 if any(codec.palette for codec in codecs) else _strength(other) / _strength(one)
        doubtful = edit.doubtful or all(noisy)
        return edit._replace(
            finer=(gain > 1.25) - (gain < 0.8), source=noisy[0] - noisy[1], doubtful=doubtful
        )
    # A JPEG adds faint detail to a smooth drawing, so against a lossless file it needs a clear lead.
    leads = [
        0.25 if rival.lossless and not codec.lossless else 0.05 for codec, rival in (codecs, codecs[::-1])
    ]
    # A tone curve scales the steps.
    source = 0 if edit.toned and codecs[0].format == codecs[1].format else _source(misfits, codecs)
    return edit._replace(
        finer=(own[1] > own[0] + leads[1]) - (own[0] > own[1] + leads[0]),
        source=source or (0 if edit.toned else codecs[1].lossless - codecs[0].lossless),
        doubtful=edit.doubtful or min(own) > _UNRELATED or _unexplained(one, other, codecs) > _DERIVED / 2,
    )


def _with_clipped_grain(pair: Aligned, codecs: tuple[Codec, Codec], edit: Edit) -> Edit | None:
    """For print, or a night sky, where only glaring noise counts."""
    one, other = _spectra(pair, clipped=True)
    own = _own_share(one, other), _own_share(other, one)
    if min(own) > 0.25 and codecs[0].format == codecs[1].format:
        return None
    jpegs = all(codec.format == "JPEG" for codec in codecs)
    if jpegs and abs(own[1] - own[0]) > 0.15:
        return edit._replace(finer=1 if own[1] > own[0] else -1)
    coarseness = [np.inf if codec.foreign or codec.palette else codec.steps.sum() for codec in codecs]
    finer = int(coarseness[1] < coarseness[0]) - int(coarseness[0] < coarseness[1])
    coarser, busy = codecs[finer < 0], np.abs(one).max(axis=1, initial=0) > _STRONG
    # Rounding leaves a quarter of a step on average. With less, the finer file adds nothing.
    errors = np.abs(one - other)[busy][:, _LOW] / coarser.steps[1:][_LOW]
    if jpegs and finer and busy.any() and errors.mean() < 0.22:
        return edit._replace(source=-finer)
    if jpegs and finer:  # The finer table may hide an earlier, coarser saving.
        return edit._replace(doubtful=True)
    return edit._replace(finer=finer, doubtful=edit.doubtful or min(coarseness) == np.inf)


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
    return least > (0.3 if first.foreign else _UNRELATED) / (2 if edit.blurred else 1)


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


def _spectra(pair: Aligned, clipped: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies of some of the 8 × 8 blocks, as JPEG lays them. Clipping would add some of its own."""
    height, width = (side // 8 for side in pair.valid.shape)
    blocks = np.arange(height * width)
    if clipped:  # Most may be blank.
        blocks = np.flatnonzero(
            tile_contrast(cv2.cvtColor(pair.first, cv2.COLOR_RGB2GRAY))[:height, :width] > _FAINT
        )
    rows, columns = np.divmod(blocks[:: len(blocks) // _MOST_BLOCKS | 1], max(width, 1))
    one, other = (
        pixels[: 8 * height, : 8 * width].reshape(height, 8, width, 24)[rows, :, columns].reshape(-1, 192)
        for pixels in pair[:2]
    )
    if not clipped:
        kept = (np.minimum(one, other).min(axis=1) > 0) & (np.maximum(one, other).max(axis=1) < 255)
        one, other = one[kept], other[kept]
    return one.astype(np.float32) @ _DCT, other.astype(np.float32) @ _DCT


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
    """How far a picture is from the other saved in its own way; 1 if that cannot be told."""
    if codec.foreign or codec.palette:
        return 1.0
    reach = codec.steps[1:] / 2 + 1  # The pixels were rounded too.
    beyond, kept = (np.count_nonzero(np.abs(each) > reach) for each in (spectra - others, spectra))
    return float(beyond / (kept + 100)) if kept >= _FEWEST / 3 else 1.0


def _unexplained(spectra: np.ndarray, others: np.ndarray, codecs: tuple[Codec, Codec]) -> float:
    """The share of the low frequencies that lie further apart than rounding one picture twice can put them."""
    if len(spectra) < 20:
        return 0.0
    reach = np.float32(1.5)
    for each, codec in zip((spectra, others), codecs, strict=True):
        # An earlier, coarser saving shows in the least values that were kept.
        strengths, steps = np.abs(each[:, _LOW]), codec.steps[1:][_LOW]
        kept = np.sort(np.where(strengths > np.maximum(steps / 2, 2), strengths, 255), axis=0)
        reach = reach + np.maximum(steps, kept[len(kept) // 30]) / 2
    return float(np.mean(np.abs(spectra - others)[:, _LOW] > reach))


def was_reduced(small_first: Aligned, codec: Codec, added: float, slightly: bool) -> bool | None:
    """Whether the small JPEG was made from the large picture, not the reverse; None if that cannot be told.

    Once reduced, an original has frequencies anywhere between the JPEG's steps, and faint ones that it dropped.
    `added` is the large picture's `new_detail`, which says less if it is only `slightly` larger.
    """
    small, large = _spectra(small_first)
    steps, typical = codec.steps[1:], float(codec.steps[:32].mean())
    counts = np.abs(large / steps)[:, steps >= 8]
    counts = counts[(counts > 0.5) & (counts < 2.5)]
    if len(counts) >= 2 * _FEWEST and np.abs(counts - np.rint(counts)).mean() < 0.225:  # a quarter by chance
        return False
    if typical < 5 or np.count_nonzero(np.abs(large) > _FAINT) < 4 * _FEWEST:
        return None
    dropped = _own_share(large, small) / min(0.04 * typical, 0.6)  # about 1 in photographs
    if dropped < 0.6 and added < (0.38 if slightly else 0.12):
        return False
    return True if dropped > (0.75 if added > 0.025 else 0.9) else None


def new_detail(small: np.ndarray, large: np.ndarray) -> float:
    """The power of the large picture's detail that is too fine for the small one, and is not an echo of it.

    It is a share of the power just within the small picture's reach. An enlargement has next to none.
    """
    height, width = small.shape
    rows = np.unique(np.linspace(0, height - 1, _MOST_ROWS).astype(int))
    lines = small[rows], averaged_rows(large, height, rows)
    coarse, fine = (np.fft.fft(_tapered(each), axis=1) for each in lines)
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

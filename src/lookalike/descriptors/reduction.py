"""Descriptors that first reduce each channel to a few levels, by thresholds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import require
from .histograms import joint_histogram
from .quantized import Reduction, by_channel, recoloured
from .registry import descriptor
from .spiking import Network, check_network, staircase
from .thresholds import (
    channel_histograms,
    cog_thresholds,
    kapur_thresholds,
    otsu_thresholds,
)

FROM_THE_SNN_PAPER = {
    "dtype": "float16",
    "distance": "canberra",
    "citation": "İncetaş et al., Image retrieval with SNN-based multi-level thresholding, 2022",
    "family": "colour",
    "histogram": True,
}


Solver = Callable[[np.ndarray, int], np.ndarray]


def _channel_thresholds(solver: Solver, pixels: np.ndarray, levels: int) -> np.ndarray:
    """A row of `levels − 1` thresholds for each of R, G and B."""
    return np.array([solver(histogram, levels) for histogram in channel_histograms(pixels)])


def _spike_thresholds(net: Network) -> np.ndarray:
    return np.tile(np.searchsorted(staircase(net), np.arange(1, net.levels)) - 1, (3, 1))


def _reduced_histogram(pixels: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    levels = thresholds.shape[1] + 1
    middles = np.tile((np.arange(levels) + 0.5) * 256 / levels, (3, 1))  # Of the histogram's equal bins.
    return joint_histogram(recoloured(pixels, thresholds, middles), levels, levels, levels)


def _quantizer(solver: Solver) -> Callable[..., Reduction]:
    return lambda pixels, levels: by_channel(pixels, _channel_thresholds(solver, pixels, levels))


def _bin_count(levels: int, **_: float) -> int:
    return levels**3


def _check_levels(levels: int) -> None:
    require(2 <= levels <= 16, f"levels must be 2 to 16 a channel, not {levels}.")


def _check_snn(**parameters: Any) -> None:
    _check_levels(parameters["levels"])
    check_network(Network(**parameters))


@descriptor(
    "snn",
    size=_bin_count,
    check=_check_snn,
    quantize=lambda pixels, **net: by_channel(pixels, _spike_thresholds(Network(**net))),
    **FROM_THE_SNN_PAPER,
)
def snn(
    pixels: np.ndarray,
    levels: int = 4,
    threshold: float = -55.0,
    reset: float = -70.0,
    capacitance: float = 1.0,
    leak_conductance: float = 0.003,
    leak_potential: float = -44.42,
    synapse_potential: float = 36.78,
    tau: float = 4.0,
    area: float = 0.0141,
    weight: float = 0.0025,
    duration: float = 100.0,
    dt: float = 0.1,
) -> np.ndarray:
    """Histogram of colours whose channel levels are the spike counts of an integrate-and-fire network.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    levels : int, 2 to 16
        Levels of each channel; white fires `levels − 1` times.
    threshold, reset : float
        The potential at which a neuron fires, and the lower one to which it returns, in mV.
    capacitance : float, above 0
        Of the membrane, in µF/mm².
    leak_conductance, leak_potential : float
        Of the membrane's leak, in µS/mm² (at least 0) and mV.
    synapse_potential : float, above `threshold`
        The synapses' reversal potential, in mV.
    tau : float, at least `dt`
        The synapses' time constant, in ms.
    area, weight : float, above 0
        A synapse's membrane area in mm², and the weight from receptor to intermediate neuron.
    duration, dt : float, above 0
        The length of the simulation and of a step, in ms; at most 20,000 steps.

    Returns
    -------
    float16 array of shape (levels**3,)
        The share of the pixels in each bin, by red, then green, then blue level.

    Examples
    --------
    >>> lookalike.describe(np.uint8([[0, 0, 0, 255]]), "snn(levels=2)").tolist()
    [0.75, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.25]
    """
    leak, synapse = (leak_conductance, leak_potential), (synapse_potential, tau, area, weight)
    net = Network(levels, threshold, reset, capacitance, *leak, *synapse, duration, dt)
    return _reduced_histogram(pixels, _spike_thresholds(net))


@descriptor(
    "otsu", size=_bin_count, quantize=_quantizer(otsu_thresholds), check=_check_levels, **FROM_THE_SNN_PAPER
)
def otsu(pixels: np.ndarray, levels: int = 4) -> np.ndarray:
    """Histogram of colours, each channel cut where the variance between its classes is largest.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    levels : int, 2 to 16
        Levels of each channel.

    Returns
    -------
    float16 array of shape (levels**3,)
        The share of the pixels in each bin, by red, then green, then blue level.

    Examples
    --------
    >>> greys = np.uint8([[10, 12, 14, 60]])
    >>> lookalike.describe(greys, "otsu(levels=2)").tolist()  # Cut above 14.
    [0.75, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.25]
    """
    return _reduced_histogram(pixels, _channel_thresholds(otsu_thresholds, pixels, levels))


@descriptor(
    "kapur", size=_bin_count, quantize=_quantizer(kapur_thresholds), check=_check_levels, **FROM_THE_SNN_PAPER
)
def kapur(pixels: np.ndarray, levels: int = 4) -> np.ndarray:
    """Histogram of colours, each channel cut where the sum of its classes' entropies is largest.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    levels : int, 2 to 16
        Levels of each channel.

    Returns
    -------
    float16 array of shape (levels**3,)
        The share of the pixels in each bin, by red, then green, then blue level.

    Examples
    --------
    >>> greys = np.uint8([[10, 12, 14, 60]])
    >>> lookalike.describe(greys, "kapur(levels=2)").tolist()  # Two values in each class.
    [0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.5]
    """
    return _reduced_histogram(pixels, _channel_thresholds(kapur_thresholds, pixels, levels))


@descriptor(
    "cog",
    size=_bin_count,
    quantize=_quantizer(cog_thresholds),
    check=lambda levels: require(levels in (2, 4, 8, 16), f"cog takes 2, 4, 8 or 16 levels, not {levels}."),
    **FROM_THE_SNN_PAPER,
)
def cog(pixels: np.ndarray, levels: int = 4) -> np.ndarray:
    """Histogram of colours, each channel cut at its mean and each half at its own.

    Parameters
    ----------
    pixels : uint8 array of shape (height, width, 3)
    levels : 2, 4, 8 or 16
        Levels of each channel.

    Returns
    -------
    float16 array of shape (levels**3,)
        The share of the pixels in each bin, by red, then green, then blue level.

    Examples
    --------
    >>> greys = np.uint8([[10, 12, 14, 60]])
    >>> lookalike.describe(greys, "cog(levels=2)").tolist()  # Cut at the mean, 24.
    [0.75, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.25]
    """
    return _reduced_histogram(pixels, _channel_thresholds(cog_thresholds, pixels, levels))

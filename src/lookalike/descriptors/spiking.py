"""The three-layer integrate-and-fire network behind `snn`.

A neuron sees only its own pixel, so one receptor, intermediate neuron and output neuron for each of the
256 values stand for a picture of any size. Units are the paper's: mV, ms, µS/mm², µF/mm² and mm².
"""

import functools
from typing import NamedTuple

import numpy as np

from ..errors import require
from ..kernels import frozen, kernel

_MAX_STEPS = 20_000
_WEIGHT_RANGE = (1e-15, 1e3)
_BISECTIONS = 36


class Network(NamedTuple):
    levels: int
    threshold: float
    reset: float
    capacitance: float
    leak_conductance: float
    leak_potential: float
    synapse_potential: float
    tau: float
    area: float
    weight: float
    duration: float
    dt: float

    @property
    def steps(self) -> int:
        return round(self.duration / self.dt)


class Activity(NamedTuple):
    """One layer through time; a row is a time step and a column a neuron."""

    potentials: np.ndarray
    """Membrane potentials before any reset, so that a spike shows at or above the threshold."""
    spikes: np.ndarray


@kernel
def _integrate(
    net: Network, drive: np.ndarray, weight: float, potentials: np.ndarray, spikes: np.ndarray
) -> None:
    """Forward Euler for a layer whose synapses receive `drive` (equations 1, 3 and 7)."""
    steps, neurons = drive.shape
    conductances, now = np.zeros(neurons), np.full(neurons, net.reset)
    for step in range(steps):
        for n in range(neurons):
            conductances[n] += net.dt * (drive[step, n] / net.area - conductances[n] / net.tau)
            leak = net.leak_conductance * (net.leak_potential - now[n])
            synapse = weight * conductances[n] / net.area * (net.synapse_potential - now[n])
            potentials[step, n] = now[n] + net.dt * (leak + synapse) / net.capacitance
            spikes[step, n] = potentials[step, n] >= net.threshold
            now[n] = net.reset if spikes[step, n] else potentials[step, n]


def _layer(net: Network, drive: np.ndarray, weight: float) -> Activity:
    activity = Activity(np.empty(drive.shape), np.empty(drive.shape, bool))
    _integrate(net, frozen(drive, np.float64), weight, *activity)
    return activity


def _intermediate(net: Network, values: np.ndarray) -> Activity:
    return _layer(net, np.tile(net.weight * values / 255, (net.steps, 1)), net.weight)


@functools.lru_cache(maxsize=32)
def output_weight(net: Network) -> float:
    """The middle of the interval of weights with which white fires exactly `levels − 1` times."""
    white = _intermediate(net, np.array([255])).spikes

    def fired(weight: float) -> int:
        return int(_layer(net, white, weight).spikes.sum())

    def least_weight(spikes: int) -> float:
        low, high = _WEIGHT_RANGE
        for _ in range(_BISECTIONS):
            middle = (low * high) ** 0.5
            if fired(middle) >= spikes:
                high = middle
            else:
                low = middle
        return high

    weight = (least_weight(net.levels - 1) + least_weight(net.levels)) / 2
    require(
        fired(0.0) < fired(weight) == net.levels - 1,
        f"snn: with these constants no weight makes white, unlike black, fire {net.levels - 1} times; "
        "stay closer to the defaults.",
    )
    return weight


def simulate(net: Network, values: np.ndarray) -> tuple[Activity, Activity]:
    """The intermediate and the output layer when the receptors see `values` (0 to 255)."""
    intermediate = _intermediate(net, values)
    return intermediate, _layer(net, intermediate.spikes, output_weight(net))


@functools.lru_cache(maxsize=32)
def staircase(net: Network) -> np.ndarray:
    """The level of each of the 256 values: how often its output neuron fires."""
    _, output = simulate(net, np.arange(256))
    # A spike just before the end can make the count waver at a step; thresholds need levels that never fall.
    return frozen(np.maximum.accumulate(output.spikes.sum(axis=0)).clip(max=net.levels - 1), np.uint8)


def check_network(net: Network) -> None:
    require(all(abs(value) <= 1e6 for value in net), "snn: constants must lie between -1e6 and 1e6.")
    require(
        min(net.capacitance, net.area, net.weight) > 0 and net.leak_conductance >= 0,
        "snn: capacitance, area and weight must be above 0, and leak_conductance at least 0.",
    )
    require(
        net.reset < net.threshold < net.synapse_potential,
        "snn: threshold must lie between reset and synapse_potential.",
    )
    require(0 < net.dt <= net.tau, "snn: dt must be above 0 and at most tau.")
    require(1 <= net.duration / net.dt <= _MAX_STEPS, f"snn: duration / dt must be 1 to {_MAX_STEPS}.")
    output_weight(net)

"""A figure of the spiking network at work."""

import os
from typing import Any

import numpy as np

from ..descriptors import Descriptor
from ..descriptors.reduction import snn
from ..descriptors.spiking import Network, output_weight, simulate, staircase
from ..errors import LookalikeError, UsageError
from .figures import check_format

_TRACED = {40: "tab:blue", 128: "tab:orange", 255: "tab:green"}
"""The pixel values whose potentials are drawn, and their colours."""
_TRAIN_VALUES = range(0, 256, 5)


def plot_spikes(descriptor: Descriptor, path: str | os.PathLike[str]) -> None:
    """Write both layers' membrane potentials and spike trains, and the staircase, as PNG, SVG or PDF."""
    from matplotlib.figure import Figure

    if descriptor.function is not snn:
        raise UsageError(f"{descriptor.name} has no neurons to plot; choose snn.")
    check_format(path)
    parameters: dict[str, Any] = descriptor.parameters
    net = Network(**parameters)
    times = np.arange(1, net.steps + 1) * net.dt
    figure = Figure(figsize=(12, 9.5), layout="constrained")
    figure.suptitle(f"{descriptor}: calibrated output weight {output_weight(net):.3g}")
    panels = figure.subplot_mosaic([["v0", "v1"], ["s0", "s1"], ["stairs", "stairs"]])

    layers = zip(("Intermediate", "Output"), simulate(net, np.arange(256)), strict=True)
    for column, (layer, activity) in enumerate(layers):
        potentials, trains = panels[f"v{column}"], panels[f"s{column}"]
        for value, colour in reversed(_TRACED.items()):
            potentials.plot(times, activity.potentials[:, value], colour, lw=1, label=f"pixel value {value}")
        potentials.axhline(net.threshold, color="grey", ls="--", lw=1, label="threshold")
        potentials.set(title=f"{layer} neuron: membrane potential", ylabel="mV")
        spike_times = [times[activity.spikes[:, value]] for value in _TRAIN_VALUES]
        trains.eventplot(spike_times, lineoffsets=_TRAIN_VALUES, linelengths=4, colors="black", lw=1)
        trains.set(title=f"{layer} neuron: spike trains", ylabel="pixel value", ylim=(-4, 259))
        for panel in (potentials, trains):
            panel.set(xlabel="ms", xlim=(0, net.duration))
    # The intermediate neuron fires too fast to be read over the whole run.
    panels["v0"].set_xlim(0, net.duration / 4)
    panels["v1"].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

    levels = staircase(net)
    panels["stairs"].stairs(levels, np.arange(257), baseline=None, lw=2)
    panels["stairs"].set(
        title="Staircase: the level of each pixel value",
        xlabel="pixel value",
        ylabel="output spikes",
        xlim=(0, 256),
        xticks=[0, *np.flatnonzero(np.diff(levels)) + 1, 255],
        yticks=range(net.levels),
    )
    try:
        figure.savefig(path, dpi=110)
    except OSError as error:
        raise LookalikeError(f"Cannot write {path} ({error.strerror}); choose another place.") from error

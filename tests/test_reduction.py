"""The spiking network, its baselines, `pbc`, and the reduced pictures that they count."""

import itertools
import json

import numpy as np
import pytest
from helpers import SHARED, needs_shared, scene
from PIL import Image
from scipy.cluster.vq import kmeans2
from scipy.stats import entropy
from skimage import data
from skimage.filters import threshold_multiotsu, threshold_otsu
from sklearn.cluster import KMeans

from lookalike import quantize
from lookalike.descriptors import REGISTRY
from lookalike.descriptors.planes import grey
from lookalike.descriptors.spiking import Network, output_weight, simulate, staircase
from lookalike.descriptors.thresholds import cog_thresholds, kapur_thresholds, otsu_thresholds
from lookalike.distances import measure
from lookalike.errors import LookalikeError, UsageError
from lookalike.images import read_image
from lookalike.plots.spikes import plot_spikes

SNN = REGISTRY["snn"]
NETWORK = Network(**SNN.parameters)


def histogram(values):
    return np.bincount(np.ravel(values), minlength=256)


def grey_row(*values):
    return np.repeat(np.array([values], np.uint8)[..., None], 3, axis=2)


def test_intermediate_neuron_fires_at_the_period_that_equation_1_predicts():
    net = NETWORK._replace(dt=0.01)
    synapse = net.weight / net.area * (net.tau * net.weight * 128 / 255 / net.area)
    total = synapse + net.leak_conductance
    rest = (synapse * net.synapse_potential + net.leak_conductance * net.leak_potential) / total
    period = net.capacitance / total * np.log((rest - net.reset) / (rest - net.threshold))
    intermediate, _ = simulate(net, np.array([128]))
    assert np.diff(np.flatnonzero(intermediate.spikes))[-1] * net.dt == pytest.approx(period, abs=net.dt)


def test_a_black_pixel_leaves_both_neurons_to_their_leak():
    leaked = -44.42 + (-70 + 44.42) * np.exp(-0.003 * 100)
    for layer in simulate(NETWORK, np.array([0])):
        assert layer.potentials[-1, 0] == pytest.approx(leaked, abs=1e-3)


@pytest.mark.parametrize(
    "settings", [{}, {"levels": 2}, {"levels": 7}, {"threshold": -40}, {"tau": 8, "duration": 60}]
)
def test_calibration_spreads_black_to_white_over_all_levels(settings):
    net = Network(**SNN.using(**settings).parameters)
    fired = simulate(net, np.arange(256))[1].spikes.sum(axis=0)
    assert (fired[0], fired[255]) == (0, net.levels - 1)
    assert set(fired) == set(range(net.levels))
    assert staircase(net).tolist() == [fired[: value + 1].max() for value in range(256)]
    assert np.count_nonzero(staircase(net) != fired) <= (5 if settings else 0)
    assert (output_weight(net) == output_weight(NETWORK)) == (not settings)


@pytest.mark.parametrize("levels", [3, 4, 16])
def test_snn_counts_the_colours_of_the_spike_counts(levels):
    pixels, descriptor = scene(1), SNN.using(levels=levels)
    spikes = staircase(Network(**descriptor.parameters))[pixels].reshape(-1, 3)
    expected, _ = np.histogramdd(spikes, levels, [(0, levels)] * 3)
    assert descriptor(pixels) == pytest.approx(expected.ravel() / len(spikes), rel=1e-3)


def test_snn_passes_every_constant_to_the_network():
    changes = {"threshold": -45, "reset": -60, "capacitance": 3, "leak_conductance": 0.008, "tau": 12}
    changes |= {"leak_potential": -70, "synapse_potential": -30, "area": 0.04, "weight": 5e-4}
    ramp = grey_row(*range(256))
    for name, value in (changes | {"duration": 40, "dt": 0.5}).items():
        changed = SNN.using(**{name: value})
        widths = np.bincount(staircase(NETWORK._replace(**{name: float(value)})))
        assert (changed(ramp)[::21] * 256).tolist() == widths.tolist()
        assert not np.array_equal(changed(ramp), SNN(ramp))


@needs_shared
def test_snn_reaches_the_papers_precision_with_the_query_counted():
    paths = sorted((SHARED / "data/corel1k").glob("*/*.jpg"))
    labels = np.array([path.parent.name for path in paths])
    rows = SNN.comparable(np.array([SNN(read_image(path)) for path in paths]))
    nearest = [np.argsort(measure(SNN.distance, row, rows))[:10] for row in rows]
    assert (labels[nearest] == labels[:, None]).mean() >= 0.7003


@pytest.mark.parametrize("picture", [data.camera, data.coins, data.text])
def test_otsu_equals_scikit_image(picture):
    plane = picture()
    assert otsu_thresholds(histogram(plane), 2) == [threshold_otsu(plane)]
    for classes in (3, 4):
        assert np.array_equal(otsu_thresholds(histogram(plane), classes), threshold_multiotsu(plane, classes))


def summed_entropy(counts, thresholds):
    parts = np.split(counts, np.add(thresholds, 1))
    return sum(entropy(part) for part in parts) if all(part.any() for part in parts) else -np.inf


@pytest.mark.parametrize(("seed", "classes"), list(itertools.product(range(3), [2, 3, 4])))
def test_kapur_equals_brute_force(seed, classes):
    rng = np.random.default_rng(seed)
    counts = np.zeros(256, int)
    counts[rng.choice(256, 11, replace=False)] = rng.integers(1, 200, 11)
    choices = itertools.combinations(np.flatnonzero(counts), classes - 1)
    assert tuple(kapur_thresholds(counts, classes)) == max(choices, key=lambda t: summed_entropy(counts, t))


def test_cog_splits_at_the_mean_and_then_at_the_halves_means():
    counts = histogram([0, 10, 20, 50, 100, 240])
    assert cog_thresholds(counts, 2).tolist() == [70]
    assert cog_thresholds(counts, 4).tolist() == [20, 70, 170]


@pytest.mark.parametrize("name", ["otsu", "kapur", "cog"])
def test_a_picture_with_few_values_is_reduced_to_itself(name):
    for pixels in (grey_row(7), grey_row(0, 255), grey_row(3, 3, 90, 200)):
        assert np.array_equal(quantize(pixels, name).images[0], pixels)


@pytest.mark.parametrize("name", ["snn", "otsu", "kapur", "cog"])
def test_reported_thresholds_give_the_descriptor_and_the_picture(name):
    pixels = scene(2)
    result = quantize(pixels, name)
    values = json.loads(json.dumps(result.values))
    colours = 0
    for channel, key in enumerate(["red", "green", "blue"]):
        levels = (pixels[..., channel, None] > values["thresholds"][key]).sum(axis=2)
        colours = 4 * colours + levels
        for level in np.unique(levels):
            mean = pixels[levels == level, channel].mean()
            assert values["means"][key][level] == pytest.approx(mean, abs=0.01)
            assert (result.images[0][levels == level, channel] == round(mean)).all()
    expected = np.bincount(colours.ravel(), minlength=64) / colours.size
    assert REGISTRY[name](pixels) == pytest.approx(expected, rel=1e-3)


@pytest.mark.filterwarnings("ignore:One of the clusters is empty")
def test_lbg_is_nearly_as_close_as_k_means_on_every_pixel_from_the_same_start():
    pixels = data.astronaut()[::4, ::4]
    points = pixels.reshape(-1, 3).astype(float)
    start = np.random.RandomState(0).uniform(0, 255, (64, 3))
    centres, labels = kmeans2(points, start, iter=20, minit="matrix")
    result = quantize(pixels, "lbg")
    error = np.square(result.images[0] - pixels.astype(float)).mean()
    assert error < 1.2 * np.square(centres[labels] - points).mean()
    assert len(result.values["means"]) == np.count_nonzero(REGISTRY["lbg"](pixels))


def test_lbg_bins_correspond_between_pictures():
    lbg = REGISTRY["lbg"]
    red, blue = np.full((4, 4, 3), (250, 9, 9), np.uint8), np.full((4, 4, 3), (9, 9, 250), np.uint8)
    assert np.array_equal(lbg(np.vstack([red, blue])), (lbg(red) + lbg(blue)) / 2)
    assert lbg(red).argmax() != lbg(blue).argmax()


def test_pbc_is_at_least_as_good_as_scikit_learns_k_means():
    pixels = scene(3)
    values = grey(pixels).reshape(-1, 1).astype(float)
    for clusters in (1, 3, 5):
        means = REGISTRY["pbc"].using(clusters=clusters)(pixels)
        inertia = np.square(values - means).min(axis=1).sum()
        assert inertia <= KMeans(clusters, n_init=3, random_state=0).fit(values).inertia_ * (1 + 1e-6)


def test_pbc_compares_the_chosen_cluster_of_the_same_stored_vectors():
    pbc = REGISTRY["pbc"]
    stored = np.array([pbc(grey_row(10, 20, 100, 200)), pbc(grey_row(12, 105, 250))])
    for cluster, distance in enumerate([58, 3, 5, 50]):
        chosen = pbc.using(cluster=cluster)
        rows = chosen.comparable(stored)
        assert measure(chosen.distance, rows[0], rows)[1] == distance
        assert chosen.key == pbc.key


def test_pbc_gives_one_picture_for_each_cluster():
    result = quantize(grey_row(200, 10, 100, 20), "pbc")
    assert result.values == {"thresholds": [20, 100], "means": [15, 100, 200]}
    assert [each[0, :, 0].tolist() for each in result.images] == [
        [0, 10, 0, 20],
        [0, 0, 100, 0],
        [200, 0, 0, 0],
    ]
    assert all(each.dtype == np.uint8 for each in result.images)


def test_quantize_names_the_methods_that_reduce():
    with pytest.raises(UsageError, match="snn, otsu, kapur, cog, lbg, pbc"):
        quantize(scene(1), "gabor")


def test_the_figure_is_written_or_refused_in_one_line(tmp_path):
    plot_spikes(SNN.using(levels=5), tmp_path / "spikes.png")
    with Image.open(tmp_path / "spikes.png") as figure:
        assert np.asarray(figure.convert("L")).std() > 10
    with pytest.raises(UsageError, match="choose snn"):
        plot_spikes(REGISTRY["otsu"], tmp_path / "spikes.png")
    with pytest.raises(UsageError, match="end its name"):
        plot_spikes(SNN, tmp_path / "spikes")
    with pytest.raises(LookalikeError, match="Cannot write"):
        plot_spikes(SNN, tmp_path / "absent" / "spikes.svg")

"""What the audit's checks compute, on arrays."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import NearestNeighbors

from lookalike.audit.label_noise import estimate_label_noise
from lookalike.audit.measures import MEASURES, measure
from lookalike.audit.outliers import isolation, outlier_limit
from lookalike.distances import unit


def blobs(rng, classes, each, spread, width=24):
    codes = np.arange(classes).repeat(each)
    points = rng.normal(size=(classes, width))[codes] + rng.normal(0, spread, (len(codes), width))
    order = rng.permutation(len(codes))
    return unit(points[order] - points.mean(axis=0)).astype(np.float32), codes[order]


def changed(rng, codes, share):
    wrong, classes = rng.permutation(len(codes)) < share * len(codes), codes.max() + 1
    return (codes + wrong * rng.integers(1, classes, len(codes))) % classes, wrong


@pytest.mark.parametrize(("classes", "each", "share"), [(2, 20, 0.05), (5, 40, 0.25), (40, 10, 0.05)])
def test_changed_labels_are_found_and_put_right_and_clean_ones_are_left(classes, each, share):
    rng = np.random.default_rng(classes)
    points, truth = blobs(rng, classes, each, 0.6)
    noisy, wrong = changed(rng, truth, share)
    doubts = estimate_label_noise(points, noisy, np.arange(len(truth)))
    assert np.array_equal(doubts.chances > 0.5, wrong)
    assert np.array_equal(doubts.suggested[wrong], truth[wrong])
    assert estimate_label_noise(points, truth, np.arange(len(truth))).chances.max() < 0.1


def test_hundreds_of_small_classes():
    rng = np.random.default_rng(0)
    points, truth = blobs(rng, 200, 4, 0.5, 128)
    noisy, wrong = changed(rng, truth, 0.05)
    flagged = estimate_label_noise(points, noisy, np.arange(800)).chances > 0.25
    assert flagged[wrong].mean() > 0.9 and flagged[~wrong].mean() < 0.01


def test_overlapping_classes_are_ranked_as_by_logistic_regression_and_the_chances_add_up():
    ours, theirs, expected = [], [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        points, truth = blobs(rng, 8, 50, 1.8)
        noisy, wrong = changed(rng, truth, 0.1)
        chances = estimate_label_noise(points, noisy, np.arange(400)).chances
        table = cross_val_predict(LogisticRegression(C=3), points, noisy, method="predict_proba")
        ours.append(average_precision_score(wrong, chances))
        theirs.append(average_precision_score(wrong, -table[np.arange(400), noisy]))
        expected.append(chances.sum())
    assert np.mean(ours) > np.mean(theirs) - 0.02 and np.mean(theirs) < 0.95
    assert np.mean(expected) == pytest.approx(40, rel=0.25)


def test_the_pictures_of_a_case_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    points, codes = blobs(rng, 3, 60, 0.8)
    case = unit(points[codes == 0][:1] + rng.normal(0, 0.02, (10, 24))).astype(np.float32)
    points, codes = np.r_[points, case], np.r_[codes, [1] * 10]
    assert estimate_label_noise(points, codes, np.arange(190).clip(max=180)).chances[180:].min() > 0.5
    assert estimate_label_noise(points, codes, np.arange(190)).chances[180:].max() < 0.25


def test_labels_that_say_nothing_of_the_pictures_are_not_doubted():
    rng = np.random.default_rng(0)
    points, codes = blobs(rng, 6, 50, 0.6)
    assert estimate_label_noise(points, rng.permutation(codes), np.arange(300)).chances.max() < 0.25


def test_isolation_is_the_distance_from_the_sixth_to_twentieth_or_within_a_small_class():
    points = blobs(np.random.default_rng(0), 4, 50, 1)[0]
    oracle = NearestNeighbors(n_neighbors=20, metric="cosine").fit(points).kneighbors()[0]
    assert isolation(points, np.zeros(200, int)) == pytest.approx(oracle[:, 5:].mean(axis=1), abs=1e-5)
    assert isolation(points, np.full(200, 3)) == pytest.approx(oracle[:, :2].mean(axis=1), abs=1e-5)


def test_a_few_like_strangers_are_outliers_unless_they_are_a_class():
    rng = np.random.default_rng(0)
    points = np.r_[blobs(rng, 4, 50, 0.4, 100)[0], blobs(rng, 9, 5, 0.1, 100)[0][:1].repeat(5, axis=0)]
    for sizes, expected in ([0] * 205, list(range(200, 205))), ([50] * 200 + [5] * 5, []):
        distances = isolation(points, np.array(sizes))
        assert np.flatnonzero(distances > outlier_limit(distances)).tolist() == expected


def measured(pixels):
    file = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(file, "PNG")
    return np.frombuffer(measure(file.getvalue()), MEASURES)[0]


def test_an_edge_and_a_ramp_have_the_sharpness_that_theory_gives():
    edge = np.tile(np.repeat([40, 200], 60), (90, 1))
    assert measured(edge).tolist() == pytest.approx((120, 90, 200, 40, 160, 4**-0.25), abs=0.01)
    assert measured(np.tile(2 * np.arange(120), (90, 1)))["sharpness"] == pytest.approx(0.25)


def test_sharpness_ignores_contrast_and_sees_shake():
    noise = np.random.default_rng(0).integers(0, 2, (16, 16)).repeat(8, 0).repeat(8, 1).astype(np.float32)
    assert measured(100 + 20 * noise)["sharpness"] == pytest.approx(measured(250 * noise)["sharpness"])
    assert measured(cv2.blur(250 * noise, (9, 1)))["sharpness"] < 0.35 < measured(250 * noise)["sharpness"]


def test_a_small_thing_on_black_is_bright_and_colour_is_contrast():
    dot, flag = np.zeros((100, 100)), np.tile([[[200, 0, 0]], [[0, 102, 0]]], (1, 50, 1)).repeat(25, axis=0)
    dot[:5, :5] = 250
    assert measured(dot)["highlight"] == 250
    assert measured(flag)["contrast"] == 200


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (5, 5)])
def test_slivers_are_measured(shape):
    assert measured(np.full(shape, 90)).tolist() == (*shape[::-1], 90, 90, 0, 1)

"""The geometric matcher recovers known transforms, whichever detector feeds it."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_keypoints import busy

from lookalike.descriptors.local import local_features
from lookalike.matching import blobs, orb
from lookalike.matching.features import Features, match_codes, match_features
from lookalike.matching.orientations import SQUARE_TRANSFORMS, inverse, nearest_orientation, oriented
from lookalike.matching.refine import refine
from lookalike.matching.transforms import (
    bounding_box,
    box_transform,
    corner_distance,
    is_mirrored,
    overlap,
    rotation_of,
    scale_of,
    warp,
)

SIZE = 384, 256


def similarity(scale=1.0, degrees=0.0, mirrored=False, shift=(0, 0)):
    """About the centre of a picture of `SIZE`, clockwise, mirroring first."""
    turn = np.vstack([cv2.getRotationMatrix2D((192, 128), -degrees, scale), [0, 0, 1]])
    return box_transform(*shift, 1, 1) @ turn @ (box_transform(384, 0, -1, 1) if mirrored else np.eye(3))


def grey(pixels):
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def orb_features(pixels):
    return orb.unpack(local_features(pixels), max(pixels.shape))


def blob_features(pixels):
    size = pixels.shape[1::-1]
    return blobs.unpack(blobs.detect(blobs.miniature(grey(pixels)), size), size)


def random_features(rng, count, words):
    points, axes = rng.random((count, 2)) @ [1, 2j / 3], 0.02 * np.exp(2j * np.pi * rng.random(count))
    codes = rng.integers(0, 2**64, (words, count), np.uint64)
    return Features(codes, points, axes, rng.random(count) < 0.5, 384, 0.005)


@pytest.mark.parametrize("detect", [orb_features, blob_features])
def test_codes_match_as_in_opencv(detect):
    one, other = (detect(each).codes for each in (busy(1), busy(1)[20:, 33:].copy()))
    rows = [np.ascontiguousarray(codes.T).view(np.uint8) for codes in (one, other)]
    oracle = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(*rows)
    expected = sorted((m.distance, m.queryIdx, m.trainIdx) for m in oracle if m.distance <= 16 * len(one))
    assert len(expected) > (100 if detect is orb_features else 30)
    assert list(zip(*match_codes(one, other), strict=True)) == [each[1:] for each in expected]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    seed=st.integers(0, 2**32),
    words=st.sampled_from([1, 4]),
    scale=st.floats(0.4, 3),
    degrees=st.floats(-179, 179),
    mirrored=st.booleans(),
    outliers=st.integers(0, 60),
)
def test_any_similarity_is_recovered_among_false_matches(seed, words, scale, degrees, mirrored, outliers):
    rng = np.random.default_rng(seed)
    true, first = (
        similarity(scale, degrees, mirrored, rng.uniform(-50, 50, 2)),
        random_features(rng, 100, words),
    )

    def moved(points, weight):
        return [1, 1j, 0] @ true @ [points.real, points.imag, np.full(100, weight)]

    points = moved(first.points, 1 / 384) + rng.normal(0, 0.0005, (100, 2)) @ [1, 1j]
    false = rng.permutation(100)[:outliers]
    points[false] += rng.uniform(0.1, 1, outliers) * np.exp(2j * np.pi * rng.random(outliers))
    second = Features(first.codes, points, moved(first.axes, 0), first.mirrored ^ mirrored, 768, 0.005)
    match = match_features(first, second)
    assert corner_distance(match.transform, box_transform(0, 0, 2, 2) @ true, SIZE) < 1
    assert 0.6 * (100 - outliers) < match.inliers <= 100 - outliers
    assert is_mirrored(match.transform) == mirrored
    assert rotation_of(match.transform) == pytest.approx(degrees, abs=0.3)
    assert scale_of(match.transform) == pytest.approx(2 * scale, rel=0.01)


@pytest.mark.parametrize("counts", [(0, 0), (0, 9), (9, 0), (2, 2)])
def test_too_few_features_give_no_match(counts):
    assert match_features(*(random_features(np.random.default_rng(0), count, 1) for count in counts)) is None


def test_a_point_that_is_detected_twice_is_one_inlier():
    features = random_features(np.random.default_rng(0), 12, 4)
    features = features._replace(points=np.repeat(features.points[:6], 2))
    assert match_features(features, features).inliers == 6


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("detect", "mirrored", "inliers", "error"),
    [(orb_features, False, 40, 2.5), (blob_features, False, 10, 4), (blob_features, True, 10, 4)],
)
def test_a_warped_picture_is_matched_and_then_refined(seed, detect, mirrored, inliers, error):
    rng = np.random.default_rng(seed)
    true = similarity(rng.uniform(0.7, 1.5), rng.uniform(-180, 180), mirrored)
    moved = warp(busy(seed), true, (256, 384), cv2.BORDER_CONSTANT)
    match = match_features(detect(busy(seed)), detect(moved))
    assert match.inliers > inliers
    assert corner_distance(match.transform, true, SIZE) < error
    assert corner_distance(refine(grey(busy(seed)), grey(moved), match.transform), true, SIZE) < 0.3
    unrelated = match_features(detect(busy(seed + 10)), detect(moved))
    assert unrelated is None or unrelated.inliers < 7


def test_refining_corrects_some_pixels_and_leaves_a_blank_picture_alone():
    plane, start = grey(busy(1)), similarity(1.005, 0.4, shift=(2, -1))
    assert corner_distance(refine(plane, 255 - (255 - plane) // 2, start), np.eye(3), SIZE) < 0.5
    assert refine(0 * plane, 0 * plane, start) == pytest.approx(start)


@pytest.mark.parametrize("orientation", range(8))
def test_an_orientation_is_the_same_as_pixels_as_a_transform_and_as_an_angle(orientation):
    pixels, square = busy(1), SQUARE_TRANSFORMS[orientation]
    turned = oriented(pixels, orientation)
    transform = box_transform(0, 0, *turned.shape[1::-1]) @ square @ np.linalg.inv(box_transform(0, 0, *SIZE))
    assert np.array_equal(warp(pixels, transform, turned.shape), turned)
    assert np.array_equal(oriented(turned, inverse(orientation)), pixels)
    assert nearest_orientation(transform) == orientation
    assert nearest_orientation(similarity(2, 90 * orientation - 40, orientation >= 4)) == orientation


def test_a_picture_that_juts_out_overlaps_in_part():
    transform = box_transform(284, 56, 2, 2)
    assert overlap((100, 50), SIZE, transform) == pytest.approx((0.5, 100 * 100 / (384 * 256)), abs=1e-3)
    assert bounding_box((100, 50), SIZE, transform) == pytest.approx(np.divide((284, 56, 100, 100), SIZE * 2))

"""The `objects` recipe: its vectors, its distance, and region searches. The network is a tiny stand-in."""

import cv2
import numpy as np
import pytest
from helpers import SHARED, needs_shared, run_json, save, scene
from test_descriptor_contract import check_contract
from test_networks import ready

import lookalike
from lookalike.descriptors import REGISTRY, objects
from lookalike.distances import measure
from lookalike.networks.runtime import Network

pytestmark = pytest.mark.usefixtures("inline_indexing")

OBJECTS = REGISTRY["dino-objects"]
PLACES = {"1.png": (28, 14, 56, 42), "4.png": (280, 140, 84, 56), "7.png": (140, 84, 56, 56)}


def with_a_thing(seed, box):
    """A dull scene, with a striped thing in the box."""
    pixels = cv2.cvtColor(cv2.cvtColor(scene(seed, 420, 210), cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if box:
        x, y, width, height = box
        pixels[y : y + height, x : x + width] = 255, 0, 200
        pixels[y : y + height : 2, x : x + width] = 0, 255, 0
    return pixels


@pytest.fixture
def images(tmp_path):
    for name in (f"{seed}.png" for seed in range(12)):
        save(tmp_path / "images" / name, with_a_thing(int(name[:-4]), PLACES.get(name)))
    return tmp_path / "images"


def vector_of(directions, labels):
    numbers = np.r_[np.ravel(directions), np.ravel(labels), 0]
    return (numbers[0::2] + 16 * numbers[1::2]).astype(np.uint8)


def test_it_meets_the_contract_within_two_kilobytes(tiny_models):
    check_contract(OBJECTS)
    check_contract(OBJECTS.using(side=28))
    assert OBJECTS(scene(1)).nbytes < 1750  # The catalogue, with some slack, and the matrix each hold it.


def test_the_distance_is_that_of_the_nearest_direction():
    rng = np.random.default_rng(0)
    numbers = rng.integers(0, 16, (40, 9, 352))
    numbers[1, 5], numbers[2], numbers[3] = numbers[0, 0], 0, 15
    matrix = np.array([vector_of(each, rng.integers(0, 8, 225)) for each in numbers])
    units = (numbers - 7.5) / np.linalg.norm(numbers - 7.5, axis=2, keepdims=True)
    for row in 0, 2, 3:
        expected = 1 - (units @ units[row, 0]).max(axis=1)
        assert measure(OBJECTS.distance, matrix[row], matrix) == pytest.approx(expected, abs=1e-6)


def test_four_bits_keep_a_direction():
    directions = np.random.default_rng(1).standard_normal((9, 352))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    assert (
        np.einsum("ij,ij->i", objects.directions_of(objects.encode_directions(directions)), directions).min()
        > 0.99
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_small_group_of_points_gets_its_own_centre(seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(range(4), [150, 60, 12, 3]))
    points = np.eye(32)[groups] + 0.05 * rng.standard_normal((225, 32))
    centres, labels = objects.spherical_kmeans(points / np.linalg.norm(points, axis=1, keepdims=True), 4)
    assert centres.argmax(axis=1)[labels].tolist() == groups.tolist()


def test_the_box_is_around_the_largest_piece_of_the_matching_part():
    directions, labels = np.random.default_rng(2).integers(0, 16, (9, 352)), np.zeros((15, 15), int)
    labels[3:6, 9:15] = labels[12, 0] = 4
    labels[8:, 5:] = 2
    query = vector_of(np.roll(directions, -5, axis=0), labels)
    assert OBJECTS.region_encoder.locate(query, vector_of(directions, labels)) == pytest.approx(
        (0.6, 0.2, 0.4, 0.2)
    )


def test_it_shares_the_pass_of_dino(tiny_models, monkeypatch):
    OBJECTS(scene(0))
    passes, begin, memo, pixels = [], Network.begin, {}, scene(1)
    monkeypatch.setattr(Network, "begin", lambda *given: passes.append(1) or begin(*given))
    for name in "dino", "dino-objects":
        REGISTRY[name](pixels, memo)
    assert passes == [1]


def test_a_region_finds_the_thing_wherever_it_is(tiny_models, index, images):
    query, region = images / "1.png", PLACES["1.png"]
    index.add(images, "neural", workers=1)
    before = index.vectors("dino").array
    plain = index.search(query, region=region)
    assert (plain.method, plain[0].path, plain[0].region) == ("neural", str(query), region)

    index.add(method="objects", workers=1)
    assert np.array_equal(index.vectors("dino").array, before)
    hits = index.search(query, region=region)
    assert (hits.method, hits.notes, hits[0].path) == ("objects", [], str(query))
    assert {hit.path: hit.region for hit in hits[:3]} == {str(images / n): box for n, box in PLACES.items()}
    assert index.search(query).method == "neural"
    assert index.search(query, region=region, method="classic").method == "classic"

    new = with_a_thing(20, box := (168, 70, 84, 70))
    for found in index.search(new, 3, region=box), index.search(new, 3, method="objects"):
        assert {hit.path: hit.region for hit in found} == {str(images / n): box for n, box in PLACES.items()}
    found = run_json("search", query, "--region", "28,14,56,42", "--index", index.folder)
    assert [tuple(hit["region"]) for hit in found] == [hit.region for hit in hits]

    images.rename(images.with_name("away"))
    assert all(hit.offline and hit.region for hit in index.search(new, region=box))


def test_a_marked_picture_stands_for_the_part_that_matched_and_not_for_its_main_object(tiny_models):
    plant, sofa, street, *rest = np.random.default_rng(0).integers(0, 16, (11, 352))
    query, marked = (
        vector_of([main, part, *rest[:7]], [0] * 225) for main, part in ((plant, street), (sofa, plant))
    )
    focused = objects.directions_of(OBJECTS.region_encoder.focused(query, marked))
    assert np.array_equal(focused, objects.directions_of(vector_of([plant, plant, *rest[:7]], [0] * 225)))


def test_good_marks_keep_a_region_search_on_the_thing(tiny_models, index, images):
    """The marked pictures have a large chequered field, as have others that lack the thing."""
    for seed in (4, 7, 8, 9, 10):
        pixels = with_a_thing(seed, None)
        pixels[42:168, 98:322] = 0, 80, 255
        pixels[42:168, 98:322:2] = 255, 255, 0
        if seed < 8:
            pixels[:56, :84] = with_a_thing(seed, (0, 0, 84, 56))[:56, :84]
        save(images / f"{seed}.png", pixels)
    save(images / "2.png", with_a_thing(2, PLACES["4.png"]))
    index.add(images, "objects", workers=1)
    hits = index.search([images / f"{n}.png" for n in (1, 4, 7)], 4, region=PLACES["1.png"])
    assert {hit.path for hit in hits} == {str(images / f"{n}.png") for n in (1, 2, 4, 7)}


def test_regions_keep_to_neural_until_objects_covers_the_index(tiny_models, index, images):
    index.add(images, "neural", workers=1)
    seen = []

    def search(step, done, total):
        if total and done < total:
            with lookalike.Index(index.folder) as reader:
                hits = reader.search(images / "1.png", 99, region=PLACES["1.png"])
            seen.append((hits.method, len(hits)))

    index.add(method="objects", workers=1, progress=search)
    assert ("neural", 12) in seen
    assert {count for _, count in seen} == {12}


@needs_shared
def test_the_real_network_finds_a_small_clock_in_a_kitchen(monkeypatch):
    folder = SHARED / "data" / "scenes"
    monkeypatch.delenv("LOOKALIKE_MODELS", raising=False)
    ready("dino-objects")
    street, kitchen, zebra = (lookalike.read_image(folder / f"{n:012}.jpg", 512) for n in (64, 294, 34))
    exact = OBJECTS.using(precision="float32")
    query = exact(street[34:155, 90:213])
    near, far = measure(exact.distance, query, np.array([exact(kitchen), exact(zebra)]))
    assert near < far - 0.1
    x, y, width, height = exact.region_encoder.locate(query, exact(kitchen))
    assert x + width < 0.25 and y + height < 0.25

    query = OBJECTS(street[34:155, 90:213])
    # The clock fills three patches, and at some shifts k-means gives it no part of its own.
    kitchens, zebras = (
        np.array([OBJECTS(picture[shift:, shift:].copy()) for shift in range(9)])
        for picture in (kitchen, zebra)
    )
    near, far = (measure(OBJECTS.distance, query, vectors) for vectors in (kitchens, zebras))
    assert np.median(near) < far.min() and near.min() < far.min() - 0.1
    x, y, width, height = OBJECTS.region_encoder.locate(query, kitchens[near.argmin()])
    assert x + width < 0.25 and y + height < 0.25

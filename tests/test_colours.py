"""Searching by named colours, swatches and rough paintings."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import SHARED, needs_shared, run_json, save, scene
from PIL import Image, ImageColor
from serving import serving

import lookalike
from lookalike.errors import LookalikeError, UsageError
from lookalike.search.colours import read_colours
from lookalike.search.sketches import kind_of

PLAIN = [
    "red",
    "orange",
    "yellow",
    "green",
    "teal",
    "dodgerblue",
    "navy",
    "purple",
    "pink",
    "white",
    "grey",
    "black",
]
BANDED = {
    "meadow": ["dodgerblue", "green"],
    "pond": ["green", "dodgerblue"],
    "flag": ["red", "dodgerblue"],
    "stripe": ["red", *["dodgerblue"] * 5],
    "dusk": ["black", "black", "orange", "black", "black", "black"],
}


def bands(*names):
    """Equal bands of colour, from the top."""
    rows = np.uint8([ImageColor.getrgb(name) for name in names])
    return cv2.resize(rows[:, None], (96, 72), interpolation=cv2.INTER_NEAREST)


def photographed(pixels, seed=0):
    """Duller, and with a texture."""
    grain = np.random.default_rng(seed).normal(0, 10, (*pixels.shape[:2], 1))
    return np.uint8((0.85 * pixels + 16 + grain).clip(0, 255))


def encoded(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def coloured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colours")
    for seed, (name, colours) in enumerate(({name: [name] for name in PLAIN} | BANDED).items()):
        save(folder / f"photos/{name}.png", photographed(bands(*colours), seed))
    save(folder / "photos/chip.png", bands("saddlebrown"))
    (folder / "table.csv").write_text("file,caption\nmeadow,sky\nflag,sky\nnavy,sky\n")
    with lookalike.Index(folder / "index") as index:
        index.add(folder / "photos", "classic", metadata=folder / "table.csv", workers=1)
        index.photos = folder / "photos"
        yield index


def names(hits):
    return [Path(hit.path).stem for hit in hits]


@pytest.mark.parametrize("name", PLAIN)
def test_a_colour_or_its_swatch_finds_the_picture_of_that_colour(coloured, name):
    by_name, by_swatch = coloured.search(colour=name), coloured.search(encoded(bands(name)))
    assert names(by_name)[0] == names(by_swatch)[0] == name
    assert (by_name.method, by_swatch.method) == ("colours", "sketch")
    assert by_name[0].score > 0.5 and by_name[-1].score < 0.1


def test_every_colour_must_be_there_in_about_its_share(coloured):
    assert names(coloured.search(colour=["red", "#1e90ff"], k=2)) == ["flag", "stripe"]
    assert names(coloured.search(colour=["red:15%", "#1e90ff"], k=2)) == ["stripe", "flag"]
    assert names(coloured.search(colour={"red": 0.5}, k=1)) == ["flag"]
    assert coloured.search(colour="saddlebrown")[0].score == pytest.approx(1, abs=0.01)
    once, twice = (coloured.search(colour=["red"] * times) for times in (1, 2))
    assert [hit.score for hit in twice] == pytest.approx([hit.score for hit in once])


@pytest.mark.parametrize(
    "given",
    [
        "DodgerBlue:30%",
        "dodger blue=30",
        ["#1E90FF:0.3"],
        "1e90ff: 30 %",
        "rgb(30, 144, 255):30",
        {(30, 144, 255): 0.3},
    ],
)
def test_ways_to_write_a_colour(given):
    assert read_colours(given) == [((30, 144, 255), pytest.approx(0.3))]
    assert (
        read_colours((30, 144, 255)) == read_colours([np.uint8([30, 144, 255])]) == [((30, 144, 255), None)]
    )


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        *((each, "not a colour") for each in ("rde", "", "#12", "x" * 999, "rgb(300,0,0)", (1, 2, 256), 7)),
        *((f"red:{share}", "share is above 0") for share in ("", "0", "-5", "101", "nan", "inf", "most")),
        (["red:70", "blue:40"], "110%"),
        (["red:100", "blue"], "leaves nothing"),
        (["red"] * 17, "at most 16"),
    ],
)
def test_a_wrong_colour_is_named(coloured, given, cause):
    with pytest.raises(UsageError, match=cause):
        coloured.search(colour=given)


def test_a_colour_that_is_not_there_is_said_and_can_be_cut_off(coloured):
    hits = coloured.search(colour="lime", where="caption!=")
    assert hits[0].distance == 1 - hits[0].score
    assert not coloured.search(colour="red").notes
    assert coloured.search(colour="yellow", where="caption!=").notes[0].startswith("Nothing fits the colours")
    assert names(coloured.search(colour="red", cutoff=0.7)) == ["red", "flag"]


def test_colours_join_words_and_pictures(coloured):
    hits = coloured.search(text="sky", colour="red", explain=True)
    assert (names(hits)[0], len(hits), hits.method) == ("flag", 3, "words + colours")
    assert hits[0].score ** 2 == pytest.approx(
        hits[0].contributions["words"] * hits[0].contributions["colours"]
    )
    query = photographed(bands("dodgerblue", "dodgerblue", "grey"), 99)
    for colour, wanted, other in ("red", "flag", "meadow"), ("green", "meadow", "flag"):
        order = names(coloured.search(query, k=99, colour=colour))
        assert len(order) == len(coloured) and order.index(wanted) < order.index(other)


def test_every_front_takes_colours(coloured):
    wanted = [hit.as_dict() for hit in coloured.search(colour=["red", "#1e90ff:80%"])]
    assert (
        run_json("search", "--colour", "red", "--color", "#1e90ff:80%", "--index", coloured.folder) == wanted
    )
    with serving(coloured) as client:
        assert client.get("/api/search?colour=red&colour=1e90ff:80").json()["hits"] == wanted
        assert client.get("/api/search?colour=rde").status_code == 400


def test_without_classic_the_command_that_adds_it_is_given(index, tmp_path):
    save(tmp_path / "photos/a.png", photographed(bands("red")))
    index.add(tmp_path / "photos", "cld", workers=1)
    with pytest.raises(LookalikeError, match="`lookalike index --method classic --index "):
        index.search(colour="red")
    assert index.search(bands("red")).method == "cld"


def test_a_painting_finds_its_layout(coloured):
    for name, colours in BANDED.items():
        hits = coloured.search(bands(*colours))
        assert names(hits)[0] == name and "--method classic" in hits.notes[0]
    assert names(coloured.search(bands("blue", "limegreen"), k=1)) == ["meadow"]


def test_other_queries_keep_the_usual_method(coloured):
    painting = bands("blue", "green")
    for images, options in [
        (painting, {"method": "classic"}),
        (painting, {"region": (0, 0, 20, 20)}),
        ([painting, photographed(painting)], {}),
        (photographed(painting), {}),
        (coloured.photos / "red.png", {}),
    ]:
        assert coloured.search(images, **options).method == "classic"
    own = coloured.search(coloured.photos / "chip.png")
    assert (own.method, names(own)[0]) == ("sketch", "chip")


def test_among_flat_pictures_a_painting_is_an_ordinary_query(collection):
    index, _ = collection
    assert kind_of(scene(999, kind=1)) == "painting"
    assert (index.search(scene(999, kind=1)).method, index.search(bands("red")).method) == (
        "classic",
        "sketch",
    )


def test_a_flat_picture_with_close_matches_is_an_ordinary_query(index, tmp_path):
    def badge(radius):
        return cv2.circle(bands("white"), (48, 36), radius, (220, 30, 30), -1)

    for seed in range(50):
        save(tmp_path / f"photos/{seed}.png", photographed(scene(seed), seed))
    index.add(tmp_path / "photos", "classic", workers=1)
    assert index.search(badge(25)).method == "sketch"
    for radius in (22, 23, 24, 26, 27):
        save(tmp_path / f"photos/badge{radius}.png", badge(radius))
    index.add(workers=1)
    assert (index.search(badge(25)).method, index.search(bands("blue", "green")).method) == (
        "classic",
        "sketch",
    )


def test_kinds_of_picture():
    def drawn(paper, ink, thickness):
        page = cv2.resize(bands(paper), (512, 384))
        return cv2.ellipse(page, ((250, 190), (300, 200), 20), ImageColor.getrgb(ink), thickness, cv2.LINE_AA)

    painting = drawn("green", "red", -1)
    noisy = np.uint8((painting + np.random.default_rng(0).normal(0, 6, painting.shape)).clip(0, 255))
    kinds = {
        "swatch": [bands("red"), bands("grey"), bands("blue")[:1, :1], bands("white")[:, :1]],
        "painting": [
            painting,
            noisy,
            cv2.GaussianBlur(painting, (0, 0), 9),
            lookalike.read_image(encoded(painting)),
        ],
        "drawing": [
            drawn("black", "white", -1),
            *(
                drawn(*colours, width)
                for colours in (("white", "blue"), ("wheat", "black"))
                for width in (1, 3, 8)
            ),
        ],
        "photograph": [photographed(bands("red")), photographed(scene(1))],
    }
    for kind, pictures in kinds.items():
        assert [kind_of(each) for each in pictures] == [kind] * len(pictures)


@needs_shared
@pytest.mark.parametrize("name", ["corel1k", "medical", "shapes"])
def test_real_pictures_are_not_taken_for_paintings(name):
    files = sorted((SHARED / "data" / name).glob("*/*"))[::20]
    assert {kind_of(lookalike.read_image(file)) for file in files} <= {"photograph", "drawing"}

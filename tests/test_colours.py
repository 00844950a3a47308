"""Searching by named colours, swatches and rough paintings."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import run_json, save
from PIL import Image, ImageColor
from serving import serving

import lookalike
from lookalike.errors import LookalikeError, UsageError
from lookalike.search.colours import read_colours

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
    by_name, by_swatch = coloured.search(colour=name), coloured.search(encoded(bands(name)), method="sketch")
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


def test_a_painting_finds_its_layout(coloured):
    for name, colours in BANDED.items():
        assert names(coloured.search(bands(*colours), method="sketch"))[0] == name
    assert names(coloured.search(bands("blue", "limegreen"), k=1, method="sketch")) == ["meadow"]


def test_no_query_is_taken_for_a_painting(coloured):
    for query in bands("red"), bands("blue", "green"), coloured.photos / "chip.png":
        hits = coloured.search(query)
        assert (hits.method, hits.notes) == ("classic", [])

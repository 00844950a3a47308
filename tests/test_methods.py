import numpy as np
import pytest
from helpers import labelled_folder, run, save, scene
from hypothesis import given, settings
from hypothesis import strategies as st

import lookalike
from lookalike.descriptors import REGISTRY
from lookalike.methods import Embedding, Sum, parse
from lookalike.methods.recipes import RECIPES


def test_a_sum_binds_tighter_than_a_cascade():
    method = parse(" 2*EHD+csd( bins = 32 ) > cedd(distance=l1) > diffusion(alpha=.5)")
    assert isinstance(method.first, Sum)
    assert [(weight, str(term)) for weight, term in method.first.terms] == [(2, "ehd"), (1, "csd(bins=32)")]
    assert method.later[0].distance == "l1"
    assert method.later[1].settings["alpha"] == 0.5


def test_a_recipe_is_its_definition():
    classic = parse("classic")
    assert isinstance(classic.first, Embedding)
    assert [weight for weight, _ in classic.first.terms] == [1, 0.6, 1, 0.8, 0.4]
    assert [str(stage)[:9] for stage in parse("classic > keypoints").later] == ["diffusion", "keypoints"]
    assert all(parse(name, learnt_on="classic-embedding").descriptors for name in RECIPES)


def test_a_default_spelled_out_is_the_same_descriptor():
    assert len(parse("csd + csd(bins=256) + csd(bins=32)").descriptors) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ced", "did you mean cedd"),
        ("", "expected a name"),
        ("cedd +", "found the end"),
        ("cedd fcth", r"expected \+ or >"),
        ("csd(bins=33)", "bins"),
        ("csd(bins=32.5)", "like 256"),
        ("csd(size=3)", "no parameter 'size'"),
        ("-1*cedd + ehd", "weight"),
        ("diffusion", "only reorders"),
        ("classic + cedd", "classic-embedding"),
        ("classic(size=3)", "no parameter"),
        ("embed()", "embed takes"),
        ("cedd(distance=far)", "Unknown distance"),
        ("cedd > diffusion(alpha=1)", "alpha"),
        ("cedd > diffusion(neighbours=0)", "neighbours"),
        ("(" * 500 + "cedd" + ")" * 500, "at most"),
    ],
)
def test_a_wrong_method_names_its_fault(text, message):
    with pytest.raises(lookalike.UsageError, match=message):
        parse(text)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*"()+>*,= .-", "cedd", "embed", "csd", "bins", "32", "1e999", "classic"])))
def test_any_text_is_a_method_or_a_usage_error(tokens):
    try:
        assert parse("".join(tokens)).descriptors
    except lookalike.UsageError as error:
        assert "\n" not in str(error)


def test_a_users_descriptor_works_like_a_built_in_one(index, tmp_path, monkeypatch):
    monkeypatch.setitem(REGISTRY, "corner", None)
    del REGISTRY["corner"]

    @lookalike.register("corner", distance="l2")
    def corner(pixels, side=2):
        return pixels[:side, :side].mean(axis=(0, 1))

    paths = labelled_folder(tmp_path / "images")
    index.add(tmp_path / "images", "corner(side=8) + cld")
    query = scene(999)
    expected = [np.linalg.norm(corner(query, 8) - corner(lookalike.read_image(path), 8)) for path in paths]
    hits = index.search(query, k=3, method="corner(side=8)")
    assert [hit.distance for hit in hits] == pytest.approx(sorted(expected)[:3], rel=1e-4)
    assert "corner" in [entry["name"] for entry in lookalike.list_methods()]


@pytest.mark.parametrize("name", ["cedd", "classic", "embed", "Two Words"])
def test_a_users_descriptor_cannot_take_any_name(name):
    with pytest.raises(lookalike.UsageError):
        lookalike.register(name)


@pytest.fixture
def mine(index, tmp_path):
    """Registers `mine` as told, and indexes it beside cld."""
    labelled_folder(tmp_path / "images")

    def add(function, **facts):
        lookalike.register("mine", **facts)(function)
        index.add(tmp_path / "images", "cld")
        return index.add(method="mine")

    yield add
    del REGISTRY["mine"]


def test_a_users_distance_gets_floats_and_is_checked(index, mine):
    def corner(pixels):
        return pixels[0, 0]

    mine(corner, dtype="uint8", distance=lambda query, matrix: np.abs(matrix - query).sum(axis=1))
    assert index.search(scene(9), method="mine") == index.search(scene(9), method="mine", distance="l1")
    for distance in (
        lambda query, matrix: matrix,
        lambda query: 0,
        lambda query, matrix: matrix[:, 0] * np.nan,
    ):
        lookalike.register("mine", dtype="uint8", distance=distance)(corner)
        with pytest.raises(lookalike.LookalikeError, match=r"distance\(query, matrix\) of mine"):
            index.search(scene(9), method="mine")


@pytest.mark.parametrize(
    ("function", "dtype", "message"),
    [
        (lambda pixels: 1 / 0, "float32", r"ZeroDivisionError.*, line \d+"),
        (lambda pixels: [0.5, 300], "uint8", "whole number"),
        (lambda pixels: [1e6], "float16", "finite"),
    ],
)
def test_a_descriptor_that_always_fails_is_named_and_not_kept(index, mine, function, dtype, message):
    with pytest.raises(lookalike.LookalikeError, match=message):
        mine(function, dtype=dtype)
    assert [method["name"] for method in index.info()["methods"]] == ["cld"]


def test_a_descriptor_that_fails_on_one_image_costs_no_other_method(index, mine, tmp_path, caplog):
    mine(lambda pixels: [1 / (pixels.shape[1] - 50)])
    odd = save(tmp_path / "images/odd.png", scene(1, 50, 50))
    assert index.add().added == 1
    assert f"1 images lack mine. On {odd}" in caplog.text
    assert index.search(odd, method="cld")[0].path == str(odd)
    index.remove(method="mine")
    assert [method["name"] for method in index.info()["methods"]] == ["cld"]
    with pytest.raises(lookalike.LookalikeError, match="does not hold mine"):
        index.search(odd, method="mine")


def test_a_plug_in_named_like_another_module_is_refused(tmp_path, monkeypatch):
    (tmp_path / "random.py").touch()
    monkeypatch.setenv("LOOKALIKE_PLUGINS", str(tmp_path / "random.py"))
    assert "rename" in run("methods", status=1).stderr


def test_a_recipe_finds_sources_only_as_the_whole_method():
    for text in "siglip", "Objects", "(neural)", "neural-best", "classic":
        assert str(parse(text).later[-1]) == "find-source"
    for text in "siglip + cedd", "embed(siglip, hsv)", "objects + cld":
        assert parse(text).later == ()
    assert [str(stage) for stage in parse("siglip > cedd").later] == ["cedd"]
    assert str(parse("siglip").with_distance("l1")) == "siglip-image(distance=l1)"

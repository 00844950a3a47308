"""The collection laid out in a plane."""

import shutil

import numpy as np
import pytest
from helpers import run, save, scene
from PIL import Image
from serving import serving
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

import lookalike
from lookalike.clustering.layout import lay_out
from lookalike.progress import no_progress


def test_neighbours_on_the_map_are_neighbours_in_truth():
    digits = load_digits().data.astype(np.float32)
    digits /= np.linalg.norm(digits, axis=1, keepdims=True)
    places = lay_out(digits, no_progress)
    assert trustworthiness(digits, places) > 0.97 > trustworthiness(digits, PCA(2).fit_transform(digits))
    assert np.array_equal(places, lay_out(digits, no_progress))


@pytest.mark.parametrize("count", [0, 1, 2, 3, 4, 30])
@pytest.mark.parametrize("length", [1, 8])
def test_few_or_equal_points_get_places_of_their_own(count, length):
    places = lay_out(np.full((count, length), length**-0.5, np.float32), no_progress)
    assert len(np.unique(places, axis=0)) == count
    assert np.all((places >= 0) & (places <= 1))


def test_kinds_lie_together_and_a_filter_moves_nothing(collection):
    index, paths = collection
    whole = index.map(field="folder")
    assert sorted(hit.path for hit in whole.hits) == list(map(str, paths))
    kinds = np.array(whole.values)
    nearest = np.linalg.norm(whole.points[:, None] - whole.points, axis=2).argsort(axis=1)[:, 1]
    assert np.mean(kinds[nearest] == kinds) > 0.9
    part = index.map(where=f"folder={paths[0].parent}")
    assert np.array_equal(part.points, whole.points[kinds == str(paths[0].parent)])


def test_copies_share_a_place_and_the_map_follows_the_index(index, tmp_path, inline_indexing):
    paths = [save(tmp_path / f"images/{seed}.png", scene(seed)) for seed in range(5)]
    copy = shutil.copy(paths[0], tmp_path / "images/copy.png")
    index.add(tmp_path / "images", "cld")
    assert len(index.map().hits) == 5
    assert [hit.path for hit in index.map(where="name=copy.png").hits] == [str(copy)]
    paths[1].unlink()
    index.add()
    assert len(index.map().points) == 4
    with pytest.raises(lookalike.LookalikeError, match="absent"):
        index.map(field="absent")


def test_the_legend_has_values_ranges_or_years(index, tmp_path, inline_indexing):
    rows = ["file,kind,weight,found"]
    for number in range(40):
        save(tmp_path / f"images/{number}.png", scene(number))
        rows.append(
            f"{number}.png,{('ant', 'bee', '')[number % 3]},{number},{2001 + number // 10}-{number % 10 + 1:02}-05"
        )
    (tmp_path / "table.csv").write_text("\n".join(rows))
    index.add(tmp_path / "images", "cld", metadata=tmp_path / "table.csv")
    numbers = {hit.id: int(hit.metadata["weight"]) for hit in index.browse()}
    wanted = {
        "kind": lambda number: ("ant", "bee", None)[number % 3],
        "weight": lambda number: f"from {max(start for start in (0, *range(3, 36, 4)) if start <= number)}",
        "found": lambda number: str(2001 + number // 10),
    }
    with serving(index) as client:
        for field, name_of in wanted.items():
            found = client.get("/api/map", params={"field": field}).json()
            assert (len(found["keys"]), len(found["points"])) == (40, 80)
            assert [[*found["legend"], None][kind] for kind in found["kinds"]] == [
                name_of(numbers[int(key.split("-")[0])]) for key in found["keys"]
            ]


def test_the_command_line_draws_each_picture_at_its_place(index, tmp_path, inline_indexing):
    colours = [(250, 10, 10), (10, 250, 10), (10, 10, 250), (250, 250, 10)]
    for number, colour in enumerate(colours):
        save(tmp_path / f"images/{number}.png", np.full((64, 64, 3), colour, np.uint8))
    index.add(tmp_path / "images", "cld")
    run("cluster", "--clusters", 2, "--map", tmp_path / "map.png", "--index", index.folder)
    picture, found = Image.open(tmp_path / "map.png"), index.map()
    for hit, point in zip(found.hits, found.points, strict=True):
        left, top = np.rint(point * 11) * 200
        assert picture.getpixel((left + 20, top + 20)) == colours[int(hit.path[-5])]

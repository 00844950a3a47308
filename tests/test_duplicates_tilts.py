"""Tilted copies are versions, and a camera that rolled makes none."""

import os

import numpy as np
import pytest
from helpers import SHARED, needs_shared, save
from PIL import Image
from test_duplicates import groups_of, photo, written

pytestmark = pytest.mark.usefixtures("inline_indexing")


def tilted(pixels, degrees, fill="black", resample="BILINEAR", **options):
    image = Image.fromarray(pixels)
    return np.asarray(image.rotate(degrees, Image.Resampling[resample], fillcolor=fill, **options))


def test_tilts_are_versions_of_the_upright_picture(index, tmp_path):
    rng, pictures, expected = np.random.default_rng(0), {}, []
    for seed in range(12):
        angle, fill = rng.uniform(2, 15) * (-1) ** (seed // 2), ("black", "white", "grey")[seed % 3]
        resample = "NEAREST" if seed < 6 else "BICUBIC"
        pictures[f"{seed:02} copy.jpg"] = tilted(photo(seed), angle, fill, resample, expand=seed % 2)
        pictures[f"{seed:02}.jpg"] = photo(seed)  # the younger, which would lose a tie
        expected.append({f"{seed:02}": "best", f"{seed:02} copy": "tilted"})
    assert groups_of(index, tmp_path, pictures, "rgb") == expected
    assert not any(copy.spare for group in index.duplicates() for copy in group.copies)
    query = save(tmp_path / "query.jpg", np.fliplr(tilted(photo(3), 7))[::2, ::2])
    assert [match.status for match in index.lookup(query)] == ["edited"]


def test_two_tilts_meet_without_their_original(index, tmp_path):
    pictures = {"a": tilted(photo(1), 9), "b": tilted(photo(1), -4), "c": tilted(photo(1), 14, expand=True)}
    assert [sorted(group) for group in groups_of(index, tmp_path, pictures, "rgb")] == [["a", "b", "c"]]


def test_a_camera_that_rolled_and_another_caption_make_no_copy(index, tmp_path):
    wide = photo(1, 320, 240)
    pictures = {
        "level": wide[40:200, 40:280],
        "rolled": tilted(wide, 4)[45:205, 46:286],
        "yes": written(photo(2), "YES 1234", (60, 90)),
        "no": tilted(written(photo(2), "NO 98765", (60, 90)), 6),
    }
    assert groups_of(index, tmp_path, pictures, "rgb") == []


def test_a_tilt_leaks_and_its_boxes_may_lie_elsewhere(index, tmp_path):
    data = tmp_path / "set"
    for name, pixels, box in [
        ("train/a", tilted(photo(1), 12), "0.26 0.36"),
        ("train/b", photo(2), "0.5 0.5"),
        ("val/a", photo(1), "0.3 0.3"),
    ]:
        save(data / f"images/{name}.jpg", pixels)
        (label := data / f"labels/{name}.txt").parent.mkdir(parents=True, exist_ok=True)
        label.write_text(f"0 {box} 0.2 0.2\n")
    (data / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [cat]\n")
    index.add(data, "rgb", metadata=data / "data.yaml")
    report = index.audit(only="leaks,conflicts")
    assert [each.path for each in report["leaks"]] == [str(data / "images/val/a.jpg")]
    assert (report["conflicts"], report.checked) == ([], ["leaks", "conflicts"])
    index.export(tmp_path / "out", format="yolo", without_copies=True)
    assert os.listdir(tmp_path / "out/images/train") == ["b.jpg"]


@needs_shared
def test_real_tilts_leak(index):
    index.add(SHARED / "data/cases/tilted", "rgb")
    leaks = index.audit(only="leaks")["leaks"]
    pairs = {os.path.basename(each.match): os.path.basename(each.path) for each in leaks}
    assert pairs == {f"{number}.jpg": f"{angle}-degrees.jpg" for number, angle in enumerate([2, 5, 10, 15])}

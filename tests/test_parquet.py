import numpy as np
import pyarrow as arrow
import pyarrow.parquet as parquet
import pytest
from helpers import labelled_folder, run, run_json, save, scene

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture
def small(index, tmp_path):
    paths = labelled_folder(tmp_path / "images")
    index.add(tmp_path / "images", "cld")
    return index, paths


def write(path, /, **columns):
    parquet.write_table(arrow.table(columns), path)
    return path


def test_export_holds_paths_metadata_and_vectors(collection, tmp_path):
    index, paths = collection
    assert run_json("export", tmp_path / "out.parquet", "--index", index.folder) == {"images": 48}
    rows = parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert [row["path"] for row in rows] == list(map(str, paths))
    assert (rows[9]["width"], rows[9]["format"]) == (96, "PNG")
    assert rows[9]["cedd"] == lookalike.describe(paths[9], "cedd").tolist()
    assert rows[9]["classic"] == index.describe(paths[9], "classic").tolist()
    index.export(tmp_path / "out.parquet", fitted=True)
    rows = parquet.read_table(tmp_path / "out.parquet").to_pylist()
    hit = index.search(paths[0], method="classic-embedding")[3]
    other = next(row for row in rows if row["path"] == hit.path)
    assert np.dot(rows[0]["classic"], other["classic"]) == pytest.approx(hit.score, abs=1e-5)


def test_imported_vectors_can_be_searched_and_evaluated(small, tmp_path):
    index, paths = small
    names = [f"{path.parent.name}/{path.name}" for path in paths]
    vectors = [[100.0 * (place // 6), place] for place in range(18)]
    file = write(tmp_path / "in.parquet", path=[*names, "absent.png"], v=[*vectors, [0.0, 0.0]])
    report = run_json("import", file, "--name", "mine", "--distance", "l1", "--index", index.folder)
    assert (report["images"], report["unmatched"]) == (18, ["absent.png"])
    hits = index.search(paths[6], k=3, method="mine")
    assert [(hit.path, hit.distance) for hit in hits] == [(str(paths[6 + step]), step) for step in range(3)]
    assert run_json("evaluate", "--method", "mine", "--index", index.folder)["mine"]["mAP"] == 1
    assert index.search(paths[6], method="embed(mine, cld)")[0].path == str(paths[6])
    with pytest.raises(lookalike.LookalikeError, match="new picture"):
        index.search(scene(999), method="mine")
    save(tmp_path / "images/new.png", scene(998))
    assert index.add().added == 1
    assert "1 images lack mine" in index.search(paths[0], method="mine").notes[0]
    index.export(tmp_path / "out.parquet", "mine")
    assert parquet.read_table(tmp_path / "out.parquet")["mine"].to_pylist() == [*vectors, None]


def test_a_bad_import_changes_nothing(small, tmp_path):
    index, paths = small
    two = [str(path) for path in paths[:2]]
    index.import_vectors(write(tmp_path / "good", path=two, v=[[1.0], [3.0]]), "mine", distance="l1")
    bad = {
        "one length": {"path": two, "v": [[1.0], [1.0, 2.0]]},
        "finite": {"path": two, "v": [[1.0], [np.nan]]},
        "two rows": {"path": two[:1] * 2, "v": [[1.0], [2.0]]},
        "No path": {"path": ["a", "b"], "v": [[1.0], [2.0]]},
        "--column v or w": {"path": two, "v": [[1.0], [2.0]], "w": [[1.0], [2.0]]},
        "named path": {"file": two, "v": [[1.0], [2.0]]},
    }
    for message, columns in bad.items():
        with pytest.raises(lookalike.LookalikeError, match=message):
            index.import_vectors(write(tmp_path / "bad", **columns), "mine")
    assert "as Parquet" in run("import", paths[0], "--name", "mine", "--index", index.folder, status=1).stderr
    assert (
        "in use"
        in run("import", tmp_path / "good", "--name", "cedd", "--index", index.folder, status=2).stderr
    )
    assert [hit.distance for hit in index.search(paths[0], method="mine")] == [0, 2]


def test_imported_paths_are_matched_as_a_tables_are(small, tmp_path):
    index, paths = small
    (tmp_path / "link").symlink_to(tmp_path / "images")
    names = ["D:\\gpu\\images\\KIND0\\00.PNG", "link/kind0/01.png", "images/kind0/02", "other/03.png"]
    report = index.import_vectors(
        write(tmp_path / "in", path=names, v=[[0.0], [1.0], [2.0], [3.0]]), "mine", distance="l1"
    )
    assert report.unmatched == ["other/03.png"]
    assert [hit.path for hit in index.search(paths[0], method="mine")] == list(map(str, paths[:3]))
    with pytest.raises(lookalike.LookalikeError, match=r"00\.png in .* could be .*kind0.* or .*kind1"):
        index.import_vectors(write(tmp_path / "in", path=["00.png"], v=[[0.0]]), "mine")

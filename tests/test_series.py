"""A series is one hit, and can be one query."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import SHARED, labelled_folder, needs_shared, run, save, save_frames, scene
from scans import AXIAL, body, ct, write_series, write_volume
from serving import serving

from lookalike import Frame, UnreadableImage, UsageError
from lookalike.indexing.key_slices import nearest_keys
from lookalike.rerankers import Ranking
from lookalike.search.collapse import pooled

pytestmark = pytest.mark.usefixtures("inline_indexing")

SCOUT = {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}


@pytest.fixture
def scans(tmp_path):
    """Series 1 to 3 are DICOM files, 4 is one file of several frames, and 5 a NIfTI volume."""
    for number in (1, 2, 3):
        write_series(tmp_path / f"scans/{number}", body(number), number)
    (tmp_path / "scans/4").mkdir()
    (tmp_path / "scans/4/frames.dcm").write_bytes(ct(*body(4), series=4))
    write_volume(tmp_path / "scans/5/volume.nii.gz", body(5))
    return tmp_path / "scans"


@pytest.fixture
def indexed(index, scans):
    index.add(scans, ["classic", "cld"], workers=1)
    return index


def folders(hits):
    return [Path(hit.path).parent.name for hit in hits]


def noisy(slices, seed=0):
    return slices + np.random.default_rng(seed).integers(0, 6, np.shape(slices)).astype(np.int16)


def test_a_slice_gives_each_series_once_unless_every_slice_is_asked_for(indexed, scans):
    shutil.copytree(scans / "2", scans / "2 again")
    indexed.add()
    hits = indexed.search(scans / "1/slice3")
    assert (hits[0].path, sorted(folders(hits))[0::2], len(hits)) == (
        str(scans / "1/slice3"),
        ["1", "3", "5"],
        5,
    )
    assert {hit.slices for hit in hits} == {6} and hits[0].matches is None
    every = indexed.search(scans / "1/slice3", k=100, every_slice=True)
    assert (
        len({(hit.path, hit.frame) for hit in every}) == len(every) == 36 and folders(every[:3]) == ["1"] * 3
    )


def test_each_series_is_shown_by_its_nearest_slice(indexed):
    query = ct(body(9)[0])
    nearest = {}
    for hit in indexed.search(query, k=100, method="cld", every_slice=True):
        nearest.setdefault(Path(hit.path).parent, (hit.path, hit.frame, hit.distance))
    assert [(hit.path, hit.frame, hit.distance) for hit in indexed.search(query, method="cld")] == list(
        nearest.values()
    )


@pytest.mark.parametrize("number", [2, 4, 5])
def test_a_series_in_any_form_finds_itself_in_any_other(indexed, tmp_path, number):
    slices = noisy(body(number))
    paths = write_series(tmp_path / "query", slices, 9)
    for query in tmp_path / "query", paths, ct(*slices), write_volume(tmp_path / "query.nii", slices):
        hits = indexed.search(query)
        assert folders(hits)[0] == str(number) and len(hits) == 5 and len(hits[0].matches) == 3
        for match in hits[0].matches:
            own = match.get("frame", match["path"][-1])
            assert int(own) == int(match.get("query_frame", match.get("query", "")[-1:]))


def test_a_score_is_the_mean_over_the_querys_slices(indexed, tmp_path):
    paths = write_series(tmp_path / "query", body(9), 9)
    alone = [
        {Path(hit.path).parent: hit.score for hit in indexed.search(path, method="cld")} for path in paths
    ]
    hits = indexed.search(tmp_path / "query", method="cld", explain=True)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        assert hit.score == pytest.approx(np.mean([each[Path(hit.path).parent] for each in alone]))
        assert hit.contributions["cld"] == pytest.approx(
            max(each[Path(hit.path).parent] for each in alone), abs=1e-5
        )


def test_pooling_by_hand():
    def ranking(frames, scores):
        return Ranking(np.array(frames), np.array(scores), 1 - np.array(scores), np.zeros(len(frames), int))

    rankings, units = [ranking([10, 20], [0.9, 0.6]), ranking([21], [0.7])], [np.array([1, 2]), np.array([2])]
    mean, pairs = pooled(rankings, units, by_best=False)
    assert (mean.frames.tolist(), mean.scores.tolist()) == ([21, 10], pytest.approx([0.65, 0.45]))
    assert [pair[:2] for pair in pairs[21]] == [(1, 21), (0, 20)]
    assert pooled(rankings, units, by_best=True)[0].frames.tolist() == [10, 21]


def test_one_slice_in_common_does_not_beat_a_series_that_is_alike_throughout(index, scans, tmp_path):
    write_series(scans / "decoy", [*body(7)[:3], body(1)[3], *body(8)[:3]], 7)
    write_series(scans / "1", noisy(body(1)), 1)
    index.add(scans, "classic")
    paths = write_series(tmp_path / "query", body(1), 9)
    assert (folders(index.search(paths[3]))[0], folders(index.search(tmp_path / "query"))[0]) == (
        "decoy",
        "1",
    )


def test_scouts_reports_and_blank_slices_decide_nothing(index, scans, tmp_path):
    def clutter(folder, series):
        air = np.random.default_rng(0).integers(0, 200, (8, 128, 128)).astype(np.int16)
        write_series(folder / "scout", body(20, 8), series, **SCOUT)
        write_series(folder / "dose", body(21, 8), series + 1, SeriesDescription="Dose Report")
        write_series(folder / "air", np.full((8, 64, 64), -1000), series + 2)
        write_series(folder / "noise", air, series + 3, Modality="MR")

    clutter(scans / "3", 30)
    index.add(scans, "classic")
    write_series(tmp_path / "query/main", noisy(body(2))[::3], 9)
    clean = index.search(tmp_path / "query", k=20)
    clutter(tmp_path / "query", 40)
    hits = index.search(tmp_path / "query", k=20)
    assert hits == clean and folders(hits)[0] == "2" and len(hits) == 5
    assert folders(index.search(tmp_path / "query/scout"))[0] == "scout"
    assert folders(index.search(scans / "1", where="image_type=report")) == ["dose"]


def test_a_query_may_have_any_length_and_its_names_do_not_matter(indexed, tmp_path):
    paths = write_series(tmp_path / "query", body(3, 240), 9)
    hits = indexed.search(tmp_path / "query")
    assert folders(hits)[0] == "3" and indexed.search(paths) == hits
    for path, number in zip(paths, np.random.default_rng(0).permutation(240), strict=True):
        path.rename(path.with_name(f"IM{number}"))
    assert [(hit.path, hit.score) for hit in indexed.search(tmp_path / "query")] == [
        (hit.path, hit.score) for hit in hits
    ]


def test_a_folder_of_photos_is_one_query_and_a_field_can_make_the_sets(index, tmp_path):
    labelled_folder(tmp_path / "images")
    index.add(tmp_path / "images", "classic")
    for number in range(3):
        save(tmp_path / f"query/{number}.png", scene(900 + number, kind=1))
    (tmp_path / "query/notes.txt").write_text("words")
    (tmp_path / "query/broken.jpg").write_text("words")
    save(tmp_path / "query/white.png", np.full((9, 9, 3), 255, np.uint8))
    hits = index.search(tmp_path / "query", k=5)
    assert folders(hits) == ["kind1"] * 5 and [note.split(":")[0] for note in hits.notes] == [
        f"Skipped {tmp_path}/query/broken.jpg"
    ]
    assert not any("white" in match["query"] for hit in hits for match in hit.matches)
    grouped = index.search(tmp_path / "query", group_by="folder")
    assert len(grouped) == 3 and folders(grouped)[0] == "kind1" and grouped[0].score > hits[0].score


def test_an_animation_is_one_query_unless_a_frame_or_region_is_named(index, tmp_path):
    pages = [scene(0), *(scene(number, kind=1) for number in range(1, 5))]
    save(tmp_path / "images/cover.png", pages[0])
    save_frames(tmp_path / "images/rest.tif", pages[1:])
    index.add(tmp_path / "images", "cld")
    query = save_frames(tmp_path / "query.gif", pages)
    asked = [index.search(query), index.search(Frame(query, 0)), index.search(query, region=(0, 0, 96, 64))]
    assert [Path(hits[0].path).stem for hits in asked] == ["rest", "cover", "cover"]


def test_marks_filters_and_cut_offs_apply_to_whole_series(indexed, scans):
    assert "2" not in folders(indexed.search(scans / "1", unlike=scans / "2/slice0"))
    assert sorted(folders(indexed.search(scans / "1/slice0", unlike=scans / "2"))) == ["1", "3", "4", "5"]
    assert sorted(folders(indexed.search(scans / "1", exclude_same="series"))) == ["2", "3", "4", "5"]
    assert sorted(folders(indexed.search(scans / "1", where="frames>1"))) == ["4", "5"]
    assert folders(indexed.search(scans / "1", cutoff=0.01)) == ["1"]
    assert (
        "the nearest image is at" in indexed.search(scans / "1", cutoff=0.01, exclude_same="series").notes[0]
    )


def test_a_series_stays_while_any_of_its_slices_does(indexed, scans):
    for number in range(5):
        (scans / f"2/slice{number}").unlink()
    shutil.rmtree(scans / "3")
    for query in ct(body(2)[0]), ct(*body(2)):
        hits = indexed.search(query)
        assert sorted(folders(hits)) == ["1", "2", "4", "5"]
        assert all(
            os.path.exists(each)
            for hit in hits
            for each in [hit.path, *(match["path"] for match in hit.matches or ())]
        )


def test_one_series_uid_in_two_studies_is_two_series(index, tmp_path):
    for number in (1, 2):
        write_series(tmp_path / f"scans/{number}", body(number), 1, StudyInstanceUID=f"1.{number}")
    index.add(tmp_path / "scans", "cld")
    assert folders(index.search(tmp_path / "scans/2")) == ["2", "1"]


def test_a_folder_with_no_picture_or_with_a_region_is_refused(indexed, scans, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(UnreadableImage, match="empty: there is no picture"):
        indexed.search(tmp_path / "empty")
    with pytest.raises(UsageError, match="not of a folder"):
        indexed.search(scans / "1", region=(0, 0, 9, 9))


def test_slices_are_ordered_by_position_then_instance_then_name(index, tmp_path):
    (tmp_path / "scans").mkdir()
    wanted = [("z", -9, 5), ("y", 2, 3), ("x", 2, 20), ("slice2", 10, 1), ("slice10", 10, 1), ("a", 11.5, 0)]
    for (name, height, instance), pixels in zip(wanted, body(1), strict=True):
        place = {"ImagePositionPatient": [-height, 0, height], "ImageOrientationPatient": AXIAL}
        (tmp_path / "scans" / name).write_bytes(ct(pixels, InstanceNumber=instance, **place))
    index.add(tmp_path / "scans", "cld")
    hits = index.browse(ids=index.image(1).sequences["series"])
    assert [Path(hit.path).name for hit in hits] == [name for name, _, _ in wanted]


def test_the_command_line_and_http_search_by_series(indexed, scans, tmp_path):
    done = run("search", scans / "2", "--index", indexed.folder, "--sheet", tmp_path / "sheet.png")
    assert "best of 6 slices; like slice" in done.stdout and len(done.stdout.splitlines()) == 6
    with serving(indexed) as client:
        hits = client.post("/api/search", content=(scans / "5/volume.nii.gz").read_bytes()).json()["hits"]
        assert (len(hits), hits[0]["slices"], hits[0]["matches"][0]["path"]) == (5, 6, hits[0]["path"])
        assert len(client.get("/api/search?image=1&every_slice=true").json()["hits"]) == 10


@pytest.mark.parametrize("seed", range(5))
def test_a_slices_key_is_near_it_and_a_stranger_is_its_own(seed):
    rng = np.random.default_rng(seed)
    outlines = (
        (rng.integers(60, 200, 256) + rng.normal(0, 3, (80, 256)).cumsum(axis=0))
        .clip(0, 255)
        .astype(np.uint8)
    )
    keys = nearest_keys(outlines)
    assert (keys[keys] == keys).all() and len(set(keys)) == 24
    assert np.abs(keys - np.arange(80)).max() <= 4
    outlines[41] = rng.integers(0, 256, 256)
    assert np.flatnonzero(nearest_keys(outlines) == 41).tolist() == [41]


def test_only_key_slices_of_a_long_series_go_through_the_network(index, tmp_path, tiny_models):
    paths = write_series(tmp_path / "scans/long", body(1, 60), 1)
    write_series(tmp_path / "scans/short", body(2, 20), 2)
    write_series(tmp_path / "scans/unrelated", [body(seed)[0] for seed in range(10, 50)], 3)
    write_volume(tmp_path / "scans/volume/long.nii", body(3, 60))
    index.add(tmp_path / "scans")
    assert index.info()["methods"][0] | {"descriptors": 0} == {
        "name": "neural",
        "lacking": 0,
        "descriptors": 0,
    }
    distinct = {
        name: len(np.unique(index.vectors("dino", where=f"folder={name}", frames=True).array, axis=0))
        for name in ("long", "short", "unrelated", "volume")
    }
    assert distinct.pop("unrelated") > 36 and distinct == {"long": 24, "short": 20, "volume": 24}
    for number in range(0, 60, 7):
        assert index.search(paths[number])[0].path == str(paths[number])
        assert folders(index.search(ct(noisy(body(1, 60))[number])))[0] == "long"


@needs_shared
def test_the_phantoms_other_reconstruction_comes_first(index):
    index.add([SHARED / "data/series/phantom-ct", SHARED / "data/formats/dicom"], "classic")
    assert set(
        folders(index.search(SHARED / "data/series/phantom-ct/S2020", k=2, exclude_same="series"))
    ) == {"S2010", "S2030"}

"""Videos in an index: screenshots, Live Photos, the missing extra, long jobs, copies in progress and duplicates."""

import gzip
import io
import os
import shutil
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import run_json, save, scene
from PIL import Image
from pydicom import uid
from scans import body, write_volume
from test_video import in_dicom, music
from videos import counting, encoded, header_first, shots, write

from lookalike import UnreadableImage, read_image
from lookalike.images import NEEDS_VIDEO_EXTRA
from lookalike.indexing import batch, run
from lookalike.indexing.unfinished import looks_unfinished
from lookalike.metadata.companions import is_clip_of

pytestmark = pytest.mark.usefixtures("inline_indexing")


def screenshot(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).resize((72, 48)).save(file, "JPEG", quality=70)
    return file.getvalue()


def names(items):
    return [os.path.basename(item.path) for item in items]


def tree(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "media"
    write(folder / "a.mp4", shots([1, 2, 3], 75))
    write(folder / "b.webm", shots([4, 5], 75), "webm", "libvpx-vp9")
    (folder / "song.m4a").write_bytes(music("mp4", art=True))
    for seed in range(10, 16):
        save(folder / f"{seed}.jpg", scene(seed))
    return folder


def test_a_screenshot_finds_its_video_and_time(index, folder):
    (folder / "scope").write_bytes(in_dicom(encoded(shots([6, 7], 75)), uid.MPEG4HP41))
    (folder / "cut.mp4").write_bytes(header_first(shots([8, 9]), folder)[:-100])
    (folder / "empty.mov").touch()
    report = index.add(folder, "classic", workers=1)
    assert (report.added, names(report.skipped), report.videos_passed_over) == (
        9,
        ["cut.mp4", "empty.mov"],
        None,
    )
    assert "cut off" in report.skipped[0].reason
    for seed, name, start in (1, "a.mp4", 0), (3, "a.mp4", 6), (5, "b.webm", 3), (7, "scope", 3):
        hits = index.search(screenshot(scene(seed)))
        assert (names(hits)[0], len(hits), start <= hits[0].time < start + 3) == (name, 9, True)
        drawn = read_image(index.thumbnail(hits[0].id, frame=hits[0].frame))
        assert np.abs(drawn.astype(int) - scene(seed)).mean() < 12
    query = save(folder.parent / "shot.jpg", scene(2))
    hit = run_json("search", query, "--index", folder.parent / "test.index")[0]
    assert (hit["time"], hit["frame"], hit["metadata"]["duration"]) == (
        pytest.approx(3.1, abs=0.15),
        round(25 * hit["time"]),
        9,
    )


def test_a_method_added_later_describes_the_frames_that_were_kept(index, tmp_path):
    path = write(tmp_path / "media/a.mp4", shots(range(8), 17))
    index.add(path.parent, "cld", workers=1)
    kept = index.search(scene(6), k=1)[0].frame
    index.add(method="hsv", workers=1)
    hit = index.search(read_image(path, frame=kept), method="hsv")[0]
    assert (kept // 17, hit.frame, hit.distance) == (6, kept, pytest.approx(0, abs=1e-6))


def test_videos_are_decoded_once_where_photos_get_the_network_later(index, folder, tiny_models, monkeypatch):
    monkeypatch.setattr(run, "ONE_PASS_UP_TO", 2)
    totals = {}
    index.add(folder, "neural", workers=1, progress=lambda step, _, total: totals.update({step: total}))
    assert (totals["Indexing"], totals["Running the network"]) == (9, 6)
    assert names(index.search(screenshot(scene(5)), method="dino", k=99)).count("b.webm") == 1


@pytest.fixture
def without_pyav(tmp_path, monkeypatch):
    """Call it to take PyAV away from this process and its workers; it returns what brings PyAV back."""
    (stub := tmp_path / "stubs").mkdir()
    (stub / "av.py").write_text("raise ImportError")

    def remove():
        patch = pytest.MonkeyPatch()
        patch.syspath_prepend(stub)
        patch.setitem(sys.modules, "av", None)
        patches.append(patch)
        return patch.undo

    patches = []
    yield remove
    for patch in patches:
        patch.undo()


def test_without_the_extra_videos_are_counted_and_later_taken(
    index, folder, without_pyav, caplog, monkeypatch
):
    (folder / "scope").write_bytes(in_dicom(encoded(shots([6])), uid.MPEG4HP41))
    install = without_pyav()
    for added in 6, 0:
        caplog.clear()
        report = index.add(folder, "classic", workers=1)
        assert (report.added, report.skipped, report.videos_passed_over) == (added, [], 3)
        assert caplog.messages == [f"Passed over 3 videos: {NEEDS_VIDEO_EXTRA}."]
    assert index.lookup(folder / "a.mp4").notes == [f"Passed over 1 video: {NEEDS_VIDEO_EXTRA}."]
    with monkeypatch.context() as patch:
        patch.setattr(batch, "digest_of", None)
        for name in "a.mp4", "scope":
            assert batch.read_file(str(folder / name), to_decode=True)[0].reason == NEEDS_VIDEO_EXTRA
    for name in "a.mp4", "scope":
        with pytest.raises(UnreadableImage, match=r"lookalike\[video\]"):
            index.search(folder / name)

    install()
    report = index.add(workers=1)
    assert (report.added, report.videos_passed_over) == (3, None)

    without_pyav()
    (folder / "a.mp4").rename(folder / "moved.mp4")
    os.utime(folder / "b.webm")
    report = index.add(workers=1)
    assert (report.missing, report.videos_passed_over) == (0, None)
    assert [names(index.search(scene(seed), k=1)) for seed in (2, 5)] == [["moved.mp4"], ["b.webm"]]


def test_a_live_photo_is_one_hit_and_a_long_video_its_own(index, folder):
    write(folder / "10.MOV", shots([10, 20], 35), "mov")
    write(folder / "11.mp4", shots([21], 250))
    (table := folder.parent / "table.csv").write_text("name,place\n10,Oslo\n12,Rome\n")
    index.add(folder, "classic", workers=1, metadata=table, key="name")
    everything = ["10.jpg", "11.jpg", "11.mp4", "12.jpg", "13.jpg", "14.jpg", "15.jpg", "a.mp4", "b.webm"]
    for seed in 10, 20:
        hits = index.search(scene(seed), k=99)
        assert (names(hits)[0], sorted(names(hits))) == ("10.jpg", everything)
        assert (hits[0].clip, hits[0].time, hits[0].frame) == (str(folder / "10.MOV"), None, None)
        assert (hits[0].metadata["format"], hits[0].metadata["place"]) == ("JPEG", "Oslo")
    assert names(index.browse()) == everything
    assert names(index.search(scene(21), k=1)) == ["11.mp4"]
    assert names(index.search(scene(10), where="format=MOV")) == ["10.MOV"]
    (folder / "10.jpg").unlink()
    assert names(index.search(scene(10), k=1)) == ["10.MOV"]


@pytest.mark.parametrize("clip, is_live", [("Shot.MOV", True), ("shot.mov", False)])
def test_searches_tables_and_duplicates_agree_on_what_a_live_photo_is(index, tmp_path, clip, is_live):
    save(tmp_path / "media/Shot.jpg", scene(1))
    shutil.copy(write(tmp_path / "media" / clip, shots([2], 35), "mov"), tmp_path / "media/again.mov")
    (tmp_path / "table.csv").write_text("name,place\nSHOT,Oslo\nagain,Rome\n")
    report = index.add(tmp_path / "media", "rgb", workers=1, metadata=tmp_path / "table.csv", key="name")
    assert (clip not in names(index.browse())) == is_live
    assert (not report.table.ambiguous) == is_live
    assert (not index.duplicates()) == is_live


def test_a_short_video_of_another_day_is_no_clip():
    clip = {"duration": 3.0, "date": "2021-03-04T23:30:00"}
    assert is_clip_of(clip, {"date": "2021-03-05T08:30:00"})
    assert not is_clip_of(clip, {"date": "2019-07-01T12:00:00"})


def test_a_long_still_video_shows_signs_of_life(tmp_path):
    path = write(tmp_path / "a.avi", shots([1], 600), "avi", "mjpeg", pix_fmt="yuvj420p")
    signs = []
    outcome = batch.describe_batch([], [batch.Task(str(path), ())], lambda: signs.append(1))[0]
    assert len(outcome.frames) <= 4
    assert len(signs) >= 2 * path.stat().st_size / 2**16 > 20


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def padded(data, megabytes=32):
    return data + (megabytes << 20).to_bytes(4) + b"free" + b"\1" * ((megabytes << 20) - 8)


def test_a_copy_in_progress_is_seen_from_its_ends(tmp_path):
    volume = write_volume(
        tmp_path / "volume.nii", body(1) + np.random.default_rng(0).integers(1, 9, 1, np.int16)
    )
    wholes = [
        padded(header_first(counting(60), tmp_path)),
        encoded(counting(60), "matroska"),
        in_dicom(encoded(counting(60)), uid.MPEG4HP41),
        Path(volume).read_bytes(),
        gzip.compress(Path(volume).read_bytes()),
    ]
    path = tmp_path / "arriving"
    for whole in wholes:
        part = whole[: min(len(whole) // 2, 5000)]
        for data in whole, part, part.ljust(len(whole), b"\0"):
            path.write_bytes(data)
            unfinished, peak = peak_bytes(lambda: looks_unfinished(str(path)))
            assert (unfinished, peak < 2**22) == (data is not whole, True)


def test_scans_are_copies_only_byte_for_byte_and_no_video_is_held_in_memory(index, tmp_path):
    media, card = tmp_path / "media", tmp_path / "card"
    original = write(media / "a.mp4", shots([1, 2]))
    original.write_bytes(padded(original.read_bytes()))
    shutil.copy(original, media / "a copy.mp4")
    write(media / "remade.mkv", shots([1, 2]), "matroska")
    save(media / "frame.png", read_image(original))
    write_volume(media / "scan.nii", body(1))
    shutil.copy(media / "scan.nii", media / "scan copy.nii")
    write_volume(media / "scan.nii.gz", body(1))
    save(media / "slice.png", read_image(media / "scan.nii"))
    for name in "one", "other":
        (media / name).write_bytes(in_dicom(encoded(shots([1, 2])), uid.MPEG4HP41, StationName=name))
    index.add(media, "classic", workers=1)
    index.duplicates(similar=True)  # which compiles the kernels
    groups, peak = peak_bytes(index.duplicates)
    assert [(os.path.basename(c.path), c.kind, c.spare, c.width) for c in groups[0].copies] == [
        ("a.mp4", "best", False, 96),
        ("a copy.mp4", "identical", True, 96),
        ("remade.mkv", "re-saved", False, 96),
    ]
    assert (names(groups[1].copies), len(groups), groups.notes) == (["scan.nii", "scan copy.nii"], 2, [])
    assert (peak < 2**24, list(index.duplicates(similar=True))) == (True, [])

    write(card / "new.mp4", shots([1, 2]), gop_size=5)
    shutil.copy(original, card / "known.mp4")
    (card / "cut.mp4").write_bytes((card / "new.mp4").read_bytes()[:-9])
    save(card / "still.png", read_image(original, frame=40))
    found, peak = peak_bytes(lambda: index.lookup(card))
    assert list(zip(names(found), (each.status for each in found), strict=True)) == [
        ("known.mp4", "copy"),
        ("new.mp4", "edited"),
        ("still.png", "new"),
    ]
    assert (names(found.skipped), peak < 2**24) == (["cut.mp4"], True)


def test_clips_move_with_their_stills_and_come_back(index, tmp_path):
    media, away = tmp_path / "media", tmp_path / "away"
    for seed, name in enumerate(["live", "other clip", "long"]):
        save(media / f"kept/{name}.jpg", scene(seed))
        write(media / f"kept/{name}.mov", shots([10 + seed], 250 if name == "long" else 50), "mov")
    write_volume(media / "kept/scan.nii.gz", body(1))
    (media / "kept/scan.json").write_text("{}")
    shutil.copytree(media / "kept", media / "spare", copy_function=shutil.copy)
    os.utime(media / "spare/live.mov", (1, 1))  # By itself, this clip would be the one to keep.
    write(media / "spare/other clip.mov", shots([20], 50), "mov")
    write(media / "spare/long.mov", shots([21], 250), "mov")
    index.add(media, "classic", workers=1)
    before = tree(media)
    (away / "media/spare").mkdir(parents=True)
    (away / "media/spare/scan.json").write_text("in the way")

    index.duplicates(move_to=away)
    assert tree(away / "media/spare") == [
        "live.jpg",
        "live.mov",
        "long.jpg",
        "scan-2.json",
        "scan-2.nii.gz",
        "scan.json",
    ]
    assert tree(media / "spare") == ["long.mov", "other clip.jpg", "other clip.mov"]
    assert [hit.path for hit in index.search(scene(10), k=99) if "live" in hit.path] == [
        str(media / "kept/live.jpg")
    ]
    assert len(index) == 10

    assert (len(index.undo().moved), tree(media), len(index)) == (5, before, 14)
    assert index.add(workers=1).unchanged == 14

"""Versions of a video are grouped and never spare; a shared intro or scene makes none."""

import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import SHARED, needs_shared, scene

pytest.importorskip("av")
from videos import encoded, with_matrix, write

from lookalike.duplicates import inventory, jobs
from lookalike.duplicates.candidates import find_video_candidates
from lookalike.duplicates.compare.storyboards import Storyboard, place
from lookalike.images import decode_at

pytestmark = pytest.mark.usefixtures("inline_indexing")


def pans(seeds, each=20):
    """A moving shot for each seed, to be shown at 10 frames a second."""
    views = [scene(seed, 128 + 2 * each, 96) for seed in seeds]
    return [np.ascontiguousarray(view[:, 2 * step :][:, :128]) for view in views for step in range(each)]


def halved(frames):
    return [cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for each in frames]


def kinds(index):
    return [{Path(copy.path).stem: copy.kind for copy in group.copies} for group in index.duplicates()]


def test_versions_are_grouped_looked_up_and_leak_but_only_twins_are_spare(index, tmp_path, monkeypatch):
    media, film = tmp_path / "media", pans([1, 2, 3])
    original = write(media / "train/original.mp4", film, rate=10)
    os.utime(original, (1e9, 1e9))
    write(media / "train/other.mp4", pans([4, 5, 6]), rate=10)
    write(media / "train/remuxed.mkv", film, "matroska", rate=10)
    write(media / "train/smaller.webm", halved(film), "webm", "libvpx-vp9", rate=10)
    shutil.copy(write(media / "test/trimmed.mp4", film[13:51], rate=10), media / "test/twin.mp4")
    index.add(media, "rgb")
    versions = {"remuxed": "re-saved", "smaller": "resized", "trimmed": "trimmed", "twin": "trimmed"}
    assert kinds(index) == [{"original": "best", **versions}]
    assert [Path(copy.path).stem for copy in index.duplicates()[0].copies if copy.spare] == ["twin"]
    assert "a stretch of the best, from 0:01 on" in [copy.reason for copy in index.duplicates()[0].copies]
    assert [Path(each.path).stem for each in index.audit(only="leaks")["leaks"]] == ["trimmed", "twin"]

    card = tmp_path / "card"
    write(card / "1 half the rate.mp4", film[::2], rate=5)
    sideways = encoded([np.ascontiguousarray(np.rot90(each)) for each in film], rate=10)
    (card / "2 turned by its header.mp4").write_bytes(with_matrix(sideways, 0, 1, -1, 0))
    write(card / "3 longer.mp4", pans([7]) + film, rate=10)
    write(card / "4 reordered.mp4", pans([3, 1, 2]), rate=10)
    assert [match.status for match in index.lookup(card)] == ["edited", "edited", "edited", "new"]

    monkeypatch.setattr(jobs.Content, "locate", None)  # No video is read again.
    assert len(kinds(index)[0]) == 5
    monkeypatch.setattr(inventory, "can_read_video", lambda: False)
    assert kinds(index) == [{"trimmed": "best", "twin": "identical"}]
    assert "only byte for byte" in index.duplicates().notes[0]


def test_a_long_shared_intro_makes_no_copy_and_does_not_outrank_own_footage(index, tmp_path):
    media, intro = tmp_path / "media", pans(range(1, 9), 10)
    for name, seed in zip("abc", (10, 20, 30), strict=True):
        write(media / f"{name}.mp4", intro + pans([seed, seed + 1], 10), rate=10)
    write(media / "own.mp4", halved(pans([10, 11], 10)), rate=10)
    index.add(media, "classic")
    assert kinds(index) == [{"a": "best", "own": "resized, trimmed"}]
    outside = write(tmp_path / "query.mkv", intro + pans([10, 11], 10), "matroska", rate=10)
    for query in media / "a.mp4", outside:
        assert [Path(hit.path).stem for hit in index.search(query)][:2] == ["a", "own"]


def test_slides_with_other_words_and_blank_videos_are_no_copies(index, tmp_path):
    for name, words in {"a": "profit", "b": "losses", "c": "", "d": ""}.items():
        slide = np.full((192, 256, 3), 240, np.uint8)
        if words:
            slide[:40] = 30, 60, 140
            cv2.putText(slide, words, (30, 110), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 2)
        write(tmp_path / f"media/{name}.mp4", [slide] * 10, rate=5, tags={"title": name})
    index.add(tmp_path / "media", "rgb")
    assert kinds(index) == []


def test_the_frame_at_a_time_is_the_one_that_shows(tmp_path):
    path = write(tmp_path / "a.mkv", pans([1], 4), "matroska", times=[0, 0.1, 2, 2.1])
    assert [each.frame for each in decode_at(str(path), 32, [-1, 0.11, 1.9, 2.05, 9, 0])] == [0, 1, 1, 2]


def test_a_part_is_placed_and_proposed_among_many_with_one_intro():
    rng = np.random.default_rng(0)

    def footage(ticks):
        cells = rng.normal(0, 2, (ticks, 100)).cumsum(axis=0) + rng.uniform(60, 190, 100)
        return Storyboard(rng.integers(1, 2**64, (ticks, 2), np.uint64), cells.astype(np.uint8))

    intro = footage(40)
    episodes = [Storyboard(*map(np.vstack, zip(intro, footage(20), strict=True))) for _ in range(300)]
    part = Storyboard(*(each[43:57] for each in episodes[77]))
    assert find_video_candidates([*episodes, part])[-1, 0] == 77
    assert find_video_candidates([*episodes, part], 1)[-1, 0] == 77
    assert find_video_candidates([*episodes, episodes[77]], 1)[-1, 0] == 77
    assert place(part, episodes[77]).offset == 43
    assert place(episodes[76], episodes[77]) is None


@needs_shared
def test_real_cases(index):
    cases = SHARED / "data/cases"
    index.add(cases / "video-copies", "classic")
    assert [sorted(group) for group in kinds(index)] == [["original", "remuxed", "smaller"]]
    index.remove(cases / "video-copies")
    index.add(cases / "shared-intro")
    assert kinds(index) == [{"a": "best", "a-no-intro": "resized, trimmed"}]
    assert [Path(hit.path).stem for hit in index.search(cases / "shared-intro/a.mp4", k=2)] == [
        "a",
        "a-no-intro",
    ]

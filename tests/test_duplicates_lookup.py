"""`lookup`, bursts, and the verdicts that are kept between runs."""

import shutil
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from test_duplicates import EDITS, photo
from test_duplicates_spare import exif, jpeg, small, write, xmp

import lookalike
from lookalike.catalogue import verdicts
from lookalike.disk import digest_of
from lookalike.duplicates import jobs, workers

pytestmark = pytest.mark.usefixtures("inline_indexing")


def looked_up(index, *paths):
    return index.lookup(list(paths))


def statuses(matches):
    return {Path(each.path).name: (each.status, each.match and Path(each.match).name) for each in matches}


@pytest.fixture
def archive(index, tmp_path):
    folder = write(
        tmp_path / "archive", {f"{n}.jpg": jpeg(photo(n)) for n in range(4)} | {"thumb.jpg": small(4)}
    )
    index.add(folder, "classic", workers=1)
    return folder


def test_a_card_is_looked_up(index, archive, tmp_path):
    files = {
        "same.jpg": jpeg(photo(0)),
        "smaller.jpg": small(1),
        "cropped.png": EDITS["cropped, mirrored"](photo(2)),
        "tagged.jpg": jpeg(photo(3)),
        "tagged.xmp": xmp("heron"),
        "live.jpg": jpeg(photo(0)),
        "live.mov": b"its clip",
        "larger.jpg": jpeg(photo(4)),
        "new.jpg": jpeg(photo(5)),
        "new again.jpg": jpeg(photo(5)),
        "broken.jpg": jpeg(photo(6))[:300],
        "notes.txt": b"not a picture",
    }
    before = index.info()
    found = looked_up(index, write(tmp_path / "card", files))
    assert statuses(found) == {
        "same.jpg": ("copy", "0.jpg"),
        "smaller.jpg": ("copy", "1.jpg"),
        "cropped.png": ("edited", "2.jpg"),
        "tagged.jpg": ("edited", "3.jpg"),
        "live.jpg": ("edited", "0.jpg"),
        "larger.jpg": ("edited", "thumb.jpg"),
        "new.jpg": ("new", None),
        "new again.jpg": ("new", None),
    }
    assert [Path(skip.path).name for skip in found.skipped] == ["broken.jpg", "live.mov"]
    assert found.notes == ["Not looked up: 1 file that is not in a picture format."]
    assert index.info() == before
    kept = next((index.folder / "derived" / "duplicates").iterdir()).read_bytes()
    assert digest_of(files["same.jpg"]) in kept and digest_of(files["smaller.jpg"]) not in kept
    with pytest.raises(lookalike.UsageError, match="not a file or a folder"):
        looked_up(index, tmp_path / "absent")


def test_a_file_is_no_copy_of_itself_or_of_one_that_is_gone(index, archive, tmp_path):
    card = write(tmp_path / "card", {"deleted.jpg": jpeg(photo(1)), "replaced.jpg": jpeg(photo(2))})
    (card / "link.jpg").symlink_to(archive / "0.jpg")
    (card / "hard.jpg").hardlink_to(archive / "3.jpg")
    (archive / "1.jpg").unlink()
    write(archive, {"2.jpg": jpeg(photo(7))})
    assert [each.status for each in looked_up(index, card, archive / "0.jpg")] == ["new"] * 5


@pytest.mark.parametrize("fingerprinted", [False, True])
def test_offline_matches_are_reported(index, archive, tmp_path, fingerprinted):
    card = write(tmp_path / "card", {"a.jpg": jpeg(photo(0)), "b.jpg": small(1), "c.jpg": jpeg(photo(8))})
    if fingerprinted:
        index.duplicates()
    shutil.rmtree(archive)
    found = looked_up(index, card)
    assert {each.status for each in found} == {"new"}
    assert [Path(path).name for path in found.unchecked] == (
        ["a.jpg", "b.jpg"] if fingerprinted else ["a.jpg"]
    )
    assert "5 files that are offline" in found.notes[0] and "a.jpg" in found.notes[1]


@pytest.mark.parametrize("dated", [False, True])
def test_bursts_are_listed_sharpest_first_and_none_is_spare(index, tmp_path, dated):
    rng, files = np.random.default_rng(0), {f"other{n}.png": photo(n) for n in range(2, 6)}
    for number, blur in enumerate([2.5, 0.1, 1.2]):
        frame = cv2.GaussianBlur(photo(1, 280, 200), (0, 0), blur)[3 * number :, 5 * number :][:160, :240]
        tags = exif("2024:06:01 12:00:00", str(number)) if dated else exif()
        files[f"frame{number}.jpg"] = jpeg(
            (frame + rng.normal(0, 3, frame.shape)).clip(0, 255).astype("u1"), exif=tags
        )
    index.add(write(tmp_path / "images", files | {"copy.jpg": small(2)}), "classic", workers=1)
    (burst,) = index.duplicates(similar=True)
    assert [Path(path).stem for path in burst.paths] == ["frame1", "frame2", "frame0"]
    assert burst.kind == "similar" and not any(copy.spare for copy in burst.copies)
    assert [len(group.copies) for group in index.duplicates()] == [2]


@pytest.fixture
def reads(monkeypatch):
    """The names of the files whose pixels have been needed."""
    names, real = [], jobs.Content.read
    monkeypatch.setattr(
        jobs.Content, "read", lambda self: names.append(Path(self.paths[0]).name) or real(self)
    )
    return names


def test_a_second_run_reads_nothing_and_new_files_cost_only_themselves(index, archive, reads):
    first = index.duplicates()
    index.add(write(archive, {"small.jpg": small(1), "new.jpg": jpeg(photo(9))}), workers=1)
    reads.clear()
    second = index.duplicates()
    assert (len(first), len(second), set(reads)) == (0, 1, {"small.jpg", "1.jpg", "new.jpg"})
    reads.clear()
    assert index.duplicates() == second and reads == []


def test_results_depend_on_neither_history_nor_the_store_nor_processes(tmp_path, monkeypatch):
    files = {f"{n} {kind}.png": edit(photo(n)) for n, (kind, edit) in enumerate(EDITS.items())}
    files |= {f"{n}.png": photo(n) for n in range(len(EDITS))}
    paths, rng = sorted(write(tmp_path / "images", files).iterdir()), np.random.default_rng(0)

    def listed(index):
        return [
            [(copy.path, copy.kind, copy.spare, copy.reason) for copy in group.copies]
            for group in index.duplicates()
        ]

    with lookalike.Index(tmp_path / "at once") as index:
        index.add(tmp_path / "images", "classic", workers=1)
        expected, store = listed(index), index.folder / "derived" / "duplicates" / "verdicts.sqlite"
        assert len(expected) == len(EDITS) and store.stat().st_mode & 0o077 == 0
        for damage in (lambda data: b"ruined" + data, lambda data: data[: len(data) // 2], flipped_bits):
            store.write_bytes(damage(store.read_bytes()))
            assert listed(index) == expected
        monkeypatch.setattr(workers, "MANY_JOBS", 2)
        monkeypatch.setattr(workers, "available_cores", lambda: 2)
        shutil.rmtree(store.parent)
        store.parent.write_text("in the way")
        assert listed(index) == expected
    held = [paths[n] for n in rng.permutation(len(paths))]
    for path in held:
        path.rename(tmp_path / path.name)
    with lookalike.Index(tmp_path / "bit by bit") as index:
        for start in range(0, len(held), 6):
            for path in held[start : start + 6]:
                (tmp_path / path.name).rename(path)
            index.add(tmp_path / "images", "classic", workers=1)
            found = listed(index)
    assert found == expected


def flipped_bits(data):
    damaged = np.frombuffer(data, np.uint8).copy()
    damaged[40_000::997] ^= 16
    return damaged.tobytes()


def test_forgetting_leaves_no_trace(tmp_path):
    one, two, three = (digest_of(bytes([n])) for n in range(3))
    values = {(one, b"fingerprint"): b"secret", (two, one): b"secret", (two, three): b"kept"}
    with closing(verdicts.Verdicts(tmp_path, "1")) as store:
        store.save(values)
        verdicts.forget(tmp_path, [one])
        assert store.load(list(values)) == {(two, three): b"kept"}
    with closing(verdicts.Verdicts(tmp_path, "2")) as newer:
        assert newer.load(list(values)) == {}
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.rglob("*.sqlite*"))

"""The commands work on pictures that are on no disk, and local stamps keep their format."""

import gzip
import io
import os

import nibabel
import numpy as np
import pytest
from helpers import save, scene
from memory_storage import MemoryStorage
from PIL import Image

import lookalike
from lookalike import storage

ROOT = "memory://photos"
FIRST, SECOND = f"{ROOT}/kind0/0.png", f"{ROOT}/kind0/1.png"
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/">
<dc:subject><rdf:Bag><rdf:li>heron</rdf:li></rdf:Bag></dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>"""


def picture(kind, number):
    return scene(100 * kind + number, 320, 240, kind=kind)


def encoded(pixels, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


@pytest.fixture
def memory(index, inline_indexing):
    """Two folders of three pictures, indexed."""
    memory = MemoryStorage()
    for kind in range(2):
        for number in range(3):
            memory.put(f"{ROOT}/kind{kind}/{number}.png", encoded(picture(kind, number)))
    with storage.registered("memory", memory):
        assert index.add(ROOT, "cld").added == 6
        memory.opened.clear()
        yield memory


def paths(hits):
    return [hit.path for hit in hits]


def test_a_later_run_opens_only_what_changed(index, memory):
    assert (index.add().unchanged, memory.opened) == (6, [])
    memory.put(FIRST, encoded(scene(50)))
    memory.put(f"{ROOT}/kind1/2.xmp", XMP)
    del memory.files[SECOND]
    report = index.add()
    assert (report.updated, report.missing, report.unchanged) == (2, 1, 3)
    assert set(memory.opened) == {FIRST, f"{ROOT}/kind1/2.xmp"}
    assert paths(index.search(scene(50), k=1)) == [FIRST]
    assert paths(index.search(text="heron")) == [f"{ROOT}/kind1/2.png"]


def test_a_renamed_file_is_followed_and_a_folder_is_removed(index, memory):
    memory.files[f"{ROOT}/renamed.png"] = memory.files.pop(FIRST)
    report = index.add()
    assert (report.added, report.updated, report.missing) == (0, 1, 0)
    assert (index.remove(f"{ROOT}/kind1"), len(index)) == (3, 3)


def test_files_and_folders_are_queries_and_filters(index, memory):
    for number in range(2):
        memory.put(f"memory://queries/{number}.jpg", encoded(picture(1, number), "JPEG"))
    originals = [f"{ROOT}/kind1/{number}.png" for number in range(2)]
    assert paths(index.search("memory://queries/0.jpg", k=1)) == originals[:1]
    assert set(paths(index.search("memory://queries", k=2))) == set(originals)
    assert [each.hits[0].path for each in index.search_each("memory://queries", k=1)] == originals
    assert set(paths(index.search(FIRST, where=f"folder={ROOT}/kind1"))) == {
        *originals,
        f"{ROOT}/kind1/2.png",
    }
    with pytest.raises(lookalike.UnreadableImage, match="No such file"):
        index.search("memory://queries/absent.jpg")


def test_a_reranker_gets_the_pixels(index, memory):
    hits = index.search(picture(0, 1)[20:220, 30:290], method="cld > keypoints")
    assert hits[0].path == SECOND and SECOND in memory.opened


def test_a_streamed_volume_is_indexed_and_searched_with(index, memory):
    voxels = np.stack([scene(seed)[..., 0] for seed in range(4)], axis=-1)
    memory.put(
        volume := f"{ROOT}/head.nii.gz", gzip.compress(nibabel.Nifti1Image(voxels, np.eye(4)).to_bytes())
    )
    assert index.add().added == 1
    (hit,) = index.search(volume, k=1)
    assert (hit.path, hit.metadata["frames"]) == (volume, 4)
    assert lookalike.read_image(volume, frame=3).shape[2] == 3


def test_hits_leave_out_files_that_changed_since_indexing(index, memory):
    memory.put(FIRST, encoded(scene(50)))
    memory.put(f"{ROOT}/kind0/2.png", encoded(picture(0, 2)))  # A new stamp, and the same bytes.
    del memory.files[SECOND]
    assert set(paths(index.search(scene(0)))) == memory.files.keys() - {FIRST}


def test_an_unreachable_storage_is_offline_and_not_empty(index, memory):
    memory.reachable = False
    assert (index.add(prune=True).offline, len(index)) == ([ROOT], 6)
    assert [hit.offline for hit in index.search(scene(0))] == [True] * 6
    memory.reachable = True
    assert (index.add().unchanged, memory.opened) == (6, [])


def test_thumbnails_sheets_and_copies_show_the_pictures(index, memory, tmp_path):
    hits = index.search(FIRST, k=1)
    shown = lookalike.read_image(index.thumbnail(hits[0].id, large=True))
    assert np.abs(shown.astype(int) - picture(0, 0)).mean() < 5
    memory.opened.clear()
    hits.draw_sheet(tmp_path / "sheet.png")
    assert FIRST in memory.opened
    for _ in range(2):
        assert hits.copy_to(tmp_path / "found") == [tmp_path / "found/0.png"]
    assert (tmp_path / "found/0.png").read_bytes() == memory.files[FIRST][0]


def test_duplicates_are_found_and_looked_up(index, memory):
    memory.put(f"{ROOT}/copy.png", memory.files[FIRST][0])
    memory.put(f"{ROOT}/lossy.jpg", encoded(picture(0, 1), "JPEG"))
    index.add()
    groups = sorted(sorted(group.paths) for group in index.duplicates())
    assert groups == [[f"{ROOT}/copy.png", FIRST], [SECOND, f"{ROOT}/lossy.jpg"]]
    memory.put("memory://card/known.png", memory.files[f"{ROOT}/kind1/0.png"][0])
    memory.put("memory://card/other.png", encoded(scene(77, 320, 240)))
    assert [match.match for match in index.lookup("memory://card")] == [f"{ROOT}/kind1/0.png", None]


def test_only_local_files_move_and_none_for_a_copy_elsewhere(index, memory, tmp_path):
    local = tmp_path / "photos/a.png"
    local.parent.mkdir()
    local.write_bytes(memory.files[FIRST][0])
    index.add(local.parent)
    (group,) = index.duplicates(move_to=tmp_path / "spare")
    assert [copy.spare for copy in group.copies] == [False, False]
    for choices in ({FIRST: local}, {local: FIRST}):
        (left,) = index.duplicates(move_to=tmp_path / "spare", choices=choices).moves.left
        assert "not in a local folder" in left.reason
    assert local.exists()


def test_only_a_local_folder_is_watched(index, memory):
    with pytest.raises(lookalike.UsageError, match="not a local folder"):
        next(index.watch(ROOT))


def test_evaluation_takes_a_folder_of_queries(index, memory):
    for kind in range(2):
        memory.put(f"memory://queries/kind{kind}/q.jpg", encoded(picture(kind, 0), "JPEG"))
    result = index.evaluate("cld", k=1, queries="memory://queries")["cld"]
    assert (result["queries"], result["images"], result["P@1"]) == (2, 6, 1)


def test_a_local_stamp_is_size_mtime_and_ctime_however_it_is_taken(tmp_path):
    path = str(save(tmp_path / "a.png", scene(0)))
    status, local = os.stat(path), storage.storage_for(path)
    (entry,) = storage.scan(str(tmp_path))
    with local.open(path) as file:
        stamps = {entry.stamp(), storage.stamp_at(path), local.fstat(file).stamp}
    assert stamps == {f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"}

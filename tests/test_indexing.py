import os
import shutil
import sqlite3
import stat
from contextlib import closing

import pydicom
import pytest
from helpers import labelled_folder, save, scene

import lookalike
from lookalike.catalogue import sole_writer
from lookalike.storage import stamp_at


@pytest.fixture
def images(tmp_path):
    labelled_folder(tmp_path / "images", classes=2, each=3)
    return tmp_path / "images"


def counts(report):
    return report.added, report.updated, report.unchanged, report.missing


def listed(index, query=None):
    return {hit.path: hit for hit in index.search(scene(0) if query is None else query, k=100)}


def test_a_second_run_touches_only_what_changed(index, images, decodes):
    assert counts(index.add(images, "spy")) == (6, 0, 0, 0)
    assert decodes() == 6
    assert counts(index.add(images)) == (0, 0, 6, 0)
    assert decodes() == 0
    save(images / "kind0/00.png", scene(77))
    save(images / "new.png", scene(78))
    os.utime(images / "kind0/01.png", (1, 1))
    (images / "kind1/00.png").unlink()
    assert counts(index.add()) == (1, 1, 4, 1)
    assert decodes() == 2
    assert index.search(scene(77), k=1)[0].path == str(images / "kind0/00.png")
    assert len(listed(index)) == len(index) == 6


def test_a_change_that_keeps_size_and_time_is_noticed(index, tmp_path):
    file = save(tmp_path / "images/a.bmp", scene(1))
    index.add(file.parent, "cld")
    before = file.stat()
    save(file, scene(2))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert counts(index.add()) == (0, 1, 0, 0)


def test_moved_swapped_and_copied_files_are_not_decoded_again(index, images, decodes):
    index.add(images, "spy")
    decodes()
    (images / "kind0").rename(images / "elsewhere")
    first, second, spare = (images / "kind1" / name for name in ("00.png", "01.png", "spare"))
    first.rename(spare), second.rename(first), spare.rename(second)
    shutil.copy(images / "kind1/02.png", images / "copy.png")
    assert counts(index.add(images)) == (1, 5, 1, 0)
    assert decodes() == 0
    assert index.info()["missing"] == 0
    assert index.search(first.read_bytes(), k=1)[0].path == str(first)
    assert [hit.path for hit in index.search(images / "kind1/02.png", k=2)] == [
        str(images / "kind1/02.png"),
        str(images / "copy.png"),
    ]


def test_a_deleted_or_replaced_file_stops_appearing_even_before_the_next_run(index, images):
    index.add(images, "cld")
    (images / "kind0/00.png").unlink()
    save(images / "kind0/01.png", scene(500))
    os.utime(images / "kind0/02.png", (1, 1))
    assert sorted(listed(index)) == sorted(map(str, [images / "kind0/02.png", *images.glob("kind1/*")]))


def test_a_missing_file_comes_back_without_decoding_until_it_is_pruned(index, images, decodes, tmp_path):
    index.add(images, "spy")
    file, aside = images / "kind0/00.png", tmp_path / "aside.png"
    for prune in (False, True):
        file.rename(aside)
        report = index.add(prune=prune)
        assert (report.missing, report.pruned, len(index)) == (1, prune, 5)
        aside.rename(file)
        decodes()
        index.add()
        assert (decodes(), len(index)) == (prune, 6)


@pytest.mark.parametrize("leftover", [None, "", "README.txt"])
def test_an_unplugged_drive_loses_nothing(index, images, decodes, tmp_path, leftover):
    index.add(images, "spy")
    images.rename(tmp_path / "away")
    if leftover is not None:
        images.mkdir()
    if leftover:
        (images / leftover).write_text("Mount the drive here.")
    else:
        assert [hit.offline for hit in listed(index).values()] == [True] * 6
    report = index.add(images)
    assert (counts(report), report.offline) == ((0, 0, 0, 6), [str(images)])
    assert [hit.offline for hit in listed(index).values()] == [True] * 6
    assert index.search(images / "kind1/01.png", k=1)[0].path == str(images / "kind1/01.png")
    assert index.info()["folders"][0]["offline"]
    shutil.rmtree(images, ignore_errors=True)
    (tmp_path / "away").rename(images)
    decodes()
    assert counts(index.add()) == (0, 0, 6, 0)
    assert decodes() == 0
    assert not any(hit.offline for hit in listed(index).values())


@pytest.mark.parametrize("keeping_folders", [False, True])
def test_a_folder_whose_pictures_were_all_deleted_is_not_offline(index, images, keeping_folders):
    index.add(images, "cld")
    for folder in images.iterdir():
        shutil.rmtree(folder)
        if keeping_folders:
            folder.mkdir()
    assert not listed(index)
    report = index.add()
    assert (counts(report), report.offline, len(index)) == ((0, 0, 0, 6), [], 0)
    assert index.add(prune=True).pruned == 6


def test_an_empty_mount_point_stays_offline_run_after_run(index, images, tmp_path):
    index.add(images, "cld")
    images.rename(tmp_path / "away")
    images.mkdir()
    for _ in range(3):
        report = index.add(prune=True)
        assert (report.offline, report.pruned, len(listed(index))) == ([str(images)], 0, 6)


def test_a_drive_that_is_unplugged_during_a_run_loses_nothing(index, images, tmp_path):
    def unplug(step, done, total):
        if not (tmp_path / "away").exists():
            images.rename(tmp_path / "away")
            images.mkdir()

    index.add(images, "cld")
    for _ in range(2):
        assert index.add(prune=True, progress=unplug).offline == [str(images)]
    assert len(listed(index)) == 6


def test_what_the_first_release_refused_is_tried_again(index, images):
    index.add(images, "cld")
    file = save(images / "no end.jpg", scene(9))
    file.write_bytes(file.read_bytes()[:-2])
    for reader in ("0.1.0", "0.1.0+raw"):
        with sole_writer(index.folder) as catalogue, catalogue.database.writing():
            catalogue.files.add_skips([(str(file), stamp_at(file), "it is cut off")], reader)
        assert index.add().added == index.remove(file) == 1


def test_a_dicom_report_is_passed_over_in_silence(index, images):
    report = pydicom.Dataset()
    report.SOPClassUID, report.SOPInstanceUID = pydicom.uid.BasicTextSRStorage, pydicom.uid.generate_uid()
    report.save_as(images / "report.dcm", implicit_vr=True, enforce_file_format=True)
    for _ in range(2):
        assert index.add(images, "cld").skipped == []
    assert len(index) == 6


def test_prune_drops_an_offline_folder_only_when_it_is_named(index, images, tmp_path):
    other = save(tmp_path / "other/a.png", scene(9)).parent
    index.add([images, other], "cld")
    shutil.rmtree(images)
    assert index.add(other, prune=True).pruned == index.add(prune=True).pruned == 0
    assert index.add(images, prune=True).pruned == 6
    assert [folder["path"] for folder in index.info()["folders"]] == [str(other)]


def test_the_index_and_the_images_can_both_move(images, tmp_path, decodes):
    with lookalike.Index(tmp_path / "old.index") as index:
        index.add(images, "spy")
    shutil.copytree(tmp_path / "old.index", tmp_path / "new.index", copy_function=shutil.copy)
    moved = images.rename(tmp_path / "moved")
    decodes()
    with lookalike.Index(tmp_path / "new.index") as index:
        assert counts(index.add(moved)) == (0, 6, 0, 0)
        assert decodes() == 0
        assert sorted(listed(index)) == sorted(map(str, moved.glob("*/*")))
        assert len(index) == 6


def test_hidden_folders_caches_and_patterns_are_left_out(index, images):
    for name in (
        ".git/a.png",
        "@eaDir/b.png",
        "kind0/@eaDir/c.png",
        "._00.png",
        "Drafts/d.png",
        "kind1/x_tmp.png",
    ):
        save(images / name, scene(len(name)))
    assert index.add(images, "cld", exclude=["drafts/", "*_tmp.*"]).added == 6
    assert counts(index.add(images)) == (0, 0, 6, 0)
    assert index.add(images, exclude="kind*").missing == 6
    assert not listed(index)
    assert counts(index.add(images, exclude="")) == (2, 0, 6, 0)


def test_bad_files_are_skipped_by_name_and_shift_nothing(index, images):
    whole = save(images / "whole.jpg", scene(50, 200, 200)).read_bytes()
    bad = {"kind0/0 empty.jpg": b"", "kind0/cut.jpg": whole[: len(whole) // 2], "text.png": b"hello"}
    for name, content in (bad | {"notes.txt": b"not an image at all"}).items():
        (images / name).write_bytes(content)
    save(images / "picture.dat", scene(51), format="PNG")
    os.mkfifo(images / "pipe.jpg")
    for _ in range(2):
        skipped = {skip.path: skip.reason for skip in index.add(images, "cedd").skipped}
        assert sorted(skipped) == sorted(str(images / name) for name in bad)
    assert "empty" in skipped[str(images / "kind0/0 empty.jpg")]
    assert len(index) == 8
    for path in listed(index):
        assert index.search(lookalike.read_image(path), k=1)[0].path == path
    (images / "whole.jpg").write_bytes(b"")
    index.add()
    assert len(index) == 7


def test_links_and_odd_names_do_no_harm(index, images, tmp_path):
    (images / "kind0/loop").symlink_to(images)
    (images / "above").symlink_to(tmp_path)
    (images / "again").symlink_to(images / "kind1")
    (images / "dangling.png").symlink_to(tmp_path / "nothing")
    (images / "self.png").symlink_to(images / "self.png")
    outside = save(tmp_path / "outside/o.png", scene(60)).parent
    (outside / "round").symlink_to(outside)
    (images / "linked").symlink_to(outside)
    odd = save(images / os.fsdecode(b"caf\xe9 [bold]\n%_.png"), scene(61))
    assert index.add(images, "cld").added == 8
    assert index.search(odd, k=1)[0].path == str(odd)
    assert counts(index.add(images)) == (0, 0, 8, 0)
    assert index.remove([images / "linked", odd]) == 2


def test_a_method_is_filled_in_and_kept_up_to_date(index, images, decodes):
    index.add(images, "spy")
    with pytest.raises(lookalike.LookalikeError, match="lookalike index --method cld"):
        index.search(scene(0), method="cld")
    decodes()
    assert counts(index.add(method="cld")) == (0, 0, 6, 0)
    assert decodes() == 0
    save(images / "new.png", scene(70))
    index.add()
    assert len(index.search(scene(0), method="cld + spy")) == 7


def test_a_file_that_changes_while_a_method_is_filled_in_lends_it_no_vector(index, images):
    index.add(images, "cld")
    file = images / "kind0/00.png"
    original = file.read_bytes()

    def overwrite(step, done, total):
        if (step, done) == ("Adding descriptors", 0):
            save(file, scene(77))

    index.add(method="ehd", progress=overwrite)
    assert file.read_bytes() != original
    file.write_bytes(original)
    index.add()
    (hit,) = index.search(lookalike.read_image(file), k=1, method="ehd")
    assert (hit.path, hit.distance) == (str(file), 0)


def interrupt(index, images, **options):
    """Ctrl-C while the folders are being walked."""

    def press(step, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index.add(images, **options, progress=press)


def methods(index):
    return [method["name"] for method in index.info()["methods"]]


def test_an_interrupted_first_run_keeps_its_method(index, images):
    interrupt(index, images, method="cld")
    assert methods(index) == ["cld"]
    assert index.add().added == 6
    assert methods(index) == ["cld"]


def test_an_interrupted_run_keeps_its_method_and_the_others_still_answer(index, images):
    index.add(images, "cld")
    before = listed(index)
    interrupt(index, images, method="ehd")
    assert listed(index) == before
    index.add()
    assert len(index.search(scene(0), method="ehd")) == 6


def test_a_run_interrupted_before_it_began_does_not_impose_the_default_method(index, images):
    interrupt(index, images)
    index.add(images, "cld")
    assert methods(index) == ["cld"]


def test_a_first_run_that_lacks_its_only_model_does_not_keep_the_method(index, images, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_MODELS", str(tmp_path / "no models"))
    with pytest.raises(lookalike.ModelUnavailable):
        index.add(images, "dino")
    index.add(images, "cld")
    assert methods(index) == ["cld"]


def test_a_new_version_of_a_descriptor_is_computed_again(index, images, decodes):
    index.add(images, "spy")
    lookalike.register("spy", version=2)(lambda pixels, pause=0.0: pixels[0, :2])
    with pytest.raises(lookalike.LookalikeError, match="lookalike index"):
        index.search(scene(0), method="spy")
    index.add()
    assert index.search(scene(0, kind=0), k=1)[0].distance == 0


def test_remove_drops_entries_but_no_files(index, images):
    index.add(images, "cld")
    save(images.with_name("images2") / "a.png", scene(3))
    index.add(images.with_name("images2"))
    with pytest.raises(lookalike.LookalikeError, match="Nothing at"):
        index.remove([images / "kind0", images / "absent"])
    index.thumbnail(index.search(images / "kind0/00.png")[0].id)
    assert len(list(index.folder.glob("derived/thumbnails/*/*"))) == 1
    assert index.remove(images / "kind0/00.png") == 1
    assert not list(index.folder.glob("derived/thumbnails/*/*"))
    assert index.remove(images) == 5
    assert list(listed(index)) == [str(images.with_name("images2") / "a.png")]
    assert len(list(images.glob("*/*.png"))) == 6


def test_a_removed_pictures_vectors_leave_the_catalogue(index, images):
    index.add(images, "cld")
    index.remove(images / "kind0")
    with closing(sqlite3.connect(index.folder / "catalogue.sqlite")) as database:
        (table,) = database.execute("SELECT id FROM descriptors").fetchone()
        assert database.execute(f"SELECT count(*) FROM vectors_{table}").fetchone() == (3,)


def test_only_its_owner_can_read_an_index_and_the_images_are_untouched(index, images):
    before = sorted(images.rglob("*"))
    index.add(images, "classic")
    for path in (index.folder, index.folder / "derived", *index.folder.glob("catalogue*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    assert sorted(images.rglob("*")) == before


def test_a_wrong_call_creates_nothing(index, images):
    for arguments in [
        (images, "nonsense"),
        (images / "absent", "cld"),
        ("", "cld"),
        (images / "kind0/00.png", "cld"),
        (),
    ]:
        with pytest.raises(lookalike.LookalikeError):
            index.add(*arguments)
    assert not index.folder.exists()


def test_an_empty_folder_gives_an_empty_index(index, tmp_path):
    (tmp_path / "empty").mkdir()
    assert counts(index.add(tmp_path / "empty", "classic")) == (0, 0, 0, 0)
    hits = index.search(scene(0))
    assert (hits, hits.notes) == ([], ["The index holds no images."])

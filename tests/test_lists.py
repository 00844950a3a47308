"""`index --from`: single files, without the rest of their folders."""

import shutil

import pytest
from containers import pack, png
from format_fixture import SIDECAR
from helpers import labelled_folder, run, run_json

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")


def shown(index):
    return [hit.path for hit in index.browse()]


@pytest.mark.parametrize(
    "data",
    [
        "a b.png\nKäse.png\n".encode(),
        '\ufeff"a b.png"\r\n\r\n  Käse.png '.encode(),
        "a b.png\rKäse.png".encode(),
        "a b.png\0Käse.png\0".encode(),
    ],
)
def test_a_list_is_read_as_people_save_it(tmp_path, data):
    (tmp_path / "list").write_bytes(data)
    assert lookalike.read_paths(tmp_path / "list") == ["a b.png", "Käse.png"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252"])
def test_another_encoding_is_named_as_the_cause(tmp_path, encoding):
    (tmp_path / "list").write_bytes("Käse.png\n".encode(encoding))
    with pytest.raises(lookalike.LookalikeError, match="encoding"):
        lookalike.read_paths(tmp_path / "list")


def test_the_command_takes_relative_paths_folders_and_members_from_standard_input(tmp_path):
    labelled_folder(tmp_path / "set")
    pack(tmp_path / "a.zip", {"x.png": png(1), "x.txt": b"heron", "y.png": png(2)})
    lines = [
        "set/kind0/00.png",
        "set/kind1",
        "a.zip/x.png",
        "a.zip/z.png",
        "set/kind0/none.png",
        "set/kind0/00.png",
    ]
    options = "--method", "cld", "--workers", 1
    report = run_json("index", "--from", "-", *options, input="\n".join(lines), cwd=tmp_path)
    assert report["added"] == 8
    assert report["skipped"] == [
        {"path": str(tmp_path / name), "reason": "there is no such file"} for name in lines[3:5]
    ]
    assert run("search", "--text", "heron", "--paths").stdout == f"{tmp_path / 'a.zip/x.png'}\n"
    with lookalike.Index() as index:
        assert index.add() == lookalike.Report(unchanged=8)
        assert index.add(paths=[]) == lookalike.Report()


def test_single_files_are_kept_up_to_date(tmp_path, index):
    paths = labelled_folder(tmp_path / "set")
    listed = [paths[0], paths[1], paths[2], paths[6]]
    paths[0].with_suffix(".xmp").write_text(SIDECAR)
    assert index.add(method="cld", paths=listed) == lookalike.Report(added=4)
    assert index.browse()[0].metadata["rating"] == 4
    paths[1].unlink()
    paths[2].write_bytes(png(999))
    (tmp_path / "set/kind1").rename(tmp_path / "unplugged")
    assert index.add(prune=True) == lookalike.Report(updated=1, unchanged=1, missing=2, pruned=1)
    (tmp_path / "unplugged").rename(tmp_path / "set/kind1")
    assert shown(index) == [str(paths[n]) for n in (0, 2, 6)]
    assert index.remove(paths[6]) == 1
    assert index.add(tmp_path / "set/kind0") == lookalike.Report(added=3, unchanged=2)


def test_a_single_file_can_be_spare_and_come_back(tmp_path, index):
    original = labelled_folder(tmp_path / "set")[0]
    copy = shutil.copy(original, tmp_path / "set/kind1/copy.png")
    index.add(method="cld", paths=[original, copy])
    assert [each.path for each in index.duplicates(move_to=tmp_path / "spare").moves.moved] == [str(copy)]
    index.undo()
    assert shown(index) == [str(original), str(copy)]


def test_in_an_indexed_folder_its_rules_hold(tmp_path, index):
    paths = labelled_folder(tmp_path / "set")
    pack(tmp_path / "set/a.zip", {"x.png": png(1)})
    index.add(tmp_path / "set", "cld", exclude="kind2")
    (tmp_path / "set/new.png").write_bytes(png(2))
    report = index.add(paths=[paths[-1], tmp_path / "set/a.zip/x.png", tmp_path / "set/new.png"])
    assert (report.added, report.missing, len(report.skipped)) == (1, 0, 2)
    with pytest.raises(lookalike.UsageError, match="cannot be watched"):
        next(index.watch(paths=paths))

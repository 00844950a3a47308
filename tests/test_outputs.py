"""No output is written over a loaded table, a picture's sidecar or the index."""

import os

import pytest
from format_fixture import SIDECAR
from helpers import labelled_folder, run, save, scene

import lookalike
from lookalike import UsageError

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture
def index(tmp_path):
    """The user's default index, with `table.csv` loaded."""
    paths = labelled_folder(tmp_path / "images", classes=2, each=3)
    (tmp_path / "table.csv").write_text("\n".join(["file,note", *(f"{path},kept" for path in paths)]))
    (tmp_path / "images/kind0/00.xmp").write_text(SIDECAR)
    with lookalike.Index() as opened:
        opened.add(tmp_path / "images", "classic", metadata=tmp_path / "table.csv")
        yield opened


@pytest.mark.parametrize("name", ["table.csv", "images/kind0/00.xmp", "default.index/catalogue.sqlite"])
def test_no_spelling_or_link_gets_past(index, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    os.symlink(name, "soft.csv")
    os.link(name, "hard.csv")
    os.symlink(tmp_path, "here")
    for spelling in (name, tmp_path / name, f"images/../{name}", f"here/{name}", "soft.csv", "hard.csv"):
        with pytest.raises(UsageError, match="would destroy"):
            index.check_output(spelling)


def test_a_table_is_safe_without_values_until_it_is_removed(index, tmp_path):
    index.remove([tmp_path / "images/kind0", tmp_path / "images/kind1"])
    with pytest.raises(UsageError, match="a table that the index has loaded"):
        index.export(tmp_path / "table.csv")
    index.remove(tmp_path / "table.csv")
    index.check_output(tmp_path / "table.csv")


@pytest.mark.parametrize(
    "name",
    ["images/kind0/01.png.json", "images/kind0/01.txt", "images/kind0/01.aae", "labels/kind0/01.txt"],
)
def test_sidecars_and_labels_are_safe_even_if_two_pictures_share_them(index, tmp_path, name):
    save(tmp_path / "images/kind0/01.jpg", scene(7))
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    index.add()
    with pytest.raises(UsageError, match=r"belongs to .*01\."):
        index.check_output(tmp_path / name)


@pytest.mark.parametrize("name", ["moves/1.jsonl", "derived/matrices/a.png", "catalogue.sqlite-wal"])
def test_all_parts_of_the_index_are_safe(index, name):
    with pytest.raises(UsageError, match="part of the index"):
        index.check_output(index.folder / name)


def test_earlier_results_may_be_replaced_wherever_they_lie(index, tmp_path):
    for folder in (tmp_path, tmp_path / "images/kind0", index.folder):
        (folder / "results.parquet").write_text("old")
        assert index.export(folder / "results.parquet") == 6


def test_trec_files_are_checked_in_python_too(index, tmp_path):
    (tmp_path / "qrels.txt").symlink_to("table.csv")
    with pytest.raises(UsageError, match="has loaded"):
        index.evaluate(write_trec=tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "duplicates --csv table.csv",
        "audit --csv table.csv",
        "cluster --dendrogram link.png",
        "label --csv table.csv",
        "export table.csv",
        "search images/kind0/00.png --sheet link.png",
        "quantize images/kind0/00.png link.png",
        "evaluate --plot link.png",
        "evaluate --write-trec .",
        "evaluate images --method cld --csv table.csv",
        "evaluate images --method cld --write-trec .",
    ],
)
def test_no_command_writes_over_a_table(index, tmp_path, command):
    before = (tmp_path / "table.csv").read_bytes()
    for name in ("link.png", "qrels.txt"):
        (tmp_path / name).symlink_to("table.csv")
    assert "has loaded" in run(*command.split(), cwd=tmp_path, status=2).stderr
    assert (tmp_path / "table.csv").read_bytes() == before

"""The app's indexer, without its server."""

import shutil
from contextlib import closing

from helpers import save, scene
from serving import eventually

from lookalike.web import Indexer


def test_watching_outlasts_an_index_that_is_deleted_during_a_run(index, tmp_path, decodes):
    images, table = save(tmp_path / "images/a.png", scene(0)).parent, tmp_path / "table.csv"
    table.write_text("file,caption\na.png,heron")
    index.add(images, "spy(pause=2)", workers=1)
    with closing(Indexer(index.folder)) as indexer:
        indexer.ask({"metadata": str(table)})
        eventually(lambda: indexer.activity.notes and not indexer.activity.waiting)
        decodes()
        save(images / "b.png", scene(1))
        eventually(decodes)  # A worker is now describing it.
        shutil.rmtree(index.folder)
        eventually(lambda: indexer.activity.errors or not indexer.activity.notes)
        assert indexer.activity.errors == []
        index.add(images, "cld", workers=1)
        save(images / "c.png", scene(2))
        eventually(lambda: len(index) == 3)


def test_what_was_asked_outlasts_the_app(index, tmp_path):
    images, table = save(tmp_path / "images/a.png", scene(0)).parent, tmp_path / "table.csv"
    table.write_text("file,caption\na.png,heron")
    with closing(Indexer(index.folder, ["cld"])) as indexer:
        indexer.ask({"folders": str(images)}, {"metadata": str(table)})
        assert len(indexer.activity.waiting) == 2
    with closing(Indexer(index.folder, ["cld"])) as indexer:
        indexer.ask({})
        eventually(lambda: not indexer.activity.waiting)
    assert index.values("caption") == {"heron": 1}
    assert not Indexer(index.folder).activity.waiting


def test_a_skipped_file_is_told_of_before_the_run_ends(index, tmp_path, decodes):
    images = save(tmp_path / "images/z.png", scene(0, width=42)).parent  # The spy never gets past it.
    for number in range(200):
        (images / f"empty {number}.jpg").touch()
    with closing(Indexer(index.folder, ["spy"])) as indexer:
        indexer.ask({"folders": str(images)})
        eventually(lambda: indexer.activity.skipped)
        assert indexer.activity.waiting and "is empty" in indexer.activity.skipped[0].reason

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

import pytest
from helpers import labelled_folder

import lookalike


@pytest.fixture(autouse=True)
def _away_from_the_users_index(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_INDEX", str(tmp_path / "default.index"))


@pytest.fixture
def index(tmp_path):
    with lookalike.Index(tmp_path / "test.index") as opened:
        yield opened


@pytest.fixture(scope="session")
def collection(tmp_path_factory):
    """(index, paths) of 4 kinds of 12 generated pictures. Shared by many tests, so leave it as it is."""
    folder = tmp_path_factory.mktemp("collection")
    paths = labelled_folder(folder / "images", classes=4, each=12)
    with lookalike.Index(folder / "index") as opened:
        opened.add(folder / "images", ["classic", "cedd + fcth + ehd + cld + csd(bins=32)"])
        yield opened, paths

import runpy
from pathlib import Path

import pytest
from helpers import labelled_folder
from imitations import without_workers
from tiny_models import use_tiny_models

import lookalike
from lookalike.descriptors import REGISTRY


@pytest.fixture
def tmp_path(tmp_path_factory):
    """In a folder of its own, or another test's files beside it could pass for the labels of its pictures."""
    path = tmp_path_factory.mktemp("test") / "scratch"
    path.mkdir()
    return path


@pytest.fixture(autouse=True)
def _away_from_the_users_index(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_INDEX", str(tmp_path / "default.index"))


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_cloud():
    """Without credentials, botocore would ask the cloud's metadata service for some."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture
def index(tmp_path):
    with lookalike.Index(tmp_path / "test.index") as opened:
        yield opened


@pytest.fixture
def inline_indexing(monkeypatch):
    """For the tests of what is done with an index. Those of indexing itself start real workers."""
    without_workers(monkeypatch)


@pytest.fixture(scope="module")
def browser():
    from pages import chromium  # Importing it skips the test where there is no browser.

    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def collection(tmp_path_factory):
    """(index, paths) of 4 kinds of 12 generated pictures. Shared by many tests, so leave it as it is."""
    folder = tmp_path_factory.mktemp("collection")
    paths = labelled_folder(folder / "images", classes=4, each=12)
    with lookalike.Index(folder / "index") as opened:
        opened.add(folder / "images", ["classic", "cedd + fcth + ehd + cld + csd(bins=32)"])
        yield opened, paths


@pytest.fixture
def decodes(tmp_path, monkeypatch):
    """Makes the `spy` descriptor known, and counts the pictures that it has described since last asked."""
    file, log = Path(__file__).with_name("plugin.py"), tmp_path / "spy.log"
    monkeypatch.setenv("LOOKALIKE_PLUGINS", str(file))
    monkeypatch.setenv("SPY_LOG", str(log))
    log.touch()
    runpy.run_path(str(file))

    def count():
        seen = len(log.read_text())
        log.write_text("")
        return seen

    yield count
    del REGISTRY["spy"]


@pytest.fixture
def tiny_models(monkeypatch, tmp_path_factory):
    use_tiny_models(monkeypatch, tmp_path_factory.getbasetemp())

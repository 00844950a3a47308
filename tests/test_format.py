"""Every version must open the indexes of earlier ones. Never regenerate a fixture."""

import gzip
import json
from pathlib import Path

import pytest
from helpers import labelled_folder

import lookalike

FIXTURE = Path(__file__).with_name("data") / "format-1"


def test_an_index_of_format_1_opens_whole(tmp_path):
    """It holds `labelled_folder`'s pictures less one that went missing, a table, and imported vectors."""
    (tmp_path / "catalogue.sqlite").write_bytes(
        gzip.decompress((FIXTURE / "catalogue.sqlite.gz").read_bytes())
    )
    query = "/format-1/images/kind1/01.png"
    with lookalike.Index(tmp_path) as index:
        index.check()
        info = index.info()
        assert (info["images"], info["missing"], info["folders"][0]["excludes"]) == (17, 1, ["drafts"])
        assert {each["name"]: each["lacking"] for each in info["methods"]} == {
            "classic": 0,
            "lfcbirm": 0,
            "line": 0,
        }
        for method, expected in json.loads((FIXTURE / "results.json").read_text()).items():
            hits = index.search(query, k=5, method=method)
            assert [[hit.path, pytest.approx(hit.distance, abs=1e-3)] for hit in hits] == expected
        assert [hit.metadata["caption"] for hit in index.search(text="herons", where="case=c1")] == [
            "red heron"
        ] * 2
        paths = labelled_folder(tmp_path / "images")
        assert index.search(lookalike.read_image(paths[7]))[0].path == query
        index.add(tmp_path / "images")
        assert index.search(paths[7])[0].path == str(paths[7])

"""The public API is documented with examples that run, and the three fronts ask and answer alike."""

import dataclasses
import doctest
import inspect
import os
import re
import shutil

import numpy as np
import pytest
from helpers import run_json, save, save_frames, scene
from serving import serving

import lookalike
from lookalike.cli import searching
from lookalike.descriptors import REGISTRY
from lookalike.web.searching import SearchOptions

pytestmark = pytest.mark.usefixtures("inline_indexing")


def documented():
    """Each public function and class, and each class's own public methods but those that give JSON."""
    for name in lookalike.__all__:
        thing = getattr(lookalike, name)
        if inspect.isfunction(thing) or (inspect.isclass(thing) and not issubclass(thing, Exception)):
            yield name, thing
            for member in vars(thing) if inspect.isclass(thing) else []:
                if inspect.isfunction(getattr(thing, member, None)) and not re.match("_|as_dict", member):
                    yield f"{name}.{member}", getattr(thing, member)


DOCUMENTED = dict(documented())


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """What the examples take for granted: an index of photos/, with a table."""
    folder, rows = tmp_path_factory.mktemp("desk"), ["file,species,case,caption"]
    for kind, name in enumerate(["birds", "boats", "trees"]):
        for number in range(6):
            save(folder / f"photos/{name}/{number}.png", scene(10 * kind + number, kind=kind))
            rows.append(f"{name}/{number}.png,{name},{name}{number // 2},{('heron', 'yacht', 'oak')[kind]}")
    save_frames(folder / "photos/pages.tif", [scene(seed) for seed in range(500, 504)])
    (folder / "table.csv").write_text("\n".join(rows))
    with lookalike.Index(folder / "index") as index:
        index.add(folder / "photos", ["classic", "cedd"], metadata=folder / "table.csv")
    return folder


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_docstring_names_every_parameter_and_its_example_runs(name, desk, tmp_path, monkeypatch):
    thing = DOCUMENTED[name]
    text = inspect.getdoc(thing)
    if inspect.isfunction(thing) or dataclasses.is_dataclass(thing):
        own = (
            vars(thing).get("__annotations__", {})
            if inspect.isclass(thing)
            else inspect.signature(thing).parameters
        )
        listed = {
            word for line in re.findall(r"^(\w[\w, ]*) : ", text, re.MULTILINE) for word in line.split(", ")
        }
        assert {each for each in own if each != "self" and each.islower() and each[0] != "_"} <= listed
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").symlink_to(desk / "photos")
    save(tmp_path / "query.jpg", scene(99, kind=0))
    before = dict(REGISTRY)
    with lookalike.Index(shutil.copytree(desk / "index", tmp_path / "index")) as index:
        names = {"index": index, "lookalike": lookalike, "np": np, "os": os, "shutil": shutil}
        result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, names, name, None, 0))
    for added in REGISTRY.keys() - before.keys():
        del REGISTRY[added]
    assert result.attempted and not result.failed


def test_every_front_can_ask_all_that_a_query_holds():
    def parameters(function):
        return set(inspect.signature(function).parameters) - {"self"}

    fields = {field.name for field in dataclasses.fields(lookalike.Query)}
    assert parameters(lookalike.Index.search) == fields
    assert parameters(lookalike.Index.search_each) == fields - {"vector"} | {"progress"}
    assert parameters(searching.search) >= fields - {"vector"}
    own = {"image", "along", "series", "format"}
    assert set(SearchOptions.model_fields) == fields - {"vector", "images", "window"} | own
    options = {field.name for field in dataclasses.fields(lookalike.EvaluationOptions)}
    assert parameters(lookalike.Index.evaluate) == options | {"method"}


def test_a_keyword_amends_a_query(desk):
    with lookalike.Index(desk / "index") as index:
        query = lookalike.Query(scene(1), k=2, where="species=boats")
        assert index.search(query, method="cedd") == index.search(
            scene(1), 2, where="species=boats", method="cedd"
        )


@pytest.mark.parametrize(
    ("name", "other", "default"),
    [("k", 3, 10), ("explain", True, False), ("any_orientation", True, False), ("unlike", scene(2), [])],
    ids=["k", "explain", "any_orientation", "unlike"],
)
def test_a_keyword_wins_even_with_its_default_value(desk, name, other, default):
    picture = scene(1, kind=0)[::-1]
    query = lookalike.Query(picture, **{name: other})
    with lookalike.Index(desk / "index") as index:
        plain, changed = index.search(picture), index.search(query)
        assert plain != changed
        assert index.search(query, **{name: default}) == plain
        assert next(index.search_each(query, **{name: default})).hits == plain
        assert index.search(picture, **{name: other}) == changed


def test_every_front_gives_the_same_json(desk, tmp_path):
    (tmp_path / "synonyms.txt").write_text("egret, heron")
    where = "--index", desk / "index"
    with lookalike.Index(desk / "index") as index, serving(index) as client:
        hits = [hit.as_dict() for hit in index.search(text="egret", synonyms=["egret, heron"])]
        assert len(hits) == 6
        assert (
            client.get("/api/search", params={"text": "egret", "synonyms": "egret,heron"}).json()["hits"]
            == hits
        )
        assert run_json("search", "--text", "egret", "--synonyms", tmp_path / "synonyms.txt", *where) == hits
        named = {"text": "egret", "synonyms": str(tmp_path / "synonyms.txt")}
        assert client.get("/api/search", params=named).json()["hits"] == []  # A request never names a file.
        clusters = [cluster.as_dict() for cluster in index.cluster(3)]
        assert client.get("/api/clusters", params={"clusters": 3}).json()["clusters"] == clusters
        assert run_json("cluster", "-k", 3, *where) == clusters

"""`search --each`, and results in a shell."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from helpers import labelled_folder, run, run_json, save, scene

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture
def queries(tmp_path):
    """Seven new pictures, in the order of their paths, with a broken file and a text among them."""
    paths = [
        save(tmp_path / f"queries/{seed % 2}/{seed}.jpg", scene(700 + seed, kind=seed % 4))
        for seed in range(7)
    ]
    (tmp_path / "queries/0/3.jpg").write_bytes(paths[0].read_bytes()[:200])
    (tmp_path / "queries/notes.txt").write_text("no picture")
    return sorted(paths)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "lfcbirm", "k": 3, "explain": True},
        {"where": "folder=kind1", "any_orientation": True},
        {"unlike": scene(5), "region": (5, 5, 50, 40), "group_by": "folder", "cutoff": 0.9},
    ],
)
def test_the_answers_are_those_of_single_searches(collection, queries, tmp_path, options):
    index, paths = collection
    answers = index.search_each([paths[3], tmp_path / "queries", scene(1), paths[3]], **options)
    expected = [(str(path), path) for path in (paths[3], *queries)] + [
        (2, scene(1)),
        (str(paths[3]), paths[3]),
    ]
    assert [(each.query, each.hits) for each in answers] == [
        (name, index.search(image, **options)) for name, image in expected
    ]
    assert [skip.path for skip in answers.skipped] == [str(tmp_path / "queries/0/3.jpg")]


def test_any_number_of_pictures_stream_with_progress(collection, tmp_path, decodes, index):
    for seed in range(250):
        save(tmp_path / f"many/{seed:03}.bmp", scene(seed, 16, 16))
    index.add(collection[1][0].parent, "spy")
    decodes()
    steps = []
    answers = index.search_each(
        sorted((tmp_path / "many").iterdir()), progress=lambda *step: steps.append(step)
    )
    assert next(answers).query.endswith("000.bmp")
    assert decodes() < 250
    assert len(list(answers)) == 249
    assert [done for _, done, _ in steps] == list(range(251))


def test_a_wrong_call_fails_at_once(collection):
    index, paths = collection
    for arguments in (
        {"images": []},
        {"images": paths, "method": "gabor"},
        {"images": paths, "where": "no=1"},
    ):
        with pytest.raises(lookalike.LookalikeError):
            index.search_each(**arguments)


def test_the_command_names_what_it_cannot_read_and_goes_on(collection, queries, tmp_path):
    where = "--index", collection[0].folder
    done = run("search", tmp_path / "queries", tmp_path / "absent.png", "--each", "--json", "-k", 2, *where)
    answers = json.loads(done.stdout)
    assert [each["query"] for each in answers] == list(map(str, queries))
    assert answers[2] == {"query": str(queries[2]), "hits": run_json("search", queries[2], "-k", 2, *where)}
    assert all(name in done.stderr for name in ("0/3.jpg", "absent.png")) and "notes.txt" not in done.stderr
    table = run("search", *queries[:2], "--each", "-k", 1, *where).stdout.splitlines()
    assert (table[0], table[4]) == (str(queries[0]), str(queries[1]))
    assert answers[1]["hits"][0]["path"] in table[6]
    assert run("search", tmp_path / "absent.png", "--each", "--json", *where, status=1).stdout == "[]\n"


def raw(*arguments, **options):
    command = [sys.executable, "-m", "lookalike", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, **options)


def test_paths_are_the_bytes_that_name_the_files(index, tmp_path):
    names = [b"caf\xe9 \t.png", b"two\nlines.png"]
    paths = [save(tmp_path / "images" / os.fsdecode(name), scene(seed)) for seed, name in enumerate(names)]
    index.add(tmp_path / "images", "cld")
    search = "search", "-", "--index", index.folder, "--paths"
    picture = paths[0].read_bytes()
    assert raw(*search, "-0", input=picture).stdout == b"".join(os.fsencode(path) + b"\0" for path in paths)
    assert raw(*search, "-k", 1, input=picture).stdout == os.fsencode(paths[0]) + b"\n"
    refused = raw(*search, input=picture)
    assert (refused.returncode, b"lines.png" in refused.stdout, b"use -0" in refused.stderr) == (
        1,
        False,
        True,
    )
    assert b"empty" in raw(*search, input=b"").stderr


def test_copies_overwrite_nothing_and_are_not_made_twice(index, tmp_path):
    paths = labelled_folder(tmp_path / "images", classes=3, each=1)  # All three are called 00.png.
    index.add(tmp_path / "images", "cld")
    mine = save(tmp_path / "found/00.png", scene(77)).read_bytes()
    for _ in range(2):
        run("search", paths[1], "--copy-to", tmp_path / "found", "--index", index.folder)
        found = {file.name: file.read_bytes() for file in (tmp_path / "found").iterdir()}
        assert sorted(found.values()) == sorted([mine, *(path.read_bytes() for path in paths)])
        assert (found["00.png"], found["00-2.png"]) == (mine, paths[1].read_bytes())
    assert (tmp_path / "found/00-2.png").stat().st_mtime_ns == paths[1].stat().st_mtime_ns
    run("search", *paths[:2], "--each", "-k", 1, "--copy-to", tmp_path / "each", "--index", index.folder)
    assert [(tmp_path / f"each/{name}/00.png").read_bytes() for name in ("00", "00-2")] == [
        path.read_bytes() for path in paths[:2]
    ]


def test_a_copy_that_fails_leaves_no_half(index, tmp_path, monkeypatch):
    def full(source, target):
        target.write(b"half")
        raise OSError(28, "No space left on device")

    index.add(labelled_folder(tmp_path / "images", classes=1)[0].parent, "cld")
    monkeypatch.setattr(shutil, "copyfileobj", full)
    with pytest.raises(lookalike.LookalikeError, match="No space"):
        index.search(scene(0)).copy_to(tmp_path / "found")
    assert not list((tmp_path / "found").iterdir())


def test_a_closed_pipe_ends_the_command_quietly(collection):
    index, paths = collection
    command = [sys.executable, "-m", "lookalike", "search", *paths * 10, "--each", "--index", index.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""

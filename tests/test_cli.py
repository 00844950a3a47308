import os
import pty
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import labelled_folder, run, run_json, save, scene
from PIL import Image

import lookalike


def test_index_search_info_and_remove(tmp_path):
    paths = labelled_folder(tmp_path / "images")
    (tmp_path / "images/empty.jpg").touch()
    report = run_json("index", "images", "--method", "classic", cwd=tmp_path)
    assert [report[name] for name in ("added", "updated", "unchanged", "missing")] == [18, 0, 0, 0]
    assert [skip["path"] for skip in report["skipped"]] == [str(tmp_path / "images/empty.jpg")]
    hits = run_json("search", "images/kind1/02.png", "-k", 3, "--explain", cwd=tmp_path)
    assert (len(hits), hits[0]["path"], hits[0]["metadata"]["width"]) == (3, str(paths[8]), 96)
    assert list(hits[1]["contributions"]) == ["hsv", "correlogram", "lbp", "gradients", "layout"]
    table = run("search", paths[8], "-k", 3, "--show", "Format").stdout.splitlines()
    assert [line.split()[-2:] for line in table[1:]] == [[hit["path"], "PNG"] for hit in hits]
    assert run("remove", paths[0].parent).stdout == "Removed 6 images from the index.\n"
    assert run_json("info")["images"] == 12
    assert "classic (the default)" in run("info", "--check").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "remedy"),
    [
        (["search", "{image}", "--index", "{tmp}/absent"], 1, "lookalike index FOLDER"),
        (["search", "{image}", "--method", "cedx"], 2, "lookalike methods"),
        (["search", "{image}", "--method", "gabor"], 1, "lookalike index --method gabor"),
        (["search", __file__], 1, "not an image"),
        (["search", "{tmp}/absent.jpg"], 1, "absent.jpg"),
        (["search", "{tmp}"], 1, "no picture to search with"),
        (["search"], 2, "Give an image"),
        (["search", "{image}", "--region", "1,2"], 2, "X,Y,W,H"),
        (["search", "{image}", "--sheet", "{image}"], 2, "destroy"),
        (["search", "{image}", "--sheet", "{tmp}/absent/a.png"], 1, "Cannot write"),
        (["index", "{tmp}/absent"], 1, "no folder"),
        (["index", "{tmp}", "--workers", "0"], 2, "workers"),
        (["index", "{tmp}", "--method", "cld", "--index", "{image}"], 1, "Cannot write the index"),
        (["describe", __file__, "--method", "cedd"], 1, "test_cli.py"),
        (["quantize", "{image}", "{tmp}/out.png", "--method", "cedd"], 2, "otsu"),
        (["compare", "{image}", "{image}", "--method", "classic", "--index", "{tmp}/absent"], 1, "--index"),
    ],
)
def test_a_mistake_gets_one_line_with_the_remedy(
    collection, tmp_path, monkeypatch, arguments, status, remedy
):
    index, paths = collection
    monkeypatch.setenv("LOOKALIKE_INDEX", str(index.folder))
    done = run(*(each.format(image=paths[0], tmp=tmp_path) for each in arguments), status=status)
    (line,) = [line for line in done.stderr.splitlines() if not line.startswith("Compiling")]
    assert remedy in line
    assert done.stdout == ""
    assert not (tmp_path / "absent").exists()


def test_names_stay_text_in_the_terminal_and_on_the_sheet(tmp_path):
    odd = save(
        tmp_path / "images" / os.fsdecode(b"\x1b[31m[bold]\xe9\n.png"),
        np.full((20, 30, 3), (255, 0, 255), "B"),
    )
    run("index", odd.parent, "--method", "cld")
    assert run("search", odd, "--sheet", tmp_path / "sheet.png").stdout.endswith(
        "\\x1b[31m[bold]\\udce9\\n.png\n"
    )
    assert run_json("search", odd)[0]["path"] == str(odd)
    with Image.open(tmp_path / "sheet.png") as sheet:
        magenta = (np.asarray(sheet) == (255, 0, 255)).all(axis=2)
    assert magenta.sum() == 2 * 220 * 147


def test_a_terminal_gets_a_bar_with_rate_and_time_left(tmp_path, decodes):
    labelled_folder(tmp_path / "images")
    reading, writing = pty.openpty()
    command = [sys.executable, "-m", "lookalike", "index", tmp_path / "images", "--method", "spy(pause=0.1)"]
    shown = b""
    with subprocess.Popen([*command, "--workers", "1"], stderr=writing, env=os.environ | {"TERM": "xterm"}):
        while not re.search(rb"Indexing[^\r\n]*18/18", shown):
            shown += os.read(reading, 65536)
    os.close(reading), os.close(writing)
    assert re.search(rb"/s, 0:00:\d\d left", shown)


def test_describe_and_methods(collection):
    index, paths = collection
    expected = lookalike.describe(lookalike.read_image(paths[0]), "csd(bins=32)").tolist()
    assert run_json("describe", paths[0], "--method", "csd(bins=32)") == expected
    embedded = run("describe", paths[0], "--method", "classic", "--index", index.folder).stdout.split()
    assert np.linalg.norm(np.array(embedded, float)) == pytest.approx(1, abs=1e-4)
    assert {each["name"]: each for each in run_json("methods")}["cedd"]["size"] == 144
    assert "2*ehd + csd(bins=32) + cedd" in run("methods").stdout


def test_compare(collection, tmp_path):
    index, paths = collection
    dark, light = (save(tmp_path / f"{v}.png", np.full((v, v, 3), v, np.uint8)) for v in (100, 110))
    done = run("compare", dark, light)
    assert [line.split()[-1] for line in done.stdout.splitlines()] == [
        "100.0000",
        "10.0000",
        "28.1308",
        "0.9900",
    ]
    assert "Resized" in done.stderr
    assert run_json("compare", dark, dark)["psnr"] == "inf"
    for method in ("cedd", "lfcbirm", "classic"):
        hit = index.search(paths[0], method=method)[4]
        found = index.compare(paths[0], hit.path, method)
        assert found["distances"] == {method: pytest.approx(hit.distance, abs=1e-5)}


def test_quantize(tmp_path):
    image = save(tmp_path / "in.png", scene(1))
    values = run_json(
        "quantize", image, tmp_path / "out.png", "--method", "snn", "--plot", tmp_path / "spikes.png"
    )
    assert len(values["thresholds"]["red"]) == 3
    assert len(np.unique(lookalike.read_image(tmp_path / "out.png")[..., 0])) <= 4
    assert (tmp_path / "spikes.png").stat().st_size > 10_000
    assert "means" in run("quantize", image, tmp_path / "part.png", "--method", "pbc(clusters=2)").stdout
    assert np.array_equal(sum(lookalike.read_image(tmp_path / f"part-{n}.png") for n in (1, 2)), scene(1))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "lookalike", "search", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "cv2", "PIL", "numpy"}


def test_the_first_run_says_that_it_compiles_and_the_second_does_not(tmp_path):
    labelled_folder(tmp_path / "images")
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    said = [
        run("index", tmp_path / "images", "--method", "cld", "--index", tmp_path / n, env=env) for n in "ab"
    ]
    assert [done.stderr.count("Compiling") for done in said] == [1, 0]


def test_a_small_classic_search_loads_nothing_that_it_does_not_need(collection, tmp_path):
    script = """
import atexit, sys
from lookalike.cli import main
@atexit.register
def check():
    loaded = {"scipy.linalg", "faiss", "onnxruntime", "matplotlib"} & set(sys.modules)
    import scipy.linalg.cython_blas
    print("loaded" if loaded else "spared")
main()
"""
    query = save(tmp_path / "query.png", scene(99))
    command = [sys.executable, "-c", script, "search", query, "--index", collection[0].folder]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith("spared\n")

"""`lookalike evaluate`, `lookalike papers` and the table of descriptors, as a user runs them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SHARED, labelled_folder, needs_shared, run, run_json, save, scene
from PIL import Image

import lookalike
from lookalike.evaluation.papers import reproduce


def test_a_folder_is_evaluated_in_a_temporary_index(tmp_path):
    labelled_folder(tmp_path / "images")
    (scratch := tmp_path / "scratch").mkdir()
    arguments = ["evaluate", tmp_path / "images", "--method", "hsv", "--method", "2*ehd+cld"]
    results = run_json(*arguments, env=os.environ | {"TMPDIR": str(scratch)})
    assert list(results) == ["hsv", "2*ehd+cld"]
    assert results["hsv"]["P@20"] == pytest.approx(5 / 20) and results["hsv"]["mAP"] > 0.9
    assert not (tmp_path / "default.index").exists() and not any(scratch.iterdir())


def test_only_the_given_folders_count_in_a_kept_index(index, tmp_path):
    labelled_folder(tmp_path / "other", classes=1)
    index.add(tmp_path / "other", "hsv", workers=1)
    paths = [save(tmp_path / f"flat/{n}.png", scene(n, kind=n % 2)) for n in range(6)]
    rows = [f"{path.name},{'ab'[n % 2]}" for n, path in enumerate(paths)]
    (table := tmp_path / "table.csv").write_text("\n".join(["file,kind", *rows]))
    arguments = ["evaluate", tmp_path / "flat", "--index", index.folder]
    assert "two classes" in run(*arguments, status=1).stderr
    result = run_json(*arguments, "--metadata", table, "--labels", "kind")["hsv"]
    assert (result["images"], list(result["classes"]), len(index)) == (6, ["a", "b"], 12)


def test_words_never_meet_a_column_of_labels(tmp_path):
    paths = labelled_folder(tmp_path / "images", classes=2, each=3)
    rows = [f"{path.parent.name}/{path.name},{path.parent.name},view {path.stem}" for path in paths]
    (table := tmp_path / "table.csv").write_text("\n".join(["file,label,caption", *rows]))
    with lookalike.Index(tmp_path / "kept") as index:
        index.add(tmp_path / "images", "hsv", metadata=table, workers=1)
        with pytest.raises(lookalike.LookalikeError, match="--text-columns caption"):
            index.evaluate(text_column="caption")
    arguments = ["--index", index.folder, "--metadata", table, "--text-column", "caption"]
    assert run_json("evaluate", tmp_path / "images", *arguments)["hsv"]["queries"] == 6


def test_the_table_csv_and_plots(collection, tmp_path):
    index, _ = collection
    files = ["--csv", tmp_path / "a.csv", "--plot", tmp_path / "a.png", "--plot-pr", tmp_path / "a.svg"]
    methods = ["--method", "ehd", "--method", "classic"]
    printed = run("evaluate", "--index", index.folder, *methods, "-k", 5, "--per-class", *files).stdout
    rows, results = [line.split() for line in printed.splitlines()], index.evaluate(["ehd", "classic"], k=5)
    names = ["P@5", "R@5", "F@5", "fallout@5", "mAP"]
    assert ["method", *names] in rows
    assert ["ehd", *(f"{100 * results['ehd'][name]:.2f}" for name in names)] in rows
    assert [
        "kind3",
        "12",
        "ehd",
        *(f"{100 * results['ehd']['classes']['kind3'][name]:.2f}" for name in names),
    ] in rows
    assert f"{100 * (results['classic']['mAP'] - results['ehd']['mAP']):+.2f}  0.0001" in printed
    assert "classic,kind3,12,P@5," in (tmp_path / "a.csv").read_text()
    assert f"ehd (mAP {100 * results['ehd']['mAP']:.1f})" in (tmp_path / "a.svg").read_text()
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.width > 1200


def test_a_plot_never_replaces_an_image(collection):
    index, paths = collection
    before = paths[0].read_bytes()
    assert "destroy" in run("evaluate", "--index", index.folder, "--plot", paths[0], status=2).stderr
    assert paths[0].read_bytes() == before


@pytest.mark.parametrize(
    "wrong",
    [
        ["--method", "hsv", "--plot", "a.gif"],
        ["--method", "hsv", "--distance", "far"],
        ["--method", "classic", "--distance", "l1"],
    ],
)
def test_a_wrong_call_fails_before_indexing(tmp_path, wrong):
    picture = labelled_folder(tmp_path / "images", each=1)[0]
    picture.write_bytes(picture.read_bytes()[:80])  # Indexing would report it.
    assert len(run("evaluate", tmp_path / "images", *wrong, status=2).stderr.splitlines()) == 1


def test_papers_sets_published_figures_beside_measured_ones(index, tmp_path):
    labelled_folder(tmp_path / "images")
    arguments = ["papers", tmp_path / "images", "--index", index.folder]
    tables, printed = run_json(*arguments), run(*arguments)
    assert len(tables["snn-table-2"]["methods"]) == 6 and "not comparable" in printed.stderr
    row = tables["snn-table-2"]["methods"]["snn(distance=cosine)"]
    assert row["paper"]["P@10"] == 0.6327
    assert row["counted"]["P@10"] == index.evaluate("snn", distance="cosine", count_query=True)["snn"]["P@10"]
    assert (
        tables["lfcbirm"]["methods"]["cld > fcth"]["left_out"]["mAP"]
        == index.evaluate("cld>fcth")["cld>fcth"]["mAP"]
    )
    assert ["otsu", "paper", "64.86", "6.49"] in [line.split() for line in printed.stdout.splitlines()]


def test_papers_knows_the_classes_of_a_flat_corel_folder(index, tmp_path):
    for number in range(1000):
        save(tmp_path / f"flat/{number}.jpg", scene(number, 16, 16, kind=number // 100))
    index.add(tmp_path / "flat", "snn", workers=1)

    def by_snn(methods, **options):
        return dict.fromkeys(methods, index.evaluate("snn", sample=20, **options)["snn"])

    row = reproduce(by_snn, tmp_path / "flat")["snn-table-3"]["methods"]["snn"]
    assert row["counted"]["P@10"] > 0.6
    assert row["counted"]["R@10"] == pytest.approx(row["counted"]["P@10"] / 10)


@needs_shared
def test_snn_reaches_its_papers_precision():
    arguments = ["--method", "snn", "--distance", "canberra", "--count-query"]
    assert run_json("evaluate", SHARED / "data/corel1k", *arguments)["snn"]["P@10"] >= 0.7003


def test_the_table_of_descriptors(tmp_path):
    paths = labelled_folder(tmp_path / "set", classes=2, each=4)
    rows = [f"{path.parent.name}/{path.name},c{n // 2}" for n, path in enumerate(paths)]
    (tmp_path / "set/metadata.csv").write_text("\n".join(["file,case", *rows]))
    script = Path(__file__).parents[1] / "benchmarks/descriptor_table.py"
    done = subprocess.run(
        [sys.executable, script, tmp_path / "set"], capture_output=True, text=True, check=True
    )
    table = {
        cells[1]: cells[2:-1]
        for line in done.stdout.splitlines()
        if (cells := line.replace(" ", "").split("|"))
    }
    assert table["`cedd`"][:2] == ["texture", "144"] and table["`cedd`"][-1] == "20.0"
    assert "`dino`" not in table

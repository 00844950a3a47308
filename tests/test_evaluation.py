"""Evaluating an index: the same rankings as `search`, and the rules on what counts."""

import csv
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import pytrec_eval
from helpers import labelled_folder, save, scene

import lookalike
from lookalike import LookalikeError, UsageError

METHODS = ["classic", "cedd", "2*ehd + cld", "ehd > cedd"]


def read_run(folder, number=1):
    """Each query's images, best first."""
    (path,) = folder.glob(f"{number}-*.run")
    with path.open() as lines:
        run = pytrec_eval.parse_run(lines)
    return {query: sorted(scores, key=scores.get, reverse=True) for query, scores in run.items()}


def short(path):
    return "/".join(Path(path).parts[-2:])


@pytest.fixture(scope="module")
def annotated(tmp_path_factory):
    """3 kinds of 6 pictures. Each pair is a case, and two pictures have no organ."""
    folder = tmp_path_factory.mktemp("tabled")
    paths = labelled_folder(folder / "images")
    with (folder / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["file", "case", "organ", "caption", "site"]]
            + [
                [
                    short(path),
                    f"c{n // 2}",
                    "" if n < 2 else "=lung" if n % 3 else "liver",
                    f"word{n % 5}",
                    "x",
                ]
                for n, path in enumerate(paths)
            ]
        )
    with lookalike.Index(folder / "index") as index:
        index.add(
            folder / "images", "classic", metadata=folder / "table.csv", text_columns=["caption"], workers=1
        )
        yield index, paths


@pytest.mark.parametrize("count_query", [False, True])
def test_rankings_are_those_of_search(collection, tmp_path, count_query):
    index, paths = collection
    index.evaluate(METHODS, count_query=count_query, write_trec=tmp_path)
    for number, method in enumerate(METHODS, 1):
        run = read_run(tmp_path, number)
        for path in paths[::5]:
            listed = [short(hit.path) for hit in index.search(path, len(paths), method=method)]
            assert run[short(path)] == (listed if count_query else listed[1:])


def test_cases_filters_and_words_rank_as_in_search(annotated, tmp_path):
    index, paths = annotated
    options = {"exclude_same": "case", "where": "case!=c8"}
    index.evaluate(text_column="caption", write_trec=tmp_path / "words", **options)
    index.evaluate(write_trec=tmp_path / "plain", **options)
    run = read_run(tmp_path / "words")
    assert run != read_run(tmp_path / "plain")
    assert len(run) == 16
    for n, path in enumerate(paths[:16]):
        assert run[short(path)] == [
            short(hit.path) for hit in index.search(path, 99, text=f"word{n % 5}", **options)
        ]


def test_means_equal_pytrec_eval_overall_and_by_class(collection, tmp_path):
    result = collection[0].evaluate("ehd", k=[5, 100], write_trec=tmp_path)["ehd"]
    with (tmp_path / "qrels.txt").open() as qrels, (tmp_path / "1-ehd.run").open() as run:
        judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"P", "recall", "map"})
        theirs = judge.evaluate(pytrec_eval.parse_run(run))
    assert 0.2 < result["mAP"] < 0.9
    for means, prefix in [(result, ""), (result["classes"]["kind2"], "kind2/")]:
        rows = [row for query, row in theirs.items() if query.startswith(prefix)]
        assert means["queries"] == len(rows)
        for ours, name in [
            ("P@5", "P_5"),
            ("P@20", "P_20"),
            ("P@100", "P_100"),
            ("R@10", "recall_10"),
            ("mAP", "map"),
        ]:
            assert means[ours] == pytest.approx(np.mean([row[name] for row in rows]))
    assert result["curves"]["precision"][4] == pytest.approx(result["P@5"])


def test_keys_are_the_methods_as_typed(collection):
    index, _ = collection
    assert list(index.evaluate()) == ["classic"]
    assert list(index.evaluate(["2*EHD  +cld", "cedd"])) == ["2*EHD  +cld", "cedd"]
    several = index.evaluate("cedd", distance=["l1", "chebyshev"])
    assert list(several) == ["cedd(distance=l1)", "cedd(distance=chebyshev)"]
    assert (
        index.evaluate("cedd", distance="chebyshev")["cedd"]["mAP"]
        == several["cedd(distance=chebyshev)"]["mAP"]
    )
    assert several["cedd(distance=l1)"]["mAP"] != several["cedd(distance=chebyshev)"]["mAP"]


def test_methods_are_tested_against_the_first(collection):
    results = collection[0].evaluate(["ehd", "classic", "EHD"])
    better = results["classic"]["versus"]["ehd"]["mAP"]
    assert better["difference"] == pytest.approx(results["classic"]["mAP"] - results["ehd"]["mAP"])
    assert 0 < better["interval"][0] < better["difference"] < better["interval"][1] and better["p"] < 0.001
    assert results["EHD"]["versus"]["ehd"]["mAP"] == {"difference": 0, "interval": [0, 0], "p": 1}
    low, high = results["ehd"]["intervals"]["mAP"]
    assert low < results["ehd"]["mAP"] < high


def test_a_sample_is_seeded(collection):
    first, again, other = (collection[0].evaluate("ehd", sample=9, seed=seed)["ehd"] for seed in (1, 1, 2))
    assert first == again and first["mAP"] != other["mAP"]
    assert (first["queries"], first["images"]) == (9, 48)
    assert collection[0].evaluate("ehd", sample=999)["ehd"]["queries"] == 48


def test_copies_count_as_files_but_leave_with_their_query(index, tmp_path):
    first, *_, last = labelled_folder(tmp_path / "images", classes=2, each=2)
    shutil.copy(first, first.with_name("a copy.png"))
    shutil.copy(last, last.parent.with_name("kind0") / "misfiled.png")
    index.add(tmp_path / "images", "hsv", workers=1)
    results = index.evaluate(write_trec=tmp_path / "out")
    run = read_run(tmp_path / "out")
    assert sorted(run["kind0/00.png"]) == [
        "kind0/01.png",
        "kind0/misfiled.png",
        "kind1/00.png",
        "kind1/01.png",
    ]
    assert run["kind0/01.png"][:2] == ["kind0/00.png", "kind0/a%20copy.png"]
    assert run["kind1/00.png"][:2] == ["kind0/misfiled.png", "kind1/01.png"]
    assert results["hsv"]["R@10"] == 1 and results["hsv"]["queries"] == 6
    assert any("copies" in note and "4 of 6" in note for note in results.notes)
    index.evaluate(count_query=True, write_trec=tmp_path / "out")
    counted = read_run(tmp_path / "out")
    for path in (first, first.with_name("a copy.png"), last):
        listed = [short(hit.path).replace(" ", "%20") for hit in index.search(path)]
        assert counted[listed[0]] == listed


def test_labels_from_a_column_and_images_without_one(annotated, tmp_path):
    results = annotated[0].evaluate(labels="Organ")
    assert {label: each["queries"] for label, each in results["classic"]["classes"].items()} == {
        "=lung": 11,
        "liver": 5,
    }
    assert results["classic"]["classes"]["liver"]["P@100"] == pytest.approx(0.04)
    assert "no organ: 2 of 18" in results.notes[0] and "only 15 candidates" in results.notes[1]
    results.save_csv(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        values = {(row["class"], row["measure"]): float(row["value"]) for row in csv.DictReader(file)}
    assert values["", "mAP"] == results["classic"]["mAP"]
    assert values["'=lung", "P@10"] == results["classic"]["classes"]["=lung"]["P@10"]


def test_counting_the_query_still_leaves_out_its_case(annotated, tmp_path):
    annotated[0].evaluate(exclude_same="case", count_query=True, write_trec=tmp_path)
    listed = read_run(tmp_path)["kind0/00.png"]
    assert listed[0] == "kind0/00.png" and len(listed) == 17 and "kind0/01.png" not in listed


def test_a_class_of_one_image_is_searched_among_but_is_in_no_mean(index, tmp_path):
    labelled_folder(tmp_path / "images", classes=1, each=3)
    save(tmp_path / "images/alone/0.png", scene(7))
    index.add(tmp_path / "images", "hsv", workers=1)
    results = index.evaluate()
    assert (results["hsv"]["queries"], results["hsv"]["unanswerable"], results["hsv"]["images"]) == (3, 1, 4)
    assert "alone" in results.notes[0] and "1 of 4" in results.notes[0]


def test_queries_from_a_folder_that_is_not_indexed(collection, tmp_path):
    index, paths = collection
    fresh = save(tmp_path / "queries/kind1/new.png", scene(999, kind=1))
    shutil.copy(paths[12], fresh.with_name("copy.png"))
    fresh.with_name("cut.png").write_bytes(fresh.read_bytes()[:80])
    fresh.with_name("notes.txt").write_text("no picture")
    results = index.evaluate("classic", queries=tmp_path / "queries", write_trec=tmp_path)
    run = read_run(tmp_path)
    assert run["new.png"] == [short(hit.path) for hit in index.search(fresh, 48)]
    assert run["copy.png"] == [short(hit.path) for hit in index.search(paths[12], 48)][1:]
    assert results["classic"]["classes"]["kind1"]["queries"] == results["classic"]["queries"] == 2
    assert sum("cut.png" in note for note in results.notes) == 1 and len(index) == 48


def test_indexed_queries_are_no_candidates(annotated):
    index, paths = annotated
    result = index.evaluate(labels="organ", queries=paths[-1].parent)["classic"]
    assert (result["queries"], result["images"]) == (6, 10)


def test_written_trec_files_read_back(collection, tmp_path):
    index, _ = collection
    direct = index.evaluate("ehd", write_trec=tmp_path)["ehd"]
    run = str(tmp_path / "1-ehd.run")
    assert index.evaluate(qrels=tmp_path / "qrels.txt", runs=run) == {run: direct}
    with pytest.raises(LookalikeError, match="would destroy"):
        index.evaluate("ehd", qrels=tmp_path / "qrels.txt", write_trec=tmp_path)
    assert index.evaluate(runs=run)[run] == direct


def test_a_foreign_run_scores_as_in_pytrec_eval(collection, tmp_path):
    index, paths = collection
    random, names = np.random.default_rng(0), [short(path).removesuffix(".png") for path in paths]
    qrels = {query: {name: int(random.integers(0, 3)) for name in names[5:25]} for query in names[:4]}
    run = {query: {name: float(random.integers(4)) for name in names[10:40]} for query in names[:3]}
    lines = [f"{query}\t0\t{name}\t{grade}" for query in qrels for name, grade in qrels[query].items()]
    (tmp_path / "qrels").write_text("\r\n".join(lines) + "\r\n\r\n", encoding="utf-8-sig")
    lines = [f"{query} Q0 {name} 0 {score} t" for query in run for name, score in run[query].items()]
    (tmp_path / "run").write_text("\n".join([*lines, "elsewhere Q0 kind0/01 1 1 t"]))
    results = index.evaluate(qrels=tmp_path / "qrels", runs=tmp_path / "run")
    theirs = pytrec_eval.RelevanceEvaluator(qrels, {"map", "P"}).evaluate(run).values()
    for ours, name in [("mAP", "map"), ("P@10", "P_10")]:
        assert results[str(tmp_path / "run")][ours] == pytest.approx(sum(row[name] for row in theirs) / 4)
    assert "elsewhere" in results.notes[0] and "score 0: 1 of 4" in results.notes[1]


@pytest.mark.parametrize(
    ("option", "data", "message"),
    [
        ("qrels", b"kind0/00 0 kind0/01\n", "line 1 .* QUERY 0 IMAGE RELEVANCE"),
        ("qrels", b"kind0/00 0 01.png 1\n", "could be .*kind0.* or .*kind1"),
        ("qrels", b"a 0 b 1\n", "No line"),
        ("qrels", b"kind0/00 0 kind0/01 0\n", "No query has a relevant image"),
        ("qrels", "kind0/00 0 kind0/01 1".encode("utf-16"), "encoding"),
        ("runs", b"\nkind0/00 Q0 kind0/01 1 nan t\n", "line 2"),
        ("runs", b"kind0/00 Q0 kind0/01 1 1 t\n" * 2, "twice"),
    ],
)
def test_bad_trec_files(collection, tmp_path, option, data, message):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(LookalikeError, match=message):
        collection[0].evaluate("ehd", **{option: tmp_path / "file"})


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"labels": "site"}, LookalikeError, "same site, 'x'.*two classes"),
        ({"where": "folder=kind0"}, LookalikeError, "same folder, 'kind0'"),
        ({"labels": "nope"}, UsageError, "No image has a field 'nope'"),
        ({"labels": "organ", "where": "case=c0"}, LookalikeError, "None of the images has .*organ"),
        ({"labels": "case", "exclude_same": "case"}, LookalikeError, "its label and another case"),
        ({"where": "case=none"}, LookalikeError, "No indexed image is left"),
        ({"labels": "organ", "text_column": "Organ"}, UsageError, "its own label"),
        ({"method": "gabor"}, LookalikeError, "lookalike index --method gabor"),
        ({"distance": "l1"}, UsageError, "lone descriptor"),
        ({"queries": "no such folder"}, LookalikeError, "There is no folder"),
        ({"qrels": "no such file"}, LookalikeError, "Cannot read"),
        ({"k": 0}, UsageError, "k must"),
        ({"sample": 0}, UsageError, "sample"),
    ],
)
def test_clear_messages(annotated, options, error, message):
    with pytest.raises(error, match=message):
        annotated[0].evaluate(**options)


def test_memory_is_below_a_byte_for_each_pair(index, tmp_path, monkeypatch):
    from lookalike import uncertainty

    monkeypatch.setattr(uncertainty, "BUFFER_SIZE", 1 << 14)  # Its fixed buffer would hide the rest.
    count, random = 2000, np.random.default_rng(0)
    for number in range(count):
        save(tmp_path / f"images/{number % 2}/{number}.bmp", random.integers(0, 256, (2, 2, 3), np.uint8))
    index.add(tmp_path / "images", "moments", workers=1)
    index.evaluate(sample=1)
    tracemalloc.start()
    result = index.evaluate(k=10)["moments"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result["queries"] == count and peak < count**2

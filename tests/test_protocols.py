"""Researchers' protocols: images to ignore, boxes, chosen queries, queries without an answer, Oxford and Paris."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
import pytrec_eval
from containers import hugging_face, pack, pictures, png
from helpers import labelled_folder, run, save, scene
from PIL import Image
from test_evaluation import read_run, short

from lookalike import EvaluationOptions, LookalikeError


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def run_of(**rankings):
    return "".join(
        f"{query} Q0 {image} 0 {-place} t\n"
        for query, images in rankings.items()
        for place, image in enumerate(images.split())
    )


def trec_eval(folder):
    (path,) = folder.glob("1-*.run")
    with (folder / "qrels.txt").open() as qrels, path.open() as lines:
        judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"map", "success"})
        rows = judge.evaluate(pytrec_eval.parse_run(lines)).values()
    return pytest.approx([np.mean([row[name] for row in rows]) for name in ("map", "success_1")])


OXFORD = {
    "gt/tower_1_query.txt": "oxc1_kind0/00 70.4 35.6 90.5 64.0\n",
    "gt/tower_1_good.txt": "kind0/00\r\nkind0/01\r\n",
    "gt/tower_1_ok.txt": "kind0/02",
    "gt/tower_1_junk.txt": "kind0/03\n",
    "gt/tower_2_query.txt": "kind0/00 0 0 96 30\n",
    "gt/tower_2_good.txt": "kind0/01\n",
    "gt/tower_2_ok.txt": "",
    "gt/tower_2_junk.txt": "",
}


def test_ignored_images_leave_a_run_as_if_it_had_never_listed_them(collection, tmp_path):
    index, paths = collection
    random, names = np.random.default_rng(0), list(map(short, paths))
    qrels = {query: {name: int(random.integers(-2, 3)) for name in names[5:35]} for query in names[:4]}
    scores = {query: {name: random.random() for name in names[10:40]} for query in qrels}
    write(
        tmp_path,
        {
            "qrels": "".join(f"{q} 0 {name} {grade}\n" for q in qrels for name, grade in qrels[q].items()),
            "run": "".join(
                f"{q} Q0 {name} 0 {score} t\n" for q in qrels for name, score in scores[q].items()
            ),
        },
    )
    results = index.evaluate("ehd", qrels=tmp_path / "qrels", runs=tmp_path / "run", write_trec=tmp_path)
    kept = {q: {name: each for name, each in scores[q].items() if qrels[q].get(name) != -1} for q in qrels}
    theirs = pytrec_eval.RelevanceEvaluator(qrels, {"map"}).evaluate(kept).values()
    assert results[str(tmp_path / "run")]["mAP"] == pytest.approx(np.mean([row["map"] for row in theirs]))
    listed = [short(hit.path) for hit in index.search(paths[0], 48, method="ehd")][1:]
    assert read_run(tmp_path)[names[0]] == [name for name in listed if qrels[names[0]].get(name) != -1]
    assert [results["ehd"]["mAP"], results["ehd"]["hit@1"]] == trec_eval(tmp_path)
    assert index.evaluate("ehd", qrels=tmp_path / "qrels.txt")["ehd"] == results["ehd"]


def test_oxford_checked_by_hand(collection, tmp_path):
    theirs = run_of(
        tower_1="kind0/00 kind0/03 kind1/00 kind0/02 kind1/01 kind0/01", tower_2="kind0/00 kind0/01"
    )
    write(tmp_path, OXFORD | {"run": theirs})
    results = collection[0].evaluate(qrels=tmp_path / "gt", runs=tmp_path / "run")
    (result,) = results.values()
    # Without the junk, the first has hits at 1, 3 and 5. The second does not list its own picture as good.
    first, second = ((1 + 1) / 2 + (1 / 2 + 2 / 3) / 2 + (2 / 4 + 3 / 5) / 2) / 3, (0 + 1 / 2) / 2
    assert result[results.main_measure] == pytest.approx((first + second) / 2)
    assert result["mAP"] == pytest.approx(((1 + 2 / 3 + 3 / 5) / 3 + 1 / 2) / 2)
    assert (result["hit@1"], list(result["classes"])) == (0.5, ["tower"])


def test_a_box_ranks_as_its_pixels_would_and_its_source_gets_no_favour(collection, tmp_path):
    index, paths = collection
    write(tmp_path, OXFORD)
    result = index.evaluate("ehd", qrels=tmp_path / "gt", write_trec=tmp_path)["ehd"]
    with Image.open(paths[0]) as picture:
        listed = [short(hit.path) for hit in index.search(picture.crop((70, 36, 90, 64)), 48, method="ehd")]
    assert listed[0] != "kind0/00.png"
    assert read_run(tmp_path)["tower_1"] == [name for name in listed if name != "kind0/03.png"]
    assert [result["mAP"], result["hit@1"]] == trec_eval(tmp_path)


def test_boxes_with_classes_find_the_pictures_that_have_such_a_box(collection, tmp_path):
    rows = [
        "kind0/00,cup,0,0,50,40",
        "kind0/00,dog,40,20,57,44",
        "kind1/00,Cup,5,5,30,30",
        "kind2/00,cup,5,5,9,9",
    ]
    write(tmp_path, {"boxes.csv": "\n".join(["file,object,x,y,width,height", *rows])})
    options = {"boxes": tmp_path / "boxes.csv"}
    result = collection[0].evaluate("ehd", labels="object", write_trec=tmp_path, **options)["ehd"]
    assert (result["queries"], result["unanswerable"], result["images"]) == (3, 1, 48)
    qrels = (tmp_path / "qrels.txt").read_text().splitlines()
    assert qrels[:2] == ["kind0/00.png#1 0 kind1/00.png 1", "kind0/00.png#1 0 kind2/00.png 1"]
    assert "kind0/00.png" not in read_run(tmp_path)["kind0/00.png#2"]
    assert (
        collection[0].evaluate("ehd", qrels=tmp_path / "qrels.txt", **options)["ehd"]["mAP"] == result["mAP"]
    )
    assert collection[0].evaluate("ehd", **options)["ehd"]["classes"]["kind0"]["queries"] == 2


def test_queries_by_a_condition_a_list_or_their_paths_are_no_candidates(collection, tmp_path):
    index, paths = collection
    write(tmp_path, {"list.txt": '\ufeffkind0/00\r\n\r\n"kind1/00.png"\r\nkind0/00.png\r\ngone\r\n'})
    by_list = index.evaluate("ehd", queries=tmp_path / "list.txt")
    assert by_list == index.evaluate("ehd", queries=[paths[0], paths[12]])
    assert (by_list["ehd"]["queries"], by_list["ehd"]["images"]) == (2, 46) and "gone" in by_list.notes[0]
    write(tmp_path, {"qrels": "00.png 0 kind1/01 1"})
    options = {"query_where": "folder=kind0", "qrels": tmp_path / "qrels"}
    assert index.evaluate("ehd", **options)["ehd"]["images"] == 36
    results = index.evaluate("ehd", where="folder=kind1", **options)
    assert results["ehd"]["images"] == 12 and "not asked: 11 of 12" in results.notes[0]


def test_queries_without_an_answer_count_in_gap_alone(collection, tmp_path):
    firsts = ["kind0/00 Q0 kind0/05 1 9 t", "kind0/01 Q0 kind0/05 1 8 t", "kind0/02 Q0 kind0/07 1 7 t"]
    truth = "photo,shows\nkind0/00.png,kind0/05.png\nkind0/01.png,\nkind0/02.png,kind0/06.png kind0/07.png\n"
    write(tmp_path, {"run": "\n".join(firsts), "truth.csv": truth})
    index, options = collection[0], {"qrels": tmp_path / "truth.csv"}
    results = index.evaluate("ehd", runs=tmp_path / "run", write_trec=tmp_path, **options)
    result = results[str(tmp_path / "run")]
    assert (result["queries"], result["unanswerable"], result["hit@1"], result["mAP"]) == (2, 1, 1, 0.75)
    assert result["GAP"] == pytest.approx((1 + 2 / 3) / 2)
    assert [results["ehd"]["mAP"], results["ehd"]["hit@1"]] == trec_eval(tmp_path)
    assert list(index.evaluate(runs=tmp_path / "1-ehd.run", **options).values()) == [results["ehd"]]


def test_gap_orders_by_the_scores_that_search_shows(collection):
    index, paths = collection
    firsts = sorted(
        ((index.search(path, 2, method="ehd")[1], path) for path in paths), key=lambda each: -each[0].score
    )
    scores = np.array([hit.score for hit, _ in firsts]).round(6)
    right = np.array([Path(hit.path).parent.name == path.parent.name for hit, path in firsts])
    expected = sum(right[scores >= score].mean() for score in scores[right]) / 48
    assert 0 < expected < right.mean()
    assert index.evaluate("ehd")["ehd"]["GAP"] == pytest.approx(expected, abs=1e-3)


def test_too_few_queries_give_no_interval_in_any_output(collection, tmp_path):
    write(tmp_path, OXFORD)
    methods = ["--method", "ehd", "--method", "cedd", "--csv", tmp_path / "a.csv"]
    done = run("evaluate", "--index", collection[0].folder, "--qrels", tmp_path / "gt", *methods)
    assert "query counted" in done.stdout and "no intervals" in done.stderr
    assert [line.split()[3] for line in done.stdout.splitlines() if line.startswith("mAP-trap")] == [
        "none"
    ] * 2
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert {row["low"] + row["high"] for row in csv.DictReader(file)} == {""}
    result = collection[0].evaluate(["ehd", "cedd"], sample=14)["cedd"]
    assert result["intervals"]["mAP"] is result["versus"]["ehd"]["mAP"]["interval"] is None


def shards(folder, members):
    samples = {}
    for number, (name, data) in enumerate(members.items()):
        fields = json.dumps({"site": name[4]}).encode()
        samples |= {f"{number}.png": data, f"{number}.cls": name[4].encode(), f"{number}.json": fields}
    pack(folder / "shard-000.tar", dict(list(samples.items())[:6]))
    return pack(folder / "shard-001.tar", dict(list(samples.items())[6:])).parent


@pytest.mark.parametrize(
    "container", [lambda path, members: hugging_face(path.with_suffix(".parquet"), members), shards]
)
def test_queries_in_containers_bring_their_labels_and_stay_out_of_the_index(
    index, tmp_path, inline_indexing, container
):
    unseen = {f"kind{kind}/new.png": png(900 + kind, kind) for kind in (2, 0, 1)}
    train, test = container(tmp_path / "train", pictures()), container(tmp_path / "test", unseen)
    index.add(train, "hsv", archives=EvaluationOptions(folders=train).has_shards)
    for _ in range(2):
        result = index.evaluate(queries=test)["hsv"]
        assert (result["queries"], len(result["classes"]), result["hit@1"], len(index)) == (3, 3, 1, 18)
    if container is shards:
        with pytest.raises(LookalikeError, match="its label and another site"):
            index.evaluate(queries=test, exclude_same="site")
    else:
        write(tmp_path / "loose", unseen)
        assert index.evaluate(queries=tmp_path / "loose")["hsv"] == result


def test_a_shell_pattern_cannot_put_shards_of_queries_into_the_gallery():
    EvaluationOptions(folders=["set-1.tar", "set-2.tar"], queries="set-0.tar")
    with pytest.raises(LookalikeError, match=r"test-1\.tar looks like a shard of the queries"):
        EvaluationOptions(folders=["train-0.tar", "test-1.tar"], queries="test-0.tar")


def test_learn_claims_no_gain_from_too_few_cases(index, tmp_path, inline_indexing):
    paths = labelled_folder(tmp_path / "images", classes=2, each=21)
    rows = [f"{short(path)},c{number // 3}" for number, path in enumerate(paths)]
    write(tmp_path, {"cases.csv": "\n".join(["file,case", *rows])})
    index.add(tmp_path / "images", "classic", metadata=tmp_path / "cases.csv")
    lesson = index.learn()
    assert (lesson.queries, lesson.interval, lesson.default) == (42, None, False)
    assert "fewer than 15" in lesson.verdict


def test_a_box_is_in_the_upright_picture(index, tmp_path, inline_indexing):
    tags, halves = Image.Exif(), [scene(kind, 64, 64, kind) for kind in (0, 1)]
    tags[0x0112] = 6
    save(tmp_path / "queries/a.jpg", np.rot90(np.hstack(halves)), exif=tags)
    for kind, half in enumerate(halves):
        save(tmp_path / f"images/{kind}.png", half)
    boxes = "query,file,x1,y1,x2,y2\nleft,a,0,0,64,64\nright,a,64,0,128,64"
    write(tmp_path, {"boxes.csv": boxes, "qrels": "left 0 0.png 1\nright 0 1.png 1"})
    index.add(tmp_path / "images", "hsv")
    result = index.evaluate(
        queries=tmp_path / "queries", boxes=tmp_path / "boxes.csv", qrels=tmp_path / "qrels"
    )
    assert (result["hsv"]["queries"], result["hsv"]["hit@1"]) == (2, 1)


BOXES = "file,x,y,width,height\n"


@pytest.mark.parametrize(
    ("option", "name", "data", "message"),
    [
        ("qrels", "gt/tower_1_query.txt", "", "tower_1_query.txt; it needs four numbers"),
        ("qrels", "gt/tower_1_query.txt", "kind0/00 1 2 nan 4", "four numbers"),
        ("qrels", "gt/tower_1_query.txt", "kind0/00 50 0 20 20", "is empty"),
        ("qrels", "gt/tower_1_query.txt", "kind0/00 0 0 1024 768", "not inside .* 96 × 64"),
        ("qrels", "gt/tower_1_query.txt", "oxc1_gone 0 0 9 9", "gone in .* is not among the images"),
        ("qrels", "gt/tower_3_query.txt", "kind0/00 0 0 9 9", "no .*tower_3_good.txt"),
        ("qrels", "gt/tower_1_ok.txt", "kind0/02".encode("utf-16"), "encoding"),
        ("qrels", "other/notes.txt", "", r"no \*_query.txt"),
        ("qrels", "a.csv", "query,image,grade\nkind0/00,kind0/01,1", "two columns"),
        ("qrels", "a.csv", "kind0/00,kind0/01\nkind0/02,kind0/03", "column names"),
        ("boxes", "a.csv", "file,left,top\nkind0/00,1,2", "x, y, width, height or x1"),
        ("boxes", "a.csv", BOXES + "kind0/00,1,2,,4", "row 2"),
        ("boxes", "a.csv", BOXES + "kind0/00,0.1,0.1,0.5,0.5", "fractions"),
        ("boxes", "a.csv", BOXES + "gone,1,2,3,4", "gone in row 2"),
        ("boxes", "a.csv", f"query,{BOXES}" + "q,kind0/00,1,2,3,4\n" * 2, "named twice"),
        ("queries", "a.txt", "gone", "No line"),
        ("queries", "a.csv", "kind0/00", "must end in .txt"),
    ],
)
def test_bad_ground_truth(collection, tmp_path, option, name, data, message):
    write(tmp_path, OXFORD | {name: data})
    with pytest.raises(LookalikeError, match=message):
        collection[0].evaluate("ehd", **{option: tmp_path / name.split("/")[0]})


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_files_are_checked_before_indexing_but_a_pipe_is_left_unread(tmp_path):
    write(tmp_path, {"qrels": "a 0 b"})
    with pytest.raises(LookalikeError, match="line 1"):
        EvaluationOptions(qrels=tmp_path / "qrels").check_files()
    os.mkfifo(tmp_path / "pipe")
    EvaluationOptions(qrels=tmp_path / "pipe").check_files()

"""`learn`, `label`, and what `evaluate` makes of `learned`."""

import csv
import os
import shutil

import cv2
import dicom_files
import numpy as np
import pytest
from helpers import SHARED, needs_shared, run, run_json, save, save_frames, scene

import lookalike
from lookalike import LookalikeError, UsageError
from lookalike.learning import learn, training

pytestmark = pytest.mark.usefixtures("inline_indexing")

MARKS = ["across", "down", "dots"]


def marked(seed, mark):
    """The class is a patch of texture, while the palette, which says nothing, is what strikes the eye."""
    pixels = scene(seed, kind=seed % 4)
    rows, columns = np.mgrid[:22, :26]
    pattern = {"across": rows, "down": columns, "dots": rows // 2 * 2 + columns}[mark] // 2 % 2
    pixels[:22, :26] = 255 * pattern[..., None]
    return pixels


def stranger(seed):
    """Of no class."""
    noise = np.random.default_rng(seed).integers(0, 256, (64, 96, 3), np.uint8)
    return cv2.GaussianBlur(noise, (3, 3), 0)


def classes_of(hits):
    return [os.path.basename(os.path.dirname(hit.path)) for hit in hits]


def write_table(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A folder and its index. Its table has labels of every awkward kind."""
    folder = tmp_path_factory.mktemp("learning")
    rng, rows = np.random.default_rng(0), []
    for seed in range(90):
        mark = MARKS[seed % 3]
        path = save(folder / "images" / mark / f"{seed:02}.png", marked(seed, mark))
        rows.append((path, rng.choice(MARKS), "same", f"n{seed}", mark if seed < 60 else "", f"w{seed // 6}"))
    for seed in range(6):
        save(folder / "images" / "unsorted" / f"stranger{seed}.png", stranger(seed))
        save(folder / "images" / f"loose{seed}.png", marked(200 + seed, MARKS[seed % 3]))
    table = write_table(folder / "table.csv", "file,random,constant,unique,some,ward", rows)
    with lookalike.Index(folder / "index") as index:
        index.add(folder / "images", ["classic", "cld"], metadata=table, workers=1)
    return folder


@pytest.fixture
def fresh(original, tmp_path):
    with lookalike.Index(shutil.copytree(original / "index", tmp_path / "index")) as index:
        yield index


@pytest.fixture(scope="module")
def taught(original, tmp_path_factory):
    """(index, lesson), shared: leave it as it is."""
    with lookalike.Index(
        shutil.copytree(original / "index", tmp_path_factory.mktemp("taught") / "index")
    ) as index:
        yield index, index.learn()


def test_the_printed_gain_is_what_new_pictures_get(taught):
    index, lesson = taught
    assert (lesson.classes, lesson.labelled, lesson.unlabelled, lesson.baseline) == (3, 90, 12, "classic")
    assert lesson.default and lesson.gain > 0.2
    assert index.search(scene(1)).method == index.info()["default_method"] == "learned"
    for method, printed in (("classic", lesson.before), (None, lesson.after)):
        found = [
            classes_of(
                index.search(marked(seed, MARKS[seed % 3]), method=method, where="constant=same")
            ).count(MARKS[seed % 3])
            for seed in range(300, 345)
        ]
        assert np.mean(found) / 10 == pytest.approx(printed, abs=0.08)


def test_a_picture_finds_itself_a_copy_its_original_and_a_stranger_its_likes(taught, original):
    index, _ = taught
    for path in sorted(original.glob("images/*/?1.png")):
        assert index.search(path, 1)[0].path == str(path)
        copy = cv2.resize(lookalike.read_image(path), (80, 54), interpolation=cv2.INTER_AREA)
        assert index.search(copy, 1)[0].path == str(path)
    assert classes_of(index.search(stranger(50), 6)) == ["unsorted"] * 6


def test_the_vectors_are_unit_and_the_explanation_sums_to_the_similarity(taught, original):
    index, _ = taught
    assert np.linalg.norm(index.vectors("learned", fitted=True).array, axis=1) == pytest.approx(1, abs=1e-5)
    hits = index.search(original / "images/down/01.png", 3, method="learned-embedding", explain=True)
    for hit in hits:
        assert hit.contributions["labels"] == pytest.approx(taught[1].class_weight)
        assert sum(hit.contributions.values()) == pytest.approx(hit.score, abs=1e-5)


def test_clusters_do_not_see_the_labels_unless_asked(taught, fresh):
    def members(index, method=None):
        return sorted(
            sorted(each.path for each in cluster.members) for cluster in index.cluster(4, method=method)
        )

    assert members(taught[0]) == members(fresh) != members(taught[0], "learned")


def test_label_names_the_class_and_is_unsure_of_strangers(taught, original, tmp_path):
    index, _ = taught
    found = {os.path.basename(each.path): each for each in index.label()}
    assert [found[f"loose{seed}.png"].label for seed in range(6)] == MARKS * 2
    assert {found[f"stranger{seed}.png"].label for seed in range(6)} == {"unsure"}
    assert len(found) == 12
    (by_path,) = index.label(original / "images/loose0.png")
    assert by_path.confidence == pytest.approx(found["loose0.png"].confidence, abs=1e-3)
    pages = save_frames(tmp_path / "new/pages.tif", [marked(seed, "dots") for seed in (400, 401, 402)])
    (tmp_path / "new/notes.txt").write_text("no picture")
    (tmp_path / "new/broken.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    new = index.label([tmp_path / "new", marked(403, "down")])
    assert [(each.path, each.label) for each in new] == [(str(pages), "dots"), (1, "down")]
    assert [os.path.basename(each.path) for each in new.skipped] == ["broken.png"]
    assert index.label(marked(403, "down"), min_confidence=1)[0].label == "unsure"


@needs_shared
def test_a_photograph_is_no_kind_of_scan(index):
    index.add(sorted(SHARED.glob("data/medical/mr_head_[cs]*")), "classic", workers=1)
    index.learn()
    photos = sorted(SHARED.glob("data/corel1k/*/*"))[::25]
    assert np.mean([each.label == "unsure" for each in index.label(photos)]) >= 0.95


def test_random_labels_gain_nothing_however_learned_is_reached(fresh):
    lesson = fresh.learn("random")
    assert not lesson.default and fresh.search(scene(1)).method == fresh.info()["default_method"] == "classic"
    methods = ["learned", "cld > learned", "learned-embedding + 0.1*cld"]
    results = fresh.evaluate(methods, labels="random", k=10)
    assert all(results[method]["P@10"] < 0.45 for method in methods)
    assert np.mean([each.label == "unsure" for each in fresh.label()]) == 1
    # In a real search, a labelled picture does find its label; so the figures above could have been wrong.
    found = [
        hit.metadata["random"]
        for entry in fresh.browse(where="random=dots")
        for hit in fresh.search(entry.id, 11, method="learned", where="constant=same")[1:]
    ]
    assert found.count("dots") / len(found) > 0.55


def test_evaluate_hides_copies_and_cases_too(index, tmp_path):
    """Labels are random, and a picture's only clue to its own is the others of its case, or its copies."""
    rng, rows = np.random.default_rng(0), []
    for case in range(36):
        name = "abc"[case % 3]
        for number in range(3):
            path = save(
                tmp_path / "images" / name / f"{case}-{number}.png", scene(10 * case + number, kind=case)
            )
            rows.append((path, case))
        pixels = scene(10 * case, kind=case)
        save(tmp_path / "copies" / name / f"{case}.jpg", pixels, quality=int(rng.integers(80, 95)))
    index.add(
        tmp_path / "images",
        "classic",
        metadata=write_table(tmp_path / "t.csv", "file,animal", rows),
        workers=1,
    )

    def gain(**options):
        results = index.evaluate(["classic", "learned"], k=10, **options)
        return results["learned"]["P@10"] - results["classic"]["P@10"]

    assert index.learn().gain > 0.4  # The column is not known to name cases, so they leak.
    assert gain(exclude_same="animal") < 0.2
    lesson = index.learn(exclude_same="animal")
    assert lesson.groups == ["animal"] and not lesson.default
    assert lesson.after == pytest.approx(index.evaluate("learned", exclude_same="animal")["learned"]["P@10"])
    assert gain(queries=tmp_path / "copies") < 0.2
    copies = sorted(tmp_path.glob("copies/*/*"))
    unguarded = [classes_of(index.search(path, method="learned")).count(path.parent.name) for path in copies]
    assert (
        np.mean(unguarded) / 10
        > index.evaluate("learned", queries=tmp_path / "copies")["learned"]["P@10"] + 0.1
    )


def test_evaluate_knows_an_outside_querys_study_by_its_header(index, tmp_path):
    for case in range(30):
        for number, folder in enumerate(["images"] * 3 + ["queries"]):
            pixels = scene(10 * case + number, kind=case)
            for root, study in {
                folder: case,
                folder.replace("queries", "strangers"): case + 100 * (number // 3),
            }.items():
                path = tmp_path / root / "abc"[case % 3] / f"{case}-{number}.dcm"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(dicom_files.file(pixels, StudyInstanceUID=f"1.2.{study}"))
    index.add(tmp_path / "images", "classic", workers=1)
    assert index.learn().groups == ["study"]
    same, other = (
        index.evaluate("learned", queries=tmp_path / name)["learned"]["P@10"]
        for name in ("queries", "strangers")
    )
    assert same < other - 0.05


def test_some_labels_suffice(fresh):
    lesson = fresh.learn("Some")
    assert (lesson.labels, lesson.labelled, lesson.unlabelled, lesson.default) == ("some", 60, 42, True)
    results = fresh.evaluate(["classic", "learned"], labels="folder", where="constant=same")
    assert results["learned"]["P@10"] > results["classic"]["P@10"] + 0.2


def test_awkward_labels_get_a_result_or_a_reason(fresh, monkeypatch):
    for call in (lambda: fresh.label(scene(1)), lambda: fresh.search(scene(1), method="learned")):
        with pytest.raises(UsageError, match="lookalike learn"):
            call()
    with pytest.raises(LookalikeError, match="same constant, 'same', and learning needs two"):
        fresh.learn("constant")
    with pytest.raises(UsageError, match="No image has a field 'absent'"):
        fresh.learn("absent")
    lesson = fresh.learn("unique")
    assert (lesson.classes, lesson.gain, lesson.default) == (90, None, False) and "Too few" in lesson.verdict
    assert fresh.label(marked(7, "down"))[0].likeliest == "n7"
    assert np.linalg.norm(fresh.vectors("learned", fitted=True).array, axis=1) == pytest.approx(1, abs=1e-5)
    assert fresh.learn(exclude_same="constant").gain is None
    with pytest.raises(UsageError, match="embed cannot take"):
        fresh.search(scene(1), method="embed(learned-embedding, cld)")
    with pytest.raises(UsageError, match="vectors to learn from"):
        fresh.learn(method="learned")
    monkeypatch.setattr(training, "MAX_CLASSES", 50)
    with pytest.raises(LookalikeError, match="90 classes, and at most 50"):
        fresh.learn("unique")
    assert fresh.info()["learned"]["labels"] == "folder"


def test_it_follows_files_and_tables_as_a_new_index_would(index, tmp_path, caplog):
    folder = tmp_path / "images"
    for seed in range(36):
        save(folder / MARKS[seed % 2] / f"{seed:02}.png", marked(seed, MARKS[seed % 2]))
    index.add(folder, "classic", workers=1)
    index.learn()
    for seed in range(40, 52):
        save(folder / "dots" / f"{seed}.png", marked(seed, "dots"))
    moved = shutil.move(folder / "across/00.png", folder / "down/00.png")
    (folder / "across/02.png").unlink()
    index.add(workers=1)
    assert index.label(marked(99, "dots"))[0].label == "dots"
    for hit in index.search(moved, 50, method="learned", explain=True):
        assert (hit.contributions["labels"] > 0.2) == (classes_of([hit]) == ["down"])
    followed, facts = index.vectors("learned", fitted=True).array, index.info()["learned"]
    with lookalike.Index(tmp_path / "other") as other:
        other.add(folder, "classic", workers=1)
        assert other.learn().as_dict() == facts
        assert other.vectors("learned", fitted=True).array == pytest.approx(followed, abs=1e-4)
    shutil.rmtree(index.folder / "derived")
    assert np.array_equal(index.vectors("learned", fitted=True).array, followed)

    def load(names):
        rows = [(path, names[MARKS.index(path.parent.name)]) for path in folder.glob("*/*")]
        index.add(metadata=write_table(tmp_path / "table.csv", "file,kind", rows), workers=1)

    load("xyz")
    index.learn("kind")
    load("xyw")
    assert index.label(marked(99, "dots"))[0].label == "w"
    load("xxx")
    assert "is not in use" in caplog.text and index.search(scene(1)).method == "classic"
    load("xyv")
    assert index.label(marked(99, "dots"))[0].label == "v"


def test_a_large_index_is_fitted_again_for_a_removal_but_not_for_one_more_picture(
    fresh, original, tmp_path, monkeypatch
):
    monkeypatch.setattr(learn, "ALWAYS_REFITTED_UP_TO", 50)
    new = save(tmp_path / "more/down/new.png", marked(500, "down"))
    fresh.learn()
    fresh.add(new.parent, workers=1)
    assert fresh.info()["learned"]["labelled"] == 90
    assert classes_of(fresh.search(new, 4, where="constant=same")) == ["down"] * 4
    fresh.remove([original / "images/down/01.png", original / "images/down/04.png"])
    assert fresh.info()["learned"]["labelled"] == 89


def test_it_uses_every_network_that_the_index_holds(fresh, tiny_models):
    assert fresh.learn().vectors == "classic-embedding"
    fresh.add(method=["dino-patches", "learned"], workers=1)
    assert fresh.info()["learned"]["vectors"].startswith("embed(dino-patches, 0.5*classic-embedding")
    assert fresh.label(marked(99, "dots"))[0].likeliest == "dots"
    fresh.remove(method="dino-patches")
    assert fresh.info()["learned"]["vectors"] == "classic-embedding"


def test_imported_vectors_are_learnt_on_request_but_never_become_the_default(fresh, tmp_path):
    fresh.export(tmp_path / "v.parquet", "classic-embedding", fitted=True)
    fresh.import_vectors(tmp_path / "v.parquet", "mine")
    assert "mine" not in fresh.learn().vectors
    lesson = fresh.learn(method="mine")
    assert lesson.gain > 0.2 and not lesson.default and "imported" in lesson.verdict
    assert [each.likeliest for each in fresh.label()[:6]] == MARKS * 2


def test_remove_forgets_it_all(fresh):
    before = fresh.info()
    fresh.learn("ward")
    fresh.add(method="learned > cld", workers=1)
    fresh.remove(method="learned")
    assert fresh.info() | {"bytes": 0} == before | {"bytes": 0}
    assert not list(fresh.folder.glob("derived/matrices/learned/*"))
    with pytest.raises(UsageError, match="keeps no method 'learned'"):
        fresh.remove(method="learned")


def test_the_commands(fresh, taught, original, tmp_path):
    where = "--index", fresh.folder
    said = run("learn", *where).stdout
    assert (
        f"from {taught[1].before:.1%} with classic to {taught[1].after:.1%}" in said
        and "now the default" in said
    )
    done = run("label", "--csv", tmp_path / "labels.csv", *where)
    assert "no diagnosis" in done.stderr and "Unsure of 6 of 12" in done.stderr
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as file:
        assert [row["label"] for row in csv.DictReader(file)] == MARKS * 2 + [""] * 6
    unsorted = original / "images/unsorted"
    assert run_json("label", unsorted, *where) == [each.as_dict() for each in fresh.label(unsorted)]

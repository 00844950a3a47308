"""`Encoder` against the index's own vectors and in scikit-learn. `test_docs.py` has it feed pgvector."""

import dataclasses
import io
import os
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from helpers import labelled_folder, save, save_frames, scene
from onnx_models import write_linear
from PIL import Image, ImageSequence
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import lookalike
from lookalike import Encoder, LookalikeError, ModelUnavailable, UnreadableImage, UsageError
from lookalike.cores import available_cores
from lookalike.descriptors import REGISTRY, Descriptor

SMALL = "embed(rgb, lbp, size=8)"


@pytest.fixture
def paths(collection):
    return collection[1]


@pytest.fixture
def on_workers(monkeypatch):
    monkeypatch.setattr("lookalike.encoding.describing._WORKERS_ABOVE", 1)


def scenes(count, start=0):
    return (scene(seed, 24, 16) for seed in range(start, start + count))


@pytest.mark.parametrize("method", ["classic", "cedd", "ehd + csd(bins=32)"])
def test_unfitted_rows_are_those_of_the_index(collection, method):
    index, _ = collection
    vectors = index.vectors(method)
    rows = Encoder(method).transform(vectors.paths)
    assert rows.dtype == np.float32 and rows.flags.writeable
    np.testing.assert_array_equal(rows, vectors.array)
    assert index.search(vector=rows[7], method=method)[0].path == vectors.paths[7]
    assert Encoder(method).transform([]).shape == (0, rows.shape[1])


def test_a_networks_rows_are_those_of_the_index_and_words_rank_alike(
    index, tmp_path, tiny_models, inline_indexing
):
    labelled_folder(tmp_path / "images", classes=2, each=3)
    index.add(tmp_path / "images", "neural-best")
    expected = [hit.path for hit in index.search(text="red bus", method="siglip", k=6)]
    for method in "siglip", "neural-best":
        encoder, vectors = Encoder(method), index.vectors(method)
        rows, words = encoder.transform(vectors.paths), encoder.transform_text(["a horse", "red bus"])
        np.testing.assert_array_equal(rows, vectors.array)
        np.testing.assert_allclose(np.linalg.norm(words, axis=1), 1, rtol=1e-5)
        np.testing.assert_array_equal(encoder.transform_text("red bus"), words[1:])
        cosines = rows @ words[1] / np.linalg.norm(rows, axis=1)
        assert [vectors.paths[row] for row in np.argsort(-cosines)] == expected
    with pytest.raises(UsageError, match="Text 1 is float"):
        encoder.transform_text(["bus", float("nan")])
    with pytest.raises(UsageError, match="fitted space"):
        encoder.fit(vectors.paths).transform_text("bus")


def test_every_kind_of_picture_and_of_batch_gives_the_same_rows(paths):
    encoder, paths = Encoder("classic"), paths[:3]
    expected, arrays = encoder.transform(paths), [lookalike.read_image(path) for path in paths]
    names, contents = list(map(str, paths)), [path.read_bytes() for path in paths]
    for batch in (
        np.stack(arrays),
        np.array(names),
        contents,
        map(io.BytesIO, contents),
        map(Image.fromarray, arrays),
        pd.Series(names, index=[2, 0, 1]),
        pd.DataFrame({"path": names}),
        (names[0], arrays[1], paths[2]),
    ):
        np.testing.assert_array_equal(encoder.transform(batch), expected)
    for one in paths[0], names[0], contents[0], arrays[0], Image.fromarray(arrays[0]):
        np.testing.assert_array_equal(encoder.transform(one), expected[:1])


def test_a_generator_may_reuse_its_array_or_image_and_close_its_files(tmp_path):
    frames, encoder = list(scenes(12)), Encoder("rgb")
    files = [save(tmp_path / f"{number}.png", frame) for number, frame in enumerate(frames)]

    def in_one_buffer():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            yield buffer

    def opened_by(opener):
        for file in files:
            with opener(file) as opened:
                yield opened

    with Image.open(save_frames(tmp_path / "pages.tif", frames)) as pages:
        for pictures in (
            in_one_buffer(),
            opened_by(Image.open),
            opened_by(lambda file: file.open("rb")),
            ImageSequence.Iterator(pages),
        ):
            np.testing.assert_array_equal(encoder.transform(pictures), encoder.transform(files))


def test_only_a_few_pictures_are_held_at_once(monkeypatch):
    monkeypatch.setattr("lookalike.encoding.describing.detached", lambda source: source)
    alive, most = weakref.WeakValueDictionary(), 0
    limit = 4 * available_cores() + 4

    def watched():
        nonlocal most
        for number, picture in enumerate(scenes(300 + limit)):
            alive[number], most = picture, max(most, len(alive))
            yield picture

    assert len(Encoder("rgb").transform(watched())) == 300 + limit
    assert most <= limit


def test_a_few_pictures_need_no_process_and_no_scikit_learn(paths):
    program = (
        "import sys, lookalike\n"
        "sys.addaudithook(lambda event, _: event == 'subprocess.Popen' and print(event))\n"
        "print(len(lookalike.Encoder('classic').fit_transform(sys.argv[1:])), 'sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, *paths[:2]], text=True) == "2 False\n"


def test_workers_give_the_same_rows_in_order(collection, on_workers):
    vectors = collection[0].vectors("classic")
    order = np.random.default_rng(0).integers(0, len(vectors), 150)
    rows = Encoder("classic").transform([*(vectors.paths[row] for row in order), scene(0, kind=0)])
    np.testing.assert_array_equal(rows, vectors[[*order, 0]])


def test_a_worker_names_the_file_at_fault(paths, tmp_path, on_workers):
    (tmp_path / "cut.png").write_bytes(paths[0].read_bytes()[:200])
    with pytest.raises(UnreadableImage, match=r"Picture 2 \(.*cut\.png\): .*cut off"):
        Encoder("rgb").transform([*paths[:2], tmp_path / "cut.png", *paths])


@pytest.mark.parametrize(
    "wrong, message",
    [
        ("absent.jpg", r"Picture 1 \(absent\.jpg\): no such file"),
        (".", r"Picture 1 \(\.\): .*directory"),
        (b"words", "Picture 1: not an image"),
        (float("nan"), "Picture 1: float is not a picture"),
        (np.zeros((3, 20, 30)), "Picture 1: .*channels last"),
    ],
)
def test_an_unreadable_picture_is_named(wrong, message):
    with pytest.raises(UnreadableImage, match=message):
        Encoder("rgb").transform([scene(0), wrong, scene(1)])


def test_a_descriptor_of_varying_length_is_named(monkeypatch):
    monkeypatch.setitem(REGISTRY, "ragged", Descriptor("ragged", np.ravel))
    with pytest.raises(LookalikeError, match="ragged gave 12 values for one picture and 27 for another"):
        Encoder("ragged").transform([np.zeros((2, 2), np.uint8), np.zeros((3, 3), np.uint8)])


def test_the_fitted_space_is_that_of_an_index(index, tmp_path, inline_indexing):
    files = [save(tmp_path / f"images/{seed:03}.png", picture) for seed, picture in enumerate(scenes(140))]
    index.add(tmp_path / "images", SMALL)
    theirs, ours = index.vectors(SMALL, fitted=True).array, Encoder(SMALL).fit_transform(iter(files))
    assert ours.shape == (140, 8)
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-3)


def test_a_fit_samples_all_of_a_long_stream_and_reads_little_of_it(monkeypatch, decodes):
    monkeypatch.setattr("lookalike.encoding.encoder.SAMPLE_SIZE", 50)
    pictures = np.repeat(np.array([[255, 0, 0], [0, 0, 255]], np.uint8), 500, axis=0).reshape(-1, 1, 1, 3)
    encoder = Encoder("embed(rgb, spy)").fit(iter(pictures))
    assert 50 < decodes() < 300
    rows = encoder.transform(pictures[[0, -1]])
    assert rows[0] @ rows[1] == pytest.approx(-1, abs=1e-3)  # Their mean lies between them.
    np.testing.assert_array_equal(Encoder(encoder.method).fit_transform(pictures)[[0, -1]], rows)


@pytest.mark.parametrize("count", [0, 140])
def test_saving_and_pickling_keep_the_rows(tmp_path, count):
    encoder = Encoder(SMALL).fit(scenes(count)) if count else Encoder(SMALL)
    for _ in range(2):
        encoder.save(tmp_path / "saved")
    for copy in Encoder.load(tmp_path / "saved"), pickle.loads(pickle.dumps(encoder)):
        np.testing.assert_array_equal(copy.transform(scenes(3, 500)), encoder.transform(scenes(3, 500)))


def test_other_weights_versions_and_methods_are_refused_and_a_moved_model_is_not(tmp_path, monkeypatch):
    model, saved = write_linear(tmp_path / "model.onnx"), tmp_path / "saved.npz"
    encoder = Encoder(f"embed(onnx({model}), rgb)")
    rows = encoder.fit_transform(scenes(20))
    encoder.save(saved)
    moved = f"embed(onnx({model.rename(tmp_path / 'moved.onnx')}), rgb)"
    np.testing.assert_array_equal(Encoder.load(saved, moved).transform(scenes(20)), rows)
    with pytest.raises(UsageError, match="fit it again"):
        Encoder.load(saved, moved.replace("rgb", "2*rgb"))
    write_linear(model, seed=1)
    for use in lambda: Encoder.load(saved), lambda: encoder.transform(scene(0)):
        with pytest.raises(ModelUnavailable, match="other weights or versions: onnx"):
            use()
    monkeypatch.setitem(REGISTRY, "rgb", dataclasses.replace(REGISTRY["rgb"], version=99))
    with pytest.raises(ModelUnavailable, match=r"other weights or versions: rgb.* 99"):
        Encoder.load(saved, moved)


class _Marker:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_wrong_file_is_neither_loaded_nor_overwritten(tmp_path):
    saved, other = tmp_path / "saved.npz", tmp_path / "other.npz"
    Encoder(SMALL).fit(scenes(20)).save(saved)
    good = saved.read_bytes()
    flipped = bytearray(good)
    flipped[good.index(b"mean0") + 200] ^= 1
    np.savez(other, **{"lookalike-encoder": np.array(_Marker(tmp_path / "unpickled"))})
    for data in good[:-50], flipped, b"", pickle.dumps(_Marker(tmp_path / "unpickled")), other.read_bytes():
        saved.write_bytes(data)
        with pytest.raises(LookalikeError, match="not a saved encoder, or is damaged"):
            Encoder.load(saved)
    assert not (tmp_path / "unpickled").exists()
    np.savez(other, mine=[1, 2])
    with pytest.raises(UsageError, match="choose another name"):
        Encoder(SMALL).save(other)
    assert dict(np.load(io.BytesIO(other.read_bytes())))["mine"].tolist() == [1, 2]


def test_it_keeps_scikit_learns_conventions():
    for check in (
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ):
        check("Encoder", Encoder("classic"))
    fitted, unfitted = Encoder(SMALL).fit(scenes(20)), Encoder(SMALL).transform(scenes(2))
    np.testing.assert_array_equal(clone(fitted).transform(scenes(2)), unfitted)
    np.testing.assert_array_equal(make_pipeline(Encoder(SMALL)).transform(scenes(2)), unfitted)
    frozen = make_pipeline(FrozenEstimator(Encoder(SMALL)))
    np.testing.assert_array_equal(frozen.fit(scenes(20)).transform(scenes(2)), unfitted)
    with pytest.raises(ValueError, match="size"):
        fitted.set_params(size=3)


def test_it_is_a_step_of_pipelines_and_searches(paths):
    labels = [path.parent.name for path in paths]
    pipeline = make_pipeline(Encoder("classic"), LogisticRegression())
    assert cross_val_score(pipeline, paths, labels, cv=2).min() > 0.9
    search = GridSearchCV(pipeline, {"encoder__method": ["ehd", "embed(hsv)"]}, cv=2).fit(paths, labels)
    assert search.best_params_ == {"encoder__method": "embed(hsv)"}  # The kinds differ only in colour.
    assert search.predict([scene(999, kind=2)]).tolist() == ["kind2"]
    table = pd.DataFrame({"path": list(map(str, paths)), "price": 7})
    columns = ColumnTransformer([("picture", Encoder("cedd"), ["path"])], remainder="passthrough")
    np.testing.assert_array_equal(columns.fit_transform(table)[:, :-1], Encoder("cedd").transform(paths))

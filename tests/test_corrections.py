"""What the user decides against the index's own verdicts: corrected labels, and the files of a group to move."""

import os
import random
import shutil

import pytest
from helpers import burst, labelled_folder, save, scene

from lookalike import UsageError
from lookalike.metadata.groups import grouping_fields

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture
def wrong(index, tmp_path):
    """A picture of the third kind among the first, which its folder and a table both mislabel."""
    paths = [
        *labelled_folder(tmp_path / "images", each=10),
        save(tmp_path / "images/kind0/x.png", scene(250, kind=2)),
    ]
    (tmp_path / "table.csv").write_text(
        "\n".join(["file,Class", *(f"{path},{path.parent.name}" for path in paths)])
    )
    index.add(tmp_path / "images", "classic", metadata=tmp_path / "table.csv")
    return index.browse(paths=paths[-1])[0]


@pytest.mark.parametrize("labels", ["folder", "Class"])
def test_a_correction_reaches_the_audit_the_evaluation_and_learning(index, wrong, tmp_path, labels):
    def state():
        flagged = [each.path for each in index.audit(labels, only="mislabelled")["mislabelled"]]
        return flagged, index.evaluate(k=5, labels=labels)["classic"]["P@5"]

    flagged, precision = state()
    assert flagged == [wrong.path]
    index.correct(wrong.id, "kind0", labels=labels)
    assert state() == ([], precision)
    index.correct(wrong.id, " kind2 ", labels=labels)
    assert state()[0] == [] and state()[1] > precision
    index.correct(wrong.id, "a fourth", labels=labels)
    assert index.learn(labels).classes == 4
    index.correct(wrong.id, None, labels=labels)
    assert index.info()["learned"]["classes"] == 3


def test_a_correction_outlasts_renaming_and_loading_the_table_again(index, wrong, tmp_path):
    index.correct(wrong.id, "kind2", labels="class")
    index.add(metadata=tmp_path / "table.csv")
    os.rename(wrong.path, renamed := tmp_path / "images/kind0/y.png")
    index.add()
    [hit] = index.browse(where="corrected_class=kind2")
    assert (hit.path, hit.metadata["class"]) == (str(renamed), "kind0")
    assert index.info()["tables"] == [str(tmp_path / "table.csv")]


def test_a_bad_correction_changes_nothing(index, wrong):
    edition = index.edition()
    for ids, label, labels in [
        ([wrong.id, 999], "a", "folder"),
        (wrong.id, " ", "folder"),
        (wrong.id, "a", "absent"),
    ]:
        with pytest.raises(UsageError):
            index.correct(ids, label, labels=labels)
    assert index.edition() == edition


def test_a_case_is_known_however_its_column_is_spelt():
    names = [
        "series_number",
        "case_number",
        "series",
        "showcase",
        "patient_no.",
        "studyid",
        "case_notes",
        "exam_#",
    ]
    assert grouping_fields(names) == ["patient_no.", "case_number", "exam_#", "studyid", "series"]


def test_chosen_shots_move_with_their_sidecars_lend_nothing_and_come_back(index, tmp_path):
    shots = sorted(burst(tmp_path / "images").iterdir())
    (sidecar := shots[1].with_suffix(".aae")).write_text("edits")
    (tmp_path / "table.csv").write_text("file,caption\nframe1.jpg,eyes closed")
    index.add(tmp_path / "images", "classic", metadata=tmp_path / "table.csv")
    choices = {shots[1]: shots[2], shots[0]: None}
    moves = index.duplicates(similar=True, move_to=tmp_path / "away", choices=choices).moves
    assert {move.path for move in moves.moved} == {str(shots[1]), str(sidecar)}
    assert [(skip.path, skip.reason) for skip in moves.left] == [(str(shots[0]), "it is not spare")]
    assert "caption" not in index.browse(paths=shots[2])[0].metadata
    index.undo()
    assert shots[1].exists() and sidecar.exists()


@pytest.mark.parametrize("seed", range(6))
def test_no_choices_move_a_pictures_last_file(index, tmp_path, seed):
    rng, paths = (
        random.Random(seed),
        [save(tmp_path / f"images/{n}.png", scene(n, 192, 128)) for n in range(3)],
    )
    paths += [shutil.copy(path, path.with_stem(f"{path.stem}{copy}")) for path in paths[:2] for copy in "ab"]
    index.add(tmp_path / "images", "cld")
    choices = {path: rng.choice([None, *paths]) for path in rng.sample(paths, 5)}
    moves = index.duplicates(move_to=tmp_path / "away", choices=choices).moves
    assert {path.name[0] for path in (tmp_path / "images").iterdir()} == set("012")
    assert sorted(each.path for each in (*moves.moved, *moves.left)) == sorted(map(str, choices))
    assert all(os.path.exists(move.kept) for move in moves.moved)

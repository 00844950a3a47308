"""A review's choices are kept in the index, by content."""

import csv
from pathlib import Path

import pytest
from test_duplicates import EDITS, photo
from test_duplicates_moving import tree
from test_duplicates_spare import jpeg, write

import lookalike

pytestmark = pytest.mark.usefixtures("inline_indexing")


@pytest.fixture
def photos(index, tmp_path):
    files = {"first.jpg": jpeg(photo(1)), "twin.jpg": jpeg(photo(1)), "crop.png": EDITS["cropped"](photo(1))}
    index.add(write(tmp_path / "photos", files), "cld", workers=1)
    return tmp_path / "photos"


def choose(index, photos, *names):
    return index.choose(index.duplicates()[0], [photos / name for name in names])


def marks(index):
    """As another program sees them after the files were indexed again."""
    with lookalike.Index(index.folder) as other:
        other.add(workers=1)
        rows = csv.DictReader(other.duplicates().as_csv().decode("utf-8-sig").splitlines())
    return {Path(row["path"]).name: (row["spare"], row["choice"]) for row in rows}


def move_marked(index, photos):
    marked = [copy.path for group in index.duplicates() for copy in group.copies if copy.kept]
    index.duplicates(move_to=photos.with_name("away"), choices=dict.fromkeys(marked))
    return sorted(tree(photos))


def test_the_chosen_keeper_stays_under_a_new_name(index, photos):
    assert choose(index, photos, "first.jpg", "crop.png") == index.duplicates()[0]
    (photos / "twin.jpg").rename(photos / "renamed.jpg")
    assert marks(index) == {
        "first.jpg": ("yes", "move"),
        "renamed.jpg": ("no", "keep"),
        "crop.png": ("no", "move"),
    }
    assert move_marked(index, photos) == ["renamed.jpg"]
    index.undo()
    assert move_marked(index, photos) == ["crop.png", "first.jpg", "renamed.jpg"]


def test_a_choice_follows_a_renamed_file_and_not_its_old_name(index, photos):
    choose(index, photos, "crop.png", "twin.jpg")
    (photos / "crop.png").rename(photos / "part.png")
    write(photos, {"crop.png": EDITS["mirrored"](photo(1))})
    now = marks(index)
    assert (now["part.png"], now["crop.png"]) == (("no", "move"), ("no", ""))
    assert move_marked(index, photos) == ["crop.png", "first.jpg"]


def test_when_all_are_renamed_none_of_the_keepers_bytes_goes(index, photos):
    choose(index, photos, "first.jpg")
    (photos / "first.jpg").rename(photos / "x.jpg")
    (photos / "twin.jpg").rename(photos / "y.jpg")
    index.add(workers=1)
    assert move_marked(index, photos) == ["crop.png", "x.jpg", "y.jpg"]


def test_a_choice_to_move_lapses_with_the_keeper(index, photos):
    choose(index, photos, "first.jpg", "twin.jpg")
    write(photos, {"crop.png": EDITS["mirrored"](photo(1))})
    assert marks(index) == {"first.jpg": ("no", ""), "twin.jpg": ("yes", ""), "crop.png": ("no", "")}


def test_a_plain_move_obeys_what_stays_and_takes_nothing_that_is_not_spare(index, photos, tmp_path):
    choose(index, photos, "crop.png")
    assert index.duplicates(move_to=tmp_path / "away").moves.moved == []
    choose(index, photos, "twin.jpg")
    assert marks(index) == {"first.jpg": ("no", ""), "twin.jpg": ("yes", ""), "crop.png": ("no", "")}


def test_what_cannot_be_chosen_is_refused(index, photos):
    index.keep(write(photos / "masters", {"a.jpg": jpeg(photo(1))}))
    index.add(workers=1)
    for names, cause in (["masters/a.jpg"], "cannot be moved"), (["absent.jpg"], "Only files of the group"):
        with pytest.raises(lookalike.UsageError, match=cause):
            choose(index, photos, *names)
    index.keep([])
    with pytest.raises(lookalike.UsageError, match="One file must stay"):
        choose(index, photos, *tree(photos))


def test_no_file_moves_while_the_choices_cannot_be_read(index, photos, tmp_path):
    choose(index, photos)
    (index.folder / "review.json").write_text("{")
    with pytest.raises(lookalike.LookalikeError, match="chose to keep"):
        index.duplicates(move_to=tmp_path / "away")


def test_a_removed_picture_leaves_no_choice(index, photos):
    choose(index, photos, "first.jpg", "crop.png")
    index.remove([photos / "crop.png", photos / "first.jpg"])
    kept = (index.folder / "review.json").read_text()
    assert [name in kept for name in ("crop.png", "first.jpg", "twin.jpg")] == [False, False, True]

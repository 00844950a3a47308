"""Any history of changes to two folders leaves the index as a simple model says.

LOOKALIKE_HISTORIES=2000 tries more of them, and others each time.
"""

import functools
import io
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers import scene
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from imitations import without_workers
from PIL import Image

import lookalike
from lookalike.disk import digest_of
from lookalike.indexing.job import Job

ROOTS = ["one", "two"]
PLACES = [
    f"{root}/{folder}{name}.png" for root in ROOTS for folder in ("", "sub/", "sub/private/") for name in "ab"
]
PATTERNS = ["private", "sub", "b.*"]
places, roots = st.sampled_from(PLACES), st.sampled_from(ROOTS)


@functools.cache
def picture(number):
    Image.fromarray(scene(number, 32, 24)).save(file := io.BytesIO(), "png")
    return file.getvalue()


class Item(NamedTuple):
    """A file, which may be `entitled` to its picture's caption. A copy can have it only once that was away."""

    picture: int
    entitled: bool = False


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.top = Path(os.path.realpath(tempfile.mkdtemp()))
        self.index = lookalike.Index(self.top / "index")
        self.disk, self.patterns, self.pictures = {}, {root: set() for root in ROOTS}, 0
        self.captions, self.lost_sight_of = {}, set()
        for place in PLACES:
            (self.top / place).parent.mkdir(parents=True, exist_ok=True)
        for place in PLACES[::2]:
            self.create(place)
        self.index.add([self.top / root for root in ROOTS], "cld")
        self.load_a_table()

    def teardown(self):
        self.index.close()
        shutil.rmtree(self.top)

    def is_excluded(self, place):
        root, *parts = place.split("/")
        return any(Path(part).match(pattern) for part in parts for pattern in self.patterns[root])

    def visible(self):
        return {place: item for place, item in self.disk.items() if not self.is_excluded(place)}

    def existing(self, data):
        return data.draw(st.sampled_from(sorted(self.disk)))

    def create(self, place):
        self.pictures += 1
        (self.top / place).write_bytes(picture(self.pictures))
        self.disk[place] = Item(self.pictures)

    def leaves(self, place):
        """Its caption must pass to a copy, if there is only one to choose."""
        item = self.disk.pop(place, None)
        copies = [each for each, other in self.visible().items() if item and other.picture == item.picture]
        if item and item.entitled and len(copies) == 1 and not self.is_excluded(place):
            self.disk[copies[0]] = item
        if item:
            self.lost_sight_of.add(item.picture)

    runs = st.sampled_from(["all", "prune", "watch", "one two", "two one", "one/sub", "two/sub"])

    def run(self, how, *changed):
        """Everything at once; only what changed, as a watcher does; or some folders first."""
        if how == "watch":
            job = Job([], [], [], True, None, None, None, only=[str(self.top / place) for place in changed])
            self.index._run(job, None)
            return
        for folder in () if how in ("all", "prune") else how.split():
            self.lost_sight_of |= {self.disk[place].picture for place in changed if place in self.disk}
            if not self.is_excluded(folder):
                self.index.add(self.top / folder)
        self.index.add(prune=how == "prune")

    @rule(place=places, how=runs)
    def add(self, place, how):
        if place in self.disk:  # With no run between, only the pixels would tell this from an edit.
            (self.top / place).unlink()
            self.leaves(place)
            self.index.add()
        self.create(place)
        self.run(how, place)

    @precondition(lambda self: self.disk)
    @rule(data=st.data(), to=places, refill=st.booleans(), how=runs)
    def move(self, data, to, refill, how):
        source = self.existing(data)
        if to in self.disk and self.disk[to].picture == self.disk[source].picture:
            return
        unseen = self.is_excluded(source) or self.is_excluded(to)
        self.leaves(to)
        if unseen:  # As in `add`.
            (self.top / to).unlink(missing_ok=True)
            self.index.add()
        (self.top / source).replace(self.top / to)
        self.disk[to] = self.disk.pop(source)
        if refill and not unseen and how in ("all", "prune", "watch"):
            self.create(source)
        self.run(how, source, to)

    @precondition(lambda self: self.disk)
    @rule(data=st.data(), to=places, how=runs)
    def copy(self, data, to, how):
        source = self.existing(data)
        if to not in self.disk:
            shutil.copy(self.top / source, self.top / to)
            self.disk[to] = Item(self.disk[source].picture)
            self.run(how, to)

    @precondition(lambda self: self.disk)
    @rule(data=st.data(), how=runs)
    def swap(self, data, how):
        first, second = self.existing(data), self.existing(data)
        if self.disk[first].picture != self.disk[second].picture:
            (self.top / first).rename(self.top / "first")
            (self.top / second).rename(self.top / "second")
            if self.is_excluded(first) or self.is_excluded(second):  # As in `add`.
                self.lost_sight_of |= {self.disk[first].picture, self.disk[second].picture}
                self.index.add()
            (self.top / "first").rename(self.top / second)
            (self.top / "second").rename(self.top / first)
            self.disk[first], self.disk[second] = self.disk[second], self.disk[first]
            self.run(how, first, second)

    @precondition(lambda self: self.disk)
    @rule(data=st.data(), how=runs)
    def delete(self, data, how):
        place = self.existing(data)
        (self.top / place).unlink()
        self.leaves(place)
        self.run(how, place)

    @rule(root=roots, pattern=st.sampled_from([*PATTERNS, ""]))
    def exclude(self, root, pattern):
        self.patterns[root] = self.patterns[root] | {pattern} if pattern else set()
        self.index.add(self.top / root, exclude=pattern)

    @rule(root=roots)
    def prune(self, root):
        self.index.add(self.top / root, prune=True)

    @rule(root=roots)
    def unplug_for_a_while(self, root):
        (self.top / root).rename(self.top / "away")
        (self.top / root).mkdir()
        self.index.add()
        (self.top / "away").replace(self.top / root)
        self.index.add()

    @precondition(lambda self: self.visible())
    @rule()
    def load_a_table(self):
        """It names one file of each picture, and replaces all that it said before."""
        named = {item.picture: place for place, item in self.visible().items()}
        self.captions = {number: f"picture{number}of{self.pictures}" for number in named}
        rows = [f"{place},{self.captions[number]}" for number, place in named.items()]
        (self.top / "table.csv").write_text("\n".join(["file,caption", *rows]))
        self.index.add(metadata=self.top / "table.csv")
        self.disk = {place: Item(item.picture, place in named.values()) for place, item in self.disk.items()}
        self.lost_sight_of = set()

    @invariant()
    def the_index_is_as_the_model_says(self):
        for place, item in self.disk.items():
            if self.is_excluded(place):  # A prune may take its values meanwhile.
                self.disk[place] = Item(item.picture)
                self.lost_sight_of.add(item.picture)
        with self.index._reading() as catalogue:
            files = {os.path.relpath(file.path, self.top): file for file in catalogue.files.every()}
            fields = catalogue.fields.metadata(file.id for file in files.values())
            worded = {
                text: set(catalogue.postings.match(text)[0].tolist()) for text in self.captions.values()
            }
        expected = self.visible()
        assert {place: file.digest for place, file in files.items()} == {
            place: digest_of(picture(item.picture)) for place, item in expected.items()
        }
        for place, item in expected.items():
            caption, right = fields[files[place].id].get("caption"), self.captions.get(item.picture)
            if item.entitled:
                assert caption == right, place
            elif item.picture in self.lost_sight_of:
                assert caption in (right, None), place
            else:
                assert caption is None, place
            found_by = [text for text, ids in worded.items() if files[place].id in ids]
            assert found_by == ([caption] if caption else [])


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    without_workers(monkeypatch)


TestHistories = Histories.TestCase
TestHistories.settings = settings(
    max_examples=int(os.environ.get("LOOKALIKE_HISTORIES", 25)),
    derandomize="LOOKALIKE_HISTORIES" not in os.environ,
    stateful_step_count=20,
    phases=[Phase.generate],
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

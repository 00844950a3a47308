"""Several indexes as one. The oracle is a single index of all their pictures."""

import io
import json
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import run, run_json, save, save_frames, scene
from imitations import without_workers
from PIL import Image
from scans import body, write_series
from serving import serving
from videos import shots, write

import lookalike
from lookalike import Frame, ImageSet, IndexAway, LookalikeError, UsageError

METHODS = ["classic", "cedd + 2*ehd"]
WORDS = ["heron", "yacht", "oak", "river", "dawn", "storm", "harbour", "meadow"]


def fill(folder, kinds, count, start):
    """Pictures of some kinds, with a table. Only the first two folders' have a `shelf`."""
    rows, rng = ["file,caption,date,case" + ",shelf" * (start < 2000)], np.random.default_rng(start)
    for number in range(count):
        kind = kinds[number % len(kinds)]
        save(folder / f"kind{kind}/{start + number}.png", scene(start + number, kind=kind))
        caption = " ".join(rng.choice(WORDS[start // 1000 :][:5], 3))
        row = f"{start + number}.png,{caption},20{10 + number % 13}-0{1 + start // 1000}-01,c{number % 7}"
        rows.append(row + f",{number % 5}" * (start < 2000))
    (folder / "table.csv").write_text("\n".join(rows))


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Three unlike indexes, `joined`, and `single`. One picture, one series and one study lie in two of them."""
    top = tmp_path_factory.mktemp("world")
    folders = [top / name for name in "abc"]
    for folder, kinds, count, start in zip(
        folders, ([0, 1, 2], [2, 3], [4]), (110, 50, 9), (0, 1000, 2000), strict=True
    ):
        fill(folder, kinds, count, start)
    shutil.copy(top / "a/kind0/0.png", top / "b/copy.png")
    save_frames(top / "b/pages.tif", [scene(seed, kind=1) for seed in range(500, 504)])
    write(top / "c/clip.mp4", shots([600, 601, 602]))
    study = {"StudyInstanceUID": "1.9"}
    for path in write_series(top / "a/ct1", body(1), 1, **study)[3:]:
        (top / "b/ct1").mkdir(exist_ok=True)
        path.rename(top / "b/ct1" / path.name)
    write_series(top / "b/ct2", body(2), 2, **study)
    write_series(top / "c/ct3", body(3), 3, StudyInstanceUID="1.8")
    names = [top / f"{folder.name}.index" for folder in folders]
    with pytest.MonkeyPatch.context() as patch, lookalike.Index(top / "all.index") as single:
        without_workers(patch)
        for folder, name in zip(folders, names, strict=True):
            with lookalike.Index(name) as part:
                for index in part, single:
                    index.add(folder, METHODS, metadata=folder / "table.csv")
        with lookalike.Index(names) as joined:
            yield SimpleNamespace(top=top, names=names, single=single, joined=joined)


def facts(hits):
    """All but what holds within one index, such as how many slices of a series that has."""
    left_out = "id", "content", "index", "score", "distance", "contributions", "metadata", "matches", "slices"
    hashed = "study", "series", "accession"
    return [
        {name: value for name, value in hit.as_dict().items() if name not in left_out}
        | {name: value for name, value in hit.metadata.items() if name not in hashed}
        for hit in hits
    ]


def assert_same(found, expected, tolerance=5e-3):
    assert facts(found) == facts(expected)
    for name in ("score", "distance"):
        assert [getattr(hit, name) for hit in found] == pytest.approx(
            [getattr(hit, name) for hit in expected], abs=tolerance
        )
    for hit, other in zip(found, expected, strict=True):
        assert (hit.contributions or {}) == pytest.approx(other.contributions or {}, abs=tolerance)
    assert found.method == expected.method


NEW = scene(9000, kind=2)
QUERIES = {
    "a new picture": {"images": NEW},
    "all that there is": {"images": NEW, "k": 1000, "method": "cedd", "where": "format=PNG"},
    "an indexed picture with a copy": {"images": "a/kind0/0.png"},
    "that copy": {"images": "b/copy.png"},
    "a page": {"images": ("b/pages.tif", 2)},
    "all pages": {"images": "b/pages.tif", "where": "format=PNG"},
    "a video": {"images": "c/clip.mp4"},
    "marks in several": {
        "images": ["a/kind2/2.png", "b/kind2/1000.png"],
        "unlike": ["a/kind2/5.png", "b/kind2/1002.png"],
    },
    "an unliked copy": {"images": "a/kind0/3.png", "unlike": "b/copy.png", "k": 60, "where": "format=PNG"},
    "a sum": {"images": NEW, "method": "cedd + 2*ehd", "explain": True},
    "a distance": {"images": NEW, "method": "ehd", "distance": "l2"},
    "later stages": {"images": NEW, "method": "cedd > classic-embedding > diffusion", "explain": True},
    "keypoints": {"images": "b/kind3/1001.png", "method": "classic > keypoints(depth=5)", "k": 3},
    "exact": {"images": NEW, "exact": True, "explain": True},
    "a filter": {"images": NEW, "where": ["date>=2015", "folder!=kind2"]},
    "a field that one lacks": {"images": NEW, "where": "shelf>=3"},
    "those without that field": {"images": NEW, "where": ["shelf=", "format=PNG"]},
    "a cut-off": {"images": NEW, "cutoff": 0.7, "k": 100},
    "groups": {"images": NEW, "group_by": "case", "k": 7},
    "groups for a set": {"images": "b/pages.tif", "group_by": "case", "k": 4, "where": "format=PNG"},
    "other cases": {"images": "b/kind2/1000.png", "exclude_same": "case", "k": 30},
    "other studies": {"images": "a/ct1/slice0", "exclude_same": "study", "where": "modality=CT"},
    "one of each study": {
        "images": "a/ct1/slice0",
        "group_by": "study",
        "where": "modality=CT",
        "method": "cedd + 2*ehd",
    },
    "every slice": {"images": "a/ct1/slice0", "every_slice": True, "k": 8},
    "a region": {"images": "b/kind3/1001.png", "region": (10, 5, 70, 50)},
    "a crop": {"images": scene(1001, kind=3)[5:55, 10:80]},
    "turned": {"images": np.rot90(scene(1003, kind=3)).copy(), "any_orientation": True, "k": 3},
    "colours": {"colour": "green"},
    "colours and a picture": {"images": NEW, "colour": "red", "explain": True},
}


def asked(world, options):
    def located(image):
        if isinstance(image, tuple):
            return Frame(world.top / image[0], image[1])
        return (
            list(map(located, image))
            if isinstance(image, list)
            else world.top / image
            if isinstance(image, str)
            else image
        )

    return {
        name: located(value) if name in ("images", "unlike") else value for name, value in options.items()
    }


@pytest.mark.parametrize("name", QUERIES)
def test_a_search_gives_what_one_index_of_them_all_does(world, name):
    options = asked(world, QUERIES[name])
    expected, found = world.single.search(**options), world.joined.search(**options)
    assert expected
    assert_same(found, expected)
    assert found.notes == expected.notes
    assert all(hit.path.startswith(str(world.top / "abc"[hit.index])) for hit in found)


@pytest.mark.parametrize("k", [5, 40])
def test_large_parts_propose_by_their_own_fit_and_go_deeper_where_they_lead(world, monkeypatch, k):
    monkeypatch.setattr("lookalike.joined.proposing.PROJECTED_UP_TO", 0)
    monkeypatch.setattr("lookalike.joined.candidates.FEWEST", 10)
    for seed in range(5):
        options = {"images": scene(9000 + seed, kind=seed), "k": k, "method": "classic-embedding"}
        options["where"] = "format=PNG"
        found, expected = (
            {hit.path: hit.score for hit in index.search(**options)} for index in (world.joined, world.single)
        )
        shared = found.keys() & expected.keys()
        assert len(found) == k and len(shared) >= 0.8 * k and next(iter(found)) == next(iter(expected))
        assert all(found[path] == pytest.approx(expected[path], abs=1e-4) for path in shared)


@pytest.mark.parametrize("options", [{}, {"images": NEW}, {"colour": "blue"}], ids=str)
def test_words_are_weighed_by_how_rare_they_are_in_all(world, options):
    """Only the first index has herons, and the last two are full of storms."""
    options = options | {"text": "heron storm", "k": 200, "where": "format=PNG"}
    found, expected = (
        {hit.path: hit for hit in index.search(**options)} for index in (world.joined, world.single)
    )
    assert found.keys() == expected.keys()
    for path, hit in found.items():
        assert (hit.score, hit.words) == (pytest.approx(expected[path].score, abs=0.01), expected[path].words)


def test_a_series_that_lies_in_two_is_one_hit(world):
    for query in (world.top / "b/ct1/slice4", world.top / "a/ct1", world.top / "b/ct2"):
        found, expected = (index.search(query, where="modality=CT") for index in (world.joined, world.single))
        series, own = ([hit.path.split(os.sep)[-2] for hit in hits] for hits in (found, expected))
        assert series == own and sorted(series) == ["ct1", "ct2", "ct3"]
        assert [hit.path for hit in found[1:]] == [hit.path for hit in expected[1:]]
    without = world.joined.search(
        world.top / "b/ct2/slice1", unlike=world.top / "a/ct1/slice0", where="modality=CT"
    )
    assert not [hit for hit in without if "ct1" in hit.path]


def test_hits_ids_vectors_and_open_files_are_queries(world):
    joined, single = world.joined, world.single
    hits, own = joined.search(NEW, 30), single.search(NEW, 30)
    assert {hit.index for hit in hits} >= {0, 1} and len({hit.id for hit in hits}) == 30
    assert_same(
        joined.search([hits[0], hits[1].id], unlike=hits[9]),
        single.search([own[0], own[1].id], unlike=own[9]),
    )
    assert_same(joined.search(ImageSet(hits[:5])), single.search(ImageSet(own[:5])))
    vector = single.describe(NEW, "classic")
    assert_same(joined.search(vector=vector), single.search(vector=vector))
    with open(hits[3].path, "rb") as file:
        assert joined.search(file)[0].path == hits[3].path
    with pytest.raises(UsageError, match="No indexed image has the id"):
        joined.search(10**9)


def test_each_picture_gets_its_answer(world):
    found, expected = (
        list(index.search_each(world.top / "c/kind4", 5)) for index in (world.joined, world.single)
    )
    assert [each.query for each in found] == [each.query for each in expected] and len(found) == 9
    for answer, other in zip(found, expected, strict=True):
        assert_same(answer.hits, other.hits)
    with pytest.raises(UsageError, match="No image has a field 'shlef'"):
        world.joined.search_each(NEW, where="shlef=1")


@pytest.mark.parametrize(
    "options",
    [{"where": "shlef=1"}, {"group_by": "shlef"}, {"exclude_same": "case"}, {"method": "nonsense"}],
    ids=str,
)
def test_a_mistake_is_refused_as_by_one_index(world, options):
    messages = []
    for index in world.joined, world.single:
        with pytest.raises(LookalikeError) as error:
            index.search(NEW, **options)
        messages.append(str(error.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize(
    "options",
    [{"images": NEW, "cutoff": 0.001}, {"images": NEW, "where": "case=none"}, {"text": "zebra"}],
    ids=["near", "filter", "words"],
)
def test_it_says_why_nothing_was_found(world, options):
    found, expected = world.joined.search(**options), world.single.search(**options)
    assert found == [] and expected.notes
    assert [getattr(note, "cause", note) for note in found.notes] == [
        getattr(note, "cause", note) for note in expected.notes
    ]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 7, "reverse": True},
        {"order": "date", "k": 40},
        {"order": "shelf", "reverse": True},
        {"text": "oak river"},
    ],
    ids=str,
)
def test_lists_are_in_one_order(world, options):
    assert facts(world.joined.list(**options)) == facts(world.single.list(**options))


@pytest.mark.parametrize(
    "options", [{}, {"order": "date"}, {"where": "shelf!=2", "order": "date"}, {"text": "heron"}], ids=str
)
def test_pages_follow_each_other_by_cursor_and_by_offset(world, options):
    expected, pages = world.single.browse(limit=999, **options), [world.joined.browse(limit=17, **options)]
    while pages[-1].after:
        pages.append(world.joined.browse(limit=17, after=pages[-1].after, **options))
    assert facts(hit for page in pages for hit in page) == facts(expected)
    assert {page.total for page in pages} == {expected.total} and pages[1].next == 34
    assert facts(world.joined.browse(limit=17, offset=17, **options)) == facts(pages[1])


@pytest.mark.parametrize("field", ["case", "shelf", "folder", "date"])
def test_values_are_counted_in_all(world, field):
    for options in ({}, {"as_filters": True, "text": "river", "where": "case=c1"}):
        assert world.joined.values(field, **options) == world.single.values(field, **options)


def test_an_entry_is_found_by_its_id_and_its_content(world):
    joined = world.joined
    hits = joined.browse(paths=[world.top / "c/ct3/slice2", world.top / "a/kind0/0.png"])
    assert [hit.index for hit in hits] == [2, 0]
    for hit in hits:
        assert joined.locate(hit.content) == hit.id
        assert Image.open(io.BytesIO(joined.thumbnail(hit.id))).size == (
            hit.metadata["width"],
            hit.metadata["height"],
        )
    entry = joined.image(hits[0].id)
    series = joined.browse(ids=entry.sequences["series"])
    assert [os.path.basename(hit.path) for hit in series] == [f"slice{number}" for number in range(6)]
    assert entry.contents == {hit.id: hit.content for hit in series}
    with pytest.raises(UsageError, match="has the id 99999"):
        joined.image(99999)
    info, own = joined.info(), world.single.info()
    assert all(
        info[name] == own[name]
        for name in ("images", "folders", "tables", "fields", "methods", "default_method")
    )
    assert len(joined) == info["images"] == sum(part["images"] for part in info["parts"])


def test_copies_are_looked_up_identified_and_listed(tmp_path, inline_indexing):
    pictures = [scene(seed, 320, 240) for seed in range(3)]
    for name, seed in (
        ("a/first", 0),
        ("b/second", 1),
        ("b/again", 0),
        ("card/0", 0),
        ("card/1", 1),
        ("card/2", 2),
    ):
        save(tmp_path / f"{name}.png", pictures[seed])
    for name in "ab":
        with lookalike.Index(tmp_path / f"{name}.index") as index:
            index.add(tmp_path / name, "cld")
    wall = Image.new("RGB", (500, 400), "grey")
    wall.paste(Image.fromarray(pictures[1]), (90, 70))
    with lookalike.Index([tmp_path / "a.index", tmp_path / "b.index"]) as both:
        found = [(each.status, each.match) for each in both.lookup(tmp_path / "card")]
        assert found == [
            ("copy", str(tmp_path / "a/first.png")),
            ("copy", str(tmp_path / "b/second.png")),
            ("new", None),
        ]
        shown, twice = both.identify([wall, pictures[0]])
        assert [(each.path, each.hit.index) for each in shown.matches] == [
            (str(tmp_path / "b/second.png"), 1)
        ]
        assert len(twice.matches) == 1
        (group,) = both.duplicates()
        assert group.paths == [str(tmp_path / "a/first.png"), str(tmp_path / "b/again.png")]
        assert not any(copy.spare for copy in group.copies)
        save(tmp_path / "b/again.png", pictures[2])
        assert (both.duplicates(), both.duplicates().unchecked) == ([], 1)


@pytest.fixture
def pair(tmp_path, inline_indexing):
    """Makes the index of a folder with a few pictures."""

    def make(name, method="classic", seeds=range(3), folder=None):
        for seed in seeds:
            save(tmp_path / name / f"{seed}.png", scene(seed))
        with lookalike.Index(tmp_path / f"{name}.index") as index:
            index.add(folder or tmp_path / name, method)
        return index.folder

    return make


def test_a_change_to_one_is_seen_at_once(pair, tmp_path):
    folders = [pair("a"), pair("b", seeds=range(3, 6))]
    with lookalike.Index(folders) as both, lookalike.Index(folders[1]) as second:
        edition = both.edition()
        assert len(both.search(NEW)) == 6
        second.put("new", NEW, {"shelf": 1})
        assert (both.search(NEW)[0].key, both.search(NEW, where="shelf=1")[0].key) == ("new", "new")
        assert both.get("new").index == 1 and both.edition() != edition
        assert both.search("key://new")[0].key == "new"
        second.delete("new")
        (tmp_path / "a/0.png").unlink()
        hits = both.search(NEW)
        assert len(hits) == 5
        os.unlink(hits[0].path)
        assert both.search(NEW, k=2) == hits[1:3]


def test_a_file_that_two_have_is_listed_once_and_an_empty_index_does_no_harm(pair, tmp_path):
    (tmp_path / "none").mkdir()
    folders = [pair("a"), pair("b", seeds=(), folder=tmp_path / "a"), pair("none", "cld", seeds=())]
    with lookalike.Index(folders) as both:
        for hits in (both.search(NEW), both.list(), both.browse()):
            assert sorted(os.path.basename(hit.path) for hit in hits) == ["0.png", "1.png", "2.png"]
        assert both.duplicates() == []
        with pytest.raises(UsageError, match="No image has a field"):
            both.search(NEW, where="shelf=1")


def test_the_method_is_the_best_that_all_hold(pair, tiny_models):
    neural, classic, other = pair("a", "neural"), pair("b", seeds=range(3, 6)), pair("c", "cld", range(6, 9))
    with lookalike.Index([neural, classic]) as both:
        hits = both.search(NEW)
        assert (hits.method, len(hits), hits.notes) == (
            "classic",
            6,
            ["Using classic, as not every index has neural."],
        )
        with pytest.raises(LookalikeError, match=f"does not hold neural.*--index {classic}"):
            both.search(NEW, method="neural")
    with (
        lookalike.Index([classic, other]) as both,
        pytest.raises(LookalikeError, match=r"in common.*\(c.index\) has cld"),
    ):
        both.search(NEW)


def test_vectors_of_different_models_are_not_compared(pair, tiny_models):
    folders = [pair("a", "dino"), pair("b", "dino", range(3, 6))]
    with lookalike.catalogue.sole_writer(folders[1]) as catalogue, catalogue.database.writing():
        catalogue.database.query("UPDATE descriptors SET weights = 'other'")
    with lookalike.Index(folders) as both, pytest.raises(LookalikeError, match="dino from different models"):
        both.search(NEW)


def test_words_find_what_pictures_show_in_all(pair, tiny_models, tmp_path):
    folders = [pair("a", "siglip"), pair("b", "siglip", range(3, 8))]
    with lookalike.Index(folders) as both, lookalike.Index(tmp_path / "all") as single:
        single.add([tmp_path / "a", tmp_path / "b"], "siglip")
        for options in ({}, {"images": NEW}):
            assert_same(both.search(text="a red bus", **options), single.search(text="a red bus", **options))


def test_one_that_is_away_is_named_unless_a_partial_answer_will_do(pair, tmp_path):
    folders = [pair("a"), pair("b", seeds=range(3, 6))]
    with lookalike.Index(folders) as strict, lookalike.Index(folders[::-1], partial=True) as lenient:
        assert len(strict.search(NEW)) == len(lenient.search(NEW)) == 6
        folders[1].rename(tmp_path / "unplugged")
        for call in (
            lambda: strict.search(NEW),
            strict.list,
            strict.browse,
            lambda: list(strict.search_each(NEW)),
        ):
            with pytest.raises(IndexAway, match=r"Index 2 \(b.index\) is away"):
                call()
        for hits in (lenient.search(NEW), lenient.list()):
            assert (len(hits), hits.notes) == (
                3,
                ["Index 1 (b.index) is away, so its pictures are left out."],
            )
        assert not folders[1].exists()
        (tmp_path / "unplugged").rename(folders[1])
        assert len(strict.search(NEW)) == len(lenient.search(NEW)) == 6


def test_what_needs_one_index_says_so(world, tmp_path):
    joined = world.joined
    calls = [
        joined.add,
        joined.cluster,
        joined.evaluate,
        joined.undo,
        joined.watch,
        lambda: joined.put("key", NEW),
    ]
    for call in (
        *calls,
        lambda: joined.remove(world.top / "a"),
        lambda: joined.duplicates(move_to=tmp_path / "spare"),
    ):
        with pytest.raises(UsageError, match="one index at a time"):
            call()
    with pytest.raises(UsageError, match="an indexed picture"):
        joined.check_output(world.top / "c/kind4/2000.png")
    with pytest.raises(UsageError, match="at least one index"):
        lookalike.Index([])


def test_the_commands_take_several_or_refuse_them(world):
    several, query = (
        [part for name in world.names for part in ("--index", name)],
        world.top / "b/kind2/1000.png",
    )
    expected = [json.loads(json.dumps(hit.as_dict())) for hit in world.joined.search(query)]
    assert [hit["id"] for hit in run_json("search", query, *several)] == [hit["id"] for hit in expected]
    assert len(run_json("list", *several, "--index", world.top / "absent", "--partial")) == len(world.single)
    for command in ("info", "evaluate", "duplicates"):
        assert "takes one --index" in run(command, *several, status=2).stderr


@pytest.mark.parametrize(
    "settings",
    [{}, {"token": "t0ken-" + os.urandom(16).hex(), "public_url": "http://127.0.0.1"}],
    ids=["local", "public"],
)
def test_a_server_searches_and_shows_them_all(world, settings):
    with serving(world.joined, **settings) as client:
        assert client.get("/api/info").json()["images"] == len(world.single)
        last = client.get("/api/images", params={"where": "folder=kind4"}).json()["images"][0]
        name = f"{last['id']}-{last['content']}"
        assert client.get(f"/api/images/{name}/thumbnail").headers["content-type"] == "image/jpeg"
        reply = client.get("/api/search", params={"image": name, "k": 20})
        assert [hit["id"] for hit in reply.json()["hits"]] == [
            hit.id for hit in world.joined.search(last["id"], 20)
        ]
        assert (str(world.top) in reply.text) == (not settings)
        assert "one index at a time" in client.get("/api/clusters").json()["detail"]

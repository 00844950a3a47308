"""`--where`, grouping, leaving out the query's case, and votes."""

import pytest
from helpers import scene
from test_tables import Shelf

import lookalike
from lookalike.errors import UsageError

pytestmark = pytest.mark.usefixtures("inline_indexing")

TABLE = """file,case,Scan Type,date,size,note
trip/a,7,CT,2024-03-31 23:59:59,5,x=1
trip/b,007,ct,2024-03-31,5.0,a..b
trip/day 2/c,7,MR,2024-04-01T00:00:00,10,Ärger
tripod/d,p1,MR,2023-12-31,-2.5,shared
home/e,P1,US,unknown,n/a,shared
home/f,,,1999,,shared
"""


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filters")
    with lookalike.Index(folder / "index") as index:
        filled = Shelf(index, folder).fill(*(line.split(",")[0] for line in TABLE.splitlines()[1:]))
        filled.load(TABLE)
        yield filled


def letters(shelf, **options):
    return "".join(sorted(path[-1] for path in shelf.hits(**options)))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (" scan type = Ct ", "ab"),
        (["scan_type=CT", "scan_type=us"], "abe"),
        (["scan_type=MR", "case=7"], "c"),
        ({"Scan Type": ["MR", "US"], "case": "p1"}, "de"),
        ("scan_type!=ct", "cdef"),
        ("scan_type=", "f"),
        ("scan_type!=", "abcde"),
        ("scan_type=PET", ""),
        ("note=x=1", "a"),
        ("note=a..b", "b"),
        ("note=a\u0308RGER", "c"),
        ("note=' OR 1=1 --", ""),
        ("note~HAR", "def"),
        ("note ~ äR", "c"),
        ("note~=", "a"),
        ("note~.", "b"),
        (["note~r", "note~g"], "c"),
        ("scan_type!~t", "cdef"),
        ("scan_type~", "abcde"),
        ("case=7", "ac"),
        ("case=007", "b"),
        ("size=5", "ab"),
        ("size>5", "c"),
        ("size<9", "abd"),
        ("size=-3..5", "abd"),
        ("size=5..", "abc"),
        ("width>=32", "abcdef"),
        ("date=2024-03-31", "ab"),
        ("date<=2024-03-31", "abdf"),
        ("date>2024-03-31", "c"),
        ("date<2024-03-31", "df"),
        ("date=2024", "abc"),
        ("date=2023-12..2024-03", "abd"),
        (["date>=2024-03-31 12:00", "date<2024-04"], "a"),
        ("date=unknown", "e"),
        ("folder=TRIP", "abc"),
        ("folder=trip\\day 2\\", "c"),
        ("folder=photos", "abcdef"),
        ("folder!=trip", "def"),
    ],
)
def test_conditions(shelf, where, expected):
    assert letters(shelf, where=where) == expected


@pytest.mark.parametrize("name", ["Size >5cm?", "size=", "size<", "size!", "~size", ">=5", "a!=b~c", "="])
def test_a_columns_name_may_hold_operators(index, tmp_path, name):
    shelf = Shelf(index, tmp_path).fill("a", "b")
    shelf.load(f"file,size,{name}\na,7,1\nb,3,20\n")
    for condition, expected in {
        "=1": "a",
        " != 1": "b",
        ">=2": "b",
        "<2": "a",
        "~0": "b",
        "!~0": "a",
    }.items():
        assert letters(shelf, where=name + condition) == expected
    assert letters(shelf, where={name: 20}) == "b"
    assert [letters(shelf, where=where) for where in ("size >5", "size <= 3", "size != 3")] == ["a", "b", "a"]


def test_a_folder_by_its_path_but_not_by_a_name_above_the_index(shelf):
    assert letters(shelf, where={"folder": shelf.root / "trip"}) == "abc"
    assert letters(shelf, where={"folder": shelf.home.name}) == ""


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("size", "write it like"),
        ("colour=red", "No image has a field 'colour'.*scan_type"),
        ("\udcff'\"=1", "No image has a field"),
        ("size>big", "holds numbers"),
        ("size>1,5", "holds numbers"),
        ("size=>5", "holds numbers"),
        ("note>5", "holds text"),
        ("date=01/02/2024", "holds dates"),
        ("date>2024-02-30", "holds dates"),
        ({"case": []}, "no values"),
    ],
)
def test_wrong_conditions_are_named(shelf, where, message):
    with pytest.raises(UsageError, match=message):
        shelf.hits(where=where)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "classic"},
        {"method": "ehd > cedd"},
        {"method": "cedd + fcth"},
        {"unlike": scene(7, kind=2)},
        {"any_orientation": True},
        {"region": (0, 0, 48, 48)},
    ],
)
def test_filters_apply_before_the_cut(collection, options):
    index, paths = collection
    hits = index.search(paths[0], 12, where="folder=kind3", **options)
    assert sorted(hit.path for hit in hits) == [str(path) for path in paths[36:]]


def test_filters_apply_to_words(shelf):
    assert letters(shelf, images=None, text="shared", where="scan_type=US") == "e"
    assert letters(shelf, text="shared", where="scan_type=CT") == "ab"


def test_grouping_keeps_the_best_of_each_case(shelf):
    order = [path[-1] for path in shelf.hits()]
    best = {min(case, key=order.index) for case in ("ac", "b", "de", "f")}
    assert [path[-1] for path in shelf.hits(group_by="Case")] == [each for each in order if each in best]


def test_leaving_out_the_querys_case(shelf):
    assert letters(shelf, images=shelf.root / "tripod/d", exclude_same="case") == "abcf"
    assert letters(shelf, images=shelf.root / "home/f", exclude_same="case") == "abcde"
    assert letters(shelf, images=shelf.root / "home/f", exclude_same="folder") == "abcd"


def test_votes(shelf):
    hits = shelf.index.search(scene(0), where="scan_type!=ct")
    assert hits.vote("Scan Type") == pytest.approx({"MR": 2 / 3, "US": 1 / 3})

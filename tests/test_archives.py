"""A family archive as it comes: what other programs wrote, names, `list`, and copies with their companions."""

import json
import os
import shutil

import pytest
from containers import pack, png
from helpers import SHARED, needs_shared, run, run_json, save, scene
from PIL import Image
from videos import encoded, write

import lookalike
from lookalike.images import decode
from lookalike.images.metadata import xmp_fields

pytestmark = pytest.mark.usefixtures("inline_indexing")

MARCH_2011 = "2011-03-13T07:06:40"
LONG = "Screenshot_20210605-183000_Some Gallery Program Name.png"


def takeout(description="", **more):
    record = {"title": "zebra.png", "description": description, "photoTakenTime": {"timestamp": "1300000000"}}
    return json.dumps(record | {"geoData": {"latitude": 48.8584, "longitude": 2.2945}} | more).encode()


def xmp(body):
    spaces = {
        "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
        "dc": "http://purl.org/dc/elements/1.1/",
        "ps": "http://ns.adobe.com/photoshop/1.0/",
        "exif": "http://ns.adobe.com/exif/1.0/",
        "ext": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
        "mwg": "http://www.metadataworkinggroup.com/schemas/regions/",
        "MP": "http://ns.microsoft.com/photo/1.2/",
        "MPRI": "http://ns.microsoft.com/photo/1.2/t/RegionInfo#",
        "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
        "digiKam": "http://www.digikam.org/ns/1.0/",
    }
    declared = " ".join(f'xmlns:{name}="{address}"' for name, address in spaces.items())
    return f"<rdf:RDF {declared}><rdf:Description>{body}</rdf:Description></rdf:RDF>".encode()


def bag(*items):
    return "<rdf:Bag>" + "".join(f"<rdf:li>{each}</rdf:li>" for each in items) + "</rdf:Bag>"


def exif_of(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif


def fields(index, field):
    return {hit.value("name"): hit.metadata.get(field) for hit in index.list()}


def names(hits):
    return [hit.value("name") for hit in hits]


@pytest.mark.parametrize("zipped", [False, True])
def test_takeouts_json_finds_its_picture_under_each_of_its_names(index, tmp_path, zipped):
    sidecars = {
        "a.png": "a.png.json",
        "a(1).png": "a.png.supplemental-metadata(1).json",
        "b(2).png": "b.png(2).json",
        "c(1).png": "c(1).png.json",
        "D.PNG": "D.PNG.supplemental-metadata.json",
        "IMG_20210605_183000123_HDR.png": "IMG_20210605_183000123_HDR.png.supplemental-me.json",
        LONG: f"{LONG[:46]}.json",
        "e.png": "e.json",
    }
    files = {name: png(seed) for seed, name in enumerate([*sidecars, "a-edited.png", "b.png"])}
    files |= {sidecar: takeout(f"of {name}") for name, sidecar in sidecars.items()}
    source = pack(tmp_path / "takeout.zip", files)
    if not zipped:
        shutil.unpack_archive(source, source := tmp_path / "takeout")
    assert not index.add(source, "rgb").skipped
    expected = {name: f"of {name}" for name in sidecars} | {"a-edited.png": "of a.png", "b.png": None}
    assert fields(index, "caption") == expected
    assert set(fields(index, "date").values()) == {MARCH_2011, None}
    assert not index.list(text="zebra")
    assert not any(b"48.8584" in file.read_bytes() for file in index.folder.glob("catalogue*"))


def test_the_local_clock_stays_unless_the_day_was_changed_and_it_follows_the_files(index, tmp_path):
    folder = tmp_path / "takeout"
    for seed, (name, taken) in enumerate(
        {"near": "2011:03:12 23:06:40", "far": "2000:01:01 00:00:00"}.items()
    ):
        save(folder / f"{name}.jpg", scene(seed), exif=exif_of({0x9003: taken}))
        (folder / f"{name}.jpg.json").write_bytes(takeout(people=[{"name": "Ann"}, {"name": "Bo Li"}]))
    save(folder / "other.jpg", scene(3))
    (folder / "other.json").write_text('{"description": "a label file"}')
    index.add(folder, "rgb")
    assert fields(index, "date") == {
        "near.jpg": "2011-03-12T23:06:40",
        "far.jpg": MARCH_2011,
        "other.jpg": None,
    }
    assert names(index.list(where="people=bo li")) == names(index.list(text="ann")) == ["far.jpg", "near.jpg"]
    assert not index.list(text="label")
    save(folder / "near.jpg", scene(4))
    (folder / "far.jpg.json").unlink()
    index.add()
    assert fields(index, "date") == {
        "near.jpg": MARCH_2011,
        "far.jpg": "2000-01-01T00:00:00",
        "other.jpg": None,
    }


@pytest.mark.parametrize(
    "record", [{"people": 3}, {"people": [None]}, {"photoTakenTime": {"timestamp": 1e30}}]
)
def test_a_faulty_json_costs_no_picture(index, tmp_path, record):
    save(tmp_path / "takeout/a.png", scene(0))
    (tmp_path / "takeout/a.png.json").write_bytes(takeout("mare", **record))
    index.add(tmp_path / "takeout", "rgb")
    assert fields(index, "caption") == {"a.png": "mare"}


def test_xmp_gives_titles_places_and_people_but_no_position():
    packet = xmp(
        f"<dc:title>{bag('Lagoon')}</dc:title><ps:City>Venice</ps:City><exif:GPSLatitude>45,26N</exif:GPSLatitude>"
        f"<ext:LocationShown>{bag('<ext:City>Mestre</ext:City><ext:CountryName>Italy</ext:CountryName>')}"
        f"</ext:LocationShown><ext:PersonInImage>{bag('Ann')}</ext:PersonInImage>"
        '<mwg:Regions><mwg:RegionList><rdf:Description mwg:Name="Bo" mwg:Type="Face"/>'
        '<rdf:Description mwg:Name="ann"/></mwg:RegionList></mwg:Regions>'
        f"<MP:RegionInfo><MPRI:Regions>{bag('<MPReg:PersonDisplayName>Cy</MPReg:PersonDisplayName>')}"
        f"</MPRI:Regions></MP:RegionInfo><digiKam:TagsList>{bag('Boats/Gondola')}</digiKam:TagsList>"
    )
    assert xmp_fields(packet) == {
        "title": "Lagoon",
        "city": "Venice",
        "country": "Italy",
        "people": "Ann; Bo; Cy",
        "keywords": "Boats; Gondola",
    }


@pytest.mark.parametrize("ending", ["jpg", "tif", "webp"])
def test_exif_gives_a_description_and_what_windows_wrote(tmp_path, ending):
    windows = {0x9C9B: "Fohlen am Fluß", 0x9C9E: "foal;mare"}
    tags = {tag: f"{text}\0".encode("utf-16-le") for tag, text in windows.items()} | {
        0x010E: "At dusk",
        0x4746: 4,
    }
    found = decode(save(tmp_path / f"a.{ending}", scene(0), exif=exif_of(tags))).metadata
    expected = {"title": "Fohlen am Fluß", "keywords": "foal; mare", "caption": "At dusk", "rating": 4}
    assert found.items() >= expected.items()


@pytest.mark.parametrize(
    "text",
    ["OLYMPUS DIGITAL CAMERA   ", "SONY DSC", r"DCIM\100MEDIA\DJI_1.JPG", "ImageJ=1.5", '{"shape": 1}', " "],
)
def test_what_a_machine_wrote_is_no_caption(tmp_path, text):
    assert "caption" not in decode(save(tmp_path / "a.jpg", scene(0), exif=exif_of({0x010E: text}))).metadata


@pytest.mark.parametrize(
    ("tags", "date"),
    [
        ({}, "2024-01-01T04:47:00"),
        ({"com.samsung.android.utc_offset": "-0800"}, "2023-12-31T20:47:00"),
        ({"com.samsung.android.utc_offset": "-03:30"}, "2024-01-01T01:17:00"),
        ({"com.samsung.android.utc_offset": "soon"}, "2024-01-01T04:47:00"),
        ({"date": "2024-01-01T10:17:00+0530"}, "2024-01-01T10:17:00"),
        ({"date": "1999-12-01"}, "2024-01-01T04:47:00"),
    ],
)
def test_a_video_is_dated_by_the_clock_that_it_states(tags, date):
    tags = {"creation_time": "2024-01-01T04:47:00Z"} | tags
    assert (
        decode(encoded([scene(0)] * 2, tags=tags, muxing={"movflags": "use_metadata_tags"})).metadata["date"]
        == date
    )


@pytest.fixture
def album(index, tmp_path):
    rows = {
        "rome/IMG_2.png": "2008-10-03,10,Parkinson's disease of the İzmir kind,İzmir; Łódź",
        "rome/IMG_10.png": "2008-10-21,9,Anna's dog at l'église,Izmir",
        "oslo/b.png": "2008-11-01,,Hepatic metastases in a woman,résumé",
        "oslo/A.png": ",2,O'Brien at five o'clock; no metastasis,resume",
    }
    for seed, name in enumerate(rows):
        save(tmp_path / "album" / name, scene(seed))
    lines = ["path,date,rating,caption,keywords", *(f"{name},{row}" for name, row in rows.items())]
    (tmp_path / "album/table.csv").write_text("\n".join(lines), "utf-8")
    index.add(tmp_path / "album", "rgb", metadata=tmp_path / "album/table.csv")
    return index


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "A b IMG_10 IMG_2"),
        ({"reverse": True, "k": 3}, "IMG_2 IMG_10 b"),
        ({"where": "date=2008-10", "order": "date"}, "IMG_10 IMG_2"),
        ({"order": "date", "reverse": True}, "IMG_2 IMG_10 b A"),
        ({"order": "Rating"}, "A IMG_10 IMG_2 b"),
        ({"order": "name"}, "A b IMG_10 IMG_2"),
        ({"where": "name=img_2.PNG"}, "IMG_2"),
        ({"where": "name=img_1"}, ""),
        ({"where": "name=img_10"}, "IMG_10"),
        ({"where": "name~img_"}, "IMG_10 IMG_2"),
        ({"where": "name~rome"}, ""),
        ({"where": "keywords=izmir"}, "IMG_10 IMG_2"),
        ({"where": "keywords=lodz"}, "IMG_2"),
        ({"where": "caption~eglise"}, "IMG_10"),
        ({"where": "keywords=resume"}, "A"),
        ({"where": "keywords=RÉSUMÉ"}, "b"),
        ({"text": "dog disease"}, ""),
        ({"text": "liver metastasis"}, "b"),
        ({"text": "img"}, ""),
    ],
)
def test_list(album, options, expected):
    assert names(album.list(**options)) == [f"{each}.png" for each in expected.split()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Parkinson's", "IMG_2"),
        ("parkinson’s", "IMG_2"),
        ("l'abbaye", ""),
        ("d'église", "IMG_10"),
        ("s", ""),
        ("O'Brien", "A"),
        ("O'Neill", ""),
        ("metastasis", "b A"),
        ("no metastases", "A"),
        ("women", "b"),
    ],
)
def test_an_apostrophe_makes_no_word_and_a_plural_hides_none(album, text, expected):
    assert names(album.search(text=text)) == [f"{each}.png" for each in expected.split()]


def test_name_follows_a_rename_and_yields_to_a_tables_column(album, tmp_path):
    assert album.list(where="name=b")
    (tmp_path / "album/oslo/b.png").rename(tmp_path / "album/oslo/c.png")
    album.add()
    assert (len(album.list(where="name=b")), len(album.list(where="name=c"))) == (0, 1)
    (tmp_path / "names.csv").write_text("path,name\nA.png,Sunflowers\nc.png,\n")
    album.add(metadata=tmp_path / "names.csv")
    assert (len(album.list(where="name=")), len(album.list(where="name=sunflowers"))) == (3, 1)


def test_the_list_command_has_the_outputs_of_search(album, tmp_path):
    october = "list", "--index", album.folder, "--where", "date=2008-10", "--order", "date"
    assert [os.path.basename(each["path"]) for each in run_json(*october)] == ["IMG_10.png", "IMG_2.png"]
    done = run(*october, "--show", "rating", "--sheet", tmp_path / "a.png", "--copy-to", tmp_path / "out")
    assert done.stdout.split()[:8] == [
        "#",
        "path",
        "date",
        "rating",
        "1",
        str(tmp_path / "album/rome/IMG_10.png"),
        "2008-10-21",
        "9",
    ]
    assert "Copied 2 files" in done.stderr and (tmp_path / "a.png").stat().st_size
    again = run(*october, "-0", "--copy-to", tmp_path / "out")
    assert (
        again.stdout.count("\0") == 2
        and "Copied 0 files" in again.stderr
        and "There already: 2" in again.stderr
    )
    assert "no image has a field 'size'" in run(*october[:3], "--order", "size", status=2).stderr.lower()


def test_a_copy_takes_its_companions_along_under_one_number(index, tmp_path):
    for seed, folder in enumerate([tmp_path / "photos/1", tmp_path / "photos/2", tmp_path / "photos/3"]):
        save(folder / "a.jpg", scene(seed))
    own = "a.CR2", "a.CR2.xmp", "a.xmp", "a.jpg.supplemental-metadata.json"
    for name in (*own, "a.docx", "ab.xmp"):
        (tmp_path / "photos/2" / name).write_text(name)
    save(tmp_path / "photos/2/a.png", scene(5))
    write(tmp_path / "photos/2/a.mov", [scene(1)] * 3, "mov")
    write(tmp_path / "photos/3/a.mov", [scene(2)] * 10, "mov", rate=1)  # Too long for a clip.
    index.add(tmp_path / "photos", "rgb")
    hits, out = index.list(where="format=JPEG"), tmp_path / "out"
    copies = hits.copy_to(out)
    along = {name.replace("a", "a-2", 1) for name in (*own, "a.mov")}
    assert ([each.name for each in copies], copies.written) == (["a.jpg", "a-2.jpg", "a-3.jpg"], 8)
    assert (
        {each.name for each in copies.companions}
        == along
        == set(os.listdir(out)) - {"a.jpg", "a-2.jpg", "a-3.jpg"}
    )
    assert (hits.copy_to(out), hits.copy_to(out).written) == (copies, 0)
    (out / "a-2.jpg").unlink()
    assert [each.name for each in lookalike.Results(hits[2:]).copy_to(out)] == ["a-3.jpg"]
    assert hits.copy_to(tmp_path / "bare", companions=False).written == 3


@pytest.mark.parametrize("option", ["--metadata", "--from", "--synonyms", "--qrels"])
@pytest.mark.parametrize(("data", "kind"), [(png(0), "a picture (PNG)"), (b"%PDF-1.4\n%\xe2\xe3", "a PDF")])
def test_a_file_of_the_wrong_kind_is_named_as_such(album, tmp_path, option, data, kind):
    (wrong := tmp_path / "wrong.txt").write_bytes(data)
    use = {
        "--metadata": lambda: album.add(metadata=wrong),
        "--from": lambda: lookalike.read_paths(wrong),
        "--synonyms": lambda: album.search(text="dog", synonyms=wrong),
        "--qrels": lambda: album.evaluate(qrels=wrong),
    }
    with pytest.raises(lookalike.LookalikeError) as error:
        use[option]()
    assert f"wrong.txt is {kind}, not a text file" in str(error.value)


@needs_shared
def test_real_cases(index):
    index.add([SHARED / "data/cases" / each for each in ("takeout-dates", "titles", "video-zone")], "rgb")
    assert names(index.list(where="date=2011-03-13")) == ["IMG_1.jpg", "IMG_2.jpg"]
    assert names(index.list(where="date=2023-12-31")) == ["android.mp4", "apple.mov", "photo.jpg"]
    found = [names(index.search(text=word)) for word in ("mare", "lagoon", "colonnade", "omnibus", "foal")]
    assert found[0][0] == "IMG_1.jpg"
    assert sorted(name for each in found[1:] for name in each) == sorted(
        os.listdir(SHARED / "data/cases/titles")
    )

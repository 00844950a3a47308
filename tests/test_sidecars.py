"""XMP sidecars, as they come, change and go."""

import pytest
from helpers import save, scene
from imitations import record_opens, without_workers


def write(path, keyword, rating=None):
    stars = f'xmp:Rating="{rating}"' if rating else ""
    path.write_text(
        f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/" {stars}>
        <dc:subject><rdf:Bag><rdf:li>{keyword}</rdf:li></rdf:Bag></dc:subject>
        </rdf:Description></rdf:RDF></x:xmpmeta>"""
    )


@pytest.fixture
def photos(tmp_path, monkeypatch):
    without_workers(monkeypatch)
    for seed, name in enumerate(["a.jpg", "ab.jpg", "a.b.jpg", "sub/a.jpg"]):
        save(tmp_path / "photos" / name, scene(seed))
    return tmp_path / "photos"


def keywords(index, photos):
    hits = [hit for hit in index.search(scene(0), k=99) if "keywords" in hit.metadata]
    for hit in hits:
        assert hit.path in [each.path for each in index.search(text=hit.metadata["keywords"])]
    return {hit.path.removeprefix(f"{photos}/"): hit.metadata["keywords"] for hit in hits}


@pytest.mark.parametrize("name", ["a.xmp", "a.jpg.xmp", "a.XMP", "A.JPG.Xmp"])
def test_a_sidecar_is_followed_without_reading_the_picture(index, photos, monkeypatch, name):
    index.add(photos, "cld")
    opened = record_opens(monkeypatch, photos)
    for keyword in ("heron", "stork", None):
        write(photos / name, keyword) if keyword else (photos / name).unlink()
        opened.clear()
        report = index.add()
        assert (report.updated, report.unchanged, report.skipped) == (1, 3, [])
        assert index.add().unchanged == 4
        assert opened == ([name] if keyword else [])
        assert keywords(index, photos) == ({"a.jpg": keyword} if keyword else {})


def test_the_sidecar_with_the_whole_name_wins_and_a_damaged_one_says_nothing(index, photos):
    save(photos / "a.png", scene(9))
    write(photos / "a.xmp", "heron", rating=4)
    write(photos / "a.jpg.xmp", "stork")
    (photos / "ab.xmp").write_bytes(b"<x:xmpmeta \xff")
    report = index.add(photos, "cld")
    assert (report.added, report.updated, report.skipped) == (5, 0, [])
    assert keywords(index, photos) == {"a.jpg": "stork", "a.png": "heron"}
    assert len(index.search(scene(0), where="rating=4")) == 2


def test_names_that_differ_in_case_have_their_own_sidecars(index, photos):
    save(photos / "A.jpg", scene(9))
    write(photos / "a.xmp", "heron")
    write(photos / "A.xmp", "stork")
    index.add(photos, "cld")
    assert keywords(index, photos) == {"a.jpg": "heron", "A.jpg": "stork"}


def test_a_sidecar_speaks_only_for_the_file_beside_it(index, photos):
    write(photos / "a.xmp", "heron")
    (photos / "copy.jpg").write_bytes((photos / "a.jpg").read_bytes())
    index.add(photos, "cld")
    assert keywords(index, photos) == {"a.jpg": "heron"}
    (photos / "a.jpg").rename(photos / "z.jpg")
    index.add()
    assert keywords(index, photos) == {}
    (photos / "a.xmp").rename(photos / "z.xmp")
    index.add()
    assert keywords(index, photos) == {"z.jpg": "heron"}


def test_an_unplugged_drive_keeps_what_its_sidecars_said(index, photos, tmp_path):
    write(photos / "a.xmp", "heron")
    index.add(photos, "cld")
    photos.rename(tmp_path / "away")
    index.add()
    assert keywords(index, photos) == {"a.jpg": "heron"}


def test_a_pictures_own_caption_is_searched_and_a_sidecars_scan_date_does_not_override_its_own(
    index, tmp_path
):
    def packet(properties):
        return (
            '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
            '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/" '
            f'xmlns:ps="http://ns.adobe.com/photoshop/1.0/" {properties}/></rdf:RDF></x:xmpmeta>'
        ).encode()

    path = save(
        tmp_path / "old/a.jpg", scene(1), xmp=packet('dc:description="A ferry" ps:DateCreated="1965-07"')
    )
    index.add(path.parent, "cld")
    assert [hit.path for hit in index.search(text="ferry")] == [str(path)]
    path.with_suffix(".xmp").write_bytes(packet('xmp:CreateDate="2020-01-02" xmp:Rating="3"'))
    index.add()
    assert [(hit.metadata["date"], hit.metadata["rating"]) for hit in index.browse()] == [("1965-07", 3)]

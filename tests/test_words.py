"""Searching by words, alone and with a picture."""

import gzip
import math
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from helpers import save, scene
from test_format import FIXTURE
from test_images import XMP
from test_tables import Shelf
from tiny_models import use_tiny_models

import lookalike
from lookalike.catalogue.text import searchable
from lookalike.errors import LookalikeError, UsageError

CAPTIONS = {
    "ct": "Computed tomography of a fractured rib",
    "plain": "X-ray of the chest",
    "kidney": "A stone in the left kidney",
    "cyst": "Renal cyst",
    "long": "A cyst among many other findings that nobody asked about",
    "german": "Größe der Läsion ﬁbrös",
    "chinese": "左肺上叶结节CT",
    "other": "肝脏节段",
    "japanese": "東京タワーの夜景",
    "hindi": "हिन्दी किताब",
    "heart": "दिल",
    "lentils": "दाल",
    "greek": "Ελλάδα",
    "polish": "Łódź, Øresund, Diyarbakır",  # noqa: RUF001
    "fir": "ёлка",
    "mine": "мой",
    "rice": "กินข้าว",
    "news": "อ่านข่าว",
    "arabic": "كِتَاب",
    "operators": "NOT near, OR so",
}


@pytest.fixture(scope="module")
def captioned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    with lookalike.Index(folder / "index") as index:
        shelf = Shelf(index, folder).fill(*CAPTIONS, "bare")
        shelf.load("file\tcaption\n" + "".join(f"{name}\t{text}\n" for name, text in CAPTIONS.items()))
        yield shelf


def found(shelf, text, **options):
    return list(shelf.hits(images=None, text=text, **options))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("FRACTURES", ["ct"]),
        ("cysts", ["cyst", "long"]),
        ("the kidney cyst", ["cyst", "kidney", "long"]),
        ("CT ribs", ["ct", "chinese"]),
        ("radiographs", ["plain"]),
        ("chest x-ray", ["plain"]),
        ("GRÖSSE", ["german"]),
        ("lasion fibros", ["german"]),
        ("结节", ["chinese"]),
        ("左肺结节", ["chinese"]),
        ("肝", ["other"]),
        ("タワー", ["japanese"]),
        ("किताब", ["hindi"]),
        ("दिल", ["heart"]),
        ("दाल", ["lentils"]),
        ("ΕΛΛΑΔΑ", ["greek"]),
        ("lodz", ["polish"]),
        ("oresund", ["polish"]),
        ("DİYARBAKIR", ["polish"]),
        ("елка", ["fir"]),
        ("МОЙ", ["mine"]),
        ("мои", []),
        ("ข้า", ["rice"]),
        ("كتاب", ["arabic"]),
        ("NOT", ["operators"]),
        ("bare", []),
        ('"*', []),
    ],
)
def test_words_alone(captioned, text, names):
    assert found(captioned, text) == names


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Non-contrast CT", "non ¬contrast ct"),
        ("noncontrast CT, none", "non ¬contrast ct none"),
        ("CT w/o IV contrast shows a mass", "ct without ¬iv ¬contrast shows a mass"),
        ("No evidence of mass or edema in the liver", "no ¬evidence of ¬mass or ¬edema in the liver"),
        ("No mass. Edema", "no ¬mass edema"),
        ("with and without contrast", "with contrast"),
        ("a dog without a leash", "a dog without a ¬leash"),
        ("No. 5 bus, no 7 tram", "no 5 bus no 7 tram"),
    ],
)
def test_the_reach_of_a_negation(text, words):
    assert searchable(text) == words


def test_negations_in_queries_and_captions(index, tmp_path):
    denying = {
        "a": "Axial non-contrast CT of the head in a patient who fell",
        "b": "CT without IV contrast",
        "c": "CT; no contrast was given",
        "d": "Noncontrast CT",
        "e": "Unenhanced CT",
    }
    texts = denying | {"f": "Contrast CT", "g": "CT with contrast and no tumour", "h": "CT of a neoplasm"}
    shelf = Shelf(index, tmp_path).fill(*texts)
    shelf.load("file\tcaption\n" + "".join(f"{name}\t{text}\n" for name, text in texts.items()))
    for text in ("non-contrast", "noncontrast", "without contrast", "no contrast", "unenhanced"):
        assert sorted(found(shelf, text)) == list(denying)
        assert found(shelf, f"CT {text}")[5:] == ["h", "f", "g"]
    assert found(shelf, "contrast")[:2] == ["f", "g"]
    assert found(shelf, "CT with contrast")[:2] == ["f", "g"]
    assert (found(shelf, "without neoplasm"), found(shelf, "tumour")) == (["g"], ["h", "g"])


def test_a_querys_negation_need_not_reach_its_later_words(index, tmp_path):
    shelf = Shelf(index, tmp_path).fill("a", "b", "c")
    shelf.load("file,caption\na,Non-contrast MRI\nb,Non-contrast CT\nc,Contrast CT\n")
    assert found(shelf, "no contrast CT") == ["b", "a"]


def test_migration_rebuilds_the_words(tmp_path):
    file = tmp_path / "catalogue.sqlite"
    file.write_bytes(gzip.decompress((FIXTURE / "catalogue.sqlite.gz").read_bytes()))
    with closing(sqlite3.connect(file)) as old, old:
        (first, _), (second, content) = old.execute("SELECT id, content FROM files WHERE NOT missing LIMIT 2")
        old.execute("INSERT INTO cells VALUES (?, 'place', 'Łódź दिल', 1, '')", [first])
        old.execute("INSERT INTO cells VALUES (?, 'unsearched', 'Łódź', 0, '')", [second])
        old.execute(
            "UPDATE contents SET metadata = json_set(metadata, '$.keywords', 'दाल') WHERE id = ?", [content]
        )
    with lookalike.Index(tmp_path) as index:
        ids = [[hit.id for hit in index.search(text=text)] for text in ("lodz", "दिल", "दाल")]
    assert ids == [[first], [first], [second]]


def test_scores_are_bm25(index, tmp_path):
    texts = {"a": "owl owl hen", "b": "owl", "c": "hen fox fox fox", "d": "owl fox"}
    shelf = Shelf(index, tmp_path).fill(*texts)
    shelf.load("file,caption\n" + "".join(f"{name},{text}\n" for name, text in texts.items()))

    def term(word, words):
        having, count = sum(word in each for each in texts.values()), words.count(word)
        idf = math.log(1 + (4 - having + 0.5) / (having + 0.5))
        return idf * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * len(words) / 2.5))

    expected = {name: term("owl", text.split()) + term("hen", text.split()) for name, text in texts.items()}
    scores = {name: hit.score for name, hit in shelf.hits(images=None, text="owl hen").items()}
    assert scores == pytest.approx({name: each / expected["a"] for name, each in expected.items()}, rel=1e-4)


def test_any_characters_are_safe(captioned):
    rng = random.Random(0)
    pieces = [*"\"'*^():{}+-%_\\;\0\n\udcff\u0301😀", " AND ", " NEAR(", "text:", "--"]
    for _ in range(100):
        assert "ct" in found(captioned, "".join(rng.choices(pieces, k=6)) + " rib " + rng.choice(pieces))
    with pytest.raises(UsageError, match="at most 10,000"):
        found(captioned, "rib " * 3000)


def test_synonyms_from_a_file(captioned, tmp_path):
    file = tmp_path / "synonyms.txt"
    file.write_text("\ufeff# rib, cyst\r\nNephrolith; stone\r\nkidney stone,urolith\n结节,nodule\n", "utf-8")
    assert found(captioned, "nephroliths") == []
    for text, names in {
        "nephroliths": ["kidney"],
        "kidney stone": ["kidney"],
        "nodule": ["chinese"],
        "rib": ["ct"],
    }.items():
        assert found(captioned, text, synonyms=file) == names
    file.write_bytes("läsion, lesion".encode("cp1252"))
    with pytest.raises(LookalikeError, match="encoding"):
        found(captioned, "rib", synonyms=file)


def test_words_raise_their_pictures_and_hide_none(captioned):
    alone, fused = captioned.hits(), captioned.hits(text="rib", explain=True)
    assert fused.keys() == alone.keys()
    assert [name for name in alone if fused[name].score > alone[name].score + 1e-4] == ["ct"]
    assert fused["ct"].contributions["words"] > 0


def test_a_copy_does_not_borrow_its_twins_caption(index, tmp_path):
    shelf = Shelf(index, tmp_path).fill("a.png")
    shutil.copy(shelf.root / "a.png", shelf.root / "copy.png")
    shelf.load("file,caption\ncopy.png,heron\n")
    assert found(shelf, "heron") == ["copy.png"]


def test_keywords_in_the_file_are_searched(index, tmp_path):
    shelf = Shelf(index, tmp_path).fill("bare.png")
    with pytest.raises(LookalikeError, match="no text to search"):
        found(shelf, "anything")
    save(shelf.root / "tagged.jpg", scene(5), xmp=XMP)
    shelf.update()
    keyword = shelf.field("keywords")["tagged.jpg"].split("; ")[-1]
    shelf.load("file,caption\ntagged.jpg,heron\n")
    assert found(shelf, keyword) == found(shelf, "heron") == ["tagged.jpg"]
    assert list(shelf.hits(where={"keywords": keyword.upper()})) == ["tagged.jpg"]


def test_siglip_scores_every_picture_and_captions_add_to_it(index, tmp_path, tmp_path_factory, monkeypatch):
    use_tiny_models(monkeypatch, tmp_path_factory.getbasetemp())
    shelf = Shelf(index, tmp_path).fill("a", "b", "c", "d")
    index.add(method="siglip", workers=1)
    seen = found(shelf, "red bus")
    assert sorted(seen) == ["a", "b", "c", "d"]
    assert len(found(shelf, '"bus* \udcff\0')) == 4
    shelf.load(f"file,caption\n{seen[-2]},a red bus\n")
    assert found(shelf, "red bus") == [seen[-2], *seen[:-2], seen[-1]]
    assert found(shelf, "red bus", where="caption=") == [*seen[:-2], seen[-1]]

"""Searching by words, alone and with a picture."""

import gzip
import math
import os
import random
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from helpers import SHARED, needs_shared, run, save, scene
from huggingface_hub import try_to_load_from_cache
from safetensors.numpy import load_file
from serving import serving
from test_format import FIXTURE
from test_images import XMP
from test_tables import Shelf
from tiny_models import SIGLIP, use_tiny_models

import lookalike
from lookalike.catalogue.text import searchable
from lookalike.descriptors import REGISTRY
from lookalike.errors import LookalikeError, UsageError
from lookalike.networks.checkpoints import SIGLIP as MODEL

pytestmark = pytest.mark.usefixtures("inline_indexing")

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
    each_once = math.log(1 + 1.5 / 3.5) + math.log(1 + 2.5 / 2.5)
    assert scores == pytest.approx(
        {name: math.tanh(each / each_once) for name, each in expected.items()}, rel=1e-4
    )


def test_a_cutoff_applies_to_words_alone(captioned):
    hits = captioned.index.search(text="the kidney cyst")
    assert [hit.distance for hit in hits] == [1 - hit.score for hit in hits]
    assert found(captioned, "the kidney cyst", cutoff=hits[1].distance) == ["cyst", "kidney"]
    none = captioned.index.search(text="the kidney cyst", cutoff=0.01)
    assert (none, none.notes) == (
        [],
        [f"Nothing is as close as 0.01; the nearest image is at {hits[0].distance:.4g}."],
    )
    assert captioned.index.search(text="submarine cyst")[0].score < 0.5 < hits[0].score


@pytest.mark.parametrize(
    ("text", "name", "matched"),
    [
        ("Kidney, cysts!", "cyst", "Kidney as renal, cysts in caption"),
        ("CT of a rib", "ct", "CT as computed tomography, rib in caption"),
        ("radiographs", "plain", "radiographs as x-ray in caption"),
        ("chest x-ray", "plain", "chest x-ray in caption"),
        ("Läsion", "german", "Läsion in caption"),
        ("左肺结节", "chinese", "左肺, 结节 in caption"),
        ("near", "operators", "near (denied) in caption"),
        ("without near", "operators", "without near in caption"),
    ],
)
def test_hits_say_what_matched(captioned, text, name, matched):
    assert captioned.hits(images=None, text=text)[name].matched == matched


def test_every_front_names_the_word_its_synonym_and_the_field(index, tmp_path):
    shelf = Shelf(index, tmp_path).fill("a", "b")
    shelf.load(
        "file,title,notes,secret\na,An Egret,two boats,heron\nb,Owl,,\n", text_columns=["title", "notes"]
    )
    (tmp_path / "synonyms.txt").write_text("heron, Egret")
    expected = [{"word": "heron", "field": "title", "synonym": "Egret"}, {"word": "boat", "field": "notes"}]
    (hit,) = index.search(text="heron boat", synonyms=["heron, Egret"])
    assert hit.as_dict()["words"] == expected
    table = run(
        "search", "--text", "heron boat", "--synonyms", tmp_path / "synonyms.txt", "--index", index.folder
    )
    assert "heron as Egret in title; boat in notes" in table.stdout
    assert [hit.words for hit in index.search(scene(1), text="boat") if hit.words] == [expected[1:]]
    with serving(index) as client:
        reply = client.get("/api/search", params={"text": "heron boat", "synonyms": "heron,Egret"})
    assert reply.json()["hits"][0]["words"] == expected


def test_words_that_find_nothing_give_the_command_that_helps(tmp_path, tiny_models, monkeypatch):
    with lookalike.Index(tmp_path / "Anna's $photos") as index:
        shelf = Shelf(index, tmp_path).fill("a", "b")
        with pytest.raises(LookalikeError) as no_text:
            index.search(text="bus")
        with serving(index) as client:
            replies = [client.get("/api/search?text=bus").text]
            shelf.load("file,caption\na,heron\n")
            replies.append(client.get("/api/search?text=bus").text)
        assert all("index --words --index DIR" in reply and "Anna" not in reply for reply in replies)
        (alone,), (joined,) = index.search(text="bus").notes, index.search(scene(1), text="bus").notes
        (command,) = {message.split("`")[1] for message in (str(no_text.value), alone, joined)}
        assert index.search(text="heron").notes == []
        run(*shlex.split(command)[1:], "--workers", 1)
        assert len(index.search(text="bus")) == 2
        index.remove(method="siglip")
        monkeypatch.setenv("LOOKALIKE_INDEX", str(index.folder))
        assert "`lookalike index --words`" in index.search(text="bus").notes[0]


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


def test_scores_are_the_models_own_chances(index, tmp_path, tiny_models):
    shelf = Shelf(index, tmp_path).fill("a", "b", "c")
    index.add(words=True, workers=1)
    weights = load_file(Path(os.environ["LOOKALIKE_MODELS"], SIGLIP, "model.safetensors"))
    texts = np.array(
        [REGISTRY["siglip-image"].text_encoder.encode_text(text) for text in ("horse", "a photo of a horse")]
    )
    for hit in shelf.hits(images=None, text="horse").values():
        picture = index.describe(hit.path, "siglip").astype(np.float64)
        cosine = np.mean(texts @ picture / np.linalg.norm(texts, axis=1) / np.linalg.norm(picture))
        logit = np.exp(weights["logit_scale"][0]) * cosine + weights["logit_bias"][0]
        assert hit.score == pytest.approx(1 / (1 + np.exp(-logit)), abs=1e-5)


@needs_shared
def test_the_real_model_says_when_nothing_fits_and_shares_its_ranking_with_keywords(index, tmp_path):
    if os.environ.get("LOOKALIKE_MODELS") or not try_to_load_from_cache(
        MODEL.repository, "model.safetensors", revision=MODEL.revision
    ):
        pytest.skip("SigLIP has not been downloaded")
    shelf = Shelf(index, tmp_path)
    for name, file in {"bus": "buses/303", "rose": "flowers/603", "beach": "beach/100"}.items():
        save(shelf.root / f"{name}.png", lookalike.read_image(SHARED / f"data/corel1k/{file}.jpg"))
    index.add(shelf.root, "siglip", workers=1)
    absent, present = index.search(text="submarine"), index.search(text="bus", cutoff=0.97)
    assert absent[0].score < 0.01 and absent.notes[0].startswith("Nothing fits the words")
    assert ([Path(hit.path).stem for hit in present], present.notes) == (["bus"], [])
    shelf.load("file,keywords\nrose,red\nbeach,Anna\nbus,double-decker\n")
    assert found(shelf, "red bus") == ["bus.png", "rose.png", "beach.png"]
    assert found(shelf, "Anna", cutoff=0.5) == ["beach.png"]

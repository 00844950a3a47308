"""Write the fixture of this version's index format, once, when it is released: python tests/format_fixture.py

It is `tests/data/format-N/`: an index with something in each of its parts, and the answers that it gave.
"""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path

from helpers import labelled_folder, lettered, save, save_frames, scene
from scans import body, write_series

import lookalike

DATA = Path(__file__).with_name("data")
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"/></rdf:RDF></x:xmpmeta>"""


def fill(index, images):
    paths = labelled_folder(images)
    save_frames(images / "pages.tif", [scene(seed) for seed in (900, 901, 902)])
    write_series(images / "scan", body(1), series=1, StudyInstanceUID="1.2.3")
    save(images / "drafts/left out.png", scene(903))
    (images / "empty.jpg").touch()
    paths[1].with_suffix(".xmp").write_text(SIDECAR)
    shutil.copy(paths[2], images / "copy.png")
    rows = [
        f"{path},{path.parent.name},{'red heron' if n % 6 else 'grey boat'}" for n, path in enumerate(paths)
    ]
    (images.parent / "table.csv").write_text("\n".join(["file,kind,caption", *rows]))
    index.add(
        images, ["classic", "lfcbirm"], metadata=images.parent / "table.csv", exclude=["drafts"], workers=1
    )
    (images.parent / "later.csv").write_text(f"file,caption,note\n{paths[4]},white egret,late")
    index.add(metadata=images.parent / "later.csv", workers=1)
    index.duplicates(move_to=images.parent / "spare")
    paths[-1].unlink()
    index.add(workers=1)
    with zipfile.ZipFile(images.parent / "set.zip", "w") as archive:
        archive.write(save(images.parent / "member.png", scene(904)), "zipped/member.png")
    index.add(images.parent / "set.zip", workers=1)
    index.put_many((key, scene(905 + n), {"price": n}) for n, key in enumerate(["gone", "../é 1", "shop/2"]))
    index.delete("gone")
    save(images / "sign.png", lettered("Boats for hire")[0])
    index.add(ocr=True, workers=1)
    index.export(images.parent / "vectors.parquet", "cedd")
    index.import_vectors(images.parent / "vectors.parquet", "imported")
    index.correct(index.browse(paths=paths[3])[0].id, "kind0", labels="kind")
    index.learn("kind")


def answers(index):
    """What must not change. The files are gone by now, so all of it comes from the index."""
    info, entries = index.info(), index.browse(limit=100)
    query = next(each.id for each in entries if each.path.endswith("kind1/01.png"))
    undone = index.undo(dry_run=True)
    keyed = {each.key: int(lookalike.read_image(each.path).sum()) for each in entries if each.key}
    return ({"keyed": keyed} if keyed else {}) | {
        "counts": [info["images"], info["missing"]],
        "excludes": info["folders"][0]["excludes"],
        "lacking": {each["name"]: each["lacking"] for each in info["methods"]},
        "fields": {each.path: each.metadata for each in entries},
        "nearest": {
            method: sorted(hit.path for hit in index.search(query, k=6, method=method))
            for method in ("classic", "lfcbirm", "imported", "learned")
        },
        "page": index.search(scene(902), k=1, method="classic")[0].frame,
        "slices": [hit.slices for hit in index.search(query, where="modality=CT")],
        "words": sorted(hit.path for hit in index.search(text="boats")),
        "journal": len(undone.moved) + len(undone.left) + len(undone.failed),
    }


def write(data):
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch).resolve()
        with lookalike.Index(work / "index") as index:
            fill(index, work / "files/images")
            shutil.rmtree(work / "files")
            fixture, expected = data / f"format-{index.info()['format']}", answers(index)
        shutil.rmtree(work / "index/derived")
        fixture.mkdir()
        shutil.make_archive(fixture / "index", "zip", work / "index")
        (fixture / "answers.json").write_text(json.dumps(expected, indent=1) + "\n")
    return fixture


if __name__ == "__main__":
    print(f"Wrote {write(DATA)}")

"""The manual's examples run as written, page by page, on a generated collection, and print what they should."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pydicom
import pytest
from example_outputs import COPY, Printed, check
from helpers import lettered, save, scene
from imitations import without_workers
from onnx_models import write_linear
from PIL import Image
from servers import postgres_with_pgvector

import lookalike
from lookalike.methods.recipes import RECIPES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BEHIND_A_PROXY = ROOT / "docs/server.md"
"""`test_web_proxy.py` runs this page."""
ELSEWHERE = (
    "make ",
    "pip ",
    "git ",
    "python ",
    "pytest ",
    "curl ",
    "lookalike open",
    "lookalike serve",
    "lookalike papers",
)
"""Installing, benchmarks, the server, watching and the papers' tables have tests of their own."""
NEED_TORCH = "hub(", "--device"
"""`test_torch.py` runs the blocks that hold these."""
NEED_POSTGRES = "psycopg"
NEED_BUCKET = "s3://"
"""`test_buckets.py` runs the blocks that hold this."""
RECORDING = """
lookalike() {
    local record=$(mktemp -d "$RECORDS/XXXXXX")
    printf '%s\\0' "$@" > "$record/arguments"
    command lookalike "$@" | tee "$record/output"
}
"""
"""Keeps each command's arguments and output, wherever the example sends that."""


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def examples(page):
    for language, text in blocks(page) if page != BEHIND_A_PROXY else []:
        if language == "sh":
            lines = text.replace("\\\n", "").splitlines()
            text = "\n".join(
                line for line in lines if not line.startswith(ELSEWHERE) and "--watch" not in line
            )
        if text.strip() and not any(each in text for each in (*NEED_TORCH, NEED_POSTGRES, NEED_BUCKET)):
            yield language, text


def write_dicom(path, pixels):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = pydicom.uid.CTImageStorage, "CT"
    dataset.BodyPartExamined, dataset.StudyInstanceUID = "ABDOMEN", pydicom.uid.generate_uid()
    dataset.set_pixel_data(pixels[..., 0].astype(np.uint16), "MONOCHROME2", 12)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


@pytest.fixture
def desk(tmp_path, tiny_models):
    """A folder with every file that the examples name."""
    header = "file,caption,species,date,region,patient,case"
    rows = []
    for kind, name in enumerate(["birds", "boats", "trees"]):
        for number in range(6):
            save(tmp_path / f"photos/{name}/{name}{number}.jpg", scene(10 * kind + number, 160, 120, kind))
            person = f"p{kind}{number // 2}"
            species = "boats" if (name, number) == ("trees", 5) else name  # For the audit to find.
            rows.append(
                f"{name}/{name}{number}.jpg,a heron mass,{species},2024-04-0{number + 1},{name},{person},{person}"
            )
    for folder, table in (
        ("photos", "captions.csv"),
        ("scans", "scans.csv"),
        ("medical", "medical/metadata.csv"),
    ):
        if folder != "photos":
            shutil.copytree(tmp_path / "photos", tmp_path / folder)
        (tmp_path / table).write_text("\n".join([header, *rows]))
    shutil.copytree(tmp_path / "photos", tmp_path / "dataset")
    shutil.copy(tmp_path / "photos/birds/birds0.jpg", tmp_path / COPY)
    for seed, name in enumerate(["query.jpg", "other.jpg", "wrong.jpg", "scan.jpg", "topics/7.jpg"]):
        save(tmp_path / name, scene(100 + seed, 160, 120, seed % 3))
    wall = Image.new("RGB", (400, 300), "grey")
    wall.paste(Image.fromarray(scene(1, 160, 120, 0)).resize((240, 180)), (70, 50))
    wall.save(tmp_path / "visit.jpg")
    save(tmp_path / "card/new.jpg", scene(200, 160, 120))
    save(tmp_path / "screenshots/bill.png", lettered("Your invoice")[0])
    shutil.copy(tmp_path / "photos/boats/boats0.jpg", tmp_path / "card/old.jpg")
    for name in ("scan.dcm", "slice.dcm", *(f"export/case{n}/IM0042" for n in (17, 18, 19))):
        write_dicom(tmp_path / name, scene(sum(name.encode())))
    workbook = openpyxl.Workbook()
    for row in (
        ["case", "diagnosis", "age", "findings"],
        *([f"case{n}", "cyst", 50, "kidney mass"] for n in (17, 18, 19)),
    ):
        workbook.active.append(row)
    workbook.save(tmp_path / "cases.xlsx")
    write_linear(tmp_path / "model.onnx")
    (tmp_path / "qrels.txt").write_text("7 0 boats1.jpg 1\n")
    (tmp_path / "queries.txt").write_text("birds1\nboats1\n")
    boxes = [f"{path.name},{path.parent.name},4,4,150,110" for path in tmp_path.glob("photos/*/*")]
    (tmp_path / "boxes.csv").write_text("\n".join(["file,object,x,y,width,height", *boxes]))
    (tmp_path / "ground-truth").mkdir()
    for kind, text in {
        "query": "oxc1_birds1 9 9 120 90",
        "good": "birds1",
        "ok": "birds0\nbirds2\nbirds4\nbirds5\nspare",
        "junk": "birds3",
    }.items():
        (tmp_path / f"ground-truth/birds_1_{kind}.txt").write_text(text)
    (tmp_path / "theirs.run").write_text("7 Q0 boats1.jpg 1 1.0 theirs\n")
    with pytest.MonkeyPatch.context() as patch, lookalike.Index(tmp_path / "my.index") as index:
        without_workers(patch)
        index.add(tmp_path / "photos", ["classic", "cedd"], metadata=tmp_path / "captions.csv")
    return tmp_path


def execute(command, desk, **variables):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"} | variables
    done = subprocess.run(command, cwd=desk, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not re.search(r"Traceback|\wWarning:", done.stderr), done.stderr
    return done.stdout


def run_shell(text, desk, records):
    execute(["bash", "-e", "-o", "pipefail", "-c", RECORDING + text], desk, RECORDS=str(records))
    for record in records.iterdir():
        arguments = (record / "arguments").read_text().split("\0")[:-1]
        check(Printed(arguments, (record / "output").read_text(), desk))


def run_python(text, desk):
    if named := re.match(r"# (\w+\.py)\n", text):
        (desk / named[1]).write_text(text)
    output = execute([sys.executable, "-c", f"import lookalike\n{text}"], desk)
    assert bool(output) == ("print(" in text), text
    paths = re.findall(rf"{re.escape(str(desk))}\S+", output)
    assert all(map(os.path.exists, paths)), output
    assert " object at 0x" not in output
    if "print(hit.path" in text and 'search("query.jpg"' in text:
        assert [Path(path).parent.name for path in paths[:6]] == ["birds"] * 6, output


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_print_what_they_should(page, desk, tmp_path_factory):
    for language, text in examples(page):
        if language == "sh":
            run_shell(text, desk, tmp_path_factory.mktemp("records"))
        else:
            run_python(text, desk)


def test_the_encoder_feeds_a_real_pgvector(desk, monkeypatch):
    (example,) = [text for _, text in blocks(ROOT / "docs/encoder.md") if NEED_POSTGRES in text]
    with postgres_with_pgvector() as variables:
        output = execute([sys.executable, "-c", f"import lookalike\n{example}"], desk, **variables)
    found = [line.split() for line in output.splitlines()]
    monkeypatch.chdir(desk)
    encoder, paths = lookalike.Encoder.load("encoder.npz"), list(map(str, Path("photos").rglob("*.jpg")))
    distances = dict(
        zip(paths, 1 - encoder.transform(paths) @ encoder.transform("query.jpg")[0], strict=True)
    )
    assert [float(distance) for _, distance in found] == pytest.approx(
        sorted(distances.values())[:5], abs=1e-3
    )
    assert all(distances[path] == pytest.approx(float(distance), abs=1e-3) for path, distance in found)
    assert {Path(path).parent.name for path, _ in found} == {"birds"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_recipes_are_as_documented():
    page = (ROOT / "docs/methods.md").read_text()
    assert all(f"| `{name}` | `{recipe.text}` |" in page for name, recipe in RECIPES.items())

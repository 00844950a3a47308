"""Imports run one way, fronts use the public API, only the catalogue speaks SQL, and only storage opens pictures."""

import ast
import re
from pathlib import Path

import pytest

import lookalike

PACKAGE = Path(lookalike.__file__).parent
LAYERS = """
    __main__ cli web __init__ index
    joined identify
    exchange audit evaluation duplicates clustering encoding keyed inspection learning collection search plots indexing
    metadata vectors catalogue methods rerankers descriptors matching networks distances images
    storage worker_process kernels totals uncertainty spreadsheet progress cores disk lazy
    arguments errors advice version
"""
FRONTS = ("cli", "web")
ORDER = LAYERS.split()
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
MAY_CALL_THE_FILE_SYSTEM = {
    "the seam": "storage/ disk.py",
    "the fronts' own files, and the folders that a user picks": "cli/ web/",
    "the index's own files": """
        index.py search/advice.py vectors/ catalogue/access.py catalogue/catalogue.py catalogue/database.py
        catalogue/derived.py catalogue/pictures.py catalogue/review.py catalogue/thumbnails.py
        catalogue/verdicts.py catalogue/inverted.py catalogue/shards.py
    """,
    "models and plugins": "networks/ methods/ matching/sift.py",
    "tables and outputs": """
        metadata/tables/ metadata/text_files.py exchange/ evaluation/trec.py search/text.py search/copying.py
        indexing/outputs.py encoding/saving.py indexing/device_pool.py
    """,
    "watching and moving, which are local": """
        indexing/debounce.py duplicates/moving/ duplicates/spare/places.py duplicates/spare/attributes.py
        catalogue/lightroom.py
    """,
}
FILE_SYSTEM_NAMES = re.compile(
    r"(io\.)?open|io\.FileIO|glob\.i?glob|(shutil|filecmp|mmap)\.\w+|(np|cv2)\.(fromfile|memmap|imread)"
    r"|os\.([lf]?stat|scandir|listdir|walk|access|open|readlink|(get|list)xattr)"
    r"|os\.path\.(l?exists|is(file|dir|link|mount)|realpath|samefile|get(size|[acm]time))"
)
PATH_METHODS = re.compile(
    r"l?stat|open|exists|is_(file|dir|symlink)|iterdir|r?glob|read_(bytes|text)|resolve|samefile"
)
NOT_PATHS = {"storage", "store", "entry", "Image", "av"}
"""Objects whose methods are named like those of a `Path`."""


def file_system_calls(source):
    """The uses of what lists, examines or opens files, also where it is imported or passed by name."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.ImportFrom) and not node.level:
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Name | ast.Attribute):
            names = [ast.unparse(node)]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            owner, method = ast.unparse(node.func.value), node.func.attr
            if PATH_METHODS.fullmatch(method) and owner not in NOT_PATHS:
                yield f"{owner}.{method}"
        yield from filter(FILE_SYSTEM_NAMES.fullmatch, names)


def is_above_the_seam(module):
    return not module.as_posix().startswith(tuple(" ".join(MAY_CALL_THE_FILE_SYSTEM.values()).split()))


def packages_imported(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text())):
        if isinstance(node, ast.ImportFrom) and node.level == len(module.parts):
            yield from [node.module.split(".")[0]] if node.module else [alias.name for alias in node.names]
        elif isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            names = (
                [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            )
            yield from (
                f"{name}.__init__".split(".")[1] for name in names if name.split(".")[0] == "lookalike"
            )


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_a_module_keeps_to_its_layer(module):
    package = Path(module.parts[0]).stem
    above = [other for other in packages_imported(module) if ORDER.index(other) < ORDER.index(package)]
    assert above == []
    if package != "catalogue":
        assert not re.search(r"sqlite3|\bSELECT\b.*\bFROM\b", (PACKAGE / module).read_text())


@pytest.mark.parametrize("module", [each for each in MODULES if each.parts[0] in FRONTS], ids=str)
def test_a_front_uses_only_the_public_api(module):
    assert set(packages_imported(module)) <= {"__init__", *FRONTS}
    for node in ast.walk(ast.parse((PACKAGE / module).read_text())):
        if isinstance(node, ast.ImportFrom) and node.module == "lookalike":
            assert {alias.name for alias in node.names} <= set(lookalike.__all__)
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name | ast.Attribute):
            owner = ast.unparse(node.value)
            assert owner != "lookalike" or node.attr in lookalike.__all__
            assert owner in ("self", "cls", "os") or not re.match("_[a-z]", node.attr)


@pytest.mark.parametrize("module", [each for each in MODULES if each.name == "__init__.py"], ids=str)
def test_a_package_only_exports(module):
    logic = ast.FunctionDef | ast.ClassDef | ast.For | ast.While | ast.Lambda
    assert not [
        node for node in ast.walk(ast.parse((PACKAGE / module).read_text())) if isinstance(node, logic)
    ]


@pytest.mark.parametrize("module", list(filter(is_above_the_seam, MODULES)), ids=str)
def test_only_storage_calls_the_file_system_for_a_picture(module):
    assert list(file_system_calls((PACKAGE / module).read_text())) == []


@pytest.mark.parametrize(
    "source",
    [
        "open(a)",
        "os.stat(a)",
        "map(os.path.realpath, a)",
        "Path(a).read_bytes()",
        "from os.path import isdir",
    ],
)
def test_a_call_of_the_file_system_is_noticed(source):
    assert list(file_system_calls(source))


def test_every_public_name_can_be_imported():
    assert all(getattr(lookalike, name) for name in lookalike.__all__)

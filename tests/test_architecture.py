"""Imports run one way, the fronts use only the public API, and only the catalogue speaks SQL."""

import ast
import re
from pathlib import Path

import pytest

import lookalike

PACKAGE = Path(lookalike.__file__).parent
LAYERS = """
    __main__ cli web __init__ index
    audit evaluation duplicates clustering exchange pictures learning collection search plots indexing metadata vectors
    catalogue methods rerankers descriptors networks distances images
    storage worker_process kernels uncertainty spreadsheet progress cores disk lazy arguments errors version
"""
FRONTS = ("cli", "web")
ORDER = LAYERS.split()
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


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


def test_every_public_name_can_be_imported():
    assert all(getattr(lookalike, name) for name in lookalike.__all__)

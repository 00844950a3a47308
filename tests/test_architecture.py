"""Imports run one way, the fronts use only the public API, and only the catalogue speaks SQL."""

import ast
import re
from pathlib import Path

import pytest

import lookalike

PACKAGE = Path(lookalike.__file__).parent
LAYERS = """
    __main__ cli web __init__ index
    evaluation duplicates clustering exchange pictures search plots indexing metadata catalogue vectors
    methods rerankers descriptors networks distances images
    kernels spreadsheet progress disk arguments errors version
"""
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
    assert above == [] or (package, set(above)) == ("vectors", {"catalogue"})
    if package != "catalogue":
        assert not re.search(r"sqlite3|\bSELECT\b.*\bFROM\b", (PACKAGE / module).read_text())

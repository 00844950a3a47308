"""What the package says that it needs, and the Makefile and scripts on other systems."""

import ast
import ntpath
import os
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from helpers import labelled_folder

import lookalike

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
USERS_EXTRAS = [each for name in EXTRAS.keys() - {"bench", "demo", "dev", "test"} for each in EXTRAS[name]]


def names(requirements):
    return {re.match(r"[\w.-]+", each)[0].lower().replace("_", "-") for each in requirements}


def imported_distributions(folder):
    own = {"lookalike", *(file.stem for file in ROOT.glob("tests/*.py")), *sys.stdlib_module_names}
    modules = set()
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                modules.add(node.module.partition(".")[0])
    providers = packages_distributions()
    return names(providers.get(module, [module])[0] for module in modules - own)


def test_the_package_declares_all_that_it_imports():
    assert imported_distributions("src") <= names(PROJECT["dependencies"] + USERS_EXTRAS)


@pytest.mark.parametrize("folder", ["scripts", "tests"])
def test_scripts_and_tests_import_only_what_is_declared(folder):
    declared = names(PROJECT["dependencies"] + USERS_EXTRAS + EXTRAS["demo"] + EXTRAS["test"])
    assert imported_distributions(folder) <= declared


def test_all_that_the_tests_install_has_a_lower_bound():
    requirements = PROJECT["dependencies"] + USERS_EXTRAS + EXTRAS["demo"] + EXTRAS["test"]
    assert names(each for each in requirements if ">=" not in each) == {"lookalike"}


def test_an_old_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    images = labelled_folder(tmp_path / "images", classes=1, each=1)[0].parent
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with (
        pytest.raises(lookalike.LookalikeError, match=r"SQLite 3\.34\.1.* needs 3\.35 or later"),
        lookalike.Index(tmp_path / "index") as index,
    ):
        index.add(images, "rgb")
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 35, 0))
    with lookalike.Index(tmp_path / "index") as index:
        assert index.add(images, "rgb").added == 1


needs_make = pytest.mark.skipif(not shutil.which("make"), reason="make is absent")


def make(*arguments):
    alone = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "PYTHON"))}
    done = subprocess.run(["make", "-s", *arguments], cwd=ROOT, env=alone, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@needs_make
@pytest.mark.parametrize(
    "system, python, scripts", [("Windows_NT", "python", "Scripts"), ("", "python3", "bin")]
)
def test_the_makefile_runs_only_programs_that_the_system_has(system, python, scripts):
    commands = make("-nB", f"OS={system}", "demo", "test", "test-lowest", "wheel-test")
    programs = {line.split()[0] for line in commands.splitlines()}
    assert programs == {python, "echo", f'".venv/{scripts}/python"', f'".venv/lowest/{scripts}/python"'}
    assert not set(commands) & set("$'|;&`")  # cmd.exe reads these differently.


@needs_make
def test_the_demo_gets_its_folder_as_typed(tmp_path):
    (tmp_path / "show.py").write_text("import os; print(os.environ['DEMO_IMAGES'])")
    folder, python = 'Tom\'s "$5" photos; #1', f'"{sys.executable}" "{tmp_path / "show.py"}"'
    installed = "--assume-old=.venv/demo"
    assert make(installed, f"VENV_PYTHON={python}", "demo", f"IMAGES={folder}") == f"{folder}\n"


def test_the_demo_shows_a_windows_command_on_another_drive(monkeypatch):
    command_line = runpy.run_path(str(ROOT / "scripts/demo.py"))["command_line"]
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "which", lambda name, path: rf"D:\env\Scripts\{name}.exe")
        patch.setattr(os.path, "relpath", lambda path: ntpath.relpath(path, "C:\\"))
        patch.setattr(sys, "platform", "win32")
        shown = command_line("index", r"C:\My photos")
    assert shown == r'D:\env\Scripts\lookalike.exe index "C:\My photos"'


def test_the_trial_install_finds_a_windows_environments_folders(tmp_path, monkeypatch):
    folder_of = runpy.run_path(str(ROOT / "scripts/try_install.py"))["folder_of"]
    get_path = sysconfig.get_path  # On Windows, the scheme "venv" is "nt_venv".
    monkeypatch.setattr(sysconfig, "get_path", lambda name, scheme, own: get_path(name, f"nt_{scheme}", own))
    assert folder_of(tmp_path, "scripts") == tmp_path / "Scripts"
    assert folder_of(tmp_path, "purelib") == tmp_path / "Lib/site-packages"

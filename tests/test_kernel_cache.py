"""Whatever is wrong with the cache of compiled code, or with Matplotlib's, the answer is the same."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import run, save, scene

import lookalike
from lookalike import distances

PROGRAM = """
import logging
from lookalike.kernels import kernel

@kernel
def square(x):
    return x * x

@kernel
def add_square(x, total):
    total[0] += square(x)

import numpy
logging.basicConfig(level=logging.INFO)
total = numpy.zeros(1)
add_square(3, total)
add_square(4, total)
print(total[0])
"""


@pytest.fixture
def homeless(tmp_path):
    """An environment with no cache folder. Permissions don't stop root, but a file in a folder's place does."""
    (tmp_path / "file").touch()
    names = "HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR", "MPLCONFIGDIR", "LOOKALIKE_CACHE"
    return os.environ | dict.fromkeys(names, str(tmp_path / "file" / "folder"))


@pytest.fixture
def messages(tmp_path, homeless):
    """Runs the program, checks that each kernel ran once, and gives what it said."""
    (tmp_path / "program.py").write_text(PROGRAM)

    def run_program(**options):
        command = [sys.executable, tmp_path / "program.py"]
        done = subprocess.run(command, env=homeless, capture_output=True, text=True, **options)
        assert done.stdout == "25.0\n", done.stderr
        return done.stderr

    return run_program


def test_a_damaged_cache_is_replaced(messages, tmp_path):
    assert "later runs reuse" in messages()
    for pattern, damage in (
        ("*.nbi", lambda content: b""),
        ("*.nbc", lambda content: content[: len(content) // 2]),
        ("*.nb?", lambda content: bytes(len(content))),
    ):
        for file in (tmp_path / "__pycache__").glob(pattern):
            file.write_bytes(damage(file.read_bytes()))
        assert "Compiling" in messages()
    assert messages() == ""


def test_an_unreadable_cache_is_done_without(messages, tmp_path):
    messages()
    (index,) = (tmp_path / "__pycache__").glob("*.nbi")
    index.unlink()
    index.mkdir()
    assert "Compiling" in messages()


@pytest.mark.skipif(sys.platform == "win32", reason="Numba asks Windows itself for the user's cache folder")
def test_with_no_writable_folder_the_remedy_is_named(messages, tmp_path):
    (tmp_path / "__pycache__").touch()
    (line,) = messages().splitlines()
    assert "NUMBA_CACHE_DIR" in line


def test_a_full_disk_is_done_without(messages, tmp_path):
    resource = pytest.importorskip("resource")
    messages(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert not list((tmp_path / "__pycache__").iterdir())


def test_an_upgrade_that_changes_only_a_helper_is_compiled_again(tmp_path):
    package = Path(lookalike.__file__).parent
    shutil.copytree(package, tmp_path / "lookalike", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "program.py").write_text(
        "from helper import step\n"
        "from lookalike.kernels import kernel\n"
        "@kernel\n"
        "def advance(x): return step(x)\n"
        "print(advance(10))"
    )

    def result(version, body):
        (tmp_path / "lookalike/version.py").write_text(f"__version__ = {version!r}")
        (tmp_path / "helper.py").write_text(
            f"from lookalike.kernels import kernel\n@kernel\ndef step(x): return {body}"
        )
        return int(subprocess.check_output([sys.executable, "-B", tmp_path / "program.py"]))

    assert result("1.0.0", "x + 1") == 11
    assert result("1.0.1rc1+local", "x + 2") == 12


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(distances.l1)) is distances.l1


def test_a_plot_is_drawn_with_no_cache_folder(homeless, tmp_path):
    picture = save(tmp_path / "a.png", scene(1))
    run("quantize", picture, tmp_path / "b.png", "--plot", tmp_path / "plot.svg", env=homeless)
    assert "<svg" in (tmp_path / "plot.svg").read_text()

"""What `make demo` runs: python scripts/demo.py OUT [IMAGES]

Indexes IMAGES, or else a sample collection, into OUT, then searches it and draws the result. The Makefile
gives IMAGES as the variable DEMO_IMAGES, which no shell can split or expand.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import lookalike


def installed_command():
    """In `bin` or `Scripts`, with `.exe` on Windows. Relative if it is below the working folder."""
    found = shutil.which("lookalike", path=sysconfig.get_path("scripts"))
    if not found:
        sys.exit("Lookalike is not installed for this Python; run `make demo`.")
    return os.path.relpath(found) if Path(found).is_relative_to(Path.cwd()) else found


def command_line(*arguments):
    """As it would be typed in this system's shell."""
    words = [installed_command(), *map(str, arguments)]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def show_and_run(*arguments):
    print(f"\n$ {command_line(*arguments)}", flush=True)
    if status := subprocess.run([installed_command(), *arguments]).returncode:
        sys.exit(status)


def main(out, images=""):
    images = images or os.environ.get("DEMO_IMAGES", "")
    out = Path(out)
    out.mkdir(exist_ok=True)
    if images:
        folder = Path(images).expanduser()
        index = out / f"{hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:8]}.index"
        show_and_run("index", folder, "--index", index)
        with lookalike.Index(index) as opened:
            middle = opened.browse(offset=len(opened) // 2, limit=1)
        if not middle:
            sys.exit(f"There are no images in {folder}.")
        query = middle[0].path
    else:
        sample, index = out / "sample", out / "sample.index"
        query = sample / "query.jpg"
        if not query.exists():
            subprocess.run(
                [sys.executable, Path(__file__).with_name("sample_collection.py"), sample], check=True
            )
        show_and_run("index", sample / "images", "--metadata", sample / "captions.csv", "--index", index)
    show_and_run("search", query, "--sheet", out / "results.png", "--index", index)
    print(f"\nOpen {out / 'results.png'} to see them, or explore: {command_line('serve', '--index', index)}")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""What `make demo` runs: python scripts/demo.py OUT [IMAGES]

Indexes IMAGES, or else a sample collection, into OUT, then searches it and draws the result.
"""

import hashlib
import os
import shlex
import subprocess
import sys
from pathlib import Path

import lookalike

COMMAND = os.path.relpath(Path(sys.executable).with_name("lookalike"))


def show_and_run(*arguments):
    print(f"\n$ {shlex.join([COMMAND, *map(str, arguments)])}", flush=True)
    if status := subprocess.run([COMMAND, *arguments]).returncode:
        sys.exit(status)


def main(out, images=""):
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
    print(
        f"\nOpen {out / 'results.png'} to see them, or explore: {COMMAND} serve --index {shlex.quote(str(index))}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])

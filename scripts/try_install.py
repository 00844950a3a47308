"""Install Lookalike as a stranger would, and use it: python scripts/try_install.py [REQUIREMENT]

By default it builds the wheel; REQUIREMENT can instead be, say, git+file:///path/to/clone. The environment is
a fresh one outside the checkout, with no extras, and the package's folder is made read-only.
"""

import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import urllib.request
import venv
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]


def folder_of(environment, name):
    """Where a virtual environment keeps its "scripts" or its "purelib", on this system."""
    return Path(sysconfig.get_path(name, "venv", {"base": environment, "platbase": environment}))


def install(work, requirement):
    if not requirement:
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", work, ROOT], check=True
        )
        (requirement,) = work.glob("lookalike-*.whl")
    venv.create(work / "env", with_pip=True)
    scripts = folder_of(work / "env", "scripts")
    subprocess.run([scripts / "pip", "install", "-q", "--no-compile", requirement], check=True)
    package = folder_of(work / "env", "purelib") / "lookalike"
    megabytes = [sum(f.stat().st_size for f in each.rglob("*")) / 1e6 for each in (package, package.parent)]
    print("Installed: {:.1f} MB, and {:.0f} MB with its dependencies".format(*megabytes))
    # Permissions don't stop root, but a file in the place of each cache folder does.
    for folder in {file.parent for file in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
        folder.chmod(0o555)
    return scripts / "lookalike"


def use(command, work):
    (work / "images").mkdir()
    for number in range(5):
        noise = np.random.default_rng(number).integers(0, 256, (6, 8, 3), np.uint8)
        Image.fromarray(noise).resize((160, 120)).save(work / f"images/{number}.jpg")
    options = {"cwd": work, "text": True, "stdout": subprocess.PIPE}
    options["env"] = os.environ | {"LOOKALIKE_INDEX": "index", "XDG_CACHE_HOME": str(work / "cache")}

    def answer(*arguments):
        return json.loads(subprocess.run([command, *arguments, "--json"], check=True, **options).stdout)

    assert answer("index", "images", "--method", "classic")["added"] == 5
    assert answer("search", "images/3.jpg", "--sheet", "sheet.png")[0]["path"].endswith("3.jpg")
    assert answer("duplicates") == []
    again = subprocess.run([command, "search", "images/3.jpg"], stderr=subprocess.PIPE, check=True, **options)
    assert "Compiling" not in again.stderr, "compiled code was not cached"
    with subprocess.Popen([command, "serve", "--port", "0"], **options) as server:
        try:
            origin, token = re.search(r"(http://[^/]+)/\?token=(\S+)", server.stdout.readline()).groups()
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.addheaders = [("Authorization", f"Bearer {token}")]
            page = direct.open(f"{origin}/").read().decode()
            for path in ["/openapi.json", *re.findall(r'(?:src|href)="(/static/[^"]+)"', page)]:
                assert direct.open(origin + path).read()
        finally:
            server.terminate()
    print("Indexed, searched and served from the installed package.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        use(install(Path(scratch), "".join(sys.argv[1:2])), Path(scratch))

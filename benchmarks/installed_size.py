"""What each library adds to `pip install .`: python benchmarks/installed_size.py

It measures the libraries in this Python's environment. A library's row has its own files and those of all that
nothing else needs, so it is what dropping that library would save. Bytecode is left out, as not every installer
writes it.
"""

import tomllib
from importlib import metadata
from pathlib import Path

from common import table
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = Path(__file__).parents[1] / "pyproject.toml"
LEAST_SHOWN = 15


def pulled_in(requirements, found=frozenset()):
    """Each (name, extra) that these requirements lead to on this system."""
    for requirement in requirements:
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in found:
                needs = map(Requirement, metadata.requires(name) or [])
                wanted = [each for each in needs if not each.marker or each.marker.evaluate({"extra": extra})]
                found = pulled_in(wanted, found | {(name, extra)})
    return found


def installed_with(requirements):
    return {name for name, _ in pulled_in(requirements)}


def megabytes(names):
    files = (file for name in names for file in metadata.files(name) if file.suffix != ".pyc")
    return sum(file.locate().stat().st_size for file in files) / 1e6


def main():
    direct = [Requirement(each) for each in tomllib.loads(PROJECT.read_text())["project"]["dependencies"]]
    direct = [each for each in direct if not each.marker or each.marker.evaluate()]
    everything = installed_with(direct)
    rows, rest = [], set(everything)
    for requirement in direct:
        name = canonicalize_name(requirement.name)
        own = everything - installed_with(each for each in direct if each is not requirement) | {name}
        if (size := megabytes(own)) >= LEAST_SHOWN:
            rows.append((round(size), f"{name} {metadata.version(name)}", ", ".join(sorted(own - {name}))))
            rest -= own
    rows.sort(reverse=True)
    rows += [
        (round(megabytes(rest)), f"{len(rest)} smaller ones", ""),
        (round(megabytes(everything)), "all", ""),
    ]
    table(["MB", "library", "with"], rows)


if __name__ == "__main__":
    main()

"""Which entries go with a removed path. What another folder covers stays, and what was excluded stays out."""

import itertools
import logging
import os
from collections.abc import Sequence

import numpy as np

from .. import storage
from ..advice import Advice
from ..catalogue import Catalogue
from ..catalogue.cells import CorrectedCell
from ..catalogue.files import Root
from ..disk import is_within
from ..errors import LookalikeError
from .exclusions import anchored, carried
from .ids import union
from .names import as_indexed, real
from .roots import is_offline
from .walk import Walk


class Removal:
    """A planned removal of paths. Nothing changes until `carry_out`."""

    def __init__(self, catalogue: Catalogue, given: Sequence[str]) -> None:
        self._catalogue, self._roots = catalogue, catalogue.files.roots()
        loaded = catalogue.cells.tables()
        self._tables = [table for table in map(storage.resolve, given) if table in loaded]
        self._paths = [
            _indexed_path(catalogue, each) for each in given if storage.resolve(each) not in loaded
        ]
        named = [path for path in self._roots if self._is_named(path)]
        # A path above all indexed folders can only mean those beneath it.
        above = [path for path in self._paths if not is_within(path, *self._roots)]
        others = [root for root in named if root not in self._paths and not is_within(root, *above)]
        self._covered = {
            path: outer
            for path in self._paths
            for outer in others
            if path in named and self._covers(outer, path)
        }
        """The removed folders whose pictures stay, each with the folder around it."""
        walk = Walk({path: root.excludes for path, root in self._roots.items()}, str(catalogue.folder))
        self._staying = {
            path: [root for root in others if is_within(root, path) and not walk.excluded(root)]
            for path in self._paths
            if path not in self._covered
        }
        """The other paths, each with the indexed folders inside it."""

    def _outer(self, path: str) -> str | None:
        return max((root for root in self._roots if root != path and is_within(path, root)), default=None)

    def _is_found_by_walk(self, path: str) -> bool:
        """Whether it is a link or a mount in another root, which is recorded since it can be unplugged alone."""
        if not (outer := self._outer(path)):
            return False
        devices = {self._roots[each].identity.partition(" ")[0] for each in (path, outer)} - {""}
        return len(devices) > 1 or storage.is_link(path)

    def _is_named(self, path: str) -> bool:
        named = self._roots[path].named
        return not self._is_found_by_walk(path) if named is None else named

    def _covers(self, outer: str, inner: str) -> bool:
        if is_offline(inner, self._roots[inner]) and not is_offline(outer, self._roots[outer]):
            return False
        patterns = {path: root.excludes for path, root in self._roots.items()}
        return Walk({outer: patterns[outer]}, str(self._catalogue.folder), patterns).reaches(inner)

    def _drops(self, path: str) -> bool:
        return any(
            is_within(path, top) and not is_within(path, *inner) for top, inner in self._staying.items()
        )

    def corrections(self) -> list[CorrectedCell]:
        return [cell for cell in self._catalogue.cells.corrections() if self._drops(cell.path)]

    def carry_out(self) -> int:
        """While `writing`. Returns how many files were dropped."""
        catalogue, files = self._catalogue, self._catalogue.files
        for table in self._tables:
            catalogue.cells.drop_table(table)
        ids = union(
            np.setdiff1d(files.ids_within(path), union(map(files.ids_within, inner)))
            for path, inner in self._staying.items()
        )
        catalogue.drop_files(ids)
        for path in self._staying:
            catalogue.loose_cells.drop(filter(self._drops, catalogue.loose_cells.paths_within(path)))
            files.drop_folder(path)
        for path in self._covered:
            files.drop_root(path)
        roots = self._remaining_roots()
        files.set_roots(roots)
        log = logging.getLogger("lookalike")
        for path in itertools.filterfalse(self._drops, self._covered):
            log.info(f"The pictures of {path} stay, as the indexed folder {self._covered[path]} covers them.")
        for root in sorted({root for inner in self._staying.values() for root in inner} & roots.keys()):
            log.info(f"{root} stays, as it is an indexed folder of its own.")
        return len(ids)

    def _remaining_roots(self) -> dict[str, Root]:
        """With the patterns that the removed ones had for their pictures."""
        roots = {path: root for path, root in self._roots.items() if not self._drops(path)}
        for path in self._covered.keys() & roots.keys():
            if self._is_found_by_walk(path):
                roots[path] = roots[path]._replace(named=False)
            else:
                del roots[path]
        gone = {path: root.excludes for path, root in self._roots.items() if path not in roots}
        heirs = {
            path: max((outer for outer in roots if is_within(path, outer)), default=None) for path in gone
        }
        for path, root in roots.items():
            patterns = [*root.excludes, *carried(gone, path, path)]
            for inner in (inner for inner in gone if heirs[inner] == path):
                patterns += anchored([each for each in gone[inner] if each not in root.excludes], inner)
            roots[path] = root._replace(excludes=list(dict.fromkeys(patterns)))
        for link in self._links(roots) if any(gone.values()) else []:
            owner, target = max(root for root in roots if is_within(link, root)), real(link)
            reached = [path for path in gone if is_within(target, path) or is_within(path, target)]
            patterns = [each for path in reached for each in anchored(gone[path], path)]
            roots[owner] = roots[owner]._replace(
                excludes=list(dict.fromkeys(roots[owner].excludes + patterns))
            )
        return roots

    def _links(self, roots: dict[str, Root]) -> list[str]:
        """Those that a walk will follow. Until now it passed over the ones that lead into the removed folders."""
        patterns = {path: root.excludes for path, root in roots.items()}
        walk = Walk(patterns, str(self._catalogue.folder), patterns)
        files = [path for path, _ in walk if storage.is_link(path)]
        return [*files, *walk.mounts]


def _indexed_path(catalogue: Catalogue, given: str) -> str:
    """A link may be indexed under its own name, or have led to an indexed folder."""
    absolute = storage.absolute(given)
    named = os.path.join(storage.resolve(os.path.dirname(absolute)), os.path.basename(absolute))
    for spelling in (absolute, named, storage.resolve(given)):
        path = as_indexed(catalogue, spelling)
        if (
            len(catalogue.files.ids_within(path))
            or path in catalogue.files.roots()
            or catalogue.loose_cells.paths_within(path)
        ):
            return path
    cause = f"Nothing at {given} is in the index"
    raise LookalikeError(Advice.of(cause, "command", "`lookalike info` lists its folders"))

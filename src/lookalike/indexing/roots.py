"""The indexed folders: which of them a run covers, what each leaves out, and whether it is within reach."""

import logging
from collections.abc import Collection, Sequence
from functools import partial

from .. import storage
from ..advice import Advice
from ..catalogue import Catalogue
from ..catalogue.files import Root, State
from ..catalogue.shards import Share, whole_folder
from ..disk import is_within
from .exclusions import Exclusions, carried, readings
from .freshness import read_if_unchanged
from .names import real, rebased
from .shares import takes
from .walk import Walk, is_unplugged

_log = logging.getLogger("lookalike")
_SAMPLE = 20


def is_offline(path: str, root: Root) -> bool:
    """Whether the folder is gone or unreadable, or another that holds none of its pictures is in its place."""
    if root.identity and root.identity == storage.folder_id(path):
        return not storage.is_readable(path)
    return root.offline or is_unplugged(path)


class Roots:
    """One run's folders and single files; with neither given, all that the index knows."""

    def __init__(
        self,
        catalogue: Catalogue,
        named: Sequence[str],
        exclude: Sequence[str],
        archives: bool | None = None,
        singles: Sequence[str] | None = None,
    ) -> None:
        self._files, self.named, self.singles = catalogue.files, named, singles or []
        self.is_everything = not named and singles is None
        self.known = known = catalogue.files.roots()
        self._targets = {root: real(root) for root in known}
        self.aliases = {
            root
            for root, target in self._targets.items()
            if target != root and is_within(target, *known, *named)
        }
        """Folders that now lead into another, and would list the same files twice."""
        self.covered = {
            root: known[root].excludes for root in known if self.is_everything or is_within(root, *named)
        }
        """Those of this run, each with its patterns."""
        self._unmatched: dict[str, Exclusions] = {}
        self._add_patterns(list(known if self.is_everything else named), exclude)
        self._archives = {root: each.archives for root, each in known.items()}
        if archives is not None:
            self._archives |= dict.fromkeys(self.covered, archives)
        self._identities = {root: storage.folder_id(root) for root in self.covered}
        """As they were before the walk."""
        every = {root: each.excludes for root, each in known.items()} | self.covered
        self.walk = Walk(
            {root: patterns for root, patterns in self.covered.items() if root not in self.aliases},
            str(whole_folder(catalogue.folder)),
            {root: patterns for root, patterns in every.items() if root not in self.aliases},
            on_excluded=self._note_match,
            archives=[root for root, is_read in self._archives.items() if is_read],
        )
        if share := Share.read(catalogue.folder):
            self.walk.takes = partial(takes, share)

    def _add_patterns(self, folders: Sequence[str], exclude: Sequence[str]) -> None:
        for folder in folders:
            if "" in exclude:
                self.covered[folder] = []
            elif folder not in self.known:
                self.covered[folder] = self._carried_patterns(folder)
        for typed in filter(None, exclude):
            stored = {folder: readings(typed, folder, folders) for folder in folders}
            for folder, patterns in stored.items():
                if new := [pattern for pattern in patterns if pattern not in self.covered[folder]]:
                    self.covered[folder] = [*self.covered[folder], *new]
                    self._unmatched[typed] = Exclusions(stored)

    def _carried_patterns(self, folder: str) -> list[str]:
        """The exclusion patterns that a new folder inherits from its former path or its other name."""
        patterns = {root: known.excludes for root, known in self.known.items() if known.excludes}
        for root, target in self._targets.items():
            if not is_within(root, *patterns):
                continue
            if target != root and is_within(folder, target):
                found = carried(patterns, rebased(folder, target, root), folder)
            elif target != root and is_within(target, folder):
                found = carried(patterns, root, target)
            elif self._seems_moved(root, folder):
                found = carried(patterns, root, folder)
            else:
                continue
            if found:
                _log.warning(
                    Advice.of(
                        f"Leaving out {', '.join(found)}, as in {root}", "command", "--exclude '' undoes that"
                    )
                )
                return found
        return []

    def _seems_moved(self, root: str, folder: str) -> bool:
        """Whether `folder` has the files of `root` in the same places, judged by a few of them."""
        if is_within(folder, *self.known) and storage.is_dir(root):
            return False
        ids = self._files.ids_within(root, State.SHOWN)
        files = self._files.by_ids(ids[:: max(1, len(ids) // _SAMPLE)])
        paths = {rebased(file.path, root, folder): file.digest for file in files}
        same = sum(
            storage.is_file(path) and read_if_unchanged(path, paths[path]) is not None for path in paths
        )
        return 2 * same > len(files)

    def _note_match(self, path: str, target: str) -> None:
        for typed in [typed for typed, rules in self._unmatched.items() if rules.covers(path, target)]:
            del self._unmatched[typed]

    def name_unmatched_patterns(self) -> None:
        """Warn of each new pattern that excluded nothing. Call it after the walk."""
        for typed in self._unmatched:
            _log.warning(f"--exclude {typed!r} left nothing out; it is kept for the files that come later.")

    def has_changed(self, root: str) -> bool:
        """Whether it was unplugged during this run."""
        return storage.folder_id(root) != self._identities[root]

    def are_in_place(self) -> bool:
        """Whether each is where the last run left it: the same folder as then, or still offline."""
        for root in self.walk.roots:
            known = self.known.get(root)
            if not known or (known.identity != self._identities[root]) != known.offline:
                return False
        return True

    def save(self, offline: Collection[str], online: Collection[str] = ()) -> None:
        """Store the roots. Only `online` ones get a new identity, as another may be a bare mount point."""
        roots = {
            mount: Root([], False, storage.folder_id(mount), named=False)
            for mount in self.walk.mounts
            if mount not in self.known
        }
        for root, patterns in self.covered.items():
            identity = self._identities[root]
            if root in self.known and root not in online:
                identity = self.known[root].identity
            named = root in self.named or self.known[root].named
            roots[root] = Root(patterns, root in offline, identity, named, self._archives.get(root, False))
        self._files.set_roots(roots)

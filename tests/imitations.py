"""Stand-ins for worker processes, for FAISS's search, and for how other systems' disks behave."""

import builtins
import contextlib
import os
import unicodedata
from types import SimpleNamespace

from lookalike.indexing.batch import describe_batch


class _InlinePool:
    def __init__(self, descriptors, workers):
        self._descriptors = descriptors

    def run(self, tasks, total):
        for task in tasks:
            yield describe_batch(self._descriptors, [task], lambda: None)

    def warm_up(self):
        pass

    close = warm_up


def without_workers(monkeypatch):
    """Describe in this process, which spares each run the second that a worker takes to start."""
    monkeypatch.setattr("lookalike.indexing.job.LocalPool", _InlinePool)


def count_list_searches(monkeypatch):
    """A list that grows with each search of FAISS's inverted lists, which an exact scan never makes."""
    import faiss

    searches, search = [], faiss.IndexIVFPQFastScan.search

    def counting(lists, queries, k, **options):
        searches.append(k)
        return search(lists, queries, k, **options)

    monkeypatch.setattr(faiss.IndexIVFPQFastScan, "search", counting)
    return searches


def record_opens(monkeypatch, tree):
    """A list that grows with the name of each file beneath `tree` that this process opens."""
    names, original = [], builtins.open

    def recording(path, *arguments, **options):
        if str(path).startswith(str(tree)):
            names.append(os.path.basename(path))
        return original(path, *arguments, **options)

    monkeypatch.setattr(builtins, "open", recording)
    return names


def _altered(status, changes):
    fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
    return SimpleNamespace(**fields | changes)


def _imitate(monkeypatch, tree, locate=lambda path: path, by_path=None, listed=None):
    """Beneath `tree`, paths go through `locate`, and statuses get these changes."""
    scandir = os.scandir

    def inside(path):
        return isinstance(path, str | os.PathLike) and os.fspath(path).startswith(str(tree))

    def redirect(owner, name, changes=None):
        original = getattr(owner, name)

        def imitation(path, *arguments, **options):
            if not inside(path):
                return original(path, *arguments, **options)
            result = original(locate(os.fspath(path)), *arguments, **options)
            return _altered(result, changes) if changes else result

        monkeypatch.setattr(owner, name, imitation)

    def entry_in(folder, entry):
        return SimpleNamespace(
            name=entry.name,
            path=os.path.join(folder, entry.name),
            stat=lambda: _altered(entry.stat(), listed or {}),
            **{name: getattr(entry, name) for name in ("is_symlink", "is_dir", "is_file")},
        )

    def listing(folder):
        if not inside(folder):
            return scandir(folder)
        with scandir(locate(os.fspath(folder))) as entries:
            return contextlib.nullcontext([entry_in(folder, entry) for entry in entries])

    redirect(os, "stat", by_path)
    redirect(os, "lstat", by_path)
    redirect(os, "listdir")
    redirect(builtins, "open")
    monkeypatch.setattr(os, "scandir", listing)


def ignore_case(monkeypatch, tree):
    """As APFS: a name is kept as it was given, and found in any letter case and normal form."""
    listdir = os.listdir

    def plain(name):
        return unicodedata.normalize("NFD", name).lower()

    def locate(path):
        found = str(tree)
        for name in filter(None, path[len(found) :].split(os.sep)):
            with contextlib.suppress(OSError):
                name = next((each for each in listdir(found) if plain(each) == plain(name)), name)
            found = os.path.join(found, name)
        return found

    _imitate(monkeypatch, tree, locate)


def windows_statuses(monkeypatch, tree):
    """Only `fstat` gives the time of the last change as ctime, and a listing gives no inode or device."""
    created = {"st_ctime_ns": 10**18, "st_ctime": 1e9}
    _imitate(monkeypatch, tree, by_path=created, listed=created | {"st_ino": 0, "st_dev": 0})


def no_inodes(monkeypatch, tree):
    """As WebDAV."""
    _imitate(monkeypatch, tree, by_path={"st_ino": 0}, listed={"st_ino": 0})

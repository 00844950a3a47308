"""A storage that keeps its files in a dictionary, to show that nothing needs them on a disk."""

import errno
import io
import itertools
import os
from typing import NamedTuple

from lookalike.storage import Stat, Storage


class _Entry(NamedTuple):
    name: str
    path: str
    status: Stat

    def is_file(self):
        return self.status.is_file

    def is_dir(self):
        return self.status.is_dir

    def is_link(self):
        return False

    def stamp(self):
        return self.status.stamp


class MemoryStorage(Storage):
    def __init__(self):
        self.files, self.opened, self.reachable = {}, [], True
        self._clock = itertools.count(1)

    def put(self, path, data):
        self.files[path] = data, Stat(f"{len(data)} {next(self._clock)} 0", is_file=True, is_dir=False)

    def stat(self, path):
        if not self.reachable:
            raise OSError(errno.EHOSTUNREACH, os.strerror(errno.EHOSTUNREACH), path)
        if path in self.files:
            return self.files[path][1]
        if any(each.startswith(f"{path}/") for each in self.files):
            return Stat("0 0 0", is_file=False, is_dir=True)
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)

    def scan(self, folder):
        self.stat(folder)
        below = (path.removeprefix(f"{folder}/") for path in self.files if path.startswith(f"{folder}/"))
        for name in {path.partition("/")[0] for path in below}:
            yield _Entry(name, f"{folder}/{name}", self.stat(f"{folder}/{name}"))

    def open(self, path):
        status = self.stat(path)
        self.opened.append(path)
        file = io.BytesIO(self.files[path][0])
        file.status = status
        return file

    def fstat(self, file):
        return file.status

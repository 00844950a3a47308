"""Buckets, and whatever else fsspec opens. Credentials and endpoints come from each library's usual settings."""

import errno
import os
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import Any, BinaryIO, cast

from ..errors import require
from .base import AT_ONCE, FOLDER, Entry, ListedEntry, Located, Stat, Storage, version_of
from .outages import Connection
from .ranges import ReadAhead, SharedBlocks, range_file, status_of

Info = dict[str, Any]
"""What fsspec says of a file."""

_TAGS = "ETag", "etag", "md5Hash", "blob_id"
_TIMES = "mtime", "LastModified", "Last-Modified", "last_modified", "updated", "modify", "created"
_FRESH_SECONDS = 1.0
_WORTH_A_LISTING = 200
"""For more files of one folder than this, listing it is taken to be quicker than asking for each."""
_WITH_SECRET = re.compile(r"[^/]*//[^/:]*:[^/]*@|(s3a?|https?)://[^/]*@|https?://.*\?", re.IGNORECASE)


class RemoteStorage(Storage):
    """One server or bucket. Its paths have the system's separator, so that `os.path` can take them apart."""

    is_remote = True

    def __init__(self, url: str) -> None:
        self._url, self._connection, self._starting = url, Connection(), Lock()
        self._started: Any = None
        self._blocks = SharedBlocks()
        self._recent: dict[str, Stat] = {}
        self._fresh_until = 0.0

    def _start(self) -> Any:
        import fsspec

        return fsspec.url_to_fs(self._url, use_listings_cache=False, skip_instance_cache=True)[0]

    def _ask(self, method: str, *arguments: Any, **options: Any) -> Any:
        with self._starting:
            if self._started is None:
                self._check_scheme()
                self._started = self._connection.ask(self._start)
        return self._connection.ask(partial(getattr(self._started, method), *arguments, **options))

    def _check_scheme(self) -> None:
        scheme = self._url.partition(":")[0]
        try:
            import fsspec

            fsspec.get_filesystem_class(scheme)
        except ValueError:
            raise OSError(errno.EINVAL, f"{scheme}:// is no known kind of address") from None
        except ImportError as error:
            is_ours = scheme in ("s3", "s3a", "http", "https") or error.name == "fsspec"
            needs = 'the cloud extra: run `pip install ".[cloud]"` in the clone' if is_ours else error
            raise OSError(errno.ENOSYS, f"{scheme}:// needs {needs}") from None

    def absolute(self, path: str) -> str:
        require(
            not _WITH_SECRET.match(path),
            "An address with a password or a signature would be stored and shown; "
            "give the plain address, and the credentials in the environment.",
        )
        scheme, _, rest = path.partition("://")
        return f"{scheme.lower()}://{rest.replace('/', os.sep).rstrip(os.sep)}"

    def _listing(self, url: str) -> Iterator[Info]:
        for info in self._ask("ls", f"{url}/", detail=True):
            # A web server's page gives only names.
            yield self._ask("info", info["name"]) if info["type"] == "file" and info["size"] is None else info

    def scan(self, folder: str) -> Iterator[Entry]:
        for info in self._listing(_url(folder)):
            name = info["name"].removesuffix("/").rpartition("/")[2]
            if name not in ("", ".", ".."):
                yield ListedEntry(name, os.path.join(folder, name), _status(info))

    def stat(self, path: str) -> Stat:
        """An answer holds for a second, as one shard is asked about for each of its members."""
        if time.monotonic() > self._fresh_until:
            self.forget()
        if (status := self._recent.get(path)) is None:
            status = self._recent[path] = self._stat(path)
        return status

    def _stat(self, path: str) -> Stat:
        return _status(self._ask("info", _url(path)))

    def forget(self) -> None:
        self._recent, self._fresh_until = {}, time.monotonic() + _FRESH_SECONDS

    def look_ahead(self, paths: Collection[str]) -> None:
        by_folder, found = defaultdict(set), dict[str, Stat]()
        for path in paths:
            by_folder[os.path.dirname(path)].add(path)

        def look(folder: str, wanted: set[str]) -> None:
            with suppress(OSError):  # `stat` will meet it again, and report it.
                if len(wanted) == 1:
                    found.update({path: self._stat(path) for path in wanted})
                else:
                    listed = (
                        entry for entry in self.scan(folder) if entry.path in wanted and entry.is_file()
                    )
                    found.update({entry.path: Stat(entry.stamp(), True, False) for entry in listed})

        with ThreadPoolExecutor(AT_ONCE) as threads:
            for folder, wanted in by_folder.items():
                for part in [wanted] if len(wanted) > _WORTH_A_LISTING else ({path} for path in wanted):
                    threads.submit(look, folder, part)
        # The caller needs time to go through them.
        self._recent, self._fresh_until = found, time.monotonic() + _FRESH_SECONDS + len(found) / 10_000

    def open(self, path: str) -> BinaryIO:
        is_known = isinstance(path, Located) and path not in self._recent
        status = Stat(cast(Located, path).stamp, True, False) if is_known else self.stat(path)
        if not status.is_file:
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        url, size = _url(path), status.size

        def fetch(start: int, length: int) -> bytes:
            # Asking past the end shows whether the file has grown since it was stamped.
            end = min(start + length, size)
            data = self._ask("cat_file", url, start=start, end=end + (end == size))
            if len(data) == size:  # A plain web server ignores the range.
                data = data[start:end]
            if len(data) != end - start:
                raise OSError(errno.ESTALE, "It changed while it was read")
            return data

        shared = partial(self._blocks.read, (url, status.stamp), fetch)
        return range_file(ReadAhead(shared, size), size, status)

    def fstat(self, file: BinaryIO) -> Stat:
        status = status_of(file)
        assert status
        return status


class S3Storage(RemoteStorage):
    def _start(self) -> Any:
        import s3fs

        # `Connection` does the retrying. With botocore's and s3fs's too, a dead server would cost minutes.
        config = {"retries": {"total_max_attempts": 1}, "max_pool_connections": AT_ONCE}
        started = s3fs.S3FileSystem(config_kwargs=config, use_listings_cache=False, skip_instance_cache=True)
        started.retries = 1
        return started

    def _listing(self, url: str) -> Iterator[Info]:
        """A page at a time, where `ls` would hold all."""
        bucket, _, prefix = f"{url.partition('://')[2]}/".partition("/")
        request = {"Bucket": bucket, "Prefix": prefix, "Delimiter": "/"}
        while True:
            page = self._ask("call_s3", "list_objects_v2", **request)
            for each in page.get("CommonPrefixes", []):
                yield {"name": each["Prefix"], "type": "directory"}
            for each in page.get("Contents", []):
                if not each["Key"].endswith("/"):  # Consoles mark a folder by such an object.
                    yield each | {"name": each["Key"], "type": "file", "size": each["Size"]}
            if not page.get("IsTruncated"):
                return
            request["ContinuationToken"] = page["NextContinuationToken"]


def _url(path: str) -> str:
    return path.replace(os.sep, "/")


def _status(info: Info) -> Stat:
    """The version is the ETag, so that the same bytes uploaded again are no change; or else a time."""
    if info["type"] != "file" or info.get("mimetype") == "text/html":
        return FOLDER
    version = next((str(info[key]).strip('"') for key in (*_TAGS, *_TIMES) if info.get(key)), "")
    return Stat(f"{info['size'] or 0} 0 {version_of(version)}", is_file=True, is_dir=False)

"""The program behind `Indexer`. It reads its requests, and writes a line for each event."""

import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lookalike import Advice, Index, LookalikeError, NoIndex, Report

_PROGRESS_SECONDS, _HEARTBEAT_SECONDS = 0.2, 0.5
_NICENESS = 10


class _Events(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._channel = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # What a library prints must not be taken for an event.
        self._writing, self._step, self._told_at = threading.Lock(), "", 0.0
        self._streamed: set[object] = set()

    def _write(self, line: str) -> None:
        try:
            with self._writing:
                print(line, file=self._channel, flush=True)
        except OSError:
            os._exit(0)  # The server has ended.

    def tell(self, kind: str, news: Any = None, advice: object = None) -> None:
        self._write(json.dumps([kind, news, vars(advice) if isinstance(advice, Advice) else None]))

    def beat(self) -> None:
        while True:
            time.sleep(_HEARTBEAT_SECONDS)
            self._write("")

    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "lasts"):
            self.tell("note", record.getMessage(), record.msg)

    def overhear(self, record: logging.LogRecord) -> bool:
        """As the logger's first filter, it hears the passing warnings, even those that watching does not repeat."""
        if lasts := getattr(record, "lasts", None):
            self.tell(f"note of {lasts}", record.getMessage(), record.msg)
        return True

    def hear_skip(self, record: logging.LogRecord) -> bool:
        self._streamed.add(record.args)
        self.tell("skipped", [record.args])
        return False

    def progress(self, step: str, done: int, total: int | None) -> None:
        if step == "Watching":
            self.tell("at rest")
        elif step != self._step or done in (0, total) or time.monotonic() > self._told_at + _PROGRESS_SECONDS:
            self._step, self._told_at = step, time.monotonic()
            self.tell("progress", [step, done, total])

    def report(self, report: Report) -> None:
        # The file of one that was told of earlier may have been mended since.
        skips = [(skip.path, skip.reason) for skip in report.skipped]
        self.tell("skipped", [skip for skip in skips if skip not in self._streamed])
        if table := report.table:
            described = f"By its column {table.key}, the table describes {table.images:,} of the images"
            unused = len(table.unmatched) + len(table.ambiguous)
            rest = f" Rows that match no image, or several: {unused:,}." if unused else ""
            self.tell("note", f"{described}: {', '.join(table.columns)}.{rest}")

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (LookalikeError, OSError) as error:
            self.tell("error", str(error), getattr(error, "advice", None))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server decides when to stop.
    folder, methods, requests = json.load(sys.stdin)
    if sys.platform != "win32":
        os.nice(_NICENESS)  # Its workers inherit this, so searches come first.
    events = _Events()
    threading.Thread(target=events.beat, daemon=True).start()
    logging.getLogger("lookalike").addHandler(events)
    logging.getLogger("lookalike").addFilter(events.overhear)
    logging.getLogger("lookalike.skips").setLevel(logging.DEBUG)
    logging.getLogger("lookalike.skips").addFilter(events.hear_skip)
    with events.errors(), Index(folder) as index:
        for request in requests:
            with events.errors():
                events.report(index.add(**{"method": methods} | request, progress=events.progress))
            events.tell("finished")
        while True:
            try:
                for report in index.watch(method=methods, progress=events.progress):
                    events.report(report)
            except NoIndex:  # A command may make it, or make it anew.
                events.tell("no index")
                time.sleep(_HEARTBEAT_SECONDS)
            except (LookalikeError, OSError):
                time.sleep(_HEARTBEAT_SECONDS)  # A run also fails while its index is being deleted.
                if index.folder.exists():
                    raise


if __name__ == "__main__":
    main()

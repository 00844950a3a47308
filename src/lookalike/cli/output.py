"""Results go to standard output; progress and messages to standard error."""

import json
import logging
import math
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from lookalike import LookalikeError, Progress, UsageError

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\ud800-\udfff]")
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?%?|")
_LOG_EVERY = 10.0


def printable(value: object) -> str:
    """Text with control characters and bytes that are not UTF-8 escaped, so that it cannot upset a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def show_messages() -> None:
    logger = logging.getLogger("lookalike")
    logger.handlers = [_Messages()]
    logger.setLevel(logging.INFO)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def print_json(value: Any) -> None:
    print(as_json(value))


def as_json(value: Any) -> str:
    indent = 2 if sys.stdout.isatty() else None
    try:
        return json.dumps(value, indent=indent, allow_nan=False)
    except ValueError:
        return json.dumps(_finite(value), indent=indent)


def check_one_format(as_json: bool, paths: bool) -> None:
    if as_json and paths:
        raise UsageError("Choose --json or --paths.")


def print_paths(paths: Iterable[str], nul: bool) -> None:
    """Print paths as the bytes that name the files, so that other programs can open them."""
    for path in paths:
        if sys.stdout.isatty() and not nul:
            print(printable(path))
        elif not nul and ("\n" in path or "\r" in path):
            # Read as two lines, it could name other files to whatever comes next.
            raise LookalikeError(f"The name {path} holds a line break; use -0.")
        else:
            sys.stdout.buffer.write(os.fsencode(path) + (b"\0" if nul else b"\n"))
    sys.stdout.flush()


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it is written as the text "inf"."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that never wrap or shorten a cell, so that paths can be copied."""
    cells = [[printable(cell) for cell in row] for row in rows]
    columns = list(zip(header, *cells, strict=True))
    widths = [max(map(len, column)) for column in columns]
    aligners = [str.rjust if all(map(_NUMBER.fullmatch, column[1:])) else str.ljust for column in columns]

    def line(row: Sequence[str]) -> str:
        return "  ".join(
            align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)
        ).rstrip()

    if any(header):
        print(f"\033[1m{line(header)}\033[0m" if sys.stdout.isatty() else line(header))
    for row in cells:
        print(line(row))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bars(bars: bool = True) -> Iterator[Progress]:
    """A bar for each step, with its rate and the time left; in a log, a line now and then."""
    began: dict[str, float] = {}

    def pace(step: str, done: int, total: int | None) -> str:
        elapsed = time.monotonic() - began.setdefault(step, time.monotonic())
        count = f"{done:,}" if total is None else f"{done:,}/{total:,}"
        if not done or elapsed < 0.05:
            return count
        minutes, seconds = divmod(round(elapsed * ((total or done) - done) / done), 60)
        left = f", {minutes // 60}:{minutes % 60:02}:{seconds:02} left" if total and done < total else ""
        return f"{count}, {done / elapsed:,.{1 if done < 10 * elapsed else 0}f}/s{left}"

    if not (bars and sys.stderr.isatty()):
        logged = time.monotonic()

        def log(step: str, done: int, total: int | None) -> None:
            nonlocal logged
            text = pace(step, done, total)
            if time.monotonic() - logged > _LOG_EVERY:
                logged = time.monotonic()
                say(f"{step}: {text}")

        yield log
        return

    from rich.console import Console
    from rich.progress import BarColumn, TaskID, TextColumn
    from rich.progress import Progress as Bars

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[pace]}")
    tasks: dict[str, TaskID] = {}
    with Bars(*columns, console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False) as shown:

        def draw(step: str, done: int, total: int | None) -> None:
            if step not in tasks:
                tasks[step] = shown.add_task(printable(step), total=total, pace="")
            shown.update(tasks[step], completed=done, total=total, pace=pace(step, done, total))

        yield draw

"""The files that a command writes besides what it prints."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import lookalike
from lookalike import UsageError

from .output import counted, say


def check_outputs(
    index: lookalike.Index, inputs: Sequence[Path | str] = (), **by_option: Path | None
) -> None:
    """Refuse, before any work, what would destroy one of the user's files or another output."""
    taken: dict[Path, str] = {}
    for option, path in by_option.items():
        if path:
            if (other := taken.setdefault(path.resolve(), option)) != option:
                raise UsageError(f"--{other} and --{option} each need a file of their own.")
            index.check_output(path, inputs)


def write_outputs(*writers: tuple[Path | None, Callable[[Path], object]]) -> None:
    """Write the files that were asked for. Call it before printing, as a closed pipe ends the command."""
    for path, write in writers:
        if path:
            write(path)
            say(f"Wrote {path}")


def say_copied(runs: Sequence[lookalike.Copies], wanted: int, folder: Path) -> None:
    own, written = sum(map(len, runs)), sum(each.written for each in runs)
    companions = sum(len(each.companions) for each in runs)
    counts = {
        "RAW files, clips and sidecars": companions,
        "There already": own + companions - written,
        "Offline, and left out": wanted - own,
    }
    rest = "".join(f" {what}: {count:,}." for what, count in counts.items() if count)
    say(f"Copied {counted(written, 'file')} to {folder}.{rest}")

"""What becomes of the corrected labels that a command would drop."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

import lookalike
from lookalike import LookalikeError, UsageError

from .output import counted, say

SaveOption = Annotated[
    Path | None,
    typer.Option(
        "--save-corrections", metavar="FILE", help="Write the corrected labels that go to a new CSV file."
    ),
]
DropOption = Annotated[bool, typer.Option("--drop-corrections", help="Let corrected labels go unsaved.")]

REMEDY = "add --save-corrections FILE, or --drop-corrections"


def may_drop(index: lookalike.Index, corrections: lookalike.Corrections, save_to: Path | None) -> bool:
    """Whether the corrections may go: they were saved to `save_to`, or the user agreed on a terminal."""
    labels = counted(len(corrections), "corrected label")
    if not save_to and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        say(f"That would drop {labels}, of which there is no other copy.")
        answer = _ask("Save them to a CSV file first (s), drop them (d), or keep them (k)?", "k").lower()
        if answer not in ("s", "save"):
            return answer in ("d", "drop")
        save_to = Path(_ask("File", "corrections.csv")).expanduser()
    if not save_to:
        return False
    check_new(index, save_to)
    try:
        with open(save_to, "xb") as file:
            file.write(corrections.as_csv())
            file.flush()
            os.fsync(file.fileno())  # It is about to be the only copy.
    except OSError as error:
        raise LookalikeError(f"Cannot write {save_to}: {error.strerror}. The corrections stay.") from None
    say(f"Saved {labels} to {save_to}; `lookalike index FOLDER --metadata {save_to}` brings them back.")
    return True


def check_new(index: lookalike.Index, path: Path) -> None:
    """Refuse an existing file, which may hold the corrections that were saved before."""
    if os.path.lexists(path):
        raise UsageError(f"{path} exists; save the corrections under a new name.")
    index.check_output(path)


def _ask(question: str, default: str) -> str:
    return str(typer.prompt(question, default=default, err=True)).strip()

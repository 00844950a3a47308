"""Commands about copies: duplicates, undo and lookup."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import lookalike
from lookalike import UsageError

from .app import (
    IndexesOption,
    IndexOption,
    JsonOption,
    MethodOption,
    NulOption,
    PartialOption,
    WhereOption,
    app,
)
from .output import check_one_format, counted, print_json, print_paths, print_table, progress_bars, say

DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only list what would be moved.")]
_STATUSES = ("copy", "edited", "new")
_MOST_FOLDERS = 20


@app.command()
def duplicates(
    more_to_keep: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    similar: Annotated[
        bool, typer.Option("--similar", help="Group bursts and retakes instead, the sharpest first.")
    ] = False,
    method: MethodOption = None,
    where: WhereOption = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR...", help="Files in these folders never move, and win ties."),
    ] = None,
    move_to: Annotated[
        str | None, typer.Option(metavar="DIR", help="Move the spare copies there; undo brings them back.")
    ] = None,
    trash: Annotated[bool, typer.Option("--trash", help="Move the spare copies to the trash.")] = False,
    dry_run: DryRunOption = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the groups for a spreadsheet.")
    ] = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """List identical files and edited copies, and say which are spare. Files move only if you ask."""
    if more_to_keep and not keep:  # An option takes one value, so the others arrive as arguments.
        raise UsageError(
            f"duplicates looks at the whole index; add {more_to_keep[0]} with `lookalike index`."
        )
    with lookalike.Index(index) as opened, progress_bars() as progress:
        if csv:
            opened.check_output(csv)
            csv.touch()  # If it cannot be written, that is best known before any file moves.
        groups = opened.duplicates(
            similar=similar,
            method=method,
            where=where,
            keep=[*(keep or []), *(more_to_keep or [])],
            move_to=move_to,
            trash=trash,
            dry_run=dry_run,
            progress=progress,
        )
    if csv:
        csv.write_bytes(groups.as_csv())
        say(f"Wrote {csv}")
    if groups.moves:
        _report_moves(groups.moves, move_to or "the trash", as_json)
        return
    if as_json:
        print_json([group.as_dict() for group in groups])
    elif groups:
        _print_groups(groups)
    say(_summary(groups, similar))


def _print_groups(groups: lookalike.Duplicates) -> None:
    rows = [
        (
            "" if place else number,
            "spare" if copy.spare else "marked" if copy.choice == "move" else "keep",
            copy.kind,
            f"{copy.width} × {copy.height}",
            f"{copy.bytes:,}",
            copy.path,
            copy.reason,
        )
        for number, group in enumerate(groups, 1)
        for place, copy in enumerate(group.copies)
    ]
    print_table(["group", "verdict", "kind", "pixels", "bytes", "path", "why"], rows)


def _summary(groups: lookalike.Duplicates, similar: bool) -> str:
    if not groups and groups.unchecked:
        return f"Found no group, but could not check {counted(groups.unchecked, 'file')}."
    if not groups:
        return "No similar shots." if similar else "No duplicates."
    found = counted(len(groups), "group")
    if similar:
        return f"{found} of similar shots, the sharpest first. None is spare."
    others = [copy for group in groups for copy in group.copies[1:]]
    spare = [copy.bytes for copy in others if copy.spare]
    text = f"{found}, with {counted(len(spare), 'spare file')} ({sum(spare) / 1e6:,.1f} MB)"
    if len(others) > len(spare):
        text += f" and {counted(len(others) - len(spare), 'version')} to keep besides the best"
    return text + (". --move-to DIR or --trash moves only the spare files." if spare else ".")


def _report_moves(moves: lookalike.Moves, place: str, as_json: bool) -> None:
    if as_json:
        print_json(moves.as_dict())
    elif moves.moved:
        rows = [
            (each.path, each.to or "the trash", each.kept or "(it goes with its picture)")
            for each in moves.moved
        ]
        print_table(["file", "to", "kept"], rows)
    folders = list(moves.folders.items())
    for folder, count in folders[:_MOST_FOLDERS]:
        say(f"{counted(count, 'file')} from {folder}")
    if others := folders[_MOST_FOLDERS:]:
        say(
            f"{counted(sum(count for _, count in others), 'file')} from {counted(len(others), 'other folder')}"
        )
    if moves.dry_run:
        _conclude(moves, f"Would move {_amount(moves)} to {place}. Nothing was moved.")
    elif moves.moved:
        _conclude(moves, f"Moved {_amount(moves)} to {place}. `lookalike undo` brings them back.")
    else:
        _conclude(moves, "Nothing was moved.")


def _amount(moves: lookalike.Moves) -> str:
    return f"{counted(len(moves.moved), 'file')} ({sum(each.bytes for each in moves.moved) / 1e6:,.1f} MB)"


def _conclude(moves: lookalike.Moves, summary: str) -> None:
    for each in moves.left:
        say(f"Left {each.path}: {each.reason}.")
    for each in moves.failed:
        say(f"Could not move {each.path}: {each.reason}.")
    for note in moves.notes:
        say(note)
    say(summary)
    if moves.failed:
        raise typer.Exit(1)


@app.command()
def undo(dry_run: DryRunOption = False, index: IndexOption = None, as_json: JsonOption = False) -> None:
    """Bring back the files that duplicates last moved. Run it again to go further back."""
    with lookalike.Index(index) as opened, progress_bars() as progress:
        moves = opened.undo(dry_run=dry_run, progress=progress)
    if as_json:
        print_json(moves.as_dict())
    elif moves.moved:
        print_table(["file", "from"], [(each.path, each.to or "the trash") for each in moves.moved])
    if moves.moved or moves.failed:
        _conclude(moves, f"{'Would bring' if dry_run else 'Brought'} back {_amount(moves)}.")
    else:
        say("There is nothing to undo.")


@app.command()
def lookup(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE_OR_FOLDER...", help="Such as a card or a test set.")
    ],
    paths: Annotated[
        list[str] | None,
        typer.Option(metavar="STATUS", help="Print only the paths with this status: copy, edited or new."),
    ] = None,
    nul: NulOption = False,
    index: IndexesOption = None,
    partial: PartialOption = False,
    as_json: JsonOption = False,
) -> None:
    """Say which of these pictures the index has already, as they are or edited. The index stays as it is."""
    wanted = {status.strip().lower() for each in paths or [] for status in each.split(",")}
    if not wanted <= set(_STATUSES) or (nul and not wanted):
        raise UsageError(f"Give --paths a status: {', '.join(_STATUSES)}; as in `lookup card/ --paths new`.")
    check_one_format(as_json, bool(wanted))
    with lookalike.Index(index, partial=partial) as opened, progress_bars() as progress:
        matches = opened.lookup(files, progress=progress)
    for skip in matches.skipped:
        say(f"Skipped {skip.path}: {skip.reason}")
    if as_json:
        print_json([match.as_dict() for match in matches])
    elif wanted:
        print_paths((match.path for match in matches if match.status in wanted), nul)
    elif matches:
        print_table(
            ["status", "path", "match"], [(each.status, each.path, each.match or "") for each in matches]
        )
    counts = Counter(match.status for match in matches)
    skipped = f", {len(matches.skipped):,} skipped" if matches.skipped else ""
    say(f"{counts['copy']:,} in the index, {counts['edited']:,} edited, {counts['new']:,} new{skipped}.")

"""Commands that make and tend an index."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import lookalike

from .app import IndexOption, JsonOption, app
from .output import counted, print_json, print_table, printable, progress_bars, say

_LISTED_ROWS = 10


@app.command("index")
def index_command(
    folders: Annotated[
        list[str] | None,
        typer.Argument(metavar="FOLDER...", help="With none, all that were indexed before."),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="M", help="Compute this and keep it up to date. A new index defaults to neural."
        ),
    ] = None,
    metadata: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="A CSV, TSV or xlsx table about the images.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The table's column that names images.")
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Load only these columns of the table.")
    ] = None,
    text_columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Search only these columns with --text.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Processes; by default one a core.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Leave out what matches, from now on; '' forgets."),
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Drop missing files, and offline folders that you name.")
    ] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Describe the images on a Ray cluster.")
    ] = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add folders to the index, or bring it up to date."""
    start = time.monotonic()
    with _resumable(), lookalike.Index(index) as opened, progress_bars() as progress:
        report = opened.add(
            folders,
            method,
            metadata=metadata,
            key=key,
            columns=_split(columns),
            text_columns=_split(text_columns),
            workers=workers,
            exclude=exclude,
            prune=prune,
            ray=ray,
            progress=progress,
        )
    for skip in report.skipped:
        say(f"Skipped {skip.path}: {skip.reason}")
    if table := report.table:
        for problem, rows in (("no image", table.unmatched), ("several images", table.ambiguous)):
            for row in rows[:_LISTED_ROWS]:
                sheet = f", sheet {row['sheet']}," if "sheet" in row else ""
                say(f"Row {row['row']} of {metadata}{sheet} matches {problem}: {row['value']}")
            if len(rows) > _LISTED_ROWS:
                say(f"{len(rows) - _LISTED_ROWS:,} more rows match {problem}; --json lists them all.")
    if as_json:
        print_json({name: value for name, value in asdict(report).items() if value is not None})
        return
    pruned = f", {report.pruned:,} pruned" if prune else ""
    print(
        f"{report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged, "
        f"{report.missing:,} missing{pruned}, {len(report.skipped):,} skipped in {time.monotonic() - start:.1f} s."
    )
    if table:
        described = f"By its column {table.key}, the table describes {counted(table.images, 'image')}"
        print(printable(f"{described}: {', '.join(table.columns)}."))


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. What was indexed so far is kept; the same command goes on from there.")
        raise


def _split(lists: list[str] | None) -> list[str] | None:
    return None if lists is None else [name for each in lists for name in each.split(",") if name.strip()]


@app.command()
def info(
    check: Annotated[
        bool, typer.Option("--check", help="Verify the index and rebuild what is derived.")
    ] = False,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what the index holds."""
    with lookalike.Index(index) as opened:
        if check:
            opened.check()
            say("The catalogue is sound, and all that is derived from it has been rebuilt.")
        facts = opened.info()
    if as_json:
        print_json(facts)
        return
    missing = (
        f" ({facts['missing']:,} more are missing; `index --prune` drops them)" if facts["missing"] else ""
    )
    rows = [
        ("Index", f"{facts['index']} ({facts['bytes'] / 1e6:,.1f} MB, format {facts['format']})"),
        ("Images", f"{facts['images']:,}{missing}"),
    ]
    for folder in facts["folders"]:
        notes = [counted(folder["images"], "image"), *(["offline"] if folder["offline"] else [])]
        notes += [f"without {pattern}" for pattern in folder["excludes"]]
        rows.append(("Folder", f"{folder['path']} ({', '.join(notes)})"))
    for method in facts["methods"]:
        default = " (the default)" if method["name"] == facts["default_method"] else ""
        lacking = (
            f" (not yet computed for {counted(method['lacking'], 'image')})" if method["lacking"] else ""
        )
        rows.append(("Method", f"{method['name']}{default}{lacking}"))
    print_table(["", ""], [*rows, ("Fields", ", ".join(facts["fields"]))])


@app.command()
def remove(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH...", help="Indexed files or folders.")
    ] = None,
    method: Annotated[list[str] | None, typer.Option(metavar="M", help="Stop keeping this method.")] = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Drop files, folders or methods from the index. The files themselves stay."""
    if not (paths or method):
        raise lookalike.UsageError("Say what to remove: a PATH, or --method M.")
    with lookalike.Index(index) as opened:
        removed = opened.remove(paths, method=method)
    if as_json:
        print_json({"removed": removed})
    else:
        what = [*([counted(removed, "image")] if paths else []), *(method or [])]
        print(printable(f"Removed {', '.join(what)} from the index."))

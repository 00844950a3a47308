"""Commands that make and tend an index."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import lookalike

from .app import IndexOption, JsonOption, app
from .corrections import REMEDY, DropOption, SaveOption, check_new, may_drop
from .output import counted, print_json, print_table, printable, progress_bars, say

_LISTED_ROWS = 10


@app.command("index")
def index_command(
    folders: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FOLDER...",
            help="Or zip, tar, Parquet, s3://... With none, all that were indexed before.",
        ),
    ] = None,
    from_list: Annotated[
        Path | None, typer.Option("--from", metavar="LIST", help="Index the paths in this file; - is stdin.")
    ] = None,
    archives: Annotated[
        bool | None,
        typer.Option(help="Read the folders' zip, tar and Parquet files, from now on.", show_default=False),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="M", help="Compute this and keep it up to date. A new index defaults to neural."
        ),
    ] = None,
    words: Annotated[
        bool,
        typer.Option("--words", help="Let --text find what pictures show. Downloads SigLIP, 813 MB, once."),
    ] = False,
    ocr: Annotated[
        bool, typer.Option("--ocr", help="Let --text find the words in pictures. Needs the ocr extra.")
    ] = False,
    metadata: Annotated[
        str | None,
        typer.Option(
            metavar="TABLE",
            help="CSV, xlsx, JSON Lines, Parquet, COCO or YOLO's data.yaml.",
        ),
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The table's column that names images.")
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Load only these columns of the table; * is all.")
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
    save_corrections: SaveOption = None,
    drop_corrections: DropOption = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Go on, and index files as they arrive, until Ctrl-C.")
    ] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Describe the images on a Ray cluster.")
    ] = None,
    shards: Annotated[
        int | None,
        typer.Option(metavar="N", help="With --ray: keep a new index in N shards, on the nodes' disks."),
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="D", help="Run the networks on cuda or mps. Needs the torch extra.")
    ] = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add folders to the index, or bring it up to date."""
    options: dict[str, Any] = {
        "paths": lookalike.read_paths(from_list) if from_list else None,
        "archives": archives,
        "words": words,
        "ocr": ocr,
        "metadata": metadata,
        "key": key,
        "columns": _split(columns),
        "text_columns": _split(text_columns),
        "workers": workers,
        "exclude": exclude,
        "prune": prune,
        "ray": ray,
        "device": device,
    }
    if (save_corrections or drop_corrections) and not prune:
        raise lookalike.UsageError("Corrections go only with --prune; add that.")
    if drop_corrections and not save_corrections:
        options["drop_corrections"] = True
    if watch:
        if save_corrections:
            raise lookalike.UsageError("--save-corrections writes its file once; use it without --watch.")
        if shards is not None:
            raise lookalike.UsageError("Shards cannot be watched; run the same command again to update them.")
        _watch(index, folders, method, options, as_json)
        return
    start = time.monotonic()
    with _resumable(), lookalike.Index(index) as opened:
        if save_corrections:
            check_new(opened, save_corrections)
        with progress_bars() as progress:
            report = opened.add(folders, method, **options, shards=shards, progress=progress)
        seconds = time.monotonic() - start
        if report.kept_corrections and may_drop(opened, report.kept_corrections, save_corrections):
            again = opened.add(
                folders, paths=options["paths"], workers=workers, prune=True, drop_corrections=True
            )
            report.pruned += again.pruned
            report.kept_corrections = None
    _name_problems(report, metadata)
    if as_json:
        print_json(_as_dict(report))
    else:
        print(_summary(report, prune, f"in {seconds:.1f} s"))


def _watch(
    index: list[Path] | None,
    folders: list[str] | None,
    method: list[str] | None,
    options: dict[str, Any],
    as_json: bool,
) -> None:
    try:
        with lookalike.Index(index) as opened, ExitStack() as first_run:
            bars = [first_run.enter_context(progress_bars())]

            def progress(step: str, done: int, total: int | None) -> None:
                if bars and step != "Watching":
                    bars[0](step, done, total)

            for report in opened.watch(folders, method, **options, progress=progress):
                first_run.close()
                _name_problems(report, options["metadata"])
                line = _summary(report, options["prune"], time.strftime("at %H:%M:%S"))
                print(json.dumps(_as_dict(report)) if as_json else line, flush=True)
                if bars:
                    bars.clear()
                    say("Watching for changes; Ctrl-C ends it.")
    except KeyboardInterrupt:
        say("Stopped watching. What was indexed so far is kept.")


def _name_problems(report: lookalike.Report, metadata: str | None) -> None:
    for skip in report.skipped:
        say(f"Skipped {skip.path}: {skip.reason}")
    if report.kept_corrections:
        say(f"To prune the pictures with corrected labels too, {REMEDY}.")
    if table := report.table:
        for problem, rows in (("no image", table.unmatched), ("several images", table.ambiguous)):
            for row in rows[:_LISTED_ROWS]:
                sheet = f", sheet {row['sheet']}," if "sheet" in row else ""
                say(f"Row {row['row']} of {metadata}{sheet} matches {problem}: {row['value']}")
            if len(rows) > _LISTED_ROWS:
                say(f"{len(rows) - _LISTED_ROWS:,} more rows match {problem}; --json lists them all.")


def _as_dict(report: lookalike.Report) -> dict[str, Any]:
    return {name: value for name, value in asdict(report).items() if value is not None}


def _summary(report: lookalike.Report, prune: bool, when: str) -> str:
    pruned = f", {report.pruned:,} pruned" if prune else ""
    summary = (
        f"{report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged, "
        f"{report.missing:,} missing{pruned}, {len(report.skipped):,} skipped {when}."
    )
    if table := report.table:
        described = f"By its column {table.key}, the table describes {counted(table.images, 'image')}"
        summary += "\n" + printable(f"{described}: {', '.join(table.columns)}.")
    return summary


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
    for part in facts.get("parts", []):
        rows.append(("Part", f"{part['name']}: {part['index']} ({counted(part['images'], 'image')})"))
    for folder in facts["folders"]:
        notes = [counted(folder["images"], "image"), *(["offline"] if folder["offline"] else [])]
        notes += [f"without {pattern}" for pattern in folder["excludes"]]
        rows.append(("Folder", f"{folder['path']} ({', '.join(notes)})"))
    if facts["keyed"]:
        rows.append(("Keyed", counted(facts["keyed"], "image")))
    rows += [("Table", table) for table in facts["tables"]]
    for method in facts["methods"]:
        default = " (the default)" if method["name"] == facts["default_method"] else ""
        rows.append(("Method", f"{method['name']}{default}{_not_yet(method['lacking'])}"))
    if facts["ocr"]:
        rows.append(("OCR", f"on{_not_yet(facts['ocr']['lacking'])}"))
    print_table(["", ""], [*rows, ("Fields", ", ".join(facts["fields"]))])


def _not_yet(lacking: int) -> str:
    return f" (not yet computed for {counted(lacking, 'image')})" if lacking else ""


@app.command()
def remove(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH...", help="Indexed files or folders, or loaded tables."),
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(metavar="M", help="Stop keeping this method, or ocr.")
    ] = None,
    save_corrections: SaveOption = None,
    drop_corrections: DropOption = False,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Drop files, folders, tables or methods from the index. The files themselves stay."""
    if not (paths or method):
        raise lookalike.UsageError("Say what to remove: a PATH, or --method M.")
    with lookalike.Index(index) as opened:
        lost = opened.corrections(removing=paths or [])
        if lost and (save_corrections or not drop_corrections):
            if not may_drop(opened, lost, save_corrections):
                labels = counted(len(lost), "corrected label")
                raise lookalike.UsageError(f"Nothing was removed, as {labels} would be lost; {REMEDY}.")
        elif lost:
            say(f"Dropping {counted(len(lost), 'corrected label')}.")
        tables = opened.info()["tables"]
        removed = opened.remove(paths, method=method, drop_corrections=drop_corrections or bool(lost))
    if as_json:
        print_json({"removed": removed})
    else:
        unloaded = [
            f"the values of {path}" for path in paths or [] if {path, os.path.realpath(path)} & set(tables)
        ]
        others = [path for path in paths or [] if not {path, os.path.realpath(path)} & set(tables)]
        what = [*([counted(removed, "image")] if removed else others), *unloaded, *(method or [])]
        print(printable(f"Removed {', '.join(what)} from the index."))

"""Commands that take vectors and data sets to other tools, and vectors back."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import lookalike

from .app import IndexOption, JsonOption, WhereOption, app
from .output import counted, print_json, progress_bars, say


@app.command()
def export(
    target: Annotated[
        str,
        typer.Argument(metavar="FILE|DIR", help="The Parquet file; with --format, a new or empty folder."),
    ],
    format: Annotated[
        str | None,
        typer.Option(metavar="F", help="Write the pictures and labels: yolo, coco, folders or webdataset."),
    ] = None,
    where: WhereOption = None,
    listed: Annotated[
        Path | None,
        typer.Option("--from", metavar="LIST", help="Only the paths in this file, or in - for a pipe."),
    ] = None,
    without_copies: Annotated[
        bool,
        typer.Option("--without-copies", help="Keep one of each picture, and out of train if it is in test."),
    ] = False,
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="The class: a field, folder or folder:N; by default label, or the folders."
        ),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="M", help="Whose vectors; by default all that the index holds."),
    ] = None,
    fitted: Annotated[
        bool, typer.Option("--fitted", help="Give embeddings as fitted to this collection.")
    ] = False,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write paths, metadata and vectors to Parquet, or the pictures as a data set. The source is not changed."""
    paths = lookalike.read_paths(listed) if listed else None
    with lookalike.Index(index) as opened, progress_bars() as progress:
        opened.check_output(target, [listed] if listed else [])
        count = opened.export(
            target,
            method,
            fitted=fitted,
            format=format,
            where=where,
            paths=paths,
            without_copies=without_copies,
            labels=labels,
            progress=progress,
        )
    if as_json:
        print_json({"images": count})
    else:
        print(f"Exported {counted(count, 'image')}.")


@app.command("import")
def import_command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Parquet, with a path column and one of vectors.")
    ],
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="What methods will call these vectors.")
    ],
    column: Annotated[
        str | None, typer.Option(metavar="C", help="The vectors' column, if there are several.")
    ] = None,
    distance: Annotated[str, typer.Option(metavar="D", help="How to compare them.")] = "cosine",
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add vectors computed elsewhere, as a descriptor to search and evaluate."""
    with lookalike.Index(index) as opened:
        report = opened.import_vectors(file, name, column=column, distance=distance)
    if report.unmatched:
        say(
            f"The index lacks {counted(len(report.unmatched), 'path')} of {file}, such as {report.unmatched[0]}"
        )
    if as_json:
        print_json(asdict(report))
    else:
        print(f"Imported vectors for {counted(report.images, 'image')}; use them with --method {name}.")

"""Commands that take vectors to other tools and back."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import lookalike

from .app import IndexOption, JsonOption, app
from .output import counted, print_json, say


@app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The Parquet file to write.")],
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
    """Write paths, metadata and vectors to Parquet."""
    with lookalike.Index(index) as opened:
        count = opened.export(file, method, fitted=fitted)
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

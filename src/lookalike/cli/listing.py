"""The `list` command."""

from pathlib import Path
from typing import Annotated

import typer

import lookalike

from .app import (
    IndexesOption,
    JsonOption,
    NulOption,
    PartialOption,
    SynonymsOption,
    WhereOption,
    WindowOption,
    app,
)
from .hits import HitPrinter
from .writing import check_outputs, say_copied, write_outputs


@app.command("list")
def list_pictures(
    where: WhereOption = None,
    text: Annotated[
        str | None,
        typer.Option(metavar="WORDS", help="Only pictures whose captions or keywords have them all."),
    ] = None,
    synonyms: SynonymsOption = None,
    order: Annotated[
        str,
        typer.Option(metavar="FIELD", help="path, name or any field, rising; dates have the newest first."),
    ] = "path",
    reverse: Annotated[bool, typer.Option("--reverse", help="Turn the order round.")] = False,
    k: Annotated[int | None, typer.Option("-k", metavar="N", help="Only the first so many.")] = None,
    vote: Annotated[str | None, typer.Option(metavar="COLUMN", help="Report each value's share.")] = None,
    show: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Add a field to the table and the sheet.")
    ] = None,
    sheet: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw them, or the first 1,000.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write them with their fields.")] = None,
    window: WindowOption = None,
    paths: Annotated[bool, typer.Option("--paths", help="Print only the paths, one a line.")] = False,
    nul: NulOption = False,
    copy_to: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Copy them there with their sidecars, overwriting nothing."),
    ] = None,
    index: IndexesOption = None,
    partial: PartialOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the pictures that pass a filter or have some words. It needs no query."""
    with lookalike.Index(index, partial=partial) as opened:
        check_outputs(opened, sheet=sheet, csv=csv)
        fields = [opened.field(name) for name in [vote, *(show or [])] if name]
        hits = opened.list(where=where, text=text, synonyms=synonyms, order=order, reverse=reverse, k=k)
        if order.lower() != "name" and any(hit.value(order) is not None for hit in hits):
            fields.insert(0, opened.field(order))
    printer = HitPrinter(list(dict.fromkeys(fields)), vote, as_json, paths or nul, nul, scores=False)
    write_outputs(
        (sheet, lambda path: hits.draw_sheet(path, window, show or ())),
        (csv, lambda path: path.write_bytes(hits.as_csv())),
    )
    if copy_to:
        say_copied([hits.copy_to(copy_to)], len(hits), copy_to)
    printer.print_hits(hits)

"""The search command."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import lookalike
from lookalike import LookalikeError, UsageError

from .app import (
    DistanceOption,
    IndexesOption,
    JsonOption,
    MethodOption,
    NulOption,
    PartialOption,
    SynonymsOption,
    WhereOption,
    WindowOption,
    app,
)
from .hits import HitPrinter
from .output import counted, progress_bars, say
from .writing import say_copied

_MAX_PIPED_BYTES = 4 * 2**30


@app.command()
def search(
    images: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="IMAGE...",
            help="Examples of what to find. A folder or a volume is one; - reads standard input.",
        ),
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many results.")] = 10,
    each: Annotated[
        bool, typer.Option("--each", help="One search for each file, and for each picture of a folder.")
    ] = False,
    method: MethodOption = None,
    distance: DistanceOption = None,
    unlike: Annotated[
        list[str] | None, typer.Option(metavar="IMAGE", help="An example of what not to find.")
    ] = None,
    text: Annotated[
        str | None,
        typer.Option(metavar="WORDS", help="Search captions, and pictures after `index --words` or `--ocr`."),
    ] = None,
    colour: Annotated[
        list[str] | None,
        typer.Option(
            "--colour", "--color", metavar="C[:SHARE]", help="A colour to find, such as red or '#1e90ff:30%'."
        ),
    ] = None,
    synonyms: SynonymsOption = None,
    where: WhereOption = None,
    frame: Annotated[
        int | None, typer.Option(metavar="N", help="Use this page or frame of the first image, from 0.")
    ] = None,
    region: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="Use this part of the first image.")
    ] = None,
    any_orientation: Annotated[
        bool, typer.Option("--any-orientation", help="Also match mirrored and turned copies.")
    ] = False,
    cutoff: Annotated[
        float | None, typer.Option(metavar="DISTANCE", help="Leave out all that is farther.")
    ] = None,
    group_by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Give one result for each value.")
    ] = None,
    every_slice: Annotated[
        bool, typer.Option("--every-slice", help="List a series' slices, and not only its best.")
    ] = False,
    exclude_same: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Leave out images that share the query's value.")
    ] = None,
    vote: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Report the results' vote on a field.")
    ] = None,
    show: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Add a field to the table and the sheet.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show what each descriptor contributed.")
    ] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Scan every image, however many there are.")] = False,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the query and its results.")
    ] = None,
    window: WindowOption = None,
    paths: Annotated[
        bool, typer.Option("--paths", help="Print only the results' paths, one a line.")
    ] = False,
    nul: NulOption = False,
    copy_to: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Copy them there with their sidecars, overwriting nothing; with --each, a folder for each query.",
        ),
    ] = None,
    index: IndexesOption = None,
    partial: PartialOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the images most like some pictures, words or colours."""
    names = [*(images or []), *(unlike or [])]
    if each and (sheet or frame is not None):
        raise UsageError("--sheet and --frame are for one search; leave out --each.")
    if frame is not None and not images:
        raise UsageError("--frame needs an image to search with.")
    if names.count("-") > 1:
        raise UsageError("Standard input holds one picture; give - once.")
    liked, unliked = (
        [_piped() if name == "-" else name for name in given or []] for given in (images, unlike)
    )
    if frame is not None:
        liked[0] = lookalike.Frame(liked[0], frame)
    query = lookalike.Query(
        liked,
        k,
        method=method,
        distance=distance,
        unlike=unliked,
        text=text,
        colour=colour,
        synonyms=synonyms,
        where=where,
        region=_region(region),
        any_orientation=any_orientation,
        cutoff=cutoff,
        group_by=group_by,
        exclude_same=exclude_same,
        explain=explain,
        exact=exact,
        every_slice=every_slice,
        window=window,
    )
    with lookalike.Index(index, partial=partial) as opened:
        if sheet:
            opened.check_output(sheet, inputs=names)
        fields = [opened.field(name) for name in dict.fromkeys([group_by, vote, *(show or [])]) if name]
        printer = HitPrinter(fields, vote, as_json, paths or nul, nul)
        if each:
            _search_each(opened, query, printer, copy_to)
            return
        hits = opened.search(query)
    if sheet:  # Files first, as a closed pipe ends the command.
        hits.draw_sheet(sheet, show=show or ())
        say(f"Drew {sheet}")
    if copy_to:
        say_copied([hits.copy_to(copy_to)], len(hits), copy_to)
    printer.print_hits(hits)


def _search_each(
    opened: lookalike.Index, query: lookalike.Query, printer: HitPrinter, copy_to: Path | None
) -> None:
    answered = found = 0
    copied: list[lookalike.Copies] = []
    taken: set[str] = set()
    # On a terminal the answers themselves show the progress, and a bar would be drawn across them.
    with (
        progress_bars(bars=not sys.stdout.isatty()) as progress,
        opened.search_each(query, progress=progress) as answers,
        printer.stream() as print_answer,
    ):
        for answer in answers:
            name = answer.query if isinstance(answer.query, str) else "-"
            if copy_to:
                copied.append(answer.hits.copy_to(copy_to / _folder_name(name, taken)))
            answered, found = answered + 1, found + len(answer.hits)
            print_answer(name, answer.hits)
    if not answered:
        raise LookalikeError(
            "No picture could be searched with." if answers.skipped else "There is no picture there."
        )
    if copy_to:
        say_copied(copied, found, copy_to)
    if answers.skipped:
        say(f"Searched with {counted(answered, 'picture')}, and skipped {len(answers.skipped):,}.")


def _folder_name(query: str, taken: set[str]) -> str:
    """The query's own name, with a number if another query had it."""
    stem = name = Path(query).stem.strip(". ") or "query"
    number = 1
    while name.casefold() in taken:
        number += 1
        name = f"{stem}-{number}"
    taken.add(name.casefold())
    return name


def _piped() -> Any:
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError(
            "- reads a picture from standard input; pipe one in, as in `cat a.jpg | lookalike search -`."
        )
    data = bytearray()
    while len(data) <= _MAX_PIPED_BYTES and (chunk := sys.stdin.buffer.read(2**20)):
        data += chunk
    return bytes(data)


def _region(text: str | None) -> tuple[int, int, int, int] | None:
    if text is None:
        return None
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        raise UsageError(f"A region is four whole numbers, X,Y,W,H, unlike {text!r}.") from None
    return x, y, width, height

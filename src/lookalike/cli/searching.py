"""The search command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lookalike

from ..errors import UsageError
from .app import DistanceOption, IndexOption, JsonOption, MethodOption, WhereOption, app
from .output import print_json, print_table, printable, say

if TYPE_CHECKING:
    from ..search.examples import Region
    from ..search.hits import Hit


@app.command()
def search(
    images: Annotated[
        list[Path] | None, typer.Argument(metavar="IMAGE...", help="Examples of what to find.")
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many results.")] = 10,
    method: MethodOption = None,
    distance: DistanceOption = None,
    unlike: Annotated[
        list[Path] | None, typer.Option(metavar="IMAGE", help="An example of what not to find.")
    ] = None,
    text: Annotated[
        str | None, typer.Option(metavar="WORDS", help="Search captions, and pictures with siglip.")
    ] = None,
    synonyms: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", envvar="LOOKALIKE_SYNONYMS", help="Terms that mean the same, a group a line."
        ),
    ] = None,
    where: WhereOption = None,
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
    exclude_same: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Leave out images that share the query's value.")
    ] = None,
    vote: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Report the results' vote on a field.")
    ] = None,
    show: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Add a field to the table.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show what each descriptor contributed.")
    ] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Scan every image, however many there are.")] = False,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the query and its results.")
    ] = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the images most like some pictures, some words, or both."""
    box = _region(region)
    with lookalike.Index(index) as opened:
        if sheet:
            opened.check_output(sheet, inputs=[*(images or []), *(unlike or [])])
        shown = [opened.field(name) for name in dict.fromkeys([group_by, vote, *(show or [])]) if name]
        hits = opened.search(
            images,
            k,
            method=method,
            distance=distance,
            unlike=unlike,
            text=text,
            where=where,
            region=box,
            any_orientation=any_orientation,
            cutoff=cutoff,
            group_by=group_by,
            exclude_same=exclude_same,
            explain=explain,
            exact=exact,
            synonyms=synonyms,
        )
    if sheet:
        from ..search.drawing import draw_search

        draw_search(sheet, hits, images or [], unlike or [], text, box)
    votes = hits.vote(vote) if vote else {}
    if as_json:
        print_json([hit.as_dict() | ({"vote": votes} if vote else {}) for hit in hits])
    elif hits:
        _print_hits(hits, [name for name in shown if name != "folder"])
        if vote:
            tally = ", ".join(f"{value} {share:.0%}" for value, share in votes.items())
            print(printable(f"Vote on {vote}: {tally or 'no result has a value'}"))
    if sheet:
        say(f"Drew {sheet}")


def _region(text: str | None) -> Region | None:
    if text is None:
        return None
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        raise UsageError(f"A region is four whole numbers, X,Y,W,H, unlike {text!r}.") from None
    return x, y, width, height


def _print_hits(hits: list[Hit], fields: list[str]) -> None:
    rows = []
    for rank, hit in enumerate(hits, 1):
        row = {"#": rank, "score": f"{hit.score:.3f}"}
        if hit.distance is not None:
            row["distance"] = f"{hit.distance:.4f}"
        row |= {name: f"{share:+.3f}" for name, share in (hit.contributions or {}).items()}
        notes = [
            "offline" if hit.offline else "",
            "with RAW" if hit.raw else "",
            hit.orientation if hit.orientation != "upright" else "",
            "at {},{},{},{}".format(*hit.region) if hit.region else "",
        ]
        row["path"] = hit.path + (f"  ({'; '.join(filter(None, notes))})" if any(notes) else "")
        rows.append([*row.values(), *(hit.metadata.get(name, "") for name in fields)])
    print_table([*row, *fields], rows)

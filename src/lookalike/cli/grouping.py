"""The duplicates and cluster commands."""

from pathlib import Path
from typing import Annotated

import typer

import lookalike
from lookalike import UsageError

from .app import IndexOption, JsonOption, MethodOption, WhereOption, app
from .output import counted, print_json, print_table, progress_bars, say


@app.command()
def duplicates(
    method: MethodOption = None,
    where: WhereOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """List identical files and edited copies, the best copy first. No file is changed."""
    with lookalike.Index(index) as opened, progress_bars() as progress:
        groups = opened.duplicates(method=method, where=where, progress=progress)
    if as_json:
        print_json([group.as_dict() for group in groups])
    elif groups:
        rows = [
            (
                "" if place else number,
                copy.kind,
                f"{copy.width} × {copy.height}",
                f"{copy.bytes:,}",
                copy.path,
            )
            for number, group in enumerate(groups, 1)
            for place, copy in enumerate(group.copies)
        ]
        print_table(["group", "kind", "pixels", "bytes", "path"], rows)
    spare = [copy.bytes for group in groups for copy in group.copies[1:]]
    found = f"{counted(len(groups), 'group')}, with {counted(len(spare), 'file')} besides the best copies"
    say(f"{found} ({sum(spare) / 1e6:,.1f} MB)." if groups else "No duplicates.")


@app.command()
def cluster(
    clusters: Annotated[
        int | None,
        typer.Option("--clusters", "-k", metavar="N", help="By default as many as separate the images best."),
    ] = None,
    algorithm: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="kmeans (the default), or agglomerative (which --dendrogram implies)."
        ),
    ] = None,
    method: MethodOption = None,
    where: WhereOption = None,
    sheet: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a row of each cluster.")] = None,
    dendrogram: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the tree of merges.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every image's cluster.")] = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Divide the images into clusters that look alike, each with a prototype."""
    algorithm = algorithm or ("agglomerative" if dendrogram else "kmeans")
    if dendrogram and algorithm == "kmeans":
        raise UsageError("k-means has no dendrogram; use --algorithm agglomerative.")
    targets = [path for path in (sheet, dendrogram, csv) if path]
    if len({path.resolve() for path in targets}) < len(targets):
        raise UsageError("--sheet, --dendrogram and --csv each need a file of their own.")
    with lookalike.Index(index) as opened:
        for target in targets:
            opened.check_output(target)
        found = opened.cluster(clusters, algorithm=algorithm, method=method, where=where)
    for path, write in (
        (sheet, found.draw_sheet),
        (dendrogram, found.draw_dendrogram),
        (csv, found.write_csv),
    ):
        if path:
            write(path)
            say(f"Wrote {path}")
    if as_json:
        print_json([each.as_dict() for each in found])
    else:
        rows = [(each.number, f"{len(each.members):,}", each.prototype.path) for each in found]
        print_table(["cluster", "images", "prototype"], rows)

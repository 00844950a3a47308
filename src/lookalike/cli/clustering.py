"""The cluster command."""

from pathlib import Path
from typing import Annotated

import typer

import lookalike
from lookalike import UsageError

from .app import IndexOption, JsonOption, MethodOption, WhereOption, app
from .output import print_json, print_table, say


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

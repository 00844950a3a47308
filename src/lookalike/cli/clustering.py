"""The cluster and subset commands."""

from pathlib import Path
from typing import Annotated

import typer

import lookalike
from lookalike import UsageError

from .app import IndexOption, JsonOption, MethodOption, NulOption, WhereOption, WindowOption, app
from .output import check_one_format, print_json, print_paths, print_table, progress_bars
from .writing import check_outputs, say_copied, write_outputs


@app.command()
def cluster(
    clusters: Annotated[
        int | None,
        typer.Option("--clusters", "-k", metavar="N", help="By default as many as separate the images best."),
    ] = None,
    algorithm: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="kmeans (the default), agglomerative (with --dendrogram), or divisive (past 1,000 clusters).",
        ),
    ] = None,
    method: MethodOption = None,
    where: WhereOption = None,
    sheet: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw a row of each cluster.")] = None,
    dendrogram: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the tree of clusters.")
    ] = None,
    map: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw all the pictures, laid out by likeness.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every image's cluster.")] = None,
    window: WindowOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Divide the images into clusters that look alike, each with a prototype."""
    algorithm = algorithm or ("agglomerative" if dendrogram else None)
    if dendrogram and algorithm == "kmeans":
        raise UsageError("k-means has no dendrogram; use --algorithm agglomerative or divisive.")
    if dendrogram and (clusters or 0) > (most := lookalike.Clustering.MAX_CLUSTERS):
        raise UsageError(f"A dendrogram shows at most {most:,} clusters.")
    with lookalike.Index(index) as opened, progress_bars() as progress:
        check_outputs(opened, sheet=sheet, dendrogram=dendrogram, map=map, csv=csv)
        found = opened.cluster(clusters, algorithm=algorithm, method=method, where=where)
        laid_out = opened.map(method=method, where=where, progress=progress) if map else None
    write_outputs(
        (sheet, lambda path: found.draw_sheet(path, window)),
        (dendrogram, found.draw_dendrogram),
        (map, lambda path: laid_out.draw(path, found, window) if laid_out else None),
        (csv, found.write_csv),
    )
    if as_json:
        print_json([each.as_dict() for each in found])
    else:
        rows = [(each.number, f"{len(each.members):,}", each.prototype.path) for each in found]
        print_table(["cluster", "images", "prototype"], rows)


@app.command()
def subset(
    size: Annotated[int, typer.Argument(metavar="N", help="How many pictures to choose.")],
    method: MethodOption = None,
    where: WhereOption = None,
    paths: Annotated[bool, typer.Option("--paths", help="Print only the paths, one a line.")] = False,
    nul: NulOption = False,
    copy_to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Copy the pictures there, overwriting nothing.")
    ] = None,
    sheet: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw them, or the first 1,000.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write them with their fields.")] = None,
    window: WindowOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose N pictures that differ from each other as much as possible, to label or to train on."""
    check_one_format(as_json, paths or nul)
    with lookalike.Index(index) as opened, progress_bars() as progress:
        check_outputs(opened, sheet=sheet, csv=csv)
        chosen = opened.subset(size, method=method, where=where, progress=progress)
    write_outputs(
        (sheet, lambda path: chosen.draw_sheet(path, window)),
        (csv, lambda path: path.write_bytes(chosen.as_csv())),
    )
    if copy_to:
        say_copied([chosen.copy_to(copy_to)], len(chosen), copy_to)
    if as_json:
        print_json([hit.as_dict() for hit in chosen])
    elif paths or nul:
        print_paths((hit.path for hit in chosen), nul)
    else:
        rows = [
            (rank, f"{hit.score:.3f}", f"{hit.path}  (offline)" if hit.offline else hit.path)
            for rank, hit in enumerate(chosen, 1)
        ]
        print_table(["#", "distance", "path"], rows)

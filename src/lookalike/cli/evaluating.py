"""Commands that measure how well methods retrieve."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import lookalike
from lookalike import LookalikeError, UsageError

from .app import JsonOption, SynonymsOption, WhereOption, app, only_one
from .output import print_json, print_table, progress_bars, say
from .writing import check_outputs, write_outputs

KeptIndexOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--index",
        metavar="DIR",
        callback=only_one,
        help="The index. With FOLDER, the default is a temporary one.",
    ),
]


def _column(text: str) -> Any:
    return typer.Option(metavar="COLUMN", help=text)


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


@app.command()
def evaluate(
    folders: Annotated[
        list[str] | None,
        typer.Argument(metavar="FOLDER...", help="Index and evaluate these; with none, the index as it is."),
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(metavar="M", help="Repeat to compare; the first is the baseline.")
    ] = None,
    distance: Annotated[
        list[str] | None,
        typer.Option(metavar="D", help="Try lone descriptors under this; repeat to compare."),
    ] = None,
    k: Annotated[
        list[int] | None, typer.Option("-k", metavar="N", help="Ranks to report; by default 10, 20, 50, 100.")
    ] = None,
    labels: Annotated[
        str | None, _column("Each image's class; by default its folder's name. folder:2 is the folder above.")
    ] = None,
    exclude_same: Annotated[str | None, _column("Leave out images that share the query's value.")] = None,
    count_query: Annotated[
        bool, typer.Option("--count-query", help="Count the query as its own first hit.")
    ] = False,
    where: WhereOption = None,
    metadata: Annotated[
        str | None, typer.Option(metavar="TABLE", help="A table about the images in FOLDER.")
    ] = None,
    queries: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Ask with the images of this folder, container or .txt list."),
    ] = None,
    query_where: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help="Ask with the images that meet it, such as split=query."),
    ] = None,
    boxes: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Ask with these boxes: file, x, y, width, height.")
    ] = None,
    text_column: Annotated[
        str | None, _column("Search with each query's text as well as its picture.")
    ] = None,
    synonyms: SynonymsOption = None,
    qrels: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="In place of labels: TREC judgements, a table of answers, or Oxford's folder.",
        ),
    ] = None,
    run: Annotated[list[Path] | None, _file("A TREC run to score beside the methods.")] = None,
    sample: Annotated[
        int | None, typer.Option(metavar="N", help="Ask only N queries, drawn at random.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the sample, the intervals and the test.")] = 0,
    per_class: Annotated[bool, typer.Option("--per-class", help="Add a table of the classes.")] = False,
    csv: Annotated[Path | None, _file("Write every measure as CSV.")] = None,
    plot: Annotated[Path | None, _file("Draw precision at k, as PNG, SVG or PDF.")] = None,
    plot_pr: Annotated[Path | None, _file("Draw precision against recall.")] = None,
    write_trec: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the qrels and each method's run.")
    ] = None,
    index: KeptIndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how well methods find images of the query's own class."""
    options = lookalike.EvaluationOptions(  # A wrong call should fail before the indexing, not after it.
        distance=distance,
        k=k,
        labels=labels,
        exclude_same=exclude_same,
        count_query=count_query,
        where=where,
        folders=folders,
        queries=queries,
        query_where=query_where,
        boxes=boxes,
        text_column=text_column,
        synonyms=synonyms,
        qrels=qrels,
        runs=run,
        write_trec=write_trec,
        sample=sample,
        seed=seed,
    )
    if metadata and not folders:
        raise UsageError("--metadata needs a FOLDER; or load the table with `lookalike index --metadata`.")
    if folders and not index:
        options.check_methods(method or [])
    if folders:
        options.check_files()
    for picture in filter(None, (plot, plot_pr)):
        lookalike.Evaluation.check_plot_name(picture)
    outputs = {"csv": csv, "plot": plot, "plot-pr": plot_pr}
    inputs = [*options.inputs, *filter(None, [metadata])]
    for output in filter(None, outputs.values()):
        if not output.parent.is_dir():
            raise LookalikeError(f"There is no folder {output.parent} to write {output.name} into.")
    earlier = [*write_trec.glob("qrels.txt"), *write_trec.glob("[0-9]*-*.run")] if write_trec else []
    if earlier or any(outputs.values()):
        with lookalike.Index(index) as own:  # Its files count too, though a temporary index does the work.
            check_outputs(own, inputs, **outputs)
            for output in earlier:
                own.check_output(output)
    with _opened(index, bool(folders)) as opened, progress_bars() as progress:
        if folders:
            described = [*folders, *options.query_paths] if metadata else folders
            # Runs need only the list of images, which the cheapest descriptor will give.
            needed = method or (["moments"] if run and not index else None)
            texts = [text_column] if text_column else None
            report = opened.add(
                described,
                needed,
                archives=options.has_shards or None,
                metadata=metadata,
                text_columns=texts,
                progress=progress,
            )
            for skip in report.skipped:
                say(f"Skipped {skip.path}: {skip.reason}")
            check_outputs(opened, inputs, **outputs)
        results = opened.evaluate(method, **vars(replace(options, progress=progress)))
    try:  # The figures are printed even if a file cannot be written.
        write_outputs(
            (csv, results.save_csv), (plot, results.plot_precision), (plot_pr, results.plot_precision_recall)
        )
    finally:
        if as_json:
            print_json(results)
        else:
            _print_results(results, per_class)


@app.command()
def papers(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Corel-1K: a folder for each class, or 0.jpg to 999.jpg.")
    ],
    index: KeptIndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure the papers' methods on Corel-1K, beside their published figures."""
    with _opened(index, indexing=True) as opened, progress_bars() as progress:
        tables = opened.papers(folder, progress=progress)
    if as_json:
        print_json(tables)
        return
    print("Percentages: the paper's, then ours with the query counted as its own first hit, and left out.")
    for table in tables.values():
        names = list(next(iter(table["methods"].values()))["counted"])
        rows = [
            [
                method,
                source.replace("_", " "),
                *(_percent(row[name]) if name in row else "" for name in names),
            ]
            for method, sources in table["methods"].items()
            for source, row in sources.items()
            if row
        ]
        print(f"\n{table['title']}")
        print_table(["method", "", *names], rows)


@contextmanager
def _opened(index: list[Path] | None, indexing: bool) -> Iterator[lookalike.Index]:
    """The index to evaluate in. Named folders get a temporary one, so that they stay out of the user's own."""
    if index or not indexing:
        with lookalike.Index(index) as opened:
            yield opened
    else:
        with tempfile.TemporaryDirectory(prefix="lookalike-") as folder, lookalike.Index(folder) as opened:
            yield opened


def _percent(value: float) -> str:
    return f"{100 * value:.2f}"


def _print_results(results: lookalike.Evaluation, per_class: bool) -> None:
    baseline, first = next(iter(results.items()))
    k = results.ranks[0]
    print(
        f"Percentages over {first['queries']:,} queries among {first['images']:,} images, "
        f"with the query {'counted' if results.counts_query else 'left out'}."
    )
    if results.main_measure != "mAP":
        print(f"Papers on Oxford and Paris report {results.main_measure} as their mAP.")
    print()
    names = [
        *(f"P@{rank}" for rank in results.ranks),
        f"R@{k}",
        f"F@{k}",
        f"fallout@{k}",
        *dict.fromkeys(["mAP", results.main_measure]),
    ]
    firsts = [*(f"hit@{rank}" for rank in sorted({1, *results.ranks})), "GAP"]
    for shown in (names, firsts):
        print_table(
            ["method", *shown],
            [[method, *(_percent(result[name]) for name in shown)] for method, result in results.items()],
        )
        print()
    rows = []
    for name in (f"P@{k}", results.main_measure):
        for method, result in results.items():
            row = [
                name,
                method,
                _percent(result[name]),
                " to ".join(map(_percent, result["intervals"][name] or ())) or "none",
            ]
            if len(results) > 1:
                test = result["versus"].get(baseline, {}).get(name)
                row += [f"{100 * test['difference']:+.2f}", f"{test['p']:.4f}"] if test else ["", ""]
            rows.append(row)
    print_table(["measure", "method", "mean", "95% interval", f"− {baseline}", "p"][: len(rows[0])], rows)
    if per_class:
        print()
        print_table(
            ["class", "queries", "method", *names],
            [
                [
                    label,
                    means["queries"],
                    method,
                    *(_percent(result["classes"][label][name]) for name in names),
                ]
                for label, means in first["classes"].items()
                for method, result in results.items()
            ],
        )

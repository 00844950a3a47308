"""The audit command."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import lookalike

from .app import IndexOption, JsonOption, MethodOption, NulOption, WhereOption, WindowOption, app
from .output import check_one_format, counted, print_json, print_paths, print_table, progress_bars, say
from .writing import check_outputs, write_outputs

_ROWS = 20


@app.command()
def audit(
    labels: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="A field, folder or folder:N; by default the folders."),
    ] = None,
    splits: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="By default a field called split, or folders such as train and test."
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND,...",
            help="Of mislabelled, outliers, leaks, conflicts, copies, orphans, unlabelled, blurry, dark, "
            "overexposed, blank and odd_sized.",
        ),
    ] = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="List the N worst of each kind, flagged or not.")
    ] = None,
    method: MethodOption = None,
    where: WhereOption = None,
    sheet: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the worst of each kind.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a row for each finding.")] = None,
    paths: Annotated[bool, typer.Option("--paths", help="Print only the paths, each once.")] = False,
    nul: NulOption = False,
    window: WindowOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a data set for wrong or missing labels, outliers, leaks and faulty pictures. No file is changed."""
    check_one_format(as_json, paths or nul)
    with lookalike.Index(index) as opened, progress_bars() as progress:
        check_outputs(opened, sheet=sheet, csv=csv)
        report = opened.audit(
            labels, splits=splits, only=only, top=top, method=method, where=where, progress=progress
        )
    write_outputs(
        (sheet, lambda path: report.draw_sheet(path, window)),
        (csv, lambda path: path.write_bytes(report.as_csv())),
    )
    if as_json:
        print_json(report.as_dict())
    elif paths or nul:
        print_paths(dict.fromkeys(finding.path for found in report.values() for finding in found), nul)
    else:
        for kind, found in report.items():
            if found:
                _print_findings(report.TITLES[kind], found, top or _ROWS)
    say(_summary(report))


def _print_findings(title: str, found: list[lookalike.Finding], most: int) -> None:
    first = found[0]
    names = ["label", "suggested"] if first.suggested else ["reason"]
    names += ["path", "match"] if first.match else ["path"]
    rows = [
        (
            f"{each.score:.2f}" if each.flagged else f"({each.score:.2f})",
            *(getattr(each, name) for name in names),
        )
        for each in found[:most]
    ]
    print(title)
    print_table(["score", *names], rows)
    print(f"and {len(found) - most:,} more; --csv and --json have all\n" if len(found) > most else "")


def _summary(report: lookalike.Audit) -> str:
    counts = {kind: sum(finding.flagged for finding in report[kind]) for kind in report.checked}
    found = ", ".join(f"{kind} {count:,}" for kind, count in counts.items() if count)
    return f"Checked {counted(report.images, 'image')}: {found or 'nothing is flagged'}."

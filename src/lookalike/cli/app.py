"""The Typer application, and the options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

import lookalike
from lookalike import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def only_one(indexes: list[Path] | None) -> list[Path] | None:
    if indexes and indexes[1:]:
        raise lookalike.UsageError(
            "This command takes one --index. Several work for search, list, identify, lookup and serve."
        )
    return indexes


_WHERE = "by default LOOKALIKE_INDEX, or one in your data folder."
# It is a list, or all but the last would be dropped without a word.
IndexOption = Annotated[
    list[Path] | None, typer.Option("--index", metavar="DIR", callback=only_one, help=f"The index; {_WHERE}")
]
IndexesOption = Annotated[
    list[Path] | None, typer.Option("--index", metavar="DIR", help=f"The index, or several; {_WHERE}")
]
PartialOption = Annotated[
    bool, typer.Option("--partial", help="Of several indexes or shards, leave out any that is away.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
MethodOption = Annotated[
    str | None, typer.Option(metavar="M", help="By default the best that the index holds.")
]
DistanceOption = Annotated[
    str | None, typer.Option(metavar="D", help="Replace a lone descriptor's distance.")
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN=VALUE", help="Filter by a field or by folder; also !=, <, <=, >, >= and =A..B."
    ),
]
SynonymsOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", envvar="LOOKALIKE_SYNONYMS", help="Terms that mean the same, a group a line."
    ),
]


def _checked_window(window: str | None) -> str | None:
    if window is not None:
        lookalike.Query(window=window)  # So that a wrong one is refused before any work.
    return window


WindowOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|C,W",
        callback=_checked_window,
        help="Show scans as lung, bone, brain, soft-tissue, or by centre and width.",
    ),
]
NulOption = Annotated[bool, typer.Option("-0", "--null", help="End each path with NUL, for xargs -0.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"lookalike {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Find images that look alike: index a folder, then search it with a picture."""

"""The `identify` command."""

from pathlib import Path
from typing import Annotated

import typer

import lookalike
from lookalike import UsageError

from .app import IndexesOption, JsonOption, PartialOption, app
from .output import counted, print_json, print_table, progress_bars, say


@app.command()
def identify(
    photos: Annotated[
        list[str], typer.Argument(metavar="FILE_OR_FOLDER...", help="Such as photos of paintings or covers.")
    ],
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw each photo with its outlines and matches.")
    ] = None,
    index: IndexesOption = None,
    partial: PartialOption = False,
    as_json: JsonOption = False,
) -> None:
    """Name the indexed pictures that each photo shows, or say that there is none."""
    with lookalike.Index(index, partial=partial) as opened, progress_bars() as progress:
        if sheet:
            opened.check_output(sheet, inputs=photos)
        found = opened.identify(photos, progress=progress)
        if sheet:  # It may be a photo in one of the folders.
            opened.check_output(sheet, inputs=[str(each.path) for each in found])
    if not found:
        raise UsageError("There is no photo that can be read; check the paths.")
    if sheet:  # Files first, as a closed pipe ends the command.
        found.draw_sheet(sheet)
        say(f"Drew {sheet}")
    if as_json:
        print_json([each.as_dict() for each in found])
    else:
        print_table(
            ["photo", "inliers", "correlation", "match"], [row for each in found for row in _rows(each)]
        )
    matches, without = sum(len(each.matches) for each in found), sum(not each.matches for each in found)
    skipped = f", {len(found.skipped):,} skipped" if found.skipped else ""
    say(
        f"{counted(matches, 'picture')} in {counted(len(found), 'photo')}; {without:,} with no match{skipped}."
    )


def _rows(photo: "lookalike.Identification") -> list[tuple[object, ...]]:
    return [
        (photo.path, each.inliers, f"{each.correlation:.2f}", "  ".join([each.path, *each.hit.remarks]))
        for each in photo.matches
    ] or [(photo.path, "", "", "none")]

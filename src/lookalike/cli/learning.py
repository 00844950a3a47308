"""The learn and label commands."""

from pathlib import Path
from typing import Annotated

import typer

import lookalike

from .app import IndexOption, JsonOption, app
from .output import counted, print_json, print_table, printable, progress_bars, say
from .writing import write_outputs


@app.command()
def learn(
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Each image's class; by default its folder's name. folder:2 is the folder above.",
        ),
    ] = None,
    exclude_same: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Validate across its values, as across cases, studies and series."
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="M", help="Learn from its vectors; by default from every network that the index holds."
        ),
    ] = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a ranking to your labels, and make it the default if it gains."""
    with lookalike.Index(index) as opened, progress_bars() as progress:
        lesson = opened.learn(labels, exclude_same=exclude_same, method=method, progress=progress)
    if as_json:
        print_json(lesson.as_dict())
        return
    others = f"; {lesson.unlabelled:,} more have no label" if lesson.unlabelled else ""
    lines = [
        f"Learnt {lesson.classes:,} classes of {lesson.labels} from {lesson.labelled:,} pictures{others}."
    ]
    if lesson.gain is not None:
        ends = " to ".join(f"{100 * end:+.1f}" for end in lesson.interval or ())
        interval = f" (95% interval {ends})" if ends else ""
        together = " and ".join(["copies", *lesson.groups])
        lines += [
            f"Cross-validated on {lesson.queries:,} of them, each held out with its {together}:",
            f"  precision at 10 goes from {lesson.before:.1%} with {lesson.baseline} to {lesson.after:.1%}, "
            f"by {100 * lesson.gain:+.1f} points{interval};",
            f"  the likeliest label is right for {lesson.accuracy:.1%}.",
        ]
    for line in (*lines, lesson.verdict):
        print(printable(line))


@app.command()
def label(
    images: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE_OR_FOLDER...", help="With none, the index's pictures that have no label."
        ),
    ] = None,
    min_confidence: Annotated[float, typer.Option(metavar="P", help='Below this, say "unsure".')] = 0.6,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the suggestions as a table.")
    ] = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Suggest a label for each picture, from what `learn` has learnt. It is no diagnosis."""
    with lookalike.Index(index) as opened, progress_bars() as progress:
        if csv:
            opened.check_output(csv, images or [])
        found = opened.label(images or None, min_confidence=min_confidence, progress=progress)
    if images and not found:
        raise lookalike.LookalikeError(
            "No picture could be labelled." if found.skipped else "There is no picture there."
        )
    write_outputs((csv, found.write_csv))
    if as_json:
        print_json([each.as_dict() for each in found])
    elif found:
        rows = [
            (
                each.label if each.confidence >= min_confidence else f"{each.label} ({each.likeliest}?)",
                f"{each.confidence:.0%}",
                each.path,
            )
            for each in found
        ]
        print_table(["label", "confidence", "path"], rows)
    if found:
        unsure = sum(each.confidence < min_confidence for each in found)
        say(f"Unsure of {unsure:,} of {counted(len(found), 'picture')}.")
        say("A label says what a picture resembles; it is no diagnosis.")
    else:
        say("Every indexed picture has a label; give files or folders.")

"""Commands that need no index."""

from pathlib import Path
from typing import Annotated

import typer

import lookalike

from .app import DistanceOption, IndexOption, JsonOption, app
from .output import print_json, print_table, say


@app.command()
def describe(
    image: Annotated[str, typer.Argument(metavar="IMAGE")],
    method: Annotated[str, typer.Option(metavar="M", help="A descriptor, such as cedd or 'csd(bins=32)'.")],
    fitted: Annotated[
        bool, typer.Option("--fitted", help="Give an embedding's vector as fitted to the index.")
    ] = False,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print an image's vector."""
    with lookalike.Index(index) as opened:
        vector = opened.describe(image, method, fitted=fitted)
    if as_json:
        print_json(vector.tolist())
    else:
        print(" ".join(f"{value:.6g}" for value in vector.tolist()))


@app.command()
def quantize(
    image: Annotated[str, typer.Argument(metavar="IMAGE")],
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="pbc writes OUT-1, OUT-2, ..., one for each cluster.")
    ],
    method: Annotated[str, typer.Option(metavar="M", help="snn, otsu, kapur, cog, lbg or pbc.")] = "snn",
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For snn: draw potentials, spike trains and the staircase."),
    ] = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Reduce an image's colours, and print the thresholds or means."""
    reduced = lookalike.quantize(image, method)
    files = reduced.files(out)
    with lookalike.Index(index) as opened:
        for file in [*files, *([plot] if plot else [])]:
            opened.check_output(file, inputs=[image])
    if plot:
        lookalike.plot_network(method, plot)
    reduced.save(out)
    for file in files:
        say(f"Wrote {file}")
    if as_json:
        print_json(reduced.values | {"files": [str(file.absolute()) for file in files]})
        return
    rows = []
    for kind, values in reduced.values.items():
        for channel, numbers in values.items() if isinstance(values, dict) else [("", values)]:
            rows.append([f"{channel} {kind}".strip(), " ".join(map(str, numbers))])
    print_table(["", ""], rows)


@app.command()
def compare(
    first: Annotated[str, typer.Argument(metavar="A")],
    second: Annotated[str, typer.Argument(metavar="B")],
    method: Annotated[
        list[str] | None, typer.Option(metavar="M", help="Also give this method's distance.")
    ] = None,
    distance: DistanceOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare two images: MSE, RMSE, PSNR, image fidelity and any method's distance."""
    with lookalike.Index(index) as opened:
        found = opened.compare(first, second, method, distance=distance)
    if found["resized"]:
        say(f"Resized {second} to the size of {first} for the pixel measures.")
    if as_json:
        print_json(found)
        return
    names = {"mse": "MSE", "rmse": "RMSE", "psnr": "PSNR (dB)", "image_fidelity": "Image fidelity"}
    rows = [(label, found[name]) for name, label in names.items()]
    rows += [(f"Distance by {name}", value) for name, value in found["distances"].items()]
    print_table(["", ""], [(label, f"{value:.4f}") for label, value in rows])


@app.command()
def methods(index: IndexOption = None, as_json: JsonOption = False) -> None:
    """List the recipes, descriptors, re-rankers and distances."""
    entries = lookalike.list_methods()
    if as_json:
        print_json(entries)
        return
    columns = {
        "recipe": ["summary", "definition"],
        "descriptor": ["family", "size", "distance", "summary"],
        "re-ranker": ["summary"],
        "distance": ["summary"],
    }
    for kind, names in columns.items():
        rows = [
            [each["name"], *(each[name] or "" for name in names)] for each in entries if each["kind"] == kind
        ]
        print_table([kind, *names], rows)
        print()
    print("Combine them: 'csd(bins=32)', '2*ehd + cld', 'embed(hsv, 0.5*lbp)', 'ehd > cedd > diffusion'.")
    print("Bring a model: 'onnx(model.onnx)', 'embed(hub(timm/resnet50.a1_in1k)) > diffusion'.")
    print("--json adds each one's parameters and source.")

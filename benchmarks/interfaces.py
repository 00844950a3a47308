"""Each feature through each interface, on any indexes: python benchmarks/interfaces.py INDEX... --query IMAGE

Python and HTTP are warm medians; the command line is a whole command. A feature that the index cannot
serve shows a dash. `--groups` adds duplicates and clusters, whose cost is the same through every interface.
"""

import argparse
import http.client
import logging
import subprocess
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from common import LOOKALIKE, cost, median_ms, table
from http_speed import Client, server

import lookalike


def features(index, query, words):
    first, second = (hit.path for hit in index.browse(limit=2))
    held = index.info()["default_method"]
    return {
        "search": {"images": query},
        "search, an indexed image": {"images": first},
        "search, classic": {"images": query, "method": "classic"},
        "feedback": {"images": query, "unlike": second},
        "any orientation": {"images": query, "any_orientation": True},
        "region": {"images": query, "region": "10,10,100,100"},
        "keypoints": {"images": query, "method": f"{held} > keypoints"},
        "filter": {"images": query, "where": "width>=300"},
        "words": {"text": words},
    }


def in_python(index, options):
    region = {"region": tuple(map(int, options["region"].split(",")))} if "region" in options else {}
    return median_ms(lambda _: index.search(**options | region), range(7))


def over_http(index, client, options):
    parameters, body = {name: value for name, value in options.items() if name != "images"}, None
    if "images" in options and Path(options["images"]).exists():
        body = Path(options["images"]).read_bytes()
    elif "images" in options:
        parameters["image"] = index.search(options["images"], 1)[0].id
    if "unlike" in options:
        parameters["unlike"] = index.search(options["unlike"], 1)[0].id
    return median_ms(lambda _: client.ask(f"search?{urlencode(parameters)}", body), range(7))


def on_command_line(index, options):
    arguments = [options["images"]] if "images" in options else []
    for name, value in options.items():
        if name != "images":
            arguments += [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
    return 1000 * cost(LOOKALIKE, "search", *arguments, "--index", index.folder, repeats=3).seconds


def rows(index, client, query, words):
    for name, options in features(index, query, words).items():
        try:
            times = (
                in_python(index, options),
                over_http(index, client, options),
                on_command_line(index, options),
            )
            yield name, *(f"{each:,.1f}" if each < 100 else f"{each:,.0f}" for each in times)
        except (lookalike.LookalikeError, http.client.HTTPException, subprocess.CalledProcessError):
            yield name, "–", "–", "–"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+")
    parser.add_argument("--query", required=True, help="a picture that is in no index")
    parser.add_argument("--words", default="mass")
    parser.add_argument("--groups", action="store_true")
    options = parser.parse_args()
    logging.disable()
    for folder in options.indexes:
        with (
            lookalike.Index(folder) as index,
            server(folder) as (address, _),
            closing(Client(address)) as client,
        ):
            title = f"ms, {len(index):,} images, {index.info()['default_method']}"
            table(
                [title, "Python", "HTTP", "command line"], rows(index, client, options.query, options.words)
            )
            for job in (index.info, *((index.duplicates, index.cluster) if options.groups else ())):
                start = time.perf_counter()
                job()
                print(f"{job.__name__}: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()

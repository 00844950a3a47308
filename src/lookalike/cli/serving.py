"""The open and serve commands."""

import logging
import os
import sys
import threading
import webbrowser
from contextlib import closing
from typing import Annotated

import typer

import lookalike

from .app import IndexOption, JsonOption, SynonymsOption, WindowOption, app
from .output import counted, print_json, say


@app.command("open")
def open_command(
    folders: Annotated[
        list[str] | None,
        typer.Argument(metavar="FOLDER...", help="Folders to add. With no index, the page asks for one."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, max=65535, help="The port on 127.0.0.1; by default 8765 or a free one."
        ),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    method: Annotated[
        list[str] | None, typer.Option(metavar="M", help="As for index. A new index defaults to neural.")
    ] = None,
    synonyms: SynonymsOption = None,
    window: WindowOption = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open the app in a web browser: it indexes, watches, searches, and sorts out copies and labels."""
    for folder in folders or []:
        if not os.path.isdir(folder):
            raise lookalike.UsageError(f"There is no folder {folder}; check the path.")
    from ..web import Indexer, Server

    with lookalike.Index(index) as opened, closing(Indexer(opened.folder, method)) as indexer:

        def announce(address: str) -> None:
            say("Lookalike is at this address; Ctrl-C stops it.")
            if as_json:
                print_json({"address": address})
            else:
                print(address)
            sys.stdout.flush()
            if not no_browser:  # A browser that was not running yet may not return until it is closed.
                threading.Thread(target=webbrowser.open, args=[server.one_time_address], daemon=True).start()
            indexer.ask(*({"folders": os.path.realpath(folder)} for folder in folders or []))

        server = Server(opened, port, announce, synonyms, window, indexer)
        _keep_warnings_for_the_page()
        server.run_until_stopped()
    os._exit(0)  # Python would wait for a long job's thread, and a move that is cut short is in its journal.


def _keep_warnings_for_the_page() -> None:
    for handler in logging.getLogger("lookalike").handlers:
        handler.setLevel(logging.ERROR)


@app.command()
def serve(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port on 127.0.0.1; 0 picks a free one.")
    ] = 8765,
    synonyms: SynonymsOption = None,
    window: WindowOption = None,
    index: IndexOption = None,
) -> None:
    """Browse and search the index in a web browser, or over HTTP. It changes nothing."""
    with lookalike.Index(index) as opened:
        images = opened.browse(limit=0).total
        from ..web import Server

        def announce(address: str) -> None:
            say(f"Serving {counted(images, 'image')}. Open this address; Ctrl-C stops.")
            print(address, flush=True)

        _keep_warnings_for_the_page()
        Server(opened, port, announce, synonyms, window).run_until_stopped()
    os._exit(0)  # Python would wait for a long job's thread, which has nothing to save.

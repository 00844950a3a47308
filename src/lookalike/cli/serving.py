"""The serve command."""

import logging
import os
from typing import Annotated

import typer

import lookalike

from .app import IndexOption, SynonymsOption, WindowOption, app
from .output import counted, say


@app.command()
def serve(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port on 127.0.0.1; 0 picks a free one.")
    ] = 8765,
    synonyms: SynonymsOption = None,
    window: WindowOption = None,
    index: IndexOption = None,
) -> None:
    """Browse and search the index in a web browser, or over HTTP."""
    with lookalike.Index(index) as opened:
        images = opened.browse(limit=0).total
        from ..web import Server

        def announce(address: str) -> None:
            say(f"Serving {counted(images, 'image')}. Open this address; Ctrl-C stops.")
            print(address, flush=True)

        for handler in logging.getLogger("lookalike").handlers:
            handler.setLevel(logging.ERROR)  # Warnings travel with the results, as their notes.
        Server(opened, port, announce, synonyms, window).run_until_stopped()
    os._exit(0)  # Python would wait for a long job's thread, which has nothing to save.

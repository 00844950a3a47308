"""The open and serve commands."""

import logging
import os
import signal
import sys
import threading
import webbrowser
from contextlib import closing
from typing import Annotated

import typer

import lookalike

from .app import IndexesOption, IndexOption, JsonOption, PartialOption, SynonymsOption, WindowOption, app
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
        if "://" not in folder and not os.path.exists(folder):
            raise lookalike.UsageError(f"There is no folder {folder}; check the path.")
    from ..web import Indexer, Server, Settings, source_path

    with lookalike.Index(index) as opened, closing(Indexer(opened.folder, method)) as indexer:
        if opened.shards:
            raise lookalike.UsageError("open tends one index; for shards, use `lookalike serve`.")

        def announce(address: str) -> None:
            say("Lookalike is at this address; Ctrl-C stops it.")
            if as_json:
                print_json({"address": address})
            else:
                print(address)
            sys.stdout.flush()
            if not no_browser:  # A browser that was not running yet may not return until it is closed.
                threading.Thread(target=webbrowser.open, args=[server.one_time_address], daemon=True).start()
            indexer.ask(*({"folders": source_path(folder)} for folder in folders or []))

        server = Server(opened, port, announce, Settings(synonyms=synonyms, window=window), indexer)
        _prepare_to_serve()
        server.run_until_stopped()
    os._exit(0)  # Python would wait for a long job's thread, and a move that is cut short is in its journal.


def _prepare_to_serve() -> None:
    for handler in logging.getLogger("lookalike").handlers:
        handler.setLevel(logging.ERROR)  # Warnings are for the page.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # It stops as Ctrl-C does, with status 0.


@app.command()
def serve(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port; 0 picks a free one.")
    ] = 8765,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Off loopback it needs LOOKALIKE_TOKEN.")
    ] = "127.0.0.1",
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Its address behind a proxy. It needs LOOKALIKE_TOKEN.")
    ] = None,
    originals: Annotated[
        bool, typer.Option("--originals", help="Let visitors download the files, with all their metadata.")
    ] = False,
    rate_limit: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            help="Requests a second from one address; 0 for any. If public, by default 100.",
        ),
    ] = None,
    max_upload: Annotated[int, typer.Option(metavar="MB", min=1, help="The largest request.")] = 100,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Processes that search when it is busy; by default one a core."
        ),
    ] = None,
    synonyms: SynonymsOption = None,
    window: WindowOption = None,
    index: IndexesOption = None,
    partial: PartialOption = False,
) -> None:
    """Browse and search the index in a web browser, or over HTTP.

    It changes nothing, unless LOOKALIKE_WRITE_TOKEN is set: that token lets programs put and delete keyed pictures.
    """
    from ..web import Server, Settings

    settings = Settings(
        host=host,
        public_url=public_url,
        token=os.environ.pop("LOOKALIKE_TOKEN", None) or None,  # No child process needs them.
        write_token=os.environ.pop("LOOKALIKE_WRITE_TOKEN", None) or None,
        originals=originals,
        rate_limit=rate_limit,
        max_body_bytes=max_upload * 10**6,
        workers=workers,
        synonyms=synonyms,
        window=window,
    )
    with lookalike.Index(index, partial=partial) as opened:
        if settings.write_token and (opened.folders[1:] or opened.shards):
            raise lookalike.UsageError(
                "Pictures are put into one index; unset LOOKALIKE_WRITE_TOKEN, or serve one."
            )
        if settings.write_token and not len(opened):
            opened.put_many([])  # It makes the index, so that a search finds nothing and does not fail.
        images = counted(opened.browse(limit=0).total, "image")
        if settings.is_public:
            opened.close()  # That server opens the index for itself.

        def announce(address: str) -> None:
            if public_url:
                say(f"Serving {images} as {public_url}. Point the proxy at this address; Ctrl-C stops.")
            else:
                token = ", and give it LOOKALIKE_TOKEN" if settings.token else ""
                say(f"Serving {images}. Open this address{token}; Ctrl-C stops.")
            print(address, flush=True)

        _prepare_to_serve()
        Server(opened, port, announce, settings).run_until_stopped()
        os._exit(0)  # Python would wait for a long job, or for a write that nobody was told is done.

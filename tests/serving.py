"""A real server on a free loopback port, and a small catalogued collection, for the web tests."""

import csv
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
from helpers import labelled_folder, save, scene

import lookalike
from lookalike.web import Server, Settings

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> & "quotes"'
TOKEN, WRITE_TOKEN = "r7q2m9x4k1v8b5n3z6c0w2j4", "w5h8d1f6g3s9p2l7t4y0u6e1"
FORMULA = '=HYPERLINK("x")'


def catalogue(index, folder):
    """Indexes 3 kinds of 6 pictures, each kind two cases of three; returns their paths."""
    paths = labelled_folder(folder / "images", classes=3, each=6)
    captions = [MARKUP, FORMULA, *(f"{('amber', 'jade', 'slate')[n // 6]} shapes" for n in range(2, 18))]
    with open(folder / "table.csv", "w", newline="", encoding="utf-8") as file:
        rows = [(path, captions[n], f"c{n // 3}", 12 - n % 3 * 5) for n, path in enumerate(paths)]
        csv.writer(file).writerows([("path", "caption", "case", "instance"), *rows])
    index.add(folder / "images", ["classic", "cedd"], metadata=folder / "table.csv", workers=1)
    return paths


@contextmanager
def client_of(address, lasting=None):
    """A client that holds the token; its `address` is the one that a user would open."""
    base, token = (address.rstrip("/"), lasting) if lasting else address.split("/?token=")
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=base, headers=headers, timeout=60, trust_env=False) as client:
        client.address, client.token = f"{base}/?token={token}", token
        yield client


@contextmanager
def serving(index, port=0, indexer=None, **settings):
    announced = queue.Queue()
    server = Server(index, port, announced.put, Settings(**settings), indexer)
    thread = threading.Thread(target=server.run_until_stopped)
    thread.start()
    try:
        with client_of(announced.get(timeout=60), settings.get("token")) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def opened(folder, *arguments):
    """`lookalike open`, with its home in `folder`. What it hands to a browser or a file manager is in `launched`."""
    (folder / "bin").mkdir()
    launched, launcher = folder / "launched", folder / "bin/xdg-open"
    launcher.write_text(f'#!/bin/sh\necho "$1" >> "{launched}"\n')
    launcher.chmod(0o755)
    launched.touch()
    own = {
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache")),
        "HOME": folder,
        "XDG_DATA_HOME": folder / "data",
        "BROWSER": launcher,
    }
    env = os.environ | own | {"PATH": f"{launcher.parent}:{os.environ['PATH']}"}
    command = [
        sys.executable,
        "-m",
        "lookalike",
        "open",
        "--port",
        "0",
        "--index",
        folder / "index",
        *arguments,
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=env
    ) as process:
        try:
            with client_of(process.stdout.readline().strip()) as client:
                client.launched = launched
                yield client
            process.send_signal(signal.SIGINT)
            out, messages = process.communicate(
                timeout=60
            )  # Its pipes close only when the indexer has ended too.
        finally:
            process.kill()
    assert (process.returncode, out, len(messages.splitlines())) == (0, "", 1), messages


def eventually(read, seconds=90):
    """What `read` gives, once that is true."""
    deadline = time.monotonic() + seconds
    while not (value := read()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return value


@contextmanager
def serving_a_catalogue(folder):
    """The client also knows the `index`, its `paths` and `ids`, and a `query` file with its bytes, `upload`."""
    with lookalike.Index(folder / "index") as index:
        paths = catalogue(index, folder)
        with serving(index) as client:
            client.index, client.paths, client.ids = index, paths, [hit.id for hit in index.browse()]
            client.query = save(folder / "query.png", scene(150, kind=1).repeat(10, 0).repeat(10, 1))
            client.upload = client.query.read_bytes()
            yield client

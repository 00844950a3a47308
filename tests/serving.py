"""A real server on a free loopback port, and a small catalogued collection, for the web tests."""

import csv
import queue
import threading
from contextlib import contextmanager

import httpx
from helpers import labelled_folder, save, scene

import lookalike
from lookalike.web import Server

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> & "quotes"'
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
def serving(index):
    """A client that holds the token; its `address` is the one that a user would open."""
    announced = queue.Queue()
    server = Server(index, 0, announced.put)
    thread = threading.Thread(target=server.run_until_stopped)
    thread.start()
    try:
        address = announced.get(timeout=60)
        base, token = address.split("/?token=")
        headers = {"Authorization": f"Bearer {token}"}
        with httpx.Client(base_url=base, headers=headers, timeout=60, trust_env=False) as client:
            client.address, client.token = address, token
            yield client
    finally:
        server.should_exit = True
        thread.join()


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

"""What HTTP adds to a search, and how the server bears many clients.

    python benchmarks/http_speed.py INDEX [--seconds 60] [--clients 16]

It starts its own `lookalike serve` on 127.0.0.1, and stops it at the end. Memory is read with `ps`.
"""

import argparse
import http.client
import json
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import lookalike

SAMPLE = 50
ROUNDS = 4


class Client:
    """One connection that stays open."""

    def __init__(self, address):
        parts = urlsplit(address)
        self.headers = {"Authorization": "Bearer " + parts.query.removeprefix("token=")}
        self.connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=60)

    def ask(self, path, body=None):
        self.connection.request("POST" if body else "GET", f"/api/{path}", body, self.headers)
        reply = self.connection.getresponse()
        content = reply.read()
        if reply.status != 200:
            raise http.client.HTTPException(f"{reply.status} {content[:100]}")
        return json.loads(content) if reply.getheader("Content-Type") == "application/json" else content

    def close(self):
        self.connection.close()


@contextmanager
def server(index):
    command = [sys.executable, "-m", "lookalike", "serve", "--port", "0", "--index", index]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip() or sys.exit("The server did not start."), process.pid
        finally:
            process.terminate()


def timed(call, *arguments):
    start = time.perf_counter()
    return call(*arguments), 1000 * (time.perf_counter() - start)


def overhead(index, client, ids, pictures):
    """Each query is asked in Python and then over HTTP, so that both meet the same load."""
    print(f"{'median ms':<22}{'Python':>8}{'HTTP':>8}{'added':>8}")
    for name, queries, k in (("by id", ids, 10), ("by id", ids, 100), ("by upload", pictures, 10)):
        pairs = []
        for query in queries * (ROUNDS + 1):
            request = (f"search?k={k}&image={query}",) if queries is ids else (f"search?k={k}", query)
            (hits, direct), (reply, remote) = timed(index.search, query, k), timed(client.ask, *request)
            assert [hit["id"] for hit in reply["hits"]] == [hit.id for hit in hits]
            pairs.append((direct, remote, remote - direct))
        medians = map(statistics.median, zip(*pairs[len(queries) :], strict=True))  # less the cold round
        print(f"{f'{name}, k = {k}':<22}" + "".join(f"{each:8.1f}" for each in medians))


def crowd(address, pid, ids, pictures, clients, seconds):
    """Returns the number of errors."""
    start, tallies = time.monotonic(), [Counter() for _ in range(clients)]

    def use(seed):
        chance = random.Random(seed)
        with closing(Client(address)) as client:
            while time.monotonic() < start + seconds:
                id, other = chance.choices(ids, k=2)
                request = chance.choice(
                    [
                        (f"search?k=60&explain=1&image={id}&unlike={other}",),
                        ("search", chance.choice(pictures)),
                        ("uploads", chance.choice(pictures) + chance.randbytes(4)),
                        (f"images?offset={chance.randrange(len(ids))}",),
                        (f"images/{id}/thumbnail",),
                    ]
                )
                try:
                    client.ask(*request)
                except (OSError, http.client.HTTPException) as error:
                    print(f"{request[0]}: {error}", file=sys.stderr)
                    client.close()
                    tallies[seed]["errors"] += 1
                tallies[seed]["requests"] += 1

    print(f"\n{clients} clients: searches, uploads, pages and thumbnails")
    print(f"{'seconds':>8}{'requests':>10}{'errors':>8}{'server MB':>11}")
    with ThreadPoolExecutor(clients) as threads:
        running = threads.map(use, range(clients))
        for step in range(1, 11):
            time.sleep(max(0, start + seconds * step / 10 - time.monotonic()))
            if step == 10:
                list(running)
            requests, errors = (sum(tally[name] for tally in tallies) for name in ("requests", "errors"))
            memory = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 1e6
            print(f"{time.monotonic() - start:8.0f}{requests:10,}{errors:8}{memory:11.0f}", flush=True)
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=16)
    options = parser.parse_args()
    with server(options.index) as (address, pid), lookalike.Index(options.index) as index:
        offsets = range(0, len(index), max(1, len(index) // SAMPLE))[:SAMPLE]
        hits = [hit for offset in offsets for hit in index.browse(offset=offset, limit=1)]
        # An extra byte keeps the index from recognising the file, so that it is decoded and described.
        ids, pictures = [hit.id for hit in hits], [Path(hit.path).read_bytes() + b"\0" for hit in hits]
        print(f"{len(index):,} images, {index.info()['default_method']}")
        with closing(Client(address)) as client:
            overhead(index, client, ids, pictures)
        errors = crowd(address, pid, ids, pictures, options.clients, options.seconds)
    sys.exit(1 if errors else 0)


if __name__ == "__main__":
    main()

"""How a public server bears load. It runs on Linux, and changes only a copy of the index.

    python benchmarks/serving.py soak INDEX [--seconds 300] [--clients 32]
    python benchmarks/serving.py cores INDEX [--seconds 20] [--cores 1 2]

`soak`: the clients search by upload without a pause, while one more puts pictures and deletes them again.
`cores`: searches a second with the server pinned to so many cores. The clients take a few percent of one.
"""

import argparse
import http.client
import itertools
import os
import re
import secrets
import selectors
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

import lookalike

TOKEN, WRITE_TOKEN = secrets.token_hex(24), secrets.token_hex(24)
SAMPLE, KEYS, STEPS = 50, 200, 10
WARMING_SECONDS = 10


@contextmanager
def server(index, cores=None):
    """Its port and process id."""
    pinned = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]
    options = ["--port", "0", "--index", index, "--public-url", "https://example.org/", "--rate-limit", "0"]
    env = os.environ | {"LOOKALIKE_TOKEN": TOKEN, "LOOKALIKE_WRITE_TOKEN": WRITE_TOKEN}
    command = [*pinned, sys.executable, "-m", "lookalike", "serve", *options]
    with (
        open(index.with_name("log"), "w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=env) as process,
    ):
        try:
            if address := process.stdout.readline():
                yield urlsplit(address.strip()).port, process.pid
        finally:
            process.terminate()
            process.wait()
            log.seek(0)
            sys.stderr.writelines(line for line in log if not line.startswith(("{", "Serving")))


class Clients:
    """Connections that each send the next request once the last is answered."""

    def __init__(self, port, count, requests):
        self._selector, self._requests = selectors.DefaultSelector(), itertools.cycle(requests)
        for _ in range(count):
            connection = socket.create_connection(("127.0.0.1", port))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._ask(self._selector.register(connection, selectors.EVENT_READ, {}))

    def _ask(self, client):
        client.data.update(start=time.perf_counter(), reply=b"")
        client.fileobj.sendall(next(self._requests))

    def run(self, seconds):
        """The milliseconds of each answer, and how many were errors."""
        end, times, errors = time.perf_counter() + seconds, [], 0
        while (left := end - time.perf_counter()) > 0:
            for client, _ in self._selector.select(left):
                client.data["reply"] += client.fileobj.recv(2**20) or sys.exit(
                    "The server closed a connection."
                )
                head, ended, body = client.data["reply"].partition(b"\r\n\r\n")
                if ended and len(body) == int(re.search(rb"content-length: (\d+)", head)[1]):
                    times.append(1000 * (time.perf_counter() - client.data["start"]))
                    if not head.startswith(b"HTTP/1.1 200"):
                        errors += 1
                        print(body[:200], file=sys.stderr)
                    self._ask(client)
        return times, errors

    def close(self):
        for client in self._selector.get_map().values():
            client.fileobj.close()


def searches(pictures):
    head = (
        f"POST /api/search HTTP/1.1\r\nHost: example.org\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: "
    )
    return [f"{head}{len(each)}\r\n\r\n".encode() + each for each in pictures]


def write(port, pictures, stop, done):
    """Puts new pictures, and deletes the older ones in batches, so that the index keeps its size."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:

        def ask(method, path, body=None):
            start = time.perf_counter()
            connection.request(method, path, body, {"Authorization": f"Bearer {WRITE_TOKEN}"})
            answer = (reply := connection.getresponse()).read()
            if failed := reply.status not in (200, 201):
                print(answer[:200], file=sys.stderr)
            done.append((method, 1000 * (time.perf_counter() - start), failed))

        for number, picture in enumerate(itertools.cycle(pictures), 1):
            if stop.is_set():
                return
            ask("PUT", f"/api/items/{number}", picture + number.to_bytes(8))
            if number % KEYS == 0:
                ask("DELETE", "/api/items?" + "&".join(f"key={number - KEYS - n}" for n in range(KEYS)))


def megabytes(pid):
    """Of a process and its children. Pages that they share count once."""
    children = [
        child for each in Path(f"/proc/{pid}/task").glob("*/children") for child in each.read_text().split()
    ]
    sizes = (
        re.search(r"Pss: +(\d+)", Path(f"/proc/{each}/smaps_rollup").read_text()) for each in (pid, *children)
    )
    return sum(int(size[1]) for size in sizes if size) * 1024 / 1e6


def percentiles(times):
    return "".join(f"{each:9.0f}" for each in np.percentile(times or [np.nan], [50, 99]))


def soak(index, pictures, options):
    stop, writes, every, errors = threading.Event(), [], [], 0
    with server(index) as (port, pid), closing(Clients(port, options.clients, searches(pictures))) as clients:
        errors += clients.run(min(WARMING_SECONDS, options.seconds))[1]
        writer = threading.Thread(target=write, args=(port, pictures, stop, writes), daemon=True)
        writer.start()
        print(f"{'seconds':>8}{'a second':>10}{'p50 ms':>9}{'p99 ms':>9}{'writes':>8}{'errors':>8}{'MB':>7}")
        for step in range(1, STEPS + 1):
            times, failed = clients.run(options.seconds / STEPS)
            every, errors = every + times, errors + failed
            faults = errors + sum(each[2] for each in writes) + (not writer.is_alive())
            print(
                f"{options.seconds * step / STEPS:8.0f}{len(times) * STEPS / options.seconds:10.0f}"
                f"{percentiles(times)}{len(writes):8}{faults:8}{megabytes(pid):7.0f}",
                flush=True,
            )
        stop.set()
        writer.join()
    print(
        f"\n{'':8}{'count':>10}{'p50 ms':>9}{'p99 ms':>9}\n{'search':8}{len(every):10,}{percentiles(every)}"
    )
    for method in ("PUT", "DELETE"):
        times = [each[1] for each in writes if each[0] == method]
        print(f"{method:8}{len(times):10,}{percentiles(times)}")
    return faults


def cores(index, pictures, options):
    rates, errors = [], 0
    print(f"{'cores':>6}{'a second':>10}{'times':>7}{'p50 ms':>9}{'p99 ms':>9}{'MB':>7}")
    for count in options.cores:
        with (
            server(index, count) as (port, pid),
            closing(Clients(port, options.clients, searches(pictures))) as clients,
        ):
            errors += clients.run(min(WARMING_SECONDS, options.seconds))[1]
            times, failed = clients.run(options.seconds)
            rates, errors = [*rates, len(times) / options.seconds], errors + failed
            print(
                f"{count:6}{rates[-1]:10.1f}{rates[-1] / rates[0]:7.2f}{percentiles(times)}{megabytes(pid):7.0f}"
            )
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", choices=["soak", "cores"])
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    options.seconds = options.seconds or {"soak": 300, "cores": 20}[options.trial]
    with lookalike.Index(options.index) as index:
        offsets = range(0, len(index), max(1, len(index) // SAMPLE))[:SAMPLE]
        hits = [hit for offset in offsets for hit in index.browse(offset=offset, limit=1)]
        # An extra byte keeps the index from recognising the file, so that it is decoded and described.
        pictures = [Path(hit.path).read_bytes() + b"\0" for hit in hits]
        print(f"{len(index):,} images, {index.info()['default_method']}, {options.clients} clients")
    with tempfile.TemporaryDirectory() as work:
        copy = shutil.copytree(options.index, Path(work, "index"))
        errors = {"soak": soak, "cores": cores}[options.trial](copy, pictures, options)
    sys.exit(f"{errors} errors" if errors else 0)


if __name__ == "__main__":
    main()

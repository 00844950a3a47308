"""`lookalike open` on a small and a large collection: its first grid, and searches while it indexes.

    python benchmarks/app.py FOLDER --work DIR [--sizes 1000 100000] [--method classic] [--arriving 20000]

The files are small crops of FOLDER's pictures. They and the indexes stay in DIR for the next run. It needs Chromium.
"""

import argparse
import io
import random
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from common import pictures_in, table
from PIL import Image
from playwright.sync_api import sync_playwright

import lookalike

OFFLINE = "--disable-gpu --disable-background-networking --disable-component-update --disable-sync"
GRID_IS_SHOWN = """() => {
  const images = [...document.querySelectorAll(".tile img")].filter((each) => each.y < innerHeight);
  return images.length > 0 && images.every((each) => each.naturalWidth);
}"""
PAUSE, POLL, STARTS = 0.1, 0.5, 3


def crops(pictures, count, seed):
    chance = random.Random(seed)
    for _ in range(count):
        picture = chance.choice(pictures)
        left, top, right, bottom = (chance.uniform(0, 0.25) for _ in range(4))
        box = (
            left * picture.width,
            top * picture.height,
            (1 - right) * picture.width,
            (1 - bottom) * picture.height,
        )
        picture.resize((144, 96), Image.BILINEAR, box).save(file := io.BytesIO(), "JPEG")
        yield file.getvalue()


def folder_of(pictures, count, folder, seed):
    if not folder.exists():
        for number, data in enumerate(crops(pictures, count, seed)):
            (folder / f"{number // 200:04}").mkdir(parents=True, exist_ok=True)
            (folder / f"{number // 200:04}/{number}.jpg").write_bytes(data)
    return folder


@contextmanager
def app(index):
    command = [sys.executable, "-m", "lookalike", "open", "--no-browser", "--port", "0", "--index", index]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().strip() or sys.exit("The app did not start.")
        finally:
            process.terminate()


def first_grid(browser, index):
    """Seconds from the command, and from a second visit, until a screenful of thumbnails shows."""
    shutil.rmtree(index / "derived/thumbnails", ignore_errors=True)
    pages, times = [browser.new_page(viewport={"width": 1400, "height": 900}) for _ in range(2)], []
    start = time.perf_counter()
    with app(index) as address:
        for page in pages:
            page.goto(address, wait_until="commit")
            page.wait_for_function(GRID_IS_SHOWN, polling=10)
            times.append(time.perf_counter() - start)
            page.close()
            start = time.perf_counter()
    return times


def searches(client, uploads, goes_on):
    """Milliseconds by id and by upload, asked as a user would, while the page looks at the index as it does."""
    by_id, by_upload, polled = [], [], 0.0
    while goes_on(len(by_id)):
        if time.monotonic() > polled + POLL:
            polled = time.monotonic()
            client.get("/api/info")
        asked = {"k": 60, "explain": True}
        for times, options in (
            (by_id, {"method": "GET", "params": asked | {"image": random.randint(1, 1000)}}),
            (by_upload, {"method": "POST", "params": asked, "content": random.choice(uploads)}),
        ):
            time.sleep(PAUSE)
            start = time.perf_counter()
            client.request(url="/api/search", **options).raise_for_status()
            times.append(1000 * (time.perf_counter() - start))
    return by_id, by_upload


def while_indexing(index, arriving, uploads):
    shutil.rmtree(copy := index.with_name("growing"), ignore_errors=True)
    with app(shutil.copytree(index, copy)) as address:
        base, token = address.split("/?token=")
        headers = {"Authorization": f"Bearer {token}", "Origin": base}
        with httpx.Client(base_url=base, headers=headers, timeout=120, trust_env=False) as client:

            def activity():
                return client.get("/api/info").json()["activity"]

            while "indexing" in activity():
                time.sleep(POLL)
            searches(client, uploads, lambda done: done < 10)
            idle = searches(client, uploads, lambda done: done < 40)
            client.post("/api/own/add", json={"folder": str(arriving)}).raise_for_status()
            while activity()["indexing"]["step"] != "Indexing":
                time.sleep(PAUSE)
            busy = searches(client, uploads, lambda _: activity()["waiting"])
    shutil.rmtree(copy)
    return idle, busy


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--method", default="classic")
    parser.add_argument("--arriving", type=int, default=20_000)
    options = parser.parse_args()
    pictures = [Image.open(path).convert("RGB").reduce(2) for path in pictures_in(options.folder)]
    work, indexes = options.work.resolve(), {}
    for size in options.sizes:
        with lookalike.Index(work / f"{options.method}-{size}") as index:
            index.add(folder_of(pictures, size, work / f"files-{size}", size), options.method)
            indexes[size] = index.folder
    arriving = folder_of(pictures, options.arriving, work / f"arriving-{options.arriving}", -1)

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE.split())
        rounds = [[first_grid(browser, index) for index in indexes.values()] for _ in range(STARTS)]
    medians = [map(statistics.median, zip(*runs, strict=True)) for runs in zip(*rounds, strict=True)]
    rows = [
        [f"{size:,}", *(f"{each:.2f}" for each in times)]
        for size, times in zip(indexes, medians, strict=True)
    ]
    table(["Images", "First grid from the command, s", "From a second visit, s"], rows)

    rows, uploads = [], list(crops(pictures, 50, -2))
    for size, index in indexes.items():
        for query, calm, busy in zip(
            ("id", "upload"), *while_indexing(index, arriving, uploads), strict=True
        ):
            times = statistics.median(calm), statistics.median(busy), statistics.quantiles(busy, n=10)[-1]
            rows.append(
                [f"{size:,}", query, *(f"{each:.1f}" for each in times), f"{times[1] / times[0]:.1f}"]
            )
    table(["Images", "Search by", "Idle, ms", "While indexing, ms", "Its 90th percentile", "Ratio"], rows)


if __name__ == "__main__":
    main()

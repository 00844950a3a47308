"""Whether a re-saved frame finds its video and time, and what indexing costs beside PyAV's bare decode.

python benchmarks/video.py find PHOTOS [VIDEO...] [--method M] [--seed N]
python benchmarks/video.py speed PHOTOS [VIDEO...]

Videos are made from the pictures in PHOTOS, with cuts, dissolves, pans and zooms. VIDEO adds real ones.
"""

import argparse
import io
import random
import shutil
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from common import pictures_in, table
from PIL import Image

import lookalike
from lookalike.indexing.batch import Task, describe_batch
from lookalike.methods import parse

RATE, QUERIES = 25, 40
CODING = {
    "libx264": {"preset": "veryfast"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
}


class Kind(NamedTuple):
    ending: str
    codec: str
    size: tuple[int, int]
    seconds: int
    options: tuple[tuple[str, str], ...] = ()


TO_FIND = [
    Kind("mp4", "libx264", (640, 360), 60),
    Kind("mov", "libx265", (360, 640), 30),
    Kind("webm", "libvpx-vp9", (640, 360), 30),
    Kind("mkv", "libx264", (480, 360), 60),
    Kind("avi", "mpeg4", (320, 240), 60),
    Kind("ts", "mpeg2video", (720, 576), 30),
]
TO_TIME = [
    Kind("mp4", "libx264", (1920, 1080), 15, (("bf", "0"), ("g", "25"), ("b", "15M"))),  # as phones record
    Kind("mp4", "libx264", (1280, 720), 30),
    Kind("mov", "libx265", (1280, 720), 15),
    Kind("webm", "libvpx-vp9", (1280, 720), 15),
    Kind("mkv", "libx264", (640, 360), 60),
    Kind("avi", "mpeg4", (320, 240), 60),
]


def shot(photo, size, count, rng):
    """Still, or a pan or a zoom over as much as the picture allows, with a hand's shake."""
    pixels = lookalike.read_image(photo)
    height, width = pixels.shape[:2]
    whole = min(width / size[0], height / size[1])
    scales = {"still": [1, 1], "pan": [0.45, 0.45], "in": [1, 0.4], "out": [0.4, 1]}[
        move := rng.choice(["still", "pan", "pan", "in", "out"])
    ]
    corners = rng.sample([(0, 0), (1, 1), (0, 1), (1, 0)], 2) if move == "pan" else [(rng.random(),) * 2] * 2
    for step, share in enumerate(np.linspace(0, 1, count)):
        scale = whole * np.interp(share, [0, 1], scales)
        slack = np.array([width, height]) - scale * np.array(size)
        x, y = slack * np.add(np.multiply(corners[0], 1 - share), np.multiply(corners[1], share))
        x, y = x + 0.7 * np.sin(step / 4), y + 0.7 * np.sin(step / 7)
        matrix, flags = np.array([[scale, 0, x], [0, scale, y]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        yield cv2.warpAffine(pixels, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT)


def make_video(path, kind, photos, rng):
    """Returns the times of the cuts. It uses up `photos`."""
    cuts, number, before = [], 0, None
    options = CODING.get(kind.codec, {"b": "2M"}) | dict(kind.options)
    with av.open(path, "w") as output:
        stream = output.add_stream(kind.codec, RATE, options, width=kind.size[0], height=kind.size[1])
        while number < RATE * kind.seconds:
            cuts.append(number / RATE)
            count, dissolve = int(RATE * rng.choice([0.6, 1.5, 2, 3, 4, 6, 12])), 10 * (rng.random() < 0.2)
            for step, pixels in enumerate(shot(photos.pop(), kind.size, count, rng)):
                if before is not None and step < dissolve:
                    pixels = cv2.addWeighted(pixels, step / dissolve, before, 1 - step / dissolve, 0)
                frame = av.VideoFrame.from_ndarray(pixels)
                frame.pts, number = number, number + 1
                output.mux(stream.encode(frame))
            before = pixels
        output.mux(stream.encode())
    return cuts


def screenshots(path, rng):
    """(seconds, JPEG) of random frames, at 50% to 100% of their size and a quality of 60 to 90."""
    with av.open(path) as container:
        count = sum(1 for packet in container.demux(video=0) if packet.size)
    chosen = set(rng.sample(range(count), min(count, QUERIES)))
    with av.open(path) as container:
        for number, frame in enumerate(container.decode(video=0)):
            if number in chosen:
                picture, file, scale = frame.to_image(), io.BytesIO(), rng.uniform(0.5, 1)
                size = [round(side * scale) for side in picture.size]
                picture.resize(size, Image.LANCZOS).save(file, "JPEG", quality=rng.randint(60, 90))
                yield number / float(container.streams.video[0].guessed_rate), file.getvalue()


def find(options, work, photos, rng):
    """The videos' own source pictures are not among the photos, as a still shot would be a copy of one."""
    folder, cuts = work / "all", {}
    folder.mkdir()
    for number, kind in enumerate(TO_FIND):
        path = folder / f"{number} {kind.codec}.{kind.ending}"
        cuts[path] = make_video(path, kind, photos, rng)
    cuts |= {Path(shutil.copy(path, folder)): [] for path in options.videos}
    for number, photo in enumerate(photos[: options.photos_among]):
        shutil.copy(photo, folder / f"photo {number}{photo.suffix}")
    queries = {path: list(screenshots(path, rng)) for path in cuts}
    with lookalike.Index(work / "index") as index:
        index.add(folder, options.method, workers=1)
        for method in options.method:
            rows = []
            for path, shots in queries.items():
                first = near = right = 0
                for seconds, jpeg in shots:
                    if (hit := index.search(jpeg, method=method, k=1)[0]).path == str(path):
                        places = np.searchsorted(cuts[path], [seconds + 1e-3, hit.time + 1e-3])
                        is_near, same_shot = (
                            abs(hit.time - seconds) <= 2,
                            cuts[path] and places[0] == places[1],
                        )
                        first, near, right = first + 1, near + is_near, right + bool(is_near or same_shot)
                rows.append([path.name, len(shots), first, right, near])
            totals = np.sum([row[1:] for row in rows], axis=0)
            rows.append(["all", totals[0], *(f"{100 * each / totals[0]:.1f}%" for each in totals[1:])])
            table([method, "frames", "video first", "and within 2 s or the shot", "and within 2 s"], rows)


def cpu_seconds(function, repeats=3):
    """The least of a few runs, in all threads."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def bare_decode(path):
    with av.open(path) as container:
        for _ in container.decode(video=0):
            pass


def speed(options, work, photos, rng):
    """A worker's whole job for `classic`: hash, decode, sample, reduce and describe."""
    cv2.setNumThreads(1)
    descriptors, paths = list(parse("classic").descriptors), []
    for kind in TO_TIME:
        paths.append(work / "{} {}x{}.{}".format(kind.codec, *kind.size, kind.ending))
        make_video(paths[-1], kind, photos, rng)

    def row(path):
        def describe():
            return describe_batch(
                descriptors, [Task(str(path), tuple(range(len(descriptors))))], lambda: None
            )[0]

        outcome = describe()
        bare, ours = cpu_seconds(lambda: bare_decode(path)), cpu_seconds(describe)
        counts = f"{len(outcome.frames)} of {outcome.metadata['frames']}"
        return path.name, counts, f"{1000 * bare:.0f}", f"{1000 * ours:.0f}", f"{ours / bare:.2f}"

    table(
        ["video", "frames kept", "bare decode, ms", "indexing, ms", "ratio"], map(row, paths + options.videos)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["find", "speed"])
    parser.add_argument("photos", type=Path)
    parser.add_argument("videos", type=Path, nargs="*")
    parser.add_argument("--method", action="append")
    parser.add_argument("--photos-among", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.method = options.method or ["classic", "neural"]
    rng, photos = random.Random(options.seed), pictures_in(options.photos)
    rng.shuffle(photos)
    with tempfile.TemporaryDirectory() as work:
        {"find": find, "speed": speed}[options.task](options, Path(work).resolve(), photos, rng)


if __name__ == "__main__":
    main()

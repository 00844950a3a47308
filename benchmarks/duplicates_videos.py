"""How many copies of videos `duplicates` finds, and whether it groups videos that only look alike.

python benchmarks/duplicates_videos.py PHOTOS [VIDEO...] [--each 3] [--seed 1]

Four sorts of video are made from the photos, and each video is copied in five ways. The videos of one sort are
hard to tell apart: episodes share a long intro, takes share a still camera's scene, and talks a slide's template.
"""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path

import av
import cv2
import numpy as np

import lookalike

RATE, SIZE = 30, (480, 270)


def pan(photo, rng, seconds):
    """A shaky camera that moves across a photo."""
    photo, count = cv2.resize(photo, (960, 540)), int(seconds * RATE)
    path = np.linspace(*rng.uniform((260, 150), (700, 390), (2, 2)), count) + rng.normal(
        0, 1, (count, 2)
    ).cumsum(0)
    return [cv2.getRectSubPix(photo, SIZE, centre.tolist()) for centre in path]


def film(photos, rng):
    return [
        frame
        for photo in rng.permutation(len(photos))[:4]
        for frame in pan(photos[photo], rng, rng.uniform(1, 3))
    ]


def episode(photos, rng):
    return pan(photos[0], np.random.default_rng(0), 6) + pan(photos[rng.integers(1, len(photos))], rng, 2)


def take(photos, rng):
    """Something a fifteenth as wide as the frame wanders through a still scene."""
    scene, thing = cv2.resize(photos[1], SIZE), cv2.resize(photos[2], (32, 48))
    path = (rng.uniform((100, 60), (350, 160)) + rng.normal(0, 2, (8 * RATE, 2)).cumsum(0)).clip(
        0, (448, 222)
    )
    frames = [scene.copy() for _ in path]
    for frame, (x, y) in zip(frames, path.astype(int), strict=True):
        frame[y : y + 48, x : x + 32] = thing
    return frames


def talk(photos, rng):
    """Four slides that differ only in two lines of text."""
    frames = []
    for _ in range(4):
        slide = np.full((*SIZE[::-1], 3), 245, np.uint8)
        slide[:50] = 30, 60, 140
        for y in 120, 170:
            cv2.putText(slide, "".join(rng.choice(list("aeinorstuv"), 20)), (40, y), 0, 0.7, (20, 20, 20), 2)
        frames += [slide] * 2 * RATE
    return frames


def write(path, frames, rate=RATE, codec="libx264", crf=23, scale=1.0):
    size = [2 * round(side * scale / 2) for side in frames[0].shape[1::-1]]
    with av.open(str(path), "w") as output:
        quick = {"preset": "veryfast"} if codec == "libx264" else {"deadline": "realtime", "cpu-used": "8"}
        stream = output.add_stream(codec, rate, {"crf": str(crf), **quick}, width=size[0], height=size[1])
        for frame in frames:
            small = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(small)))
        output.mux(stream.encode())


def copy(original, folder, rng):
    with av.open(str(original)) as source, av.open(str(folder / "remuxed.mkv"), "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        rate = round(float(source.streams.video[0].average_rate))
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    with av.open(str(original)) as source:
        frames = [frame.to_ndarray(format="rgb24") for frame in source.decode(video=0)]
    start, end = (int(len(frames) * share) for share in (rng.uniform(0.05, 0.4), rng.uniform(0.85, 1)))
    write(folder / "smaller.mp4", frames, rate, crf=30, scale=0.5)
    write(folder / "vp9.webm", frames, rate, "libvpx-vp9", crf=40)
    write(folder / "trimmed.mp4", frames[start:end], rate, crf=26)
    slower = [frames[int(each)] for each in np.arange(start, end, rate / 24)]
    write(folder / "trimmed, smaller, 24 fps.mp4", slower, 24, crf=28, scale=2 / 3)


def make(work, options):
    rng = np.random.default_rng(options.seed)
    photos = [
        lookalike.read_image(each) for each in rng.permutation(sorted(options.photos.rglob("*.jpg")))[:200]
    ]
    for sort in film, episode, take, talk:
        for number in range(options.each):
            (folder := work / f"{sort.__name__} {number}").mkdir(parents=True)
            write(folder / "original.mp4", sort(photos, rng))
            copy(folder / "original.mp4", folder, rng)
    for number, video in enumerate(options.videos):
        (folder := work / f"real {number}").mkdir()
        (original := folder / f"original{video.suffix}").write_bytes(video.read_bytes())
        copy(original, folder, rng)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("videos", nargs="*", type=Path)
    parser.add_argument("--each", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--work", type=Path, help="keep the videos here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, lookalike.Index(Path(scratch, "index")) as index:
        if not (work := (options.work or Path(scratch, "videos")).resolve()).exists():
            make(work, options)
        for step in "indexing", "first run", "second run":
            start = sum(os.times()[:4])
            groups = index.add(work, "classic") if step == "indexing" else index.duplicates()
            print(f"{step}: {sum(os.times()[:4]) - start:.1f} processor seconds")
        copies = [path for path in work.glob("*/*") if path.stem != "original"]
        members = [list(map(Path, group.paths)) for group in groups]
        found = {
            each
            for paths in members
            for each in paths
            if each.parent / "original" in [p.with_suffix("") for p in paths]
        }
        print(f"with their original: {len(found.intersection(copies))} of {len(copies)} copies")
        print(
            "missed:",
            dict(
                Counter(f"{each.parent.name.split()[0]}: {each.stem}" for each in copies if each not in found)
            ),
        )
        print("groups that mix videos:", sum(len({each.parent for each in paths}) > 1 for paths in members))
        print("best:", dict(Counter(paths[0].stem for paths in members)))
        print("spare:", sum(each.spare for group in groups for each in group.copies))


if __name__ == "__main__":
    main()

"""How often diffusion, or a correct mark, makes a search worse.

python benchmarks/harm.py sets|mixed|marks|speed FOLDER... --work DIR [--method M]... [--queries N] [--seed N]

Each FOLDER has one folder per class; its metadata.csv, if any, names the cases that a query leaves out.
A search is harmed if it loses three or more relevant results of its first ten.

sets    diffusion against the first stage alone, in each FOLDER
mixed   the same in small collections drawn across them, with queries from inside and outside
marks   1 to 8 correct marks among the first 20 results against none, on the results that are not marked
speed   the processor time of a search, with and without diffusion
"""

import argparse
import shutil
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import labelled_index, pictures_in, table
from edits import random_box
from PIL import Image

import lookalike

PAGE, HARM, SHOWN = 10, 3, 20
MARKS = {"bad": (False, True), "good": (True, False), "both": (True, True)}


def class_of(path):
    return Path(path).parent.name


def without_and_with(recipe):
    """Its first stage, and that with diffusion alone after it."""
    return f"{recipe}-embedding", f"{recipe}-embedding > diffusion"


class Asker:
    """Searches with one picture, which is left out of the results with its copies and its case."""

    def __init__(self, index, query, case=None):
        self.index, self.query, self.label = index, query, class_of(query)
        self.bytes = query.read_bytes()
        self.where = f"{case}!={index.search(query, 1)[0].metadata[case]}" if case else None

    def ask(self, method, count=PAGE, liked=(), unliked=()):
        images = [self.query, *liked]
        hits = self.index.search(images, count + 4, method=method, unlike=unliked, where=self.where)
        return [hit for hit in hits if Path(hit.path).read_bytes() != self.bytes][:count]

    def is_right(self, hit):
        return class_of(hit.path) == self.label

    def count(self, hits, marked=()):
        """How many of the first ten that are not marked are right."""
        ids = {hit.id for hit in marked}
        return sum(map(self.is_right, [hit for hit in hits if hit.id not in ids][:PAGE]))

    def without_and_with_diffusion(self, method):
        return [self.count(self.ask(each)) for each in without_and_with(method)]


def askers_by_set(options):
    for folder in options.folders:
        index, case = labelled_index(folder, options.work, options.method)
        queries = np.random.default_rng(options.seed).permutation(pictures_in(folder))[: options.queries]
        with index:
            yield folder.name, [Asker(index, query, case) for query in queries]


def sets(options):
    for name, askers in askers_by_set(options):
        for method in options.method:
            for asker in askers:
                yield [(method, name), (method, "all")], asker.without_and_with_diffusion(method)


def marks(options):
    for _, askers in askers_by_set(options):
        for method in options.method:
            for number, asker in enumerate(askers):
                rng, first = np.random.default_rng([options.seed, number]), asker.ask(method, SHOWN + PAGE)
                shown = [first[place] for place in rng.permutation(SHOWN)]
                good, bad = (
                    [hit for hit in shown if asker.is_right(hit) == right] for right in (True, False)
                )
                for kind, (liking, unliking) in MARKS.items():
                    most = rng.choice([1, 2, 3, 5, 8])
                    liked, unliked = good[: most * liking], bad[: most * unliking]
                    if (bool(liked), bool(unliked)) == (liking, unliking):
                        second = asker.ask(method, SHOWN, liked, unliked)
                        yield (
                            [(method, kind)],
                            [asker.count(each, liked + unliked) for each in (first, second)],
                        )


def draw(classes, rng, folder):
    """Fills folder/inside with 30 to 200 pictures: uneven classes, runs of near-duplicates and strays.

    Two more pictures of each class go to folder/outside.
    """

    def keep(path, side):
        target = folder / side / f"{path.parent.parent.name}-{path.parent.name}" / path.name
        target.parent.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(path, target))

    def any_class(among):
        own = among[rng.integers(len(among))]
        return own[rng.integers(len(own))]

    size, inside, used = round(30 * (200 / 30) ** rng.random()), set(), set()
    crowd = size * rng.uniform(0.7, 0.95)
    chosen = [classes[each] for each in rng.permutation(len(classes))[: rng.integers(len(classes)) + 1]]
    for _ in range(size):
        members = rng.permutation(any_class(chosen))
        if len(inside) < crowd and members[0].parent not in used:
            used.add(members[0].parent)
            count = min(round(3 * (40 / 3) ** rng.random()), size - len(inside))
            inside |= {keep(path, "inside") for path in members[2 : 2 + count]}
            for path in members[:2]:
                keep(path, "outside")
    for source in rng.permutation(sorted(inside))[: rng.integers(3)]:
        pixels, area = lookalike.read_image(source), rng.uniform(0.6, 0.95)
        for shot in range(min(rng.integers(4, 11), size - len(inside))):
            x, y, width, height = random_box(pixels, rng, area)
            inside.add(target := source.with_name(f"{source.stem}-{shot}.jpg"))
            Image.fromarray(pixels[y : y + height, x : x + width]).save(target, quality=90)
    for _ in range(size - len(inside)):
        if (stray := rng.choice(any_class(classes))).parent not in used:
            keep(stray, "inside")


def mixed(options):
    classes = [[pictures_in(each) for each in sorted(folder.glob("*/"))] for folder in options.folders]
    for number in range(options.draws):
        folder = options.work / f"mixed-{options.seed}-{number}"
        draw(classes, np.random.default_rng([options.seed, number]), folder)
        with lookalike.Index(folder / "index") as index:
            index.add(folder / "inside", options.method)
            for side in ("inside", "outside"):
                for query in pictures_in(folder / side):
                    if len(pictures_in(folder / "inside" / class_of(query))) > HARM:
                        asker = Asker(index, query)
                        for method in options.method:
                            yield [(method, side), (method, "all")], asker.without_and_with_diffusion(method)


def speed(options):
    def milliseconds(asker, method):
        start = time.thread_time()
        asker.index.search(asker.query, method=method)
        return 1000 * (time.thread_time() - start)

    for name, askers in askers_by_set(options):
        for method in options.method:
            times = [[milliseconds(asker, each) for each in without_and_with(method)] for asker in askers]
            yield method, name, *(f"{each:.2f}" for each in np.median(times, axis=0))


def summary(outcomes):
    """A row for each key, from (keys, [right before, right after]) pairs."""
    counts = defaultdict(list)
    for keys, pair in outcomes:
        for key in keys:
            counts[key].append(pair)
    for key, pairs in sorted(counts.items()):
        before, after = np.transpose(pairs)
        precisions = [f"{100 * each.mean() / PAGE:.1f}" for each in (before, after)]
        worse, harmed = (100 * np.mean(after <= before - least) for least in (1, HARM))
        yield *key, len(pairs), *precisions, f"{worse:.1f}", f"{harmed:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["sets", "mixed", "marks", "speed"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True, help="keeps the indexes")
    parser.add_argument("--method", action="append", help="by default neural and classic; marks takes any")
    parser.add_argument("--queries", type=int, help="a seeded sample of this many from each folder")
    parser.add_argument("--draws", type=int, default=40, help="how many mixed collections")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.method = options.method or ["neural", "classic"]
    if options.what == "speed":
        table(["method", "set", "first stage, ms", "with diffusion, ms"], speed(options))
    else:
        outcomes = {"sets": sets, "mixed": mixed, "marks": marks}[options.what](options)
        header = ["method", options.what, "searches", "P@10 before", "after", "worse, %", "harmed, %"]
        table(header, summary(outcomes))


if __name__ == "__main__":
    main()

"""Series search: its precision against one slice's, and what a long series costs to index.

python benchmarks/series.py precision MEDICAL      a labelled folder whose metadata.csv has `file`, `label` and `case`
python benchmarks/series.py long VOLUME PICTURES   a NIfTI file, and 300 or more pictures
"""

import csv
import io
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import nibabel
import numpy as np
import pydicom
from common import LOOKALIKE, cost, pictures_in, table
from PIL import Image

import lookalike

LENGTH = 300


def write_series(folder, slices, **fields):
    folder.mkdir(parents=True)
    series = pydicom.uid.generate_uid()
    for number, pixels in enumerate(slices):
        dataset = pydicom.Dataset()
        dataset.SOPClassUID, dataset.SeriesInstanceUID = pydicom.uid.MRImageStorage, series
        dataset.ImageOrientationPatient, dataset.ImagePositionPatient = [1, 0, 0, 0, 1, 0], [0, 0, number]
        dataset.update(fields)
        dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
        dataset.save_as(folder / f"{number:03}", enforce_file_format=True)
    return sorted(folder.iterdir())


def precision(work, folder):
    """A case's images of one class are a series. Those of two or more are the queries, with their case left out."""
    cases = defaultdict(list)
    with open(folder / "metadata.csv", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            cases[row["label"], row["case"]].append(lookalike.read_image(folder / row["file"])[..., 1])
    series = {
        (label, case): write_series(work / "scans" / label / case, slices, AccessionNumber=case)
        for (label, case), slices in cases.items()
    }
    rows = []
    with lookalike.Index(work / "index") as index:
        index.add(work / "scans")
        for method in ("neural", "classic"):
            found = [
                [
                    np.mean(
                        [
                            Path(hit.path).parts[-3] == label
                            for hit in index.search(query, method=method, exclude_same="accession")
                        ]
                    )
                    for query in (paths[len(paths) // 2], paths[0].parent)
                ]
                for (label, _), paths in series.items()
                if len(paths) > 1
            ]
            rows.append([method, len(found), *(f"{100 * mean:.1f}" for mean in np.mean(found, axis=0))])
    table(["precision at 10", "queries", "the middle slice", "the series"], rows)


def thinner(slices):
    """As many as `LENGTH`, of 512 pixels a side, blended between neighbours and each with its own noise."""
    slices, rng = (
        [cv2.resize(each, (512, 512), interpolation=cv2.INTER_CUBIC) for each in slices],
        np.random.default_rng(0),
    )
    for place in np.linspace(0, len(slices) - 1, LENGTH, endpoint=False):
        blend = (1 - place % 1) * slices[int(place)] + place % 1 * slices[int(place) + 1]
        yield (4 * blend + rng.normal(0, 8, blend.shape)).clip(0).astype(np.uint16)


def resaved(path):
    file = io.BytesIO()
    Image.fromarray(lookalike.read_image(path, 400)).save(file, "JPEG", quality=85)
    return file.getvalue()


def long(work, volume, pictures):
    """The series is `volume`, cut thinner. A second, mirrored one is its rival."""
    count = nibabel.load(volume).shape[2]
    slices = list(thinner([lookalike.read_image(volume, frame=number)[..., 0] for number in range(count)]))
    paths = write_series(work / "series", slices, Modality="MR")
    write_series(work / "rival", [each[:, ::-1].copy() for each in slices], Modality="MR")
    (work / "pictures").mkdir()
    everything = pictures_in(pictures)
    for number, path in enumerate(everything[:: len(everything) // LENGTH][:LENGTH]):
        shutil.copy(path, work / "pictures" / f"{number}{path.suffix}")
    seconds = {
        name: min(
            cost(LOOKALIKE, "index", work / name, "--index", work / f"{name}{run}").seconds
            for run in range(3)
        )
        for name in ("series", "pictures")
    }
    with lookalike.Index(work / "series0") as index:
        keys = len(np.unique(index.vectors("dino").array, axis=0))
        index.add([work / "rival", work / "pictures"])
        firsts = [
            np.mean([Path(index.search(query(path), k=1)[0].path).parent.name == "series" for path in paths])
            for query in (str, resaved)
        ]
    table(
        ["series, s", "pictures, s", "ratio", "key slices", "first for a slice, %", "for its JPEG, %"],
        [
            [
                *(f"{each:.2f}" for each in (*seconds.values(), seconds["series"] / seconds["pictures"])),
                keys,
                *(f"{100 * each:.1f}" for each in firsts),
            ]
        ],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        {"precision": precision, "long": long}[sys.argv[1]](Path(work), *map(Path, sys.argv[2:]))

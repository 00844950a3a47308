"""Series and volumes made to order."""

import cv2
import nibabel
import numpy as np
from dicom_files import file
from helpers import scene

AXIAL, CORONAL, SAGITTAL = [1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, -1], [0, 1, 0, 0, 0, -1]


def body(seed, depth=6, side=64):
    """Slices in Hounsfield units that turn smoothly from one scene into another, inside a ring of air."""
    ends = [scene(2 * seed + end, side, side).mean(axis=2) for end in (0, 1)]
    ends = [(each - each.min()) / np.ptp(each) * 500 - 200 for each in ends]
    inside = cv2.circle(np.zeros((side, side), np.uint8), (side // 2, side // 2), side // 2 - 2, 1, -1)
    return np.stack([np.where(inside, each, -1000) for each in np.linspace(*ends, depth)]).astype(np.int16)


def ct(*slices, series=1, **fields):
    usual = {
        "Modality": "CT",
        "RescaleIntercept": -1024,
        "RescaleSlope": 1,
        "SeriesInstanceUID": f"1.2.{series}",
    }
    return file(*((each + 1024).astype(np.uint16) for each in slices), **usual | fields)


def write_series(folder, slices, series, **fields):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"slice{number}" for number in range(len(slices))]
    for number, (path, pixels) in enumerate(zip(paths, slices, strict=True)):
        place = {"ImageOrientationPatient": AXIAL, "ImagePositionPatient": [0, 0, 2 * number]}
        path.write_bytes(ct(pixels, series=series, SOPInstanceUID=f"1.2.{series}.{number}", **place | fields))
    return paths


def volume(slices, kind=nibabel.Nifti1Image):
    """Axial slices as a converter stores them: columns, rows from the back, slices."""
    return kind(np.asarray(slices).T[:, ::-1], np.diag([-1, 1, 2, 1]))


def write_volume(path, slices):
    path.parent.mkdir(parents=True, exist_ok=True)
    volume(slices).to_filename(path)
    return path

"""Reading large files of other formats, down to 512 pixels, against their library: python benchmarks/formats.py FOLDER

FOLDER holds camera JPEGs. Each is saved again in every format, then read on one thread.
"""

import argparse
import io

import cv2
import numpy as np
import pillow_heif
import pydicom
from common import median_ms, pictures_in, table
from PIL import Image

from lookalike.images import decode


def as_dicom(image):
    """Uncompressed 12-bit grey, as a radiograph is."""
    dataset, file = pydicom.Dataset(), io.BytesIO()
    dataset.SOPClassUID = pydicom.uid.DigitalXRayImageStorageForPresentation
    dataset.set_pixel_data(np.asarray(image.convert("L"), np.uint16) * 16, "MONOCHROME2", 12)
    dataset.WindowCenter, dataset.WindowWidth = 2048, 4096
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def encoded(path, kind):
    with Image.open(path) as image:
        if kind in ("JPEG", "DICOM"):
            return path.read_bytes() if kind == "JPEG" else as_dicom(image)
        quick = {"HEIF": {"enc_params": {"preset": "ultrafast"}}, "TIFF": {"compression": "tiff_lzw"}}
        file = io.BytesIO()
        Image.fromarray(np.asarray(image.convert("RGB"))).save(file, kind, **quick.get(kind, {}))
        return file.getvalue()


def theirs(data):
    """`thumbnail` reduces a JPEG while decoding it, as we do. DICOM is only decoded."""
    if data[128:132] == b"DICM":
        return pydicom.dcmread(io.BytesIO(data)).pixel_array
    return Image.open(io.BytesIO(data)).thumbnail((512, 512))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    paths = pictures_in(parser.parse_args().folder)[:3]
    cv2.setNumThreads(1)
    pillow_heif.register_heif_opener(decode_threads=1)

    def row(kind):
        files = [encoded(path, kind) for path in paths]
        ours, peer = (np.mean([median_ms(read, [data] * 3) for data in files]) for read in (decode, theirs))
        return kind, f"{ours:.0f}", f"{peer:.0f}", f"{ours / peer:.2f}"

    table(
        ["format", "ms", "Pillow or pydicom, ms", "ratio"],
        map(row, ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "DICOM"]),
    )


if __name__ == "__main__":
    main()

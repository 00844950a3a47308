"""DICOM files made to order."""

import io

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from test_images import GREY

DEEP = GREY.astype(np.uint16) * 16
FULL_WINDOW = {"WindowCenter": 2040.5, "WindowWidth": 4081}


def item(**fields):
    result = Dataset()
    result.update(fields)
    return result


def dataset(*frames, syntax=uid.ExplicitVRLittleEndian, encode=None, **fields):
    first = frames[0]
    result = item(
        SOPClassUID=uid.SecondaryCaptureImageStorage,
        SOPInstanceUID="1.2.3",
        Rows=first.shape[0],
        Columns=first.shape[1],
        NumberOfFrames=len(frames),
        SamplesPerPixel=3 if first.ndim == 3 else 1,
        PlanarConfiguration=0,
        PhotometricInterpretation="RGB" if first.ndim == 3 else "MONOCHROME2",
        BitsAllocated=8 * first.itemsize,
        BitsStored=8 * first.itemsize,
        PixelRepresentation=int(first.dtype.kind == "i"),
    )
    keyword = {"f4": "FloatPixelData", "f8": "DoubleFloatPixelData"}.get(first.dtype.str[1:], "PixelData")
    stored = [bytes(encode(frame)) if encode else frame.tobytes() for frame in frames]
    result.update({keyword: encapsulate(stored) if encode else b"".join(stored), **fields})
    result.file_meta = FileMetaDataset()
    result.file_meta.TransferSyntaxUID = syntax
    return result


def written(data):
    stream = io.BytesIO()
    pydicom.dcmwrite(stream, data, enforce_file_format=True)
    return stream.getvalue()


def file(*frames, **options):
    return written(dataset(*frames, **options))

"""Every part of a file, accounted for: it is the picture, or harmless, or something that the file holds."""

from .common import CAMERA, DEPTH, DICOM, HARMLESS, SENSOR, TRANSPARENCY
from .holdings import Holdings, attribute_holdings, read_holdings, sidecar_holdings
from .jpeg import coded_picture
from .samples import is_label_image

__all__ = [
    "CAMERA",
    "DEPTH",
    "DICOM",
    "HARMLESS",
    "SENSOR",
    "TRANSPARENCY",
    "Holdings",
    "attribute_holdings",
    "coded_picture",
    "is_label_image",
    "read_holdings",
    "sidecar_holdings",
]

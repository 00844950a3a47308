"""Every part of a file, accounted for: it is the picture, or harmless, or something that the file holds."""

from .common import CAMERA, DEPTH, DICOM, HARMLESS, SENSOR, TRANSPARENCY
from .embedded import EmbeddedMetadata, attribute_metadata, read_embedded, sidecar_metadata
from .jpeg import coded_picture
from .samples import is_label_image

__all__ = [
    "CAMERA",
    "DEPTH",
    "DICOM",
    "HARMLESS",
    "SENSOR",
    "TRANSPARENCY",
    "EmbeddedMetadata",
    "attribute_metadata",
    "coded_picture",
    "is_label_image",
    "read_embedded",
    "sidecar_metadata",
]

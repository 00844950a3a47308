"""A file to pixels and metadata."""

from .limits import MAX_FILE_BYTES, MAX_FRAMES, MAX_PIXELS, WORKING_SIDE, NotAPicture
from .metadata import hash_identifier, xmp_fields
from .picture import Decoded, shrink
from .reading import Source, decode, decode_frames, read_image
from .signatures import DEVELOPED_EXTENSIONS, HEAD_BYTES, could_be_image, is_raw_name

__all__ = [
    "DEVELOPED_EXTENSIONS",
    "HEAD_BYTES",
    "MAX_FILE_BYTES",
    "MAX_FRAMES",
    "MAX_PIXELS",
    "WORKING_SIDE",
    "Decoded",
    "NotAPicture",
    "Source",
    "could_be_image",
    "decode",
    "decode_frames",
    "hash_identifier",
    "is_raw_name",
    "read_image",
    "shrink",
    "xmp_fields",
]
